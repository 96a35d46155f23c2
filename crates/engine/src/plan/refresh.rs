//! Finished steps that run again without their successors: for what they left in memory, or because they always do.

use std::collections::{BTreeSet, HashSet};

use piton_checkpoint::{Content, Items, Outcome, StepKey};
use piton_model::StepKind;

use super::failures::has_held;
use super::{Action, Planner, ancestors, finished_iterations, verdict_of, within};
use crate::context::Site;
use crate::definition;
use crate::tasks::database_connections;

/// What the steps that may yet run make use of.
#[derive(Default)]
struct Needs {
    connections: BTreeSet<&'static str>,
    /// All their settings, in lower case.
    text: String,
}

impl Planner<'_> {
    pub(super) fn refresh(&mut self) {
        if self.is_finished(&StepKey::ROOT) {
            return;
        }
        for site in self.tree.sites().filter(|site| site.step.options.always) {
            if self.can_refresh(site) {
                self.run_again(site, "it runs on every attempt");
            }
        }
        let mut met = HashSet::new();
        // A step that runs again has needs of its own.
        loop {
            let (needs, known) = (self.needs(), met.len());
            self.rebuild_sessions(&needs, &mut met);
            self.reproduce_secrets(&needs, &mut met);
            if met.len() == known {
                return;
            }
        }
    }

    fn rebuild_sessions(&mut self, needs: &Needs, met: &mut HashSet<StepKey>) {
        for site in self.tree.sites() {
            let Some(footprint) = self.state.footprints.get(&site.key) else { continue };
            let Some(connection) = footprint.session.clone().filter(|name| needs.connections.contains(name.as_str()))
            else {
                continue;
            };
            let tables = &footprint.session_tables;
            let is_needed = tables.is_empty() || tables.iter().any(|table| needs.text.contains(table));
            let is_lost = footprint.session_is_lost;
            // The next iteration builds its own.
            let is_past = self.is_finished(&site.key)
                || self.is_enclosed(&site.key)
                || is_lost && self.advanced_loop_above(&site.key).is_some();
            if !is_needed || !is_past || !met.insert(site.key.clone()) {
                continue;
            }
            let state = format!("temporary tables or settings on `{connection}`");
            if !is_lost && self.can_refresh(site) {
                self.run_again(site, &format!("it built {state}, which later steps need"));
            } else {
                let cause = format!(
                    "`{}` built {state}, which are gone, and running it again would repeat other work",
                    site.path
                );
                self.refuse_unless_forced(cause, self.redoing(&site.key));
            }
        }
    }

    fn reproduce_secrets(&mut self, needs: &Needs, met: &mut HashSet<StepKey>) {
        let lost = self.state.variables.iter().filter_map(|(variable, record)| {
            let last = record.writes.last()?;
            let is_needed = needs.text.contains(&variable.name.to_lowercase());
            // A child package's parameters are computed anew on each attempt.
            let is_lost =
                last.content == Some(Content::Secret { content: None }) && !variable.namespace.starts_with('$');
            // A loop that goes on maps its row again.
            let looping = self.state.steps.get(&last.by).and_then(|record| record.looping.as_ref());
            let is_mapped = looping.is_some_and(|looping| matches!(looping.items, Items::SecretRows { .. }))
                && !self.is_finished(&last.by);
            (is_lost && is_needed && !is_mapped).then(|| (variable.name.clone(), last.by.clone()))
        });
        for (variable, key) in lost.collect::<Vec<_>>() {
            let Some(site) = self.tree.get(&key).filter(|_| self.has_kept_work(&key) && met.insert(key.clone())) else {
                continue;
            };
            let acts = self.state.footprints.get(&key).is_some_and(|footprint| footprint.acts);
            if !site.has_members() && (!acts || site.step.options.repeatable) && self.can_refresh(site) {
                self.run_again(site, &format!("it produced `{variable}`, which is sensitive and was not kept"));
            } else {
                let cause = format!(
                    "`{}` produced `{variable}`, which is sensitive and was not kept, and running it again would repeat other work",
                    site.label()
                );
                self.refuse_unless_forced(cause, self.redoing(&key));
            }
        }
    }

    /// Whether it has succeeded, and no loop, transaction or failure has closed around it.
    fn can_refresh(&self, site: &Site) -> bool {
        let is_closed = |key: &StepKey| {
            verdict_of(&self.state, key).is_some_and(|verdict| {
                let is_whole = self.tree.get(key).is_none_or(|site| site.owns_transaction() || !site.has_members());
                verdict.outcome == Outcome::Failed || is_whole || finished_iterations(&self.state, key) > 0
            })
        };
        verdict_of(&self.state, &site.key).is_some_and(|verdict| verdict.outcome != Outcome::Failed)
            && !matches!(self.decided.get(&site.key), Some((Action::Done, _)))
            && !ancestors(&site.key).any(|above| is_closed(&above) || self.is_committing(&above))
    }

    fn run_again(&mut self, site: &Site, reason: &str) {
        let key = &site.key;
        let ticket = verdict_of(&self.state, key).map_or(0, |verdict| verdict.ticket);
        let before = self.before;
        let footprints = within(key, &before.footprints).map(|(_, footprint)| footprint);
        for table in footprints.filter(|footprint| footprint.session.is_none()).flat_map(|footprint| &footprint.empties)
        {
            let is_later = |other: &StepKey| {
                !other.is_within(key) && verdict_of(before, other).is_none_or(|verdict| verdict.ticket > ticket)
            };
            self.protect(table, &format!("`{}` runs again and empties {table}", site.path), is_later);
        }
        key.remove_descendants(&mut self.state.steps);
        // The branches stay as they were chosen.
        for key in ancestors(key).chain([key.clone()]) {
            self.state.steps.entry(key).and_modify(|record| record.verdict = None);
        }
        self.state.steps.entry(key.clone()).and_modify(|record| record.looping = None);
        let writes = self.state.variables.values_mut().flat_map(|variable| &mut variable.writes);
        writes.filter(|write| write.by.is_within(key)).for_each(|write| write.content = None);
        self.decide(key, Action::Redo, reason);
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        let (mut pending, mut repeating) = (HashSet::new(), HashSet::new());
        for site in self.tree.sites() {
            let parent = site.key.parent().unwrap_or_default();
            let may_hold = |from: &piton_model::Step| {
                let source = parent.child(&from.id);
                // A kill can come between a step's verdict and the choice of its branches.
                let is_undecided = self.state.steps.get(&source).is_some_and(|record| record.settled.is_none());
                pending.contains(&source) || is_undecided || has_held(&self.state, from, site)
            };
            let may_be_released = site.incoming.iter().all(|(_, from)| may_hold(from))
                || site.incoming.iter().any(|(constraint, from)| constraint.condition.suffices && may_hold(from));
            let is_repeated = repeating.contains(&parent);
            let is_open = site.key.is_root() || pending.contains(&parent) || site.is_closing_handler();
            if is_repeated || (is_open && may_be_released && !self.is_finished(&site.key)) {
                pending.insert(site.key.clone());
                if is_repeated || matches!(site.step.kind, StepKind::Container { repeat: Some(_), .. }) {
                    repeating.insert(site.key.clone());
                }
                needs.add(site);
                let mut handlers: Vec<_> = site.own_handlers().collect();
                while let Some(step) = handlers.pop() {
                    needs.add(&step);
                    handlers.extend(step.members());
                }
            }
        }
        needs
    }
}

impl Needs {
    fn add(&mut self, site: &Site) {
        self.connections.extend(site.step.task().map(database_connections).unwrap_or_default());
        let variables =
            site.step.variables.iter().filter_map(|variable| match (&variable.expression, &variable.value) {
                (Some(expression), _) => Some(expression.text.clone()),
                (_, value) => value.as_ref().map(ToString::to_string),
            });
        let connections =
            site.is_package().then(|| serde_json::to_string(&site.package.connections).unwrap_or_default());
        for text in definition::describe(site).into_values().chain(variables).chain(connections) {
            self.text.push_str(&text.to_lowercase());
            self.text.push('\n');
        }
    }
}
