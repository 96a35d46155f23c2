//! Commit markers: a row written in the same transaction as a step's work, which proves that the work committed.

use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use piton_expr::{DataType, Datum, Value};
use xxhash_rust::xxh3::xxh3_128;

use crate::database::{Database, DbError, Dialect, Rows};
use crate::sql::Family;

/// How long to wait for a server to finish with a COMMIT whose reply was lost.
const SETTLING_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub checkpoint: String,
    pub step: String,
    pub run: String,
    pub ticket: u64,
    pub complete: bool,
    pub payload: String,
}

/// The table cannot be created, or exists and cannot be written.
#[derive(Clone, Debug)]
pub struct CannotCreate {
    pub ddl: String,
    /// Its kind tells a refusal from a cancellation or a lost connection.
    pub cause: DbError,
}

impl fmt::Display for CannotCreate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the commit marker table cannot be used: {}", self.cause)
    }
}

/// One row for each checkpoint, step and run.
#[derive(Clone, Debug)]
pub struct MarkerTable {
    name: String,
}

/// `text` is the database's type for text of any length.
fn ddl(table: &str, dialect: Dialect, text: &str) -> String {
    if let Dialect::Odbc(family) = dialect {
        let more = if family == Family::MySql { " ENGINE = InnoDB CHARACTER SET utf8mb4" } else { "" };
        // Oracle stores empty text as null, and Sybase allows none unless told.
        let text = if family == Family::Sybase { format!("{text} NULL") } else { text.to_owned() };
        return format!(
            "CREATE TABLE {table} (checkpoint_name {text}, step {text}, run {text}, ticket DECIMAL(19, 0) NOT NULL, \
             complete DECIMAL(1, 0) NOT NULL, payload {text}, checkpoint_hash CHAR(32) NOT NULL, \
             step_hash CHAR(32) NOT NULL, run_hash CHAR(32) NOT NULL, \
             PRIMARY KEY (checkpoint_hash, step_hash, run_hash)){more}"
        );
    }
    if dialect == Dialect::SqlServer {
        return format!(
            "CREATE TABLE {table} ([checkpoint] nvarchar(max) NOT NULL, step nvarchar(max) NOT NULL, \
             run nvarchar(max) NOT NULL, ticket bigint NOT NULL, complete integer NOT NULL, \
             payload nvarchar(max) NOT NULL, checkpoint_hash varbinary(16) NOT NULL, step_hash varbinary(16) NOT NULL, \
             run_hash varbinary(16) NOT NULL, PRIMARY KEY (checkpoint_hash, step_hash, run_hash))"
        );
    }
    // This saves SQLite a second tree to write at every commit.
    let more = if dialect == Dialect::Sqlite { " WITHOUT ROWID" } else { "" };
    format!(
        "CREATE TABLE IF NOT EXISTS {table} (checkpoint text NOT NULL, step text NOT NULL, run text NOT NULL, \
         ticket bigint NOT NULL, complete integer NOT NULL, payload text NOT NULL, PRIMARY KEY (checkpoint, step, run)){more}"
    )
}

/// The test for the rows with the given checkpoint, step and run, or the first few of those, and its parameters.
/// Keys are short and mostly ignore case on SQL Server and behind ODBC, so there a row is found by hashes.
fn find(keys: [Option<&str>; 3], dialect: Dialect) -> (String, Vec<Value>) {
    let test = |(column, key): (&str, Option<&str>)| {
        let number = xxh3_128(key?.as_bytes());
        let hash = Datum::Bytes(number.to_be_bytes().to_vec());
        Some(match dialect {
            Dialect::SqlServer => (format!("{column}_hash = ?"), Value { data_type: DataType::Image, datum: hash }),
            Dialect::Odbc(_) => (format!("{column}_hash = ?"), Value::text(format!("{number:032x}"))),
            _ => (format!("{column} = ?"), Value::text(key?)),
        })
    };
    let (tests, params): (Vec<_>, Vec<_>) =
        ["checkpoint", "step", "run"].into_iter().zip(keys).filter_map(test).unzip();
    (tests.join(" AND "), params)
}

impl MarkerTable {
    pub const DEFAULT_NAME: &str = "piton_commits";

    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned() }
    }

    /// Creates the table if it is missing, and checks that it can be written. Call it outside a transaction.
    pub fn ensure(&self, db: &mut dyn Database) -> Result<(), Box<CannotCreate>> {
        let dialect = db.dialect();
        let cannot = |table: &str, text: &str, cause| Box::new(CannotCreate { ddl: ddl(table, dialect, text), cause });
        let text = db.long_text_type().map_err(|cause| cannot(&self.name, "CLOB", cause))?;
        let failed = |table: &str, cause| cannot(table, &text, cause);
        if db.in_transaction() {
            return Err(failed(&self.name, DbError::other("it cannot be set up inside a transaction")));
        }
        let table = db.own_table(&self.name).map_err(|cause| failed(&self.name, cause))?;
        if !table.exists
            && let Err(cause) = db.execute(&ddl(&table.name, dialect, &text), &[], Rows::None)
            // Two sessions that create it at once can collide despite IF NOT EXISTS.
            && !db.own_table(&self.name).is_ok_and(|table| table.exists)
        {
            return Err(failed(&table.name, cause));
        }
        self.try_writing(db).and_then(|()| db.await_writers(&table.name)).map_err(|cause| failed(&table.name, cause))
    }

    fn try_writing(&self, db: &mut dyn Database) -> Result<(), DbError> {
        // Sessions that tried one key at once could deadlock on MySQL.
        let (key, empty) = (format!("{} {:?}", std::process::id(), std::thread::current().id()), String::new);
        let trial =
            Marker { checkpoint: empty(), step: empty(), run: key, ticket: 0, complete: false, payload: empty() };
        db.begin()?;
        let written = self.write(db, &trial).and_then(|()| self.remove(db, "", Some(""), Some(&trial.run)));
        written.and(db.rollback())
    }

    /// Inserts or replaces the marker, in the open transaction.
    pub fn write(&self, db: &mut dyn Database, marker: &Marker) -> Result<(), DbError> {
        let table = db.own_table_name(&self.name)?;
        let row = [
            Value::text(&marker.checkpoint),
            Value::text(&marker.step),
            Value::text(&marker.run),
            Value::from(marker.ticket.cast_signed()),
            Value::from(i32::from(marker.complete)),
            Value::text(&marker.payload),
        ];
        let (test, hashes) =
            find([&marker.checkpoint, &marker.step, &marker.run].map(|key| Some(&**key)), db.dialect());
        if let Dialect::Odbc(family) = db.dialect() {
            // On MySQL a DELETE that finds no row locks the gap, in which two steps would deadlock.
            let verb = if family == Family::MySql { "REPLACE" } else { "INSERT" };
            if family != Family::MySql {
                db.execute(&format!("DELETE FROM {table} WHERE {test}"), &hashes, Rows::None)?;
            }
            let sql = format!(
                "{verb} INTO {table} (checkpoint_name, step, run, ticket, complete, payload, checkpoint_hash, step_hash, \
                 run_hash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            );
            return db.execute(&sql, &[&row[..], &hashes].concat(), Rows::None).map(drop);
        }
        if db.dialect() == Dialect::SqlServer {
            let sql = format!(
                "UPDATE {table} SET ticket = ?, complete = ?, payload = ? WHERE {test}; IF @@ROWCOUNT = 0 \
                 INSERT INTO {table} ([checkpoint], step, run, ticket, complete, payload, checkpoint_hash, step_hash, run_hash) \
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            );
            return db.execute(&sql, &[&row[3..], &hashes, &row, &hashes].concat(), Rows::None).map(drop);
        }
        let sql = format!(
            "INSERT INTO {table} (checkpoint, step, run, ticket, complete, payload) VALUES (?, ?, ?, ?, ?, ?) \
             ON CONFLICT (checkpoint, step, run) \
             DO UPDATE SET ticket = excluded.ticket, complete = excluded.complete, payload = excluded.payload"
        );
        db.execute_own(&sql, &row, Rows::None).map(drop)
    }

    /// Asks a new session whether `marker` was committed by one that was lost. It ends no other session.
    pub fn settle(&self, db: &mut dyn Database, marker: &Marker) -> Result<bool, DbError> {
        let interrupt = db.interrupter();
        let (running, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let _running = running;
            scope.spawn(move || {
                while ended.recv_timeout(SETTLING_TIME) == Err(RecvTimeoutError::Timeout) {
                    interrupt();
                }
            });
            // The lost transaction may still be running, and holds its marker's row until it ends.
            let table = db.own_table(&self.name)?;
            db.await_writers(&table.name)?;
            db.begin()?;
            self.write(db, marker).and(db.rollback())?;
            Ok(self.read(db, &marker.checkpoint, &marker.step)?.contains(marker))
        })
    }

    /// The markers of every run for one step; none if there is no table.
    pub fn read(&self, db: &mut dyn Database, checkpoint: &str, step: &str) -> Result<Vec<Marker>, DbError> {
        let table = db.own_table(&self.name)?;
        if !table.exists {
            return Ok(Vec::new());
        }
        let name = table.name;
        if !db.in_transaction() {
            db.await_writers(&name)?;
        }
        let (test, params) = find([Some(checkpoint), Some(step), None], db.dialect());
        let sql = format!("SELECT run, ticket, complete, payload FROM {name} WHERE {test}");
        let found = db.execute_own(&sql, &params, Rows::All)?.unwrap_or_default();
        let marker = |row| {
            let value = |column: usize| found.columns[column].value(row);
            let text = |column| {
                if value(column).is_null() { Some(String::new()) } else { value(column).as_str().map(str::to_owned) }
            };
            let number = |column| value(column).to_exact_text()?.parse::<i64>().ok();
            Some(Marker {
                checkpoint: checkpoint.to_owned(),
                step: step.to_owned(),
                run: text(0)?,
                ticket: number(1)?.cast_unsigned(),
                complete: number(2)? != 0,
                payload: text(3)?,
            })
        };
        let mut markers: Option<Vec<_>> = (0..found.rows).map(marker).collect();
        markers.iter_mut().for_each(|markers| markers.sort_by(|a, b| a.run.cmp(&b.run)));
        markers.ok_or_else(|| DbError::other(format!("table {name} has a row that is no commit marker")))
    }

    /// Removes a checkpoint's markers, or only those of one step or run. A missing table is no error.
    pub fn remove(
        &self,
        db: &mut dyn Database,
        checkpoint: &str,
        step: Option<&str>,
        run: Option<&str>,
    ) -> Result<(), DbError> {
        let table = db.own_table(&self.name)?;
        if !table.exists {
            return Ok(());
        }
        let (test, params) = find([Some(checkpoint), step, run], db.dialect());
        db.execute_own(&format!("DELETE FROM {} WHERE {test}", table.name), &params, Rows::None).map(drop)
    }
}
