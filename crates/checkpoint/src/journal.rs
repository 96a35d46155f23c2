//! The writer of a running attempt's checkpoint.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use piton_system::durable;

use crate::live::Cursor;
use crate::{Change, RunState, file};

/// Entries may take this many bytes, or twice the snapshot's if that is more, before they are folded into a new one.
const MIN_COMPACTED_LENGTH: usize = 4 << 20;

/// What holds the text of a live checkpoint.
pub trait Medium: Send {
    /// Atomically and durably.
    fn replace(&mut self, text: &str) -> io::Result<()>;

    fn append(&mut self, text: &str) -> io::Result<()>;

    fn sync(&mut self) -> io::Result<()>;

    fn append_and_sync(&mut self, text: &str) -> io::Result<()> {
        self.append(text).and_then(|()| self.sync())
    }

    /// Whether a crash leaves each append whole or absent. A seal can then go with its entry.
    fn appends_whole(&self) -> bool;
}

struct LiveFile {
    path: PathBuf,
    file: Option<File>,
}

impl LiveFile {
    fn file(&self) -> io::Result<&File> {
        self.file.as_ref().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

impl Medium for LiveFile {
    fn replace(&mut self, text: &str) -> io::Result<()> {
        durable::replace(&self.path, text.as_bytes()).map(|file| self.file = Some(file))
    }

    fn append(&mut self, text: &str) -> io::Result<()> {
        self.file()?.write_all(text.as_bytes())
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file()?.sync_data()
    }

    fn appends_whole(&self) -> bool {
        false
    }
}

/// Keeps a checkpoint in its live form. Once a call has failed every later one does, since what the medium then holds
/// is unknown.
pub struct Journal {
    medium: Box<dyn Medium>,
    cursor: Cursor,
    snapshot_length: usize,
    entries_length: usize,
    is_synced: bool,
    failure: Option<(io::ErrorKind, String)>,
}

impl Journal {
    /// Replaces the file atomically. `state` is durable when this returns.
    pub fn create(path: &Path, state: &RunState) -> io::Result<Journal> {
        Journal::on(Box::new(LiveFile { path: file::follow_links(path), file: None }), state)
    }

    /// As [`Journal::create`], on any medium.
    pub fn on(mut medium: Box<dyn Medium>, state: &RunState) -> io::Result<Journal> {
        let (text, cursor) = Cursor::begin(state)?;
        medium.replace(&text)?;
        Ok(Journal { medium, cursor, snapshot_length: text.len(), entries_length: 0, is_synced: true, failure: None })
    }

    /// Adds one entry, of which a reader sees all or nothing. It outlasts a kill at once, and a power cut after
    /// [`Journal::sync`].
    pub fn append(&mut self, changes: &[Change]) -> io::Result<()> {
        self.guarded(|journal| {
            if changes.is_empty() {
                return Ok(());
            }
            let entry = journal.entry(changes)?;
            journal.is_synced = false;
            journal.medium.append(&entry)
        })
    }

    /// As [`Journal::append`] and then [`Journal::sync`], which some media can do at once.
    pub fn append_and_sync(&mut self, changes: &[Change]) -> io::Result<()> {
        if changes.is_empty() {
            return self.sync();
        }
        self.guarded(|journal| {
            let entry = journal.entry(changes)?;
            journal.medium.append_and_sync(&entry)?;
            journal.note_sync()
        })
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.guarded(|journal| {
            if journal.is_synced {
                return Ok(());
            }
            journal.medium.sync()?;
            journal.note_sync()
        })
    }

    /// `state` must include every change appended so far.
    pub fn compact_if_due(&mut self, state: &RunState) -> io::Result<()> {
        self.guarded(|journal| {
            if journal.entries_length > MIN_COMPACTED_LENGTH.max(2 * journal.snapshot_length) {
                let (text, cursor) = Cursor::begin(state)?;
                journal.medium.replace(&text)?;
                (journal.cursor, journal.is_synced) = (cursor, true);
                (journal.snapshot_length, journal.entries_length) = (text.len(), 0);
            }
            Ok(())
        })
    }

    fn entry(&mut self, changes: &[Change]) -> io::Result<String> {
        let entry = self.count(self.cursor.entry(changes)?);
        Ok(if self.medium.appends_whole() { entry + &self.count(self.cursor.seal()) } else { entry })
    }

    fn note_sync(&mut self) -> io::Result<()> {
        self.is_synced = true;
        if self.medium.appends_whole() {
            return Ok(());
        }
        let seal = self.count(self.cursor.seal());
        self.medium.append(&seal)
    }

    /// Takes note of a line that is about to be added.
    fn count(&mut self, line: String) -> String {
        self.cursor.advance();
        self.entries_length += line.len();
        line
    }

    fn guarded(&mut self, work: impl FnOnce(&mut Journal) -> io::Result<()>) -> io::Result<()> {
        if let Some((kind, message)) = &self.failure {
            return Err(io::Error::new(*kind, message.clone()));
        }
        work(self).inspect_err(|error| self.failure = Some((error.kind(), error.to_string())))
    }
}
