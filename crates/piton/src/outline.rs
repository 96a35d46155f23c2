//! The order in which steps are shown.

use std::collections::BTreeSet;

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
    let (mut waiting, mut next) = (vec![0; nodes], vec![Vec::new(); nodes]);
    for &(from, to) in links {
        waiting[to] += 1;
        next[from].push(to);
    }
    let mut ready: BTreeSet<_> = (0..nodes).filter(|&node| waiting[node] == 0).collect();
    let mut order = Vec::new();
    while let Some(node) = ready.pop_first() {
        order.push(node);
        for &to in &next[node] {
            waiting[to] -= 1;
            ready.extend((waiting[to] == 0).then_some(to));
        }
    }
    order
}
