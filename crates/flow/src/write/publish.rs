//! Makes a temporary file's content appear at its target, and takes back an append that did not stand.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::path::Path;

use piton_model::{Diagnostic, FileLayout};
use piton_system::durable;

use super::file::{FileTarget, cannot_write, copy_of, hash_all, hash_range, hash_text, open_range};
use super::structured::take_back_from_sheet;
use crate::plan::within;
use crate::restart::{Appended, Progress, Staged, Written};
use crate::run::Context;
use crate::{Overrule, Stopped};

const UTF_16: [u16; 2] = [1200, 1201];

impl FileTarget<'_> {
    /// With `keep`, the temporary file stays for the next attempt.
    pub fn publish(
        &self,
        written: &Written,
        keep: bool,
        progress: &mut Progress,
        context: &Context,
    ) -> Result<(), Diagnostic> {
        if self.converts() {
            return self.convert(written, keep, progress, context).map_err(|error| within(self.component, error));
        }
        if !self.appends {
            return self.replace(written, keep).map_err(|error| self.failed(error));
        }
        // After a power cut, only the temporary file can tell that a torn append is ours.
        durable::sync_parent(&self.temporary).map_err(|error| self.failed(error))?;
        let (appended, mut target) = self.plan_append(written).map_err(|error| self.failed(error))?;
        self.announce(appended.clone(), progress, context)?;
        let mut append = || {
            io::copy(&mut content(&self.temporary, &appended)?, &mut target)?;
            target.sync_data()?;
            if appended.base == 0 { durable::sync_parent(&self.target) } else { Ok(()) }
        };
        if let Err(error) = append() {
            // If this fails too, the next attempt does it.
            let _ = target.set_len(appended.base);
            return Err(self.failed(error));
        }
        if keep { Ok(()) } else { durable::remove_file(&self.temporary).map_err(|error| self.failed(error)) }
    }

    pub(super) fn announce(
        &self,
        appended: Appended,
        progress: &mut Progress,
        context: &Context,
    ) -> Result<(), Diagnostic> {
        progress.files.retain(|staged| staged.temporary != self.temporary);
        progress.files.push(Staged { temporary: self.temporary.clone(), appended: Some(appended) });
        context.host.save(progress)
    }

    fn replace(&self, written: &Written, keep: bool) -> io::Result<()> {
        let path = copy_of(&self.temporary);
        if !keep {
            // An earlier attempt may have stopped while it made its copy.
            durable::remove_file(&path)?;
            return durable::rename(&self.temporary, &self.target);
        }
        let mut copy = File::create(&path)?;
        copy.set_permissions(fs::metadata(&self.temporary)?.permissions())?;
        io::copy(&mut open_range(&self.temporary, 0, written.length)?, &mut copy)?;
        copy.sync_data()?;
        durable::rename(&path, &self.target)
    }

    /// Puts a copy in the temporary file's place, so that a process which has it open writes to nothing.
    pub fn detach(&self) -> Result<(), Diagnostic> {
        let copy = copy_of(&self.temporary);
        let replace = || {
            fs::copy(&self.temporary, &copy)?;
            File::open(&copy)?.sync_data()?;
            durable::rename(&copy, &self.temporary)
        };
        if self.temporary.exists() { replace().map_err(|error| self.failed(error)) } else { Ok(()) }
    }

    /// The target is locked until it is closed, so that two flows that append to it take turns.
    fn plan_append(&self, written: &Written) -> io::Result<(Appended, File)> {
        let target = OpenOptions::new().append(true).create(true).open(&self.target)?;
        match target.lock() {
            Err(error) if error.kind() != io::ErrorKind::Unsupported => return Err(error),
            _ => {}
        }
        let base = target.metadata()?.len();
        let mut last = [b'\n'];
        let format = &self.format;
        if base > 0 && matches!(format.layout, FileLayout::Csv(_)) && !UTF_16.contains(&format.code_page) {
            open_range(&self.target, base - 1, 1)?.read_exact(&mut last)?;
        }
        let ends_line = !b"\r\n".contains(&last[0]);
        let appended = Appended { from: written.clone(), base, ends_line, length: 0, hash: String::new() };
        let (hasher, length) = hash_all(content(&self.temporary, &appended)?)?;
        Ok((Appended { length, hash: hash_text(&hasher), ..appended }, target))
    }

    /// Whether the finished content is already at the target.
    pub fn is_published(&self, written: &Written, saved: &[Staged]) -> Result<bool, Diagnostic> {
        let check = || match self.appends {
            _ if self.converts() => Ok(self.is_converted(written)),
            true => {
                let mut appends = saved.iter().flat_map(|staged| &staged.appended);
                appends.find(|appended| appended.from == *written).map_or(Ok(false), is_whole)
            }
            false => Ok(!self.temporary.exists()
                && length_of(&self.target)? == written.length
                && hash_range(&self.target, 0, written.length)?
                    .is_some_and(|hasher| hash_text(&hasher) == written.hash)),
        };
        // A kill may have come before the syncs.
        let sync = || File::open(&self.target)?.sync_data().and_then(|()| durable::sync_parent(&self.target));
        let published = check()
            .and_then(|is_there| if is_there && self.target.exists() { sync().map(|()| true) } else { Ok(is_there) });
        published.map_err(|error| self.failed(error))
    }
}

/// The bytes that an append adds.
fn content(temporary: &Path, appended: &Appended) -> io::Result<impl Read> {
    let (first, later) = appended.from.preambles.unwrap_or_default();
    let preamble = if appended.base == 0 { (0, first) } else { (first, later) };
    let line_end: &[u8] = if appended.ends_line { b"\n" } else { b"" };
    let rows = open_range(temporary, first + later, appended.from.length - first - later)?;
    Ok(line_end.chain(open_range(temporary, preamble.0, preamble.1)?).chain(rows))
}

fn is_whole(appended: &Appended) -> io::Result<bool> {
    let found = hash_range(&appended.from.target, appended.base, appended.length)?;
    Ok(found.is_some_and(|hasher| hash_text(&hasher) == appended.hash))
}

fn length_of(path: &Path) -> io::Result<u64> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        found => found.map(|found| found.len()),
    }
}

impl Staged {
    /// Whether its append stopped partway, so that only the temporary file can tell which bytes are ours.
    pub(crate) fn is_torn(&self) -> bool {
        self.appended.as_ref().is_some_and(|appended| {
            !appended.is_to_sheet()
                && length_of(&appended.from.target).is_ok_and(|length| length > appended.base)
                && is_whole(appended).is_ok_and(|is_whole| !is_whole)
        })
    }
}

impl Progress {
    pub fn has_appended(&self) -> bool {
        self.files.iter().any(|staged| staged.appended.is_some())
    }

    /// Cuts off what it appended, for a flow that is to run again.
    pub fn take_back_appends(&self, allow_duplicates: bool) -> Result<(), Stopped> {
        Ok(Retractions::find(self.files.iter(), allow_duplicates)?.apply()?)
    }
}

/// Appends whose bytes have been verified, and can be cut off.
pub struct Retractions(Vec<(Staged, Appended)>);

impl Retractions {
    /// Changes nothing.
    pub fn find<'a>(staged: impl Iterator<Item = &'a Staged>, allow_duplicates: bool) -> Result<Self, Stopped> {
        let mut found = Vec::new();
        for (staged, appended) in staged.filter_map(|staged| Some((staged, staged.appended.as_ref()?))) {
            if appended.is_to_sheet() {
                found.extend(appended.is_in_sheet(allow_duplicates)?.then(|| (staged.clone(), appended.clone())));
                continue;
            }
            let target = &appended.from.target;
            let failed = |error| cannot_write(target, &error);
            let past = length_of(target).map_err(failed)?.saturating_sub(appended.base);
            if past == 0 || appended.length == 0 {
                continue;
            }
            if is_ours(staged, appended, past).map_err(failed)? {
                found.push((staged.clone(), appended.clone()));
            } else if !allow_duplicates {
                let (path, base) = (target.display(), appended.base);
                return Err(Stopped::refused(
                    format!(
                        "the flow began to append to {path} at byte {base}, and what follows there now is not only its own"
                    ),
                    format!(
                        "move the file away, or cut it back to {base} bytes; --allow-duplicates appends all the rows after what is there"
                    ),
                ).unless(Overrule::AllowDuplicates));
            }
        }
        Ok(Self(found))
    }

    pub fn apply(self) -> Result<(), Diagnostic> {
        self.0.iter().try_for_each(|(staged, appended @ Appended { from, base, .. })| {
            if appended.is_to_sheet() {
                return take_back_from_sheet(staged, appended);
            }
            let cut_back = |file: File| file.set_len(*base).and_then(|()| file.sync_data());
            OpenOptions::new()
                .write(true)
                .open(&from.target)
                .and_then(cut_back)
                .map_err(|error| cannot_write(&from.target, &error))
        })
    }
}

/// Whether the `past` bytes after the base are the append's, or its beginning. A power cut may have zeroed some.
fn is_ours(staged: &Staged, appended: &Appended, past: u64) -> io::Result<bool> {
    if past > appended.length || !staged.temporary.exists() {
        return Ok(past == appended.length && is_whole(appended)?);
    }
    let mut ours = BufReader::new(content(&staged.temporary, appended)?).bytes();
    for found in BufReader::new(open_range(&appended.from.target, appended.base, past)?).bytes() {
        let (found, written) = (found?, ours.next().transpose()?);
        if found != 0 && Some(found) != written {
            return Ok(past == appended.length && is_whole(appended)?);
        }
    }
    Ok(true)
}
