//! Keeping a resumed run apart from the sessions of its dead attempt.
//!
//! Every session of a run shares one application lock, which the server frees only once that session's transaction has
//! ended. Each also holds a lock that is named for its own number, by which a later attempt can tell whom to end.

use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use super::link::Link;
use crate::database::{DbError, DbErrorKind};

/// Longer than the server takes to notice that a client's machine has gone.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub fn lock_name(run_id: &str) -> String {
    format!("piton {:016x}", xxh3_64(run_id.as_bytes()))
}

impl Link {
    /// `name` is an expression.
    fn lock(&mut self, name: &str, mode: &str, milliseconds: i32) -> Result<bool, DbError> {
        let sql = format!(
            "DECLARE @status int, @name nvarchar(255) = {name}; \
             EXEC @status = sp_getapplock @name, '{mode}', 'Session', {milliseconds}; SELECT @status"
        );
        Ok(self.number(&sql, &[])?.is_some_and(|status| status >= 0))
    }

    pub fn join_run(&mut self, lock: &str) -> Result<(), DbError> {
        let own = format!("'{lock} ' + CAST(@@SPID AS varchar(11))");
        match self.lock(&format!("'{lock}'"), "Shared", -1)? && self.lock(&own, "Exclusive", -1)? {
            true => Ok(()),
            false => Err(DbError::other("SQL Server refused the application lock that marks a run's sessions")),
        }
    }

    pub fn is_run_joined(&mut self, lock: &str) -> Result<bool, DbError> {
        Ok(self.number(&format!("SELECT APPLOCK_TEST('public', '{lock}', 'Exclusive', 'Session')"), &[])? == Some(0))
    }

    /// Ends the run's other sessions if the login may, and in any case waits until they are gone.
    pub fn take_over_run(&mut self, lock: &str) -> Result<(), DbError> {
        let others = format!(
            "SELECT session_id FROM sys.dm_exec_sessions WHERE session_id <> @@SPID \
             AND APPLOCK_TEST('public', '{lock} ' + CAST(session_id AS varchar(11)), 'Exclusive', 'Session') = 0"
        );
        let unless_refused =
            |error: DbError| if error.kind == DbErrorKind::Rejected { Ok(Vec::new()) } else { Err(error) };
        let began = Instant::now();
        while !self.lock(&format!("'{lock}'"), "Exclusive", 200)? {
            if self.is_interrupted() {
                return Err(DbError::cancelled());
            }
            if began.elapsed() > LONGEST_WAIT {
                return Err(DbError::rejected("an earlier session of this run is still open, or still rolling back")
                    .help(
                        "try again later, or grant VIEW SERVER STATE and ALTER ANY CONNECTION so that piton can end it",
                    ));
            }
            for session in self.rows(&others, &[]).or_else(unless_refused)?.iter().flatten() {
                self.rows(&format!("KILL {session}"), &[]).or_else(unless_refused)?;
            }
        }
        self.run(&format!("EXEC sp_releaseapplock '{lock}', 'Session'"), &[])
    }
}
