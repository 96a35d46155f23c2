//! Reasons not to start or not to go on, with the commands that lead on.

use piton_checkpoint::Arguments;
use piton_model::Diagnostic;

#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: ProblemKind,
    pub diagnostic: Diagnostic,
    pub remedies: Vec<Remedy>,
    /// The refused command's arguments without their secrets, which the remedies must repeat.
    pub arguments: Option<Box<Arguments>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    Failed,
    /// By a signal, before the attempt began.
    Cancelled,
    NotFound,
    Invalid,
    BadArgument,
    /// A decision is needed, or another process holds the run.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    Run,
    Status,
    Resume,
    /// Resume with the recorded values, since those given now are meant for another run.
    ResumeUnchanged,
    /// Resume, with a value for this variable or parameter.
    Set(String),
    /// Resume, once what the message names has been put right.
    Mended,
    From(String),
    /// Redo this flow, once its rows have been removed.
    Reload(String),
    RepeatInterrupted,
    Done(String),
    SkipItem,
    Force,
    /// The same command, once the run's last owner is known to have ended.
    TakeOver {
        mode: crate::Mode,
        fresh: bool,
    },
    TakeOverToReset,
    AllowDuplicates,
    Fresh,
    FreshOnceEmptied,
    FreshWithDuplicates,
}

impl Problem {
    pub fn new(kind: ProblemKind, diagnostic: Diagnostic) -> Self {
        Self { kind, diagnostic, remedies: Vec::new(), arguments: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ProblemKind::Failed, Diagnostic::new(message))
    }

    pub fn cancelled() -> Self {
        Self::new(ProblemKind::Cancelled, Diagnostic::new("cancelled before any step had started"))
    }

    pub fn bad_argument(diagnostic: Diagnostic) -> Self {
        Self::new(ProblemKind::BadArgument, diagnostic)
    }

    pub fn refusal(message: impl Into<String>, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        Self::new(ProblemKind::Refused, Diagnostic::new(message)).with(remedies)
    }

    pub fn with(mut self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        self.remedies.extend(remedies);
        self
    }
}

impl From<Problem> for Vec<Problem> {
    fn from(problem: Problem) -> Self {
        vec![problem]
    }
}
