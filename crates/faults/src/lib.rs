//! For tests on Linux: with `LD_PRELOAD`, crashes an unchanged program at a chosen durable operation.
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `FAULTS_FOLDER` | Operations on files below this folder are counted, as are socket sends that contain `COMMIT`, and the exit |
//! | `FAULTS_PLAN` | `FAULT NUMBER SEED`: what happens at the operation of that number, counted from 1 |
//! | `FAULTS_LOG` | A file that gets `NUMBER OPERATION PATH` for each operation, and `fault` when the fault strikes |
//!
//! | Fault | Effect |
//! | --- | --- |
//! | `kill-before`, `kill-after` | `SIGKILL` |
//! | `power-loss` | What was not synced is lost or torn, as the seed says. Then `SIGKILL` |
//! | `full-disk` | Every write from there on fails with `ENOSPC` |
//! | `failed-sync` | The next sync fails with `EIO`, and what it should have saved is gone after the exit |
//!
//! Syncs are only simulated, and files with `.db` in their names, which are SQLite's, never lose data. Child programs
//! are left alone.

#![cfg(target_os = "linux")]

mod calls;
mod disk;
mod injector;
