//! Work that a transaction took back when the attempt ended.

use std::collections::BTreeMap;

use piton_checkpoint::StepKey;

use super::{Planner, finished_iterations, within};

impl Planner<'_> {
    pub(super) fn undo_open_transactions(&mut self) {
        for site in self.tree.sites().filter(|site| site.owns_transaction()) {
            let key = &site.key;
            if !self.is_committing(key) && !self.is_finished(key) && !self.is_enclosed(key) && self.has_kept_work(key) {
                self.restart_inside(site, "its transaction was rolled back");
            }
        }
        for (connection, undone) in std::mem::take(&mut self.state.uncommitted) {
            self.undo_handwritten(&connection, &undone);
        }
    }

    fn undo_handwritten(&mut self, connection: &str, undone: &BTreeMap<StepKey, u64>) {
        let reason = format!("the transaction on `{connection}` was not committed");
        if let Some((key, file)) = undone.keys().find_map(|key| Some((key, self.appended_file(key)?))) {
            let name = &self.state.footprints[key].name;
            let cause = format!("{reason}, so `{name}` runs again, and would append to {file} once more");
            self.refuse_unless_forced(cause, self.redoing(key));
        }
        let mut in_order: Vec<_> = undone.iter().map(|(key, ticket)| (ticket, key)).collect();
        in_order.sort();
        for (place, (_, key)) in in_order.into_iter().enumerate() {
            let Some(site) = self.tree.get(key).filter(|_| self.has_kept_work(key)) else { continue };
            if place == 0 && finished_iterations(&self.state, key) > 0 {
                let cause = format!("{reason}, and it had begun in an earlier iteration of `{}`", site.path);
                self.refuse_unless_forced(cause, self.redoing(key));
                return;
            }
            let later = self.reopen_around(site);
            later.iter().chain([key]).for_each(|key| self.redo_unless_lasting(key, undone, &reason));
        }
    }

    /// A file to which the step, if it is a flow that has finished, appended.
    fn appended_file(&self, key: &StepKey) -> Option<String> {
        let footprint = self
            .state
            .footprints
            .get(key)
            .filter(|_| self.is_finished(key) || self.advanced_loop_above(key).is_some())?;
        let file =
            footprint.writes.difference(&footprint.alters).find_map(|name| self.facts.inputs.resource_file(name))?;
        Some(file.display().to_string())
    }

    /// Forgets a step, but for the work in it that the transaction did not cover and so did not undo.
    fn redo_unless_lasting(&mut self, key: &StepKey, undone: &BTreeMap<StepKey, u64>, reason: &str) {
        let lasting = within(key, &self.state.footprints)
            .find(|(key, footprint)| footprint.acts && !undone.contains_key(key))
            .map(|(_, footprint)| footprint.name.clone());
        let Some(lasting) = lasting else { return self.forget(key, reason) };
        let Some(site) = self.tree.get(key).filter(|site| site.has_members()) else { return };
        if finished_iterations(&self.state, key) == 0 {
            self.reopen(key);
            self.tree.children(key).for_each(|child| self.redo_unless_lasting(&child.key, undone, reason));
        } else if undone.contains_key(key) {
            let cause = format!(
                "{reason}, so `{}` must start over, and would repeat `{lasting}`, which was not undone",
                site.path
            );
            if self.refuse_unless_forced(cause, self.redoing(key)) {
                self.forget(key, reason);
            }
        }
    }
}
