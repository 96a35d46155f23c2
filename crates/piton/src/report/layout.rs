//! Places the boxes of a graph in layers, so that every link runs one way and none runs through a box.

use crate::outline::sorted;

const SIDE_GAP: f64 = 18.0;
/// Bounds the work on a graph with very many long links. Those beyond it take the direct way.
const MOST_WAYPOINTS: usize = 20_000;

/// Along the flow, and across it.
pub type Pair = (f64, f64);

pub struct Layout {
    pub size: Pair,
    pub corners: Vec<Pair>,
    /// For each link, points that are joined by a straight line and by a bend in turn.
    pub routes: Vec<Vec<Pair>>,
}

/// A box, or the place where a link passes through a layer.
#[derive(Default)]
struct Slot {
    size: Pair,
    layer: usize,
    before: Vec<usize>,
    after: Vec<usize>,
    middle: f64,
}

/// `links` form no cycle. `gap` is left between layers.
pub fn lay_out(sizes: &[Pair], links: &[(usize, usize)], gap: f64) -> Layout {
    let mut slots: Vec<_> = (sizes.iter().zip(layers(sizes.len(), links)))
        .map(|(&size, layer)| Slot { size, layer, ..Slot::default() })
        .collect();
    let chains: Vec<_> = links.iter().map(|&(from, to)| chain(&mut slots, from, to, sizes.len())).collect();
    let mut rows = vec![Vec::new(); slots.iter().map(|slot| slot.layer + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(index, slot)| rows[slot.layer].push(index));
    for is_forward in [true, false, true] {
        for step in 0..rows.len() {
            let layer = if is_forward { step } else { rows.len() - 1 - step };
            arrange(&mut rows[layer], &mut slots, is_forward);
        }
    }
    let first = slots.iter().map(|slot| slot.middle - slot.size.1 / 2.0).fold(f64::INFINITY, f64::min);
    slots.iter_mut().for_each(|slot| slot.middle -= first);
    let (mut bands, mut end) = (Vec::new(), -gap);
    for row in &rows {
        let start = end + gap;
        end = start + row.iter().map(|&slot| slots[slot].size.0).fold(0.0, f64::max);
        bands.push((start, end));
    }
    let route = |chain: &Vec<usize>| {
        let points = chain.iter().enumerate().flat_map(|(place, &slot)| {
            let (Slot { size, middle, .. }, (start, end)) = (&slots[slot], bands[slots[slot].layer]);
            let ends = match place {
                0 => [start + size.0, end],
                _ if place + 1 == chain.len() => [start, start],
                _ => [start, end],
            };
            ends.map(|along| (along, *middle))
        });
        points.take(2 * chain.len() - 1).collect()
    };
    Layout {
        size: (end.max(0.0), slots.iter().map(|slot| slot.middle + slot.size.1 / 2.0).fold(0.0, f64::max)),
        corners: slots[..sizes.len()]
            .iter()
            .map(|slot| (bands[slot.layer].0, slot.middle - slot.size.1 / 2.0))
            .collect(),
        routes: chains.iter().map(route).collect(),
    }
}

/// For boxes without links: as many in a row as fit in `width`.
pub fn in_rows(sizes: &[Pair], width: f64) -> Layout {
    let (mut size, mut next, mut corners): (Pair, Pair, _) = ((0.0, 0.0), (0.0, 0.0), Vec::new());
    for own in sizes {
        if next.0 > 0.0 && next.0 + own.0 > width {
            next = (0.0, size.1 + SIDE_GAP);
        }
        corners.push(next);
        size = (size.0.max(next.0 + own.0), size.1.max(next.1 + own.1));
        next.0 += own.0 + SIDE_GAP;
    }
    Layout { size, corners, routes: Vec::new() }
}

fn layers(nodes: usize, links: &[(usize, usize)]) -> Vec<usize> {
    let (mut layers, mut next) = (vec![0_usize; nodes], vec![Vec::new(); nodes]);
    links.iter().for_each(|&(from, to)| next[from].push(to));
    for node in sorted(nodes, links) {
        for &to in &next[node] {
            layers[to] = layers[to].max(layers[node] + 1);
        }
    }
    // A second source stands just before what it feeds.
    for node in 0..nodes {
        if layers[node] == 0 {
            layers[node] = next[node].iter().map(|&to| layers[to].saturating_sub(1)).min().unwrap_or(0);
        }
    }
    layers
}

/// The slots that a link passes, with its two ends.
fn chain(slots: &mut Vec<Slot>, from: usize, to: usize, boxes: usize) -> Vec<usize> {
    let mut chain = vec![from];
    if slots.len() - boxes < MOST_WAYPOINTS {
        for layer in slots[from].layer + 1..slots[to].layer {
            chain.push(slots.len());
            slots.push(Slot { layer, ..Slot::default() });
        }
    }
    chain.push(to);
    for pair in chain.windows(2) {
        slots[pair[0]].after.push(pair[1]);
        slots[pair[1]].before.push(pair[0]);
    }
    chain
}

/// Moves each slot of a layer as near as there is room to the middle of its neighbours on one side.
fn arrange(row: &mut [usize], slots: &mut [Slot], is_forward: bool) {
    let wish = |&index: &usize| {
        let neighbours = if is_forward { &slots[index].before } else { &slots[index].after };
        let sum: f64 = neighbours.iter().map(|&other| slots[other].middle).sum();
        (if neighbours.is_empty() { slots[index].middle } else { sum / neighbours.len() as f64 }, index)
    };
    let mut wishes: Vec<_> = row.iter().map(wish).collect();
    wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut free, mut pushed) = (f64::NEG_INFINITY, 0.0);
    for (place, &(wish, index)) in wishes.iter().enumerate() {
        let slot = &mut slots[index];
        slot.middle = wish.max(free + slot.size.1 / 2.0);
        free = slot.middle + slot.size.1 / 2.0 + SIDE_GAP;
        pushed += slot.middle - wish;
        row[place] = index;
    }
    row.iter().for_each(|&index| slots[index].middle -= pushed / row.len() as f64);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]
        #[test]
        fn nothing_overlaps_and_links_run_forward(
            sizes in prop::collection::vec((10.0..200.0, 10.0..200.0), 1..12),
            pairs in prop::collection::vec((0..12_usize, 0..12_usize), 0..30),
        ) {
            let links: Vec<_> = pairs.into_iter().filter(|(from, to)| to < from && *from < sizes.len()).collect();
            let Layout { size, corners, routes } = if links.is_empty() { in_rows(&sizes, 300.0) } else { lay_out(&sizes, &links, 30.0) };
            let touches = |node: usize, (corner, size): (Pair, Pair)| {
                let (own, extent) = (corners[node], sizes[node]);
                corner.0 + 0.01 < own.0 + extent.0 && own.0 + 0.01 < corner.0 + size.0
                    && corner.1 < own.1 + extent.1 && own.1 < corner.1 + size.1
            };
            for node in 0..sizes.len() {
                prop_assert!(corners[node].1 > -0.01 && corners[node].1 + sizes[node].1 < size.1 + 0.01);
                prop_assert!((0..node).all(|other| !touches(node, (corners[other], sizes[other]))));
                for line in routes.iter().flat_map(|route| route.windows(2)) {
                    let (length, rise) = (line[1].0 - line[0].0, (line[1].1 - line[0].1).abs());
                    prop_assert!(length > -0.01 && !touches(node, ((line[0].0, line[0].1.min(line[1].1)), (length, rise))));
                }
            }
        }
    }
}
