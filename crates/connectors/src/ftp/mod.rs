//! FTP, in passive mode and without TLS.

mod client;
mod server;

pub use client::{Client, Error};
pub use server::Server;
