//! Plans and runs a data flow, and resumes it at its last commit.
//!
//! - `plan` resolves columns to slots, and finds those that nothing uses.
//! - `read` cuts each source into numbered chunks.
//! - `pass` takes one chunk through the `components`, on any of the `workers`.
//! - `write` takes the results in order, and commits them.
//! - `restart` holds the record of commits and its invariants, and decides where a later attempt begins.

mod components;
mod databases;
mod guarantee;
mod host;
mod pass;
mod plan;
mod reach;
mod read;
mod restart;
mod rows;
mod run;
mod workers;
mod write;

pub use guarantee::{Guarantee, guarantee};
pub use host::{Finished, Host, Overrule, Report, Restart, StopKind, Stopped};
pub use plan::validate;
pub use reach::Writes;
pub use read::extent::Extent;
pub use restart::Progress;
pub use run::run;
