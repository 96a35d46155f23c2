//! Excel, XML, Parquet and raw files, as batches of columns.
//!
//! - [`Table`] reads any of them, in [`Block`]s whose cells are converted on any thread.
//! - [`raw`] batches are also what a destination grows, before [`excel`] or [`parquet_file`] converts them.

mod block;
mod cells;
pub mod excel;
mod grid;
pub mod parquet_file;
pub mod raw;
mod table;
mod xml;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

pub use block::Block;
pub use cells::Spelling;
use piton_model::Diagnostic;
use piton_system::durable;
pub use table::{Origin, Request, Table};

fn cannot_read(path: &Path, why: impl Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {why}", path.display()))
}

fn cannot_write(path: &Path, why: impl Display) -> Diagnostic {
    Diagnostic::new(format!("cannot write {}: {why}", path.display()))
}

/// Names for a message.
fn listing<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().take(30).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// Replaces a file in one step with what `write` puts in `copy`. Those who edit files in one folder take turns.
pub fn replace(
    target: &Path,
    copy: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let failed = |error| cannot_write(target, error);
    let folder = File::open(target.parent().unwrap_or(target)).map_err(failed)?;
    // Some file systems have no locks.
    let _ = folder.lock();
    let mut file = BufWriter::new(File::create(copy).map_err(failed)?);
    let permissions = fs::metadata(target).map_or(Ok(()), |old| file.get_ref().set_permissions(old.permissions()));
    let outcome = permissions.map_err(failed).and_then(|()| write(&mut file)).and_then(|()| {
        file.flush()
            .and_then(|()| file.get_ref().sync_data())
            .and_then(|()| durable::rename(copy, target))
            .map_err(failed)
    });
    outcome.inspect_err(|_| drop(fs::remove_file(copy)))
}
