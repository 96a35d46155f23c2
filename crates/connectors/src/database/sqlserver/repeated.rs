//! A statement for many rows, several to a request.

use piton_expr::Value;

use super::SqlServer;
use super::session::Transaction;
use super::statements::{Prepared, in_order};
use crate::database::repeated::{Gathered, one_by_one};
use crate::database::{Answers, Database, DbError, DbErrorKind, Dialect, Repeated, Rows, Savepoint};
use crate::sql::{Kind, classify, statements};

/// SQL Server compiles short batches much faster than long ones.
const MOST_STATEMENTS: usize = 32;
const MOST_VALUES: usize = 500;
const CHANGES: &[&str] = &["INSERT", "UPDATE", "DELETE", "MERGE"];
const SAVEPOINT: &str = "piton_each";

impl SqlServer {
    pub(super) fn repeat(&mut self, job: &Repeated) -> Result<Answers, DbError> {
        let at_once = (MOST_VALUES / job.params.len().max(1)).min(MOST_STATEMENTS);
        let mut parts = job.rows().step_by(at_once.max(1)).map(|first| job.only(first..job.end.min(first + at_once)));
        match job.types {
            _ if at_once < 2 || job.rows().len() < 2 => one_by_one(self, job),
            [] if self.transaction == Transaction::Open && is_one(job.sql, CHANGES, Kind::Plain) => {
                parts.try_for_each(|part| self.change(&part))?;
                Ok(Answers { columns: Vec::new(), found: vec![0; job.rows().len()] })
            }
            [_, ..] if is_one(job.sql, &["SELECT"], Kind::Read) => {
                let mut gathered = Gathered::new(job);
                parts.try_for_each(|part| self.ask(&part, &mut gathered))?;
                Ok(gathered.finish(job))
            }
            _ => one_by_one(self, job),
        }
    }

    fn change(&mut self, part: &Repeated) -> Result<(), DbError> {
        let sql = vec![part.sql; part.rows().len()].join("\n;");
        self.savepoint(Savepoint::Set, SAVEPOINT)?;
        let Err(error) = self.execute(&sql, &all_values(part), Rows::None) else { return Ok(()) };
        // The server does not say which statement failed, and may have run those after it.
        if error.kind != DbErrorKind::Rejected || self.savepoint(Savepoint::RollBack, SAVEPOINT).is_err() {
            return Err(error);
        }
        one_by_one(self, part).map(drop)
    }

    fn ask(&mut self, part: &Repeated, gathered: &mut Gathered) -> Result<(), DbError> {
        // A query may fail before or after its heading is sent, so only the result that follows it shows that it ended.
        let (sql, mut results) = (format!("{}\n;SELECT 1;", part.sql).repeat(part.rows().len()), Vec::new());
        let outcome = in_order(&sql, &all_values(part), |call| {
            self.script(part.sql, |db| {
                let Prepared { sql, data, .. } = db.prepare(call)?;
                db.link.first_rows_of_each(&sql, &data, &mut results)
            })
        });
        match outcome {
            Ok(()) if results.len() == 2 * part.rows().len() => {
                results.into_iter().step_by(2).zip(part.rows()).try_for_each(|(result, row)| {
                    gathered.add(part, Some(result.into_batch().map_err(|error| error.at_row(row))?))
                })
            }
            Err(error) if error.kind != DbErrorKind::Rejected || self.is_given_up() => {
                Err(error.at_row((part.first + results.len() / 2).min(part.end - 1)))
            }
            _ => gathered.ask_singly(self, part),
        }
    }
}

fn all_values(part: &Repeated) -> Vec<Value> {
    part.rows().flat_map(|row| part.values(row)).collect()
}

/// Copies of anything more could declare a variable twice, or return before the next.
fn is_one(sql: &str, verbs: &[&str], kind: Kind) -> bool {
    let all: Vec<_> = statements(sql, Dialect::SqlServer).collect();
    matches!(&all[..], [only] if only.tokens[0].is_any(verbs)) && classify(sql, Dialect::SqlServer).kind == kind
}
