//! From keys that are bytes to rows.
//!
//! A large reference is far bigger than the cache. A library's table waits for memory twice for each key; this one
//! fetches the places of many keys at once, and holds a short key in its place.

use std::hash::BuildHasher;

use arrow_array::builder::make_view;
use arrow_array::{Array, StringViewArray};
use foldhash::quality::RandomState;

use super::index::NO_ROW;

/// The longest key that lies in its entry.
const INLINE: u32 = 12;
/// So many keys' places are fetched together.
const GROUP: usize = 128;

/// The length, and then the bytes padded with zeros, as in Arrow's views; or the hash and where the bytes are.
#[derive(Clone, Copy, Default, PartialEq)]
struct Key([u32; 4]);

impl Key {
    fn is_long(self) -> bool {
        self.0[0] > INLINE
    }

    /// Puts the bytes at the end of `arena`.
    fn long(bytes: &[u8], hash: u32, arena: &mut Vec<u8>) -> Key {
        let start = arena.len() as u64;
        arena.extend_from_slice(bytes);
        Key([bytes.len() as u32, hash, start as u32, (start >> 32) as u32])
    }

    fn short(view: u128) -> Key {
        Key([view as u32, (view >> 32) as u32, (view >> 64) as u32, (view >> 96) as u32])
    }

    fn long_bytes(self, arena: &[u8]) -> &[u8] {
        let Key([len, _, low, high]) = self;
        &arena[(u64::from(high) << 32 | u64::from(low)) as usize..][..len as usize]
    }
}

/// The keys of some rows, with their hashes. None is a null.
#[derive(Default)]
pub struct Probes {
    keys: Vec<Option<(Key, u32)>>,
    arena: Vec<u8>,
}

impl Probes {
    pub fn push(&mut self, bytes: Option<&[u8]>, table: &ByteKeys) {
        let key = bytes.map(|bytes| match bytes.len() <= INLINE as usize {
            true => Key::short(make_view(bytes, 0, 0)),
            false => Key::long(bytes, table.hasher.hash_one(bytes) as u32, &mut self.arena),
        });
        self.keys.push(key.map(|key| (key, table.hash(key))));
    }

    pub fn extend_texts(&mut self, texts: &StringViewArray, table: &ByteKeys) {
        self.keys.reserve(texts.len());
        for (row, key) in texts.views().iter().map(|&view| Key::short(view)).enumerate() {
            match texts.is_valid(row) {
                true if !key.is_long() => self.keys.push(Some((key, table.hash(key)))),
                is_valid => self.push(is_valid.then(|| texts.value(row).as_bytes()), table),
            }
        }
    }
}

/// Open addressing, with at least a quarter of the places free.
#[derive(Default)]
pub struct ByteKeys {
    entries: Vec<(Key, u32)>,
    count: usize,
    arena: Vec<u8>,
    hasher: RandomState,
}

impl ByteKeys {
    #[inline]
    fn hash(&self, key: Key) -> u32 {
        let [a, b, c, d] = key.0.map(u64::from);
        if key.is_long() { b as u32 } else { self.hasher.hash_one((a | b << 32, c | d << 32)) as u32 }
    }

    /// Places keep the order of the hashes, so growing walks through memory in order.
    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.entries.len() as u128) >> 32) as usize
    }

    /// The first place from the hash's own that is free, or whose key `is_it`.
    #[inline(always)]
    fn search(&self, hash: u32, is_it: impl Fn(Key) -> bool) -> usize {
        let mut place = self.home(hash);
        while self.entries[place].1 != NO_ROW && !is_it(self.entries[place].0) {
            place = if place + 1 == self.entries.len() { 0 } else { place + 1 };
        }
        place
    }

    pub fn make_room(&mut self, more: usize) {
        let needed = (self.count + more) / 3 * 4 + 4;
        if needed > self.entries.len() {
            let old = std::mem::replace(&mut self.entries, vec![(Key::default(), NO_ROW); 2 * needed]);
            for entry in old.into_iter().filter(|(_, row)| *row != NO_ROW) {
                let place = self.search(self.hash(entry.0), |_| false);
                self.entries[place] = entry;
            }
        }
    }

    /// Reads what a group of keys will need, in loops that have no reason to wait for each read.
    #[inline(never)]
    fn fetch(&self, probes: &Probes, first: usize) {
        let group = || probes.keys[first..].iter().take(GROUP).flatten();
        let at = |hash: u32, ahead: usize| self.entries.get(self.home(hash) + ahead).map_or(0, |entry| entry.1);
        std::hint::black_box(group().fold(0, |all, &(_, hash)| all ^ at(hash, 0) ^ at(hash, 2)));
        if !probes.arena.is_empty() {
            let held = group().map(|&(_, hash)| self.entries[self.home(hash)].0).filter(|held| held.is_long());
            std::hint::black_box(held.fold(0, |all, held| all ^ held.long_bytes(&self.arena)[0]));
        }
    }

    #[inline(always)]
    fn place_of(&self, probes: &Probes, at: usize) -> Option<usize> {
        if at.is_multiple_of(GROUP) {
            self.fetch(probes, at);
        }
        let (key, hash) = probes.keys[at]?;
        Some(self.search(hash, |held| match key.is_long() {
            true => held.0[..2] == key.0[..2] && held.long_bytes(&self.arena) == key.long_bytes(&probes.arena),
            false => held == key,
        }))
    }

    /// Whether the key is new, or None for a null. There must be room.
    #[inline]
    pub fn insert(&mut self, probes: &Probes, at: usize, row: u32) -> Option<bool> {
        let (place, (key, hash)) = (self.place_of(probes, at)?, probes.keys[at]?);
        let is_new = self.entries[place].1 == NO_ROW;
        if is_new {
            let key = if key.is_long() { Key::long(key.long_bytes(&probes.arena), hash, &mut self.arena) } else { key };
            (self.entries[place], self.count) = ((key, row), self.count + 1);
        }
        Some(is_new)
    }

    /// The key's row or [`NO_ROW`], or None for a null.
    #[inline]
    pub fn get(&self, probes: &Probes, at: usize) -> Option<u32> {
        if self.entries.is_empty() {
            return probes.keys[at].map(|_| NO_ROW);
        }
        self.place_of(probes, at).map(|place| self.entries[place].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_keys_keep_their_first_rows_as_the_table_grows() {
        let text = |at: usize| (at % 97 != 5).then(|| format!("{:\0<1$}", at % 1100, at % 1100 % 20));
        let probes = |rows: std::ops::Range<usize>, table: &ByteKeys| {
            let mut probes = Probes::default();
            probes.extend_texts(&rows.map(text).collect(), table);
            probes
        };
        let (mut table, mut expected) = (ByteKeys::default(), std::collections::HashMap::new());
        assert_eq!([4, 5].map(|at| table.get(&probes(0..9, &table), at)), [Some(NO_ROW), None]);
        for first in (0..1800).step_by(150) {
            let (rows, keys) = (first..first + 150, probes(first..first + 150, &table));
            table.make_room(rows.len());
            for row in rows {
                let is_new = text(row).map(|key| *expected.entry(key).or_insert(row as u32) == row as u32);
                assert_eq!(table.insert(&keys, row - first, row as u32), is_new);
            }
        }
        let mut asked = probes(0..1100, &table);
        ["", "1\0\0", "a key that no row has"].iter().for_each(|key| asked.push(Some(key.as_bytes()), &table));
        (0..1100).for_each(|at| assert_eq!(table.get(&asked, at), text(at).map(|key| expected[&key])));
        (1100..1103).for_each(|at| assert_eq!(table.get(&asked, at), Some(NO_ROW)));
    }
}
