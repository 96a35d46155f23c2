//! Takes the checkpoint, and decides between a new run and the one that it holds.

use std::path::Path;
use std::time::Duration;

use piton_checkpoint::{Arguments, Ending, Lock, RunInfo, RunState, StepKey, Time};
use piton_model::{CheckpointUsage, Diagnostic};

use super::conclude::Start;
use super::policy::{DEFAULT_MAX_AGE, Place};
use super::registry::{Entry, slot};
use super::{Conclusion, FinishedRun, Mode, Setup, arguments, check_owner, end_programs_of, lock, read};
use crate::context::real_time;
use crate::plan::{give_up_loads, is_half_committed, plan};
use crate::tasks::discard_files;
use crate::{Audit, Problem, ProblemKind, Remedy, check};

/// How many unasked runs of one package, with the same arguments, keep a record at once.
const MAX_SIDE_BY_SIDE: usize = 100;

impl Setup<'_> {
    pub(super) fn begin(mut self) -> Result<Conclusion, Vec<Problem>> {
        let request = self.request;
        let record = self.policy.record.clone().filter(|_| !request.dry_run);
        let _lease = record.as_ref().map(|record| record.take(self.surroundings.cancel)).transpose()?;
        let _lock = if record.is_none() { self.take_place()? } else { None };
        let (mut own, parked) = self.read_saved()?;
        let mut objection = None;
        if let Some(record) = &self.policy.record {
            let (nothing, again) = (RunState::default(), Remedy::TakeOver { mode: request.mode, fresh: request.fresh });
            match self.shut_out_earlier_owners(record, own.as_ref().unwrap_or(&nothing), again) {
                Err(refusal) if request.dry_run && refusal.kind == ProblemKind::Refused => objection = Some(refusal),
                shut_out => shut_out?,
            }
        }
        if let Some(finished) = self.finish_leftover_success(&mut own)? {
            return Ok(Conclusion::AlreadyFinished(finished));
        }
        let is_keyed = self.run_key().is_some() && !request.fresh && own.is_none() && request.mode == Mode::Run;
        if let Some(finished) = is_keyed.then(|| self.finished()).transpose()?.flatten() {
            let then = Arguments { sets: finished.sets.clone(), ..Arguments::default() };
            if let Some(change) = arguments::changed_parameter(&self.root, &then, self.inputs()) {
                // Reporting success would pass one region's load off as another's.
                let other = Diagnostic::new(format!("this key has finished with other parameters: {change}"));
                let other = other.help("runs that are meant to be separate need a --run-key each");
                return Err(Problem::new(ProblemKind::Refused, other).with([Remedy::Fresh]).into());
            }
            return Ok(Conclusion::AlreadyFinished(finished));
        }
        let is_in_place = own.is_some();
        let (resumed, replaced) = match (request.mode, self.policy.usage) {
            _ if request.fresh => (None, own.or(parked)),
            (Mode::Resume, _) => match own.or(parked) {
                None => return self.nothing_to_resume(),
                saved => (saved, None),
            },
            (Mode::Run, CheckpointUsage::Always) if own.is_none() => return Err(self.missing_checkpoint().into()),
            (Mode::Run, usage) if usage == CheckpointUsage::Never || own.is_none() => (None, own.or(parked)),
            (Mode::Run, _) => (own, None),
        };
        match &resumed {
            Some(saved) => self.check_continuation(saved)?,
            None => self.check_other_identities()?,
        }
        self.check_package()?;
        self.plan_and_run(resumed, replaced, is_in_place, objection)
    }

    pub(super) fn check_package(&self) -> Result<(), Vec<Problem>> {
        let Audit { blockers, warnings, .. } = check::before_run(&self.root, &self.facts, self.library);
        warnings.iter().for_each(|warning| self.warn(warning));
        let invalid = |blocker| Problem::new(ProblemKind::Invalid, self.inputs().secrets.hide_in(blocker));
        if blockers.is_empty() { Ok(()) } else { Err(blockers.into_iter().map(invalid).collect()) }
    }

    fn plan_and_run(
        mut self,
        resumed: Option<RunState>,
        replaced: Option<RunState>,
        is_in_place: bool,
        objection: Option<Problem>,
    ) -> Result<Conclusion, Vec<Problem>> {
        let earlier_run = resumed.as_ref().and_then(|saved| saved.run.clone());
        let run = self.next_attempt(earlier_run.clone());
        let dead = resumed.as_ref().or(replaced.as_ref());
        let dead_runs = dead.and_then(|state| state.run.as_ref()).map(|run| run.id.clone()).into_iter().collect();
        if !self.request.dry_run {
            dead.map_or(Ok(()), end_programs_of)?;
        }
        let starts_over = self.request.fresh || !self.request.directives.from.is_empty();
        let given_up =
            dead.filter(|state| starts_over && is_in_place && state.steps.values().any(is_half_committed)).cloned();
        let is_resumed = resumed.is_some();
        let (mut saved, mut discarded) = (resumed.unwrap_or_default(), Vec::new());
        saved.package_id.clone_from(&self.root.step.id);
        if let Some(mut replaced) = replaced {
            discarded = give_up_loads(&mut replaced, &StepKey::ROOT, false);
            (saved.abandoned, saved.marked_connections) = (replaced.abandoned, replaced.marked_connections);
        }
        let last_ticket = saved.ticket;
        let origin = self.policy.record.as_ref().filter(|_| is_resumed).map(|record| record.origin()).transpose()?;
        let moved_from = origin.and_then(|origin| self.moved_from(origin));
        let (directives, follows_ssis) = (&self.request.directives, self.policy.follows_ssis);
        let mut plan =
            plan(&self.root, saved, &self.facts, self.library, directives, follows_ssis, moved_from.as_deref());
        plan.warnings.iter().for_each(|warning| self.warn(warning));
        if self.request.dry_run {
            return Ok(Conclusion::Planned {
                run: earlier_run.map(Box::new),
                decisions: plan.decisions,
                problems: objection.into_iter().chain(plan.problems).collect(),
            });
        }
        if !plan.problems.is_empty() {
            return Err(plan.problems);
        }
        // Another copy of this checkpoint may have gone further, so tickets start above any that it can have used.
        let first_ticket = if is_resumed { run.started.max(real_time()).timestamp_micros().unsigned_abs() } else { 0 };
        plan.state.ticket = plan.state.ticket.max(first_ticket);
        self.inputs().list_variables(&self.root, &mut plan.state.variables);
        discarded.extend(plan.discarded);
        if !is_resumed {
            self.supersede_unasked_records();
        }
        let lost_tickets = last_ticket.saturating_add(1)..first_ticket;
        self.attempt(Start { run, state: plan.state, is_resumed, dead_runs, lost_tickets, discarded, given_up })
    }

    /// Describes the coming attempt, and sets the clock that its expressions see.
    fn next_attempt(&mut self, earlier: Option<RunInfo>) -> RunInfo {
        let now = real_time();
        let (package, package_name) = (self.root.package.file().to_owned(), self.root.step.name.clone());
        let arguments = self.inputs().recorded.clone();
        let run = match earlier {
            Some(run) => RunInfo {
                package,
                package_name,
                arguments,
                attempt: run.attempt.saturating_add(1),
                ending: None,
                ..run
            },
            None => {
                let file = self.policy.place.as_ref().map(|place| place.file.to_string_lossy()).unwrap_or_default();
                let file = self.policy.record.as_ref().map_or(file, |record| record.portable_name().into());
                let marker_key = slot(&format!("{file}\0{}", self.root.step.id));
                let id = uuid::Uuid::new_v4().to_string();
                RunInfo {
                    id,
                    marker_key,
                    package,
                    package_name,
                    started: now,
                    clock: now,
                    attempt: 1,
                    arguments,
                    ending: None,
                }
            }
        };
        self.facts.id.clone_from(&run.id);
        self.facts.started = run.started;
        self.facts.paused = now - run.clock;
        run
    }

    fn take_place(&mut self) -> Result<Option<Lock>, Problem> {
        let Some(place) = self.policy.place.clone().filter(|_| !self.request.dry_run) else { return Ok(None) };
        if !place.is_unasked {
            return lock(&place.file).map(Some).map_err(|mut problem| {
                if problem.kind == ProblemKind::Failed {
                    let setting = if self.policy.own_file.is_some() { "--checkpoint" } else { "PITON_STATE_DIR" };
                    problem.diagnostic.help =
                        Some(format!("make its folder writable, or choose another with {setting}"));
                }
                problem
            });
        }
        for number in 1..=MAX_SIDE_BY_SIDE {
            let slot = if number == 1 { place.slot.clone() } else { format!("{}-{number}", place.slot) };
            let Some(file) = self.registry.unnamed(&slot) else { break };
            match lock(&file) {
                Ok(lock) => {
                    self.policy.place = Some(Place { file, slot, is_unasked: true });
                    return Ok(Some(lock));
                }
                Err(problem) if problem.kind == ProblemKind::Refused => {}
                Err(problem) => {
                    self.warn(&format!("{}; this run cannot be resumed", problem.diagnostic));
                    break;
                }
            }
        }
        self.policy.place = None;
        Ok(None)
    }

    /// What the checkpoint's own file holds, or else what was parked for it.
    fn read_saved(&self) -> Result<(Option<RunState>, Option<RunState>), Problem> {
        if let Some(record) = &self.policy.record {
            return record.read();
        }
        let Some(place) = self.policy.place.as_ref().filter(|place| !place.is_unasked) else { return Ok((None, None)) };
        let own = read(&place.file)?;
        own.iter().try_for_each(|state| check_owner(&place.file, state, &self.root))?;
        if let Some(run) = own.as_ref().and_then(|state| state.run.as_ref()) {
            self.check_key(&place.file, run)?;
        }
        let parked =
            self.registry.parked(&place.slot).filter(|_| own.is_none()).map(|file| read(&file)).transpose()?.flatten();
        Ok((own, parked.filter(|state| state.package_id == self.root.step.id)))
    }

    fn check_key(&self, file: &Path, run: &RunInfo) -> Result<(), Problem> {
        let theirs = run.arguments.run_key.as_deref();
        let wanted = self.request.arguments.run_key.as_deref().or(self.run_key());
        if theirs == wanted || run.ending == Some(Ending::Succeeded) {
            return Ok(());
        }
        let key = theirs.map_or_else(|| "no key".to_owned(), |key| format!("the key `{key}`"));
        let taken = Diagnostic::new(format!("the checkpoint {} holds an unfinished run with {key}", file.display()));
        Err(Problem::new(
            ProblemKind::Refused,
            taken.help("finish that run first, or give each key a --checkpoint of its own"),
        ))
    }

    /// Completes the clearing up after a success that a kill cut short. Gives the run, if it is the one asked for.
    fn finish_leftover_success(&self, own: &mut Option<RunState>) -> Result<Option<FinishedRun>, Problem> {
        let has_succeeded =
            |state: &mut RunState| state.run.as_ref().is_some_and(|run| run.ending == Some(Ending::Succeeded));
        let Some(state) = own.take_if(has_succeeded) else { return Ok(None) };
        let Some(run) = &state.run else { return Ok(None) };
        let finished = FinishedRun::now(run);
        let is_recent = self.run_key().is_some() || age(run.started) <= self.request.max_age.unwrap_or(DEFAULT_MAX_AGE);
        let is_the_same =
            run.arguments.run_key.as_deref() == self.run_key() && run.arguments.sets == self.inputs().recorded.sets;
        let is_asked_for = self.request.mode == Mode::Resume
            || (is_recent && is_the_same && self.policy.usage != CheckpointUsage::Never);
        let is_answer = is_asked_for && !self.request.fresh;
        if let Some(record) = self.policy.record.as_ref().filter(|_| is_answer) {
            self.check_origin(&record.origin()?)?;
        }
        if !self.request.dry_run {
            self.clear_up(&state, &finished, None)?;
        }
        Ok(is_answer.then_some(finished))
    }

    /// A new `name`, or a `--checkpoint` that was not there before, makes a new run of what is really the unfinished one.
    fn check_other_identities(&self) -> Result<(), Problem> {
        let own = self.policy.place.as_ref().map(|place| place.slot.as_str());
        let is_unnamed = |slot: &str, entry: &Entry| self.registry.unnamed(slot).as_ref() == Some(&entry.checkpoint);
        let mut entries = self.registry.entries();
        entries.retain(|(slot, entry)| {
            Some(slot.as_str()) != own && entry.run_key.as_deref() == self.run_key() && is_unnamed(slot, entry)
        });
        let mut states = entries.iter().filter_map(|(_, entry)| read(&entry.checkpoint).ok().flatten());
        let half_loaded = states.find_map(|state| {
            let step = state.steps.values().find(|record| is_half_committed(record))?;
            (!state.marked_connections.is_empty()).then(|| step.name.clone())
        });
        match half_loaded.filter(|_| self.policy.asked && !self.request.directives.allow_duplicates) {
            Some(step) => {
                let cause = format!(
                    "`{step}` is half loaded by a run of this file under another name or checkpoint, and a new run would double its rows"
                );
                let help = "undo that change and resume; or remove those rows, and discard that run with `piton reset`";
                Err(Problem::new(ProblemKind::Refused, Diagnostic::new(cause).help(help))
                    .with([Remedy::FreshWithDuplicates]))
            }
            None => Ok(()),
        }
    }

    fn missing_checkpoint(&self) -> Problem {
        let file = self.policy.place.as_ref().map(|place| place.file.display().to_string()).unwrap_or_default();
        let missing = Diagnostic::new(format!("CheckpointUsage is Always, but there is no checkpoint at {file}"));
        Problem::new(ProblemKind::Failed, missing.help("use IfExists to resume only when there is one"))
            .with([Remedy::Fresh])
    }

    /// Keeps one run from passing for another: last night's for tonight's, or one region's for another's.
    fn check_continuation(&mut self, saved: &RunState) -> Result<(), Problem> {
        let is_run = self.request.mode == Mode::Run;
        let file_time = || self.policy.place.as_ref()?.file.metadata().ok()?.modified().ok();
        let started = saved
            .run
            .as_ref()
            .map(|run| run.started)
            .or_else(|| Some(chrono::DateTime::<chrono::Local>::from(file_time()?).into()));
        let by_default = (is_run && !self.policy.follows_ssis && self.run_key().is_none()).then_some(DEFAULT_MAX_AGE);
        if let Some((started, limit)) =
            started.zip(self.request.max_age.or(by_default)).filter(|(started, limit)| age(*started) > *limit)
        {
            let (started, limit) = (started.format("%Y-%m-%d %H:%M:%S"), humantime::format_duration(limit));
            let cause = format!(
                "the checkpoint holds an unfinished run that began at {started}, longer ago than --max-age ({limit})"
            );
            return Err(Problem::refusal(cause, [Remedy::ResumeUnchanged, Remedy::Fresh]));
        }
        let Some(recorded) = saved.run.as_ref().map(|run| &run.arguments).filter(|_| is_run) else { return Ok(()) };
        let other_files = (recorded.configurations != self.inputs().recorded.configurations)
            .then(|| "its --config files are not those given now".to_owned());
        if let Some(change) = other_files.or_else(|| arguments::changed_parameter(&self.root, recorded, self.inputs()))
        {
            let other =
                Diagnostic::new(format!("the checkpoint holds an unfinished run with other parameters: {change}"));
            let other = other.help("runs that are meant to be separate need a --run-key each");
            return Err(Problem::new(ProblemKind::Refused, other).with([Remedy::ResumeUnchanged, Remedy::Fresh]));
        }
        // As in SSIS, variables come back from the checkpoint.
        let variables = recorded
            .sets
            .iter()
            .filter(|set| !set.name.starts_with('$') && !arguments::is_property(set, self.surroundings.loader));
        self.facts.inputs =
            arguments::with_sets(&self.root, arguments::given(self.request), variables, self.surroundings)?;
        Ok(())
    }

    /// A new run makes the unasked records of older ones with the same arguments worthless, and `resume` must not find them.
    fn supersede_unasked_records(&self) {
        let own = self.policy.place.as_ref().map(|place| place.slot.as_str());
        for (slot, entry) in
            self.registry.entries().into_iter().filter(|(slot, _)| slot.starts_with(&self.policy.unasked_slot))
        {
            let is_own = own == Some(&slot);
            let lock = (!is_own).then(|| lock(&entry.checkpoint)).transpose();
            if lock.is_ok() {
                let state = read(&entry.checkpoint).ok().flatten().unwrap_or_default();
                state.steps.values().filter_map(|record| record.note.as_ref()).for_each(discard_files);
                let _ = piton_checkpoint::remove(&entry.checkpoint).and_then(|()| self.registry.vacate(&slot));
            }
        }
    }
}

fn age(started: Time) -> Duration {
    (real_time() - started).to_std().unwrap_or_default()
}
