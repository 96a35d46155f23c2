//! Finding and deleting files on the server, and making and removing its folders.

use std::collections::HashSet;
use std::path::PathBuf;

use piton_connectors::ftp::Client;
use piton_model::FtpOperation;

use super::{Fault, Job, has_wildcards};
use crate::control::Stop;
use crate::control::file_list::Listing;

impl Job<'_> {
    /// Enters the remote path's folder, and gives the files there that the path names.
    pub(super) fn remote_files(&self, client: &mut Client, may_be_none: bool) -> Result<Vec<String>, Fault> {
        let (folder, pattern) = self.remote_parts();
        self.enter(client, folder)?;
        if !has_wildcards(pattern) {
            return Ok(vec![pattern.to_owned()]);
        }
        let cannot_list = || Fault::of(format!("list `{}`", self.remote));
        let names = client.names().map_err(cannot_list())?;
        if self.task.operation == FtpOperation::Receive {
            let seen = names.iter().map(String::as_str).chain([""]);
            seen.for_each(|name| self.work.note_resource(self.remote_resource(name)));
        }
        let listing = Listing::flat(PathBuf::new(), if pattern == "*.*" { "*" } else { pattern }, false);
        let mut files = Vec::new();
        for name in names.into_iter().filter(|name| listing.matches(name)) {
            if !client.is_folder(&name).map_err(cannot_list())? {
                files.push(name);
            }
        }
        if files.is_empty() && !may_be_none {
            return Err(Fault::new(format!("no file on the server matches `{}`", self.remote)));
        }
        Ok(files)
    }

    pub(super) fn enter(&self, client: &mut Client, folder: &str) -> Result<(), Fault> {
        client.enter(folder).map_err(Fault::of(format!("open the folder `{folder}` on the server")))
    }

    pub(super) fn delete_remote(&self, client: &mut Client) -> Result<(), Stop> {
        let intent = self.intent();
        let is_resumed = self.has_started(&intent);
        let Some(mut names) = self.tolerate(self.remote_files(client, is_resumed))? else { return Ok(()) };
        if has_wildcards(&self.remote) {
            self.spare_arrivals(&mut names);
        } else {
            let listed = client.names().map_err(Fault::of(format!("list `{}`", self.remote)));
            let Some(listed) = self.tolerate(listed)? else { return Ok(()) };
            names.retain(|name| listed.iter().any(|found| found.eq_ignore_ascii_case(name)));
            if names.is_empty() && !is_resumed {
                self.tolerate::<()>(Err(Fault::new(format!("there is no file `{}` on the server", self.remote))))?;
            }
        }
        self.begin(&intent, false)?;
        for name in &names {
            self.tolerate(client.delete(name).map_err(Fault::of(format!("delete `{name}` on the server"))))?;
        }
        Ok(())
    }

    /// Files that reached the server between attempts were never received, and an uninterrupted run would have left them.
    fn spare_arrivals(&self, names: &mut Vec<String>) {
        let attempt = self.work.attempt;
        let folder = self.remote_resource("");
        let seen: HashSet<_> = attempt.ledger.read(|state| {
            let files = state.steps.values().filter_map(|record| record.verdict.as_ref()).flat_map(|kept| &kept.files);
            files.filter_map(|file| file.strip_prefix(&folder)).map(str::to_owned).collect()
        });
        if attempt.facts.paused.is_zero() || !seen.contains("") {
            return;
        }
        for name in names.extract_if(.., |name| !seen.contains(name)) {
            self.work.warn(format!("leaves `{name}` on the server, since it came after this run received its files"));
        }
    }

    pub(super) fn on_remote_folder(&self, client: &mut Client) -> Result<(), Stop> {
        let (intent, path) = (self.intent(), &self.remote);
        let is_making = self.task.operation == FtpOperation::MakeDirRemote;
        let cannot = || Fault::of(format!("{} `{path}` on the server", if is_making { "create" } else { "remove" }));
        let Some(is_there) = self.tolerate(client.is_folder(path).map_err(cannot()))? else { return Ok(()) };
        let done = match is_there == is_making {
            true if self.has_started(&intent) || is_making && self.overwrite => Ok(()),
            true if is_making => Err(Fault::new(format!("the folder `{path}` exists already on the server"))),
            true => Err(Fault::new(format!("there is no folder `{path}` on the server"))),
            false => {
                self.begin(&intent, false)?;
                if is_making { client.make_folder(path) } else { client.remove_folder(path) }.map_err(cannot())
            }
        };
        Ok(self.tolerate(done).map(drop)?)
    }

    /// The folder, with its closing separator, and the name.
    fn remote_parts(&self) -> (&str, &str) {
        self.remote.split_at(self.remote.rfind('/').map_or(0, |separator| separator + 1))
    }

    fn remote_resource(&self, name: &str) -> String {
        format!("{} /{}/{name}", self.server, self.remote_parts().0.trim_matches('/'))
    }
}
