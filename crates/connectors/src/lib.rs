//! Databases, mail servers and FTP servers, behind small interfaces.

pub mod checkpoint_tables;
mod connection_string;
pub mod database;
pub mod ftp;
pub mod log_table;
pub mod mail;
pub mod markers;
mod redact;
pub mod sql;
pub mod workbook;

pub use redact::{is_secret_name, redact, without_password};
