//! A session and its transaction. ODBC does not say whether a transaction survived an error, so none is taken to.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use piton_expr::Value;
use piton_system::Cancel;

use super::config::Config;
use super::error::{Failure, Report};
use super::handle::{Connection, Interrupt};
use super::product::Product;
use super::results::Link;
use crate::database::{DbError, DbErrorKind, Rows, Savepoint};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transaction {
    None,
    Open,
    /// Only a rollback, whole or to a savepoint, leads on.
    Spoiled,
}

pub struct Odbc {
    /// None once the connection is lost.
    link: Option<Link>,
    pub(super) product: Product,
    pub(super) interrupt: Arc<Interrupt>,
    pub(super) transaction: Transaction,
    has_transactions: bool,
    pub(super) has_transactional_ddl: bool,
    /// The schema or database that the session began in.
    pub(super) home: Option<String>,
    /// The tables that this transaction has found able to roll back.
    undoable: HashSet<String>,
    /// MySQL warns of these at a rollback just as it does of lasting tables that cannot roll back.
    pub(super) may_have_temporary_tables: bool,
    pub(super) pieces: usize,
}

fn unreachable(config: &Config, cause: &str) -> DbError {
    let cause = config.secrets().iter().fold(cause.to_owned(), |cause, secret| cause.replace(secret, "***"));
    DbError::new(DbErrorKind::Unreachable, format!("cannot connect to {}: {cause}", config.identity()))
}

fn lost(cause: &str) -> DbError {
    DbError::new(DbErrorKind::ConnectionLost, format!("the connection was lost: {cause}"))
}

impl Odbc {
    /// Connecting cannot be stopped, so it is left to a thread.
    pub fn connect(config: &Config, cancel: &Cancel) -> Result<Self, DbError> {
        let (sender, opened) = mpsc::channel();
        let config = config.clone();
        std::thread::spawn(move || drop(sender.send(Self::open(&config))));
        loop {
            match opened.recv_timeout(Duration::from_millis(50)) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if !cancel.is_cancelled() => {}
                Err(RecvTimeoutError::Timeout) => return Err(DbError::cancelled()),
                Err(RecvTimeoutError::Disconnected) => return Err(DbError::other("the ODBC driver failed to connect")),
            }
        }
    }

    fn open(config: &Config) -> Result<Self, DbError> {
        let failed = |failure: Failure| unreachable(config, &DbError::from(failure).message);
        let log_in = |text: String| {
            Connection::open(&text).map_err(|Report { state, message, .. }| {
                const HELP: &str =
                    "`odbcinst -q -d` lists this machine's drivers, and `odbcinst -q -s` its data sources";
                let error = unreachable(config, &message);
                if state.starts_with("IM") || state == "01000" { error.help(HELP) } else { error }
            })
        };
        let mut connection = log_in(config.text())?;
        let name = connection.product_name().map_err(failed)?;
        if name.eq_ignore_ascii_case("sqlite") {
            // The driver's copy of SQLite and piton's would undo each other's locks on a file.
            return Err(unreachable(config, "piton does not use SQLite through ODBC")
                .help("name the file, as in `sqlite:warehouse.db`"));
        }
        let product = Product::named(&name);
        if !product.driver_settings().is_empty() {
            drop(connection);
            connection = log_in(config.with(product.driver_settings()).text())?;
        }
        Self::set_up(connection, product).map_err(failed)
    }

    fn set_up(connection: Connection, product: Product) -> Result<Self, Failure> {
        const NO_TRANSACTIONS: u16 = 0;
        const EVERYTHING: u16 = 2;
        let support = connection.transaction_support()?;
        if support != NO_TRANSACTIONS {
            // A data source may turn it off.
            connection.set_autocommit(true)?;
        }
        let link = Link { connection, product };
        product.setup().iter().try_for_each(|sql| link.run(sql))?;
        Ok(Self {
            product,
            interrupt: link.connection.interrupt.clone(),
            transaction: Transaction::None,
            has_transactions: support != NO_TRANSACTIONS,
            has_transactional_ddl: support == EVERYTHING && !matches!(product, Product::MySql | Product::Oracle),
            home: product.home_query().map(|sql| link.text(sql, &[])).transpose()?.flatten(),
            undoable: HashSet::new(),
            may_have_temporary_tables: false,
            pieces: 0,
            link: Some(link),
        })
    }

    /// Starts a call from outside, which an earlier interrupt does not concern.
    pub(super) fn start(&mut self) -> &mut Self {
        self.interrupt.forget();
        self
    }

    pub(super) fn work<T>(&mut self, work: impl FnOnce(&Link) -> Result<T, Failure>) -> Result<T, DbError> {
        let link = self.link.as_ref().ok_or_else(|| lost("the session has ended"))?;
        if self.transaction == Transaction::Spoiled {
            return Err(DbError::transaction_failed());
        }
        work(link).map_err(|failure| self.failed(failure.into()))
    }

    fn failed(&mut self, error: DbError) -> DbError {
        if self.transaction == Transaction::Open {
            self.transaction = Transaction::Spoiled;
        }
        if error.kind == DbErrorKind::ConnectionLost || self.link.as_ref().is_some_and(|link| link.connection.is_dead())
        {
            self.link = None;
            return lost(&error.message);
        }
        if self.interrupt.is_asked() { DbError::cancelled() } else { error }
    }

    pub(super) fn begin_transaction(&mut self) -> Result<(), DbError> {
        if self.transaction != Transaction::None {
            return Err(DbError::already_in_transaction());
        }
        if !self.has_transactions {
            return Err(DbError::rejected("the ODBC driver has no transactions, so a failed step could not be undone")
                .help("such a connection can be read; write through a driver that has transactions"));
        }
        self.work(|link| link.connection.set_autocommit(false))?;
        (self.transaction, self.pieces) = (Transaction::Open, 0);
        self.undoable.clear();
        Ok(())
    }

    pub(super) fn commit_transaction(&mut self) -> Result<(), DbError> {
        if self.transaction == Transaction::None {
            return Err(DbError::no_transaction());
        }
        let probes = self.product == Product::MySql && !self.may_have_temporary_tables;
        let committed = self.work(|link| {
            probes.then(|| refuse_lasting_changes(link)).transpose()?;
            link.connection.end_transaction(true).map_err(|failure| match failure.is_refused_commit() {
                true => failure,
                false => DbError { kind: DbErrorKind::ConnectionLost, ..failure.into() }.into(),
            })
        });
        self.end_transaction(committed.is_err());
        committed
    }

    pub(super) fn end_transaction(&mut self, rolls_back: bool) {
        if std::mem::replace(&mut self.transaction, Transaction::None) == Transaction::None {
            return;
        }
        // Turning autocommit on commits, so it must not follow a rollback that failed.
        self.link.take_if(|Link { connection, .. }| {
            rolls_back && connection.end_transaction(false).is_err() || connection.set_autocommit(true).is_err()
        });
    }

    /// Runs a rollback to a savepoint, which fails if the database has given the transaction up.
    pub(super) fn recover(&mut self, work: impl FnOnce(&Link) -> Result<(), Failure>) -> Result<(), DbError> {
        if self.transaction == Transaction::Spoiled {
            self.transaction = Transaction::Open;
        }
        self.work(work)
    }

    pub(super) fn mark(&mut self, action: Savepoint, name: &str) -> Result<(), DbError> {
        let work = |link: &Link| link.product.savepoint(action, name).iter().try_for_each(|sql| link.run(sql));
        if action == Savepoint::RollBack { self.recover(work) } else { self.work(work) }
    }

    /// Refuses a MySQL table whose engine would keep its changes through a rollback.
    pub(super) fn require_undoable(&mut self, schema: Option<&str>, table: &str) -> Result<(), DbError> {
        const SQL: &str = "SELECT t.engine FROM information_schema.tables t JOIN information_schema.engines e \
            ON e.engine = t.engine WHERE t.table_schema = COALESCE(?, DATABASE()) AND LOWER(t.table_name) = LOWER(?) \
            AND e.transactions <> 'YES'";
        let key = format!("{schema:?}.{table}");
        if self.product != Product::MySql || self.undoable.contains(&key) {
            return Ok(());
        }
        let params = [schema.map_or(Value::null(piton_expr::DataType::STRING), Value::text), Value::text(table)];
        if let Some(engine) = self.work(|link| link.text(SQL, &params))? {
            return Err(DbError::rejected(format!(
                "table `{table}` has the engine {engine}, which cannot roll back, so a restart could repeat its changes"
            ))
            .help(
                "convert it with ALTER TABLE ... ENGINE = InnoDB, or end a SQL step with COMMIT to send it as written",
            ));
        }
        self.undoable.insert(key);
        Ok(())
    }
}

/// A view, trigger or function can reach a MySQL table that cannot roll back. Only a rollback's warning tells.
fn refuse_lasting_changes(link: &Link) -> Result<(), Failure> {
    const INCOMPLETE_ROLLBACK: &str = "1196";
    link.run("SAVEPOINT piton_probe")?;
    link.run("ROLLBACK TO SAVEPOINT piton_probe")?;
    let warnings = link.query("SHOW WARNINGS", &[], Rows::All)?.unwrap_or_default();
    if (0..warnings.rows).any(|row| warnings.columns[1].value(row).to_string() == INCOMPLETE_ROLLBACK) {
        let message = "the work reached a table that cannot roll back, such as a MyISAM one. Its changes there stay, \
            and the rest are undone";
        return Err(DbError::rejected(message).help("convert that table with ALTER TABLE ... ENGINE = InnoDB").into());
    }
    Ok(())
}
