//! One attempt at a run. It walks the whole package, and restores each step that has a verdict instead of running it.

mod backslashes;
mod body;
pub mod file_list;
mod frame;
mod handlers;
mod item_list;
mod loops;
pub mod retry;
mod step;
pub mod timeout;
mod transaction;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::{Condvar, Mutex};
use piton_checkpoint::{Change, StepKey, Verdict};
use piton_model::{Diagnostic, LogEvent};
use piton_system::Cancel;

use crate::context::{RunFacts, Site, View};
use crate::ledger::Ledger;
use crate::library::Library;
use crate::logs::Logs;
use crate::sessions::Sessions;
use crate::{Event, Observer, Problem};
pub use frame::Frame;
pub use transaction::{COMMITTING, Unit};

pub struct Attempt<'a> {
    pub facts: &'a RunFacts,
    pub ledger: &'a Ledger<'a>,
    pub sessions: &'a Sessions,
    pub library: &'a Library<'a>,
    pub logs: Logs<'a>,
    pub observer: &'a dyn Observer,
    pub cancel: &'a Cancel,
    pub rules: Rules,
    pub progress: Progress,
}

pub struct Rules {
    /// Checkpoints were asked for, so commit markers may be written.
    pub asked: bool,
    /// `FailParentOnFailure` under a container's `FailPackageOnFailure` reruns that container whole.
    pub honours_restart_points: bool,
    pub marker_key: String,
    /// The checkpoint is in a database.
    pub can_be_taken_over: bool,
    /// Tickets that an earlier attempt may have used, though the checkpoint does not know of them.
    pub lost_tickets: Range<u64>,
    pub max_concurrent: usize,
    pub commit_every: Option<u64>,
    pub force: bool,
    pub allow_duplicates: bool,
    pub repeat_interrupted: bool,
}

#[derive(Default)]
pub struct Progress {
    halted: AtomicBool,
    pub problems: Mutex<Vec<Problem>>,
    /// A step with `FailPackageOnFailure` has failed.
    pub failed_at_restart_point: AtomicBool,
    /// A task has done more than read, or create what was missing.
    pub has_changed_data: AtomicBool,
    /// The steps whose databases were asked for lost tickets.
    pub searched: Mutex<HashSet<StepKey>>,
    running_tasks: Mutex<usize>,
    task_ended: Condvar,
}

/// Why a step's work did not succeed.
pub enum Stop {
    Failed(Diagnostic),
    /// The attempt is ending, and the step has neither succeeded nor failed.
    Halted,
}

/// A step was left without a verdict.
pub struct Halted;

impl<E: Into<Diagnostic>> From<E> for Stop {
    fn from(error: E) -> Self {
        Stop::Failed(error.into())
    }
}

impl From<Halted> for Stop {
    fn from(_: Halted) -> Self {
        Stop::Halted
    }
}

impl Attempt<'_> {
    pub fn run(&self, root: &Arc<Site>) -> Result<Verdict, Halted> {
        self.run_step(root, None).map(|finish| finish.verdict)
    }

    pub fn view<'v>(&'v self, site: &'v Site) -> View<'v> {
        View::new(site, self.facts, self.ledger)
    }

    /// Ends the attempt: no further step starts.
    pub fn halt(&self, problem: Problem) -> Halted {
        self.progress.halted.store(true, SeqCst);
        let mut problems = self.progress.problems.lock();
        if problems.is_empty() || problem.kind != crate::ProblemKind::Failed {
            problems.push(problem);
        }
        Halted
    }

    pub fn is_halted(&self) -> bool {
        self.progress.halted.load(SeqCst) || self.cancel.is_cancelled()
    }

    pub fn record(&self, changes: impl IntoIterator<Item = Change>) -> Result<(), Halted> {
        self.ledger.record(changes.into_iter().collect()).map_err(|problem| self.halt(problem))
    }

    pub fn announce(&self, changes: impl IntoIterator<Item = Change>) -> Result<(), Halted> {
        let changes = changes.into_iter().chain([Change::Clock(self.facts.clock())]).collect();
        self.ledger.announce(changes).map_err(|problem| self.halt(problem))
    }

    pub fn warn(&self, site: &Site, warning: &str) {
        let warning = self.facts.inputs.secrets.hide(warning);
        self.log(site, LogEvent::OnWarning, 0, &warning);
        self.observer.observe(Event::Warning(&format!("{}: {warning}", site.label())));
    }

    pub fn note(&self, site: &Site, note: &str) {
        let note = self.facts.inputs.secrets.hide(note);
        self.log(site, LogEvent::OnInformation, 0, &note);
        self.observer.observe(Event::Note(&format!("{}: {note}", site.label())));
    }

    /// Waits until fewer tasks run than the package allows, or this one is cancelled.
    fn take_slot(&self, frame: &Frame) -> Slot<'_> {
        let mut running = self.progress.running_tasks.lock();
        while *running >= self.rules.max_concurrent && !self.is_cut_off(frame) {
            self.progress.task_ended.wait_for(&mut running, retry::GLANCE);
        }
        *running += 1;
        Slot(&self.progress)
    }
}

struct Slot<'a>(&'a Progress);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.0.running_tasks.lock() -= 1;
        self.0.task_ended.notify_one();
    }
}
