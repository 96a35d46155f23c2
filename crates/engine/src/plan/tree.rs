//! Every step that a saved run may know of: the package's own, and the handlers and child packages that it entered.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use piton_checkpoint::{RunState, StepKey};
use piton_model::{Diagnostic, Task};

use crate::context::{RunFacts, Site};
use crate::library::Library;

pub struct Tree {
    /// Each stands after its container, and after the steps that it waits for.
    sites: Vec<Arc<Site>>,
    places: HashMap<StepKey, usize>,
    children: HashMap<StepKey, Vec<usize>>,
}

impl Tree {
    pub fn new(root: &Arc<Site>, state: &RunState, facts: &RunFacts, library: &Library) -> Self {
        let mut tree = Self { sites: Vec::new(), places: HashMap::new(), children: HashMap::new() };
        let mut pending = vec![root.clone()];
        while let Some(site) = pending.pop() {
            let (opening, closing): (Vec<_>, Vec<_>) =
                tree.handlers_met(&site, state).into_iter().partition(|handler| !handler.is_closing_handler());
            let called = called_packages(root, &site, state, facts, library);
            pending.extend([opening, in_running_order(site.members()), called, closing].into_iter().flatten().rev());
            site.key
                .parent()
                .into_iter()
                .for_each(|parent| tree.children.entry(parent).or_default().push(tree.sites.len()));
            tree.places.insert(site.key.clone(), tree.sites.len());
            tree.sites.push(site);
        }
        tree
    }

    pub fn sites(&self) -> impl DoubleEndedIterator<Item = &Arc<Site>> {
        self.sites.iter()
    }

    pub fn get(&self, key: &StepKey) -> Option<&Arc<Site>> {
        self.places.get(key).map(|&place| &self.sites[place])
    }

    /// Its steps, its child package and the handlers of its events.
    pub fn children(&self, key: &StepKey) -> impl Iterator<Item = &Arc<Site>> + use<'_> {
        self.children.get(key).into_iter().flatten().map(|&place| &self.sites[place])
    }

    /// The steps of its own container that wait for it, directly or not.
    pub fn downstream(&self, site: &Site) -> Vec<&Arc<Site>> {
        let mut reached = BTreeSet::from([site.step.id.as_str()]);
        let siblings = site.key.parent().into_iter().flat_map(|parent| self.children(&parent));
        siblings
            .filter(|sibling| {
                sibling.incoming.iter().any(|(_, from)| reached.contains(from.id.as_str()))
                    && reached.insert(&sibling.step.id)
            })
            .collect()
    }

    /// Whether redoing `site` redoes the step `later` too.
    pub fn leads_to(&self, site: &Site, later: &StepKey) -> bool {
        let outwards = site.key.ancestors().filter_map(|key| self.get(&key)).map(AsRef::as_ref);
        std::iter::once(site).chain(outwards).any(|above| match above.key.parent() {
            Some(source) if above.is_handler() => {
                !above.is_closing_handler() && later.is_within(&source) && !later.is_within(&above.key)
            }
            _ => self.downstream(above).iter().any(|next| later.is_within(&next.key)),
        })
    }

    /// The steps that a name or a path may stand for, of which there is at least one.
    pub fn find(&self, wanted: &str) -> Result<Vec<&Arc<Site>>, Diagnostic> {
        let steps = || self.sites.iter().filter(|site| !site.key.is_root());
        let path = wanted.trim_start_matches('\\');
        let tail = format!("\\{}", path.to_lowercase());
        let tests: [&dyn Fn(&Site) -> bool; 4] = [
            &|site| site.path == path,
            &|site| site.step.name == wanted,
            &|site| path.strip_prefix("Package\\") == Some(&site.path),
            &|site| format!("\\{}", site.path.to_lowercase()).ends_with(&tail),
        ];
        let mut matches = tests.iter().map(|test| steps().filter(|site| test(site)).collect::<Vec<_>>());
        matches.find(|found| !found.is_empty()).ok_or_else(|| {
            Diagnostic::new(format!("there is no step `{wanted}`"))
                .suggest(wanted, steps().map(|site| site.step.name.as_str()))
        })
    }

    /// The handlers that have run for this step's events.
    fn handlers_met(&self, source: &Arc<Site>, state: &RunState) -> Vec<Arc<Site>> {
        let above = source.key.ancestors().filter_map(|key| self.get(&key));
        let owners = std::iter::once(source).chain(above);
        owners
            .flat_map(|owner| owner.step.handlers.iter().map(move |handler| (owner, handler)))
            .filter(|(_, handler)| {
                let key = source.key.child(&handler.body.id);
                state.steps.contains_key(&key) || state.footprints.contains_key(&key)
            })
            .map(|(owner, handler)| source.handler(owner, handler, ""))
            .collect()
    }
}

/// One that no longer loads is left out, so that its finished steps count as removed.
fn called_packages(
    root: &Site,
    site: &Arc<Site>,
    state: &RunState,
    facts: &RunFacts,
    library: &Library,
) -> Vec<Arc<Site>> {
    if !matches!(site.step.task(), Some(Task::Package(_))) {
        return Vec::new();
    }
    let called = site.key.descendants(&state.footprints).filter(|(key, _)| key.parent().as_ref() == Some(&site.key));
    let children = called.filter_map(|(key, footprint)| {
        let child = library.child(&root.folder().join(footprint.package.as_ref()?), site, facts, state).ok()?;
        Some(if key.as_str().starts_with(child.key.as_str()) { child.keyed(key.clone()) } else { child })
    });
    children.collect()
}

fn in_running_order(members: Vec<Arc<Site>>) -> Vec<Arc<Site>> {
    let mut waiting: Vec<_> = members.iter().map(|member| member.incoming.len()).collect();
    let mut ready: BTreeSet<_> = (0..members.len()).filter(|&index| waiting[index] == 0).collect();
    let mut ordered = Vec::new();
    while let Some(index) = ready.pop_first() {
        for (constraint, _) in &members[index].outgoing {
            waiting[constraint.to] -= 1;
            ready.extend((waiting[constraint.to] == 0).then_some(constraint.to));
        }
        ordered.push(members[index].clone());
    }
    ordered
}
