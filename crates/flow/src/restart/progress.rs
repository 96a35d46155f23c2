//! What is stored in checkpoints and markers. Every name here is part of their format.

use std::path::PathBuf;

use piton_connectors::markers::Marker;
use piton_expr::{Batch, Value};
use piton_flat_file::Position;
use piton_system::durable;
use serde::{Deserialize, Serialize};

/// How far one execution of a flow has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub(crate) groups: Vec<Commits>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<Staged>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commits {
    /// None for a flow that writes no table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// The cuts were written to a marker too.
    pub marked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fact: Option<Cut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<Cut>,
    /// The component that has begun to call procedures, whose work no marker tells of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calling: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cut {
    /// The sources that were read to their ends, and then the one being read.
    pub sources: Vec<Reached>,
    pub complete: bool,
    /// Why the sources cannot be read again up to here, if so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// Of this group only.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<Loaded>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Written>,
    /// By component, as are the next two.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counts: Vec<(String, u64)>,
    /// The digest of each lookup's reference.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<(String, String)>,
    /// Only in a complete cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recordsets: Vec<(String, Batch)>,
    /// The components whose recordsets are left out, because they hold a secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
}

/// A place in one source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reached {
    pub input: String,
    pub rows: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<Position>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Value>,
    /// The rows come out of a sort or the like, and not from outside the flow.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gathered: bool,
    /// The file's dates were read in the order of day and month that its locale does not use.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub swaps_dates: bool,
}

/// What one destination has put in its table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    pub component: String,
    pub table: String,
    #[serde(skip_serializing_if = "Manner::is_append")]
    pub manner: Manner,
    pub rows: u64,
    /// Enough of these two rows to look for them.
    pub first_row: Vec<(String, Value)>,
    pub last_row: Vec<(String, Value)>,
}

/// What a target does to its table, and so what can be told from the table later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manner {
    #[default]
    Append,
    Upsert,
    Replace,
    /// `rows` counts the statements, and `table` is the first that they name.
    Command,
    /// Another target may have changed or deleted its rows.
    Revised,
}

impl Manner {
    fn is_append(&self) -> bool {
        *self == Self::Append
    }
}

/// What one destination has put in its temporary file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub component: String,
    pub target: PathBuf,
    pub rows: u64,
    pub length: u64,
    pub hash: String,
    /// For an append, the file begins with two preambles, of these lengths: one for a new target and one for an old.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preambles: Option<(u64, u64)>,
}

/// A file destination's traces on the disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    pub temporary: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub appended: Option<Appended>,
}

/// An append that was begun, and may have ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Appended {
    /// What is being appended.
    pub from: Written,
    /// The target's length before.
    pub base: u64,
    /// A line end goes first, as the target lacked one.
    pub ends_line: bool,
    /// Of the bytes that the target gains.
    pub length: u64,
    pub hash: String,
}

/// A place among all the source rows of a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub source: usize,
    pub rows: u64,
}

impl Mark {
    pub const START: Mark = Mark { source: 0, rows: 0 };
    pub const END: Mark = Mark { source: usize::MAX, rows: 0 };

    pub fn after(sources: &[Reached]) -> Mark {
        sources.last().map_or(Mark::START, |last| Mark { source: sources.len() - 1, rows: last.rows })
    }
}

impl Cut {
    pub fn mark(&self) -> Mark {
        if self.complete { Mark::END } else { Mark::after(&self.sources) }
    }

    pub fn marker(&self, restart: &crate::Restart) -> Marker {
        Marker {
            checkpoint: restart.checkpoint.clone(),
            step: restart.step.clone(),
            run: restart.run.clone(),
            ticket: restart.ticket,
            complete: self.complete,
            payload: serde_json::to_string(self).expect("a cut has only text keys and Unicode paths"),
        }
    }

    pub fn source_rows(&self) -> u64 {
        self.sources.iter().filter(|source| !source.gathered).map(|source| source.rows).sum()
    }

    pub fn has_table_rows(&self) -> bool {
        self.tables.iter().any(|table| table.rows > 0)
    }

    pub fn has_rows(&self) -> bool {
        self.has_table_rows() || self.files.iter().any(|file| file.rows > 0)
    }
}

impl Progress {
    /// The source rows before the furthest commit.
    pub fn rows_committed(&self) -> u64 {
        self.groups.iter().flat_map(|group| &group.fact).map(Cut::source_rows).max().unwrap_or(0)
    }

    /// Whether a later attempt has to take account of rows that this one wrote, or may have.
    pub fn has_committed(&self) -> bool {
        self.cuts().any(Cut::has_rows) || self.has_appended() || self.groups.iter().any(|group| group.calling.is_some())
    }

    /// What it says of the tables that `wanted` picks by connection and name, if any of those got rows.
    pub fn of_tables(&self, wanted: impl Fn(&str, &str) -> bool) -> Option<Progress> {
        let mut part = Progress { groups: self.groups.clone(), files: Vec::new() };
        for Commits { connection, fact, intent, .. } in &mut part.groups {
            for cut in fact.iter_mut().chain(intent) {
                cut.tables.retain(|table| connection.as_ref().is_some_and(|name| wanted(name, &table.table)));
            }
        }
        let has_rows = part.cuts().any(Cut::has_table_rows);
        has_rows.then_some(part)
    }

    /// Removes its temporary files, for a load that will not be resumed.
    pub fn discard_files(&self) {
        for file in self.files.iter().filter(|file| !file.is_torn()) {
            // One that stays is only litter, and the next run of the step reuses its name.
            let _ = durable::remove_file(&file.temporary);
            let _ = durable::remove_file(&crate::write::copy_of(&file.temporary));
        }
    }

    pub(crate) fn cuts(&self) -> impl Iterator<Item = &Cut> {
        self.groups.iter().flat_map(|group| group.fact.iter().chain(&group.intent))
    }
}
