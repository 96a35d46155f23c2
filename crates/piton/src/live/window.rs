//! Which lines of a tree are shown when not all fit.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    /// The work in hand, which is shown with its neighbours.
    Focus,
    /// Shown alone: a container around that work, or a failure elsewhere.
    Landmark,
    Plain,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    Row(usize),
    /// A line that stands for this many rows.
    Gap(usize),
}

/// At most `height` parts, and at least one.
pub fn window(weights: &[Weight], height: usize) -> Vec<Part> {
    let count = weights.len();
    let foci: Vec<_> = (0..count).filter(|&row| weights[row] == Weight::Focus).collect();
    let remoteness = |row: usize| {
        let next = foci.partition_point(|&focus| focus < row);
        let ahead = foci.get(next).map(|focus| 2 * (focus - row));
        // What has just been done is of more interest than what is to come.
        let behind = next.checked_sub(1).map(|last| 5 * (row - foci[last]));
        let distance = ahead.into_iter().chain(behind).min().unwrap_or(row);
        if weights[row] == Weight::Landmark { 1 } else { distance }
    };
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_cached_key(|&row| remoteness(row));
    if height < 3 && count > height {
        return vec![Part::Row(order[0])];
    }
    let (mut is_shown, mut lines) = (vec![count <= height; count], 1);
    for row in order.into_iter().filter(|_| count > height) {
        let neighbours = [row.wrapping_sub(1), row + 1].map(|other| is_shown.get(other) == Some(&false));
        lines += neighbours.into_iter().filter(|is_hidden| *is_hidden).count();
        if lines > height {
            break;
        }
        is_shown[row] = true;
    }
    let mut parts = Vec::new();
    for (row, is_shown) in is_shown.into_iter().enumerate() {
        match parts.last_mut() {
            _ if is_shown => parts.push(Part::Row(row)),
            Some(Part::Gap(rows)) => *rows += 1,
            _ => parts.push(Part::Gap(1)),
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), ..ProptestConfig::default() })]
        #[test]
        fn it_fits_counts_every_row_and_shows_each_focus_that_has_room(
            kinds in prop::collection::vec(0..20_u8, 1..80),
            height in 3..30_usize,
        ) {
            let weight = |kind| [Weight::Focus, Weight::Landmark].get(usize::from(kind)).copied().unwrap_or(Weight::Plain);
            let weights: Vec<_> = kinds.into_iter().map(weight).collect();
            let parts = window(&weights, height);
            let rows: usize = parts.iter().map(|part| if let Part::Gap(rows) = part { *rows } else { 1 }).sum();
            prop_assert!(parts.len() <= height && rows == weights.len());
            let foci: Vec<_> = (0..weights.len()).filter(|&row| weights[row] == Weight::Focus).collect();
            prop_assert!(2 * foci.len() >= height || foci.iter().all(|&row| parts.contains(&Part::Row(row))));
        }
    }
}
