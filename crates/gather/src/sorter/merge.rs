//! Merges sorted sources of records.

use std::cmp::Ordering;

use piton_model::Diagnostic;
use piton_system::Cancel;

use super::order::Ordered;
use super::record::Record;
use super::spill::RunReader;
use crate::memory::Held;

pub enum Source {
    Memory(Ordered),
    Disk(RunReader),
}

impl Source {
    #[inline(always)]
    fn current(&self) -> Option<Record<'_>> {
        match self {
            Source::Memory(ordered) => ordered.current(),
            Source::Disk(reader) => reader.current(),
        }
    }

    #[inline]
    fn head(&self) -> u128 {
        let words = |record: Record| u128::from(record.key_word(0)) << 64 | u128::from(record.key_word(8));
        self.current().map_or(u128::MAX, words)
    }
}

/// Records in the order of their keys. Of those that tie, an earlier source's come first.
pub struct Sorted {
    sources: Vec<Source>,
    /// The start of each source's key, which decides most comparisons.
    heads: Vec<u128>,
    /// A tournament: node `n` holds the source that lost between `2n` and `2n + 1`, and the sources are the leaves.
    losers: Vec<usize>,
    winner: usize,
    cancel: Cancel,
    _held: Vec<Held>,
}

impl Sorted {
    /// There is at least one source.
    pub fn new(sources: Vec<Source>, held: Vec<Held>, cancel: &Cancel) -> Sorted {
        let (heads, losers) = (sources.iter().map(Source::head).collect(), vec![0; sources.len()]);
        let mut sorted = Sorted { sources, heads, losers, winner: 0, cancel: cancel.clone(), _held: held };
        sorted.winner = sorted.play(1);
        sorted
    }

    fn play(&mut self, node: usize) -> usize {
        if let Some(source) = node.checked_sub(self.sources.len()) {
            return source;
        }
        let (a, b) = (self.play(2 * node), self.play(2 * node + 1));
        let (winner, loser) = if self.precedes(a, b) { (a, b) } else { (b, a) };
        self.losers[node] = loser;
        winner
    }

    #[inline(always)]
    fn precedes(&self, a: usize, b: usize) -> bool {
        let (first, second) = (self.heads[a], self.heads[b]);
        if first == second { self.precedes_past_heads(a, b) } else { first < second }
    }

    fn precedes_past_heads(&self, a: usize, b: usize) -> bool {
        let (Some(first), Some(second)) = (self.sources[a].current(), self.sources[b].current()) else {
            return self.sources[a].current().is_some();
        };
        // No key is the start of another, so if one ends within its head they are equal.
        let order = if first.key().len() > size_of::<u128>() { first.key().cmp(second.key()) } else { Ordering::Equal };
        order.then(a.cmp(&b)).is_lt()
    }

    #[inline]
    pub fn current(&self) -> Option<Record<'_>> {
        self.sources[self.winner].current()
    }

    /// There must be a current record.
    #[inline]
    pub fn advance(&mut self) -> Result<(), Diagnostic> {
        match &mut self.sources[self.winner] {
            Source::Memory(ordered) => ordered.advance(),
            Source::Disk(reader) => reader.advance()?,
        }
        if self.sources.len() > 1 {
            self.replay();
        }
        crate::check(&self.cancel)
    }

    fn replay(&mut self) {
        let mut winner = self.winner;
        self.heads[winner] = self.sources[winner].head();
        let mut node = (winner + self.sources.len()) / 2;
        while node > 0 {
            let rival = self.losers[node];
            (winner, self.losers[node]) =
                std::hint::select_unpredictable(self.precedes(rival, winner), (rival, winner), (winner, rival));
            node /= 2;
        }
        self.winner = winner;
    }
}
