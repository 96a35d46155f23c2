//! A step's database sessions, and the commit markers that settle what a kill left in doubt.

use std::time::Duration;

use piton_checkpoint::{Change, Started};
use piton_connectors::database::{Address, Database, DbError, DbErrorKind, Dialect, Session};
use piton_connectors::markers::Marker;
use piton_model::Diagnostic;

use super::Work;
use crate::control::Stop;
use crate::sessions::Retained;
use crate::{Problem, Remedy};

impl Work<'_> {
    /// The session of the enclosing transaction or of a retained connection, or else the step's own.
    pub fn session(&self, connection: &str, address: &Address, writes: bool) -> Result<Session, Diagnostic> {
        let retained = self.retained(connection, address)?.map(|retained| retained.session);
        let is_held_above = || {
            self.frame
                .chain()
                .filter_map(|frame| frame.own_unit.as_ref())
                .any(|unit| unit.session_on(address).is_some())
        };
        match self.frame.unit() {
            Some(unit) if let Some(session) = unit.session_on(address) => return Ok(session),
            _ if writes && address.dialect() == Dialect::Sqlite && is_held_above() => {
                return Err(Diagnostic::new(format!(
                    "it stays outside a transaction that is writing to `{connection}`, and SQLite lets only one write at a time"
                ))
                .help("let the step take part in the transaction, or move it out of the container"));
            }
            Some(unit) if writes => {
                let session = retained.map_or_else(|| self.new_session(connection, address), Ok)?;
                unit.begin(connection, address, &session, self.has_markers(connection, address, &session)?)?;
                return Ok(session);
            }
            _ => {}
        }
        retained.map_or_else(|| self.own_session(connection, address), Ok)
    }

    pub(super) fn retained(&self, connection: &str, address: &Address) -> Result<Option<Retained>, Diagnostic> {
        let attempt = self.attempt;
        let open = || {
            attempt.sessions.retained(connection, address, &self.cancel).map_err(|error| unreachable(connection, error))
        };
        self.view.connection(connection)?.retain.then(open).transpose()
    }

    pub(super) fn new_session(&self, connection: &str, address: &Address) -> Result<Session, Diagnostic> {
        self.attempt.sessions.open(address, &self.cancel).map_err(|error| unreachable(connection, error))
    }

    fn own_session(&self, connection: &str, address: &Address) -> Result<Session, Diagnostic> {
        let mut own = self.own_sessions.lock();
        if let Some((_, session)) = own.iter().find(|(known, _)| known.identity() == address.identity()) {
            return Ok(session.clone());
        }
        let session = self.new_session(connection, address)?;
        own.push((address.clone(), session.clone()));
        Ok(session)
    }

    /// Leaves the step's sessions, which hold no state, to the next.
    pub(super) fn put_sessions_back(&self) {
        self.own_sessions
            .lock()
            .drain(..)
            .for_each(|(address, session)| self.attempt.sessions.put_back(address, session));
    }

    /// Whether markers can be written through `session`, which is in no transaction.
    pub(super) fn has_markers(
        &self,
        connection: &str,
        address: &Address,
        session: &Session,
    ) -> Result<bool, Diagnostic> {
        let attempt = self.attempt;
        if !attempt.rules.asked {
            return Ok(false);
        }
        attempt.sessions.has_markers(address, || {
            let mut database = session.lock();
            let _interrupt = self.cancel.on_cancel(database.interrupter());
            let Err(failure) = attempt.sessions.marker_table.ensure(&mut **database) else {
                let _ = attempt.record([Change::Marked { connection: connection.to_owned() }]);
                return Ok(true);
            };
            if self.cancel.is_cancelled() {
                return Err(Diagnostic::new("cancelled"));
            }
            let (cause, ddl) = (failure.cause, failure.ddl);
            if cause.leaves_doubt() {
                // This trouble passes, and is no reason to give up the markers for the rest of the attempt.
                return Err(unreachable(connection, cause));
            }
            attempt.warn(
                self.frame.site,
                &format!("`{connection}` has no usable table for commit markers ({cause}), so a kill during a commit will need a decision. To provide one:\n{ddl}"),
            );
            Ok(false)
        })
    }

    /// The marker that an earlier execution committed, if it did.
    pub fn find_marker(&self, earlier: &Started) -> Result<Option<Marker>, Stop> {
        for (connection, then) in &earlier.markers {
            let address = self.view.address(connection)?;
            let now = self.view.database_name(&address);
            if now != *then && !self.attempt.rules.force {
                let cause = format!(
                    "was interrupted while it wrote to {then}, but the connection `{connection}` now leads to {now}"
                );
                return Err(self.refuse(&cause, [Remedy::Force]));
            }
            let found =
                self.markers_in(connection, &address)?.into_iter().find(|marker| marker.ticket == earlier.ticket);
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// An execution that the database knows of and the checkpoint does not, as when an older copy was put back.
    pub(super) fn lost_start(&self, planned: &Started) -> Result<Option<Started>, Stop> {
        let lost = &self.attempt.rules.lost_tickets;
        if lost.is_empty()
            || planned.markers.is_empty()
            || !self.attempt.progress.searched.lock().insert(self.frame.site.key.clone())
        {
            return Ok(None);
        }
        for connection in planned.markers.keys() {
            let markers = self.markers_in(connection, &self.view.address(connection)?)?;
            match markers.into_iter().find(|marker| lost.contains(&marker.ticket)) {
                Some(_) if self.frame.is_in_loop() && self.attempt.rules.force => {}
                Some(_) if self.frame.is_in_loop() => {
                    return Err(
                        self.refuse("has committed work that this checkpoint is too old to know of", [Remedy::Force])
                    );
                }
                Some(marker) => return Ok(Some(Started { ticket: marker.ticket, ..planned.clone() })),
                None => {}
            }
        }
        Ok(None)
    }

    fn markers_in(&self, connection: &str, address: &Address) -> Result<Vec<Marker>, Diagnostic> {
        self.read_markers(&mut **self.own_session(connection, address)?.lock())
            .map_err(|error| unreachable(connection, error))
    }

    fn read_markers(&self, database: &mut dyn Database) -> Result<Vec<Marker>, DbError> {
        let attempt = self.attempt;
        let mut markers =
            attempt.sessions.marker_table.read(database, &attempt.rules.marker_key, self.frame.site.key.as_str())?;
        markers.retain(|marker| marker.run == attempt.facts.id);
        Ok(markers)
    }

    /// Commits the open transaction, with a marker that carries `payload` if `started` calls for one.
    pub fn commit(&self, session: &Session, address: &Address, started: &Started, payload: String) -> Result<(), Stop> {
        let attempt = self.attempt;
        let marker = (!started.markers.is_empty()).then(|| Marker {
            checkpoint: attempt.rules.marker_key.clone(),
            step: self.frame.site.key.to_string(),
            run: attempt.facts.id.clone(),
            ticket: started.ticket,
            complete: true,
            payload,
        });
        let mut database = session.lock();
        let error =
            match marker.iter().try_for_each(|marker| attempt.sessions.marker_table.write(&mut **database, marker)) {
                Err(error) => error,
                Ok(()) => match database.commit() {
                    Ok(()) => return Ok(()),
                    Err(error) if !error.leaves_doubt() => error,
                    Err(error) => {
                        self.own_sessions.lock().clear();
                        let marker = marker.filter(|_| error.kind == DbErrorKind::ConnectionLost);
                        let ask = |marker: Marker| loop {
                            let answer = self.settle(address, &marker);
                            if answer.is_ok() || !attempt.waits_to_ask_again(self, &error.message) {
                                break answer;
                            }
                        };
                        match marker.map(ask) {
                            Some(Ok(true)) => return Ok(()),
                            Some(Ok(false)) => error,
                            _ => {
                                let name = self.frame.site.label();
                                let doubt = format!("it is not known whether `{name}` committed: {}", error.message);
                                return Err(attempt.halt(Problem::failed(doubt)).into());
                            }
                        }
                    }
                },
            };
        let _ = database.rollback();
        self.withdraw();
        Err(error.into())
    }

    /// Asks a new session whether `marker` was committed.
    fn settle(&self, address: &Address, marker: &Marker) -> Result<bool, DbError> {
        let session = self.attempt.sessions.open(address, self.attempt.cancel)?;
        let mut database = session.lock();
        let _interrupt = self.attempt.cancel.on_cancel(database.interrupter());
        self.attempt.sessions.marker_table.settle(&mut **database, marker)
    }

    /// Runs `action`, calling `interrupt` when the step is cancelled or the time is up.
    pub(super) fn interruptibly<T>(
        &self,
        interrupt: Box<dyn Fn() + Send + Sync>,
        limit: Option<Duration>,
        action: impl FnOnce() -> T,
    ) -> T {
        let interrupt: std::sync::Arc<dyn Fn() + Send + Sync> = interrupt.into();
        let on_cancel = interrupt.clone();
        let _guard = self.cancel.on_cancel(move || on_cancel());
        let Some(limit) = limit else { return action() };
        piton_system::with_time_limit(limit, || interrupt(), action).0
    }
}

fn unreachable(connection: &str, error: DbError) -> Diagnostic {
    let problem = Diagnostic::from(error).context(format!("connection `{connection}`"));
    match problem.help {
        Some(_) => problem,
        None => problem.help(format!("to use another database, add --connection '{connection}=URL'")),
    }
}
