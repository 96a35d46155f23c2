//! Sorts records in memory, eight bytes of their keys at a time.

use std::cmp::Ordering;
use std::sync::LazyLock;
use std::thread;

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
/// Keys that tie on so many bytes are compared whole, which bounds the recursion.
const DEEPEST: usize = 128;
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
        let mut entries = Vec::with_capacity(blocks.iter().map(|block| block.records).sum());
        for (index, block) in blocks.iter().enumerate() {
            crate::check(cancel)?;
            let address = |offset| (index as u64) << OFFSET_BITS | offset as u64;
            entries.extend(block.iter().map(|(offset, record)| entry(record.key_word(0), address(offset))));
        }
        Sorting { blocks: &blocks, cancel }.sort(&mut entries, 0, *CORES);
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

/// Works on the two sides of `middle`, at once if there are threads for it.
fn both(entries: &mut [Entry], middle: usize, threads: usize, work: impl Fn(&mut [Entry], usize) + Sync) {
    let (left, right) = entries.split_at_mut(middle);
    if threads < 2 {
        work(left, 1);
        return work(right, 1);
    }
    thread::scope(|scope| {
        scope.spawn(|| work(left, threads / 2));
        work(right, threads - threads / 2);
    });
}

/// A cancellation leaves the entries in no order.
struct Sorting<'a> {
    blocks: &'a [Block],
    cancel: &'a Cancel,
}

impl Sorting<'_> {
    fn record(&self, entry: Entry) -> Record<'_> {
        Record::at(from(self.blocks, entry))
    }

    /// The keys tie before `depth`, and the entries hold their words from there.
    fn sort(&self, entries: &mut [Entry], depth: usize, threads: usize) {
        self.sort_by(entries, threads, UNINTERRUPTED, &Entry::cmp);
        self.settle_ties(entries, depth + 8, threads);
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
        both(entries, middle, threads, |half, threads| self.sort_by(half, threads, at_once, compare));
    }

    fn settle_ties(&self, entries: &mut [Entry], depth: usize, threads: usize) {
        if threads > 1 && entries.len() > PARALLEL {
            let (count, word) = (entries.len(), entries[entries.len() / 2] >> 64);
            let edges = [word, word + 1].map(|word| entries.partition_point(|entry| entry >> 64 < word));
            if let Some(edge) = edges.into_iter().find(|edge| (count / 4..count * 3 / 4).contains(edge)) {
                return both(entries, edge, threads, |half, threads| self.settle_ties(half, depth, threads));
            }
        }
        for tied in entries.chunk_by_mut(ties).filter(|tied| tied.len() > 1) {
            // No key is the start of another, so if one has ended they are all equal.
            if self.record(tied[0]).key().len() > depth && !self.cancel.is_cancelled() {
                self.sort_deeper(tied, depth, threads);
            }
        }
    }

    fn sort_deeper(&self, tied: &mut [Entry], depth: usize, threads: usize) {
        if depth >= DEEPEST {
            let rest = |entry: &Entry| (&self.record(*entry).key()[depth..], *entry);
            return self.sort_by(tied, threads, PARALLEL, &|a, b| rest(a).cmp(&rest(b)));
        }
        for some in tied.chunks_mut(READ_AHEAD).take_while(|_| !self.cancel.is_cancelled()) {
            touch(self.blocks, some, |_| HEADER + depth + 8);
            some.iter_mut().for_each(|old| *old = entry(self.record(*old).key_word(depth), *old as u64));
        }
        self.sort(tied, depth, threads);
    }
}
