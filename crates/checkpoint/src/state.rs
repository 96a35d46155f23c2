//! Everything that a checkpoint knows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use piton_expr::Batch;
use serde::{Deserialize, Serialize};

use crate::{RunInfo, StepKey, Time, VariableKey, VariableRecord};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunState {
    /// A GUID in braces and upper case.
    pub package_id: String,
    /// None in a file that SSIS wrote.
    pub run: Option<RunInfo>,
    /// The highest ticket handed out. Every start and finish of a step takes one, so they also give the order.
    pub ticket: u64,
    pub variables: BTreeMap<VariableKey, VariableRecord>,
    pub steps: BTreeMap<StepKey, StepRecord>,
    /// These outlast a loop's iterations, which `steps` do not.
    pub footprints: BTreeMap<StepKey, Footprint>,
    /// For each retained connection in a hand-written transaction, the steps that it would undo, with their tickets.
    /// A loop is listed when that takes in a finished iteration.
    pub uncommitted: BTreeMap<String, BTreeMap<StepKey, u64>>,
    /// Half-finished loads that were given up, until their step next finishes.
    pub abandoned: BTreeMap<StepKey, Abandoned>,
    /// The connections whose databases hold this run's commit markers.
    pub marked_connections: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepRecord {
    /// The names on the way to the step, joined by `\`.
    pub name: String,
    /// Kept until its work has succeeded.
    pub started: Option<Started>,
    /// What the task has saved of its own progress.
    pub note: Option<serde_json::Value>,
    /// For a container with a transaction, the notes of the flows in it that have appended to files, oldest first.
    pub appends: Vec<serde_json::Value>,
    pub looping: Option<LoopState>,
    /// How its own work ended.
    pub verdict: Option<Verdict>,
    /// Set once its closing handlers have run too.
    pub settled: Option<Settled>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Started {
    /// Identifies this execution in commit markers. A resumed execution keeps it.
    pub ticket: u64,
    /// A kill would leave it unknown whether the work was done.
    pub asks: bool,
    /// The connections, with their databases' identities, in which a commit marker would tell.
    pub markers: BTreeMap<String, String>,
    /// A hash of what the step set out to do.
    pub intent: String,
    /// A flow will record its start again before it opens, renames or removes a file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaves_files: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Succeeded,
    Failed,
    /// Forced to SSIS's Completion, which is neither of the others.
    Completed,
    /// Disabled, which counts as success.
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    pub outcome: Outcome,
    pub ticket: u64,
    /// How many errors raised in the step were counted by the step itself, by its parent, and so on upwards.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<u64>,
    /// A failure that fails the package, and so runs again. Any other is final.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ends_attempt: bool,
    /// A failed container that restarts from its first step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redo_whole: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// For its `OnWarning` handlers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The files that a data flow opened, by their names in footprints.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settled {
    /// Replaces the work's own verdict when a closing handler failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// One for each constraint that leaves the step.
    pub branches: Vec<Branch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// The ID of the step that it leads to.
    pub to: String,
    /// A hash of the condition, so that an edited one is tested again.
    pub condition: String,
    pub held: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoopState {
    pub items: Items,
    /// How many iterations have finished, which is also the index of the current item.
    pub finished: u64,
    /// Whether the iteration at that index has begun.
    pub inside: bool,
    /// The errors of the finished iterations, as in [`Verdict::errors`].
    pub errors: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Items {
    /// A For loop.
    #[default]
    Counted,
    Files {
        /// Relative to the package's folder where it lies inside it.
        folder: PathBuf,
        /// The folder as the package wrote it, where that was a Windows path.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        windows_folder: Option<String>,
        pattern: String,
        files: Vec<ListedFile>,
    },
    Rows(Arc<Batch>),
    /// A recordset that holds secrets, which is read afresh. The hash is of all else in it.
    SecretRows {
        hash: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListedFile {
    /// Relative to the loop's folder.
    pub path: PathBuf,
    /// For a finished file, how it was left, or None if it was gone. For the current one, how it was found.
    pub stamp: Option<FileStamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStamp {
    pub length: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// XXH3-64 of the content.
    pub hash: Option<String>,
}

/// What a step was, used and changed when it did work that is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Footprint {
    pub name: String,
    /// The parts of its definition, by name.
    pub definition: BTreeMap<String, String>,
    /// The parameters, unwritten variables and connections that it read, by name.
    pub inputs: BTreeMap<String, String>,
    /// The tables and files that it wrote, by name.
    pub writes: BTreeSet<String>,
    /// Those among them in which it changed or removed what was there.
    pub alters: BTreeSet<String>,
    /// Those that it emptied.
    pub empties: BTreeSet<String>,
    /// Whether it did anything outside the run's variables and sessions.
    pub acts: bool,
    /// The retained connection on which it built temporary tables or settings.
    pub session: Option<String>,
    /// The temporary tables, where that state is nothing else.
    pub session_tables: BTreeSet<String>,
    /// That state cannot be built again by running the step once more.
    pub session_is_lost: bool,
    /// For the root of a child package, its file; relative to the main package's folder where it lies inside it.
    pub package: Option<PathBuf>,
    /// When its program last ended, in real time. Any file from before then may be that program's.
    pub ran_until: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Abandoned {
    pub notes: Vec<serde_json::Value>,
    /// The operator chose to go on with those rows in place.
    pub accepted: bool,
}

impl StepRecord {
    /// The verdict that the step's successors go by.
    pub fn last_verdict(&self) -> Option<&Verdict> {
        self.settled.as_ref().and_then(|settled| settled.verdict.as_ref()).or(self.verdict.as_ref())
    }
}

impl Footprint {
    /// What this adds to `known`, or None if that is nothing. A loop thus records a step's footprint once.
    pub fn beyond(mut self, known: Option<&Footprint>) -> Option<Footprint> {
        let Some(known) = known else { return Some(self) };
        self.definition.retain(|part, _| !known.definition.contains_key(part));
        self.inputs.retain(|input, _| !known.inputs.contains_key(input));
        self.writes.retain(|name| !known.writes.contains(name));
        self.alters.retain(|name| !known.alters.contains(name));
        self.empties.retain(|name| !known.empties.contains(name));
        self.session_tables.retain(|name| !known.session_tables.contains(name));
        self.acts &= !known.acts;
        self.session_is_lost &= !known.session_is_lost;
        self.session.take_if(|_| known.session.is_some());
        self.package.take_if(|_| known.package.is_some());
        let name = std::mem::take(&mut self.name);
        (self != Footprint::default()).then_some(Footprint { name, ..self })
    }

    pub(crate) fn merge(&mut self, more: Footprint) {
        self.name = more.name;
        self.definition.extend(more.definition);
        self.inputs.extend(more.inputs);
        self.writes.extend(more.writes);
        self.alters.extend(more.alters);
        self.empties.extend(more.empties);
        self.session_tables.extend(more.session_tables);
        self.ran_until = self.ran_until.max(more.ran_until);
        self.acts |= more.acts;
        self.session_is_lost |= more.session_is_lost;
        self.session = more.session.or(self.session.take());
        self.package = more.package.or(self.package.take());
    }
}
