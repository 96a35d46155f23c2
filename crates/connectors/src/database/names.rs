//! Quoting names, and matching a package's names to the database's.

use piton_expr::Field;
use piton_model::Diagnostic;

use super::{DbError, Dialect, LoadOptions, TableColumn};
use crate::sql::{Family, name_parts};

pub fn quote_name(name: &str, dialect: Dialect) -> String {
    match dialect {
        Dialect::Sqlite | Dialect::Postgres | Dialect::Odbc(Family::Standard) => {
            format!("\"{}\"", name.replace('"', "\"\""))
        }
        Dialect::Odbc(Family::MySql) => format!("`{}`", name.replace('`', "``")),
        Dialect::SqlServer | Dialect::Odbc(Family::Sybase) => format!("[{}]", name.replace(']', "]]")),
    }
}

/// Quotes a table name as it is spelled, without `dbo`. For a table that exists,
/// [`Database::table_name`](super::Database::table_name) also finds the database's own spelling.
pub fn quote_table(table: &str, dialect: Dialect) -> Result<String, DbError> {
    let table = TableName::parse(table)?;
    let schema = table.own_schema().map(|schema| quote_name(schema, dialect) + ".");
    Ok(schema.unwrap_or_default() + &quote_name(&table.name, dialect))
}

pub(super) struct TableName {
    pub database: Option<String>,
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn parse(table: &str) -> Result<Self, DbError> {
        let mut parts = name_parts(table).unwrap_or_default();
        let name = parts.pop().ok_or_else(|| DbError::rejected(format!("`{table}` is not a table name")))?;
        Ok(Self { name, schema: parts.pop().filter(|schema| !schema.is_empty()), database: parts.pop() })
    }

    /// The schema, unless it is SQL Server's default.
    pub fn own_schema(&self) -> Option<&str> {
        self.schema.as_deref().filter(|schema| !schema.eq_ignore_ascii_case("dbo"))
    }
}

/// The index of the name that matches exactly, or else of the only one that matches without case.
pub(super) fn find_name<'a>(
    wanted: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Result<Option<usize>, DbError> {
    if let Some(exact) = known.clone().position(|name| name == wanted) {
        return Ok(Some(exact));
    }
    let lower = wanted.to_lowercase();
    let mut alike = known.enumerate().filter(|(_, name)| name.to_lowercase() == lower);
    let Some((index, first)) = alike.next() else { return Ok(None) };
    match alike.find(|(_, name)| *name != first) {
        None => Ok(Some(index)),
        Some((_, second)) => Err(DbError::rejected(format!("`{wanted}` could mean `{first}` or `{second}`"))
            .help("write the name in the same case as the database does")),
    }
}

pub(super) fn unknown_name<'a>(message: String, wanted: &str, known: impl Iterator<Item = &'a str>) -> DbError {
    DbError { help: Diagnostic::new("").suggest(wanted, known).help, ..DbError::rejected(message) }
}

pub(super) fn find_column<C: AsRef<TableColumn>>(table: &str, known: &[C], wanted: &str) -> Result<usize, DbError> {
    let names = known.iter().map(|column| column.as_ref().name.as_str());
    find_name(wanted, names.clone())?
        .ok_or_else(|| unknown_name(format!("table {table} has no column `{wanted}`"), wanted, names))
}

/// Each incoming column that is to be loaded, by index, with the table's column that it fills.
pub(super) fn match_columns<C: AsRef<TableColumn> + Clone>(
    table: &str,
    known: &[C],
    incoming: &[Field],
    options: LoadOptions,
) -> Result<Vec<(usize, C)>, DbError> {
    let mut filled = vec![false; known.len()];
    let mut matched = Vec::new();
    for (input, field) in incoming.iter().enumerate() {
        let index = find_column(table, known, &field.name)?;
        let TableColumn { name, generated, identity, .. } = known[index].as_ref();
        if *generated {
            return Err(DbError::rejected(format!(
                "column `{name}` of table {table} is computed, so it cannot be loaded"
            )));
        }
        if std::mem::replace(&mut filled[index], true) {
            return Err(DbError::rejected(format!("two incoming columns would fill column `{name}` of table {table}")));
        }
        if options.keep_identity || !identity {
            matched.push((input, known[index].clone()));
        }
    }
    Ok(matched)
}

impl AsRef<TableColumn> for TableColumn {
    fn as_ref(&self) -> &TableColumn {
        self
    }
}
