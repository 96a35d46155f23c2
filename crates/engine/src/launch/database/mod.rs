//! A checkpoint in a database, which any machine can take over. `docs/cluster.md` argues why that is safe.

mod inspect;
mod lease;
mod origin;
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
pub use origin::Origin;

/// What a row's lines are: a checkpoint that `run` continues, or one that only `resume` does.
const CURRENT: &str = "current";
const PARKED: &str = "parked";

/// The database that `--checkpoint` names. It connects when first used.
struct Server {
    address: Address,
    secrets: Secrets,
    tables: Mutex<Option<CheckpointTables>>,
    /// Never set off for an owner, since a cancelled run must still reach its checkpoint.
    cancel: Mutex<Cancel>,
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
    fn new(database: &CheckpointDatabase, cancel: &Cancel) -> Result<Self, Problem> {
        let address = Address::parse(&database.url, &[], Path::new(""))
            .map_err(|problem| Problem::bad_argument(problem.context("--checkpoint")))?;
        let secrets = Secrets::default();
        address.secrets().into_iter().for_each(|secret| secrets.add(secret));
        Ok(Self { address, secrets, tables: Mutex::default(), cancel: Mutex::new(cancel.clone()) })
    }

    fn ask<T>(&self, request: impl FnOnce(&mut CheckpointTables) -> Result<T, DbError>) -> Result<T, Problem> {
        let (mut tables, cancel) = (self.tables.lock(), self.cancel.lock().clone());
        let request = |tables: &mut CheckpointTables| {
            let _interrupt = cancel.on_cancel(tables.interrupter());
            request(tables)
        };
        let answer = match &mut *tables {
            Some(tables) => request(tables),
            None => CheckpointTables::open(&self.address, &cancel).and_then(|new| request(tables.insert(new))),
        };
        answer.map_err(|error| {
            if cancel.is_cancelled() {
                return Problem::cancelled();
            }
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
        cancel: &Cancel,
    ) -> Result<Self, Problem> {
        Ok(Self {
            server: Server::new(database, cancel)?,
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

    pub fn origin(&self) -> Result<Origin, Problem> {
        Ok(origin_in(&self.head()?))
    }

    /// Also forgets an earlier success, which would pass for this run's.
    pub fn journal(self: &Arc<Self>, state: &RunState, origin: &Origin) -> io::Result<Journal> {
        self.tenure.lock().has_succeeded = false;
        Journal::on(Box::new(Journalled { record: self.clone(), origin: serde_json::to_string(origin)? }), state)
    }

    pub fn write(&self, state: &RunState, parks: bool) -> io::Result<()> {
        let text = piton_checkpoint::orderly_text(state)?;
        self.update(&[("kind", if parks { PARKED } else { CURRENT })], Lines::Replace(&text)).map_err(as_io)
    }

    /// Without an `origin`, that of the attempt stays.
    pub fn finish(&self, run: &FinishedRun, origin: Option<Origin>) -> io::Result<()> {
        let (run, origin) = (serde_json::to_string(run)?, origin.as_ref().map(serde_json::to_string).transpose()?);
        let mut columns = vec![("finished", run.as_str())];
        columns.extend(origin.as_deref().map(|origin| ("origin", origin)));
        self.update(&columns, Lines::Keep).map_err(as_io)
    }

    /// After a success.
    pub fn remove(&self) -> io::Result<()> {
        self.update(&[("kind", "")], Lines::Remove).map_err(as_io)?;
        self.tenure.lock().has_succeeded = true;
        Ok(())
    }
}

struct Journalled {
    record: Arc<Record>,
    origin: String,
}

impl Medium for Journalled {
    fn replace(&mut self, text: &str) -> io::Result<()> {
        let Self { record, origin } = self;
        let writer = record.as_writer();
        let columns = [("kind", CURRENT), ("finished", ""), ("writer", &writer), ("origin", origin)];
        record.update(&columns, Lines::Replace(text)).map_err(as_io)?;
        record.tenure.lock().is_writer = true;
        Ok(())
    }

    fn append(&mut self, text: &str) -> io::Result<()> {
        self.record.update(&[], Lines::AppendUnsynced(text)).map_err(as_io)
    }

    fn append_and_sync(&mut self, text: &str) -> io::Result<()> {
        self.record.update(&[], Lines::Append(text)).map_err(as_io)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.record.update(&[], Lines::Keep).map_err(as_io)
    }

    fn appends_whole(&self) -> bool {
        true
    }
}

/// One that cannot be read is like no package's.
fn origin_in(head: &Head) -> Origin {
    serde_json::from_str(&head.origin).unwrap_or_default()
}

fn as_io(problem: Problem) -> io::Error {
    io::Error::other(problem.diagnostic.message)
}
