//! Further tries of a failed step. Each goes on as a resume would, and only the last has a verdict.
//!
//! A container hands its `retry` down to its tasks. One with a transaction is rolled back and tried again whole.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use piton_checkpoint::Change;
use piton_model::{Diagnostic, Retry, StepKind, Task, TransactionOption};

use super::{Attempt, Frame, Stop, Unit};
use crate::Event;
use crate::context::{Site, View};
use crate::tasks::{Work, database_connections};

/// How soon a wait notices that the attempt is ending.
pub(super) const GLANCE: Duration = Duration::from_millis(20);

/// What the tries of one execution of a step have come to.
#[derive(Clone, Copy, Default)]
pub struct Tries {
    retries: u32,
    /// A flow's source rows: before its first try, before this one, and before its last commit.
    first_row: Option<u64>,
    start_row: u64,
    committed: u64,
}

impl Tries {
    /// Notes where a flow's try began and how far it has committed. Gives [`Self::rows_before`].
    pub fn follow_rows(&mut self, start_row: u64, committed: u64) -> u64 {
        self.first_row = Some(self.first_row.map_or(start_row, |first| first.min(start_row)));
        (self.start_row, self.committed) = (start_row, committed);
        self.rows_before()
    }

    /// Those that earlier tries read, and this one does not read again.
    pub fn rows_before(&self) -> u64 {
        self.start_row.saturating_sub(self.first_row.unwrap_or(0))
    }
}

impl Attempt<'_> {
    /// Does the step's work as often as its `retry` allows. `work` is left as that of the last try.
    pub(super) fn try_as_allowed<'w>(&self, work: &mut Work<'w>, anew: impl Fn() -> Work<'w>) -> Result<(), Stop> {
        let (frame, site) = (work.frame, work.frame.site);
        let Some(retry) = policy(frame) else { return self.try_once(work) };
        let next_wait = |work: &Work| retry.wait_after(work.tries.lock().retries);
        loop {
            if let Some(unit) = &frame.own_unit {
                unit.will_retry
                    .store(next_wait(work).is_some() && obstacle(&self.view(site), site, false).is_none(), SeqCst);
            }
            let (problem, wait) = match (self.try_once(work), next_wait(work)) {
                (Err(Stop::Failed(problem)), Some(wait)) if !self.is_cut_off(frame) => (problem, wait),
                (result, _) => return result,
            };
            if let Some(reason) = self.reason_not_to_retry(work) {
                self.note(site, &format!("is not retried, because {reason}"));
                return Err(problem.into());
            }
            self.progress.has_changed_data.fetch_or(work.may_have_changed_data(), SeqCst);
            self.announce(work.take_changes())?;
            // A transaction with a start may have committed in an earlier attempt, which its next try finds out.
            if frame.own_unit.is_some() && work.earlier().is_none() {
                self.record(site.members().into_iter().map(|member| Change::Forgot { step: member.key.clone() }))?;
            }
            // This closes its sessions, and so frees their locks.
            let tries = std::mem::replace(work, anew()).tries.into_inner();
            *work.tries.get_mut() = Tries { start_row: tries.start_row.max(tries.committed), ..tries };
            work.mark_begun();
            self.back_off(work, &problem.message, retry, wait)?;
            self.sessions.close_idle();
        }
    }

    /// Spends a retry on waiting for a server that went away during a commit, whose marker will tell the outcome.
    pub fn waits_to_ask_again(&self, work: &Work, cause: &str) -> bool {
        let (frame, site) = (work.frame, work.frame.site);
        let may_retry = !self.is_cut_off(frame) && obstacle(&self.view(site), site, frame.unit().is_some()).is_none();
        let Some(retry) = policy(frame).filter(|_| may_retry) else { return false };
        let wait = retry.wait_after(work.tries.lock().retries);
        wait.is_some_and(|wait| self.back_off(work, cause, retry, wait).is_ok())
    }

    /// Hands a failure to the transaction around the step, if that will be tried again, and stops its other steps.
    pub fn set_transaction_back(&self, frame: &Frame, problem: &Diagnostic) -> bool {
        let Some(owner) = frame.unit_owner().filter(|owner| is_unharmed(owner)) else { return false };
        // A handler's steps are the answer to an event, which has been raised for good.
        let is_member = frame.event_chain().any(|above| std::ptr::eq(above, owner));
        let Some(unit) = owner.own_unit.as_ref().filter(|unit| is_member && unit.will_retry.load(SeqCst)) else {
            return false;
        };
        unit.setback.lock().get_or_insert_with(|| problem.clone().context(format!("`{}`", frame.site.step.name)));
        self.cancel_around(owner).cancel();
        true
    }

    fn reason_not_to_retry(&self, work: &Work) -> Option<String> {
        let (frame, site) = (work.frame, work.frame.site);
        let may_repeat = site.step.options.repeatable || self.rules.repeat_interrupted;
        let is_own = site.step.options.retry.is_some();
        let is_program = matches!(site.step.task(), Some(Task::Process(_)));
        obstacle(&self.view(site), site, frame.unit().is_some()).or_else(|| {
            let reason = match () {
                () if !is_unharmed(frame) => "errors in it have been raised and counted",
                () if may_repeat => return None,
                () if work.is_in_doubt() => "it may have done part of its work, and is not marked `repeatable`",
                () if is_program && !is_own => "a program needs a `retry` of its own, or to be marked `repeatable`",
                () => return None,
            };
            Some(reason.to_owned())
        })
    }

    fn back_off(&self, work: &Work, cause: &str, retry: Retry, wait: Duration) -> Result<(), Stop> {
        let (frame, site) = (work.frame, work.frame.site);
        work.tries.lock().retries += 1;
        let (retries, time) = (work.tries.lock().retries, humantime::format_duration(wait));
        let cause = self.facts.inputs.secrets.hide(cause);
        let cause = cause.lines().next().unwrap_or_default();
        self.observer.observe(Event::Retrying { path: site.label(), cause });
        self.warn(site, &format!("{cause}; retry {retries} of {} in {time}", retry.times));
        let began = Instant::now();
        while !self.is_cut_off(frame) && !frame.is_stopping() {
            match wait.checked_sub(began.elapsed()) {
                Some(left) => std::thread::sleep(left.min(GLANCE)),
                None => return Ok(()),
            }
        }
        Err(Stop::Halted)
    }
}

/// The nearest `retry`, for a step that is tried again itself.
fn policy(frame: &Frame) -> Option<Retry> {
    let is_whole = !frame.site.has_members() || frame.own_unit.is_some();
    // A transaction keeps its `retry` to itself.
    let mut above = frame.event_chain().take_while(|above| !above.own_unit.as_ref().is_some_and(Unit::is_open));
    let nearest = || above.find_map(|frame| frame.site.step.options.retry);
    is_whole.then(nearest).flatten().filter(|retry| retry.times > 0)
}

fn is_unharmed(frame: &Frame) -> bool {
    frame.errors().is_empty() && !frame.is_condemned()
}

/// Why the step can never be tried again, whatever it fails of.
pub fn obstacle(view: &View, site: &Arc<Site>, is_in_transaction: bool) -> Option<String> {
    let connections = site.step.task().map(database_connections).unwrap_or_default();
    if is_in_transaction && (site.has_members() || !connections.is_empty()) {
        return Some("it is part of a transaction, which can only be retried whole".to_owned());
    }
    if let Some(name) = connections.iter().find(|name| view.connection(name).is_ok_and(|found| found.retain)) {
        return Some(format!("a failure may cost the retained connection `{name}` its state or its transaction"));
    }
    match site.step.kind {
        _ if !site.owns_transaction() => None,
        StepKind::Container { repeat: Some(_), .. } => {
            Some("it is a loop with a transaction; give both settings to a plain container around it".to_owned())
        }
        _ => lasting_work(view, site),
    }
}

/// Looks for a step whose work would outlast a rollback.
fn lasting_work(view: &View, site: &Arc<Site>) -> Option<String> {
    let is_covered = match site.step.task() {
        _ if site.step.options.transaction == TransactionOption::NotSupported => false,
        None | Some(Task::Sql(_) | Task::BulkInsert(_) | Task::Assign(_)) => true,
        Some(Task::Flow(flow)) => !flow.writes_files(),
        Some(_) => false,
    };
    match site.step.task() {
        _ if site.step.options.disabled.fixed() == Some(&true) => None,
        _ if !is_covered => Some(format!("a rollback would not undo the work of `{}`", site.step.name)),
        Some(_) => obstacle(view, site, false),
        None => site.members().iter().find_map(|member| lasting_work(view, member)),
    }
}
