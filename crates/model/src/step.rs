//! Control flow: steps, containers and the constraints between them.

use piton_expr::{Locale, Value};
use serde::Serialize;

use crate::setting::ssis_enum;
use crate::{Expression, Setting, Span, Task, TextSource, Unsupported, Variable};

/// A task or a container.
#[derive(Clone, Debug)]
pub struct Step {
    /// A GUID in braces and upper case, unique in the package and unchanged by edits to the step.
    pub id: String,
    pub name: String,
    /// Seen only as `System::SourceDescription`.
    pub description: String,
    pub span: Span,
    pub kind: StepKind,
    pub variables: Vec<Variable>,
    pub handlers: Vec<Handler>,
    /// Already inherited from the parent where the step has none.
    pub locale: Locale,
    pub options: StepOptions,
    /// What keeps this step itself from running; its children and handlers have their own lists.
    pub unsupported: Vec<Unsupported>,
}

#[derive(Clone, Debug)]
pub struct StepOptions {
    pub disabled: Setting<bool>,
    pub fail_package_on_failure: Setting<bool>,
    pub fail_parent_on_failure: Setting<bool>,
    /// The step fails when this many errors have been raised in it; 0 sets no limit.
    pub max_errors: Setting<i64>,
    pub forced_result: Setting<ForcedResult>,
    pub transaction: TransactionOption,
    pub disable_handlers: Setting<bool>,
    /// Runs on every attempt.
    pub always: bool,
    /// May run again when a kill has left its outcome unknown.
    pub repeatable: bool,
    /// None for a step that is retried as its container says.
    pub retry: Option<crate::Retry>,
    /// Seconds; 0 sets no limit. SQL and programs have theirs in the task.
    pub timeout: Setting<i64>,
    /// None for a step that logs as its parent does.
    pub logging: Option<crate::Logging>,
}

impl Default for StepOptions {
    fn default() -> Self {
        Self {
            disabled: false.into(),
            fail_package_on_failure: false.into(),
            fail_parent_on_failure: false.into(),
            max_errors: 1.into(),
            forced_result: ForcedResult::None.into(),
            transaction: TransactionOption::Supported,
            disable_handlers: false.into(),
            always: false,
            repeatable: false,
            retry: None,
            timeout: 0.into(),
            logging: None,
        }
    }
}

ssis_enum! {
    ForcedResult { #[default] None = -1, Success = 0, Failure = 1, Completion = 2 }
}

ssis_enum! {
    TransactionOption { NotSupported = 0, #[default] Supported = 1, Required = 2 }
}

#[derive(Clone, Debug)]
pub enum StepKind {
    Task(Box<Task>),
    Container { repeat: Option<Box<Loop>>, body: Body },
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub steps: Vec<Step>,
    /// They form no cycle.
    pub constraints: Vec<Constraint>,
}

/// A precedence constraint between two steps of one body, by index.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub from: usize,
    pub to: usize,
    pub condition: Condition,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize)]
pub struct Condition {
    /// Completion when only the expression counts.
    pub result: RequiredResult,
    pub expression: Option<Expression>,
    /// The result or the expression suffices; otherwise both must hold.
    pub either: bool,
    /// This constraint alone releases its step; otherwise all the step's constraints must hold.
    pub suffices: bool,
}

ssis_enum! {
    RequiredResult { #[default] Success = 0, Failure = 1, Completion = 2 }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Loop {
    /// `init` and `next` are assignments.
    For {
        init: Option<Expression>,
        condition: Expression,
        next: Option<Expression>,
    },
    Foreach {
        items: Enumerator,
        mappings: Vec<LoopMapping>,
    },
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Enumerator {
    Files(FileEnumerator),
    /// The rows of the recordset in this variable.
    Rows {
        variable: String,
    },
    /// Rows written in the package. They have one length, and each column has one type.
    Items(Vec<Vec<Value>>),
    Nodes(NodeEnumerator),
}

impl Enumerator {
    /// How many values an item has, where the package alone tells.
    pub fn width(&self) -> Option<usize> {
        match self {
            Enumerator::Files(_) | Enumerator::Nodes(NodeEnumerator { inner_xpath: None, .. }) => Some(1),
            Enumerator::Items(rows) => rows.first().map(Vec::len),
            Enumerator::Rows { .. } | Enumerator::Nodes(_) => None,
        }
    }
}

/// The text of the nodes that an XPath selects in an XML document.
#[derive(Clone, Debug, Serialize)]
pub struct NodeEnumerator {
    pub document: TextSource,
    pub xpath: TextSource,
    /// Applied to each selected node. Its hits are then the item's columns.
    pub inner_xpath: Option<TextSource>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileEnumerator {
    pub folder: Setting<String>,
    /// A name with `*` and `?`, which folders may precede.
    pub pattern: Setting<String>,
    /// Windows' rule that `*.xls` also matches `.xlsx`, and `*.*` a name with no dot.
    pub windows_wildcards: bool,
    pub recurse: Setting<bool>,
    pub name: Setting<FileNameForm>,
}

ssis_enum! {
    FileNameForm { #[default] FullPath = 0, NameAndExtension = 1, NameOnly = 2 }
}

#[derive(Clone, Debug, Serialize)]
pub struct LoopMapping {
    /// `name` or `Namespace::name`, as are all variable names in the model.
    pub variable: String,
    pub column: ResultColumn,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum ResultColumn {
    Index(usize),
    Name(String),
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub event: HandlerEvent,
    /// A sequence named after the event.
    pub body: Step,
    /// The saved value of `System::Propagate`.
    pub propagate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandlerEvent {
    OnPreExecute,
    OnPostExecute,
    OnError,
    OnWarning,
    OnTaskFailed,
}

impl Step {
    pub fn body(&self) -> Option<&Body> {
        match &self.kind {
            StepKind::Container { body, .. } => Some(body),
            StepKind::Task(_) => None,
        }
    }

    pub fn children(&self) -> &[Step] {
        self.body().map_or(&[], |body| &body.steps)
    }

    pub fn task(&self) -> Option<&Task> {
        match &self.kind {
            StepKind::Task(task) => Some(task),
            StepKind::Container { .. } => None,
        }
    }
}
