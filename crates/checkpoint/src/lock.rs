//! One live process for each checkpoint.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, process, thread};

use piton_system::unix;

use crate::file::follow_links;

const PAUSE: Duration = Duration::from_millis(1);
/// A probe holds its shared lock for microseconds, unless its process is suspended.
const PROBE_PATIENCE: Duration = Duration::from_secs(10);
/// A new holder describes itself just after it has taken the lock.
const DESCRIPTION_TRIES: u32 = 50;

/// An exclusive lock on a file beside the checkpoint, which is itself replaced by rename.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: PathBuf,
}

#[derive(Debug)]
pub enum LockError {
    Held { holder: String },
    Io(io::Error),
}

impl Lock {
    /// Does not wait for a holder. The checkpoint's folder must exist.
    pub fn acquire(checkpoint: &Path) -> Result<Lock, LockError> {
        let path = lock_path(checkpoint);
        let began = Instant::now();
        while began.elapsed() < PROBE_PATIENCE {
            let file = unix::private_file().read(true).write(true).create(true).truncate(false).open(&path)?;
            if !is_granted(file.try_lock())? {
                if let Some(holder) = probe(&file)? {
                    return Err(LockError::Held { holder });
                }
                thread::sleep(PAUSE);
            } else if unix::is_same_file(&file, &path)? {
                // The description is only for messages, and `reset` must work on a full disk.
                let _ = file.set_len(0).and_then(|()| (&file).write_all((describe_this_process() + "\n").as_bytes()));
                return Ok(Lock { file, path });
            }
        }
        Err(LockError::Held { holder: format!("a process that is inspecting {}", path.display()) })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Removed while still locked: whoever locks this file next sees that it has lost its name, and tries again.
        if unix::is_same_file(&self.file, &self.path).unwrap_or(false) {
            let _ = fs::remove_file(&self.path);
        }
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.file.unlock();
    }
}

/// Describes the process that holds the checkpoint's lock, if any does.
pub fn holder(checkpoint: &Path) -> Option<String> {
    probe(&File::open(lock_path(checkpoint)).ok()?).ok()?
}

/// Only a holder locks exclusively, so a shared lock tells it from other probes.
fn probe(mut file: &File) -> io::Result<Option<String>> {
    for _ in 0..DESCRIPTION_TRIES {
        if is_granted(file.try_lock_shared())? {
            return file.unlock().map(|()| None);
        }
        let mut description = Vec::new();
        file.rewind()?;
        file.take(1024).read_to_end(&mut description)?;
        if let Some(line) = description.strip_suffix(b"\n") {
            return Ok(Some(String::from_utf8_lossy(line).into_owned()));
        }
        thread::sleep(PAUSE);
    }
    Ok(Some("another process".into()))
}

fn is_granted(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn lock_path(checkpoint: &Path) -> PathBuf {
    follow_links(checkpoint).with_added_extension("lock")
}

pub fn describe_this_process() -> String {
    let host = whoami::hostname().unwrap_or_else(|_| "an unknown host".into());
    format!("process {} on {host}, since {}", process::id(), chrono::Local::now().format("%Y-%m-%d %H:%M:%S %:z"))
}

impl fmt::Display for LockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            LockError::Held { holder } => write!(f, "it is held by {holder}"),
            LockError::Io(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LockError {}

impl From<io::Error> for LockError {
    fn from(error: io::Error) -> LockError {
        LockError::Io(error)
    }
}
