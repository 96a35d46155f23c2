//! Sorts, aggregates, joins, pivots and samples rows, spilling them to disk past a memory limit.
//!
//! The costly halves, [`Gather::prepare`] and [`Part::columns`], run on a flow's workers. What stands between them is
//! called by one thread, in order. The rows that come out depend on neither the batch sizes nor the memory limit.

mod job;

use std::any::Any;

pub use job::{Job, JoinSide, Measure, Pivoted};
use piton_expr::{Column, Computed, RowFault};
use piton_model::Diagnostic;
use piton_system::Cancel;

/// Some rows, ready to be added.
pub type Prepared = Box<dyn Any + Send>;

pub trait Gather: Send + Sync {
    /// Changes nothing that shows, since its result may be dropped. The error is the first row that cannot be taken.
    fn prepare(&self, input: usize, columns: &[Column], rows: usize) -> Result<Prepared, RowFault>;

    fn add(&self, rows: Prepared) -> Result<(), Diagnostic>;

    /// Called once, after the last `add`.
    fn finish(&self, cancel: &Cancel) -> Result<Box<dyn Drain>, Diagnostic>;
}

pub trait Drain: Send {
    /// The next rows: at least one, at most `most_rows`, and a few megabytes unless one row is more.
    fn next(&mut self, most_rows: usize) -> Result<Option<Box<dyn Part>>, Diagnostic>;
}

pub trait Part: Send + Sync {
    fn rows(&self) -> usize;

    /// About how much memory its columns take.
    fn bytes(&self) -> usize;

    /// The job's output columns. A fault is a value that its type cannot hold, such as a sum that overflows.
    fn columns(&self) -> Vec<Computed>;
}
