//! What a run tells its observer.

use std::path::Path;
use std::time::Duration;

use piton_checkpoint::RunInfo;
use piton_model::Diagnostic;

/// Text in events has had its secrets taken out. A `path` is the names on the way to a step, joined by `\`.
pub enum Event<'a> {
    Began { run: &'a RunInfo, resumed: bool, checkpoint: Option<&'a Path> },
    StepBegan { name: &'a str, path: &'a str },
    StepEnded { name: &'a str, path: &'a str, outcome: StepOutcome, rows_read: Option<u64>, took: Duration },
    StepSkipped { name: &'a str, path: &'a str },
    Rows { path: &'a str, read: u64, committed: u64 },
    Error { path: &'a str, diagnostic: &'a Diagnostic },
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
