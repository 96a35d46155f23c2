//! What identifies a run, across its attempts.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

pub type Time = DateTime<FixedOffset>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub id: String,
    /// Names this checkpoint in commit markers. It travels with a copied file.
    pub marker_key: String,
    pub package: PathBuf,
    pub package_name: String,
    /// When the first attempt began.
    pub started: Time,
    /// The last reading of the clock that expressions see, which stands still between attempts.
    pub clock: Time,
    pub attempt: u32,
    pub arguments: Arguments,
    /// None while the attempt runs, and after a kill.
    pub ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Succeeded,
    Failed,
    Cancelled,
    Refused,
}

/// The command-line arguments that `resume` inherits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arguments {
    pub sets: Vec<Argument>,
    pub connections: Vec<Argument>,
    /// Each Windows prefix with the folder that it stands for.
    pub path_maps: Vec<(String, PathBuf)>,
    /// A file, or a database's URL without its password.
    pub checkpoint: Option<PathBuf>,
    /// Never recorded.
    #[serde(skip)]
    pub checkpoint_database: Option<CheckpointDatabase>,
    pub run_key: Option<String>,
    pub commit_every: Option<u64>,
    pub repeat_interrupted: bool,
    /// The package's name within its project. The engine copies it and the next field from the load options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configurations: Vec<PathBuf>,
    /// In bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<usize>,
}

#[derive(Clone, PartialEq)]
pub struct CheckpointDatabase {
    /// With its password.
    pub url: String,
    /// How long this process may be silent before another can take its run.
    pub lease: Duration,
}

impl fmt::Debug for CheckpointDatabase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CheckpointDatabase").field("lease", &self.lease).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub name: String,
    pub value: String,
    /// A secret was taken out of the value before it was recorded.
    pub withheld: bool,
    pub from_environment: bool,
}
