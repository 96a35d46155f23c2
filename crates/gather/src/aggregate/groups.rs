//! The rows of one batch, grouped by their cells.

use std::hash::BuildHasher;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::cells::{self, Cells};

/// After a batch whose rows were mostly alone in their groups, so many are not searched.
const PAUSE: u32 = 15;

#[derive(Default)]
pub struct Grouper {
    pause: AtomicU32,
}

impl Grouper {
    pub fn groups(&self, columns: &[&Cells], rows: usize) -> Groups {
        if columns.is_empty() {
            return Groups { rows: (0..rows).collect(), starts: if rows == 0 { vec![0] } else { vec![0, rows] } };
        }
        if self.pause.fetch_update(Relaxed, Relaxed, |pause| pause.checked_sub(1)).is_ok() {
            return Groups { rows: (0..rows).collect(), starts: (0..=rows).collect() };
        }
        let groups = Groups::new(columns, rows);
        if groups.iter().count() > rows - rows / 4 {
            self.pause.store(PAUSE, Relaxed);
        }
        groups
    }
}

/// In the order of their first rows. Rows with equal keys may be left apart, to meet in the table or the sorter.
pub struct Groups {
    /// Group by group.
    rows: Vec<usize>,
    /// Where each group starts in `rows`, and where the last ends.
    starts: Vec<usize>,
}

impl Groups {
    fn new(columns: &[&Cells], rows: usize) -> Groups {
        let (group_of, count) = number(columns, rows);
        let mut starts = vec![0; count + 1];
        group_of.iter().for_each(|&group| starts[group] += 1);
        (1..=count).for_each(|group| starts[group] += starts[group - 1]);
        let mut grouped = vec![0; rows];
        for (row, &group) in group_of.iter().enumerate().rev() {
            starts[group] -= 1;
            grouped[starts[group]] = row;
        }
        Groups { rows: grouped, starts }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        self.starts.windows(2).map(|ends| &self.rows[ends[0]..ends[1]])
    }

    pub fn first_rows(&self) -> impl Iterator<Item = usize> {
        self.iter().map(|rows| rows[0])
    }
}

/// Each row's group, and how many there are.
fn number(columns: &[&Cells], rows: usize) -> (Vec<usize>, usize) {
    // All are written before any is read: a wide load of bytes just stored in pieces stalls the processor.
    let (mut bytes, mut ends) = (Vec::with_capacity(rows * 16), Vec::with_capacity(rows + 1));
    ends.push(0);
    for row in 0..rows {
        cells::write_row(columns, row, &mut bytes);
        ends.push(bytes.len());
    }
    let (hasher, mut seen) = (RandomState::default(), HashTable::<(&[u8], usize)>::with_capacity(rows));
    let group = |ends: &[usize]| {
        let (cells, next) = (&bytes[ends[0]..ends[1]], seen.len());
        match seen.entry(hasher.hash_one(cells), |seen| seen.0 == cells, |seen| hasher.hash_one(seen.0)) {
            Entry::Occupied(found) => found.get().1,
            Entry::Vacant(free) => free.insert((cells, next)).get().1,
        }
    };
    (ends.windows(2).map(group).collect(), seen.len())
}
