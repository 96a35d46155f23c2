//! What has not been synced, and what a power cut makes of it.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::injector::{OpenFile, Operation};

/// Far smaller than a real sector, so that small files tear too.
const SECTOR: usize = 64;

#[derive(Default)]
pub struct Disk {
    /// By inode.
    dirty: BTreeMap<u64, Dirty>,
    /// By inode, the bytes that a failed sync dropped. As on Linux, they stay readable for a while, and a later sync
    /// succeeds without saving them.
    dropped: BTreeMap<u64, (File, Range<u64>)>,
    /// Changes to names that no sync of their folder has followed, oldest first.
    unsynced_names: Vec<NameChange>,
}

struct Dirty {
    file: File,
    synced: Vec<u8>,
}

struct NameChange {
    path: PathBuf,
    /// Where a renamed file came from.
    from: Option<PathBuf>,
    /// What the name stood for before.
    old: Option<File>,
}

impl Disk {
    pub fn perform(
        &mut self,
        operation: &Operation,
        call: impl FnOnce() -> Result<isize, c_int>,
    ) -> Result<isize, c_int> {
        let (path, from) = match operation {
            Operation::Create(path) if path.exists() => {
                self.soil(path, path);
                return call();
            }
            Operation::Create(path) | Operation::MakeFolder(path) | Operation::Remove(path) => (path, None),
            Operation::Rename(from, to) => (to, Some(from.clone())),
            Operation::Write(file) => {
                self.soil(&file.path, &file.handle());
                return call();
            }
            Operation::Truncate(file) => {
                self.soil(&file.path, &file.handle());
                self.dropped.remove(&inode(&file.handle()));
                return call();
            }
            Operation::Sync(file) => {
                self.dirty.remove(&inode(&file.handle()));
                self.unsynced_names.retain(|change| change.path.parent() != Some(&file.path));
                return Ok(0);
            }
            Operation::Commit => return call(),
            Operation::Exit => {
                self.evict_dropped().expect("dropped bytes should be zeroed");
                return call();
            }
        };
        if is_sqlites(path) {
            return call();
        }
        let old = File::open(path).ok();
        call().inspect(|_| self.unsynced_names.push(NameChange { path: path.clone(), from, old }))
    }

    pub fn fail_sync(&mut self, file: &OpenFile) {
        let inode = inode(&file.handle());
        if let Some(Dirty { file, synced }) = self.dirty.remove(&inode) {
            let length = file.metadata().map_or(0, |metadata| metadata.len());
            self.dropped.insert(inode, (file, synced.len() as u64..length));
        }
    }

    /// Seed 0 loses all that was not synced. Other seeds keep some of it.
    pub fn lose_power(&mut self, seed: u64) -> io::Result<()> {
        let mut random = Random(seed);
        for Dirty { file, synced } in self.dirty.values() {
            let left = if seed == 0 { synced.clone() } else { tear(synced, &content(file)?, &mut random) };
            file.set_len(left.len() as u64)?;
            file.write_all_at(&left, 0)?;
        }
        // Each folder keeps its changes up to some point.
        let mut losing = Vec::new();
        self.unsynced_names.retain(|change| {
            let folder = change.path.parent().map(Path::to_owned);
            if seed == 0 || random.below(2) == 0 {
                losing.push(folder.clone());
            }
            losing.contains(&folder)
        });
        self.unsynced_names.drain(..).rev().try_for_each(NameChange::undo)
    }

    /// Remembers the synced content of a file that is about to change.
    fn soil(&mut self, name: &Path, handle: &Path) {
        if !is_sqlites(name) {
            self.dirty.entry(inode(handle)).or_insert_with(|| {
                let file = File::options().read(true).write(true).open(handle).expect("a written file should open");
                Dirty { synced: content(&file).expect("a written file should be readable"), file }
            });
        }
    }

    fn evict_dropped(&self) -> io::Result<()> {
        self.dropped.values().try_for_each(|(file, range)| {
            file.write_all_at(&vec![0; range.end.saturating_sub(range.start) as usize], range.start)
        })
    }
}

impl NameChange {
    fn undo(self) -> io::Result<()> {
        let undone = match &self.from {
            Some(from) => fs::rename(&self.path, from),
            None if self.path.is_dir() => fs::remove_dir_all(&self.path),
            None => fs::remove_file(&self.path),
        };
        // The name may have been removed, or have moved on to a folder that was synced.
        match undone {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let Some(old) = self.old.filter(|_| self.path.parent().is_some_and(Path::exists)) else { return Ok(()) };
        let metadata = old.metadata()?;
        if metadata.is_dir() {
            return fs::create_dir(&self.path);
        }
        let restored = File::create(&self.path)?;
        restored.write_all_at(&content(&old)?, 0)?;
        restored.set_permissions(metadata.permissions())?;
        restored.set_modified(metadata.modified()?)
    }
}

impl OpenFile {
    /// Reaches the file even if it has lost its name.
    fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.descriptor).into()
    }
}

/// Any length from the old to the new, in which each sector has its old content or its new.
fn tear(old: &[u8], new: &[u8], random: &mut Random) -> Vec<u8> {
    let some_length = old.len().min(new.len()) + random.below(old.len().abs_diff(new.len()) + 1);
    let length = [old.len(), new.len(), some_length][random.below(3)];
    let in_order = random.below(2) == 0;
    let mut left = old.to_vec();
    left.resize(length, 0);
    for (sector, written) in left.chunks_mut(SECTOR).zip(new.chunks(SECTOR)) {
        if in_order || random.below(2) == 0 {
            sector.iter_mut().zip(written).for_each(|(byte, written)| *byte = *written);
        }
    }
    left
}

/// Closing a second descriptor for one of these would also drop SQLite's locks.
fn is_sqlites(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(".db"))
}

fn inode(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.ino())
}

fn content(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    file.read_exact_at(&mut bytes, 0).map(|()| bytes)
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = (self.0 ^ (self.0 >> 29)).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (self.0 >> 33) as usize % limit
    }
}
