//! From integer keys to rows. Keys that lie close together, as surrogate keys do, need no hash and far less memory.

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::index::NO_ROW;

/// At so many places for each key, an array takes about the memory of a hash table.
const MOST_PLACES_FOR_A_KEY: u64 = 8;

#[derive(Default)]
pub struct Integers {
    /// The row of each key from `start` on.
    dense: Vec<u32>,
    start: i64,
    /// The keys that have no place in `dense`.
    scattered: HashMap<i64, u32, RandomState>,
    /// The least and the greatest key so far.
    bounds: Option<(i64, i64)>,
    count: u64,
}

impl Integers {
    /// Widens the array for keys that are about to be inserted, if all then lie close together.
    pub fn make_room(&mut self, keys: impl Iterator<Item = i64>) {
        for key in keys {
            self.bounds = Some(self.bounds.map_or((key, key), |(least, most)| (least.min(key), most.max(key))));
            self.count += 1;
        }
        let Some((least, most)) = self.bounds else { return };
        let (span, outside) = (most.abs_diff(least), [least, most].map(|key| self.place(key) >= self.dense.len()));
        if outside == [false; 2] || span >= MOST_PLACES_FOR_A_KEY * self.count {
            return;
        }
        // Spare places at each end that grows keep the copying linear.
        let spare = |grows: bool| if grows && !self.dense.is_empty() { span / 2 } else { span / 16 };
        let (start, last) =
            (least.saturating_sub_unsigned(spare(outside[0])), most.saturating_add_unsigned(spare(outside[1])));
        let old = std::mem::replace(&mut self.dense, vec![NO_ROW; last.abs_diff(start) as usize + 1]);
        let old_start = std::mem::replace(&mut self.start, start);
        let placed = old.into_iter().enumerate().filter(|&(_, row)| row != NO_ROW);
        for (key, row) in
            placed.map(|(at, row)| (old_start + at as i64, row)).chain(std::mem::take(&mut self.scattered))
        {
            self.dense[key.abs_diff(start) as usize] = row;
        }
    }

    /// Past the array's end for a key outside it.
    #[inline(always)]
    fn place(&self, key: i64) -> usize {
        usize::try_from(key.wrapping_sub(self.start) as u64).unwrap_or(usize::MAX)
    }

    /// Returns false if an earlier row has the key.
    #[inline(always)]
    pub fn insert(&mut self, key: i64, row: u32) -> bool {
        let place = self.place(key);
        let held = match self.dense.get_mut(place) {
            Some(held) => held,
            None => self.scattered.entry(key).or_insert(row),
        };
        *held = row.min(*held);
        *held == row
    }

    #[inline(always)]
    pub fn get(&self, key: i64) -> u32 {
        *self.dense.get(self.place(key)).or_else(|| self.scattered.get(&key)).unwrap_or(&NO_ROW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_keeps_its_first_row_however_the_keys_arrive() {
        let orders: [fn(i64) -> i64; 7] = [
            |at| at,
            |at| -at,
            |at| at * 7919 % 1500,
            |at| if at % 2 == 0 { at } else { -at },
            |at| if at == 900 { i64::MIN } else { at },
            |at| i64::MAX - 1999 + at,
            |at| at << 40,
        ];
        for key_at in orders {
            let (mut integers, mut expected) = (Integers::default(), std::collections::HashMap::new());
            for first in (0..2000).step_by(50) {
                integers.make_room((first..first + 50).map(key_at));
                for (key, row) in (first..first + 50).map(|at| (key_at(at), at as u32)) {
                    assert_eq!(integers.insert(key, row), *expected.entry(key).or_insert(row) == row);
                }
            }
            for key in (0..2000).map(key_at).flat_map(|key| [key, key.wrapping_add(1), key.wrapping_sub(3000)]) {
                assert_eq!(integers.get(key), expected.get(&key).copied().unwrap_or(NO_ROW));
            }
            assert!(integers.dense.len() <= 16 * 2000);
        }
    }
}
