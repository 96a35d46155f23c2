//! The memory that a flow's gathers share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// Sorting and writing so much takes a fraction of a second, which `add` cannot cut short.
const LARGEST_RUN: usize = 64 << 20;

pub struct Memory {
    limit: usize,
    folder: PathBuf,
    used: AtomicUsize,
    spilled: AtomicU64,
}

impl Memory {
    /// What does not fit in `limit` bytes goes to unnamed files in `folder`, which is made when it is first needed.
    pub fn new(limit: usize, folder: PathBuf) -> Arc<Memory> {
        Arc::new(Memory { limit, folder, used: AtomicUsize::new(0), spilled: AtomicU64::new(0) })
    }

    /// The bytes written to disk so far.
    pub fn spilled(&self) -> u64 {
        self.spilled.load(Relaxed)
    }

    pub(crate) fn count_spilled(&self, bytes: usize) {
        self.spilled.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// What one holder may take even when the others have the rest, so that it does not spill in crumbs.
    pub(crate) fn share(&self) -> usize {
        (self.limit / 16).clamp(1, LARGEST_RUN)
    }

    /// A quarter is left for those shares, and for the buffers that read spilled rows back.
    pub(crate) fn is_short(&self) -> bool {
        self.used.load(Relaxed) > self.limit - (4 * self.share()).min(self.limit)
    }
}

/// Bytes that count as used until it is dropped.
pub(crate) struct Held {
    pub memory: Arc<Memory>,
    bytes: usize,
}

impl Held {
    pub fn new(memory: &Arc<Memory>) -> Held {
        Held { memory: memory.clone(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        self.memory.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.set(0);
    }
}
