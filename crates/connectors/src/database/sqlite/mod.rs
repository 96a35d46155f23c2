//! The bundled SQLite.

mod catalog;
mod guard;
mod load;
mod math;
mod open;
mod params;
mod query;
mod repeated;
mod rows_table;
mod stored;
mod types;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use piton_expr::{Batch, DataType, Field, Value};
use rusqlite::{Connection, ErrorCode};

use super::names::match_columns;
use super::{
    Answers, Database, DbError, Dialect, EachBatch, Encoded, Holding, LoadOptions, Loader, OwnTable, Repeated, Rows,
    Spool, TableColumn, holding, repeated::one_by_one,
};

pub struct Sqlite {
    connection: Connection,
    path: PathBuf,
    interrupted: Arc<AtomicBool>,
    /// The open transaction has lost work, and can only be rolled back.
    failed: bool,
    /// How many times `load` was called since the last flush.
    pieces: usize,
}

impl Sqlite {
    /// Runs one call of the interface. Some errors make SQLite roll back on its own, after which further statements
    /// would each commit; so the transaction counts as open and failed until it is rolled back.
    fn call<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, DbError>) -> Result<T, DbError> {
        self.interrupted.store(false, Ordering::SeqCst);
        let was_open = !self.connection.is_autocommit();
        let result = work(self);
        if result.is_err() && was_open && self.connection.is_autocommit() {
            self.failed = true;
        }
        result
    }

    /// Refuses to go on after an interrupt, or in a failed transaction.
    fn check(&self) -> Result<(), DbError> {
        if self.failed { Err(DbError::transaction_failed()) } else { self.check_interrupt() }
    }

    fn check_interrupt(&self) -> Result<(), DbError> {
        if self.interrupted.load(Ordering::SeqCst) { Err(DbError::cancelled()) } else { Ok(()) }
    }

    fn run(&self, sql: &str) -> Result<(), DbError> {
        self.connection.execute_batch(sql).map_err(|error| self.error(error))
    }

    fn error(&self, error: rusqlite::Error) -> DbError {
        let (code, message) = match error {
            rusqlite::Error::SqliteFailure(error, message) => {
                (error.code, message.unwrap_or_else(|| error.to_string()))
            }
            rusqlite::Error::SqlInputError { error, msg, .. } => (error.code, msg),
            other => return DbError::other(other.to_string()),
        };
        let path = self.path.display();
        match code {
            ErrorCode::OperationInterrupted => DbError::cancelled(),
            ErrorCode::DatabaseBusy if self.check_interrupt().is_err() => DbError::cancelled(),
            ErrorCode::DatabaseBusy => {
                DbError::other(format!("{path} was changed by another session during this transaction"))
                    .help("start the transaction with BEGIN IMMEDIATE")
            }
            ErrorCode::DiskFull => {
                DbError::other(format!("{path} cannot grow: the disk is full")).help("free some space")
            }
            ErrorCode::SystemIoFailure => {
                DbError::new(super::DbErrorKind::DiskFailed, format!("{path}: {message}{}", self.system_cause()))
            }
            ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::CannotOpen | ErrorCode::ReadOnly => {
                DbError::other(format!("{path}: {message}{}", self.system_cause()))
            }
            ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig => {
                DbError { is_about_data: true, ..DbError::rejected(message) }
            }
            _ => DbError::rejected(message),
        }
    }

    fn system_cause(&self) -> String {
        // SAFETY: the handle is open, and this only reads a number from it.
        match unsafe { rusqlite::ffi::sqlite3_system_errno(self.connection.handle()) } {
            0 => String::new(),
            errno => format!(": {}", std::io::Error::from_raw_os_error(errno)),
        }
    }
}

impl Database for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn execute(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        self.call(|db| db.run_all(&query::split(sql, params)?, want))
    }

    fn execute_each(&mut self, job: &Repeated) -> Result<Answers, DbError> {
        let Some(first) = job.rows().next().map(|row| job.values(row)) else { return one_by_one(self, job) };
        match &query::split(job.sql, &first)?[..] {
            [only] => self.call(|db| db.repeat(only, job)),
            _ => one_by_one(self, job),
        }
    }

    fn begin(&mut self) -> Result<(), DbError> {
        if self.in_transaction() {
            return Err(DbError::already_in_transaction());
        }
        self.pieces = 0;
        self.call(|db| db.run("BEGIN IMMEDIATE"))
    }

    fn commit(&mut self) -> Result<(), DbError> {
        if !self.in_transaction() {
            return Err(DbError::no_transaction());
        }
        let committed = self.call(|db| db.check().and_then(|()| db.run("COMMIT")));
        let ended = self.rollback();
        committed.and(ended)
    }

    fn rollback(&mut self) -> Result<(), DbError> {
        // An interrupt can stop ROLLBACK itself, but only one that comes while it runs.
        while !self.connection.is_autocommit() {
            match self.connection.execute_batch("ROLLBACK") {
                Err(error) if error.sqlite_error_code() != Some(ErrorCode::OperationInterrupted) => {
                    return Err(self.error(error));
                }
                _ => {}
            }
        }
        (self.failed, self.pieces) = (false, 0);
        Ok(())
    }

    fn in_transaction(&mut self) -> bool {
        self.failed || !self.connection.is_autocommit()
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send + Sync> {
        let interrupted = self.interrupted.clone();
        Box::new(move || interrupted.store(true, Ordering::SeqCst))
    }

    /// SQLite's locks, and so its transactions, end with the process that held them.
    fn fence(&mut self, _run_id: &str) -> Result<(), DbError> {
        Ok(())
    }

    fn table_name(&mut self, table: &str) -> Result<String, DbError> {
        self.call(|db| Ok(db.find_table(table)?.name))
    }

    fn own_table(&mut self, table: &str) -> Result<OwnTable, DbError> {
        self.call(|db| db.find_own_table(table))
    }

    fn table_columns(&mut self, table: &str) -> Result<Vec<TableColumn>, DbError> {
        self.call(|db| Ok(db.find_table(table)?.columns.into_iter().map(|target| target.column).collect()))
    }

    fn describe(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Field>, DbError> {
        self.call(|db| db.fields(query::split(sql, params)?.last().ok_or_else(DbError::no_result)?, &[]))
    }

    fn read(
        &mut self,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError> {
        self.call(|db| {
            let mut statements = query::split(sql, params)?;
            let last = statements.pop().ok_or_else(DbError::no_result)?;
            db.run_all(&statements, Rows::None)?;
            if db.reads_beside_writes() {
                return db.stream(&last, types, each);
            }
            // The read lock would keep a writer from committing, and `each` may be waiting for that writer.
            for batch in Spool::fill(|keep| db.stream(&last, types, keep))? {
                let (columns, rows) = db.check().and(batch)?;
                if each(columns, rows) == ControlFlow::Break(()) {
                    break;
                }
            }
            Ok(())
        })
    }

    fn reads_beside_writes(&mut self) -> bool {
        self.connection
            .query_one("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))
            .is_ok_and(|mode| mode == "wal")
    }

    fn loader(&mut self, table: &str, columns: &[Field], options: LoadOptions) -> Result<Arc<dyn Loader>, DbError> {
        let table = self.call(|db| db.find_table(table))?;
        let targets = match_columns(&table.name, &table.columns, columns, options)?;
        Ok(Arc::new(load::TableLoader::new(&table.name, targets, options)))
    }

    fn load(&mut self, _loader: &dyn Loader, rows: Encoded) -> Result<(), DbError> {
        if !self.in_transaction() {
            return Err(DbError::no_transaction());
        }
        let piece = rows.open::<rows_table::Piece>()?;
        let loaded = self.call(|db| db.check().and_then(|()| db.insert(&piece)));
        self.failed |= loaded.is_err();
        self.pieces += 1;
        loaded.map_err(|error| DbError { piece: Some(self.pieces - 1), ..error })
    }

    fn flush(&mut self) -> Result<(), DbError> {
        self.pieces = 0;
        Ok(())
    }

    fn rewrites_rows(&mut self, table: &str) -> Result<bool, DbError> {
        self.call(|db| db.has_rewriting_trigger(table))
    }

    fn holds(&mut self, table: &str, at_least: u64, last_row: &[(String, Value)]) -> Result<Holding, DbError> {
        let table = self.call(|db| db.find_table(table))?;
        let last_id = self.last_row_id(&table.name);
        if let Some(verdict) = holding::by_count(self, &table.name, at_least, last_id)? {
            return Ok(verdict);
        }
        let row = holding::comparable(&table.name, &table.columns, last_row)?;
        Ok(if self.has_row(&table.name, &row, last_id.is_some())? { Holding::Yes } else { Holding::LastRowMissing })
    }
}
