//! What a driver's diagnostics mean.

use odbc_api::handles::Record;

use crate::database::{DbError, DbErrorKind};

/// One diagnostic record.
#[derive(Clone, Debug)]
pub struct Report {
    pub state: String,
    pub number: i32,
    pub message: String,
}

impl Report {
    pub fn of(record: &Record) -> Self {
        let whole = String::from_utf16_lossy(&record.message);
        let mut message = whole.trim_end_matches('\0').trim();
        // Each layer puts its name in front.
        while let Some((_, rest)) = message.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            message = rest.trim_start();
        }
        let message = message.trim_end_matches(";\nError while executing the query").trim_start_matches("ERROR: ");
        Self {
            state: String::from_utf8_lossy(&record.state.0).into(),
            number: record.native_error,
            message: message.into(),
        }
    }

    pub fn is_error(&self) -> bool {
        // MariaDB's driver passes these three off as warnings, though the server has refused the statement.
        !self.is_in(&["00", "01", "02"]) || self.is_in(&["01000"]) && matches!(self.number, 1261 | 1262 | 1265)
    }

    /// Characters or digits were dropped.
    pub fn is_truncation(&self) -> bool {
        self.is_in(&["01004", "01S07"])
    }

    fn is_in(&self, classes: &[&str]) -> bool {
        classes.iter().any(|class| self.state.starts_with(class))
    }
}

/// Why a call failed.
#[derive(Debug)]
pub enum Failure {
    Driver(Vec<Report>),
    Own(DbError),
}

impl From<DbError> for Failure {
    fn from(error: DbError) -> Self {
        Failure::Own(error)
    }
}

impl Failure {
    fn cause(&self) -> Option<&Report> {
        let Failure::Driver(reports) = self else { return None };
        reports.iter().find(|report| report.is_error()).or(reports.first())
    }

    /// The table or its schema is not there, as opposed to forbidden or out of reach.
    pub fn is_missing_table(&self) -> bool {
        self.cause().is_some_and(|cause| {
            cause.is_in(&["42S02", "S0002", "42P01", "3F000", "42704"])
                || cause.is_in(&["42000"]) && cause.number == 208
        })
    }

    /// The database answered that it has rolled the transaction back.
    pub fn is_refused_commit(&self) -> bool {
        self.cause().is_some_and(|cause| cause.is_in(&["23", "40001", "40002", "40P01"]))
    }
}

impl From<Failure> for DbError {
    fn from(failure: Failure) -> Self {
        if let Failure::Own(error) = failure {
            return error;
        }
        let Some(cause) = failure.cause() else {
            return DbError::rejected("the ODBC driver failed and gave no reason");
        };
        // MySQL's and Oracle's drivers leave some errors in the general class, with their own numbers.
        let is_general = cause.is_in(&["HY000"]);
        let is_lost = cause.is_in(&["08", "57P0", "HYT01", "40003"])
            || is_general && matches!(cause.number, 28 | 1012 | 1927 | 2006 | 2013 | 3113 | 3114 | 3135);
        let is_about_data = cause.is_in(&["01", "22", "23", "44", "45000", "P0001"])
            || is_general
                && matches!(cause.number, 1265 | 1366 | 1400 | 1438 | 2290 | 2291 | 3819 | 12899 | 20000..=20999);
        let kind = if is_lost { DbErrorKind::ConnectionLost } else { DbErrorKind::Rejected };
        DbError { is_about_data, ..DbError::new(kind, format!("{} (SQLSTATE {})", cause.message, cause.state)) }
    }
}
