//! SSIS's log providers.

use crate::Location;

/// What a step logs, and where. The steps in it do the same, unless they have their own.
#[derive(Clone, Debug, Default)]
pub struct Logging {
    pub logs: Vec<Log>,
    /// A package's start and end are logged whatever this lists.
    pub events: Vec<LogEvent>,
}

#[derive(Clone, Debug)]
pub enum Log {
    File(Location),
    /// The table `sysssislog`, on this connection.
    Table(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogEvent {
    PackageStart,
    PackageEnd,
    OnPreExecute,
    OnPostExecute,
    OnError,
    OnWarning,
    OnInformation,
    OnTaskFailed,
}

impl LogEvent {
    /// Those that can be chosen.
    pub const OPTIONAL: [LogEvent; 6] = [
        Self::OnPreExecute,
        Self::OnPostExecute,
        Self::OnError,
        Self::OnWarning,
        Self::OnInformation,
        Self::OnTaskFailed,
    ];
}
