//! What a flow needs from the engine, and what it gives back.

use std::path::PathBuf;
use std::sync::Arc;

use piton_connectors::database::{Address, DbError, Session};
use piton_connectors::markers::MarkerTable;
use piton_expr::{Batch, Scope};
use piton_model::{Diagnostic, Location, Setting};
use piton_system::Cancel;

use crate::Progress;

/// A flow calls `session` and `markers` first, and then keeps those sessions locked until it ends.
pub trait Host: Sync {
    /// The variables, and the real clock.
    fn scope(&self) -> &dyn Scope;
    fn text(&self, setting: &Setting<String>) -> Result<String, Diagnostic>;
    fn flag(&self, setting: &Setting<bool>) -> Result<bool, Diagnostic>;
    fn number(&self, setting: &Setting<i64>) -> Result<i64, Diagnostic>;
    /// Mapped and absolute.
    fn path(&self, location: &Location) -> Result<PathBuf, Diagnostic>;
    /// The Windows path that the package wrote, if it did, which a file name column then holds.
    fn windows_spelling(&self, _location: &Location) -> Option<String> {
        None
    }
    /// What an Object variable holds.
    fn recordset(&self, variable: &str) -> Result<Arc<Batch>, Diagnostic>;
    /// A text that rows are made of.
    fn document(&self, setting: &Setting<String>) -> Result<String, Diagnostic> {
        self.text(setting)
    }
    /// Whether a value has a secret in it that the step read, as when a query gives its parameter back.
    fn echoes_secret(&self, _text: &str) -> bool {
        false
    }
    /// What a workbook's connection says of its first row, if anything.
    fn has_headings(&self, _location: &Location) -> Result<Option<bool>, Diagnostic> {
        Ok(None)
    }
    /// Whether no checkpoint or marker may keep these rows.
    fn holds_secret(&self, _rows: &Batch) -> bool {
        false
    }
    fn address(&self, connection: &str) -> Result<Address, Diagnostic>;
    /// The step's session on that database. One that is already in a transaction is never committed.
    fn session(&self, connection: &str) -> Result<Session, Diagnostic>;
    /// Whether `session` may hold what earlier steps left there, such as temporary tables, so that no other will do.
    fn retains(&self, _connection: &str) -> bool {
        true
    }
    /// A new session, to read while the first writes, or to take the place of one that was lost.
    fn extra_session(&self, connection: &str) -> Result<Session, Diagnostic>;
    /// The marker table, ready for use. None where it was not asked for or is not possible.
    fn markers(&self, connection: &str) -> Result<Option<MarkerTable>, Diagnostic>;
    /// Replaces the step's progress, which is durable when this returns.
    fn save(&self, progress: &Progress) -> Result<(), Diagnostic>;
    fn report(&self, report: Report);
    fn cancel(&self) -> &Cancel;

    /// Waits for a server that went away during a commit, if the step's retries allow for it.
    fn waits_to_ask_again(&self, _lost: &Diagnostic) -> bool {
        false
    }

    /// Another process may take the run while this one lives, and one before it may still have its files open.
    fn can_be_taken_over(&self) -> bool {
        false
    }

    /// Records that from now on the flow writes only to files that it has open, or that this no longer holds.
    fn leave_files(&self, _leaves: bool) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// The flow was cancelled by a timeout, a failure that the package may go on past.
    fn is_out_of_time(&self) -> bool {
        false
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// Source rows: those read in this attempt, and those committed in all attempts.
    Rows {
        read: u64,
        committed: u64,
        extent: crate::Extent,
    },
    /// As [`Finished::tallies`] so far, but that a table has only the rows committed.
    Tallied(Vec<(String, u64)>),
    Warning(String),
    /// This many source rows were committed by earlier attempts.
    Resumed {
        rows: u64,
    },
}

/// Which execution of the step this is, what earlier attempts left, and what the operator allows.
#[derive(Clone, Debug, Default)]
pub struct Restart {
    pub checkpoint: String,
    pub step: String,
    pub run: String,
    /// Tells the executions of one step in one run apart. A resumed execution keeps its ticket.
    pub ticket: u64,
    /// Checkpoints were asked for.
    pub asked: bool,
    pub commit_every: Option<u64>,
    /// The bytes that its sorts, aggregates and joins may hold before they spill.
    pub memory: Option<usize>,
    /// What this execution last gave to [`Host::save`].
    pub saved: Option<Progress>,
    /// An earlier attempt started this execution.
    pub interrupted: bool,
    /// Half-finished loads of this step that were given up. Once the step has succeeded they are settled, and must not
    /// be passed again.
    pub abandoned: Vec<Progress>,
    pub force: bool,
    pub allow_duplicates: bool,
    pub repeat_interrupted: bool,
}

impl Restart {
    /// Stands in for a sample's seed of 0: it is new in each execution, and the same when that is resumed.
    pub(crate) fn seed(&self) -> String {
        format!("{} {} {}", self.run, self.step, self.ticket)
    }
}

#[derive(Debug, Default)]
pub struct Finished {
    /// In this attempt.
    pub rows_read: u64,
    /// Each Row Count's variable, with its count over all attempts.
    pub counts: Vec<(String, u64)>,
    /// The components that are known to have given or taken this many rows, over all attempts.
    pub tallies: Vec<(String, u64)>,
    pub recordsets: Vec<(String, Batch)>,
    /// The connection and name of each table written.
    pub tables: Vec<(String, String)>,
    pub files: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Stopped {
    pub kind: StopKind,
    pub diagnostic: Diagnostic,
    pub rows_read: u64,
    /// Committed rows remain in a table.
    pub left_rows: bool,
    /// A procedure was called for rows after the last commit, and its work may have outlasted the rollback.
    pub left_calls: bool,
    /// What lets a refused flow go on as things are.
    pub overrule: Option<Overrule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrule {
    Force,
    AllowDuplicates,
    RepeatInterrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    Failed,
    Cancelled,
    /// A decision is needed. Nothing was changed.
    Refused,
    /// A commit or the saving of rejected rows may or may not have happened, which the next attempt settles.
    Unknown,
}

impl Stopped {
    pub(crate) fn new(kind: StopKind, diagnostic: Diagnostic) -> Self {
        Self { kind, diagnostic, rows_read: 0, left_rows: false, left_calls: false, overrule: None }
    }

    pub(crate) fn refused(message: String, help: impl Into<String>) -> Self {
        Self::new(StopKind::Refused, Diagnostic::new(message).help(help))
    }

    pub(crate) fn unless(self, overrule: Overrule) -> Self {
        Self { overrule: Some(overrule), ..self }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(StopKind::Cancelled, Diagnostic::new("the flow was cancelled"))
    }
}

impl From<Diagnostic> for Stopped {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(StopKind::Failed, diagnostic)
    }
}

impl From<DbError> for Stopped {
    fn from(error: DbError) -> Self {
        Diagnostic::from(error).into()
    }
}
