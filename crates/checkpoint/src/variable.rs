//! Variables, with enough of their past to undo the writes of a step that runs again.

use std::sync::Arc;

use piton_expr::{Batch, Value};
use serde::{Deserialize, Serialize};

use crate::StepKey;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VariableKey {
    pub owner: StepKey,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Scalar(Value),
    /// An Object variable that holds a single value.
    Boxed(Value),
    Rows(Arc<Batch>),
    /// An Object variable that holds nothing.
    Empty,
    /// Held in memory only, so it is None once read back.
    Secret {
        #[serde(skip)]
        content: Option<Box<Content>>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct VariableRecord {
    /// The variable's `DTSID`, where known.
    pub id: Option<String>,
    /// Its value before any step ran. It is listed for readers; a run takes it from the package.
    pub initial: Option<Content>,
    /// Oldest first, and at most one for each step.
    pub writes: Vec<Write>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The root key for a value from SSIS or from an edit of the file. A loop owns the writes of its finished iterations.
    pub by: StepKey,
    /// None keeps the place of a step that runs again, so that its new value does not bury those of later steps.
    pub content: Option<Content>,
}

impl VariableRecord {
    /// The last value that a step wrote.
    pub fn written(&self) -> Option<&Content> {
        self.writes.iter().rev().find_map(|write| write.content.as_ref())
    }

    pub fn current(&self) -> Option<&Content> {
        self.written().or(self.initial.as_ref())
    }
}
