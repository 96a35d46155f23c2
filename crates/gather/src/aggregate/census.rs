//! Whether keys come again, judged in constant memory from the least of their hashes.

use std::collections::BTreeSet;

/// The estimate is then within a few percent.
const SAMPLE: usize = 1024;

pub struct Census {
    records: u64,
    least: BTreeSet<u64>,
    /// No greater hash belongs among the least.
    bound: u64,
}

impl Census {
    pub fn new() -> Census {
        Census { records: 0, least: BTreeSet::new(), bound: u64::MAX }
    }

    pub fn count(&mut self, hashes: &[u64]) {
        self.records += hashes.len() as u64;
        for &hash in hashes {
            if hash < self.bound && self.least.insert(hash) && self.least.len() > SAMPLE {
                self.bound = self.least.pop_last().unwrap_or(u64::MAX);
            }
        }
    }

    /// Whether a fifth of the records so far had the key of an earlier one.
    pub fn has_repeats(&self) -> bool {
        let keys = self.least.len() as f64 * (u64::MAX as f64 / self.bound as f64);
        keys < 0.8 * self.records as f64
    }
}
