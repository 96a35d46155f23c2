//! A command for many rows, several to a request.

use super::SqlServer;
use super::session::Transaction;
use crate::database::repeated::one_by_one;
use crate::database::{Answers, Database, DbError, DbErrorKind, Dialect, Repeated, Rows, Savepoint};
use crate::sql::{Kind, classify, statements};

/// SQL Server compiles short batches much faster than long ones.
const MOST_STATEMENTS: usize = 32;
const MOST_VALUES: usize = 500;
const SAVEPOINT: &str = "piton_each";

impl SqlServer {
    pub(super) fn repeat(&mut self, job: &Repeated) -> Result<Answers, DbError> {
        let at_once = (MOST_VALUES / job.params.len().max(1)).min(MOST_STATEMENTS);
        let is_possible = at_once > 1 && job.rows().len() > 1 && self.transaction == Transaction::Open;
        if !(is_possible && job.types.is_empty() && is_one_change(job.sql)) {
            return one_by_one(self, job);
        }
        for first in job.rows().step_by(at_once) {
            let part = job.only(first..job.end.min(first + at_once));
            let sql = vec![job.sql; part.rows().len()].join("\n;");
            let values: Vec<_> = part.rows().flat_map(|row| job.values(row)).collect();
            self.savepoint(Savepoint::Set, SAVEPOINT)?;
            let Err(error) = self.execute(&sql, &values, Rows::None) else { continue };
            // The server does not say which statement failed, and may have run those after it.
            if error.kind != DbErrorKind::Rejected || self.savepoint(Savepoint::RollBack, SAVEPOINT).is_err() {
                return Err(error);
            }
            one_by_one(self, &part)?;
        }
        Ok(Answers { columns: Vec::new(), found: vec![0; job.rows().len()] })
    }
}

/// Copies of anything more could declare a variable twice, or return before the next.
fn is_one_change(sql: &str) -> bool {
    let all: Vec<_> = statements(sql, Dialect::SqlServer).collect();
    matches!(&all[..], [only] if only.tokens[0].is_any(&["INSERT", "UPDATE", "DELETE", "MERGE"]))
        && classify(sql, Dialect::SqlServer).kind == Kind::Plain
}
