//! Excel, XML, Parquet and raw files, as batches of columns.

pub mod raw;

use std::fmt::Display;
use std::path::Path;

use piton_model::Diagnostic;

fn cannot_read(path: &Path, why: impl Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {why}", path.display()))
}
