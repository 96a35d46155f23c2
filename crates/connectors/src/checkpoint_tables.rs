//! The two tables that keep checkpoints in a database. `docs/cluster.md` describes them.
//!
//! Each write is one request that the server completes alone, so a client that freezes holds no row lock.

use std::time::Duration;

use piton_expr::Value;
use piton_system::{Cancel, Watchdog};

use crate::database::{Address, Database, DbError, DbErrorKind, Dialect, Rows};

const HEADS: &str = "piton_checkpoints";
const LINES: &str = "piton_checkpoint_lines";
/// A server that has been cut off never answers.
const LONGEST_REQUEST: Duration = Duration::from_secs(60);

pub struct CheckpointTables {
    db: Box<dyn Database>,
    watchdog: Watchdog,
    heads: String,
    lines: String,
    exist: bool,
}

/// A checkpoint's row. Empty text stands for none.
#[derive(Clone, Debug, Default)]
pub struct Head {
    pub slot: String,
    /// Changes with every owner, and never comes back.
    pub epoch: String,
    pub holder: String,
    /// The epochs whose sessions may still be open in other databases, with spaces between.
    pub fences: String,
    /// The epoch and description of the process that wrote the lines, until it is known to have ended.
    pub writer: String,
    pub kind: String,
    pub finished: String,
    /// What tells the package of the latest attempt from others with its ID.
    pub origin: String,
    /// The seconds left by the server's clock, unless the lease has run out.
    pub lease: Option<i64>,
}

#[derive(Clone, Copy)]
pub enum Which<'a> {
    Slot(&'a str),
    OfPackage(&'a str),
    All,
}

#[derive(Clone, Copy, Default)]
pub enum Lines<'a> {
    #[default]
    Keep,
    Append(&'a str),
    /// An append that others see at once, but that a crash of the server may lose until the next other change.
    AppendUnsynced(&'a str),
    Replace(&'a str),
    Remove,
}

/// A change that happens whole if the row still has `epoch`, and otherwise not at all. It renews the lease.
#[derive(Default)]
pub struct Update<'a> {
    pub slot: &'a str,
    pub epoch: &'a str,
    pub lease: Duration,
    pub only_if_expired: bool,
    pub columns: &'a [(&'static str, &'a str)],
    pub lines: Lines<'a>,
}

impl CheckpointTables {
    /// Creates nothing.
    pub fn open(address: &Address, cancel: &Cancel) -> Result<Self, DbError> {
        let mut db = address.connect_unshared(cancel)?;
        let _interrupt = cancel.on_cancel(db.interrupter());
        let watchdog = Watchdog::start(LONGEST_REQUEST, db.interrupter())
            .map_err(|error| DbError::other(format!("cannot start a thread: {error}")))?;
        let (heads, lines) = in_time(&watchdog, || {
            if db.dialect() == Dialect::Postgres {
                // A stricter default would turn a lost race for a row into an error.
                db.execute("SET default_transaction_isolation = 'read committed'", &[], Rows::None)?;
            }
            Ok((db.own_table(HEADS)?, db.own_table(LINES)?))
        })?;
        Ok(Self { db, watchdog, exist: heads.exists && lines.exists, heads: heads.name, lines: lines.name })
    }

    /// Adds the slot's row, and the tables, where they are missing. The names are for people who look.
    pub fn provide(&mut self, slot: &str, package: &str, package_name: &str, run_key: &str) -> Result<(), DbError> {
        self.create()?;
        let sql = format!(
            "INSERT INTO {} (slot, package, package_name, run_key, epoch, holder, fences, writer, kind, finished, \
             origin, last_line, expires) VALUES (?, ?, ?, ?, '', '', '', '', '', '', '', 0, {})",
            self.heads,
            self.now()
        );
        if self.heads(Which::Slot(slot))?.is_empty()
            && let Err(error) = self.ask(&sql, &[slot, package, package_name, run_key])
            // Another process may have been quicker.
            && !self.heads(Which::Slot(slot)).is_ok_and(|heads| !heads.is_empty())
        {
            return Err(error);
        }
        Ok(())
    }

    fn create(&mut self) -> Result<(), DbError> {
        let (key, text, time) =
            self.pick(("text", "text", "timestamptz"), ("nvarchar(64)", "nvarchar(max)", "datetime2"));
        let heads = format!(
            "CREATE TABLE {} (slot {key} NOT NULL PRIMARY KEY, package {key} NOT NULL, package_name {text} NOT NULL, \
             run_key {text} NOT NULL, epoch {key} NOT NULL, holder {text} NOT NULL, expires {time} NOT NULL, \
             fences {text} NOT NULL, writer {text} NOT NULL, kind {key} NOT NULL, finished {text} NOT NULL, \
             origin {text} NOT NULL, last_line bigint NOT NULL)",
            self.heads
        );
        let lines = format!(
            "CREATE TABLE {} (slot {key} NOT NULL, number bigint NOT NULL, line {text} NOT NULL, \
             PRIMARY KEY (slot, number))",
            self.lines
        );
        for (name, ddl) in [(HEADS, &heads), (LINES, &lines)] {
            if !self.exist
                && !self.db.own_table(name)?.exists
                && let Err(error) = self.ask(ddl, &[])
                && !self.db.own_table(name).is_ok_and(|table| table.exists)
            {
                return Err(error.help(format!("have its tables created:\n{heads};\n{lines};")));
            }
        }
        self.exist = true;
        Ok(())
    }

    pub fn heads(&mut self, which: Which) -> Result<Vec<Head>, DbError> {
        if !self.exist {
            return Ok(Vec::new());
        }
        let (test, key) = match which {
            Which::Slot(slot) => ("slot = ?", Some(slot)),
            Which::OfPackage(package) => ("package = ?", Some(package)),
            Which::All => ("1 = 1", None),
        };
        let left = self.pick(
            "CAST(extract(epoch FROM expires - clock_timestamp()) AS integer)",
            "DATEDIFF(second, SYSUTCDATETIME(), expires)",
        );
        let sql = format!(
            "SELECT slot, epoch, holder, fences, writer, kind, finished, origin, CASE WHEN expires > {} THEN {left} END \
             FROM {} WHERE {test}",
            self.now(),
            self.heads
        );
        let head = |row: Vec<Value>| {
            let [slot, epoch, holder, fences, writer, kind, finished, origin] =
                std::array::from_fn(|at| text(&row[at]));
            Head { slot, epoch, holder, fences, writer, kind, finished, origin, lease: row[8].as_i64() }
        };
        Ok(self.ask(&sql, key.as_slice())?.into_iter().map(head).collect())
    }

    /// The slot's lines, joined.
    pub fn text(&mut self, slot: &str) -> Result<String, DbError> {
        let sql = format!("SELECT line FROM {} WHERE slot = ? ORDER BY number", self.lines);
        Ok(self.ask(&sql, &[slot])?.iter().flatten().map(text).collect())
    }

    /// Whether it happened. If so, it is durable unless its lines say otherwise.
    pub fn update(&mut self, update: &Update) -> Result<bool, DbError> {
        let (heads, lines, now, lease) = (&self.heads, &self.lines, self.now(), update.lease.as_millis());
        let expires = self
            .pick(format!("{now} + interval '{lease} milliseconds'"), format!("DATEADD(millisecond, {lease}, {now})"));
        let sets: String = update.columns.iter().map(|(column, _)| format!(", {column} = ?")).collect();
        let expired = if update.only_if_expired { format!(" AND expires <= {now}") } else { String::new() };
        let head = format!(
            "UPDATE {heads} SET expires = {expires}, last_line = last_line + 1{sets} \
             WHERE slot = ? AND epoch = ?{expired}"
        );
        let mut params: Vec<_> = update.columns.iter().map(|(_, value)| *value).collect();
        params.extend([update.slot, update.epoch]);
        let (mut rest, source) = (Vec::new(), self.pick("owned", heads));
        if matches!(update.lines, Lines::Replace(_) | Lines::Remove) {
            rest.push(format!("DELETE FROM {lines} WHERE slot IN (SELECT slot FROM {source} WHERE slot = ?)"));
            params.push(update.slot);
        }
        if let Lines::Append(line) | Lines::AppendUnsynced(line) | Lines::Replace(line) = update.lines {
            rest.push(format!(
                "INSERT INTO {lines} (slot, number, line) SELECT slot, last_line, ? FROM {source} WHERE slot = ?"
            ));
            params.extend([line, update.slot]);
        }
        let sql = if self.db.dialect() == Dialect::Postgres {
            let rest: String = rest.iter().enumerate().map(|(at, sql)| format!(", part{at} AS ({sql})")).collect();
            let is_unsynced = matches!(update.lines, Lines::AppendUnsynced(_));
            let hurry = if is_unsynced { ", set_config('synchronous_commit', 'off', true)" } else { "" };
            format!("WITH owned AS ({head} RETURNING slot, last_line){rest} SELECT count(*){hurry} FROM owned")
        } else {
            let rest: String = rest.iter().map(|sql| format!("IF @owned = 1 {sql}; ")).collect();
            format!(
                "SET XACT_ABORT ON; DECLARE @owned int; BEGIN TRANSACTION; {head}; SET @owned = @@ROWCOUNT; \
                 {rest}COMMIT; SELECT @owned"
            )
        };
        Ok(self.ask(&sql, &params)?.iter().flatten().any(|count| count.as_i64() == Some(1)))
    }

    /// Says that a writer which has lost the row has ended.
    pub fn sign_off(&mut self, slot: &str, writer: &str) -> Result<(), DbError> {
        let sql = format!("UPDATE {} SET writer = '' WHERE slot = ? AND writer = ?", self.heads);
        self.ask(&sql, &[slot, writer]).map(drop)
    }

    /// Shows the epoch's owner as connected, until this session ends.
    pub fn attend(&mut self, epoch: &str) -> Result<(), DbError> {
        in_time(&self.watchdog, || self.db.fence(&format!("owner {epoch}")))
    }

    pub fn is_attended(&mut self, epoch: &str) -> Result<bool, DbError> {
        in_time(&self.watchdog, || self.db.has_sessions(&format!("owner {epoch}")))
    }

    pub fn interrupter(&self) -> Box<dyn Fn() + Send + Sync> {
        self.db.interrupter()
    }

    fn ask(&mut self, sql: &str, params: &[&str]) -> Result<Vec<Vec<Value>>, DbError> {
        let params: Vec<_> = params.iter().map(|param| Value::text(*param)).collect();
        let found = in_time(&self.watchdog, || self.db.execute_own(sql, &params, Rows::All))?.unwrap_or_default();
        Ok(found.to_rows())
    }

    fn now(&self) -> &'static str {
        self.pick("clock_timestamp()", "SYSUTCDATETIME()")
    }

    fn pick<T>(&self, for_postgres: T, for_sql_server: T) -> T {
        if self.db.dialect() == Dialect::Postgres { for_postgres } else { for_sql_server }
    }
}

fn in_time<T>(watchdog: &Watchdog, request: impl FnOnce() -> Result<T, DbError>) -> Result<T, DbError> {
    match watchdog.time(request) {
        (Err(_), true) => {
            let cause = format!("its database has not answered for {} seconds", LONGEST_REQUEST.as_secs());
            Err(DbError::new(DbErrorKind::ConnectionLost, cause))
        }
        (answer, _) => answer,
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
