//! Compares what kept steps were and read with what they would be and read now.

use piton_checkpoint::{Change, Footprint, Outcome, StepKey};

use super::wording::{COMPONENT, change, flow_changes};
use super::{Action, Planner, is_half_committed, verdict_of};
use crate::Remedy;
use crate::context::{Declared, Site, conceal, full_name};
use crate::definition::{self, AFTER, MEMBERS};

struct Difference {
    /// Follows the step's name.
    text: String,
    /// An unfinished step that was put before it.
    newcomer: Option<StepKey>,
}

impl Planner<'_> {
    /// A container that has yet to finish will run the steps that have been put into it.
    pub(super) fn admit_new_members(&mut self) {
        let open = self.state.footprints.keys().filter(|key| !self.is_finished(key) && !self.is_enclosed(key));
        for key in open.cloned().collect::<Vec<_>>() {
            self.state.footprints.entry(key).and_modify(|footprint| drop(footprint.definition.remove(MEMBERS)));
        }
    }

    /// A variable's first value no longer counts once a step has written it, so a new one must take that write's place.
    pub(super) fn set_written_variables(&mut self) {
        let Some(run) = self.before.run.as_ref().filter(|_| self.directives.changes_variables) else { return };
        let inputs = &self.facts.inputs;
        for (site, declared) in self.tree.sites().flat_map(|site| Declared::by(site).map(move |own| (site, own))) {
            let name = full_name(declared, site);
            let is_new = inputs.recorded.sets.iter().any(|set| set.name == name && !run.arguments.sets.contains(set));
            let writes = self.state.variables.get(&declared.key()).into_iter().flat_map(|variable| &variable.writes);
            let writer = writes.rev().find(|write| write.content.is_some()).and_then(|write| self.tree.get(&write.by));
            let Some((writer, content)) = writer.filter(|_| is_new).zip(inputs.initial(declared).ok()) else {
                continue;
            };
            let cause =
                format!("`{}` has already set {name}, and later steps may have used that value", writer.label());
            if self.refuse_unless_forced(cause, Remedy::ResumeUnchanged) {
                let content = conceal(content, declared.is_sensitive());
                self.state.apply(Change::Wrote { step: StepKey::ROOT, variable: declared.key(), content });
            }
        }
    }

    pub(super) fn compare_footprints(&mut self) {
        let mut removed: Option<StepKey> = None;
        for key in self.state.footprints.keys().cloned().collect::<Vec<_>>() {
            let footprint = &self.state.footprints[&key];
            let is_current = self.has_kept_work(&key);
            let is_kept = is_current || self.advanced_loop_above(&key).is_some();
            let Some(site) = self.tree.get(&key) else {
                let is_named = removed.as_ref().is_some_and(|above| key.is_below(above));
                let was_skipped =
                    verdict_of(&self.state, &key).is_some_and(|verdict| verdict.outcome == Outcome::Skipped);
                if is_kept && !is_named && !was_skipped && !footprint.definition.is_empty() {
                    let cause =
                        format!("`{}` has done work, and is no longer in the package under that name", footprint.name);
                    self.refuse_unless_forced(cause, Remedy::Fresh);
                    removed = Some(key.clone());
                }
                if self.state.steps.get(&key).is_some_and(is_half_committed) {
                    // It may start over under another name.
                    self.forget(&key, "it is no longer in the package");
                }
                self.clear_footprint(&key);
                continue;
            };
            // Where only earlier iterations ran it, an edit matters if they left something behind.
            let differences = self.differences(site, footprint, is_current || footprint.acts);
            if is_kept && !differences.is_empty() && !self.redo_if_only_skipped(site) {
                self.refuse_edits(site, differences);
            } else if is_kept && !is_current && !self.state.footprints[&key].acts {
                // It may have been edited, and must be known as it is now once it finishes again.
                self.state.footprints.entry(key).and_modify(|footprint| footprint.definition.clear());
            } else if !is_kept {
                if !differences.is_empty() && self.state.steps.get(&key).is_some_and(|record| record.looping.is_some())
                {
                    self.restart_inside(site, "it has changed, and had finished nothing");
                }
                self.clear_footprint(&key);
            }
        }
    }

    /// A disabled step that has been enabled can simply run, unless later ones have.
    fn redo_if_only_skipped(&mut self, site: &Site) -> bool {
        let key = &site.key;
        let is_free = verdict_of(&self.state, key).is_some_and(|verdict| verdict.outcome == Outcome::Skipped)
            && !matches!(self.decided.get(key), Some((Action::Done, _)))
            && !self.is_enclosed(key)
            && !self.tree.downstream(site).iter().any(|later| self.has_kept_work(&later.key));
        if is_free {
            self.forget(key, "it was skipped, and has changed");
            self.clear_footprint(key);
        }
        is_free
    }

    fn refuse_edits(&mut self, site: &Site, differences: Vec<Difference>) {
        let key = &site.key;
        let newcomer = differences.iter().find_map(|difference| difference.newcomer.as_ref());
        let remedy = self.redoing(newcomer.unwrap_or(key));
        let has = if self.is_finished(key) { "has finished" } else { "has done part of its work" };
        let texts: Vec<_> = differences.into_iter().map(|difference| difference.text).collect();
        if !self.refuse_unless_forced(format!("`{}` {has}, but {}", site.label(), texts.join("\nand ")), remedy) {
            return;
        }
        let (view, secrets) = (self.view(site), &self.facts.inputs.secrets);
        let known = &self.state.footprints[key];
        let inputs = known.inputs.keys().filter_map(|name| Some((name.clone(), view.describe_input(name)?))).collect();
        let accepted = Footprint {
            definition: definition::for_keeping(present_definition(site, known), secrets),
            inputs: definition::for_keeping(inputs, secrets),
            ..known.clone()
        };
        self.state.footprints.insert(key.clone(), accepted);
    }

    fn differences(&self, site: &Site, footprint: &Footprint, with_definition: bool) -> Vec<Difference> {
        let mut differences = Vec::new();
        let (kept, present) = (&footprint.definition, present_definition(site, footprint));
        let gone = kept.keys().filter(|part| !present.contains_key(*part) && !part.starts_with(AFTER));
        let mut is_flow_edited = false;
        for part in present.keys().chain(gone).filter(|_| with_definition && !kept.is_empty()) {
            let (then, now) = (kept.get(part).map(String::as_str), present.get(part).map(String::as_str));
            match then.zip(now) {
                Some((then, now)) if definition::is_same(then, now) => {}
                _ if part.starts_with(COMPONENT) => is_flow_edited = true,
                _ => differences.extend(self.difference(site, part, then, now)),
            }
        }
        if is_flow_edited {
            differences
                .extend(flow_changes(kept, &present).into_iter().map(|text| Difference { text, newcomer: None }));
        }
        let view = self.view(site);
        // An edited step may no longer name its inputs, which adds nothing to the news.
        for (input, then) in footprint.inputs.iter().filter(|_| differences.is_empty()).collect::<Vec<_>>() {
            if let Some(now) = view.describe_input(input).filter(|now| !definition::is_same(then, now)) {
                let text = format!("the {input}, which it used, {}", change(Some(then), Some(&now)));
                differences.push(Difference { text, newcomer: None });
            }
        }
        differences
    }

    fn difference(&self, site: &Site, part: &str, then: Option<&str>, now: Option<&str>) -> Option<Difference> {
        let plain = |text| Some(Difference { text, newcomer: None });
        if part == MEMBERS {
            let is_new = |step: &&piton_model::Step| !then.unwrap_or_default().contains(&definition::hash(&step.id));
            // One that was removed is reported by itself.
            let added = site.step.children().iter().find(is_new)?;
            let text = format!("`{}` has been put into it since", added.name);
            return Some(Difference { text, newcomer: Some(site.key.child(&added.id)) });
        }
        let Some(id) = part.strip_prefix(AFTER) else {
            return plain(format!("its `{part}` {}", change(then, now)));
        };
        let earlier = self.tree.get(&site.key.parent()?.child(id))?;
        if then.is_some() {
            return plain(format!("its constraint from `{}` {}", earlier.step.name, change(then, now)));
        }
        let ticket = |key| verdict_of(&self.state, key).map(|verdict| verdict.ticket);
        let came_first = ticket(&earlier.key).is_some_and(|first| ticket(&site.key).is_none_or(|own| first < own));
        let text = format!("`{}` has been put before it since", earlier.step.name);
        (!came_first).then(|| Difference { text, newcomer: Some(earlier.key.clone()) })
    }

    /// What is left tells a file loop which files are the run's own, and the next plan where a child package is.
    fn clear_footprint(&mut self, key: &StepKey) {
        let Some(Footprint { name, mut writes, ran_until, package, .. }) = self.state.footprints.remove(key) else {
            return;
        };
        writes.retain(|resource| resource.starts_with(crate::context::FILE_RESOURCE));
        if !writes.is_empty() || ran_until.is_some() || package.is_some() {
            self.state
                .footprints
                .insert(key.clone(), Footprint { name, writes, ran_until, package, ..Footprint::default() });
        }
    }
}

fn present_definition(site: &Site, footprint: &Footprint) -> definition::Parts {
    let mut parts = definition::describe(site).clone();
    parts.extend(footprint.definition.clone().into_iter().filter(|(part, _)| definition::is_time_limit(part)));
    if footprint.definition.contains_key(MEMBERS) {
        parts.insert(MEMBERS.to_owned(), definition::members(site));
    }
    parts
}
