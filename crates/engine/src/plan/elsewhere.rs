//! A checkpoint in a database travels to other machines and folders, which may have other inputs.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use piton_checkpoint::{Outcome, RunState, StepKey};
use piton_model::{Enumerator, Loop, StepKind};
use xxhash_rust::xxh3::xxh3_64;

use super::{Planner, verdict_of};
use crate::context::{FILE_RESOURCE, Site, View};
use crate::control::file_list::Listing;

const SAMPLED_BYTES: u64 = 256 << 10;

impl Planner<'_> {
    /// `earlier` is the package's file in the last attempt.
    pub(super) fn check_inputs_after_move(&mut self, earlier: &Path) {
        for site in self.tree.sites() {
            let Some(fault) = self.other_input(site, earlier) else { continue };
            self.refuse_unless_forced(ran_elsewhere(site, &fault), self.redoing(&site.key));
        }
    }

    pub(super) fn has_succeeded(&self, key: &StepKey) -> bool {
        verdict_of(&self.state, key).map_or_else(|| self.is_enclosed(key), |own| own.outcome != Outcome::Failed)
    }

    /// Two folders that each have the package and inputs of their own are two packages.
    fn other_input(&self, site: &Site, earlier: &Path) -> Option<String> {
        let there = earlier.parent().filter(|_| self.has_succeeded(&site.key) && earlier.is_file())?;
        let here = self.tree.get(&StepKey::ROOT)?.folder();
        let mut read = read_beside_package(&self.view(site), &self.state).into_iter();
        let file = read.find(|file| differs(&sample(&there.join(file)), &here.join(file)))?;
        Some(format!(
            "{}, which it read, is not the same as {}",
            there.join(&file).display(),
            here.join(file).display()
        ))
    }
}

pub(super) fn ran_elsewhere(site: &Site, fault: &str) -> String {
    format!("`{}` ran on another machine or in another folder, and {fault}", site.label())
}

/// What a finished flow has read, or a file loop's pattern, from the main package's folder and relative to it.
pub fn read_beside_package(view: &View, state: &RunState) -> Vec<PathBuf> {
    let mut names = verdict_of(state, &view.site.key).map(|verdict| verdict.files.clone()).unwrap_or_default();
    names.retain(|name| state.footprints.values().all(|footprint| !footprint.writes.contains(name)));
    if let StepKind::Container { repeat: Some(repeat), .. } = &view.site.step.kind
        && let Loop::Foreach { items: Enumerator::Files(files), .. } = &**repeat
        && let Ok(listing) = Listing::new(files, view)
    {
        names.push(view.facts.inputs.file_resource(&listing.folder.join(&listing.pattern)));
    }
    names.iter().filter_map(|name| name.strip_prefix(FILE_RESOURCE)?.strip_prefix("./").map(PathBuf::from)).collect()
}

/// The length and the beginning of a file, or of those that a pattern matches. Empty if there is none.
pub fn sample(path: &Path) -> String {
    let of_file = |path: &Path| {
        let length = path.metadata().ok().filter(|found| found.is_file())?.len();
        let mut beginning = Vec::new();
        File::open(path).ok()?.take(SAMPLED_BYTES).read_to_end(&mut beginning).ok()?;
        Some(format!("{length} {:016x}", xxh3_64(&beginning)))
    };
    let of_pattern = || {
        let (folder, pattern) = (path.parent()?, path.file_name()?.to_string_lossy());
        let files = Listing::flat(folder.to_owned(), &pattern, true).list().ok()?;
        let first = &files.first()?.path;
        Some(format!("{} from {}", files.len(), of_file(&folder.join(first))?))
    };
    of_file(path).or_else(of_pattern).unwrap_or_default()
}

/// An input that is missing tells nothing.
pub fn differs(then: &str, path: &Path) -> bool {
    let now = sample(path);
    !now.is_empty() && now != then
}
