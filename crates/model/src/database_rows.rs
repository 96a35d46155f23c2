//! Components that ask or change a database row by row.

use piton_expr::DataType;
use serde::Serialize;

use crate::{ColumnRef, Commit, ComponentKind, Disposition, Expression, NewColumn, Output, Setting, TableSource};

/// A statement that runs once for each row. The rows go on.
#[derive(Clone, Debug, Serialize)]
pub struct RowCommand {
    pub connection: String,
    pub sql: Setting<String>,
    /// `sql` is only a procedure's name.
    pub is_procedure: bool,
    pub parameters: Vec<RowParameter>,
    pub commit: Commit,
    /// Seconds for each row's statement; 0 sets no limit.
    #[serde(skip_serializing_if = "is_zero")]
    pub timeout: u64,
    /// What happens to a row for which the database rejects the statement.
    pub rejected: Disposition,
}

#[derive(Clone, Debug, Serialize)]
pub struct RowParameter {
    /// For `@name` markers, without the `@`.
    pub name: Option<String>,
    /// None for one that only takes a value back.
    pub value: Option<RowValue>,
    /// The type that it is bound as.
    pub data_type: Option<DataType>,
    /// The column that takes its value back.
    pub output: Option<NewColumn>,
    /// It takes the procedure's status, and is none of its arguments.
    pub is_return_value: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowValue {
    Column(ColumnRef),
    Expression(Expression),
}

/// For a lookup that asks the database about each key, which then compares as it does in SQL.
#[derive(Clone, Debug, Serialize)]
pub struct KeyQueries {
    /// The megabytes of matches to remember. None asks about every row.
    pub cache: Option<u32>,
    /// A query to ask with, and the column for each of its markers. Without it, one is made from the keys.
    pub query: Option<(Setting<String>, Vec<ColumnRef>)>,
}

impl KeyQueries {
    pub const USUAL_CACHE: u32 = 25;
}

/// How a table destination treats the rows that are there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteMode {
    #[default]
    Append,
    /// A row updates those that have its values in these columns of the table, or else is added.
    Upsert(Vec<String>),
    /// They are deleted, in the one transaction that loads the new rows.
    Replace,
}

impl WriteMode {
    pub fn is_append(&self) -> bool {
        *self == Self::Append
    }
}

/// Slowly Changing Dimension: routes each row by how it differs from the dimension's current row of its key.
#[derive(Clone, Debug, Serialize)]
pub struct Dimension {
    pub table: TableSource,
    /// A condition in SQL that picks a key's current row.
    pub current: Option<String>,
    pub columns: Vec<DimensionColumn>,
    pub inferred: Option<Inferred>,
    pub fail_on_fixed: bool,
    pub fail_on_new: bool,
    /// Every row is new, and the dimension is not asked.
    pub all_new: bool,
    /// A row in which both kinds of attribute differ goes to both outputs, so that its history can be updated too.
    pub update_history: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct DimensionColumn {
    pub incoming: ColumnRef,
    /// Its name in the dimension.
    pub external: String,
    pub role: DimensionRole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DimensionRole {
    Key,
    Changing,
    Historical,
    Fixed,
}

/// What marks a row that was added before its attributes were known.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Inferred {
    AllNull,
    Flag(String),
}

impl Dimension {
    pub const UNCHANGED: Output = Output::Main;
    pub const NEW: Output = Output::Case(0);
    pub const FIXED: Output = Output::Case(1);
    pub const CHANGING: Output = Output::Case(2);
    pub const HISTORICAL: Output = Output::Case(3);
    pub const INFERRED: Output = Output::Case(4);
}

impl ComponentKind {
    /// The connection to the database that it changes.
    pub fn written_connection(&self) -> Option<&String> {
        match self {
            Self::TableDestination(table) => Some(&table.connection),
            Self::Command(command) => Some(&command.connection),
            _ => None,
        }
    }
}

pub(crate) fn is_zero(number: &u64) -> bool {
    *number == 0
}
