//! FTP. Only sending can be left in doubt by a kill; the other operations look at what has already happened.

mod local;
mod remote;
mod transfer;

use std::path::PathBuf;

use piton_connectors::ftp::{self, Client};
use piton_model::{Diagnostic, FtpOperation, FtpTask};

use super::Work;
use crate::control::Stop;
use crate::definition;

struct Job<'a> {
    task: &'a FtpTask,
    work: &'a Work<'a>,
    local: PathBuf,
    remote: String,
    /// Empty for an operation on this machine.
    server: String,
    overwrite: bool,
}

/// Why one file or folder could not be handled.
struct Fault {
    problem: Diagnostic,
    /// The session is lost, so that no later file can be handled either.
    is_fatal: bool,
}

pub fn run(task: &FtpTask, work: &Work) -> Result<(), Stop> {
    let view = &work.view;
    let server = task.connection.as_ref().map(|name| view.ftp_server(name)).transpose()?;
    let job = Job {
        task,
        work,
        local: task.local.as_ref().map(|local| view.location(local)).transpose()?.unwrap_or_default(),
        remote: view.setting(&task.remote)?.trim().replace('\\', "/"),
        server: server.as_ref().map(ftp::Server::identity).unwrap_or_default(),
        overwrite: view.setting(&task.overwrite)?,
    };
    work.attempt.sessions.close_idle();
    let Some(server) = server else { return job.on_this_machine() };
    let mut client = Client::connect(&server, task.ascii, &work.cancel)
        .map_err(|error| Diagnostic::new(format!("cannot log in to {}: {error}", job.server)))?;
    match task.operation {
        FtpOperation::Send => job.send(&mut client),
        FtpOperation::Receive => job.receive(&mut client),
        FtpOperation::DeleteRemote => job.delete_remote(&mut client),
        _ => job.on_remote_folder(&mut client),
    }?;
    client.quit();
    Ok(())
}

impl Job<'_> {
    fn intent(&self) -> String {
        // A file that has been deleted no longer shows the case of its name.
        let local = self.work.file_resource(&self.local).to_lowercase();
        format!("{:?} {:?}", self.task.operation, (&self.server, &self.remote, local))
    }

    /// A start is recorded only once the checks have passed, so what is missing or in the way after one is its doing.
    fn has_started(&self, intent: &str) -> bool {
        self.work.earlier().is_some_and(|earlier| earlier.intent == definition::hash(intent))
    }

    fn begin(&self, intent: &str, asks: bool) -> Result<piton_checkpoint::Started, Stop> {
        self.work.touch(|footprint| footprint.acts = true);
        self.work.foretell()?;
        Ok(self.work.begin(intent, asks)?.started)
    }

    /// None for a fault that the task is set to pass over.
    fn tolerate<T>(&self, result: Result<T, Fault>) -> Result<Option<T>, Diagnostic> {
        match result {
            Err(Fault { problem, is_fatal: false }) if self.task.ignore_errors => {
                self.work.warn(problem.message);
                Ok(None)
            }
            result => result.map(Some).map_err(|fault| fault.problem),
        }
    }
}

impl Fault {
    fn new(message: String) -> Self {
        Diagnostic::new(message).into()
    }

    /// `action` follows "cannot".
    fn of(action: String) -> impl FnOnce(ftp::Error) -> Fault {
        move |error| Fault { is_fatal: !error.is_refusal(), ..Fault::new(format!("cannot {action}: {error}")) }
    }
}

impl From<Diagnostic> for Fault {
    fn from(problem: Diagnostic) -> Self {
        Fault { problem, is_fatal: false }
    }
}

fn has_wildcards(name: &str) -> bool {
    name.contains(['*', '?'])
}
