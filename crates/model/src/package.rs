//! The package as a whole, with its parameters and variables.

use std::path::PathBuf;

use piton_expr::{DataType, Value};

use crate::setting::ssis_enum;
use crate::{Connection, Expression, Setting, Span, Step};

#[derive(Clone, Debug)]
pub struct Package {
    /// Absolute. Relative paths in the package start at its folder.
    pub path: PathBuf,
    pub checkpoint: CheckpointSettings,
    pub parameters: Vec<Parameter>,
    pub connections: Vec<Connection>,
    /// How many tasks may run at once; by default, the number of processors plus two.
    pub max_concurrent: Option<usize>,
    /// `System::` variables that the file fixes, such as `CreatorName` and `VersionBuild`.
    pub system_values: Vec<(String, Value)>,
    /// A sequence that has the package's ID, name, variables and event handlers.
    pub root: Step,
}

#[derive(Clone, Debug)]
pub struct CheckpointSettings {
    /// `CheckpointFileName`; empty when the checkpoint has no name of its own.
    pub file: Setting<String>,
    pub usage: Setting<CheckpointUsage>,
    pub save: Setting<bool>,
    /// YAML's way: every step is a restart point, `run` resumes only a recent run, and not saving records nothing.
    pub native: bool,
    /// Replaces `piton_commits`.
    pub marker_table: Option<String>,
}

ssis_enum! {
    CheckpointUsage { #[default] Never = 0, IfExists = 1, Always = 2 }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    /// `$Package` or `$Project`.
    pub namespace: String,
    pub name: String,
    pub data_type: DataType,
    /// None when it must be supplied: it has no default, or the saved one cannot be decrypted.
    pub value: Option<Value>,
    pub sensitive: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// A GUID in braces and upper case.
    pub id: String,
    pub namespace: String,
    pub name: String,
    /// None for an Object variable, which starts empty and can hold anything.
    pub value: Option<Value>,
    /// When set, computes the value at every read.
    pub expression: Option<Expression>,
    pub read_only: bool,
    pub sensitive: bool,
    pub span: Span,
}
