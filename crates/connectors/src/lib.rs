//! Databases and mail servers, behind small interfaces.

mod connection_string;
pub mod database;
pub mod log_table;
pub mod mail;
pub mod markers;
mod redact;
pub mod sql;

pub use redact::redact;
