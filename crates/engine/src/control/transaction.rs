//! A container's own transaction, which makes it one unit: rolled back and rerun whole, or committed for good.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use piton_checkpoint::{Change, Items, LoopState, Outcome, Started};
use piton_connectors::database::{Address, Session};
use piton_model::Diagnostic;

use super::{Attempt, Stop};
use crate::context::Site;
use crate::tasks::{Work, take_back_appends};
use crate::{Problem, Remedy};

/// The note of a unit whose steps are all done, and whose COMMIT may have been sent.
pub const COMMITTING: &str = "committing";

#[derive(Default)]
pub struct Unit {
    /// Begun by the first step that writes.
    joined: Mutex<Option<Joined>>,
    is_open: AtomicBool,
    /// Held by a task for as long as it uses the session.
    pub turn: Mutex<()>,
    /// A failure in it would be followed by another try of the whole.
    pub(super) will_retry: AtomicBool,
    /// The failure that ends this try, which has been neither counted nor raised.
    pub(super) setback: Mutex<Option<Diagnostic>>,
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
        let earlier = work.earlier();
        if let Some(earlier) = &earlier {
            if work.find_marker(earlier)?.is_some() {
                // Its steps all have verdicts, so this only reports them and counts their errors.
                return perform();
            }
            if self.has_taken_an_item_away(site) && !self.rules.force {
                // The next plan knows of the rollback, and tells whether the files are back.
                self.record([Change::Withdrawn { step: site.key.clone() }])?;
                let cause = format!(
                    "the transaction of `{}` was rolled back, but it has taken away files that it had loaded; put them back",
                    site.label()
                );
                return Err(self.halt(Problem::refusal(cause, [Remedy::Mended, Remedy::Force])).into());
            }
        }
        take_back_appends(work)?;
        if earlier.is_some() {
            self.record([Change::Forgot { step: site.key.clone() }])?;
        } else if self.ledger.read(|state| state.steps.get(&site.key).is_some_and(|record| !record.appends.is_empty()))
        {
            self.record([Change::AppendsTakenBack { step: site.key.clone() }])?;
        }
        unit.is_open.store(true, SeqCst);
        let result = perform();
        unit.is_open.store(false, SeqCst);
        let Some(Joined { connection, address, session, has_markers }) = unit.joined.lock().take() else {
            return result;
        };
        if result.is_err()
            || unit.setback.lock().is_some()
            || work.frame.is_failing()
            || work.frame.outcome() == Outcome::Failed
        {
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

    /// Whether a step in the container has moved or deleted a file that a loop had reached, and the file is still gone.
    fn has_taken_an_item_away(&self, container: &Site) -> bool {
        let key = &container.key;
        self.ledger.read(|state| {
            let mut items = HashSet::new();
            for (step, record) in state.steps.iter().filter(|(step, _)| step.is_within(key) || key.is_below(step)) {
                if let Some(LoopState { items: Items::Files { files, .. }, finished, .. }) = &record.looping {
                    // The earlier iterations of a loop around the container have committed.
                    let (first, count) = if step.is_within(key) { (0, files.len()) } else { (*finished as usize, 1) };
                    items.extend(files.iter().skip(first).take(count).map(|file| file.path.file_name()));
                }
            }
            let altered = key.descendants(&state.footprints).flat_map(|(_, footprint)| &footprint.alters);
            let mut files = altered.filter_map(|name| self.facts.inputs.resource_file(name));
            files.any(|file| items.contains(&file.file_name()) && !file.exists())
        })
    }
}
