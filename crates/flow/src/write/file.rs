//! A file destination, which grows under a temporary name beside its target.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use piton_model::{Component, ComponentKind, Diagnostic, FileDestination, FileFormat, Flow, Structure};
use piton_system::{durable, unix};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::FileWriter;
use crate::plan::{gets_only_rejects, within};
use crate::read::fixed_format;
use crate::restart::{Cut, Progress, Written};
use crate::run::Context;
use crate::{Host, Report};

/// After this many new bytes the kernel is asked to start writing, so that a commit has little to wait for.
const WRITEBACK_BYTES: u64 = 8 << 20;

pub struct FileTarget<'a> {
    pub node: usize,
    pub component: &'a Component,
    pub format: FileFormat,
    /// As the package names it.
    pub path: PathBuf,
    /// With links followed, so that a rename replaces the file and not the link.
    pub target: PathBuf,
    pub temporary: PathBuf,
    pub appends: bool,
    header: String,
    /// It is fed by an error output, and so appears on failure too.
    pub rejects: bool,
    /// An earlier attempt may have published those rejected rows.
    pub(super) may_have_published: bool,
    /// Tells this execution of the step from every other.
    pub(super) execution: String,
    /// The most rows that the target can take.
    pub(super) room: AtomicU64,
}

/// A temporary file that was found to begin as a cut says.
pub struct Verified {
    written: Written,
    hasher: Box<Xxh3>,
}

impl<'a> FileTarget<'a> {
    pub fn all(flow: &'a Flow, context: &Context) -> Result<Vec<Self>, Diagnostic> {
        let mut all: Vec<Self> = Vec::new();
        for (node, component) in flow.components.iter().enumerate() {
            let ComponentKind::FileDestination(model) = &component.kind else { continue };
            let new = Self::new(flow, node, model, context).map_err(|error| within(component, error))?;
            if let Some(other) = all.iter().find(|other| other.target == new.target && !new.has_other_sheet(other)) {
                let message = format!("`{}` writes {} too", other.component.name, new.path.display());
                return Err(within(
                    component,
                    Diagnostic::new(message)
                        .help("give each destination a file of its own, or name a different sheet in each"),
                ));
            }
            all.push(new);
        }
        Ok(all)
    }

    fn new(flow: &'a Flow, node: usize, model: &'a FileDestination, context: &Context) -> Result<Self, Diagnostic> {
        let path = context.host.path(&model.file)?;
        let refuse = |why: &str| Diagnostic::new(format!("cannot write {}: {why}", path.display()));
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(refuse("it names no file"));
        };
        let target = match fs::metadata(&path) {
            Ok(found) if !found.is_file() => return Err(refuse("it is not a regular file")),
            Ok(found) if found.permissions().readonly() => return Err(refuse("it is read-only")),
            Ok(_) => fs::canonicalize(&path),
            Err(_) if !folder.is_dir() => {
                return Err(refuse(&format!("the folder {} does not exist", folder.display()))
                    .help("create the folder, or correct the path"));
            }
            Err(_) => fs::canonicalize(folder).map(|folder| folder.join(name)),
        };
        let target = target.map_err(|error| cannot_write(&path, &error))?;
        if target.to_str().is_none() {
            return Err(refuse("its path is not valid Unicode"));
        }
        // Every run of the step uses the same name, so that those given up leave one file at most.
        let name = target.file_name().unwrap_or(name).to_string_lossy();
        let (restart, component) = (context.restart, &flow.components[node]);
        let format = fixed_format(&model.format, &model.file, context.host)?;
        // Several destinations may fill one workbook.
        let sheet = if matches!(format.structure(), Some(Structure::Excel { .. })) { &component.name } else { "" };
        let owner = xxh3_64(format!("{}\0{}\0{name}{sheet}", restart.checkpoint, restart.step).as_bytes());
        let temporary = target.with_file_name(format!(".{name:.40}.{owner:016x}.piton-part"));
        let rejects = gets_only_rejects(flow, node);
        let appends = !context.host.flag(&model.overwrite)?;
        let header = context.host.text(&model.header)?;
        let execution = format!("{} {} {}", restart.run, restart.ticket, restart.step);
        let (may_have_published, room) = (rejects && restart.interrupted, u64::MAX.into());
        Ok(Self {
            node,
            component,
            format,
            path,
            target,
            temporary,
            appends,
            header,
            rejects,
            may_have_published,
            execution,
            room,
        })
    }

    pub fn failed(&self, error: io::Error) -> Diagnostic {
        within(self.component, cannot_write(&self.path, &error))
    }

    /// What `cut` says of this file, unless it has since been told to go elsewhere.
    pub fn written(&self, cut: &Cut) -> Option<Written> {
        let written = cut.files.iter().find(|written| {
            written.component == self.component.name
                && (written.target == self.target || self.has_moved_from(&written.target))
                && written.preambles.is_some() == self.appends
        })?;
        Some(Written { target: self.target.clone(), ..written.clone() })
    }

    /// Whether its folder was moved or copied here, with the unfinished file in it.
    fn has_moved_from(&self, target: &Path) -> bool {
        target.file_name() == self.target.file_name() && self.temporary.exists()
    }

    /// The progress with its files where they are now.
    pub fn follow(files: &[Self], saved: Option<&Progress>) -> Progress {
        let mut progress = saved.cloned().unwrap_or_default();
        for staged in &mut progress.files {
            let is_here =
                |file: &&Self| file.temporary.file_name() == staged.temporary.file_name() && file.temporary.exists();
            if let Some(file) = files.iter().find(is_here) {
                staged.temporary.clone_from(&file.temporary);
                staged.appended.iter_mut().for_each(|appended| appended.from.target.clone_from(&file.target));
            }
        }
        progress
    }

    /// None if the temporary file is gone, or does not begin as it did at `cut`.
    pub fn verify(&self, cut: &Cut, host: &dyn Host) -> Result<Option<Verified>, Diagnostic> {
        let Some(written) = self.written(cut) else { return Ok(None) };
        let hasher = hash_range(&self.temporary, 0, written.length).map_err(|error| self.failed(error))?;
        let Some(hasher) = hasher.filter(|hasher| hash_text(hasher) == written.hash) else {
            let path = self.path.display();
            host.report(Report::Warning(format!(
                "the unfinished copy of {path} is gone or has changed, so it is written from the first row"
            )));
            return Ok(None);
        };
        Ok(Some(Verified { written, hasher }))
    }

    /// Rows added to a file must be under the right names.
    pub fn check_append(&self, writer: &FileWriter) -> Result<(), Diagnostic> {
        let checked = match writer {
            FileWriter::Flat(writer) if self.appends => writer.check_append(&self.path, &self.header),
            FileWriter::Flat(_) => Ok(()),
            FileWriter::Batches(fields) => self.check_structured(fields),
        };
        checked.map_err(|error| within(self.component, error))
    }

    pub fn begin(&self, writer: &FileWriter, verified: Option<Verified>) -> Result<Growing, Diagnostic> {
        let file = self.open().map_err(|error| self.failed(error))?;
        let is_new = verified.is_none();
        let Verified { written, hasher } = verified.unwrap_or_else(|| {
            let (component, target) = (self.component.name.clone(), self.target.clone());
            let written = Written { component, target, rows: 0, length: 0, hash: String::new(), preambles: None };
            Verified { written, hasher: Box::default() }
        });
        let room = self.room.load(Ordering::Relaxed);
        let mut growing = Growing { file, hasher, room, flushed: written.length, synced: None, written };
        let mut preamble = Vec::new();
        if is_new {
            let within = |error| within(self.component, error);
            preamble = writer.preamble(&self.header, true).map_err(within)?;
            if self.appends {
                let later = writer.preamble(&self.header, false).map_err(within)?;
                growing.written.preambles = Some((preamble.len() as u64, later.len() as u64));
                preamble.extend(later);
            }
        }
        growing.cut_back().and_then(|()| growing.write(&preamble, 0)).map_err(|error| self.failed(error))?;
        Ok(growing)
    }

    fn open(&self) -> io::Result<File> {
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(&self.temporary)?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other("another run of this step is writing it"));
        }
        if let Ok(old) = fs::metadata(&self.target) {
            file.set_permissions(old.permissions())?;
        }
        Ok(file)
    }
}

pub struct Growing {
    file: File,
    hasher: Box<Xxh3>,
    written: Written,
    room: u64,
    /// The lengths at the last writeback and the last sync.
    flushed: u64,
    synced: Option<u64>,
}

impl Growing {
    fn cut_back(&mut self) -> io::Result<()> {
        self.file.set_len(self.written.length)?;
        self.file.seek(SeekFrom::End(0)).map(drop)
    }

    pub fn tally(&self) -> (String, u64) {
        (self.written.component.clone(), self.written.rows)
    }

    pub fn write(&mut self, bytes: &[u8], rows: usize) -> io::Result<()> {
        if self.written.rows + rows as u64 > self.room {
            return Err(io::Error::other(format!(
                "a sheet holds 1048576 rows, and this one has room for only {}",
                self.room
            )));
        }
        self.file.write_all(bytes)?;
        self.hasher.update(bytes);
        self.written.length += bytes.len() as u64;
        self.written.rows += rows as u64;
        if self.written.length - self.flushed >= WRITEBACK_BYTES {
            unix::start_writeback(&self.file);
            self.flushed = self.written.length;
        }
        Ok(())
    }

    /// Makes what has been written durable. Its name is too, if `name` gives it.
    pub fn sync(&mut self, name: Option<&Path>) -> io::Result<Written> {
        if self.synced != Some(self.written.length) {
            self.file.sync_data()?;
            name.filter(|_| self.synced.is_none()).map(durable::sync_parent).transpose()?;
            self.synced = Some(self.written.length);
        }
        Ok(Written { hash: hash_text(&self.hasher), ..self.written.clone() })
    }
}

/// Where a temporary file is copied, to be published while it stays for the next attempt.
pub fn copy_of(temporary: &Path) -> PathBuf {
    temporary.with_extension("piton-copy")
}

pub fn hash_text(hasher: &Xxh3) -> String {
    format!("xxh3-128:{:032x}", hasher.digest128())
}

pub fn hash_all(mut bytes: impl Read) -> io::Result<(Box<Xxh3>, u64)> {
    let (mut hasher, mut length, mut buffer) = (Box::<Xxh3>::default(), 0, vec![0; 256 << 10]);
    loop {
        match bytes.read(&mut buffer) {
            Ok(0) => return Ok((hasher, length)),
            Ok(read) => {
                hasher.update(&buffer[..read]);
                length += read as u64;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

pub fn open_range(path: &Path, start: u64, length: u64) -> io::Result<io::Take<File>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(file.take(length))
}

/// None if the file is missing or too short.
pub fn hash_range(path: &Path, start: u64, length: u64) -> io::Result<Option<Box<Xxh3>>> {
    match open_range(path, start, length).and_then(hash_all) {
        Ok((hasher, found)) => Ok((found == length).then_some(hasher)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    let problem = Diagnostic::new(format!("cannot write {}: {error}", path.display()));
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            problem.help("free some space; what was committed is kept")
        }
        io::ErrorKind::PermissionDenied => {
            problem.help("its folder must be writable too, as it grows under a temporary name")
        }
        _ => problem,
    }
}
