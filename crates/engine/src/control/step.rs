//! The life of one step: opening handlers, work, verdict, closing handlers, and the choice of branches.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use piton_checkpoint::{Branch, Change, Footprint, Outcome, Settled, Verdict};
use piton_model::{Condition, Diagnostic, ForcedResult, HandlerEvent, LogEvent, RequiredResult, StepKind, Task};

use super::frame::Options;
use super::handlers::count_error;
use super::{Attempt, Frame, Halted, Stop};
use crate::context::{E_FAIL, Site, View};
use crate::tasks::{self, Work};
use crate::{Event, StepOutcome, definition};

pub struct Finish {
    pub verdict: Verdict,
    /// Whether each outgoing constraint holds.
    pub branches: Result<Vec<bool>, Diagnostic>,
}

impl Attempt<'_> {
    pub(crate) fn run_step(&self, site: &Arc<Site>, parent: Option<&Frame>) -> Result<Finish, Halted> {
        let (kept, settled) = self.ledger.read(|state| {
            state
                .steps
                .get(&site.key)
                .map(|record| (record.verdict.clone(), record.settled.clone()))
                .unwrap_or_default()
        });
        // These settle what a failure means, not what the step does, so they are no part of its footprint.
        let (options, unreadable) = match Options::read(&self.view(site)) {
            Ok(options) => (options, None),
            Err(problem) => (Options::default(), Some(problem)),
        };
        let frame = Frame::new(site, parent, options);
        let is_settled = kept.is_some() && settled.is_some();
        let mut settled = settled.unwrap_or_default();
        let is_performed = kept.is_none();
        let own = match kept {
            Some(verdict) => {
                self.restore(&frame, settled.verdict.as_ref().unwrap_or(&verdict));
                verdict
            }
            None => self.perform(&frame, unreadable)?,
        };
        if !is_settled && own.outcome != Outcome::Skipped {
            self.raise_closing_events(&frame, &own)?;
            settled.verdict = (frame.errors() != own.errors).then(|| self.judge(&frame));
        }
        let verdict = settled.verdict.clone().unwrap_or(own);
        if is_performed && site.is_package() {
            self.log(
                site,
                LogEvent::PackageEnd,
                i32::from(verdict.outcome == Outcome::Failed),
                "End of package execution.",
            );
        }
        let branches = self.choose_branches(site, verdict.outcome, settled, is_settled)?;
        Ok(Finish { verdict, branches })
    }

    fn restore(&self, frame: &Frame, verdict: &Verdict) {
        frame.count(&verdict.errors);
        if verdict.outcome == Outcome::Failed {
            frame.condemn();
            frame.pass_failure_up();
        }
        let site = frame.site;
        let mut inside: Vec<_> = self.ledger.read(|state| {
            let finished = site.key.descendants(&state.steps).filter_map(|(_, record)| {
                let verdict = record.verdict.as_ref().filter(|verdict| verdict.outcome != Outcome::Skipped)?;
                Some((verdict.ticket, record.name.clone()))
            });
            finished.collect()
        });
        inside.sort();
        for (_, path) in &inside {
            let name = path.rsplit('\\').next().unwrap_or(path);
            self.observer.observe(Event::StepEnded {
                name,
                path,
                outcome: StepOutcome::Restored,
                rows_read: None,
                took: Duration::ZERO,
            });
        }
        if verdict.outcome != Outcome::Skipped {
            let rows_read = matches!(site.step.task(), Some(Task::Flow(_) | Task::BulkInsert(_))).then_some(0);
            self.report_end(site, StepOutcome::Restored, rows_read, Duration::ZERO);
        }
    }

    fn perform(&self, frame: &Frame, unreadable: Option<Diagnostic>) -> Result<Verdict, Halted> {
        let site = frame.site;
        let began = Instant::now();
        *site.began.lock() = Some(self.facts.clock());
        let mut work = Work::new(self, frame);
        let is_resumed = self.ledger.read(|state| {
            state.steps.get(&site.key).is_some_and(|record| record.looping.is_some() || record.note.is_some())
                || site.key.descendants(&state.steps).next().is_some()
        });
        // A step that has begun is past the question, whatever its variables now say.
        let disabled =
            |work: &Work| if is_resumed { Ok(false) } else { work.view.setting(&site.step.options.disabled) };
        let anew = || {
            let work = Work::new(self, frame);
            // Every try reads the same inputs, by which a resume knows its commit marker.
            let _ = disabled(&work);
            work
        };
        let result = match (unreadable, disabled(&work)) {
            (_, Ok(true)) => return self.skip(&work),
            (Some(problem), _) | (_, Err(problem)) => Err(Stop::Failed(problem)),
            (None, Ok(false)) => self.open_and_work(&mut work, anew),
        };
        let rows_read = work.rows_read();
        let forced_failure = || {
            let done = if site.step.task().is_some() { ", although its work was done" } else { "" };
            Diagnostic::new(format!("its result is forced to failure{done}"))
        };
        let is_final =
            |problem| !self.cancel_around(frame).is_cancelled() && !self.set_transaction_back(frame, problem);
        let error = match &result {
            Err(Stop::Failed(problem)) if is_final(problem) => Some(problem.clone()),
            Err(_) => {
                self.record(work.take_changes())?;
                if work.has_begun() {
                    self.report_end(site, StepOutcome::Cancelled, rows_read, began.elapsed());
                }
                return Err(Halted);
            }
            Ok(()) => (frame.options.forced == ForcedResult::Failure).then(forced_failure),
        };
        self.progress.has_changed_data.fetch_or(work.may_have_changed_data(), SeqCst);
        let error = error.map(|problem| self.facts.inputs.secrets.hide_in(problem.at(&site.step.span)));
        if error.is_some() {
            count_error(frame);
            // A task fails by its error whatever its limit, and a container that met one cannot go on.
            frame.condemn();
        }
        let verdict = Verdict {
            message: error.as_ref().map(|problem| problem.message.clone()),
            warning: work.warning(),
            files: work.files(),
            ..self.judge(frame)
        };
        let is_failed = verdict.outcome == Outcome::Failed;
        if !is_failed && site.step.body().is_some() {
            work.touch(|footprint| {
                drop(footprint.definition.insert(definition::MEMBERS.to_owned(), definition::members(site)))
            });
        }
        let footprint = (!verdict.ends_attempt).then(|| work.footprint()).flatten();
        let finished = Change::Finished { step: site.key.clone(), name: site.path.clone(), verdict: verdict.clone() };
        let clock = Change::Clock(self.facts.clock());
        let recorded =
            self.record(work.take_changes().chain(work.view.take_writes()).chain(footprint).chain([finished, clock]));
        if let Some(diagnostic) = &error {
            self.observer.observe(Event::Error { path: site.label(), diagnostic });
            self.log(site, LogEvent::OnError, E_FAIL, &diagnostic.message);
        }
        if is_failed && site.step.task().is_some() {
            self.log(site, LogEvent::OnTaskFailed, 0, "");
        }
        self.log(site, LogEvent::OnPostExecute, 0, "");
        let outcome = if is_failed { StepOutcome::Failed } else { StepOutcome::Succeeded };
        self.report_end(site, outcome, rows_read, began.elapsed());
        recorded.map(|()| verdict)
    }

    fn skip(&self, work: &Work) -> Result<Verdict, Halted> {
        let site = work.frame.site;
        let verdict = Verdict { outcome: Outcome::Skipped, ticket: self.ledger.next_ticket(), ..Verdict::default() };
        let finished = Change::Finished { step: site.key.clone(), name: site.path.clone(), verdict: verdict.clone() };
        self.record(work.footprint().into_iter().chain([finished]))?;
        self.observer.observe(Event::StepSkipped { name: &site.step.name, path: site.label() });
        Ok(verdict)
    }

    fn open_and_work<'w>(&self, work: &mut Work<'w>, anew: impl Fn() -> Work<'w>) -> Result<(), Stop> {
        let (frame, site) = (work.frame, work.frame.site);
        if let Some(unsupported) = site.step.unsupported.first() {
            return Err(Diagnostic::new(format!("{} is not supported", unsupported.feature))
                .at(&unsupported.span)
                .into());
        }
        if site.is_package() {
            self.log_start(site)?;
        }
        self.log(site, LogEvent::OnPreExecute, 0, "");
        self.raise(frame, HandlerEvent::OnPreExecute, "")?;
        if frame.is_failing() {
            return Ok(());
        }
        self.try_as_allowed(work, anew)
    }

    pub(super) fn try_once(&self, work: &Work) -> Result<(), Stop> {
        let (frame, site) = (work.frame, work.frame.site);
        let is_task = !site.has_members();
        // Tasks that wait for a transaction's locks must not keep it from finishing.
        let _slot = (is_task && frame.unit().is_none()).then(|| self.take_slot(frame));
        if self.is_cut_off(frame) || frame.is_stopping() {
            return Err(Stop::Halted);
        }
        if !work.has_begun() && !site.key.is_root() {
            self.observer.observe(Event::StepBegan { name: &site.step.name, path: &site.path, step: site.step });
        }
        work.mark_begun();
        if !is_task {
            let entered = (site.is_package() && !site.key.is_root())
                .then(|| self.facts.inputs.portable(&site.package.path.to_string_lossy()).into());
            work.touch(|footprint| footprint.package = entered);
            self.record(work.footprint())?;
        }
        let perform = || match &site.step.kind {
            StepKind::Task(task) => tasks::run(task, work),
            StepKind::Container { repeat: None, .. } => self.run_body(frame, &site.members()),
            StepKind::Container { repeat: Some(repeat), .. } => self.run_loop(repeat, work),
        };
        self.within_limit(work, || self.in_transaction(work, perform))
    }

    /// The verdict that the frame's errors call for.
    fn judge(&self, frame: &Frame) -> Verdict {
        let outcome = frame.outcome();
        let mut verdict =
            Verdict { outcome, ticket: self.ledger.next_ticket(), errors: frame.errors(), ..Verdict::default() };
        if outcome == Outcome::Failed {
            frame.pass_failure_up();
            verdict.ends_attempt = frame.fails_the_run();
            if frame.options.fail_package {
                self.progress.failed_at_restart_point.store(true, SeqCst);
                verdict.redo_whole = self.rules.honours_restart_points && self.was_failed_by_a_plain_member(frame.site);
            }
        }
        verdict
    }

    /// Whether a step in it failed that has `FailParentOnFailure` and is no restart point itself.
    fn was_failed_by_a_plain_member(&self, container: &Arc<Site>) -> bool {
        container.members().iter().any(|member| {
            let has_failed = self.ledger.read(|state| {
                state
                    .steps
                    .get(&member.key)
                    .and_then(|record| record.last_verdict())
                    .is_some_and(|verdict| verdict.ends_attempt)
            });
            has_failed
                && Options::read(&self.view(member)).is_ok_and(|options| options.fail_parent && !options.fail_package)
        })
    }

    /// Tests each outgoing constraint, unless an earlier attempt did.
    fn choose_branches(
        &self,
        site: &Site,
        outcome: Outcome,
        earlier: Settled,
        is_recorded: bool,
    ) -> Result<Result<Vec<bool>, Diagnostic>, Halted> {
        let view = self.view(site);
        let choose = |(constraint, to): &(&piton_model::Constraint, &piton_model::Step)| {
            let condition = definition::condition_hash(&constraint.condition);
            let chosen = earlier.branches.iter().find(|branch| branch.to == to.id && branch.condition == condition);
            let held = match chosen.filter(|_| is_recorded || outcome != Outcome::Failed) {
                Some(branch) => branch.held,
                None => holds(&constraint.condition, outcome, &view).map_err(|problem| {
                    problem.context(format!("the constraint from `{}` to `{}`", site.step.name, to.name))
                })?,
            };
            Ok(Branch { to: to.id.clone(), condition, held })
        };
        let branches: Vec<_> = match site.outgoing.iter().map(choose).collect() {
            Ok(branches) => branches,
            Err(problem) => return Ok(Err(problem)),
        };
        let held = branches.iter().map(|branch| branch.held).collect();
        if !is_recorded || branches != earlier.branches {
            let inputs = definition::for_keeping(view.inputs(), &self.facts.inputs.secrets);
            let footprint = Footprint { name: site.path.clone(), inputs, ..Footprint::default() };
            let footprint = self.ledger.read(|state| footprint.beyond(Some(state.footprints.get(&site.key)?)));
            let touched = footprint.map(|footprint| Change::Touched { step: site.key.clone(), footprint });
            let settled = Settled { verdict: earlier.verdict, branches };
            self.record(touched.into_iter().chain([Change::Settled { step: site.key.clone(), settled }]))?;
        }
        Ok(Ok(held))
    }

    fn report_end(&self, site: &Site, outcome: StepOutcome, rows_read: Option<u64>, took: Duration) {
        if !site.key.is_root() {
            self.observer.observe(Event::StepEnded {
                name: &site.step.name,
                path: &site.path,
                outcome,
                rows_read,
                took,
            });
        }
    }
}

fn holds(condition: &Condition, outcome: Outcome, view: &View) -> Result<bool, Diagnostic> {
    let result_holds = match condition.result {
        RequiredResult::Success => matches!(outcome, Outcome::Succeeded | Outcome::Skipped),
        RequiredResult::Failure => outcome == Outcome::Failed,
        RequiredResult::Completion => true,
    };
    match &condition.expression {
        Some(expression) if result_holds != condition.either => view.condition(expression),
        _ => Ok(result_holds),
    }
}
