//! Failures that ended the attempt, what ran in answer to them, and outcomes that a kill left unknown.

use piton_checkpoint::{RunState, StepKey};
use piton_model::Step;

use super::{Action, Planner, is_half_committed};
use crate::context::Site;
use crate::{Problem, Remedy};

/// Whether the constraint from `from` to `to` is recorded as having held.
pub(super) fn has_held(state: &RunState, from: &Step, to: &Site) -> bool {
    let source = to.key.parent().and_then(|parent| state.steps.get(&parent.child(&from.id)));
    let settled = source.and_then(|record| record.settled.as_ref());
    settled.is_some_and(|settled| settled.branches.iter().any(|branch| branch.held && branch.to == to.step.id))
}

impl Planner<'_> {
    pub(super) fn reopen_failures(&mut self, site: &Site, honours_restart_points: bool) {
        let key = &site.key;
        let record = self.state.steps.get(key).cloned().unwrap_or_default();
        let ends_attempt = record.last_verdict().is_some_and(|verdict| verdict.ends_attempt);
        match &record.verdict {
            Some(own) if own.ends_attempt => {
                let handlers = self.tree.children(key).filter(|child| child.is_closing_handler());
                self.clean_ups.extend(handlers.map(|handler| handler.key.clone()));
                self.reopen(key);
                self.decide(key, Action::Redo, "it failed");
                if own.redo_whole && honours_restart_points {
                    self.restart_inside(site, "its container is the restart point");
                } else if !site.has_members() && !is_half_committed(&record) && own.message.is_some() {
                    self.tree.children(key).for_each(|handler| self.forget(&handler.key, "its event comes again"));
                }
            }
            Some(_) if ends_attempt => {
                drop(self.state.steps.entry(key.clone()).and_modify(|record| record.settled = None))
            }
            _ => {}
        }
        for child in self.tree.children(key) {
            if !self.is_enclosed(&child.key) {
                self.reopen_failures(child, honours_restart_points);
            }
        }
    }

    /// Drops the steps that were released by a constraint which no longer holds.
    pub(super) fn drop_answers_to_failures(&mut self) {
        for site in self.tree.sites() {
            let holds = |from| has_held(&self.state, from, site);
            let has_lost_one = site.incoming.iter().any(|(_, from)| has_held(self.before, from, site) && !holds(from));
            let has_another =
                site.incoming.iter().any(|(constraint, from)| constraint.condition.suffices && holds(from));
            let is_done = matches!(self.decided.get(&site.key), Some((Action::Done, _)));
            if has_lost_one && !has_another && !is_done {
                self.clean_ups.insert(site.key.clone());
                self.forget(&site.key, "it followed a failure, and runs again if its constraint holds again");
            }
        }
    }

    pub(super) fn settle_doubts(&mut self) {
        let is_in_doubt = |key: &StepKey| {
            let record = &self.state.steps[key];
            record.verdict.is_none()
                && record.started.as_ref().is_some_and(|started| started.asks)
                && !self.is_enclosed(key)
        };
        let doubtful: Vec<_> = self.state.steps.keys().filter(|key| is_in_doubt(key)).cloned().collect();
        for key in doubtful {
            let name = self.state.steps[&key].name.clone();
            let how = match super::verdict_of(self.before, &key) {
                Some(_) => "got no answer from its database",
                None => "was running when the run was killed",
            };
            let unknown = format!("`{name}` {how}, and it is not known whether its work was done");
            let Some(site) = self.tree.get(&key) else {
                self.refuse_unless_forced(format!("{unknown}; it is no longer in the package"), Remedy::Fresh);
                continue;
            };
            let options = &site.step.options;
            if options.repeatable || options.always || self.facts.inputs.recorded.repeat_interrupted {
                self.restart_inside(site, "it was interrupted, and may be repeated");
            } else if key.is_root() {
                let cause =
                    "the run was killed while it committed the package's transaction, whose outcome is not known";
                self.problems.push(Problem::refusal(cause, [Remedy::Fresh]));
            } else {
                self.problems.push(Problem::refusal(unknown, [Remedy::Done(name.clone()), Remedy::From(name)]));
            }
        }
    }
}
