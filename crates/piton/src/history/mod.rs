//! What past attempts did, for people to look at. No restart decision rests on it, so it is never synced, and a
//! failure to write it is ignored. `docs/operating.md` describes the files.

mod files;
mod recorder;
mod saved;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use chrono::TimeDelta;
pub use files::{History, kept_attempts};
use piton_checkpoint::Time;
pub use recorder::Recorder;
pub use saved::time_saved;
use serde::{Deserialize, Serialize};

/// Since the attempt began.
pub type Micros = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Waiting,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Restored,
    /// It is disabled, or its `if` was false.
    Skipped,
    Refused,
    /// Its process ended without a word.
    Killed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heading {
    pub package: PathBuf,
    pub name: String,
    pub run: String,
    pub run_key: Option<String>,
    pub number: u32,
    pub began: Time,
}

/// A step's latest execution in one attempt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub state: State,
    /// How often it has begun.
    pub times: u64,
    pub began: Micros,
    /// Its end, or when it was last heard of.
    pub until: Micros,
    /// Its last commit, or the start of its latest iteration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_until: Option<Micros>,
    /// It went on from the commits or iterations of an earlier attempt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub continued: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iteration: Option<Iteration>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub components: Vec<(String, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "is_zero")]
    pub retries: u32,
    /// The failure that was last retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setback: Option<String>,
    /// The child package that it called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rows {
    /// In this attempt.
    pub read: u64,
    /// With those that earlier attempts had committed.
    pub reached: u64,
    pub committed: u64,
    /// Those read, and all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<(u64, u64)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gathers: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Iteration {
    /// From 1.
    pub number: u64,
    pub total: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub state: State,
    pub at: Micros,
    /// What stopped it, other than its steps' errors.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub heading: Heading,
    /// By path.
    pub steps: BTreeMap<String, Step>,
    pub end: End,
}

/// At least one attempt, the oldest first.
pub struct Run(pub Vec<Attempt>);

impl State {
    pub fn name(self) -> &'static str {
        match self {
            State::Waiting => "waiting",
            State::Running => "running",
            State::Succeeded => "succeeded",
            State::Failed => "failed",
            State::Cancelled => "cancelled",
            State::Restored => "restored",
            State::Skipped => "skipped",
            State::Refused => "refused",
            State::Killed => "killed",
        }
    }
}

impl Step {
    pub fn took(&self) -> Duration {
        Duration::from_micros(self.until.saturating_sub(self.began))
    }
}

impl Attempt {
    pub fn took(&self) -> Duration {
        Duration::from_micros(self.end.at)
    }

    pub fn time(&self, offset: Micros) -> Time {
        let began = self.heading.began;
        began.checked_add_signed(TimeDelta::microseconds(offset.cast_signed())).unwrap_or(began)
    }

    /// Those that it came to, in that order.
    pub fn steps_in_order(&self) -> Vec<(&str, &Step)> {
        let met = self.steps.iter().filter(|(_, step)| step.state != State::Waiting);
        let mut steps: Vec<_> = met.map(|(path, step)| (path.as_str(), step)).collect();
        steps.sort_by_key(|(_, step)| step.began);
        steps
    }

    /// Each error and other problem, with the path of its step if it has one.
    pub fn errors(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        let of_steps = self.steps.iter().filter_map(|(path, step)| Some((Some(path.as_str()), step.error.as_deref()?)));
        of_steps.chain(self.end.problems.iter().map(|problem| (None, problem.as_str())))
    }

    /// The innermost steps that it was at when it ended, or is at now, unless it succeeded.
    pub fn places(&self) -> Vec<&str> {
        let is_place = |step: &Step| step.state == self.end.state && step.state != State::Succeeded;
        let has_inner = |path: &str| self.steps.range(inside(path)).any(|(_, step)| is_place(step));
        let places = self.steps.iter().filter(|(path, step)| is_place(step) && !has_inner(path));
        places.map(|(path, _)| path.as_str()).collect()
    }
}

impl Run {
    pub fn first(&self) -> &Attempt {
        &self.0[0]
    }

    pub fn last(&self) -> &Attempt {
        &self.0[self.0.len() - 1]
    }

    /// Without the pauses between attempts.
    pub fn took(&self) -> Duration {
        self.0.iter().map(Attempt::took).sum()
    }

    /// The step as it was when it last ran, rather than when it was restored.
    pub fn performed(&self, path: &str) -> Option<&Step> {
        self.0.iter().rev().filter_map(|attempt| attempt.steps.get(path)).find(|step| step.state != State::Restored)
    }
}

/// The paths of the steps inside a step.
pub fn inside(path: &str) -> std::ops::Range<String> {
    // `]` follows `\` in ASCII.
    format!("{path}\\")..format!("{path}]")
}
