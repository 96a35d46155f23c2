//! What is known of a package's latest run: from its history, its checkpoint, and the plan for resuming it.

use std::collections::BTreeMap;

use piton_checkpoint::{Arguments, RunState, Time};
use piton_engine::{
    Action, Conclusion, Decision, Mode, Problem, ProblemKind, Remedy, Request, RunStatus, Surroundings,
};
use piton_model::Step;

use crate::history::{History, Run, State, inside};
use crate::next::{Commands, Next};
use crate::outline::below;
use crate::output::{facts, grouped};
use crate::status;

#[derive(Default)]
pub struct Story {
    /// None for a package with no run on record.
    pub state: Option<State>,
    pub began: Option<Time>,
    pub run_key: Option<String>,
    /// Those of an unfinished run.
    pub arguments: Option<Arguments>,
    pub run: Option<Run>,
    /// By path.
    pub steps: BTreeMap<String, Seen>,
    /// What is wrong, other than steps' errors.
    pub problems: Vec<String>,
    pub restart_points: Vec<Decision>,
    pub next: Vec<Next>,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub state: State,
    pub facts: String,
    pub error: Option<String>,
    pub components: Vec<(String, u64)>,
}

impl Story {
    pub fn of(request: &Request, surroundings: &Surroundings) -> Result<Self, Vec<Problem>> {
        let (mut story, key) = (Self::default(), &request.arguments.run_key);
        let latest = History::of(&request.package, request.load.package.as_deref()).latest(key.as_deref());
        let is_about_arguments =
            |problem: &Problem| problem.kind == ProblemKind::BadArgument || request.arguments.checkpoint.is_some();
        let (unfinished, finished) = match piton_engine::status(request, surroundings) {
            Err(problems) if problems.iter().any(is_about_arguments) => return Err(problems),
            // A package that `run` would refuse has no run to find, and still has its graphs.
            found => found.unwrap_or_default(),
        };
        let unreadable = unfinished.iter().filter_map(|status| status.state.as_ref().err());
        story.problems.extend(unreadable.map(|problem| problem.message.clone()));
        let mut readable = unfinished.iter().filter_map(|status| Some((status, status.state.as_ref().ok()?)));
        let current = readable.find(|(_, state)| match (&latest, &state.run) {
            (Some(latest), Some(run)) => {
                run.id == latest.last().heading.run || run.started > latest.last().heading.began
            }
            _ => true,
        });
        // A checkpoint may have come from another machine, and a history may have been turned off since.
        let is_up_to_date = |past: &Run| {
            let heading = &past.last().heading;
            match current {
                Some((_, state)) => {
                    state.run.as_ref().is_some_and(|run| run.id == heading.run && run.attempt == heading.number)
                }
                None => finished.as_ref().is_none_or(|run| run.id == heading.run || run.finished < heading.began),
            }
        };
        let latest = latest.filter(is_up_to_date);
        match (current, finished) {
            (Some((status, state)), _) => story.read_checkpoint(status, state),
            (None, Some(run)) if latest.is_none() => {
                (story.state, story.began) = (Some(State::Succeeded), Some(run.started))
            }
            _ => {}
        }
        latest.into_iter().for_each(|run| story.read_history(run));
        if let Some((_, state)) = current.filter(|(status, _)| status.holder.is_none()) {
            story.plan(request, state, surroundings);
        }
        Ok(story)
    }

    /// A task that calls a package stands for the steps in it.
    pub fn restarts_at(&self, path: &str, is_task: bool) -> bool {
        self.restart_points.iter().any(|point| point.path == path || is_task && inside(path).contains(&point.path))
    }

    /// A handler's steps run below the step that raised the event, which may lie inside the handler's owner.
    pub fn handler_path(&self, owner: &str, handler: &Step) -> String {
        let ran = handler.children().iter().find_map(|step| {
            let ending = format!("\\{}\\{}", handler.name, step.name);
            let mut sources = self.steps.keys().filter_map(|path| path.strip_suffix(&ending));
            sources.find(|source| owner.is_empty() || *source == owner || inside(owner).contains(&source.to_string()))
        });
        below(ran.unwrap_or(owner), &handler.name)
    }

    fn read_checkpoint(&mut self, status: &RunStatus, state: &RunState) {
        self.state = Some(state_named(status::condition(status, state)));
        self.began = state.run.as_ref().map(|run| run.started);
        self.arguments = state.run.as_ref().map(|run| run.arguments.clone());
        self.run_key = state.run.as_ref().and_then(|run| run.arguments.run_key.clone());
        for (path, record) in status::steps(state) {
            let committed = record.note.as_ref().and_then(piton_engine::rows_committed);
            let seen = Seen {
                state: state_named(status::outcome(record, status)),
                facts: committed.map(|rows| format!("{} committed", grouped(rows))).unwrap_or_default(),
                error: record.verdict.as_ref().and_then(|verdict| verdict.message.clone()),
                components: Vec::new(),
            };
            self.steps.insert(path.to_owned(), seen);
        }
    }

    fn read_history(&mut self, run: Run) {
        let last = run.last();
        (self.state, self.run_key) = (Some(last.end.state), last.heading.run_key.clone());
        self.began.get_or_insert(run.first().heading.began);
        self.problems.extend(last.end.problems.iter().cloned());
        for (path, step) in last.steps_in_order() {
            let (seen, performed) = (self.steps.entry(path.to_owned()).or_default(), run.performed(path));
            let is_restored = step.state == State::Restored;
            // What --done took as finished has no figures.
            let known = performed.filter(|known| !is_restored || known.state == State::Succeeded);
            let committed = std::mem::take(&mut seen.facts);
            let parts = [
                (step.state != State::Succeeded).then(|| step.state.name().to_owned()),
                known.filter(|known| known.times > 0).map(facts),
                Some(committed).filter(|text| !text.is_empty() && !is_restored && step.state != State::Succeeded),
            ];
            *seen = Seen {
                state: step.state,
                facts: parts.into_iter().flatten().collect::<Vec<_>>().join(", "),
                error: step.error.clone().or(seen.error.take().filter(|_| is_restored)),
                components: known.map(|known| known.components.clone()).unwrap_or_default(),
            };
        }
        self.run = Some(run);
    }

    /// Asks what `resume` would do, which changes nothing.
    fn plan(&mut self, request: &Request, state: &RunState, surroundings: &Surroundings) {
        let recorded = state.run.as_ref().map(|run| run.arguments.clone());
        let recorded = recorded.unwrap_or_else(|| piton_engine::without_secrets(request, surroundings));
        let mut request = Request { mode: Mode::Resume, dry_run: true, ..request.clone() };
        request.arguments.run_key.clone_from(&recorded.run_key);
        request.arguments.checkpoint = request.arguments.checkpoint.or(recorded.checkpoint.clone());
        let (decisions, problems): (_, Vec<Problem>) = match piton_engine::execute(&request, surroundings) {
            Ok(Conclusion::Planned { decisions, problems, .. }) => (decisions, problems),
            Ok(_) => return,
            Err(problems) => (self.unfinished_steps(), problems),
        };
        // A secret that must be given again is no fault, and the command asks for it.
        let obstacles = problems.iter().filter(|problem| !matches!(problem.remedies[..], [Remedy::Set(_)]));
        self.problems.extend(obstacles.map(obstacle));
        let remedies = problems.iter().flat_map(|problem| &problem.remedies);
        self.next = Commands::recorded(&request.package, recorded)
            .spell(remedies.chain(problems.is_empty().then_some(&Remedy::Resume)));
        self.restart_points = restart_points(&decisions);
    }

    /// Stands in for a plan that cannot be made, as without a secret that the run was given.
    fn unfinished_steps(&self) -> Vec<Decision> {
        let steps = self.steps.iter().filter(|(_, seen)| {
            matches!(seen.state, State::Failed | State::Cancelled | State::Killed | State::Refused)
        });
        let reason = "the last attempt stopped there";
        let decision = |(path, _): (&String, _)| Decision {
            name: String::new(),
            path: path.clone(),
            action: Action::Resume,
            reason: reason.to_owned(),
        };
        let mut decisions: Vec<_> = steps.map(decision).collect();
        decisions.sort_by(|a, b| a.path.split('\\').cmp(b.path.split('\\')));
        decisions
    }
}

/// Without the statements and values that a refusal compares.
fn obstacle(problem: &Problem) -> String {
    let is_quotation = |line: &&str| line.starts_with("  was: ") || line.starts_with("  now: ");
    let lines: Vec<_> = problem.diagnostic.message.lines().filter(|line| !is_quotation(line)).collect();
    format!("it cannot be resumed as it is: {}", lines.join("\n"))
}

/// The innermost steps that are taken up again, or else the first that has yet to run.
fn restart_points(decisions: &[Decision]) -> Vec<Decision> {
    let is_inside = |inner: &Decision, outer: &Decision| inside(&outer.path).contains(&inner.path);
    // A handler runs again only because its step does.
    let is_handler =
        |name: &str| ["OnPreExecute", "OnPostExecute", "OnError", "OnWarning", "OnTaskFailed"].contains(&name);
    let (handlers, steps): (Vec<_>, Vec<_>) = decisions.iter().partition(|step| step.path.split('\\').any(is_handler));
    let innermost = |decisions: &[&Decision], actions: &[Action]| {
        // A container comes just before its steps.
        let chosen: Vec<_> = decisions.iter().copied().filter(|decision| actions.contains(&decision.action)).collect();
        let is_innermost = |&index: &usize| chosen.get(index + 1).is_none_or(|next| !is_inside(next, chosen[index]));
        (0..chosen.len()).filter(is_innermost).map(|index| chosen[index].clone()).collect::<Vec<_>>()
    };
    let taken_up = [&steps, &handlers].map(|decisions| innermost(decisions, &[Action::Resume, Action::Redo]));
    let first_new = || innermost(&steps, &[Action::Run]).into_iter().take(1).collect();
    taken_up.into_iter().find(|points| !points.is_empty()).unwrap_or_else(first_new)
}

/// From the words of `status`.
fn state_named(name: &str) -> State {
    match name {
        "skipped" => State::Skipped,
        name => serde_json::from_value(name.into()).unwrap_or(State::Killed),
    }
}
