//! Sorts records in memory, eight bytes of their keys at a time.

use std::cmp::Ordering;
use std::panic::resume_unwind;
use std::sync::LazyLock;
use std::thread;

use piton_expr::collation::common_length;
use piton_model::Diagnostic;
use piton_system::Cancel;

use super::record::{self, Block, HEADER, Record};

/// A word of a record's key, above the record's block and offset. So ties sort in the order of arrival.
type Entry = u128;

const OFFSET_BITS: u32 = 36;
/// Fewer entries are not worth a thread.
const PARALLEL: usize = 1 << 15;
/// The most entries that are sorted without a look at the cancellation.
const UNINTERRUPTED: usize = 1 << 21;
/// Keys that still tie after so many words are compared whole, which bounds the recursion.
const MOST_WORDS: usize = 16;
/// So many records are still in the cache after they were read.
const CACHED: usize = 1 << 11;
const READ_AHEAD: usize = 64;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Blocks, with a place in the order of their records.
pub struct Ordered {
    blocks: Vec<Block>,
    entries: Vec<Entry>,
    place: usize,
}

impl Ordered {
    pub fn new(blocks: Vec<Block>, cancel: &Cancel) -> Result<Ordered, Diagnostic> {
        let mut entries = vec![0; blocks.iter().map(|block| block.records).sum()];
        let longest_key = fill(&mut entries, &blocks, 0, *CORES, cancel);
        crate::check(cancel)?;
        Sorting { blocks: &blocks, longest_key, cancel }.sort(&mut entries, Depth::default(), *CORES);
        crate::check(cancel)?;
        Ok(Ordered { blocks, entries, place: 0 })
    }

    #[inline]
    pub fn current(&self) -> Option<Record<'_>> {
        self.entries.get(self.place).map(|&entry| Record::at(from(&self.blocks, entry)))
    }

    #[inline]
    pub fn advance(&mut self) {
        self.place += 1;
        if self.place.is_multiple_of(READ_AHEAD) {
            touch(
                &self.blocks,
                &self.entries[self.place..self.entries.len().min(self.place + READ_AHEAD)],
                record::length,
            );
        }
    }
}

#[inline]
fn entry(word: u64, address: u64) -> Entry {
    u128::from(word) << 64 | u128::from(address)
}

#[inline]
fn ties(a: &Entry, b: &Entry) -> bool {
    a >> 64 == b >> 64
}

#[inline]
fn from(blocks: &[Block], entry: Entry) -> &[u8] {
    let address = entry as u64;
    &blocks[(address >> OFFSET_BITS) as usize].bytes[(address & ((1 << OFFSET_BITS) - 1)) as usize..]
}

/// The first stands for the length of all.
fn touch(blocks: &[Block], entries: &[Entry], length: impl Fn(&[u8]) -> usize) {
    let Some(&first) = entries.first() else { return };
    record::touch(entries.iter().map(|&entry| from(blocks, entry)), length(from(blocks, first)));
}

/// Does two pieces of work, at once if there are threads for it. Each is told how many it may use.
fn both<T: Send>(threads: usize, left: impl FnOnce(usize) -> T + Send, right: impl FnOnce(usize) -> T) -> [T; 2] {
    if threads < 2 {
        return [left(1), right(1)];
    }
    thread::scope(|scope| {
        let left = scope.spawn(|| left(threads / 2));
        let right = right(threads - threads / 2);
        [left.join().unwrap_or_else(|panic| resume_unwind(panic)), right]
    })
}

fn both_sides(entries: &mut [Entry], middle: usize, threads: usize, work: impl Fn(&mut [Entry], usize) + Sync) {
    let (left, right) = entries.split_at_mut(middle);
    both(threads, |threads| work(left, threads), |threads| work(right, threads));
}

/// Makes the entries of some blocks, which are numbered from `first`. Gives the length of the longest key.
fn fill(entries: &mut [Entry], blocks: &[Block], first: usize, threads: usize, cancel: &Cancel) -> usize {
    if threads > 1 && entries.len() > PARALLEL && blocks.len() > 1 {
        let (early, late) = blocks.split_at(blocks.len() / 2);
        let (left, right) = entries.split_at_mut(early.iter().map(|block| block.records).sum());
        let [left, right] = both(
            threads,
            |threads| fill(left, early, first, threads, cancel),
            |threads| fill(right, late, first + early.len(), threads, cancel),
        );
        return left.max(right);
    }
    let (mut entries, mut longest_key) = (entries.iter_mut(), 0);
    for (index, block) in (first as u64..).zip(blocks).take_while(|_| !cancel.is_cancelled()) {
        for ((offset, record), place) in block.iter().zip(&mut entries) {
            *place = entry(record.key_word(0), index << OFFSET_BITS | offset as u64);
            longest_key = longest_key.max(record.key().len());
        }
    }
    longest_key
}

/// How far some keys are known to tie.
#[derive(Clone, Copy, Default)]
struct Depth {
    bytes: usize,
    sorted_words: usize,
}

/// A cancellation leaves the entries in no order.
struct Sorting<'a> {
    blocks: &'a [Block],
    longest_key: usize,
    cancel: &'a Cancel,
}

impl Sorting<'_> {
    #[inline]
    fn record(&self, entry: Entry) -> Record<'_> {
        Record::at(from(self.blocks, entry))
    }

    /// The keys tie before `depth`, and the entries hold their words from there.
    fn sort(&self, entries: &mut [Entry], depth: Depth, threads: usize) {
        self.sort_by(entries, threads, UNINTERRUPTED, &Entry::cmp);
        let depth = Depth { bytes: depth.bytes + 8, sorted_words: depth.sorted_words + 1 };
        if depth.bytes < self.longest_key {
            self.settle_ties(entries, depth, threads);
        }
    }

    fn sort_by<F>(&self, entries: &mut [Entry], threads: usize, at_once: usize, compare: &F)
    where
        F: Fn(&Entry, &Entry) -> Ordering + Sync,
    {
        if entries.len() <= if threads > 1 { PARALLEL } else { at_once } {
            return entries.sort_unstable_by(compare);
        }
        if self.cancel.is_cancelled() || entries.is_sorted_by(|a, b| compare(a, b).is_le()) {
            return;
        }
        let middle = entries.len() / 2;
        entries.select_nth_unstable_by(middle, compare);
        both_sides(entries, middle, threads, |half, threads| self.sort_by(half, threads, at_once, compare));
    }

    fn settle_ties(&self, entries: &mut [Entry], depth: Depth, threads: usize) {
        if threads > 1 && entries.len() > PARALLEL {
            let (count, word) = (entries.len(), entries[entries.len() / 2] >> 64);
            let edges = [word, word + 1].map(|word| entries.partition_point(|entry| entry >> 64 < word));
            if let Some(edge) = edges.into_iter().find(|edge| (count / 4..count * 3 / 4).contains(edge)) {
                return both_sides(entries, edge, threads, |half, threads| self.settle_ties(half, depth, threads));
            }
        }
        let (mut start, mut touched) = (0, 0);
        while start < entries.len() && !self.cancel.is_cancelled() {
            let end = start + entries[start..].chunk_by(ties).next().map_or(1, <[_]>::len);
            if end - start > 1 {
                // Ties that are small wait for memory together.
                if end > touched && entries.len() > CACHED {
                    touched = entries.len().min(start + READ_AHEAD);
                    let pairs = entries[start..touched].windows(2).filter(|pair| ties(&pair[0], &pair[1]));
                    record::touch(pairs.flatten().map(|&entry| from(self.blocks, entry)), HEADER + depth.bytes + 8);
                }
                self.sort_deeper(&mut entries[start..end], depth, threads);
            }
            start = end;
        }
    }

    fn sort_deeper(&self, tied: &mut [Entry], depth: Depth, threads: usize) {
        let first = self.record(tied[0]).key();
        let depth = Depth { bytes: self.shared_length(first, &tied[1..], depth.bytes, threads), ..depth };
        // No key is the start of another, so if one has ended they are all equal.
        if depth.bytes >= first.len() {
            return;
        }
        if depth.sorted_words >= MOST_WORDS {
            let rest = |entry: &Entry| (&self.record(*entry).key()[depth.bytes..], *entry);
            return self.sort_by(tied, threads, PARALLEL, &|a, b| rest(a).cmp(&rest(b)));
        }
        self.load_words(tied, depth.bytes, threads);
        self.sort(tied, depth, threads);
    }

    /// How many bytes of `key` the entries' keys start with, which is at least `known`. It stops as soon as one has no more.
    fn shared_length(&self, key: &[u8], entries: &[Entry], known: usize, threads: usize) -> usize {
        if threads > 1 && entries.len() > PARALLEL {
            let (left, right) = entries.split_at(entries.len() / 2);
            let of = |half| move |threads| self.shared_length(key, half, known, threads);
            let [left, right] = both(threads, of(left), of(right));
            return left.min(right);
        }
        let mut shared = key.get(known..).unwrap_or_default();
        for &entry in entries {
            if shared.is_empty() || self.cancel.is_cancelled() {
                break;
            }
            shared = &shared[..common_length(shared, &self.record(entry).key()[known..])];
        }
        known + shared.len()
    }

    fn load_words(&self, entries: &mut [Entry], depth: usize, threads: usize) {
        if threads > 1 && entries.len() > PARALLEL {
            let middle = entries.len() / 2;
            return both_sides(entries, middle, threads, |half, threads| self.load_words(half, depth, threads));
        }
        for some in entries.chunks_mut(READ_AHEAD).take_while(|_| !self.cancel.is_cancelled()) {
            touch(self.blocks, some, |_| HEADER + depth + 8);
            some.iter_mut().for_each(|old| *old = entry(self.record(*old).key_word(depth), *old as u64));
        }
    }
}
