//! `--done`, `--from` and `--skip-item`.

use std::sync::Arc;

use piton_checkpoint::{Change, Outcome, Settled, StepKey, Verdict};
use piton_model::{Diagnostic, HandlerEvent, RequiredResult};

use super::{Action, Planner, ancestors, finished_iterations, give_up_loads, verdict_of};
use crate::context::Site;
use crate::{Problem, Remedy};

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
            self.discarded.extend(give_up_loads(&mut self.state, key, true));
            self.finish(site, Outcome::Succeeded);
            self.state.steps.entry(key.clone()).and_modify(|record| record.settled = settled);
            self.decide(key, Action::Done, "--done names it; the variables that it would have set keep their values");
        }
    }

    pub(super) fn redo_from(&mut self) {
        for name in &self.directives.from {
            let Some(site) = self.named("--from", name) else { continue };
            let is_past = |above: &StepKey| {
                let looping = self.state.steps.get(above).and_then(|record| record.looping.as_ref());
                self.is_finished(above) && looping.is_some_and(|looping| !looping.inside && looping.finished > 0)
            };
            let is_committed = |above: &StepKey| {
                self.is_finished(above) && self.tree.get(above).is_some_and(|site| site.owns_transaction())
            };
            let whole = ancestors(&site.key).filter(|above| is_past(above) || is_committed(above)).last();
            if let Some(whole) = whole.and_then(|key| self.tree.get(&key)).filter(|_| !site.is_closing_handler()) {
                let cause = format!(
                    "`{}` lies in `{}`, which has finished and can only be redone whole",
                    site.path,
                    whole.label()
                );
                let remedy = if whole.key.is_root() { Remedy::Fresh } else { Remedy::From(whole.path.clone()) };
                self.problems.push(Problem::refusal(cause, [remedy]));
                continue;
            }
            for later in self.reopen_around(site) {
                self.forget(&later, &format!("it comes after `{}`", site.path));
            }
            self.forget(&site.key, "--from names it");
        }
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
            loops => return loops.iter().for_each(|site| self.skip_rest_of_iteration(site)),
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
        let item = finished_iterations(&self.state, &site.key) + 1;
        self.warnings
            .push(format!("`{}` skips the rest of item {item}; what was done for it is not undone", site.path));
    }

    fn finish(&mut self, site: &Site, outcome: Outcome) {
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
