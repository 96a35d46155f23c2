//! The ways to take a step's record back.

use piton_checkpoint::{RunState, StepKey};

use super::{Action, Planner, is_half_committed, verdict_of, within};
use crate::context::Site;

/// Notes the half-finished loads in and below a step as abandoned, and gives the notes of all its flows.
pub fn give_up_loads(state: &mut RunState, key: &StepKey, accepted: bool) -> Vec<serde_json::Value> {
    let mut notes = Vec::new();
    for (key, record) in within(key, &state.steps) {
        notes.extend(record.note.clone());
        if is_half_committed(record) {
            let abandoned = state.abandoned.entry(key.clone()).or_default();
            abandoned.notes.extend(record.note.clone());
            abandoned.accepted = accepted;
        }
    }
    notes
}

impl Planner<'_> {
    /// Drops all that is known of the step's latest execution.
    pub(super) fn forget(&mut self, key: &StepKey, reason: &str) {
        if within(key, &self.state.steps).next().is_some() {
            self.discarded.extend(give_up_loads(&mut self.state, key, false));
            self.state.forget(key);
            self.decide(key, Action::Redo, reason);
        }
    }

    /// Takes back the step's own ending, and keeps what is inside it.
    pub(super) fn reopen(&mut self, key: &StepKey) {
        let Some(record) = self.state.steps.get_mut(key).filter(|record| record.verdict.is_some()) else { return };
        record.verdict = None;
        record.settled = None;
        self.forget_closing_handlers(key, "its event comes again");
    }

    pub(super) fn forget_closing_handlers(&mut self, key: &StepKey, reason: &str) {
        for handler in self.tree.children(key).filter(|child| child.is_closing_handler()) {
            self.forget(&handler.key, reason);
        }
    }

    /// Starts a container from its first step. Its opening handlers stay done.
    pub(super) fn restart_inside(&mut self, site: &Site, reason: &str) {
        for child in self.tree.children(&site.key).filter(|child| !child.is_handler()) {
            self.forget(&child.key, reason);
        }
        if let Some(record) = self.state.steps.get_mut(&site.key) {
            record.looping = None;
            record.started = None;
            record.note = None;
        }
        // A loop owns the writes of its finished iterations.
        for variable in self.state.variables.values_mut().filter(|_| !site.key.is_root()) {
            variable.writes.retain(|write| write.by != site.key);
        }
        self.decide(&site.key, Action::Redo, reason);
    }

    /// Reopens the steps that hold this one, and gives every step that comes after it.
    pub(super) fn reopen_around(&mut self, site: &Site) -> Vec<StepKey> {
        let tree = self.tree;
        let mut later = Vec::new();
        let mut below = site;
        for above in site.key.ancestors().filter_map(|key| tree.get(&key)) {
            later.extend(tree.downstream(below).into_iter().map(|site| site.key.clone()));
            if below.is_closing_handler() {
                self.state.steps.entry(above.key.clone()).and_modify(|record| record.settled = None);
            } else {
                self.reopen(&above.key);
                if below.is_handler() {
                    self.restart_inside(above, "its opening handler is redone");
                }
            }
            below = above;
        }
        later
    }

    /// Variables come back without the writes of any step that runs again.
    pub(super) fn undo_unfinished_writes(&mut self) {
        let mut variables = std::mem::take(&mut self.state.variables);
        let (state, tree) = (&self.state, self.tree);
        let is_unfinished = |key: &StepKey| {
            let Some(site) = tree.get(key).filter(|_| !key.is_root() && verdict_of(state, key).is_none()) else {
                return false;
            };
            match state.steps.get(key) {
                Some(record) if record.looping.is_some() => false,
                _ => !site.has_members() || !self.has_kept_work(key),
            }
        };
        for variable in variables.values_mut() {
            variable.writes.retain(|write| write.content.is_none() || !is_unfinished(&write.by));
        }
        self.state.variables = variables;
    }
}
