//! SQL Server 2012 and later, over TDS.

mod catalog;
mod config;
mod encode;
mod fence;
mod link;
mod load;
mod login;
mod repeated;
mod results;
mod session;
mod statements;
mod values;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use piton_expr::{Batch, Column, DataType, Field, RowFault, Value};

pub use values::rounded;

use super::names::match_columns;
use super::{
    Answers, Call, Confirm, Database, DbError, DbErrorKind, Dialect, EachBatch, Encoded, Holding, LoadOptions, Loader,
    OwnTable, Repeated, Rows, Savepoint, TableColumn, holding, rejects,
};
use crate::sql::{Kind, classify};
use catalog::quote;
pub use config::Config;
use encode::{TableLoader, encode_column};
use load::{Piece, Plan};
pub use session::SqlServer;
use session::Transaction;
use statements::{Prepared, in_order};

impl Database for SqlServer {
    fn dialect(&self) -> Dialect {
        Dialect::SqlServer
    }

    fn execute(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        Ok(in_order(sql, params, |call| self.call(call, want))?.0)
    }

    fn call(&mut self, call: &Call, want: Rows) -> Result<(Option<Batch>, Vec<Value>), DbError> {
        self.script(call.sql, |db| db.run_call(call, want))
    }

    fn execute_each(&mut self, job: &Repeated) -> Result<Answers, DbError> {
        self.is_repeating = true;
        let answers = self.repeat(job);
        self.is_repeating = false;
        answers
    }

    fn begin(&mut self) -> Result<(), DbError> {
        if self.in_transaction() {
            return Err(DbError::already_in_transaction());
        }
        self.pieces = 0;
        self.own_work(|db| {
            // With implicit transactions on, BEGIN would open two.
            db.link.run("BEGIN TRANSACTION; IF @@TRANCOUNT > 1 COMMIT", &[])?;
            db.transaction = Transaction::Open;
            Ok(())
        })
    }

    fn commit(&mut self) -> Result<(), DbError> {
        let committed = self.try_commit();
        // The commit's own error says more than a failure to clean up after it.
        let _ = self.rollback();
        committed
    }

    fn rollback(&mut self) -> Result<(), DbError> {
        self.link.interrupted.store(false, Ordering::SeqCst);
        let was_open = std::mem::replace(&mut self.transaction, Transaction::None) != Transaction::None;
        if was_open && self.link.client.is_some() && self.link.run("IF @@TRANCOUNT > 0 ROLLBACK", &[]).is_err() {
            self.link.hang_up();
        }
        Ok(())
    }

    fn in_transaction(&mut self) -> bool {
        self.transaction != Transaction::None
    }

    fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<(), DbError> {
        self.own_work(|db| match action {
            Savepoint::Set => db.link.run(&format!("SAVE TRANSACTION {name}"), &[]),
            Savepoint::Release => Ok(()),
            Savepoint::RollBack => {
                db.link.run(&format!("ROLLBACK TRANSACTION {name}"), &[])?;
                db.transaction = Transaction::Open;
                Ok(())
            }
        })
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send + Sync> {
        let interrupted = self.link.interrupted.clone();
        Box::new(move || interrupted.store(true, Ordering::SeqCst))
    }

    fn fence(&mut self, run_id: &str) -> Result<(), DbError> {
        let lock = fence::lock_name(run_id);
        self.own_work(|db| db.link.join_run(db.run_lock.insert(lock)))
    }

    fn end_sessions(&mut self, run_id: &str) -> Result<(), DbError> {
        self.own_work(|db| db.link.take_over_run(&fence::lock_name(run_id)))
    }

    fn has_sessions(&mut self, run_id: &str) -> Result<bool, DbError> {
        self.own_work(|db| db.link.is_run_joined(&fence::lock_name(run_id)))
    }

    fn confirm_new_marks(&mut self, confirm: Confirm) {
        self.confirm = Some(confirm);
    }

    fn table_name(&mut self, table: &str) -> Result<String, DbError> {
        self.own_work(|db| Ok(db.find_table(table)?.name))
    }

    fn own_table(&mut self, table: &str) -> Result<OwnTable, DbError> {
        self.own_work(|db| db.find_own_table(table))
    }

    fn own_table_name(&mut self, table: &str) -> Result<String, DbError> {
        self.qualify_own_table(table)
    }

    fn table_columns(&mut self, table: &str) -> Result<Vec<TableColumn>, DbError> {
        self.own_work(|db| {
            let table = db.find_table(table)?;
            Ok(db.targets(&table)?.into_iter().map(|target| target.column).collect())
        })
    }

    fn adjustments(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Option<super::Adjustment>>, DbError> {
        in_order(sql, params, |call| self.own_work(|db| db.find_adjustments(call)))
    }

    fn describe(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Field>, DbError> {
        self.known_columns.clear();
        in_order(sql, params, |call| self.own_work(|db| db.fields(call)))
    }

    fn read(
        &mut self,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError> {
        let mut types = types.to_vec();
        if types.is_empty() || types.contains(&None) {
            let fields = self.describe(sql, params)?.into_iter().enumerate();
            types = fields.map(|(at, field)| types.get(at).copied().flatten().or(Some(field.data_type))).collect();
        }
        let only_reads = classify(sql, Dialect::SqlServer).kind == Kind::Read;
        let mut read = |db: &mut Self, call: &Call| {
            let Prepared { sql, data, .. } = db.prepare(call)?;
            db.link.stream(&sql, &data, &types, only_reads && db.may_cancel(), each).map(drop)
        };
        in_order(sql, params, |call| self.script(sql, |db| read(db, call)))
    }

    /// A reader waits for the rows that a writer has locked, and the writer may be waiting for that reader.
    fn reads_beside_writes(&mut self) -> bool {
        false
    }

    fn loader(&mut self, table: &str, columns: &[Field], options: LoadOptions) -> Result<Arc<dyn Loader>, DbError> {
        self.own_work(|db| {
            let table = db.find_table(table)?;
            let columns = match_columns(&table.name, &db.targets(&table)?, columns, options)?;
            let has_trigger = db.has_insert_trigger(&table)?;
            Ok(Arc::new(TableLoader(Arc::new(Plan { table: table.name, columns, options, has_trigger }))) as _)
        })
    }

    fn load(&mut self, _loader: &dyn Loader, rows: Encoded) -> Result<(), DbError> {
        match self.transaction {
            Transaction::None => return Err(DbError::no_transaction()),
            Transaction::Spoiled | Transaction::GivenUp => return Err(DbError::transaction_failed()),
            Transaction::Open => self.pieces += 1,
        }
        let piece: Piece = *rows.open()?;
        self.own_work(|db| db.link.load(piece, db.expects_rejections)).map_err(|error| {
            if self.transaction == Transaction::Open {
                self.transaction = Transaction::Spoiled;
            }
            DbError { piece: (error.kind == DbErrorKind::Rejected).then_some(self.pieces - 1), ..error }
        })
    }

    fn flush(&mut self) -> Result<(), DbError> {
        self.pieces = 0;
        Ok(())
    }

    fn load_each(&mut self, loader: &dyn Loader, columns: &[Column], rows: usize) -> Result<Vec<RowFault>, DbError> {
        self.expects_rejections = true;
        let faults = rejects::load_each(self, loader, columns, rows);
        self.expects_rejections = false;
        faults
    }

    fn rewrites_rows(&mut self, table: &str) -> Result<bool, DbError> {
        self.own_work(|db| {
            let table = db.find_table(table)?;
            db.has_insert_trigger(&table)
        })
    }

    fn holds(&mut self, table: &str, at_least: u64, last_row: &[(String, Value)]) -> Result<Holding, DbError> {
        self.own_work(|db| {
            let table = db.find_table(table)?;
            let limit = at_least.clamp(1, i64::MAX as u64);
            let sql = format!("SELECT COUNT_BIG(*) FROM (SELECT TOP ({limit}) 1 AS one FROM {}) AS t", table.name);
            if let Some(verdict) = holding::verdict(db.link.number(&sql, &[])?.unwrap_or(0) as u64, at_least) {
                return Ok(verdict);
            }
            let targets = db.targets(&table)?;
            let (mut sql, mut params) = (format!("SELECT TOP (1) 1 FROM {} WHERE 1 = 1", table.name), Vec::new());
            for (target, value) in holding::comparable(&table.name, &targets, last_row)? {
                let (mut stored, faults) = encode_column(&Column::repeat(value, 1), target);
                let name = quote(&target.column.name);
                match stored.pop().flatten() {
                    _ if !faults.is_empty() => return Ok(Holding::LastRowMissing),
                    None => sql += &format!(" AND {name} IS NULL"),
                    Some(data) if target.is_comparable => {
                        sql += &format!(" AND {name} = {}", values::add_parameter(&mut params, data));
                    }
                    Some(_) => {}
                }
            }
            Ok(if db.link.number(&sql, &params)?.is_some() { Holding::Yes } else { Holding::LastRowMissing })
        })
    }
}
