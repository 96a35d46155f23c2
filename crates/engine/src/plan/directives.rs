//! `--done`, `--from` and `--skip-item`.

use std::sync::Arc;

use piton_checkpoint::{Change, Outcome, RunState, Settled, StepKey, Verdict};
use piton_model::{Diagnostic, HandlerEvent, RequiredResult};

use super::{Action, Planner, finished_iterations, give_up_loads, verdict_of, within};
use crate::Problem;
use crate::context::Site;
use crate::tasks::database_connections;

impl<'a> Planner<'a> {
    pub(super) fn take_as_done(&mut self) {
        for name in &self.directives.done {
            let Some(site) = self.named("--done", name) else { continue };
            let key = &site.key;
            if verdict_of(&self.state, key).is_some_and(|verdict| verdict.outcome != Outcome::Failed) {
                continue;
            }
            let still_holds = |to: &str| {
                site.outgoing.iter().any(|(constraint, step)| {
                    step.id == to && constraint.condition.result == RequiredResult::Completion
                })
            };
            let settled = self.state.steps.get(key).and_then(|record| record.settled.clone()).map(|mut settled| {
                settled.branches.retain(|branch| still_holds(&branch.to));
                Settled { verdict: None, ..settled }
            });
            for handler in self.tree.children(key) {
                if matches!(handler.event(), Some(HandlerEvent::OnError | HandlerEvent::OnTaskFailed)) {
                    self.clean_ups.insert(handler.key.clone());
                    self.forget(&handler.key, "its step is taken as done");
                }
            }
            // Only the step that ends a hand-written transaction is ever in doubt inside it.
            if self.state.steps.get(key).and_then(|record| record.started.as_ref()).is_some_and(|started| started.asks)
            {
                for connection in site.step.task().map(database_connections).unwrap_or_default() {
                    self.state.uncommitted.remove(connection);
                }
            }
            self.done.push(site);
            self.finish_as_done(site);
            self.state.steps.entry(key.clone()).and_modify(|record| record.settled = settled);
        }
    }

    fn finish_as_done(&mut self, site: &Site) {
        self.discarded.extend(give_up_loads(&mut self.state, &site.key, true));
        self.finish(site, Outcome::Succeeded);
        self.decide(&site.key, Action::Done, "--done names it; the variables that it would have set keep their values");
    }

    pub(super) fn redo_from(&mut self) {
        let mut named: Vec<_> = self.directives.from.iter().filter_map(|name| self.named("--from", name)).collect();
        // Another `--from` may reopen what holds it.
        named.sort_by_key(|site| self.closed_around(site).is_some());
        for site in named {
            if let Some(whole) = self.closed_around(site) {
                let (path, label) = (&site.path, whole.label());
                let cause = format!("`{path}` lies in `{label}`, which has finished and can only be redone whole");
                self.problems.push(Problem::refusal(cause, [self.redoing_from(&whole.key)]));
                continue;
            }
            for later in self.reopen_around(site) {
                self.forget(&later, &format!("it comes after `{}`", site.path));
            }
            self.forget(&site.key, "--from names it");
        }
    }

    /// The outermost finished loop or transaction that holds the step.
    fn closed_around(&self, site: &Site) -> Option<&'a Arc<Site>> {
        let is_closed = |above: &&Arc<Site>| {
            let looping = self.state.steps.get(&above.key).and_then(|record| record.looping.as_ref());
            let is_past = looping.is_some_and(|looping| !looping.inside && looping.finished > 0);
            let is_its_own_handler = site.key.is_below(&above.key)
                && self
                    .tree
                    .children(&above.key)
                    .any(|child| child.is_closing_handler() && site.key.is_within(&child.key));
            self.is_finished(&above.key) && (is_past || above.owns_transaction()) && !is_its_own_handler
        };
        site.key.ancestors().filter_map(|key| self.tree.get(&key)).filter(is_closed).last()
    }

    /// Applies `--done` and `--skip-item` again where a restart of what holds their steps has taken them back.
    pub(super) fn uphold_decisions(&mut self) {
        for site in self.done.clone() {
            if !self.is_finished(&site.key) && self.keeps_its_item("--done", &site.key) {
                self.finish_as_done(site);
            }
        }
        for site in self.skipping.clone() {
            if self.keeps_its_item("--skip-item", &site.key) {
                self.skip_rest_of_iteration(site);
                let (path, item) = (&site.path, finished_iterations(&self.state, &site.key) + 1);
                self.warnings
                    .push(format!("`{path}` skips the rest of item {item}; what was done for it is not undone"));
            }
        }
    }

    /// A decision about one item cannot be kept if its loop starts over.
    fn keeps_its_item(&mut self, option: &str, key: &StepKey) -> bool {
        let has_place = |state: &RunState, key: &StepKey| state.steps.get(key).is_some_and(|own| own.looping.is_some());
        let own = self.is_skipping(key).then(|| key.clone());
        let restarted =
            key.ancestors().chain(own).find(|above| has_place(self.before, above) && !has_place(&self.state, above));
        let Some(site) = restarted.and_then(|key| self.tree.get(&key)) else { return true };
        let why = std::iter::once(site.key.clone()).chain(site.key.ancestors()).find_map(|key| self.decided.get(&key));
        let why = why.map(|(_, reason)| format!(" ({reason})")).unwrap_or_default();
        let cause = format!("`{}` starts again from its first item{why}, so no single item can be left out", site.path);
        let help = "fix the item or remove it from the loop's input, and resume without this option";
        self.problems.push(Problem::bad_argument(Diagnostic::new(cause).help(help).context(option)));
        false
    }

    pub(super) fn is_skipping(&self, key: &StepKey) -> bool {
        self.skipping.iter().any(|site| site.key == *key)
    }

    pub(super) fn skip_item(&mut self) {
        if !self.directives.skip_item {
            return;
        }
        let open = self.state.steps.iter().filter(|(key, record)| {
            record.looping.as_ref().is_some_and(|looping| looping.inside)
                && record.verdict.is_none()
                && !self.is_enclosed(key)
        });
        let mut loops: Vec<_> = open.filter_map(|(key, _)| self.tree.get(key)).collect();
        let has_failed = |site: &&Arc<Site>| verdict_of(self.before, &site.key).is_some();
        if loops.iter().any(has_failed) {
            loops.retain(has_failed);
        }
        let innermost: Vec<_> =
            loops.iter().filter(|outer| !loops.iter().any(|inner| inner.key.is_below(&outer.key))).collect();
        let cause = match innermost.as_slice() {
            [] => "no loop was stopped inside an item".to_owned(),
            [one, other, ..] if !has_failed(one) => {
                format!("both `{}` and `{}` were stopped inside an item", one.path, other.path)
            }
            loops => {
                self.skipping = loops.iter().map(|site| **site).collect();
                return loops.iter().for_each(|site| self.skip_rest_of_iteration(site));
            }
        };
        self.problems.push(Problem::bad_argument(Diagnostic::new(cause).context("--skip-item")));
    }

    fn skip_rest_of_iteration(&mut self, site: &Site) {
        for member in self.tree.children(&site.key).filter(|child| !child.is_handler()) {
            if !self.is_finished(&member.key) {
                self.discarded.extend(give_up_loads(&mut self.state, &member.key, true));
                self.state.forget(&member.key);
                self.finish(member, Outcome::Skipped);
                self.decide(&member.key, Action::Done, "--skip-item leaves it out for this item");
            }
        }
    }

    fn finish(&mut self, site: &Site, outcome: Outcome) {
        // What it would have done no longer matters, so it may have been edited.
        if self.advanced_loop_above(&site.key).is_none() {
            for key in within(&site.key, &self.before.footprints).map(|(key, _)| key) {
                if verdict_of(&self.state, key).is_none_or(|verdict| verdict.outcome == Outcome::Failed) {
                    self.state.footprints.entry(key.clone()).and_modify(|footprint| {
                        footprint.definition.clear();
                        footprint.inputs.clear();
                    });
                }
            }
        }
        let verdict = Verdict { outcome, ticket: self.state.ticket.saturating_add(1), ..Verdict::default() };
        self.state.apply(Change::Finished { step: site.key.clone(), name: site.path.clone(), verdict });
    }

    fn named(&mut self, option: &str, name: &str) -> Option<&'a Arc<Site>> {
        let found = self.tree.find(name).and_then(|found| match found.as_slice() {
            [one, other, ..] if one.path != other.path => {
                Err(Diagnostic::new(format!("several steps are called `{name}`"))
                    .help(format!("name one by its path, such as '{}' or '{}'", one.path, other.path)))
            }
            // The handlers of one event share a path.
            _ => Ok(found
                .into_iter()
                .min_by_key(|site| verdict_of(self.before, &site.key).is_some_and(|verdict| !verdict.ends_attempt))),
        });
        found.map_err(|problem| self.problems.push(Problem::bad_argument(problem.context(option)))).ok().flatten()
    }
}
