//! Parquet files with flat columns.

mod read;
mod write;

pub(crate) use read::Reader;
pub use write::{has_stamp, write};

/// In the file's metadata: each column's `DT_` type, one on a line.
const TYPES_KEY: &str = "piton.types";
/// And which execution of which step wrote it.
const STAMP_KEY: &str = "piton.stamp";
