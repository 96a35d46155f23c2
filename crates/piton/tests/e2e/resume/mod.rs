//! Runs that fail or are killed, and are resumed. Each must end as a run that was never interrupted.

mod changes;
mod doubts;
mod failures;
mod file_loops;
mod flows;
mod generated;
mod loops;
mod pipelines;
mod reloads;
pub mod story;
mod time;
mod transactions;
mod two_sessions;
