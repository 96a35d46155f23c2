//! The tasks.

use serde::Serialize;

use crate::setting::ssis_enum;
use crate::{BulkInsertTask, Expression, Flow, FtpTask, Location, ResultColumn, Setting};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Sql(SqlTask),
    Flow(Flow),
    Workbook(crate::WorkbookTask),
    Mail(MailTask),
    Process(ProcessTask),
    FileSystem(FileSystemTask),
    /// Assignments such as `@total = @total + 1`, in order.
    Assign(Vec<Expression>),
    Package(PackageTask),
    BulkInsert(BulkInsertTask),
    Ftp(FtpTask),
    /// Its step's `unsupported` list says what it is.
    Unsupported,
}

#[derive(Clone, Debug, Serialize)]
pub struct SqlTask {
    pub connection: String,
    pub statement: TextSource,
    /// The statement is the bare name of a procedure.
    pub is_procedure: bool,
    /// In the order of the `?` markers, unless they are named.
    pub parameters: Vec<SqlParameter>,
    pub result: SqlResult,
    /// Seconds; 0 sets no limit.
    pub timeout: Setting<i64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TextSource {
    /// A variable's content is a computed setting.
    Text(Setting<String>),
    File(Location),
}

#[derive(Clone, Debug, Serialize)]
pub struct SqlParameter {
    /// For `@name` markers, without the `@`.
    pub name: Option<String>,
    pub value: Expression,
    /// The type that the package binds it as.
    pub data_type: Option<piton_expr::DataType>,
    /// For a parameter that takes a value back. Its `value` is not sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<SqlOutput>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SqlOutput {
    pub variable: String,
    /// It takes the procedure's status, and is none of its arguments.
    pub is_return_value: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SqlResult {
    None,
    /// Variables that take columns of the first row.
    Row(Vec<(String, ResultColumn)>),
    /// The Object variable that takes every row.
    Rows(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct MailTask {
    pub connection: String,
    pub from: Setting<String>,
    /// Each setting may list several addresses, split by `;` or `,`.
    pub to: Vec<Setting<String>>,
    pub cc: Vec<Setting<String>>,
    pub bcc: Vec<Setting<String>>,
    pub subject: Setting<String>,
    pub body: TextSource,
    pub priority: Setting<MailPriority>,
    /// Each setting may list several paths, split by `|`.
    pub attachments: Vec<Setting<String>>,
}

ssis_enum! {
    MailPriority { High = 1, #[default] Normal = 2, Low = 3 }
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessTask {
    pub program: Setting<String>,
    pub arguments: ProcessArguments,
    /// Empty for the package's folder.
    pub folder: Setting<String>,
    /// The text for its standard input.
    pub input: Option<Setting<String>>,
    pub output_variable: Option<String>,
    pub error_variable: Option<String>,
    pub success_code: Setting<i64>,
    pub any_code_succeeds: bool,
    /// Seconds; 0 sets no limit.
    pub timeout: Setting<i64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessArguments {
    List(Vec<Setting<String>>),
    /// One string, split by the rules of Windows.
    CommandLine(Setting<String>),
}

#[derive(Clone, Debug, Serialize)]
pub struct FileSystemTask {
    pub operation: Setting<FileOperation>,
    pub source: Location,
    /// For CopyFile and MoveFile it is a folder if it is one already or ends in a separator, and otherwise a file;
    /// but see `into_folder`.
    pub destination: Option<Location>,
    /// SSIS's rule that MoveFile always takes a folder.
    pub into_folder: bool,
    /// Creates the destination's folder where it is missing.
    pub create_folders: bool,
    pub overwrite: Setting<bool>,
    /// For SetAttributes, the one attribute that Unix has too.
    pub read_only: bool,
}

ssis_enum! {
    FileOperation {
        #[default] CopyFile = 0,
        MoveFile = 1,
        DeleteFile = 2,
        RenameFile = 3,
        SetAttributes = 4,
        CreateDirectory = 5,
        CopyDirectory = 6,
        MoveDirectory = 7,
        DeleteDirectory = 8,
        DeleteDirectoryContent = 9,
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct PackageTask {
    pub package: Location,
    /// `package` is a name in the parent's project, or else in its folder.
    #[serde(skip)]
    pub in_project: bool,
    /// Opens the child, in place of the password that the run was given.
    #[serde(skip)]
    pub password: Option<crate::Password>,
    /// The child's parameters by name, computed in the parent.
    pub parameters: Vec<(String, Expression)>,
}
