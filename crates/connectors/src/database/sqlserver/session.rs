//! A session and its transaction. The driver does not tell when the server ends one, so the server is asked.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use piton_system::Cancel;

use super::catalog::quote;
use super::config::Config;
use super::link::{Link, lost};
use super::login::{log_in, unreachable};
use crate::database::{Confirm, DbError, DbErrorKind, Dialect, TableColumn};
use crate::sql::{Kind, classify, tsql};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transaction {
    None,
    Open,
    /// It holds part of a failed load.
    Spoiled,
    /// The server has rolled it back, and whoever began it has not.
    GivenUp,
}

pub struct SqlServer {
    pub(super) link: Link,
    config: Config,
    pub(super) transaction: Transaction,
    /// The database and the default schema at login.
    pub(super) database: String,
    pub(super) schema: String,
    /// The database acknowledges commits before they are on disk.
    delays_commits: bool,
    /// A script may have left temporary tables or settings, which a new session would lack.
    has_state: bool,
    pub(super) run_lock: Option<String>,
    pub(super) confirm: Option<Confirm>,
    pub(super) pieces: usize,
    pub(super) expects_rejections: bool,
    /// The columns of the tables that were looked up since a script ran that was not being repeated.
    pub(super) known_columns: HashMap<String, Vec<TableColumn>>,
    pub(super) is_repeating: bool,
}

impl SqlServer {
    pub fn connect(config: &Config, cancel: &Cancel) -> Result<Self, DbError> {
        let mut db = Self {
            link: Link { client: None, interrupted: Arc::default(), hung_up: false, was_ignored: false },
            config: config.clone(),
            transaction: Transaction::None,
            database: String::new(),
            schema: String::new(),
            delays_commits: false,
            has_state: false,
            run_lock: None,
            confirm: None,
            pieces: 0,
            expects_rejections: false,
            known_columns: HashMap::new(),
            is_repeating: false,
        };
        let interrupted = db.link.interrupted.clone();
        let _cancellable = cancel.on_cancel(move || interrupted.store(true, Ordering::SeqCst));
        db.open()?;
        Ok(db)
    }

    fn open(&mut self) -> Result<(), DbError> {
        self.link.client = Some(log_in(&self.config, &|| self.link.is_interrupted())?);
        self.link.hung_up = false;
        self.set_up().map_err(|error| {
            self.link.client = None;
            if error.kind == DbErrorKind::Cancelled { error } else { unreachable(&self.config, error) }
        })
    }

    fn set_up(&mut self) -> Result<(), DbError> {
        const FORCED: i64 = 2;
        if let Some(language) = &self.config.language {
            self.link.run(&format!("SET LANGUAGE {}", quote(language)), &[])?;
        }
        // Only SQL Server 2014 and later have a column for delayed durability.
        let sql = "SELECT DB_NAME() AS piton_database, SCHEMA_NAME() AS piton_schema, d.* \
                   FROM (SELECT 1 AS one) AS t LEFT JOIN sys.databases AS d ON d.name = DB_NAME()";
        let facts = self.link.batch(sql, &[])?;
        let fact = |name: &str| Some(facts.columns[facts.names.iter().position(|known| known == name)?].value(0));
        let text = |name| fact(name).and_then(|value| Some(value.as_str()?.to_owned()));
        self.database = text("piton_database").unwrap_or_default();
        self.schema = text("piton_schema").unwrap_or_else(|| "dbo".to_owned());
        self.delays_commits = fact("delayed_durability").and_then(|value| value.as_i64()) == Some(FORCED);
        self.run_lock.as_ref().map_or(Ok(()), |lock| self.link.join_run(lock))?;
        self.confirm.as_ref().map_or(Ok(()), |confirm| confirm())
    }

    /// Stopping a statement can cost the session, which matters only if it holds something.
    pub(super) fn may_cancel(&self) -> bool {
        self.transaction == Transaction::None && !self.has_state
    }

    pub(super) fn is_given_up(&self) -> bool {
        self.transaction == Transaction::GivenUp
    }

    /// Starts a call of the interface.
    fn ready(&mut self) -> Result<(), DbError> {
        self.link.interrupted.store(false, Ordering::SeqCst);
        match self.link.client {
            None if self.link.hung_up && self.may_cancel() => self.open(),
            None => Err(lost("the session has ended")),
            Some(_) if self.is_given_up() => Err(DbError::transaction_failed()),
            Some(_) => Ok(()),
        }
    }

    /// Runs statements of piton's own.
    pub(super) fn own_work<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, DbError>) -> Result<T, DbError> {
        self.ready()?;
        let outcome = work(self);
        self.note_outcome(outcome)
    }

    pub(super) fn note_outcome<T>(&mut self, outcome: Result<T, DbError>) -> Result<T, DbError> {
        if outcome.is_err() && (self.transaction != Transaction::None || self.has_state) {
            self.follow_transaction(false);
        }
        outcome
    }

    /// Runs the user's `sql`, through `work`.
    pub(super) fn script<T>(
        &mut self,
        sql: &str,
        work: impl FnOnce(&mut Self) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let effect = classify(sql, Dialect::SqlServer);
        if self.is_given_up() && self.link.client.is_some() && tsql::only_rolls_back(sql) {
            // The script's ROLLBACK needs a transaction to end.
            self.transaction = Transaction::Open;
            self.own_work(|db| db.link.run("BEGIN TRANSACTION", &[]))?;
        }
        self.ready()?;
        let is_opaque = matches!(effect.kind, Kind::Opaque(_));
        self.has_state |= is_opaque || effect.session_state;
        let outcome = work(self);
        if !self.is_repeating {
            self.known_columns.clear();
        }
        if self.has_state || outcome.is_err() && self.transaction != Transaction::None {
            self.follow_transaction(effect.controls_transaction);
        }
        if let Err(error @ DbError { kind: DbErrorKind::Cancelled, .. }) = &outcome
            && (effect.controls_transaction || is_opaque && self.link.was_ignored)
            && self.transaction != Transaction::Open
        {
            // The server does not say whether a commit was stopped in time.
            return Err(self.give_up(error));
        }
        if is_opaque && outcome.is_ok() && self.transaction == Transaction::None {
            self.make_durable()?;
        }
        outcome
    }

    fn follow_transaction(&mut self, may_have_ended: bool) {
        let was_interrupted = self.link.interrupted.swap(false, Ordering::SeqCst);
        let depth = self.link.number("SELECT @@TRANCOUNT", &[]);
        self.link.interrupted.fetch_or(was_interrupted, Ordering::SeqCst);
        self.transaction = match (depth, self.transaction) {
            (Ok(Some(1..)), Transaction::None) => Transaction::Open,
            (Ok(Some(1..)), unchanged) | (Ok(_), unchanged @ Transaction::None) => unchanged,
            (Ok(_), _) if may_have_ended => Transaction::None,
            (Ok(_), _) => Transaction::GivenUp,
            (Err(_), before) => {
                self.link.client = None;
                if before == Transaction::None && !may_have_ended { before } else { Transaction::GivenUp }
            }
        };
    }

    /// A checkpoint must never record a commit that the server could still lose.
    fn make_durable(&mut self) -> Result<(), DbError> {
        if self.delays_commits { self.link.run("EXEC sys.sp_flush_log", &[]) } else { Ok(()) }
    }

    pub(super) fn try_commit(&mut self) -> Result<(), DbError> {
        match self.transaction {
            Transaction::None => return Err(DbError::no_transaction()),
            Transaction::Spoiled => return Err(DbError::transaction_failed()),
            Transaction::Open | Transaction::GivenUp => self.ready()?,
        }
        let sql =
            "IF @@TRANCOUNT = 1 COMMIT ELSE RAISERROR('a statement began or ended a transaction of its own', 16, 1)";
        match self.link.run(sql, &[]) {
            Ok(()) => self.transaction = Transaction::None,
            Err(error) if error.kind == DbErrorKind::Cancelled => return Err(self.give_up(&error)),
            Err(error) => return Err(error),
        }
        self.make_durable().map_err(|error| self.give_up(&error))
    }

    /// For a commit whose outcome is not known.
    fn give_up(&mut self, cause: &DbError) -> DbError {
        (self.link.client, self.link.hung_up) = (None, false);
        lost(&cause.message)
    }
}
