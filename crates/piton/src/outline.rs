//! The order in which steps are shown.

use piton_model::{Body, Step};

/// The path of a step inside the one at `path`.
pub fn below(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}\\{name}") }
}

pub fn running_order(body: &Body) -> Vec<&Step> {
    let links: Vec<_> = body.constraints.iter().map(|constraint| (constraint.from, constraint.to)).collect();
    sorted(body.steps.len(), &links).into_iter().map(|index| &body.steps[index]).collect()
}

/// The nodes of a graph with no cycle, each after those that lead to it, and otherwise in their own order.
pub fn sorted(nodes: usize, links: &[(usize, usize)]) -> Vec<usize> {
    piton_formats::in_dependency_order(nodes, links).unwrap_or_default()
}
