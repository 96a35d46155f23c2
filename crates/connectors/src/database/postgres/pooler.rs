//! A pooler in transaction mode lends one server session to several clients, so its lock no longer stands for one.

use std::time::Duration;

use piton_system::Cancel;

use super::{Config, Postgres, lock_holders};
use crate::database::{DbError, DbErrorKind};

const ROUNDS: usize = 4;
/// A full pool of whole sessions keeps a further client waiting.
const PATIENCE: Duration = Duration::from_secs(2);

impl Postgres {
    /// Connects, unless the connection would not be one server session. A direct one costs nothing more.
    pub fn connect_unshared(config: &Config, cancel: &Cancel) -> Result<Self, DbError> {
        let mut db = Self::connect(config, cancel)?;
        if db.is_pooled() && db.shares_sessions(config, cancel)? { Err(shared(&config.server())) } else { Ok(db) }
    }

    /// A pooler tells its clients a process ID of its own.
    fn is_pooled(&self) -> bool {
        self.wire.backend.map(|(process, _)| i64::from(process)) != self.first_process
    }

    /// Two clients ask in turn. Whichever free session a pooler lends, they then meet or one of them moves.
    fn shares_sessions(&mut self, config: &Config, cancel: &Cancel) -> Result<bool, DbError> {
        let mut impatient = config.clone();
        impatient.connect_timeout = Some(PATIENCE);
        let mut other = match Self::connect(&impatient, cancel) {
            Err(error) if error.kind == DbErrorKind::Cancelled => return Err(error),
            other => other.ok(),
        };
        for _ in 0..ROUNDS {
            if self.has_moved()? || other.as_mut().map_or(Ok(false), Self::has_moved)? {
                return Ok(true);
            }
        }
        Ok(other.is_some_and(|other| other.first_process == self.first_process))
    }

    fn has_moved(&mut self) -> Result<bool, DbError> {
        Ok(self.rows("SELECT pg_backend_pid()", &[])?.iter().flatten().any(|id| id.as_i64() != self.first_process))
    }

    /// Should a busy pooler have passed for another kind, a transaction that cannot be fenced still does not commit.
    pub(super) fn check_mark(&mut self) -> Result<(), DbError> {
        let Some(key) = self.mark.filter(|_| self.confirm.is_some() && self.is_pooled()) else { return Ok(()) };
        let own = format!("SELECT pid FROM {} AND pid = pg_backend_pid()", lock_holders(key));
        if self.rows(&own, &[])?.is_empty() { Err(shared(&self.wire.server)) } else { Ok(()) }
    }
}

fn shared(server: &str) -> DbError {
    DbError::rejected(format!(
        "{server} is a pooler in transaction mode, through which a run's earlier owner cannot be shut out"
    ))
    .help("with a checkpoint in a database, connect directly or through a pool in session mode")
}
