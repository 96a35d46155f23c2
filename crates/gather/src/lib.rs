//! Sorts, aggregates, joins, pivots and samples rows, spilling them to disk past a memory limit.
//!
//! The costly halves, [`Gather::prepare`] and [`Part::columns`], run on a flow's workers. What stands between them is
//! called by one thread, in order. The rows that come out depend on neither the batch sizes nor the memory limit.
//!
//! Every job turns its rows into records of bytes, a key (`keys`) and the values (`cells`), and reads them back in the
//! order of the keys from a `sorter`, which alone knows whether they were spilled.

mod aggregate;
mod cells;
mod fold;
mod job;
mod join;
mod keys;
mod memory;
mod pivot;
mod rows;
mod sample;
mod sort;
mod sorter;

use std::any::Any;
use std::sync::Arc;

pub use aggregate::result_type;
pub use job::{Job, JoinSide, Measure, Pivoted};
pub use memory::Memory;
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

/// Refuses a job that cannot be done. It touches no disk.
pub fn start(job: Job, memory: &Arc<Memory>) -> Result<Box<dyn Gather>, Diagnostic> {
    Ok(match job {
        Job::Sort { types, keys, distinct } => Box::new(sort::Sort::new(types, keys, distinct, memory)?),
        Job::Join { kind, nulls_match, sides } => Box::new(join::Join::new(kind, nulls_match, sides, memory)?),
        Job::Aggregate { types, measures } => Box::new(aggregate::Aggregate::new(&types, &measures, memory)?),
        Job::Pivot { types, set, passed, key, pivoted, ignore_unlisted, adjacent } => {
            let layout = pivot::Layout::new(&types, set, passed, key, pivoted)?;
            Box::new(pivot::Pivot::new(layout, ignore_unlisted, adjacent, memory))
        }
        Job::Sample { types, rows, seed } => Box::new(sample::Sample::new(types, rows, seed, memory)),
    })
}

fn unpack<T: 'static>(rows: Prepared) -> T {
    *rows.downcast().expect("the rows were prepared by this gather")
}

fn check(cancel: &Cancel) -> Result<(), Diagnostic> {
    if cancel.is_cancelled() { Err(Diagnostic::new("cancelled")) } else { Ok(()) }
}
