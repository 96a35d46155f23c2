//! Refuses to redo a file loop's work without the files that the run has since moved away, whose rows would be lost.

use std::path::Path;

use piton_checkpoint::{Items, Outcome, StepKey};

use super::{Planner, verdict_of, within};
use crate::context::{FILE_RESOURCE, Site};
use crate::control::file_list::locate;
use crate::{Problem, Remedy};

impl Planner<'_> {
    /// Looks at the file loops that start over.
    pub(super) fn check_restarted_file_loops(&mut self) {
        for site in self.tree.sites() {
            let looping = self.before.steps.get(&site.key).and_then(|record| record.looping.as_ref());
            let is_kept = self.state.steps.get(&site.key).is_some_and(|record| record.looping.is_some());
            let Some(Items::Files { folder, files, .. }) = looping.filter(|_| !is_kept).map(|looping| &looping.items)
            else {
                continue;
            };
            let paths = files.iter().map(|file| locate(site, folder, &file.path));
            let gone: Vec<_> = paths.filter(|path| !path.exists() && self.mover(site, path).is_some()).collect();
            let Some(first) = gone.first() else { continue };
            let files = super::file_loops::some_files(first, gone.len());
            let cause = format!("`{}` starts over without {files}, which it has moved away or deleted", site.path);
            if self.loses_its_rows(&site.key) && !self.may_be_refilled(&site.key) {
                let cause = format!("{cause}, so their rows would be missing; put the files back");
                self.refuse_unless_forced(cause, Remedy::Mended);
            } else {
                self.warnings.push(cause);
            }
        }
    }

    /// Refuses if the steps that read the current file and then moved it are to be done again.
    pub(super) fn check_moved_item(&mut self, site: &Site, path: &Path) {
        let is_undone = |key: &&StepKey| {
            verdict_of(self.before, key).is_some_and(|verdict| verdict.outcome == Outcome::Succeeded)
                && !self.is_finished(key)
                && self.clean_up_around(key).is_none()
        };
        if let Some(mover) = self.mover(site, path).filter(is_undone).filter(|_| !self.is_skipping(&site.key)) {
            let (name, path) = (&self.before.footprints[mover].name, path.display());
            let cause = format!("the work on {path} must be redone, but `{name}` has taken the file away; put it back");
            self.problems.push(Problem::refusal(cause, [Remedy::Mended, Remedy::SkipItem]));
        }
    }

    fn mover(&self, site: &Site, path: &Path) -> Option<&StepKey> {
        let resource = self.facts.inputs.file_resource(path);
        let mut steps = site.key.descendants(&self.before.footprints);
        steps.find(|(_, footprint)| footprint.alters.contains(&resource)).map(|(key, _)| key)
    }

    /// Whether what the loop loaded was rolled back, or is in a table that has been or will be emptied.
    fn loses_its_rows(&self, key: &StepKey) -> bool {
        let before = self.before;
        let is_rolled_back = |key: StepKey| {
            self.tree.get(&key).is_some_and(|site| site.owns_transaction())
                && verdict_of(before, &key).is_none_or(|verdict| verdict.outcome == Outcome::Failed)
        };
        let outside = before.footprints.iter().filter(|(other, _)| !other.is_within(key) && !self.is_finished(other));
        let mut emptied = outside.flat_map(|(_, footprint)| &footprint.empties);
        key.ancestors().chain([key.clone()]).any(is_rolled_back)
            || before.uncommitted.values().any(|undone| undone.contains_key(key))
            || emptied.any(|table| within(key, &before.footprints).any(|(_, step)| step.writes.contains(table)))
    }

    /// Whether a step that is redone before the loop may bring the files again.
    fn may_be_refilled(&self, key: &StepKey) -> bool {
        self.tree.sites().filter(|site| !self.is_finished(&site.key)).any(|site| {
            self.before.footprints.get(&site.key).is_some_and(|footprint| {
                footprint.ran_until.is_some() || footprint.writes.iter().any(|name| name.starts_with(FILE_RESOURCE))
            }) && self.tree.leads_to(site, key)
        })
    }
}
