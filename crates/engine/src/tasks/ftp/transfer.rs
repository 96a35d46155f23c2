//! Sending and receiving files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use piton_checkpoint::Started;
use piton_connectors::ftp::Client;
use piton_model::Diagnostic;
use piton_system::durable;

use super::local::cannot;
use super::{Fault, Job};
use crate::control::{Stop, file_list};
use crate::definition;

const BUFFER_BYTES: usize = 256 << 10;

impl Job<'_> {
    pub(super) fn receive(&self, client: &mut Client) -> Result<(), Stop> {
        let (work, intent) = (self.work, self.intent());
        let is_resumed = self.has_started(&intent);
        let Some(names) = self.tolerate(self.remote_files(client, false))? else { return Ok(()) };
        if !self.local.is_dir() && !work.frame.site.package.checkpoint.native {
            return Err(Diagnostic::new(format!("there is no folder {}", self.local.display())).into());
        }
        let (mut files, mut taken) = (Vec::new(), HashSet::new());
        for name in names {
            let target = work.view.file_in(&self.local, Path::new(&name))?;
            let is_in_the_way = !taken.insert(target.clone()) || target.exists() && !self.overwrite && !is_resumed;
            files.extend(self.tolerate(if is_in_the_way { Err(clash(&target)) } else { Ok((name, target)) })?);
        }
        let written: Vec<_> = files.iter().map(|(_, target)| work.file_resource(target)).collect();
        work.touch(|footprint| {
            footprint.alters.extend(written.iter().filter(|_| self.overwrite).cloned());
            footprint.writes.extend(written);
        });
        self.begin(&intent, false)?;
        self.tolerate(durable::create_folder(&self.local).map_err(cannot("create", &self.local)))?;
        // One name for the step, so that its next attempt replaces what a kill left.
        let step = format!("{} {intent}", work.frame.site.key);
        let temporary = self.local.join(format!(".piton-ftp-{}", &definition::hash(&step)[1..]));
        for (name, target) in &files {
            let received = self.download(client, name, &temporary).and_then(|()| self.publish(&temporary, target));
            let _ = fs::remove_file(&temporary);
            self.tolerate(received)?;
        }
        Ok(())
    }

    fn download(&self, client: &mut Client, name: &str, temporary: &Path) -> Result<(), Fault> {
        let file = File::create(temporary).map_err(cannot("write in", &self.local))?;
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, file);
        client.receive(name, &mut writer).map_err(Fault::of(format!("receive `{name}`")))?;
        let file = writer.into_inner().map_err(|error| error.into_error());
        file.and_then(|file| file.sync_all()).map_err(cannot("write in", &self.local))
    }

    /// A file in the way is an earlier attempt's own if it has the same content.
    fn publish(&self, temporary: &Path, target: &Path) -> Result<(), Fault> {
        let content = |path| Ok::<_, Diagnostic>(file_list::stamp(path, true)?.map(|stamp| (stamp.length, stamp.hash)));
        if !self.overwrite && target.exists() && content(target)? != content(temporary)? {
            return Err(clash(target));
        }
        durable::rename(temporary, target).map_err(cannot("write", target))
    }

    pub(super) fn send(&self, client: &mut Client) -> Result<(), Stop> {
        let found = self.local_files(false).and_then(|files| self.enter(client, &self.remote).map(|()| files));
        let Some(mut files) = self.tolerate(found)? else { return Ok(()) };
        let intent = format!("{} {:?}", self.intent(), files.iter().map(|file| name_of(file)).collect::<Vec<_>>());
        if !self.overwrite && !self.has_started(&intent) {
            files = self.without_clashes(client, files)?;
        }
        let started = self.begin(&intent, true)?;
        // However it ends from here, piton will have seen it end, and what is on the server is this step's own.
        self.work.with_verdict(self.work.started(Started { asks: false, ..started }));
        for (sent, path) in files.iter().enumerate() {
            self.work.note_file(path);
            let name = name_of(path);
            let result = File::open(path).map_err(cannot("read", path)).and_then(|file| {
                let mut reader = std::io::BufReader::with_capacity(BUFFER_BYTES, file);
                client.send(&name, &mut reader).map_err(Fault::of(format!("send `{name}`")))
            });
            self.tolerate(result).map_err(|problem| {
                let before = if sent == 0 { String::new() } else { format!(", with the {sent} sent before it") };
                Diagnostic::new(format!("{}; a part of it may be on the server{before}", problem.message))
            })?;
        }
        Ok(())
    }

    fn without_clashes(&self, client: &mut Client, files: Vec<PathBuf>) -> Result<Vec<PathBuf>, Diagnostic> {
        let listed = client.names().map_err(Fault::of(format!("list `{}`", self.remote)));
        let Some(listed) = self.tolerate(listed)? else { return Ok(Vec::new()) };
        // The server may ignore case.
        let taken: HashSet<_> = listed.iter().map(|name| name.to_lowercase()).collect();
        let free = files.into_iter().map(|path| match name_of(&path) {
            name if taken.contains(&name.to_lowercase()) => {
                let problem =
                    Diagnostic::new(format!("`{name}` is on the server already, and the step does not overwrite"));
                self.tolerate(Err(problem.help("if an interrupted attempt left it there, delete it").into()))
            }
            _ => Ok(Some(path)),
        });
        free.filter_map(Result::transpose).collect()
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn clash(target: &Path) -> Fault {
    Fault::new(format!("{} exists already, and the step does not overwrite", target.display()))
}
