//! What the steps that may yet run make use of.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use piton_checkpoint::StepKey;
use piton_model::{Step, StepKind};

use super::Planner;
use super::failures::has_held;
use crate::context::Site;
use crate::definition;
use crate::tasks::database_connections;

/// Of one step and its handlers.
pub(super) struct Need {
    pub step: StepKey,
    /// The loop in whose next iteration it runs, if it does not run before then.
    pub waits_for: Option<StepKey>,
    pub connections: BTreeSet<&'static str>,
    sites: Vec<Arc<Site>>,
    /// All their settings, in lower case. Most plans never ask.
    text: OnceCell<String>,
}

impl Planner<'_> {
    pub(super) fn needs(&self) -> Vec<Need> {
        let mut needs = Vec::new();
        let (mut pending, mut open_loops) = (HashSet::new(), Vec::new());
        for site in self.tree.sites() {
            let parent = site.key.parent().unwrap_or_default();
            let may_hold = |from: &Step| {
                let source = parent.child(&from.id);
                // A kill can come between a step's verdict and the choice of its branches.
                let is_undecided = self.state.steps.get(&source).is_some_and(|record| record.settled.is_none());
                pending.contains(&source) || is_undecided || has_held(&self.state, from, site)
            };
            let may_be_released = site.incoming.iter().all(|(_, from)| may_hold(from))
                || site.incoming.iter().any(|(constraint, from)| constraint.condition.suffices && may_hold(from));
            let is_open = site.key.is_root() || pending.contains(&parent) || site.is_closing_handler();
            if is_open && may_be_released && !self.is_finished(&site.key) {
                pending.insert(site.key.clone());
                if matches!(site.step.kind, StepKind::Container { repeat: Some(_), .. }) {
                    open_loops.push(&site.key);
                }
                needs.push(Need::of(site, None));
            } else if let Some(&repeating) = open_loops.iter().rfind(|above| site.key.is_below(above)) {
                needs.push(Need::of(site, Some(repeating.clone())));
            }
        }
        needs
    }

    /// Whether the step's loop runs `builder` again before it.
    pub(super) fn is_met_anew(&self, need: &Need, builder: &Site) -> bool {
        need.waits_for.as_ref().is_some_and(|repeating| builder.key.is_below(repeating))
            && (builder.key.is_within(&need.step) || self.tree.leads_to(builder, &need.step))
    }
}

impl Need {
    fn of(site: &Arc<Site>, waits_for: Option<StepKey>) -> Self {
        let mut sites = vec![site.clone()];
        let mut handlers: Vec<_> = site.own_handlers().collect();
        while let Some(step) = handlers.pop() {
            handlers.extend(step.members());
            sites.push(step);
        }
        let connections = sites.iter().filter_map(|site| site.step.task()).flat_map(database_connections).collect();
        Need { step: site.key.clone(), waits_for, connections, sites, text: OnceCell::new() }
    }

    /// `name` is in lower case.
    pub fn mentions(&self, name: &str) -> bool {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let text = self.text.get_or_init(|| self.sites.iter().map(|site| Self::settings(site)).collect());
        text.match_indices(name).any(|(at, _)| !text[at + name.len()..].starts_with(is_in_word))
    }

    fn settings(site: &Site) -> String {
        let variables =
            site.step.variables.iter().filter_map(|variable| match (&variable.expression, &variable.value) {
                (Some(expression), _) => Some(expression.text.clone()),
                (_, value) => value.as_ref().map(ToString::to_string),
            });
        let connections =
            site.is_package().then(|| serde_json::to_string(&site.package.connections).unwrap_or_default());
        let texts = definition::describe(site).values().cloned().chain(variables).chain(connections);
        texts.map(|text| text.to_lowercase() + "\n").collect()
    }
}
