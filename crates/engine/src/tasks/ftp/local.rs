//! The files and folders of an FTP task on this machine.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use piton_model::FtpOperation;
use piton_system::durable;

use super::{Fault, Job, has_wildcards};
use crate::control::Stop;
use crate::control::file_list::Listing;

impl Job<'_> {
    pub(super) fn on_this_machine(&self) -> Result<(), Stop> {
        let intent = self.intent();
        let is_resumed = self.has_started(&intent);
        let is_making = self.task.operation == FtpOperation::MakeDirLocal;
        let paths = match self.task.operation {
            FtpOperation::DeleteLocal => self.local_files(is_resumed),
            _ if self.local.is_dir() != is_making => Ok(vec![self.local.clone()]),
            _ if is_resumed || is_making && self.overwrite => Ok(Vec::new()),
            _ if is_making => Err(Fault::new(format!("the folder {} exists already", self.local.display()))),
            _ => Err(Fault::new(format!("there is no folder {}", self.local.display()))),
        };
        let Some(paths) = self.tolerate(paths)? else { return Ok(()) };
        let removed = paths.iter().filter(|_| !is_making).map(|path| self.work.file_resource(path));
        let removed: Vec<_> = removed.collect();
        self.work.touch(|footprint| footprint.alters.extend(removed));
        self.begin(&intent, false)?;
        for path in &paths {
            let done = match self.task.operation {
                FtpOperation::DeleteLocal => durable::remove_file(path),
                FtpOperation::MakeDirLocal => durable::create_folder(path),
                _ => std::fs::remove_dir(path).and_then(|()| durable::sync_parent(path)),
            };
            self.tolerate(done.map_err(cannot(if is_making { "create" } else { "delete" }, path)))?;
        }
        Ok(())
    }

    /// The files that the local path names.
    pub(super) fn local_files(&self, may_be_none: bool) -> Result<Vec<PathBuf>, Fault> {
        let name = self.local.file_name().unwrap_or_default().to_string_lossy();
        let files = match self.local.parent().filter(|_| has_wildcards(&name)) {
            Some(folder) => {
                let is_from_windows = !self.work.frame.site.package.checkpoint.native;
                let listed = Listing::flat(folder.to_owned(), &name, is_from_windows).list()?;
                listed.into_iter().map(|file| folder.join(file.path)).collect()
            }
            None => match self.local.metadata() {
                Ok(found) if found.is_dir() => Vec::new(),
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                found => found.map(|_| vec![self.local.clone()]).map_err(cannot("read", &self.local))?,
            },
        };
        if files.is_empty() && !may_be_none {
            return Err(Fault::new(format!("no file matches {}", self.local.display())));
        }
        Ok(files)
    }
}

pub(super) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Fault {
    move |error| Fault::new(format!("cannot {verb} {}: {error}", path.display()))
}
