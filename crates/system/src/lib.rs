//! What piton asks of the operating system: durable files, cancellation and child processes.

mod cancel;
pub mod durable;
mod time_limit;
pub mod unix;

pub use cancel::{Cancel, OnCancel};
pub use time_limit::{Watchdog, with_time_limit};
