//! A container's own transaction, which makes it one unit: rolled back and rerun whole, or committed for good.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use piton_checkpoint::{Change, Outcome, Started};
use piton_connectors::database::{Address, Session};
use piton_model::Diagnostic;

use super::{Attempt, Stop};
use crate::tasks::Work;

/// The note of a unit whose steps are all done, and whose COMMIT may have been sent.
pub const COMMITTING: &str = "committing";

#[derive(Default)]
pub struct Unit {
    /// Begun by the first step that writes.
    joined: Mutex<Option<Joined>>,
    is_open: AtomicBool,
    /// Held by a task for as long as it uses the session.
    pub turn: Mutex<()>,
}

#[derive(Clone)]
struct Joined {
    connection: String,
    address: Address,
    session: Session,
    has_markers: bool,
}

impl Unit {
    pub fn is_open(&self) -> bool {
        self.is_open.load(SeqCst)
    }

    /// Its session, if it has begun on this database.
    pub fn session_on(&self, address: &Address) -> Option<Session> {
        let joined = self.joined.lock();
        joined
            .as_ref()
            .filter(|joined| joined.address.identity() == address.identity())
            .map(|joined| joined.session.clone())
    }

    pub fn begin(
        &self,
        connection: &str,
        address: &Address,
        session: &Session,
        has_markers: bool,
    ) -> Result<(), Diagnostic> {
        let mut joined = self.joined.lock();
        if let Some(first) = joined.as_ref() {
            let first = &first.connection;
            return Err(Diagnostic::new(format!(
                "a transaction that writes to two databases is not supported, and this one has written to `{first}` before `{connection}`"
            )));
        }
        session.lock().begin()?;
        *joined = Some(Joined {
            connection: connection.to_owned(),
            address: address.clone(),
            session: session.clone(),
            has_markers,
        });
        Ok(())
    }
}

impl Attempt<'_> {
    pub(super) fn in_transaction(&self, work: &Work, perform: impl FnOnce() -> Result<(), Stop>) -> Result<(), Stop> {
        let Some(unit) = &work.frame.own_unit else { return perform() };
        let site = work.frame.site;
        if let Some(earlier) = work.earlier() {
            if work.find_marker(&earlier)?.is_some() {
                // Its steps all have verdicts, so this only reports them and counts their errors.
                return perform();
            }
            self.record([Change::Forgot { step: site.key.clone() }])?;
        }
        unit.is_open.store(true, SeqCst);
        let result = perform();
        unit.is_open.store(false, SeqCst);
        let Some(Joined { connection, address, session, has_markers }) = unit.joined.lock().take() else {
            return result;
        };
        if result.is_err() || work.frame.is_failing() || work.frame.outcome() == Outcome::Failed {
            // If this fails, the session is gone, and the server has rolled back.
            let _ = session.lock().rollback();
            self.note(site, "its transaction was rolled back");
            return result;
        }
        let mut started = Started { ticket: self.ledger.next_ticket(), asks: !has_markers, ..Started::default() };
        if has_markers {
            started.markers.insert(connection, work.view.database_name(&address));
        }
        let note = Change::Noted { step: site.key.clone(), note: COMMITTING.into() };
        self.announce([work.started(started.clone()), note])?;
        work.commit(&session, &address, &started, String::new())
    }
}
