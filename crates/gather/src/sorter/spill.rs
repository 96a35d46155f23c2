//! Runs of records in a temporary file. It has no name, so it goes when the process does.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use piton_model::Diagnostic;

use super::record::{self, HEADER, Record};
use crate::Memory;

const WRITE_BUFFER: usize = 256 << 10;

struct SpillFile {
    file: Mutex<File>,
    memory: Arc<Memory>,
}

fn failure(memory: &Memory, action: &str, cause: &io::Error) -> Diagnostic {
    let folder = memory.folder().display();
    Diagnostic::new(format!(
        "the rows do not fit in memory, and a temporary file in {folder} cannot be {action}: {cause}"
    ))
    .help("make room in that folder, or allow more with --memory")
}

/// Writes runs one after another to one file.
pub struct RunWriter {
    file: Arc<SpillFile>,
    pending: Vec<u8>,
    /// What is on disk of the present run.
    written: Range<u64>,
    largest_record: usize,
}

#[derive(Clone)]
pub struct Run {
    file: Arc<SpillFile>,
    extent: Range<u64>,
    pub largest_record: usize,
}

impl RunWriter {
    pub fn new(memory: &Arc<Memory>) -> Result<RunWriter, Diagnostic> {
        let file = fs::create_dir_all(memory.folder()).and_then(|()| tempfile::tempfile_in(memory.folder()));
        let file = Mutex::new(file.map_err(|cause| failure(memory, "made", &cause))?);
        let file = Arc::new(SpillFile { file, memory: memory.clone() });
        Ok(RunWriter { file, pending: Vec::new(), written: 0..0, largest_record: 0 })
    }

    #[inline]
    pub fn write(&mut self, record: Record) -> Result<(), Diagnostic> {
        self.largest_record = self.largest_record.max(record.bytes.len());
        self.pending.extend_from_slice(record.bytes);
        if self.pending.len() < WRITE_BUFFER { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), Diagnostic> {
        let mut file = self.file.file.lock();
        (file.seek(SeekFrom::Start(self.written.end)).and_then(|_| file.write_all(&self.pending)))
            .map_err(|cause| failure(&self.file.memory, "written", &cause))?;
        self.file.memory.count_spilled(self.pending.len());
        self.written.end += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    /// What was written since the last call.
    pub fn end_run(&mut self) -> Result<Run, Diagnostic> {
        self.flush()?;
        self.pending = Vec::new();
        let extent = self.written.clone();
        self.written.start = extent.end;
        Ok(Run { file: self.file.clone(), extent, largest_record: std::mem::take(&mut self.largest_record) })
    }
}

pub struct RunReader {
    /// What is still on disk.
    unread: Run,
    buffer: Vec<u8>,
    buffer_size: usize,
    /// Where the current record starts. It is whole in the buffer.
    place: usize,
}

impl RunReader {
    pub fn new(run: Run, buffer_size: usize) -> Result<RunReader, Diagnostic> {
        let buffer_size = buffer_size.max(run.largest_record);
        let mut reader = RunReader { unread: run, buffer: Vec::new(), buffer_size, place: 0 };
        reader.refill()?;
        Ok(reader)
    }

    #[inline]
    pub fn current(&self) -> Option<Record<'_>> {
        (self.place < self.buffer.len()).then(|| Record::at(&self.buffer[self.place..]))
    }

    #[inline]
    pub fn advance(&mut self) -> Result<(), Diagnostic> {
        self.place += record::length(&self.buffer[self.place..]);
        let rest = &self.buffer[self.place..];
        if rest.len() >= HEADER && rest.len() >= record::length(rest) { Ok(()) } else { self.refill() }
    }

    fn refill(&mut self) -> Result<(), Diagnostic> {
        let Run { file: spill, extent, .. } = &mut self.unread;
        let kept = self.buffer.len() - self.place;
        let wanted = (extent.end - extent.start).min((self.buffer_size - kept) as u64);
        self.buffer.copy_within(self.place.., 0);
        self.buffer.resize(kept + wanted as usize, 0);
        self.place = 0;
        let mut file = spill.file.lock();
        (file.seek(SeekFrom::Start(extent.start)).and_then(|_| file.read_exact(&mut self.buffer[kept..])))
            .map_err(|cause| failure(&spill.memory, "read", &cause))?;
        extent.start += wanted;
        Ok(())
    }
}
