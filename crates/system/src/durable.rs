//! Changes to folders that outlast a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::unix;

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    File::open(folder)?.sync_all()
}

/// The caller has synced the content of `from`.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    sync_parent(to)?;
    if from.parent() == to.parent() { Ok(()) } else { sync_parent(from) }
}

/// Succeeds if the file is already gone.
pub fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Ok(()) => sync_parent(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Creates a folder and those missing above it.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let missing: Vec<_> =
        path.ancestors().take_while(|above| !above.as_os_str().is_empty() && !above.exists()).collect();
    fs::create_dir_all(path)?;
    missing.into_iter().try_for_each(sync_parent)
}

/// Puts `content` at `path` atomically and durably, and returns the file, positioned at its end.
/// Only its owner can read it.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<File> {
    let temporary = temporary(path);
    let create = || unix::private_file().write(true).create_new(true).open(&temporary);
    let mut file = match create() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => fs::remove_file(&temporary).and_then(|()| create()),
        created => created,
    }?;
    let replaced = file.write_all(content).and_then(|()| file.sync_all()).and_then(|()| rename(&temporary, path));
    if replaced.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    replaced.map(|()| file)
}

/// Where [`replace`] writes first.
pub fn temporary(path: &Path) -> PathBuf {
    path.with_added_extension("piton-new")
}
