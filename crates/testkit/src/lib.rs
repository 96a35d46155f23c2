//! Throwaway databases and mail servers for the tests. Everything here panics when it fails.

mod database;
pub mod ftp;
mod mariadb;
mod odbc;
mod postgres;
mod proxy;
mod shared;
pub mod smtp;
mod sql_server;

pub use database::{Sqlite, TestDatabase, databases};
pub use odbc::Odbc;
pub use postgres::Postgres;
pub use proxy::{CommitProxy, Loss};
pub use shared::shared_files;
pub use sql_server::SqlServer;
