//! A checkpoint in a database, which any machine can take over. `docs/cluster.md` argues why that is safe.

mod inspect;
mod lease;
mod takeover;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use piton_checkpoint::{CheckpointDatabase, Journal, Medium, RunState};
use piton_connectors::checkpoint_tables::{CheckpointTables, Head, Lines, Which};
use piton_connectors::database::{Address, DbError};
use piton_model::Diagnostic;
use piton_system::Cancel;

use super::FinishedRun;
use super::registry::slot;
use crate::context::Secrets;
use crate::{Problem, ProblemKind};
pub use inspect::unfinished_in_database;

/// What a row's lines are: a checkpoint that `run` continues, or one that only `resume` does.
const CURRENT: &str = "current";
const PARKED: &str = "parked";

/// The database that `--checkpoint` names. It connects when first used.
struct Server {
    address: Address,
    secrets: Secrets,
    tables: Mutex<Option<CheckpointTables>>,
}

/// The checkpoint of one package and run key.
pub struct Record {
    server: Server,
    slot: String,
    package: String,
    package_name: String,
    run_key: Option<String>,
    lease: Duration,
    /// This process's, should it become the owner.
    epoch: String,
    tenure: Mutex<lease::Tenure>,
    /// Why this process is the owner no longer.
    loss: OnceLock<Problem>,
}

impl Server {
    fn new(database: &CheckpointDatabase) -> Result<Self, Problem> {
        let address = Address::parse(&database.url, &[], Path::new(""))
            .map_err(|problem| Problem::bad_argument(problem.context("--checkpoint")))?;
        let secrets = Secrets::default();
        address.secrets().into_iter().for_each(|secret| secrets.add(secret));
        Ok(Self { address, secrets, tables: Mutex::default() })
    }

    fn ask<T>(&self, request: impl FnOnce(&mut CheckpointTables) -> Result<T, DbError>) -> Result<T, Problem> {
        let mut tables = self.tables.lock();
        let answer = match &mut *tables {
            Some(tables) => request(tables),
            // A cancelled run must still reach its checkpoint.
            None => {
                CheckpointTables::open(&self.address, &Cancel::default()).and_then(|new| request(tables.insert(new)))
            }
        };
        answer.map_err(|error| {
            let cause = self.secrets.hide_in(error.into());
            let context = format!("cannot use the checkpoint in {}", self.address.identity());
            Problem::new(ProblemKind::Failed, cause.context(context))
        })
    }

    /// What messages call a checkpoint.
    fn label(&self, slot: &str) -> PathBuf {
        format!("{}#{slot}", self.address.identity()).into()
    }

    fn state(&self, head: &Head) -> Result<Option<RunState>, Problem> {
        let text = if head.kind.is_empty() { String::new() } else { self.ask(|tables| tables.text(&head.slot))? };
        let state = (!text.is_empty()).then(|| piton_checkpoint::from_bytes(text.as_bytes())).transpose();
        state.map_err(|error| {
            let cause = format!("cannot read the checkpoint {}: {error}", self.label(&head.slot).display());
            let help = "it was left as it is; repair it, or discard it with `piton reset`";
            Problem::new(ProblemKind::Invalid, Diagnostic::new(cause).help(help))
        })
    }

    /// Whether an owner is connected, and within its lease.
    fn is_held(&self, head: &Head) -> Result<bool, Problem> {
        Ok(!head.holder.is_empty() && head.lease.is_some() && self.ask(|tables| tables.is_attended(&head.epoch))?)
    }
}

impl Record {
    pub fn new(
        database: &CheckpointDatabase,
        package: &piton_model::Step,
        run_key: Option<&str>,
    ) -> Result<Self, Problem> {
        Ok(Self {
            server: Server::new(database)?,
            slot: slot(&format!("{}\0{run_key:?}", package.id)),
            package: slot(&package.id),
            package_name: package.name.clone(),
            run_key: run_key.map(str::to_owned),
            lease: database.lease,
            epoch: uuid::Uuid::new_v4().to_string(),
            tenure: Mutex::default(),
            loss: OnceLock::new(),
        })
    }

    pub fn label(&self) -> PathBuf {
        self.server.label(&self.slot)
    }

    /// The label without the server, which each machine may reach by another name.
    pub fn portable_name(&self) -> String {
        self.label().to_string_lossy().rsplit('/').next().unwrap_or_default().to_owned()
    }

    pub fn secrets(&self) -> Vec<String> {
        self.server.address.secrets()
    }

    fn head(&self) -> Result<Head, Problem> {
        Ok(self.server.ask(|tables| tables.heads(Which::Slot(&self.slot)))?.pop().unwrap_or_default())
    }

    /// The checkpoint that `run` continues, and the one that is parked. There is at most one of them.
    pub fn read(&self) -> Result<(Option<RunState>, Option<RunState>), Problem> {
        let head = self.head()?;
        let state = self.server.state(&head).map_err(|problem| Problem { kind: ProblemKind::Failed, ..problem })?;
        Ok(if head.kind == PARKED { (None, state) } else { (state, None) })
    }

    /// Also forgets an earlier success, which would pass for this run's.
    pub fn journal(self: &Arc<Self>, state: &RunState) -> io::Result<Journal> {
        self.tenure.lock().has_succeeded = false;
        Journal::on(Box::new(Journalled(self.clone())), state)
    }

    pub fn write(&self, state: &RunState, parks: bool) -> io::Result<()> {
        let text = piton_checkpoint::orderly_text(state)?;
        self.update(&[("kind", if parks { PARKED } else { CURRENT })], Lines::Replace(&text)).map_err(as_io)
    }

    pub fn finish(&self, run: &FinishedRun) -> io::Result<()> {
        self.update(&[("finished", &serde_json::to_string(run)?)], Lines::Keep).map_err(as_io)
    }

    /// After a success.
    pub fn remove(&self) -> io::Result<()> {
        self.update(&[("kind", "")], Lines::Remove).map_err(as_io)?;
        self.tenure.lock().has_succeeded = true;
        Ok(())
    }
}

struct Journalled(Arc<Record>);

impl Medium for Journalled {
    fn replace(&mut self, text: &str) -> io::Result<()> {
        let writer = format!("{} {}", self.0.epoch, self.0.tenure.lock().description);
        self.0
            .update(&[("kind", CURRENT), ("finished", ""), ("writer", &writer)], Lines::Replace(text))
            .map_err(as_io)?;
        self.0.tenure.lock().is_writer = true;
        Ok(())
    }

    fn append(&mut self, text: &str) -> io::Result<()> {
        self.0.update(&[], Lines::Append(text)).map_err(as_io)
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn commits_appends(&self) -> bool {
        true
    }
}

fn as_io(problem: Problem) -> io::Error {
    io::Error::other(problem.diagnostic.message)
}
