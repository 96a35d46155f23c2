//! The writer of a running attempt's checkpoint.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use piton_system::durable;

use crate::live::Cursor;
use crate::{Change, RunState, file};

/// Entries may take this many bytes, or twice the snapshot's if that is more, before they are folded into a new one.
const MIN_COMPACTED_LENGTH: usize = 4 << 20;

/// Keeps a checkpoint in its live form. Once a call has failed every later one does, since what the disk then holds is
/// unknown.
pub struct Journal {
    path: PathBuf,
    file: File,
    cursor: Cursor,
    snapshot_length: usize,
    entries_length: usize,
    is_synced: bool,
    failure: Option<(io::ErrorKind, String)>,
}

impl Journal {
    /// Replaces the file atomically. `state` is durable when this returns.
    pub fn create(path: &Path, state: &RunState) -> io::Result<Journal> {
        let path = file::follow_links(path);
        let (text, cursor) = Cursor::begin(state)?;
        let file = durable::replace(&path, text.as_bytes())?;
        Ok(Journal {
            path,
            file,
            cursor,
            snapshot_length: text.len(),
            entries_length: 0,
            is_synced: true,
            failure: None,
        })
    }

    /// Adds one entry, of which a reader sees all or nothing. It outlasts a kill at once, and a power cut after
    /// [`Journal::sync`].
    pub fn append(&mut self, changes: &[Change]) -> io::Result<()> {
        self.guarded(|journal| {
            if changes.is_empty() {
                return Ok(());
            }
            journal.is_synced = false;
            journal.add_line(&journal.cursor.entry(changes)?)
        })
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.guarded(|journal| {
            if journal.is_synced {
                return Ok(());
            }
            journal.file.sync_data()?;
            journal.is_synced = true;
            journal.add_line(&journal.cursor.seal())
        })
    }

    /// `state` must include every change appended so far.
    pub fn compact_if_due(&mut self, state: &RunState) -> io::Result<()> {
        self.guarded(|journal| {
            if journal.entries_length > MIN_COMPACTED_LENGTH.max(2 * journal.snapshot_length) {
                *journal = Journal::create(&journal.path, state)?;
            }
            Ok(())
        })
    }

    fn add_line(&mut self, line: &str) -> io::Result<()> {
        self.cursor.advance();
        self.entries_length += line.len();
        self.file.write_all(line.as_bytes())
    }

    fn guarded(&mut self, work: impl FnOnce(&mut Journal) -> io::Result<()>) -> io::Result<()> {
        if let Some((kind, message)) = &self.failure {
            return Err(io::Error::new(*kind, message.clone()));
        }
        work(self).inspect_err(|error| self.failure = Some((error.kind(), error.to_string())))
    }
}
