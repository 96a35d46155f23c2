//! What can go wrong with a database.

use std::fmt;

use piton_model::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DbErrorKind {
    /// No session could be opened.
    Unreachable,
    /// The session is gone, and what it was doing may or may not have happened.
    ConnectionLost,
    /// The disk failed under an embedded database. Only a later process can tell whether a commit under way lasted.
    DiskFailed,
    Cancelled,
    /// The database refused a statement or a row.
    Rejected,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DbError {
    pub kind: DbErrorKind,
    pub message: String,
    pub help: Option<String>,
    /// Which call of `load` since the last flush, commit or rollback brought the rejected row, from 0.
    pub piece: Option<usize>,
    /// The rejected row in that piece, from 0.
    pub row: Option<usize>,
    /// The cause is a value or a constraint, so other rows may well be accepted.
    pub is_about_data: bool,
}

impl DbError {
    pub fn new(kind: DbErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), help: None, piece: None, row: None, is_about_data: false }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Whether a commit may have happened despite this error.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self.kind, DbErrorKind::ConnectionLost | DbErrorKind::DiskFailed)
    }

    pub(crate) fn other(message: impl Into<String>) -> Self {
        Self::new(DbErrorKind::Other, message)
    }

    pub(crate) fn rejected(message: impl Into<String>) -> Self {
        Self::new(DbErrorKind::Rejected, message)
    }

    /// A value does not fit.
    pub(crate) fn about_data(message: impl Into<String>) -> Self {
        Self { is_about_data: true, ..Self::rejected(message) }
    }

    pub(crate) fn at_row(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }

    pub fn cancelled() -> Self {
        Self::new(DbErrorKind::Cancelled, "the statement was cancelled")
    }

    pub(crate) fn transaction_failed() -> Self {
        Self::rejected("an earlier error ended the transaction, and none of its work is kept")
    }

    pub(crate) fn no_transaction() -> Self {
        Self::other("no transaction is open")
    }

    pub(crate) fn already_in_transaction() -> Self {
        Self::other("a transaction is already open")
    }

    pub(crate) fn no_result() -> Self {
        Self::rejected("the last statement is not a query, so it has no rows to read")
    }

    pub(crate) fn marker_count(markers: usize, params: usize) -> Self {
        Self::rejected(format!(
            "the number of ? markers in the SQL ({markers}) is not the number of parameters ({params})"
        ))
    }
}

impl fmt::Display for DbError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for DbError {}

impl From<DbError> for Diagnostic {
    fn from(error: DbError) -> Self {
        Diagnostic { help: error.help, ..Diagnostic::new(error.message) }
    }
}
