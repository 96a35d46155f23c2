//! The package as a whole, with its parameters and variables.

use std::path::{Path, PathBuf};

use piton_expr::{DataType, Value};

use crate::setting::ssis_enum;
use crate::{Configuration, Connection, Expression, Inherited, Setting, Span, Step};

#[derive(Clone, Debug)]
pub struct Package {
    /// Absolute. In a project it is the project's path followed by the package's file name.
    pub path: PathBuf,
    /// The .ispac or .dtproj through which it was named.
    pub project: Option<PathBuf>,
    /// What loading passed over that a user should know of.
    pub warnings: Vec<String>,
    pub checkpoint: CheckpointSettings,
    pub parameters: Vec<Parameter>,
    pub connections: Vec<Connection>,
    /// Those that are switched on, in order.
    pub configurations: Vec<Configuration>,
    pub inherited: Vec<Inherited>,
    /// How many tasks may run at once; by default, the number of processors plus two.
    pub max_concurrent: Option<usize>,
    /// `System::` variables that the file fixes, such as `CreatorName` and `VersionBuild`.
    pub system_values: Vec<(String, Value)>,
    /// A sequence that has the package's ID, name, variables and event handlers.
    pub root: Step,
}

impl Package {
    /// The file that a command names. Relative paths in the package start at its folder.
    pub fn file(&self) -> &Path {
        self.project.as_ref().unwrap_or(&self.path)
    }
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
    /// Why the saved value cannot be read, to follow "is".
    pub locked: Option<&'static str>,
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

/// Starts the namespace of the variable that holds a Cache connection's rows. The project's ID for it follows, if the
/// packages of a run share it.
pub const CACHE_NAMESPACE: &str = "Cache connection";
