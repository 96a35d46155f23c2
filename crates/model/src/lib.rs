//! The typed package that every syntax loads into.
//!
//! A checkpoint tells that a step was edited by comparing its serialised form, less every null, false, zero and empty
//! part. So a field keeps its name for good, and a new field's default serialises as one of those.

mod bulk_insert;
mod configuration;
mod connection;
mod database_rows;
mod diagnostic;
mod file_format;
mod flow;
mod ftp;
mod gather;
mod load;
mod logging;
mod names;
mod package;
mod retry;
mod setting;
mod step;
mod structured;
mod task;
mod transforms;

pub use bulk_insert::*;
pub use configuration::*;
pub use connection::*;
pub use database_rows::*;
pub use diagnostic::*;
pub use file_format::*;
pub use flow::*;
pub use ftp::*;
pub use gather::*;
pub use load::*;
pub use logging::*;
pub use names::*;
pub use package::*;
pub use retry::*;
pub use setting::*;
pub use step::*;
pub use structured::*;
pub use task::*;
pub use transforms::*;
