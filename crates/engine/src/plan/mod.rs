//! Decides what the next attempt keeps, redoes or refuses. It looks at files, but changes nothing.
//!
//! The result is a new state, which the attempt walks as it would any other: a step with a verdict is restored, and
//! one without is run.

mod adopt;
mod clean_ups;
mod directives;
mod edits;
mod elsewhere;
mod failures;
mod file_loops;
mod lost_files;
mod moved_files;
mod needs;
mod refresh;
mod remedies;
mod transactions;
mod tree;
mod undo;
mod wording;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use piton_checkpoint::{Outcome, RunState, StepKey, StepRecord, Verdict};

use crate::context::{RunFacts, Site, View};
use crate::control::COMMITTING;
use crate::library::Library;
use crate::tasks::rows_committed;
use crate::{Problem, Remedy};
pub use elsewhere::{differs, read_beside_package, sample};
pub use remedies::ways_to_reload;
pub use tree::Tree;
pub use undo::give_up_loads;

/// What the operator has decided.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub from: Vec<String>,
    pub done: Vec<String>,
    pub skip_item: bool,
    /// A new `--set` of a variable is meant for the rest of this run, and not for the start of one.
    pub changes_variables: bool,
    pub force: bool,
    pub allow_duplicates: bool,
    /// The run's last owner has ended, wherever it was.
    pub take_over: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    Resume,
    Redo,
    Run,
    Done,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub name: String,
    pub path: String,
    pub action: Action,
    pub reason: String,
}

pub struct Plan {
    pub state: RunState,
    pub decisions: Vec<Decision>,
    /// If there are any, the attempt must not start.
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
    /// The notes of flows that will not resume, whose temporary files can go once the new state is saved.
    pub discarded: Vec<serde_json::Value>,
}

struct Planner<'a> {
    tree: &'a Tree,
    facts: &'a RunFacts,
    directives: &'a Directives,
    /// As the last attempt left it.
    before: &'a RunState,
    state: RunState,
    decided: BTreeMap<StepKey, (Action, String)>,
    /// Steps that ran in answer to a failure, and whose records were dropped with it.
    clean_ups: BTreeSet<StepKey>,
    /// The steps that `--done` names.
    done: Vec<&'a Arc<Site>>,
    /// The loops that `--skip-item` moves on.
    skipping: Vec<&'a Arc<Site>>,
    problems: Vec<Problem>,
    warnings: Vec<String>,
    discarded: Vec<serde_json::Value>,
}

pub fn plan(
    root: &Arc<Site>,
    mut saved: RunState,
    facts: &RunFacts,
    library: &Library,
    directives: &Directives,
    honours_restart_points: bool,
    moved_from: Option<&Path>,
) -> Plan {
    let tree = Tree::new(root, &saved, facts, library);
    let problems = adopt::adopt(&mut saved, &tree);
    let mut planner = Planner {
        tree: &tree,
        facts,
        directives,
        before: &saved,
        state: saved.clone(),
        decided: BTreeMap::new(),
        clean_ups: BTreeSet::new(),
        done: Vec::new(),
        skipping: Vec::new(),
        problems,
        warnings: Vec::new(),
        discarded: Vec::new(),
    };
    planner.take_as_done();
    planner.reopen_failures(root, honours_restart_points);
    planner.drop_answers_to_failures();
    planner.redo_from();
    planner.skip_item();
    planner.settle_doubts();
    planner.undo_open_transactions();
    planner.uphold_decisions();
    planner.admit_new_members();
    planner.refresh();
    planner.compare_footprints();
    planner.update_file_loops(moved_from.is_some());
    planner.check_restarted_file_loops();
    planner.check_clean_ups();
    planner.undo_unfinished_writes();
    planner.set_written_variables();
    if let Some(earlier) = moved_from {
        planner.check_inputs_after_move(earlier);
        planner.check_outputs_after_move();
    }
    let decisions = tree.sites().filter(|site| !site.key.is_root()).map(|site| planner.decision(site)).collect();
    let Planner { state, problems, warnings, discarded, .. } = planner;
    Plan { state, decisions, problems, warnings, discarded }
}

/// The entries of `map` for a step and those below it.
fn within<'m, T>(
    key: &StepKey,
    map: &'m BTreeMap<StepKey, T>,
) -> impl Iterator<Item = (&'m StepKey, &'m T)> + use<'m, T> {
    map.get_key_value(key).into_iter().chain(key.descendants(map))
}

fn verdict_of<'s>(state: &'s RunState, key: &StepKey) -> Option<&'s Verdict> {
    state.steps.get(key)?.verdict.as_ref()
}

pub fn is_half_committed(record: &StepRecord) -> bool {
    record.note.as_ref().and_then(rows_committed).is_some()
}

fn finished_iterations(state: &RunState, key: &StepKey) -> u64 {
    state.steps.get(key).and_then(|record| record.looping.as_ref()).map_or(0, |looping| looping.finished)
}

impl Planner<'_> {
    fn view<'v>(&'v self, site: &'v Site) -> View<'v> {
        View::new(site, self.facts, &self.state)
    }

    fn is_finished(&self, key: &StepKey) -> bool {
        verdict_of(&self.state, key).is_some()
    }

    /// Whether it lies in a finished step. A closing handler goes on after its step's verdict.
    fn is_enclosed(&self, key: &StepKey) -> bool {
        let mut below = key.clone();
        key.ancestors().any(|above| {
            let is_closing = self.tree.get(&below).is_some_and(|site| site.is_closing_handler());
            let record = self.state.steps.get(&above);
            below = above;
            record.is_some_and(|record| record.verdict.is_some() && (record.settled.is_some() || !is_closing))
        })
    }

    /// The outermost loop above the step that has finished an iteration.
    fn advanced_loop_above(&self, key: &StepKey) -> Option<StepKey> {
        key.ancestors().filter(|above| finished_iterations(&self.state, above) > 0).last()
    }

    /// Whether it, or a step in it, has done something that the attempt will not do again.
    fn has_kept_work(&self, key: &StepKey) -> bool {
        within(key, &self.state.steps).any(|(_, record)| {
            record.verdict.is_some()
                || is_half_committed(record)
                || record.looping.as_ref().is_some_and(|looping| looping.finished > 0)
        })
    }

    /// Whether its steps are all done and its COMMIT may have been sent, which the attempt asks the database about.
    fn is_committing(&self, key: &StepKey) -> bool {
        self.state.steps.get(key).and_then(|record| record.note.as_ref()).is_some_and(|note| note == COMMITTING)
    }

    /// A refusal that `--force` overrules. Returns whether it did.
    fn refuse_unless_forced(&mut self, cause: String, remedy: Remedy) -> bool {
        self.refuse_with(cause, [remedy])
    }

    fn refuse_with(&mut self, cause: String, remedies: impl IntoIterator<Item = Remedy>) -> bool {
        let cause = self.facts.inputs.secrets.hide(&cause);
        if self.directives.force {
            self.warnings.push(format!("accepted by --force: {cause}"));
        } else {
            self.problems.push(Problem::refusal(cause, remedies).with([Remedy::Force]));
        }
        self.directives.force
    }

    fn decide(&mut self, key: &StepKey, action: Action, reason: impl Into<String>) {
        self.decided.insert(key.clone(), (action, reason.into()));
    }

    fn decision(&self, site: &Site) -> Decision {
        let key = &site.key;
        let record = self.state.steps.get(key);
        let own = self.decided.get(key);
        let inherited =
            || key.ancestors().find_map(|above| self.decided.get(&above).filter(|(action, _)| *action == Action::Redo));
        let rows = record.and_then(|record| record.note.as_ref()).and_then(rows_committed);
        let iterations = finished_iterations(&self.state, key);
        let (action, reason) = match (record.and_then(StepRecord::last_verdict), rows) {
            _ if let Some(done @ (Action::Done, _)) = own => done.clone(),
            (Some(verdict), _) => (Action::Keep, kept_reason(verdict).to_owned()),
            _ if self.is_enclosed(key) => (Action::Keep, "its container has finished".to_owned()),
            (_, Some(rows)) => (Action::Resume, format!("it continues after the {rows} rows that it committed")),
            _ if iterations > 0 => (Action::Resume, format!("it continues with iteration {}", iterations + 1)),
            _ if site.has_members() && self.has_kept_work(key) => {
                (Action::Resume, "some of its steps have finished".to_owned())
            }
            _ if let Some(decided) = own.or_else(|| inherited().filter(|_| self.before.steps.contains_key(key))) => {
                decided.clone()
            }
            _ if record
                .is_some_and(|record| record.started.as_ref().is_some_and(|started| !started.markers.is_empty())) =>
            {
                (Action::Resume, "it was interrupted, and its commit marker will tell how far it came".to_owned())
            }
            _ if record.is_some() => (Action::Redo, "it was interrupted".to_owned()),
            _ => (Action::Run, "it has not run; its constraints decide whether it does".to_owned()),
        };
        Decision { name: site.step.name.clone(), path: site.path.clone(), action, reason }
    }
}

fn kept_reason(verdict: &Verdict) -> &'static str {
    match verdict.outcome {
        Outcome::Succeeded | Outcome::Completed => "it has finished",
        Outcome::Failed => "it failed, and the package went on",
        Outcome::Skipped => "it was skipped",
    }
}
