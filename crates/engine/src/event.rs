//! What a run tells its observer.

use std::path::Path;
use std::time::Duration;

use piton_checkpoint::RunInfo;
use piton_flow::Extent;
use piton_model::{Diagnostic, Package, Step};

/// Text in events has had its secrets taken out. A `path` is the names on the way to a step, joined by `\`.
pub enum Event<'a> {
    /// Comes just before `Began`.
    Loaded(&'static Package),
    Began {
        run: &'a RunInfo,
        resumed: bool,
        checkpoint: Option<&'a Path>,
    },
    StepBegan {
        name: &'a str,
        path: &'a str,
        step: &'a Step,
    },
    StepEnded {
        name: &'a str,
        path: &'a str,
        outcome: StepOutcome,
        rows_read: Option<u64>,
        took: Duration,
    },
    StepSkipped {
        name: &'a str,
        path: &'a str,
    },
    Rows {
        path: &'a str,
        read: u64,
        committed: u64,
        extent: Extent,
    },
    /// A flow goes on after this many rows, which it had committed. Its earlier tries had `read` some of them.
    Continued {
        path: &'a str,
        rows: u64,
        read: u64,
    },
    /// A step is about to run this child package.
    Called {
        path: &'a str,
        package: &'a str,
    },
    /// A step has failed, and waits for its next try.
    Retrying {
        path: &'a str,
        cause: &'a str,
    },
    /// These of a flow's components have given or taken this many rows. Until it ends, a table has those committed.
    Tallied {
        path: &'a str,
        components: &'a [(String, u64)],
    },
    /// A loop enters its body, with this many iterations behind it.
    Iteration {
        path: &'a str,
        finished: u64,
        total: Option<u64>,
    },
    Error {
        path: &'a str,
        diagnostic: &'a Diagnostic,
    },
    Warning(&'a str),
    Note(&'a str),
    Logged(&'a crate::LogEntry),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepOutcome {
    Succeeded,
    Failed,
    Cancelled,
    /// Finished in an earlier attempt.
    Restored,
}

pub trait Observer: Sync {
    fn observe(&self, event: Event);

    /// Whether standard output is the observer's alone, so that programs must print elsewhere.
    fn owns_standard_output(&self) -> bool;
}
