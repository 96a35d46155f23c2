//! Finding tables and their columns.

use piton_expr::{Column, DataType, Value};
use rusqlite::params_from_iter;

use super::Sqlite;
use super::types::Declared;
use crate::database::names::{TableName, unknown_name};
use crate::database::{DbError, Dialect, OwnTable, TableColumn, holding, quote_name};
use crate::sql::lexer::tokens;

pub struct Table {
    /// Quoted.
    pub name: String,
    pub columns: Vec<Target>,
}

#[derive(Clone)]
pub struct Target {
    pub column: TableColumn,
    pub declared: Declared,
    /// As an expression.
    pub default: Option<String>,
}

impl AsRef<TableColumn> for Target {
    fn as_ref(&self) -> &TableColumn {
        &self.column
    }
}

pub fn quote(name: &str) -> String {
    quote_name(name, Dialect::Sqlite)
}

impl Sqlite {
    /// The attached database, if one is meant, and the table. A schema that is not attached is part of the table's
    /// name, so that `stage.orders` and `sales.orders` stay two tables.
    fn locate(&self, table: &str) -> Result<(Option<String>, String), DbError> {
        let table = TableName::parse(table)?;
        let is_attached =
            |schema: &str| self.connection.is_readonly(schema).is_ok() || schema.eq_ignore_ascii_case("temp");
        Ok(match table.own_schema() {
            Some(schema) if is_attached(schema) => (Some(schema.to_owned()), table.name.clone()),
            Some(schema) => (None, format!("{schema}.{}", table.name)),
            None => (None, table.name),
        })
    }

    pub(super) fn find_own_table(&self, table: &str) -> Result<OwnTable, DbError> {
        let (schema, name) = self.locate(table)?;
        let schema = quote(schema.as_deref().unwrap_or("main"));
        let sql = format!("SELECT 1 FROM {schema}.sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE");
        let exists = self.connection.prepare_cached(&sql).and_then(|mut query| query.exists([&name]));
        Ok(OwnTable { name: format!("{schema}.{}", quote(&name)), exists: exists.map_err(|error| self.error(error))? })
    }

    pub(super) fn find_table(&self, table: &str) -> Result<Table, DbError> {
        let (schema, name) = self.locate(table)?;
        let columns = self.targets(schema.as_deref(), &name).map_err(|error| self.error(error))?;
        if columns.is_empty() {
            let known = self.table_names().map_err(|error| self.error(error))?;
            let message = format!("{} has no table `{name}`", self.path.display());
            return Err(unknown_name(message, &name, known.iter().map(String::as_str)));
        }
        Ok(Table { name: schema.map(|schema| quote(&schema) + ".").unwrap_or_default() + &quote(&name), columns })
    }

    fn table_names(&self) -> rusqlite::Result<Vec<String>> {
        let mut query = self.connection.prepare("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")?;
        query.query_map([], |row| row.get(0))?.collect()
    }

    fn targets(&self, schema: Option<&str>, table: &str) -> rusqlite::Result<Vec<Target>> {
        let columns = "SELECT name, type, \"notnull\", dflt_value, pk, hidden FROM pragma_table_xinfo(?)";
        let sql = if schema.is_some() { columns.replace('?', "?, ?") } else { columns.to_owned() };
        let mut query = self.connection.prepare(&format!("{sql} WHERE hidden <> 1"))?;
        let targets = query.query_map(params_from_iter([table].into_iter().chain(schema)), |row| {
            let name: String = row.get(0)?;
            let declared = Declared::parse(&row.get::<_, String>(1)?);
            let default = row.get::<_, Option<String>>(3)?.as_deref().map(default_expression);
            let is_key = row.get::<_, i64>(4)? > 0;
            let column = TableColumn {
                data_type: declared.data_type.unwrap_or(DataType::STRING),
                nullable: !row.get::<_, bool>(2)?,
                // A null in a row id becomes the next number.
                has_default: default.is_some() || is_key && declared.data_type == Some(DataType::I8),
                identity: is_key && self.connection.column_metadata(schema, table, &name).is_ok_and(|found| found.4),
                generated: row.get::<_, i64>(5)? > 1,
                name,
            };
            Ok(Target { column, declared, default })
        })?;
        targets.collect()
    }

    /// A trigger changes a new row by updating it.
    pub(super) fn has_rewriting_trigger(&self, table: &str) -> Result<bool, DbError> {
        let (schema, name) = self.locate(table)?;
        let schema = schema.map(|schema| quote(&schema) + ".").unwrap_or_default();
        let sql = format!(
            "SELECT count(*) > 0 FROM {schema}sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE \
             AND sql LIKE '%insert%begin%update%' || tbl_name || '%set%'"
        );
        self.connection.query_one(&sql, [name], |row| row.get(0)).map_err(|error| self.error(error))
    }

    /// None for a view, and for a table that is empty or has no row ids.
    pub(super) fn last_row_id(&self, table: &str) -> Option<i64> {
        self.connection.query_one(&format!("SELECT max(_rowid_) FROM {table}"), [], |row| row.get(0)).ok()
    }

    pub(super) fn has_row(&self, table: &str, row: &[(&Target, &Value)], has_ids: bool) -> Result<bool, DbError> {
        let newest_first = if has_ids { "ORDER BY _rowid_ DESC" } else { "" };
        let tests: Vec<_> = row.iter().map(|(target, _)| format!("{} IS ?", quote(&target.column.name))).collect();
        let mut query = self
            .connection
            .prepare(&holding::search(table, &tests, newest_first))
            .map_err(|error| self.error(error))?;
        for (index, (target, value)) in row.iter().enumerate() {
            let (cells, faults) = target.declared.store(&Column::repeat(value, 1));
            if !faults.is_empty() {
                return Ok(false);
            }
            query.raw_bind_parameter(index + 1, cells.get(0)).map_err(|error| self.error(error))?;
        }
        query.raw_query().next().map(|row| row.is_some()).map_err(|error| self.error(error))
    }
}

/// A default that is a lone name is that name as text.
fn default_expression(written: &str) -> String {
    const CONSTANTS: &[&str] = &["NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"];
    match tokens(written, Dialect::Sqlite).collect::<Vec<_>>()[..] {
        [name] if name.is_name() && !name.is_any(CONSTANTS) => format!("'{}'", name.unquoted().replace('\'', "''")),
        _ => format!("({written}\n)"),
    }
}
