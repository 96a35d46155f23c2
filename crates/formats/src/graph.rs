//! Orders steps and components by their dependencies.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use piton_model::Body;

use crate::problems::{Loaded, problem};

/// The nodes, each after those that lead to it and otherwise as given; or the index of an edge on a cycle.
pub fn sort(nodes: usize, edges: &[(usize, usize)]) -> Result<Vec<usize>, usize> {
    let (mut waits_for, mut successors) = (vec![0; nodes], vec![Vec::new(); nodes]);
    for &(from, to) in edges {
        waits_for[to] += 1;
        successors[from].push(to);
    }
    let mut ready: BinaryHeap<_> = (0..nodes).filter(|&node| waits_for[node] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(nodes);
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for &next in &successors[node] {
            waits_for[next] -= 1;
            if waits_for[next] == 0 {
                ready.push(Reverse(next));
            }
        }
    }
    let Some(mut node) = waits_for.iter().position(|&count| count > 0) else { return Ok(order) };
    // Every node left waits for another that is left, so a long enough walk backwards ends on a cycle.
    let mut incoming = vec![0; nodes];
    for (edge, &(_, to)) in edges.iter().enumerate().filter(|(_, (from, _))| waits_for[*from] > 0) {
        incoming[to] = edge;
    }
    for _ in 0..nodes {
        node = edges[incoming[node]].0;
    }
    Err(incoming[node])
}

pub fn check_acyclic(body: &Body) -> Loaded<()> {
    let edges: Vec<_> = body.constraints.iter().map(|constraint| (constraint.from, constraint.to)).collect();
    let Err(edge) = sort(body.steps.len(), &edges) else { return Ok(()) };
    let constraint = &body.constraints[edge];
    let (from, to) = (&body.steps[constraint.from].name, &body.steps[constraint.to].name);
    let message = format!("the steps form a cycle: `{to}` waits for `{from}`, which cannot start before it");
    Err(problem(&constraint.span, message).into())
}
