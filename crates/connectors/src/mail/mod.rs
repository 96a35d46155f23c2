//! Sends mail over SMTP.

mod message;
mod send;
mod server;

pub use message::Message;
pub use server::Server;
