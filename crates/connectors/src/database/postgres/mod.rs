//! PostgreSQL 12 and later.

mod catalog;
mod config;
mod copy;
mod copy_format;
mod driver_keys;
mod encode;
mod link;
mod login;
mod params;
mod pooler;
mod repeated;
mod results;
mod server_error;
mod tls;
mod types;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use piton_expr::{Batch, DataType, Field, Value};
use piton_system::Cancel;
use xxhash_rust::xxh3::xxh3_64;

use super::names::match_columns;
use super::{
    Answers, Confirm, Database, DbError, DbErrorKind, Dialect, EachBatch, Encoded, Holding, LoadOptions, Loader,
    OwnTable, Repeated, Rows, TableColumn, bind, holding, repeated::one_by_one,
};
use crate::sql::{Statement, statements};
pub use config::Config;
use copy::Pipeline;
use encode::{Destination, TableLoader};
use results::Query;
use wire::{Status, Wire};

pub struct Postgres {
    wire: Wire,
    pipeline: Pipeline,
    remembered: repeated::Remembered,
    database: String,
    first_search_path: Vec<String>,
    /// Where piton's own tables were last looked up, by their names as written.
    own_tables: HashMap<String, String>,
    /// The server's process that answered first.
    first_process: Option<i64>,
    /// The key of the lock that marks the session as its run's.
    mark: Option<u64>,
    confirm: Option<Confirm>,
}

/// The spellings that results are read in.
const OUTPUT_SETTINGS: &str =
    "SET DateStyle = ISO; SET extra_float_digits = 3; SET bytea_output = hex; SET standard_conforming_strings = on";

/// A checkpoint must never record a commit that the server could still lose.
fn make_durable(only_this_transaction: bool) -> String {
    format!(
        "SELECT set_config('synchronous_commit', 'on', {only_this_transaction}) WHERE current_setting('synchronous_commit') = 'off'"
    )
}

impl Postgres {
    pub fn connect(config: &Config, cancel: &Cancel) -> Result<Self, DbError> {
        let interrupted = Arc::default();
        let _cancellable = cancel.on_cancel(interrupter(&interrupted));
        let wire = login::log_in(config, &interrupted, cancel)?;
        let mut db = Self {
            wire,
            pipeline: Pipeline::default(),
            remembered: Default::default(),
            database: config.database.clone(),
            first_search_path: Vec::new(),
            own_tables: HashMap::new(),
            first_process: None,
            mark: None,
            confirm: None,
        };
        let setup = format!(
            "SELECT pg_backend_pid(), unnest(ARRAY[NULL::name] || current_schemas(false)); {OUTPUT_SETTINGS}; {}",
            make_durable(false)
        );
        let rows = db.rows(&setup, &[]).map_err(|error| login::unreachable(config, error))?;
        db.first_process = rows.first().and_then(|row| row[0].as_i64());
        db.first_search_path = rows.iter().skip(1).map(|row| catalog::text(&row[1])).collect();
        db.wire.deadline = None;
        Ok(db)
    }

    /// Starts a call of the interface, once the rows on their way have arrived.
    fn ready(&mut self) -> Result<&mut Self, DbError> {
        self.wire.start_call()?;
        self.pipeline.finish(&mut self.wire)?;
        Ok(self)
    }

    fn run(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        if params.is_empty() && !sql.contains('\0') {
            self.wire.put_query(sql)?;
            return results::first_result(&mut self.wire, want);
        }
        results::run_all(&mut self.wire, &bind(sql, params, Dialect::Postgres)?, want)
    }

    /// Takes one exchange, since the server is not first asked for the parameters' types.
    fn run_own(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        if params.is_empty() {
            return self.run(sql, params, want);
        }
        if self.wire.status == Status::Failed {
            return Err(DbError::transaction_failed());
        }
        let (statement, params) = bind(sql, params, Dialect::Postgres)?.pop().ok_or_else(DbError::no_result)?;
        params::Prepared::unasked(&statement, params)?.put(&mut self.wire)?;
        results::first_result(&mut self.wire, want)
    }

    fn try_commit(&mut self) -> Result<(), DbError> {
        match self.ready()?.wire.status {
            Status::Idle => return Err(DbError::no_transaction()),
            // The server would answer COMMIT with a rollback, and no error.
            Status::Failed => return Err(DbError::transaction_failed()),
            Status::InTransaction => {}
        }
        self.check_mark()?;
        self.wire.put_query(&make_durable(true))?;
        self.wire.put_query("COMMIT")?;
        let durable = self.wire.exchange(|_, _| Ok(()));
        let committed = self.wire.exchange(|_, _| Ok(()));
        committed.and(durable)
    }
}

fn lock_key(run_id: &str) -> u64 {
    xxh3_64(format!("piton run {run_id}").as_bytes()) >> 1
}

fn take_lock(key: u64) -> String {
    format!("SELECT pg_advisory_lock_shared({key}::int8)")
}

fn other_sessions(run_id: &str) -> String {
    format!("{} AND pid <> pg_backend_pid()", lock_holders(lock_key(run_id)))
}

fn lock_holders(key: u64) -> String {
    format!(
        "pg_catalog.pg_locks WHERE locktype = 'advisory' AND objsubid = 1 \
         AND classid::int8 = {} AND objid::int8 = {} \
         AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())",
        key >> 32,
        key & 0xffff_ffff,
    )
}

fn interrupter(interrupted: &Arc<AtomicBool>) -> Box<dyn Fn() + Send + Sync> {
    let interrupted = interrupted.clone();
    Box::new(move || interrupted.store(true, Ordering::SeqCst))
}

impl Database for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn execute(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        // It may change what those statements mean.
        self.remembered = Default::default();
        let result = self.ready()?.run(sql, params, want);
        let resets = |statement: Statement| {
            statement.tokens[0].is_any(&["RESET", "DISCARD"])
                || statement.tokens.iter().any(|token| token.is("pg_advisory_unlock_all"))
        };
        if self.wire.status == Status::Failed || !statements(sql, Dialect::Postgres).any(resets) {
            return result;
        }
        let setup =
            format!("{OUTPUT_SETTINGS}; {}; {}", make_durable(false), self.mark.map(take_lock).unwrap_or_default());
        let restored = self.wire.start_call().and_then(|()| self.wire.run(&setup));
        let restored = restored.and_then(|()| self.confirm.as_ref().map_or(Ok(()), |confirm| confirm()));
        result.and_then(|batch| restored.map(|()| batch))
    }

    fn execute_each(&mut self, job: &Repeated) -> Result<Answers, DbError> {
        let Some(first) = job.rows().next().map(|row| job.values(row)) else { return one_by_one(self, job) };
        match &bind(job.sql, &first, Dialect::Postgres)?[..] {
            [(only, _)] => {
                let Self { wire, remembered, .. } = self.ready()?;
                repeated::repeat(wire, remembered, only, job)
            }
            _ => one_by_one(self, job),
        }
    }

    fn begin(&mut self) -> Result<(), DbError> {
        if self.ready()?.in_transaction() {
            return Err(DbError::already_in_transaction());
        }
        (self.pipeline.pieces, self.remembered) = Default::default();
        self.wire.run("BEGIN")
    }

    fn commit(&mut self) -> Result<(), DbError> {
        let committed = self.try_commit();
        // The commit's own error says more than a failure to clean up after it.
        let _ = self.rollback();
        committed
    }

    fn rollback(&mut self) -> Result<(), DbError> {
        if self.wire.start_call().is_ok() {
            self.pipeline.abandon(&mut self.wire);
        }
        // A cancel request can stop ROLLBACK too.
        while self.in_transaction() {
            match self.wire.start_call().and_then(|()| self.wire.run("ROLLBACK")) {
                // The server rolls back what a lost session leaves.
                Err(error) if error.kind == DbErrorKind::ConnectionLost => self.wire.status = Status::Idle,
                Err(error) if error.kind != DbErrorKind::Cancelled => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn in_transaction(&mut self) -> bool {
        self.wire.status != Status::Idle
    }

    fn errors_spoil_transactions(&self) -> bool {
        true
    }

    fn answers_loads_late(&self) -> bool {
        true
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send + Sync> {
        interrupter(&self.wire.interrupted)
    }

    /// Every session of a run shares one advisory lock, which the server frees only after that session's transaction
    /// has ended one way or the other.
    fn fence(&mut self, run_id: &str) -> Result<(), DbError> {
        let key = *self.ready()?.mark.insert(lock_key(run_id));
        self.wire.run(&take_lock(key))
    }

    fn end_sessions(&mut self, run_id: &str) -> Result<(), DbError> {
        let end_others = format!("SELECT pg_terminate_backend(pid) FROM {}", other_sessions(run_id));
        let explain = |error: DbError| match error.kind {
            DbErrorKind::Rejected => {
                DbError { message: format!("an earlier session of this run cannot be ended: {error}"), ..error }
            }
            _ => error,
        };
        self.ready()?;
        while !self.rows(&end_others, &[]).map_err(explain)?.is_empty() {
            if self.wire.is_interrupted() {
                return Err(DbError::cancelled());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    fn has_sessions(&mut self, run_id: &str) -> Result<bool, DbError> {
        Ok(!self.ready()?.rows(&format!("SELECT pid FROM {}", other_sessions(run_id)), &[])?.is_empty())
    }

    fn confirm_new_marks(&mut self, confirm: Confirm) {
        self.confirm = Some(confirm);
    }

    fn table_name(&mut self, table: &str) -> Result<String, DbError> {
        Ok(self.ready()?.find_table(table)?.name)
    }

    fn own_table(&mut self, table: &str) -> Result<OwnTable, DbError> {
        let found = self.ready()?.find_own_table(table)?;
        self.own_tables.insert(table.to_owned(), found.name.clone());
        Ok(found)
    }

    fn own_table_name(&mut self, table: &str) -> Result<String, DbError> {
        self.own_tables.get(table).cloned().map_or_else(|| Ok(self.own_table(table)?.name), Ok)
    }

    fn execute_own(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        self.ready()?.run_own(sql, params, want)
    }

    fn table_columns(&mut self, table: &str) -> Result<Vec<TableColumn>, DbError> {
        let table = self.ready()?.find_table(table)?;
        Ok(self.targets(&table)?.into_iter().map(|target| target.column).collect())
    }

    fn describe(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Field>, DbError> {
        self.remembered = Default::default();
        let last = bind(sql, params, Dialect::Postgres)?.pop().ok_or_else(DbError::no_result)?;
        let wire = &mut self.ready()?.wire;
        Query::new(wire, &last)?.fields(wire, &[])
    }

    fn read(
        &mut self,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError> {
        let mut statements = bind(sql, params, Dialect::Postgres)?;
        let last = statements.pop().ok_or_else(DbError::no_result)?;
        let wire = &mut self.ready()?.wire;
        results::run_all(wire, &statements, Rows::None)?;
        Query::new(wire, &last)?.stream(wire, types, each)
    }

    fn reads_beside_writes(&mut self) -> bool {
        true
    }

    fn loader(&mut self, table: &str, columns: &[Field], options: LoadOptions) -> Result<Arc<dyn Loader>, DbError> {
        let table = self.ready()?.find_table(table)?;
        let mut destinations = Vec::new();
        for (input, target) in match_columns(&table.name, &self.targets(&table)?, columns, options)? {
            if target.base_type.precision_and_scale().is_some_and(|(_, scale)| scale < 0) {
                let name = &target.column.name;
                return Err(DbError::rejected(format!(
                    "column `{name}` has a negative scale, so PostgreSQL would round what is loaded"
                )));
            }
            destinations.push(match options.keep_nulls || !target.column.has_default {
                true => Destination::keeping_nulls(input, &target),
                false => Destination::with_default(input, &target, self.default_text(&target)?),
            });
        }
        Ok(Arc::new(TableLoader::new(table, destinations)))
    }

    fn load(&mut self, _loader: &dyn Loader, rows: Encoded) -> Result<(), DbError> {
        self.wire.start_call()?;
        match self.wire.status {
            Status::Idle => Err(DbError::no_transaction()),
            Status::Failed => Err(DbError::transaction_failed()),
            Status::InTransaction => self.pipeline.load(&mut self.wire, *rows.open()?),
        }
    }

    fn flush(&mut self) -> Result<(), DbError> {
        self.pipeline.pieces = 0;
        self.ready().map(drop)
    }

    fn begin_parallel_load(&mut self, table: &str) -> Result<bool, DbError> {
        let table = self.ready()?.find_table(table)?;
        self.begin()?;
        let is_possible = self.lock_for_parallel_load(&table);
        if !matches!(is_possible, Ok(true)) {
            self.rollback()?;
        }
        is_possible
    }

    fn rewrites_rows(&mut self, table: &str) -> Result<bool, DbError> {
        let table = self.ready()?.find_table(table)?;
        self.has_rewriting_trigger(&table)
    }

    fn holds(&mut self, table: &str, at_least: u64, last_row: &[(String, Value)]) -> Result<Holding, DbError> {
        let table = self.ready()?.find_table(table)?;
        let (guess, pages) = self.size_of(&table)?.unzip();
        if let Some(verdict) = holding::by_count(self, &table.name, at_least, guess)? {
            return Ok(verdict);
        }
        let targets = self.targets(&table)?;
        let row = holding::comparable(&table.name, &targets, last_row)?;
        Ok(if self.has_row(&table, &row, pages.unwrap_or(0))? { Holding::Yes } else { Holding::LastRowMissing })
    }
}
