//! Throwaway databases and mail servers for the tests. Everything here panics when it fails.

mod database;
mod postgres;
mod proxy;
mod shared;
pub mod smtp;

pub use database::{Sqlite, TestDatabase, databases};
pub use postgres::Postgres;
pub use proxy::{CommitProxy, Loss};
pub use shared::shared_files;
