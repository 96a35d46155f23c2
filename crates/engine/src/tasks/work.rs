//! What one execution of a step gathers on its way to a verdict.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use piton_checkpoint::{Change, Footprint, Started};
use piton_connectors::database::{Address, Session};

use piton_model::Task;
use piton_system::Cancel;

use super::sql::DEFINITION_RESOURCE;
use crate::context::View;
use crate::control::retry::Tries;
use crate::control::{Attempt, Frame, Halted, Stop};
use crate::{Problem, Remedy, definition};

pub struct Work<'a> {
    pub attempt: &'a Attempt<'a>,
    pub frame: &'a Frame<'a>,
    pub view: View<'a>,
    /// Fires on a signal, and when the step or one around it runs out of time.
    pub cancel: Cancel,
    /// The sessions that this step alone uses.
    pub(super) own_sessions: Mutex<Vec<(Address, Session)>>,
    /// Handed from each try to the next.
    pub tries: Mutex<Tries>,
    gathered: Mutex<Gathered>,
    has_begun: AtomicBool,
}

#[derive(Default)]
struct Gathered {
    footprint: Footprint,
    /// To be recorded together with the verdict.
    changes: Vec<Change>,
    warnings: Vec<String>,
    files: Vec<String>,
    rows_read: Option<u64>,
    may_have_left_work: bool,
}

/// An execution that an earlier attempt may have begun.
pub struct Execution {
    pub started: Started,
    pub is_resumed: bool,
}

impl<'a> Work<'a> {
    pub fn new(attempt: &'a Attempt<'a>, frame: &'a Frame<'a>) -> Self {
        let view = attempt.view(frame.site);
        Self {
            attempt,
            frame,
            view,
            cancel: if frame.cancels_itself() { Cancel::default() } else { attempt.cancel_around(frame) },
            own_sessions: Mutex::default(),
            tries: Mutex::default(),
            gathered: Mutex::default(),
            has_begun: false.into(),
        }
    }

    /// The start that an earlier attempt recorded.
    pub fn earlier(&self) -> Option<Started> {
        self.attempt.ledger.read(|state| state.steps.get(&self.frame.site.key)?.started.clone())
    }

    /// Continues the earlier execution if `planned` sets out to do the same, or else gives it a new ticket.
    pub fn take_up(&self, planned: Started) -> Result<Execution, Stop> {
        let earlier = match self.earlier() {
            Some(earlier) => Some(earlier),
            None => self.lost_start(&planned)?,
        };
        let kept_ticket = match earlier {
            Some(earlier) if earlier.intent == planned.intent && earlier.markers == planned.markers => {
                Some(earlier.ticket)
            }
            Some(earlier) if self.find_marker(&earlier)?.is_some() => {
                if !self.attempt.rules.force {
                    return Err(
                        self.refuse("has committed work in an earlier attempt, and has changed since", [Remedy::Force])
                    );
                }
                Some(earlier.ticket)
            }
            _ => None,
        };
        let ticket = kept_ticket.unwrap_or_else(|| self.attempt.ledger.next_ticket());
        Ok(Execution { started: Started { ticket, ..planned }, is_resumed: kept_ticket.is_some() })
    }

    /// Takes up an execution that needs no marker, and records its start durably.
    pub fn begin(&self, intent: &str, asks: bool) -> Result<Execution, Stop> {
        let execution = self.take_up(Started { intent: definition::hash(intent), asks, ..Started::default() })?;
        self.attempt.announce([self.started(execution.started.clone())])?;
        Ok(execution)
    }

    pub fn started(&self, started: Started) -> Change {
        Change::Started { step: self.frame.site.key.clone(), name: self.frame.site.path.clone(), started }
    }

    /// Says that nothing about this execution is in doubt, so that a rerun starts anew.
    pub fn withdraw(&self) {
        self.with_verdict(Change::Withdrawn { step: self.frame.site.key.clone() });
    }

    /// Ends the attempt for a decision. `cause` follows the step's name.
    pub fn refuse(&self, cause: &str, more: impl IntoIterator<Item = Remedy>) -> Stop {
        let name = self.frame.site.label();
        let refusal = Problem::refusal(format!("`{name}` {cause}"), [Remedy::From(name.to_owned())]).with(more);
        self.attempt.halt(refusal).into()
    }

    pub fn with_verdict(&self, change: Change) {
        self.gathered.lock().changes.push(change);
    }

    pub fn take_changes(&self) -> impl Iterator<Item = Change> + use<> {
        std::mem::take(&mut self.gathered.lock().changes).into_iter()
    }

    pub fn touch(&self, change: impl FnOnce(&mut Footprint)) {
        change(&mut self.gathered.lock().footprint);
    }

    /// Records what the step is about to change, which the next plan must know even if a kill leaves it no verdict.
    pub fn foretell(&self) -> Result<(), Halted> {
        let (site, ledger) = (self.frame.site, self.attempt.ledger);
        let Footprint { writes, alters, empties, .. } = self.gathered.lock().footprint.clone();
        let footprint = Footprint { name: site.path.clone(), writes, alters, empties, ..Footprint::default() };
        let news = ledger.read(|state| footprint.beyond(state.footprints.get(&site.key)));
        self.attempt.record(news.map(|footprint| Change::Touched { step: site.key.clone(), footprint }))
    }

    /// The tables and files that the step sets out to write.
    pub fn tables(&self) -> std::collections::BTreeSet<String> {
        self.gathered.lock().footprint.writes.clone()
    }

    /// The change that brings the step's footprint up to date, if it is not.
    pub fn footprint(&self) -> Option<Change> {
        let (site, ledger, secrets) = (self.frame.site, self.attempt.ledger, &self.attempt.facts.inputs.secrets);
        let mut footprint = self.gathered.lock().footprint.clone();
        footprint.name.clone_from(&site.path);
        footprint.inputs = definition::for_keeping(self.view.inputs(), secrets);
        if ledger.read(|state| state.footprints.get(&site.key).is_none_or(|known| known.definition.is_empty())) {
            footprint.definition.extend(definition::for_keeping(definition::describe(site).clone(), secrets));
        }
        let footprint = ledger.read(|state| footprint.beyond(state.footprints.get(&site.key)))?;
        Some(Change::Touched { step: site.key.clone(), footprint })
    }

    pub fn warn(&self, warning: String) {
        self.attempt.warn(self.frame.site, &warning);
        self.gathered.lock().warnings.push(self.attempt.facts.inputs.secrets.hide(&warning));
    }

    pub fn warning(&self) -> Option<String> {
        Some(self.gathered.lock().warnings.join("\n")).filter(|text| !text.is_empty())
    }

    pub fn file_resource(&self, path: &Path) -> String {
        self.attempt.facts.inputs.file_resource(path)
    }

    pub fn note_file(&self, path: &Path) {
        let name = self.file_resource(path);
        self.note_resource(if self.view.echoes_secret(&name) { definition::hash(&name) } else { name });
    }

    pub fn note_resource(&self, name: String) {
        self.gathered.lock().files.push(name);
    }

    pub fn files(&self) -> Vec<String> {
        self.gathered.lock().files.clone()
    }

    /// Those of this try.
    pub fn set_rows_read(&self, rows: u64) {
        let earlier = self.tries.lock().rows_before();
        self.gathered.lock().rows_read = Some(earlier + rows);
    }

    pub fn rows_read(&self) -> Option<u64> {
        self.gathered.lock().rows_read
    }

    pub fn may_have_changed_data(&self) -> bool {
        let Footprint { acts, writes, alters, .. } = &self.gathered.lock().footprint;
        let only_creates =
            alters.is_empty() && !writes.is_empty() && writes.iter().all(|name| name.starts_with(DEFINITION_RESOURCE));
        match self.frame.site.step.task() {
            None | Some(Task::Assign(_) | Task::Package(_)) => false,
            Some(Task::Sql(_) | Task::Flow(_)) => *acts && !only_creates,
            Some(_) => true,
        }
    }

    /// Says that a failure has left work behind, or may have, which another try would do again.
    pub fn leave_work_behind(&self) {
        self.gathered.lock().may_have_left_work = true;
    }

    /// Whether another try of this failed step could double its work.
    pub fn is_in_doubt(&self) -> bool {
        let earlier = self.earlier().is_some_and(|started| started.asks);
        let gathered = self.gathered.lock();
        let asks = gathered.changes.iter().rev().find_map(|change| match change {
            Change::Withdrawn { .. } => Some(false),
            Change::Started { started, .. } => Some(started.asks),
            _ => None,
        });
        gathered.may_have_left_work || asks.unwrap_or(earlier)
    }

    pub fn mark_begun(&self) {
        self.has_begun.store(true, Relaxed);
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Relaxed)
    }
}
