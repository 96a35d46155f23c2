//! Refuses where a clean-up, or a step that runs again, has undone or would undo what a kept step wrote.

use piton_checkpoint::{Footprint, Outcome, StepKey};
use piton_model::{HandlerEvent, RequiredResult};

use super::{Planner, finished_iterations, verdict_of, within};

impl<'a> Planner<'a> {
    pub(super) fn check_clean_ups(&mut self) {
        for (_, clean_up) in self.clean_ups_that_ran().collect::<Vec<_>>() {
            let cause = |changed| format!("`{}` changed {changed} after the failure", clean_up.name);
            clean_up.alters.iter().for_each(|changed| self.protect(changed, &cause(changed), |_| true));
        }
    }

    pub(super) fn clean_ups_that_ran(&self) -> impl Iterator<Item = (&'a StepKey, &'a Footprint)> {
        let before = self.before;
        self.clean_ups.iter().flat_map(|key| within(key, &before.footprints)).filter(|(key, _)| {
            before.steps.contains_key(key)
                && verdict_of(before, key).is_none_or(|verdict| verdict.outcome != Outcome::Skipped)
        })
    }

    pub(super) fn clean_up_around(&self, key: &StepKey) -> Option<&StepKey> {
        self.clean_ups.iter().find(|clean_up| key.is_within(clean_up))
    }

    /// Refuses if a kept step that `counts` wrote to `resource`, which `cause` says is at risk.
    pub(super) fn protect(&mut self, resource: &str, cause: &str, counts: impl Fn(&StepKey) -> bool) {
        let inside = format!("{resource}/");
        let has_written = |footprint: &Footprint| {
            footprint.writes.contains(resource)
                || footprint.writes.range(inside.clone()..).next().is_some_and(|file| file.starts_with(&inside))
        };
        let mut writers = self.tree.sites().filter(|site| {
            self.state.footprints.get(&site.key).is_some_and(|footprint| footprint.acts && has_written(footprint))
                && self.clean_up_around(&site.key).is_none()
                && counts(&site.key)
        });
        if let Some((writer, start)) = writers.find_map(|site| Some((site, self.kept_since(&site.key, resource)?))) {
            let cause = format!("{cause}, so what the finished step `{}` wrote there may be gone", writer.path);
            self.refuse_unless_forced(cause, self.redoing_from(&start));
        }
    }

    /// The step or loop that began the writing to `resource` which the next attempt would rely on.
    fn kept_since(&self, writer: &StepKey, resource: &str) -> Option<StepKey> {
        let gathers = |above: &StepKey| {
            finished_iterations(&self.state, above) > 0
                && (self.is_finished(above) || !self.is_emptied_each_time(above, resource))
        };
        let is_given_up = || writer.ancestors().any(|above| self.is_skipping(&above));
        let is_needed = || self.is_finished(writer) && !is_given_up();
        writer.ancestors().filter(gathers).last().or_else(|| is_needed().then(|| writer.clone()))
    }

    /// Whether iterations that go well empty the table too, so that they leave nothing there for one another.
    fn is_emptied_each_time(&self, repeating: &StepKey, resource: &str) -> bool {
        let follows_success_too = |clean_up: &StepKey| {
            self.tree.get(clean_up).is_some_and(|site| {
                site.event() == Some(HandlerEvent::OnPostExecute)
                    || site.incoming.iter().any(|(edge, _)| edge.condition.result == RequiredResult::Completion)
            })
        };
        let is_in_own_handler =
            |key: &StepKey| self.tree.children(repeating).any(|child| child.is_handler() && key.is_within(&child.key));
        repeating.descendants(&self.before.footprints).any(|(key, footprint)| {
            footprint.empties.contains(resource)
                && !is_in_own_handler(key)
                && self.clean_up_around(key).is_none_or(follows_success_too)
        })
    }
}
