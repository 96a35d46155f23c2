//! Lays a flow's graph out as lists: branches nest, and streams that meet are named with `as`.

use std::collections::{BTreeSet, HashMap};

use piton_model::{Component, ComponentKind, Diagnostic, Flow, Link, Output};

use super::document::{Map, word};
use super::links::{Consumers, consumers};
use super::steps::Printer;
use crate::source::MAX_DEPTH;
use crate::yaml::BRANCHES;

pub struct Streams<'a> {
    pub printer: Printer<'a>,
    pub flow: &'a Flow,
    consumers: Consumers,
    labels: HashMap<Link, String>,
    /// The components that were reached before all their inputs had been.
    waiting: BTreeSet<usize>,
    depth: usize,
    is_too_deep: bool,
}

impl Printer<'_> {
    pub fn flow(self, flow: &Flow) -> Result<Vec<Map>, Diagnostic> {
        let consumers = consumers(flow);
        let (labels, waiting) = Default::default();
        let mut streams = Streams { printer: self, flow, consumers, labels, waiting, depth: 0, is_too_deep: false };
        let mut items = Vec::new();
        for source in (0..flow.components.len()).filter(|&index| flow.components[index].inputs.is_empty()) {
            end_stream(&mut items);
            streams.follow(source, &mut items);
            while let Some(ready) = streams.waiting.iter().copied().find(|&index| streams.has_labels(index, 0)) {
                streams.waiting.remove(&ready);
                end_stream(&mut items);
                items.push(Map::of("from", streams.label(flow.components[ready].inputs[0])));
                streams.follow(ready, &mut items);
            }
        }
        match streams.is_too_deep {
            true => {
                Err(Diagnostic::new(format!("its branches would nest deeper than the limit of {MAX_DEPTH} levels")))
            }
            false => Ok(items),
        }
    }
}

/// The loader refuses rows that reach no item, unless an empty `tee` shows that this is meant.
fn end_stream(items: &mut Vec<Map>) {
    let ends = |item: &Map| {
        item.0.iter().any(|(key, _)| matches!(key.as_str(), "write" | "execute" | "scd" | "count" | "split" | "as"))
    };
    if !items.last().is_none_or(ends) {
        items.push(Map::of("tee", Vec::new()));
    }
}

impl Streams<'_> {
    pub fn label(&self, link: Link) -> &str {
        self.labels.get(&link).map_or("", String::as_str)
    }

    fn has_labels(&self, component: usize, from_input: usize) -> bool {
        self.flow.components[component].inputs[from_input..].iter().all(|link| self.labels.contains_key(link))
    }

    pub fn is_connected(&self, component: usize, output: Output) -> bool {
        self.consumers.contains_key(&Link { component, output })
    }

    /// The items that take the rows of an output.
    pub fn branch(&mut self, component: usize, output: Output) -> Vec<Map> {
        let mut items = Vec::new();
        if let Some(next) = self.fan_out(Link { component, output }, &mut items) {
            self.follow(next, &mut items);
        }
        items
    }

    /// Adds a component, and those that come straight after it.
    fn follow(&mut self, first: usize, items: &mut Vec<Map>) {
        self.is_too_deep |= self.depth == MAX_DEPTH;
        self.depth += 1;
        let mut next = Some(first).filter(|_| !self.is_too_deep);
        while let Some(component) = next {
            items.push(self.item(component));
            next = self.fan_out(Link { component, output: Output::Main }, items);
        }
        self.depth -= 1;
    }

    /// Serves all but the last of the components that take these rows, and returns that one.
    fn fan_out(&mut self, link: Link, items: &mut Vec<Map>) -> Option<usize> {
        let consumers = self.consumers.get(&link)?.clone();
        let (mut here, later): (Vec<_>, Vec<_>) =
            consumers.into_iter().partition(|&(component, input)| input == 0 && self.has_labels(component, 1));
        if !later.is_empty() {
            let Component { name, kind, .. } = &self.flow.components[link.component];
            let label = match (link.output, kind) {
                (Output::Main, _) => name.clone(),
                (Output::Error, _) => format!("{name} (rejects)"),
                (Output::NoMatch, _) => format!("{name} (others)"),
                (Output::Case(case), ComponentKind::Split(cases)) => format!("{name} ({})", cases[case].name),
                (output, _) => format!("{name} ({})", word(&BRANCHES, &output).trim_start_matches("on_")),
            };
            items.push(Map::of("as", &label));
            self.labels.insert(link, label);
            self.waiting.extend(later.iter().filter(|(_, input)| *input == 0).map(|(component, _)| component));
        }
        let (last, _) = here.pop()?;
        for (component, _) in here {
            let mut copy = Vec::new();
            self.follow(component, &mut copy);
            items.push(Map::of("tee", copy));
        }
        Some(last)
    }
}
