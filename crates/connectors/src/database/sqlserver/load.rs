//! Sending rows: as a bulk load, or as `INSERT` statements where the driver cannot put them in one.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tiberius::error::Error;
use tiberius::{SqlBulkCopyOption, SqlBulkCopyOptions, TokenRow};

use super::catalog::{Target, quote};
use super::encode::null_of;
use super::link::{Data, Link, drive, lost};
use super::values::add_parameter;
use crate::database::{DbError, LoadOptions};

/// SQL Server takes 2,100 parameters, and compiles short statements much faster than long ones.
const VALUES_IN_A_STATEMENT: usize = 500;

pub struct Plan {
    pub table: String,
    /// Each with the incoming column that fills it.
    pub columns: Vec<(usize, Target)>,
    pub options: LoadOptions,
    pub has_trigger: bool,
}

type Row = Vec<Option<Data>>;

pub struct Piece {
    pub plan: Arc<Plan>,
    pub rows: Vec<Row>,
    /// The driver can put them in a bulk load.
    pub is_bulk: bool,
}

impl Plan {
    /// A trigger that was written for single inserts must see single inserts.
    fn is_row_by_row(&self) -> bool {
        self.columns.is_empty() || self.has_trigger && self.options.fast_load.is_none()
    }

    fn skips_trigger(&self) -> bool {
        self.has_trigger && self.options.fast_load.is_some_and(|fast| !fast.fire_triggers)
    }

    pub fn takes_bulk(&self) -> bool {
        !self.is_row_by_row() && self.columns.iter().all(|(_, target)| target.takes_bulk)
    }

    /// Whether a null becomes the column's default.
    pub fn takes_default(&self, target: &Target) -> bool {
        !self.options.keep_nulls && target.column.has_default && !target.column.identity
    }

    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|(_, target)| quote(&target.column.name)).collect()
    }

    fn bulk_options(&self) -> SqlBulkCopyOptions {
        let fast = self.options.fast_load;
        let options = [
            // Identity columns that the server is to fill are left out of the list.
            (SqlBulkCopyOption::KeepIdentity, true),
            (SqlBulkCopyOption::KeepNulls, self.options.keep_nulls),
            (SqlBulkCopyOption::TableLock, fast.is_some_and(|fast| fast.table_lock)),
            (SqlBulkCopyOption::CheckConstraints, fast.is_none_or(|fast| fast.check_constraints)),
            (SqlBulkCopyOption::FireTriggers, fast.is_none_or(|fast| fast.fire_triggers)),
        ];
        options.into_iter().filter(|(_, is_on)| *is_on).map(|(option, _)| option).collect()
    }

    fn insert(&self, rows: Vec<Row>) -> (String, Vec<Data>) {
        let (table, mut params) = (&self.table, Vec::new());
        if self.columns.is_empty() {
            return (format!("INSERT INTO {table} DEFAULT VALUES"), params);
        }
        let mut spell = |(value, (_, target)): (Option<Data>, &(usize, Target))| match value {
            Some(data) => add_parameter(&mut params, data),
            None => if self.takes_default(target) { "DEFAULT" } else { "NULL" }.to_owned(),
        };
        let rows: Vec<_> = rows
            .into_iter()
            .map(|row| row.into_iter().zip(&self.columns).map(&mut spell).collect::<Vec<_>>().join(", "))
            .collect();
        let sql = format!("INSERT INTO {table} ({}) VALUES ({})", self.names().join(", "), rows.join("), ("));
        match self.columns.iter().any(|(_, target)| target.column.identity) {
            true => (format!("SET IDENTITY_INSERT {table} ON; {sql}; SET IDENTITY_INSERT {table} OFF"), params),
            false => (sql, params),
        }
    }
}

impl Link {
    /// SQL Server promises that a transaction survives a rejected `INSERT`, but not a rejected bulk load. So where
    /// rejections are expected, `INSERT` is used if it has the same effect.
    pub fn load(&mut self, Piece { plan, rows, is_bulk }: Piece, expects_rejections: bool) -> Result<(), DbError> {
        let is_like_insert = !plan.skips_trigger() && plan.options.fast_load.is_none_or(|fast| fast.check_constraints);
        match is_bulk && !(expects_rejections && is_like_insert) {
            _ if rows.is_empty() => Ok(()),
            true => self.load_in_bulk(&plan, rows),
            false => self.insert(&plan, rows),
        }
    }

    fn load_in_bulk(&mut self, plan: &Plan, rows: Vec<Row>) -> Result<(), DbError> {
        let nulls: Vec<_> = plan.columns.iter().map(|(_, target)| null_of(target)).collect();
        let client = self.client.as_mut().ok_or_else(|| lost("the session has ended"))?;
        let (names, count) = (plan.names(), rows.len() as u64);
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let exchange = async {
            let mut request = client.bulk_insert_with_options(&plan.table, &names, plan.bulk_options(), &[]).await?;
            for row in rows {
                let mut sent = TokenRow::with_capacity(nulls.len());
                row.into_iter().zip(&nulls).for_each(|(value, null)| sent.push(value.unwrap_or_else(|| null.clone())));
                request.send(sent).await?;
            }
            request.finalize().await
        };
        // A session cannot go on after a bulk load that was left unfinished.
        match drive(exchange, || self.interrupted.load(Ordering::SeqCst)) {
            Some(Ok(_)) => Ok(()),
            Some(Err(error @ (Error::BulkInput(_) | Error::Encoding(_)))) => {
                self.hang_up();
                Err(DbError::other(format!("{count} rows for {} could not be sent: {error}", plan.table)))
            }
            Some(Err(error)) => Err(self.error(error)),
            None => {
                self.hang_up();
                Err(DbError::cancelled())
            }
        }
    }

    fn insert(&mut self, plan: &Plan, rows: Vec<Row>) -> Result<(), DbError> {
        if plan.skips_trigger() {
            return Err(DbError::rejected(format!(
                "these rows can reach {} only by INSERT, which would fire the trigger that a fast load skips",
                plan.table
            ))
            .help("add FIRE_TRIGGERS to the fast-load options, or disable the trigger"));
        }
        let at_once = if plan.is_row_by_row() { 1 } else { (VALUES_IN_A_STATEMENT / plan.columns.len()).max(1) };
        let (count, mut rows) = (rows.len(), rows.into_iter());
        for first in (0..count).step_by(at_once) {
            if self.is_interrupted() {
                return Err(DbError::cancelled());
            }
            let (sql, params) = plan.insert(rows.by_ref().take(at_once).collect());
            self.run(&sql, &params).map_err(|error| DbError { row: (at_once == 1).then_some(first), ..error })?;
        }
        Ok(())
    }
}
