//! Runs one attempt under its checkpoint, and leaves the checkpoint as the ending calls for.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use piton_checkpoint::{Change, Ending, Outcome, RunInfo, RunState, StepKey, Verdict};
use piton_connectors::database::Address;
use piton_connectors::markers::MarkerTable;
use piton_model::{CheckpointUsage, Diagnostic};

use super::inspect::current_iteration;
use super::{Conclusion, FinishedRun, Setup, Stopped};
use crate::context::View;
use crate::control::{Attempt, Halted, Progress, Rules};
use crate::logs::Logs;
use crate::plan::Tree;
use crate::sessions::{Fence, Sessions};
use crate::tasks::discard_files;
use crate::{Event, Problem, ProblemKind, Remedy};

pub struct Start {
    pub run: RunInfo,
    pub state: RunState,
    pub is_resumed: bool,
    pub dead_runs: Vec<String>,
    pub lost_tickets: Range<u64>,
    /// The notes of flows that will not resume.
    pub discarded: Vec<serde_json::Value>,
    /// The checkpoint as it was before `--fresh` or `--from`.
    pub given_up: Option<RunState>,
}

impl Setup<'_> {
    pub(super) fn attempt(&self, start: Start) -> Result<Conclusion, Vec<Problem>> {
        let Start { run, mut state, is_resumed, dead_runs, lost_tickets, discarded, given_up } = start;
        let (observer, directives, arguments) = (self.surroundings.observer, &self.request.directives, &run.arguments);
        let processors = || std::thread::available_parallelism().map_or(1, usize::from);
        let rules = Rules {
            asked: self.policy.asked || (is_resumed && !state.marked_connections.is_empty()),
            honours_restart_points: self.policy.follows_ssis && self.policy.asked,
            marker_key: run.marker_key.clone(),
            can_be_taken_over: self.policy.record.is_some(),
            lost_tickets,
            max_concurrent: self.root.package.max_concurrent.unwrap_or_else(|| processors() + 2).max(1),
            commit_every: arguments.commit_every,
            force: directives.force,
            allow_duplicates: directives.allow_duplicates,
            repeat_interrupted: arguments.repeat_interrupted,
        };
        state.run = Some(run.clone());
        let ledger = self.open_ledger(state, &run)?;
        observer.observe(Event::Loaded(self.root.package));
        discarded.iter().for_each(discard_files);
        let checkpoint = self.policy.place.as_ref().map(|place| place.file.as_path());
        observer.observe(Event::Began { run: &run, resumed: is_resumed, checkpoint });
        let sessions = self.sessions(&run, dead_runs);
        let (facts, library, cancel) = (&self.facts, self.library, self.surroundings.cancel);
        let progress = Progress::default();
        let logs = Logs::new(&self.request.logging, &self.root);
        let attempt =
            Attempt { logs, facts, ledger: &ledger, sessions: &sessions, library, observer, cancel, rules, progress };
        let result = attempt.run(&self.root);
        let ending = ending_of(&attempt, &result);
        sessions.close_retained();
        attempt.close_logs();
        let recorded = ledger.announce(vec![Change::Clock(facts.clock()), Change::Ended(ending)]);
        let (state, has_file) = ledger.close();
        self.policy.record.as_ref().and_then(|record| record.loss()).map_or(Ok(()), Err)?;
        let mut problems = std::mem::take(&mut *attempt.progress.problems.lock());
        if ending == Ending::Succeeded {
            recorded?;
            let finished = FinishedRun::now(&run);
            self.clear_up(&state, &finished, Some(&sessions))?;
            return Ok(Conclusion::Succeeded);
        }
        let would_double = |problem: &Problem| problem.remedies.contains(&Remedy::AllowDuplicates);
        let is_undone = ending == Ending::Refused
            && problems.iter().all(would_double)
            && !attempt.progress.has_changed_data.load(SeqCst);
        if let Some((earlier, place)) = given_up.zip(self.policy.place.as_ref()).filter(|_| is_undone)
            && self.rewrite(place, &earlier, false).is_ok()
        {
            return Err(problems.into_iter().map(|problem| offer_earlier_run(problem, is_resumed)).collect());
        }
        problems.extend(recorded.err().filter(|_| problems.is_empty()));
        let has_run_to_its_end = result.is_ok() && problems.is_empty();
        let has_restart_point = !self.policy.follows_ssis || attempt.progress.failed_at_restart_point.load(SeqCst);
        let stopped = self.stop(state, has_file, ending, problems, has_run_to_its_end, has_restart_point);
        Ok(Conclusion::Stopped(Box::new(stopped)))
    }

    fn sessions(&self, run: &RunInfo, dead_runs: Vec<String>) -> Sessions {
        let fence = match &self.policy.record {
            Some(record) => record.fence(),
            None => Fence { own: run.id.clone(), earlier: dead_runs, confirm: None },
        };
        Sessions::new(fence, self.root.package.checkpoint.marker_table.as_deref().unwrap_or(MarkerTable::DEFAULT_NAME))
    }

    /// Removes all that a run which has succeeded kept for a restart. Only the attempt itself has `sessions`.
    pub(super) fn clear_up(
        &self,
        state: &RunState,
        finished: &FinishedRun,
        sessions: Option<&Sessions>,
    ) -> Result<(), Problem> {
        let (Some(place), Some(run)) = (&self.policy.place, &state.run) else { return Ok(()) };
        let key = run.arguments.run_key.as_deref();
        if let Err(cause) = self.note_success(key, finished, sessions.map(|_| state)) {
            if key.is_some() && self.policy.asked {
                return Err(Problem::failed(cause).with([Remedy::Resume]));
            }
            self.warn(&cause);
        }
        self.remove_markers(state, run, sessions.unwrap_or(&self.sessions(run, Vec::new())));
        let notes = state.steps.values().filter_map(|record| record.note.as_ref());
        notes.chain(state.abandoned.values().flat_map(|abandoned| &abandoned.notes)).for_each(discard_files);
        if let Err(error) = self.remove_checkpoint(place) {
            self.warn(&format!(
                "the run has succeeded, but its checkpoint {} cannot be removed: {error}",
                place.file.display()
            ));
        }
        Ok(())
    }

    fn remove_markers(&self, state: &RunState, run: &RunInfo, sessions: &Sessions) {
        let mut databases = sessions.marked_databases();
        if run.attempt > 1 || databases.is_empty() {
            for package in
                Tree::new(&self.root, state, &self.facts, self.library).sites().filter(|site| site.is_package())
            {
                let view = View::new(package, &self.facts, state);
                databases
                    .extend(state.marked_connections.iter().filter_map(|connection| view.address(connection).ok()));
            }
        }
        databases.sort_by_cached_key(Address::identity);
        databases.dedup_by_key(|address| address.identity());
        for address in databases.iter().filter(|address| !address.is_missing_file()) {
            let session = sessions.open(address, self.surroundings.cancel);
            let removed = session
                .and_then(|session| sessions.marker_table.remove(&mut **session.lock(), &run.marker_key, None, None));
            if let Err(error) = removed {
                self.warn(&format!(
                    "the run has succeeded, but its commit markers stay in {}: {error}",
                    address.identity()
                ));
            }
        }
        sessions.close_idle();
    }

    fn stop(
        &self,
        state: RunState,
        has_file: bool,
        ending: Ending,
        problems: Vec<Problem>,
        has_run_to_its_end: bool,
        has_restart_point: bool,
    ) -> Stopped {
        let failed = state.steps.iter().filter_map(|(key, record)| Some((key, record, record.verdict.as_ref()?)));
        let failed: Vec<_> =
            failed.filter(|(.., verdict)| verdict.outcome == Outcome::Failed && verdict.message.is_some()).collect();
        let (rerun, fixed): (Vec<_>, Vec<_>) = failed.into_iter().partition(|(key, ..)| will_rerun(&state, key));
        let is_final = has_run_to_its_end && rerun.is_empty();
        let mut remedies = match is_final {
            true => fixed.iter().map(|(_, record, _)| Remedy::From(record.name.clone())).chain([Remedy::Run]).collect(),
            false => vec![Remedy::Resume],
        };
        let is_in_item = |key: &StepKey| {
            let is_open = |above: &StepKey| state.steps.get(above).is_some_and(|own| current_iteration(own).is_some());
            let mut around = key.ancestors().skip_while(|above| !is_open(above));
            let Some(innermost) = around.next() else { return false };
            // A transaction around it makes the loop start over, so no item can be left out.
            let tree = Tree::new(&self.root, &state, &self.facts, self.library);
            let is_unit = |above: StepKey| tree.get(&above).is_some_and(|site| site.owns_transaction());
            !is_unit(innermost) && !around.any(is_unit)
        };
        remedies.extend(rerun.iter().any(|(key, ..)| is_in_item(key)).then_some(Remedy::SkipItem));
        let describe = |(_, record, verdict): &(_, &piton_checkpoint::StepRecord, &Verdict)| {
            let name = if record.name.is_empty() { &self.root.step.name } else { &record.name };
            (name.clone(), verdict.message.clone().unwrap_or_default())
        };
        let failures = if is_final { &fixed } else { &rerun }.iter().map(describe).collect();
        let parks = self.policy.asked && has_run_to_its_end && (is_final || !has_restart_point);
        let checkpoint = has_file.then(|| self.save(&state, parks, &problems)).flatten();
        let is_in_place = self
            .policy
            .place
            .as_ref()
            .is_some_and(|place| !place.is_unasked && Some(&place.file) == checkpoint.as_ref())
            && !(parks && self.policy.record.is_some());
        remedies.retain(|remedy| checkpoint.is_some() || *remedy == Remedy::Run);
        let run_resumes = is_in_place && self.policy.usage != CheckpointUsage::Never;
        // A loop that was cancelled has no name in its record yet.
        let iterations = state.steps.iter().filter_map(|(key, record)| {
            let name = state.footprints.get(key).map_or(&record.name, |footprint| &footprint.name);
            Some((name.clone(), current_iteration(record)?))
        });
        Stopped {
            ending,
            problems,
            failures,
            iterations: iterations.collect(),
            checkpoint,
            run_resumes,
            arguments: self.inputs().recorded.clone(),
            remedies,
        }
    }
}

/// For a start that was refused before it had changed anything, so that the half-finished load can still go on.
fn offer_earlier_run(mut problem: Problem, is_resumed: bool) -> Problem {
    if !is_resumed {
        problem.remedies.retain(|remedy| matches!(remedy, Remedy::From(_)));
        problem.remedies.extend([Remedy::FreshOnceEmptied, Remedy::FreshWithDuplicates]);
    }
    problem.remedies.insert(0, Remedy::ResumeUnchanged);
    problem
}

fn ending_of(attempt: &Attempt, result: &Result<Verdict, Halted>) -> Ending {
    let has_succeeded = result.as_ref().is_ok_and(|verdict| verdict.outcome != Outcome::Failed);
    let open = attempt.ledger.read(|state| state.uncommitted.keys().next().cloned());
    if let Some(connection) = open.filter(|_| has_succeeded) {
        let cause =
            format!("the package ended without committing its transaction on `{connection}`, which was rolled back");
        attempt.halt(Problem::new(ProblemKind::Failed, Diagnostic::new(cause).help("add a step that runs COMMIT")));
    }
    let problems = attempt.progress.problems.lock();
    match result {
        _ if has_succeeded && problems.is_empty() => Ending::Succeeded,
        Err(Halted) if attempt.cancel.is_cancelled() => Ending::Cancelled,
        _ if problems.iter().any(|problem| problem.kind == ProblemKind::Refused) => Ending::Refused,
        _ => Ending::Failed,
    }
}

fn above<'s>(state: &'s RunState, key: &StepKey) -> impl Iterator<Item = &'s piton_checkpoint::StepRecord> + use<'s> {
    key.ancestors().filter_map(|above| state.steps.get(&above))
}

/// Whether a failed step is one that the next attempt runs again.
fn will_rerun(state: &RunState, key: &StepKey) -> bool {
    let mut records = state.steps.get(key).into_iter().chain(above(state, key));
    records.all(|record| record.last_verdict().is_none_or(|verdict| verdict.ends_attempt))
}
