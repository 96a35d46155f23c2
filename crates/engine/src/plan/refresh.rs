//! Finished steps that run again without their successors: for what they left in memory, or because they always do.

use std::collections::HashSet;

use piton_checkpoint::{Content, Items, Outcome, StepKey};

use super::needs::Need;
use super::{Action, Planner, finished_iterations, verdict_of, within};
use crate::context::Site;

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

    fn rebuild_sessions(&mut self, needs: &[Need], met: &mut HashSet<StepKey>) {
        for site in self.tree.sites() {
            let Some(footprint) = self.state.footprints.get(&site.key) else { continue };
            let Some(connection) = footprint.session.clone() else { continue };
            let (tables, is_lost) = (&footprint.session_tables, footprint.session_is_lost);
            let needs = || needs.iter().filter(|need| is_lost || !self.is_met_anew(need, site));
            let is_needed = needs().any(|need| need.connections.contains(connection.as_str()))
                && (tables.is_empty() || needs().any(|need| tables.iter().any(|table| need.mentions(table))));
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

    fn reproduce_secrets(&mut self, needs: &[Need], met: &mut HashSet<StepKey>) {
        let lost = self.state.variables.iter().filter_map(|(variable, record)| {
            let last = record.writes.last()?;
            let is_needed = needs.iter().any(|need| need.mentions(&variable.name.to_lowercase()));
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
            && !self.holders(&site.key).iter().any(|above| is_closed(above) || self.is_committing(above))
    }

    /// The steps above it that must be open for it to run. One that is still in its closing handlers need not be.
    fn holders(&self, key: &StepKey) -> Vec<StepKey> {
        let below = std::iter::once(key.clone()).chain(key.ancestors());
        let is_closing = |below: &StepKey, above: &StepKey| {
            self.tree.get(below).is_some_and(|site| site.is_closing_handler())
                && self.state.steps.get(above).is_some_and(|record| record.settled.is_none())
        };
        below.zip(key.ancestors()).filter(|(below, above)| !is_closing(below, above)).map(|(_, above)| above).collect()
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
        for key in self.holders(key).into_iter().chain([key.clone()]) {
            self.state.steps.entry(key).and_modify(|record| record.verdict = None);
        }
        self.state.steps.entry(key.clone()).and_modify(|record| record.looping = None);
        let writes = self.state.variables.values_mut().flat_map(|variable| &mut variable.writes);
        writes.filter(|write| write.by.is_within(key)).for_each(|write| write.content = None);
        self.decide(key, Action::Redo, reason);
    }
}
