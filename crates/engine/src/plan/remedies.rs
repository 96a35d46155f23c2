//! Finds the step from which work can be redone without doubling it.

use std::collections::BTreeSet;

use piton_checkpoint::{RunState, StepKey};

use super::{Planner, Tree, verdict_of, within};
use crate::Remedy;
use crate::context::{FILE_RESOURCE, Site};
use crate::control::{Attempt, Frame};

/// The ways to load what a flow has `written` from the first row.
pub fn ways_to_reload(attempt: &Attempt, frame: &Frame, written: &BTreeSet<String>) -> Vec<Remedy> {
    let (site, root) = (frame.site, frame.chain().last().unwrap_or(frame).site);
    if written.iter().all(|resource| resource.starts_with(FILE_RESOURCE)) {
        return vec![Remedy::Mended];
    }
    let emptying = attempt.ledger.read(|state| {
        let tree = Tree::new(root, state, attempt.facts, attempt.library);
        first_emptying(&tree, state, &site.key, written.iter()).map(|site| Remedy::From(site.path.clone()))
    });
    emptying.into_iter().chain([Remedy::Reload(site.path.clone())]).collect()
}

/// The step to start from, so that each of `tables` that is emptied before `key` is emptied again.
fn first_emptying<'t, 'n>(
    tree: &'t Tree,
    state: &RunState,
    key: &StepKey,
    tables: impl Iterator<Item = &'n String>,
) -> Option<&'t Site> {
    let mut tables: BTreeSet<_> = tables.collect();
    let mut first = None;
    for site in tree.sites().rev().filter(|site| verdict_of(state, &site.key).is_some()) {
        let Some(footprint) = state.footprints.get(&site.key) else { continue };
        if footprint.empties.iter().any(|table| tables.contains(table)) && tree.leads_to(site, key) {
            tables.retain(|table| !footprint.empties.contains(*table));
            first = Some(site);
        }
    }
    let first = first?;
    let unit = first
        .key
        .ancestors()
        .filter_map(|above| tree.get(&above))
        .filter(|above| above.owns_transaction() && verdict_of(state, &above.key).is_some());
    Some(unit.last().unwrap_or(first))
}

impl Planner<'_> {
    /// The `--from` that redoes all the work of a step, that of earlier iterations too.
    pub(super) fn redoing(&self, key: &StepKey) -> Remedy {
        self.redoing_from(&self.advanced_loop_above(key).unwrap_or_else(|| key.clone()))
    }

    /// The `--from` for `start`, or for an earlier step that empties the tables which it has filled.
    pub(super) fn redoing_from(&self, start: &StepKey) -> Remedy {
        let footprints = || within(start, &self.before.footprints).map(|(_, footprint)| footprint);
        let clean_ups = self.clean_ups_that_ran().map(|(_, footprint)| footprint);
        let emptied: BTreeSet<_> = footprints().chain(clean_ups).flat_map(|footprint| &footprint.empties).collect();
        let filled = footprints().flat_map(|footprint| &footprint.writes).filter(|table| !emptied.contains(table));
        let site = first_emptying(self.tree, &self.state, start, filled).or(self.tree.get(start).map(AsRef::as_ref));
        match site.filter(|site| !site.key.is_root()) {
            Some(site) => Remedy::From(site.path.clone()),
            None => Remedy::Fresh,
        }
    }
}
