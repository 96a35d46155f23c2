//! Rearranges a flow's components.

use std::collections::{HashMap, HashSet};

use piton_model::{Component, ComponentKind, Diagnostic, Flow, Link, NoMatch, Output};

use crate::graph;

/// The components that take each output's rows, in the order in which they get them, each with its input's number.
pub type Consumers = HashMap<Link, Vec<(usize, usize)>>;

pub fn consumers(flow: &Flow) -> Consumers {
    let mut consumers = Consumers::new();
    for (index, component) in flow.components.iter().enumerate() {
        for (input, link) in component.inputs.iter().enumerate() {
            consumers.entry(*link).or_default().push((index, input));
        }
    }
    consumers
}

/// What asks the database row by row may find what another branch has written, so it matters which gets a row first.
pub fn is_order_vital(flow: &Flow) -> bool {
    flow.components.iter().any(|component| match &component.kind {
        ComponentKind::Lookup(lookup) => lookup.by_key.is_some(),
        other => matches!(other, ComponentKind::Command(_) | ComponentKind::Dimension(_)),
    })
}

/// SSIS lets a path leave a lookup's No Match output while no row is sent there.
pub fn refuse_dead_branches(flow: &Flow) -> Result<(), Diagnostic> {
    for link in flow.components.iter().flat_map(|component| &component.inputs) {
        let Component { name, kind, span, .. } = &flow.components[link.component];
        if link.output == Output::NoMatch
            && matches!(kind, ComponentKind::Lookup(own) if own.no_match != NoMatch::Output)
        {
            let problem =
                Diagnostic::new(format!("`{name}` has a path from its No Match output, but sends no row there"));
            return Err(problem.at(span).help("delete that branch, or redirect the rows that have no match"));
        }
    }
    Ok(())
}

fn only_passes(component: &Component) -> bool {
    match &component.kind {
        ComponentKind::Derive(columns) => columns.is_empty(),
        ComponentKind::Convert(columns) => columns.is_empty(),
        ComponentKind::CharacterMap(columns) => columns.is_empty(),
        other => matches!(other, ComponentKind::Multicast),
    }
}

/// Leaves out the components that only pass their rows on, since any output can feed several others.
pub fn leave_out_idle(flow: &mut Flow) -> Result<(), Diagnostic> {
    let (consumers, rejecting) = (consumers(flow), with_rejects(flow));
    let is_idle = |(index, component)| only_passes(component) && !rejecting.contains(&index);
    let idle: Vec<_> = flow.components.iter().enumerate().map(is_idle).collect();
    let (mut edges, mut turns) = (Vec::new(), Vec::new());
    for (link, direct) in consumers.iter().filter(|(link, _)| !idle[link.component]) {
        let (mut pending, mut previous) = (Vec::from_iter(direct.iter().rev()), None);
        while let Some(&(component, input)) = pending.pop() {
            if idle[component] {
                pending.extend(consumers.get(&Link { component, output: Output::Main }).into_iter().flatten().rev());
                continue;
            }
            flow.components[component].inputs[input] = *link;
            edges.push((link.component, component));
            turns.extend(previous.replace(component).filter(|&other| other != component).zip(Some(component)));
        }
    }
    let mut order = match graph::sort(idle.len(), &[edges, turns].concat()) {
        Ok(order) => order,
        Err(_) if is_order_vital(flow) => {
            return Err(Diagnostic::new("YAML cannot give a Multicast's branches their rows in the same order"));
        }
        Err(_) => (0..idle.len()).collect(),
    };
    order.retain(|&index| !idle[index]);
    rearrange(flow, &order);
    Ok(())
}

/// The components whose error output leads somewhere.
pub fn with_rejects(flow: &Flow) -> HashSet<usize> {
    let links = flow.components.iter().flat_map(|component| &component.inputs);
    links.filter(|link| link.output == Output::Error).map(|link| link.component).collect()
}

/// Keeps the components that `order` lists, in that order.
pub fn rearrange(flow: &mut Flow, order: &[usize]) {
    let places = reorder(&mut flow.components, order);
    let links = flow.components.iter_mut().flat_map(|component| &mut component.inputs);
    links.for_each(|link| link.component = places[link.component]);
}

/// Returns each item's new place.
pub fn reorder<T>(items: &mut Vec<T>, order: &[usize]) -> Vec<usize> {
    let mut places = vec![0; items.len()];
    let mut old: Vec<_> = items.drain(..).map(Some).collect();
    for (place, &index) in order.iter().enumerate() {
        places[index] = place;
        items.extend(old[index].take());
    }
    places
}
