//! What piton asks of the operating system: durable files, cancellation and child processes.

mod cancel;
pub mod durable;
pub mod unix;

pub use cancel::{Cancel, OnCancel};
