//! One interface to every database.

mod address;
mod adjustment;
mod cells;
mod convert;
mod error;
mod exact;
mod holding;
mod names;
#[cfg(feature = "odbc")]
mod odbc;
mod postgres;
mod rejects;
mod repeated;
mod spool;
mod sqlite;
mod sqlserver;
mod upsert;

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;

use piton_expr::{Batch, Column, Computed, DataType, Field, RowFault, Value};

pub use piton_model::FastLoad;

pub use crate::sql::Dialect;
use crate::sql::{self, Bound};
pub use address::Address;
pub use adjustment::Adjustment;
pub use error::{DbError, DbErrorKind};
pub use names::{quote_name, quote_table};
pub use rejects::execute_around_rejects;
pub use repeated::{Answers, Repeated};
pub use spool::Spool;
pub use upsert::{Upsert, empty_table};

pub type Session = Arc<parking_lot::Mutex<Box<dyn Database>>>;

/// Fails if the run is no longer this process's.
pub type Confirm = Arc<dyn Fn() -> Result<(), DbError> + Send + Sync>;

/// Takes some rows of a result: their columns, and how many they are.
pub type EachBatch<'a> = dyn FnMut(Vec<Computed>, usize) -> ControlFlow<()> + 'a;

/// How much of the first result set to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    None,
    First,
    All,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TableColumn {
    pub name: String,
    /// The nearest SSIS type; text for the types that have none.
    pub data_type: DataType,
    pub nullable: bool,
    pub has_default: bool,
    /// The database numbers it: an identity or serial column, or SQLite's `AUTOINCREMENT`.
    pub identity: bool,
    /// It is computed from other columns, and cannot be loaded.
    pub generated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadOptions {
    /// A null stays null; otherwise it becomes the column's default.
    pub keep_nulls: bool,
    /// Incoming values fill an identity column; otherwise the database assigns them.
    pub keep_identity: bool,
    /// Only SQL Server has the choice. Without it, rows get in as they would by `INSERT`.
    pub fast_load: Option<FastLoad>,
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self { keep_nulls: true, keep_identity: true, fast_load: None }
    }
}

/// A batch with parameters that may stand in several places, or take values back.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub sql: &'a str,
    /// An output gives only its type.
    pub params: &'a [Value],
    /// For each `?`, its place in `params`.
    pub markers: &'a [usize],
    /// The places in `params` of the outputs.
    pub outputs: &'a [usize],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Savepoint {
    Set,
    /// Keeps the work since it was set.
    Release,
    /// Undoes that work, and releases it.
    RollBack,
}

/// Whether a table still has the rows that a load committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    Empty,
    Fewer(u64),
    LastRowMissing,
    Yes,
}

/// Where one of piton's own tables is, or would be created.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnTable {
    /// Quoted and qualified.
    pub name: String,
    pub exists: bool,
}

/// One session. Table names are as packages write them: `[dbo].[Sales]`, `"s"."t"`, `sales`.
///
/// After any error inside a transaction, roll back. A transaction that the database has already given up stays open
/// and refuses every statement until then, so that nothing can commit on its own by accident.
pub trait Database: Send {
    fn dialect(&self) -> Dialect;

    /// Runs a batch of statements, with `?` markers numbered across them, and gives the first result set.
    /// Every result is read to its end, so that a late error counts.
    fn execute(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError>;

    /// As [`Self::execute`], and also gives the value of each output.
    fn call(&mut self, call: &Call, want: Rows) -> Result<(Option<Batch>, Vec<Value>), DbError> {
        if !call.outputs.is_empty() {
            return Err(DbError::rejected("only SQL Server has output parameters and return values")
                .help("return the values as a row, and bind the step's result to them"));
        }
        let params: Vec<_> = call.markers.iter().map(|&index| call.params[index].clone()).collect();
        Ok((self.execute(call.sql, &params, want)?, Vec::new()))
    }

    /// Runs a statement for each row in turn, up to the first error, whose [`DbError::row`] it gives where it can.
    /// Only a query may be repeated outside a transaction.
    fn execute_each(&mut self, job: &Repeated) -> Result<Answers, DbError> {
        repeated::one_by_one(self, job)
    }

    /// On SQLite this waits for the write lock.
    fn begin(&mut self) -> Result<(), DbError>;

    /// After an error the work is rolled back, unless the error [`DbError::leaves_doubt`].
    fn commit(&mut self) -> Result<(), DbError>;

    /// Does nothing outside a transaction.
    fn rollback(&mut self) -> Result<(), DbError>;

    /// True after a hand-written `BEGIN` too.
    fn in_transaction(&mut self) -> bool;

    /// Inside a transaction. `name` is a plain word.
    fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<(), DbError> {
        let sql = match action {
            Savepoint::Set => format!("SAVEPOINT {name}"),
            Savepoint::Release => format!("RELEASE {name}"),
            Savepoint::RollBack => format!("ROLLBACK TO {name}; RELEASE {name}"),
        };
        self.execute(&sql, &[], Rows::None).map(drop)
    }

    /// Whether any error spoils the open transaction, so that even COMMIT rolls it back.
    fn errors_spoil_transactions(&self) -> bool {
        false
    }

    /// Whether [`Self::load`] can return before the database has answered.
    fn answers_loads_late(&self) -> bool {
        false
    }

    /// Cancels the running statement or lock wait, from any thread. It does nothing to later ones.
    fn interrupter(&self) -> Box<dyn Fn() + Send + Sync>;

    /// Marks the session as this run's.
    fn fence(&mut self, run_id: &str) -> Result<(), DbError>;

    /// Ends, and waits out, the other sessions that [`Self::fence`] has marked so. Only PostgreSQL and SQL Server can.
    fn end_sessions(&mut self, _run_id: &str) -> Result<(), DbError> {
        Ok(())
    }

    /// Whether [`Self::end_sessions`] would find any.
    fn has_sessions(&mut self, _run_id: &str) -> Result<bool, DbError> {
        Ok(false)
    }

    /// Has `confirm` called whenever the session has been without its mark, once it has it again.
    fn confirm_new_marks(&mut self, _confirm: Confirm) {}

    /// The name of an existing table or view, to put into a statement.
    fn table_name(&mut self, table: &str) -> Result<String, DbError>;

    /// Finds a table as a new session would, whatever temporary tables or search path this one has since been given.
    fn own_table(&mut self, table: &str) -> Result<OwnTable, DbError>;

    /// The name that [`Self::own_table`] gives, without asking again whether the table is there.
    fn own_table_name(&mut self, table: &str) -> Result<String, DbError> {
        Ok(self.own_table(table)?.name)
    }

    /// As [`Self::execute`], for one statement of piton's own whose parameters fit their places as they are.
    fn execute_own(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        self.execute(sql, params, want)
    }

    /// What a table of piton's own declares for text of any length.
    fn long_text_type(&mut self) -> Result<String, DbError> {
        Ok("text".to_owned())
    }

    /// Waits for the transactions that have written to one of piton's own tables, where [`Self::fence`] cannot end a
    /// dead run's sessions. Call it outside a transaction.
    fn await_writers(&mut self, _own_table: &str) -> Result<(), DbError> {
        Ok(())
    }

    fn table_columns(&mut self, table: &str) -> Result<Vec<TableColumn>, DbError>;

    /// The columns of a query. Where the database declares no type that piton can hold (an expression on SQLite, a
    /// `numeric` without a scale on PostgreSQL), a query that changes nothing is run to find one that fits every value.
    fn describe(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Field>, DbError>;

    /// One for each column of a query, or none at all where the database cannot say.
    fn adjustments(&mut self, _sql: &str, _params: &[Value]) -> Result<Vec<Option<Adjustment>>, DbError> {
        Ok(Vec::new())
    }

    /// Streams a query in bounded memory. A column with no entry in `types` has the type that `describe` gives. A value
    /// that its type cannot hold exactly is a fault of that row. Statements before the query are run first.
    ///
    /// To write to the same database meanwhile, either use a second session, if [`Self::reads_beside_writes`] allows
    /// it, or read on the writer's own session with [`Spool::read`], which always works.
    fn read(
        &mut self,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError>;

    /// Whether a read can start while another session has written rows and not yet committed. It cannot in a SQLite
    /// file without a write-ahead log. There a read that has started still never blocks a writer.
    fn reads_beside_writes(&mut self) -> bool;

    /// `columns` names table columns, with the types that will arrive for them.
    fn loader(&mut self, table: &str, columns: &[Field], options: LoadOptions) -> Result<Arc<dyn Loader>, DbError>;

    /// Adds rows inside the open transaction. An error may surface only at a later `load`, at `flush`, or at whatever
    /// is called next; [`DbError::piece`] and [`DbError::row`] then say which rows it is about.
    fn load(&mut self, loader: &dyn Loader, rows: Encoded) -> Result<(), DbError>;

    /// Waits until the database has accepted every row, and numbers the pieces from 0 again.
    fn flush(&mut self) -> Result<(), DbError>;

    /// Loads the rows that fit and that the database accepts, and names each of the others. It flushes.
    fn load_each(&mut self, loader: &dyn Loader, columns: &[Column], rows: usize) -> Result<Vec<RowFault>, DbError> {
        rejects::load_each(self, loader, columns, rows)
    }

    /// Whether the table has `at_least` rows, and one that a load of `last_row` could have made.
    fn holds(&mut self, table: &str, at_least: u64, last_row: &[(String, Value)]) -> Result<Holding, DbError>;

    /// Begins a transaction that has its lock on the table, if another session can load it meanwhile: neither would
    /// wait for the other's rows, and no value would show which came first. Otherwise it leaves no transaction open.
    fn begin_parallel_load(&mut self, _table: &str) -> Result<bool, DbError> {
        Ok(false)
    }

    /// Whether the table is known to have a trigger that can change the values of a new row.
    fn rewrites_rows(&mut self, table: &str) -> Result<bool, DbError>;
}

/// Prepares rows for one table, on any thread.
pub trait Loader: Send + Sync {
    /// Converts to the table's types, never with loss. The error is the first row that does not fit, with its column.
    fn encode(&self, columns: &[Column], rows: usize) -> Result<Encoded, (usize, RowFault)>;

    /// Every row that `encode` would refuse, in order, each with the first column at fault.
    fn faults(&self, columns: &[Column], rows: usize) -> Vec<(usize, RowFault)>;
}

/// Rows in the form that their database takes.
pub struct Encoded {
    rows: usize,
    content: Box<dyn Any + Send + Sync>,
}

impl Encoded {
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn open<T: 'static>(self) -> Result<Box<T>, DbError> {
        self.content.downcast().map_err(|_| DbError::other("the rows were encoded for another kind of database"))
    }
}

fn bind<'a>(sql: &'a str, params: &'a [Value], dialect: Dialect) -> Result<Vec<Bound<'a>>, DbError> {
    if sql.contains('\0') {
        return Err(DbError::rejected("the SQL has a NUL character"));
    }
    sql::bind(sql, params, dialect).map_err(|markers| DbError::marker_count(markers, params.len()))
}
