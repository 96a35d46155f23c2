//! Data flows: components and the links between them.

use piton_expr::DataType;
use serde::Serialize;

use crate::setting::ssis_enum;
use crate::{
    Aggregated, Expression, FileFormat, Join, Location, Pivot, RowSample, Setting, Sort, Span, SqlParameter, Union,
};

#[derive(Clone, Debug, Serialize)]
pub struct Flow {
    /// Each stands after those that feed it.
    pub components: Vec<Component>,
}

impl Flow {
    pub fn writes_files(&self) -> bool {
        self.components.iter().any(|each| matches!(each.kind, ComponentKind::FileDestination(_)))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Component {
    pub name: String,
    #[serde(skip)]
    pub span: Span,
    /// None for a source. An output that feeds several components gives every row to each.
    pub inputs: Vec<Link>,
    pub kind: ComponentKind,
    /// The columns that its error output adds, if it has one.
    pub error_columns: Option<ErrorColumns>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Link {
    pub component: usize,
    pub output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Output {
    /// Also a split's default output, and a lookup's matches.
    Main,
    Error,
    NoMatch,
    Case(usize),
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ComponentKind {
    FileSource(FileSource),
    TableSource(TableSource),
    /// Every expression sees the incoming row, and none sees another's result.
    Derive(Vec<DerivedColumn>),
    Convert(Vec<ConvertedColumn>),
    /// The first true case takes the row.
    Split(Vec<SplitCase>),
    Lookup(Lookup),
    Command(crate::RowCommand),
    Dimension(crate::Dimension),
    RowCount {
        variable: String,
    },
    Multicast,
    CharacterMap(Vec<crate::MappedColumn>),
    Unpivot(crate::Unpivot),
    PercentSample(crate::PercentSample),
    Union(Union),
    Sort(Sort),
    Join(Join),
    Aggregate(Vec<Aggregated>),
    Pivot(Pivot),
    RowSample(RowSample),
    FileDestination(FileDestination),
    TableDestination(TableDestination),
    /// Fills an Object variable. With no columns listed it takes them all.
    RecordsetDestination {
        variable: String,
        columns: Vec<ColumnRef>,
        /// What `columns` are called in the recordset, if not as they come.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        names: Vec<String>,
    },
    /// Its step's `unsupported` list says what it is.
    Unsupported,
}

impl ComponentKind {
    /// Whether it takes in all its rows before it gives any.
    pub fn gathers(&self) -> bool {
        match self {
            Self::Union(union) => !union.keys.is_empty(),
            other => matches!(
                other,
                Self::Sort(_) | Self::Join(_) | Self::Aggregate(_) | Self::Pivot(_) | Self::RowSample(_)
            ),
        }
    }
}

/// A column that a component adds. One with no lineage replaces an earlier column of its name.
#[derive(Clone, Debug, Serialize)]
pub struct NewColumn {
    pub name: String,
    /// SSIS's lineage ID, which is unique where names are not.
    pub lineage: Option<String>,
    /// The value is converted to this type; without one it keeps its own.
    pub data_type: Option<DataType>,
    pub faults: Dispositions,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnRef {
    Name(String),
    Lineage(String),
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Dispositions {
    pub error: Disposition,
    pub truncation: Disposition,
}

impl Dispositions {
    pub fn both(disposition: Disposition) -> Self {
        Self { error: disposition, truncation: disposition }
    }
}

ssis_enum! {
    Disposition { IgnoreFailure = 1, RedirectRow = 2, #[default] FailComponent = 4 }
}

/// An error output has the component's incoming columns, and these.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ErrorColumns {
    pub code: Option<NewColumn>,
    pub column: Option<NewColumn>,
    /// The cause in words.
    pub message: Option<NewColumn>,
    /// For a file source, which has no incoming columns: the row's text.
    pub raw_row: Option<NewColumn>,
    /// For a table source: its own columns, by their names in the query.
    pub source_columns: Vec<SourceColumn>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceColumn {
    /// Its name in the file or query.
    pub external: String,
    pub column: NewColumn,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileSource {
    pub file: Location,
    pub format: FileFormat,
    /// None takes every column, under `faults`.
    pub columns: Option<Vec<SourceColumn>>,
    pub faults: Dispositions,
    /// An empty field is null; otherwise it is empty text, zero or the zero date.
    pub retain_nulls: bool,
    pub file_name_column: Option<NewColumn>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableSource {
    pub connection: String,
    pub query: Query,
    pub parameters: Vec<SqlParameter>,
    /// None takes every column, converted to `types` where listed there.
    pub columns: Option<Vec<SourceColumn>>,
    pub types: Vec<(String, DataType)>,
    /// A column declared unique and increasing, which lets the flow resume.
    pub key: Option<String>,
    /// Seconds; 0 sets no limit.
    pub timeout: Setting<i64>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Table(Setting<String>),
    Sql(Setting<String>),
}

#[derive(Clone, Debug, Serialize)]
pub struct DerivedColumn {
    /// A lineage that is already there replaces that column, and keeps its type.
    pub column: NewColumn,
    pub expression: Expression,
}

#[derive(Clone, Debug, Serialize)]
pub struct ConvertedColumn {
    pub from: ColumnRef,
    pub column: NewColumn,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fast_parse: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct SplitCase {
    pub name: String,
    pub condition: Expression,
    pub faults: Dispositions,
    /// A null condition is false, as in SQL's WHERE; in SSIS it is an error.
    pub null_is_false: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Lookup {
    pub reference: Reference,
    /// Each incoming column with the reference's column that it must equal.
    pub keys: Vec<(ColumnRef, String)>,
    pub columns: Vec<SourceColumn>,
    pub no_match: NoMatch,
    /// A repeated key is an error; in SSIS the first row wins.
    pub unique_keys: bool,
    /// A null key matches a null key, as in SSIS's full cache.
    pub nulls_match: bool,
    /// None reads the whole reference before the first row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_key: Option<crate::KeyQueries>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reference {
    File(Box<FileSource>),
    Table(Box<TableSource>),
    /// An Object variable that holds a recordset.
    Variable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum NoMatch {
    /// A miss is an error of the row. An ignored one goes on with nulls.
    Error(Disposition),
    Output,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileDestination {
    pub file: Location,
    pub format: FileFormat,
    /// Each incoming column with the file's column that it fills; None writes them all, under their own names.
    pub columns: Option<Vec<(ColumnRef, String)>>,
    pub overwrite: Setting<bool>,
    /// Text before the data.
    pub header: Setting<String>,
    /// A qualifier inside a qualified field is doubled.
    pub escape_qualifier: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableDestination {
    pub connection: String,
    pub table: Setting<String>,
    /// `table` is a query that selects the table's columns.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_query: bool,
    #[serde(skip_serializing_if = "crate::WriteMode::is_append")]
    pub mode: crate::WriteMode,
    /// Each incoming column with the table's column that it fills; None matches them all by name.
    pub columns: Option<Vec<(ColumnRef, String)>>,
    pub commit: Commit,
    /// A null stays null; otherwise it becomes the column's default, as in SSIS's fast load.
    pub keep_nulls: bool,
    /// Incoming values fill an identity column; otherwise the database assigns them.
    pub keep_identity: bool,
    /// None gives the checks and triggers of plain inserts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fast_load: Option<FastLoad>,
    /// Seconds for the database to take a batch of rows; 0 sets no limit.
    #[serde(skip_serializing_if = "crate::database_rows::is_zero")]
    pub timeout: u64,
    /// What happens to a row that the database rejects.
    pub rejected: Disposition,
}

/// The options of SQL Server's bulk load. Other databases always check constraints and fire triggers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FastLoad {
    pub table_lock: bool,
    /// `CHECK` and foreign keys. Unique keys are always checked.
    pub check_constraints: bool,
    pub fire_triggers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Commit {
    /// One transaction.
    All,
    /// About once a second, or less often when the flow cannot resume. SSIS's row-by-row mode is this too.
    Timed,
    Rows(u64),
}
