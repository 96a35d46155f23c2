//! Crashes the real binary and resumes it. The one oracle: the tables, files and variables end as after a run that was
//! never interrupted.
//!
//! By default the crash points are a sample. `CRASH_SOAK=1` takes them all, and `CRASH_SEED` changes every choice.

#![cfg(target_os = "linux")]

mod chance;
mod changed_input;
mod decisions;
mod every_operation;
mod first_format;
mod lost_reply;
mod random_kills;
mod random_packages;
mod scenarios;
mod takeovers;
mod world;
