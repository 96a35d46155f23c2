//! Runs a package's control flow, and plans its restart.

mod check;
mod configure;
mod context;
mod control;
mod definition;
mod event;
mod launch;
mod ledger;
mod library;
mod logs;
mod plan;
mod problem;
mod sessions;
mod tasks;

pub use check::{Audit, StepGuarantee, audit};
pub use context::{E_FAIL, local_path};
pub use context::{evaluate_alone, is_windows_path, map_windows_path};
pub use event::{Event, Observer, StepOutcome};
pub use launch::{Absence, Call, calls, folder_name, unfinished_in_database, validate};
pub use launch::{
    Conclusion, FinishedRun, Mode, Request, RunStatus, Stopped, Surroundings, current_iteration, execute, reset,
    status, unfinished_runs, without_secrets,
};
pub use library::Loader;
pub use logs::{ExtraLogging, LogEntry};
pub use piton_flow::{Extent, Guarantee};
pub use plan::{Action, Decision, Directives};
pub use problem::{Problem, ProblemKind, Remedy};
pub use tasks::rows_committed;
pub use tasks::{read_text_file, split_command_line};
