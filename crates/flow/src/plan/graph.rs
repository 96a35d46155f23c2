//! What stands before a component.

use std::collections::BTreeSet;

use piton_model::{Flow, Link, Output};

/// The links on every way from a source to a component.
pub fn upstream(flow: &Flow, component: usize) -> Vec<Link> {
    let (mut links, mut waiting) = (Vec::new(), BTreeSet::from([component]));
    // Inputs stand earlier, so taking the last first meets each component once.
    while let Some(next) = waiting.pop_last() {
        let inputs = &flow.components[next].inputs;
        waiting.extend(inputs.iter().map(|link| link.component));
        links.extend(inputs);
    }
    links
}

/// Whether all its rows left by an error output, and came on without being held.
pub fn gets_only_rejects(flow: &Flow, component: usize) -> bool {
    let mut only_rejects: Vec<bool> = Vec::new();
    for component in &flow.components[..=component] {
        let rejected = |link: &Link| link.output == Output::Error || only_rejects[link.component];
        let all = !component.inputs.is_empty() && component.inputs.iter().all(rejected);
        only_rejects.push(all && !component.kind.gathers());
    }
    only_rejects[component]
}
