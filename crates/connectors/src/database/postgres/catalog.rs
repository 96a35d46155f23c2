//! Finding tables and their columns.

use piton_expr::{DataType, Value};

use super::types::Type;
use super::{Postgres, params};
use crate::database::names::{TableName, find_name, unknown_name};
use crate::database::{DbError, Dialect, OwnTable, Rows, TableColumn, holding, quote_name};

pub struct Table {
    oid: i64,
    /// Quoted and qualified.
    pub name: String,
    /// As the server's messages give it.
    pub bare_name: String,
}

#[derive(Clone)]
pub struct Target {
    pub column: TableColumn,
    /// Of a domain, the type under it.
    pub base_type: Type,
    type_name: String,
    /// The default's expression, if it always has the same value.
    pub constant_default: Option<String>,
}

impl AsRef<TableColumn> for Target {
    fn as_ref(&self) -> &TableColumn {
        &self.column
    }
}

pub fn quote(name: &str) -> String {
    quote_name(name, Dialect::Postgres)
}

const PAGES_AT_A_TIME: i64 = 2048;

const TABLES: &str = "SELECT c.oid::int8, n.nspname, c.relname, array_position(current_schemas(true), n.nspname)
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')";

const COLUMNS: &str = r"WITH RECURSIVE base (attnum, type, modifier, has_default) AS (
        SELECT attnum, atttypid, atttypmod, atthasdef FROM pg_catalog.pg_attribute
        WHERE attrelid = ?::int8::oid AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT attnum, typbasetype, typtypmod, has_default OR typdefault IS NOT NULL
        FROM base JOIN pg_catalog.pg_type ON oid = type WHERE typtype = 'd')
    SELECT a.attname, b.type::int8, b.modifier, format_type(b.type, b.modifier), NOT a.attnotnull, b.has_default,
      a.attidentity <> '' OR EXISTS (
        SELECT FROM pg_catalog.pg_depend p JOIN pg_catalog.pg_class s ON s.oid = p.objid AND s.relkind = 'S'
        WHERE p.classid = 'pg_class'::regclass AND p.refobjid = a.attrelid AND p.refobjsubid = a.attnum AND a.atthasdef),
      a.attgenerated <> '',
      CASE WHEN a.attgenerated = '' AND d.adbin::text !~ 'SQLVALUEFUNCTION|COERCEVIAIO' AND NOT EXISTS (
        SELECT FROM regexp_matches(d.adbin::text, 'funcid (\d+)', 'g') f
        JOIN pg_catalog.pg_proc p ON p.oid = f[1]::oid WHERE p.provolatile <> 'i')
      THEN pg_get_expr(d.adbin, d.adrelid) END
    FROM base b JOIN pg_catalog.pg_type t ON t.oid = b.type AND t.typtype <> 'd'
    JOIN pg_catalog.pg_attribute a ON a.attrelid = ?::int8::oid AND a.attnum = b.attnum
    LEFT JOIN pg_catalog.pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    ORDER BY a.attnum";

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Postgres {
    pub(super) fn rows(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Vec<Value>>, DbError> {
        let batch = self.run_own(sql, params, Rows::All)?.unwrap_or_default();
        Ok(batch.to_rows())
    }

    /// The schema as the database spells it. None means the search path, as does `dbo` where there is no such schema.
    fn find_schema(&mut self, table: &TableName) -> Result<Option<String>, DbError> {
        if let Some(other) =
            table.database.as_ref().filter(|named| named.to_lowercase() != self.database.to_lowercase())
        {
            return Err(DbError::rejected(format!(
                "table `{}` is in database `{other}`, but the connection is to `{}`",
                table.name, self.database
            )));
        }
        let Some(wanted) = &table.schema else { return Ok(None) };
        let sql = "SELECT nspname, CASE WHEN oid = pg_my_temp_schema() THEN 'pg_temp' ELSE nspname END FROM pg_catalog.pg_namespace";
        let schemas = self.rows(sql, &[])?;
        let names = schemas.iter().filter_map(|row| row[1].as_str());
        match find_name(wanted, names.clone())? {
            None if table.own_schema().is_some() => {
                Err(unknown_name(format!("database `{}` has no schema `{wanted}`", self.database), wanted, names))
            }
            found => Ok(found.map(|index| text(&schemas[index][0]))),
        }
    }

    /// The table in the first of `schemas` that has it, or else on the search path.
    fn search(&mut self, name: &str, schemas: Option<&[String]>) -> Result<Option<Table>, DbError> {
        // Only the exact name has an index, and a warehouse can have a hundred thousand tables.
        if let Some(exact) = self.search_where("c.relname = ?::name", name, schemas)? {
            return Ok(Some(exact));
        }
        // The server's `lower` may know only ASCII, so other names are compared here.
        self.search_where("(lower(c.relname) = lower(?::text COLLATE \"C\") OR c.relname !~ '^[ -~]*$')", name, schemas)
    }

    fn search_where(&mut self, test: &str, name: &str, schemas: Option<&[String]>) -> Result<Option<Table>, DbError> {
        let mut tables = self.rows(&format!("{TABLES} AND {test}"), &[Value::text(name)])?;
        let rank = |row: &Vec<Value>| match schemas {
            Some(schemas) => schemas.iter().position(|schema| row[1].as_str() == Some(schema)),
            None => row[3].as_i64().map(|position| position as usize),
        };
        tables.retain(|row| rank(row).is_some());
        tables.sort_by_key(rank);
        Ok(find_name(name, tables.iter().filter_map(|row| row[2].as_str()))?.map(|index| {
            let row = &tables[index];
            let name = format!("{}.{}", quote(&text(&row[1])), quote(&text(&row[2])));
            Table { oid: row[0].as_i64().unwrap_or_default(), name, bare_name: text(&row[2]) }
        }))
    }

    pub(super) fn find_table(&mut self, written: &str) -> Result<Table, DbError> {
        let table = TableName::parse(written)?;
        let schema = self.find_schema(&table)?;
        if let Some(found) = self.search(&table.name, schema.as_ref().map(std::slice::from_ref))? {
            return Ok(found);
        }
        let known = self.rows(&format!("{TABLES} AND n.nspname NOT IN ('pg_catalog', 'information_schema')"), &[])?;
        let is_in_sight = |row: &Vec<Value>| schema.is_none() && !row[3].is_null();
        let known: Vec<_> = known
            .iter()
            .map(|row| if is_in_sight(row) { text(&row[2]) } else { format!("{}.{}", text(&row[1]), text(&row[2])) })
            .collect();
        let name = schema.map_or_else(|| table.name.clone(), |schema| format!("{schema}.{}", table.name));
        Err(unknown_name(
            format!("database `{}` has no table `{name}`", self.database),
            &name,
            known.iter().map(String::as_str),
        ))
    }

    pub(super) fn find_own_table(&mut self, written: &str) -> Result<OwnTable, DbError> {
        let table = TableName::parse(written)?;
        let schemas = self.find_schema(&table)?.map_or_else(|| self.first_search_path.clone(), |schema| vec![schema]);
        Ok(match self.search(&table.name, Some(&schemas))? {
            Some(found) => OwnTable { name: found.name, exists: true },
            None => OwnTable {
                name: schemas.first().map(|schema| quote(schema) + ".").unwrap_or_default() + &quote(&table.name),
                exists: false,
            },
        })
    }

    pub(super) fn targets(&mut self, table: &Table) -> Result<Vec<Target>, DbError> {
        let target = |row: Vec<Value>| {
            let number = |index: usize| row[index].as_i64().unwrap_or_default();
            let flag = |index: usize| row[index].as_bool().unwrap_or_default();
            let base_type = Type { oid: number(1) as u32, modifier: number(2) as i32 };
            let column = TableColumn {
                name: text(&row[0]),
                data_type: base_type.twin().unwrap_or(DataType::STRING),
                nullable: flag(4),
                has_default: flag(5) || flag(6),
                identity: flag(6),
                generated: flag(7),
            };
            Target { column, base_type, type_name: text(&row[3]), constant_default: row[8].as_str().map(str::to_owned) }
        };
        Ok(self.rows(COLUMNS, &[table.oid.into(), table.oid.into()])?.into_iter().map(target).collect())
    }

    /// The default as text, if it is a constant other than null.
    pub(super) fn default_text(&mut self, target: &Target) -> Result<Option<Value>, DbError> {
        let Some(expression) = &target.constant_default else { return Ok(None) };
        // A cast to a text type would cut what an insert refuses.
        let cast = if target.base_type.is_text() { "text" } else { &target.type_name };
        let rows = self.rows(&format!("SELECT ({expression})::{cast}::text"), &[])?;
        Ok(rows.into_iter().flatten().find(|value| !value.is_null()))
    }

    /// About how many rows a plain table has, and its pages. Before version 14 no query can read only some of those.
    pub(super) fn size_of(&mut self, table: &Table) -> Result<Option<(i64, i64)>, DbError> {
        let sql = "SELECT reltuples::int8, pg_relation_size(oid) / current_setting('block_size')::int8
            FROM pg_catalog.pg_class WHERE oid = ?::int8::oid AND relkind = 'r' AND NOT relhassubclass
            AND current_setting('server_version_num')::int >= 140000";
        Ok(self.rows(sql, &[table.oid.into()])?.first().and_then(|row| row[0].as_i64().zip(row[1].as_i64())))
    }

    pub(super) fn has_rewriting_trigger(&mut self, table: &Table) -> Result<bool, DbError> {
        // The three bits are FOR EACH ROW, BEFORE and INSERT.
        let sql = "SELECT 1 FROM pg_catalog.pg_trigger WHERE tgrelid = ?::int8::oid AND tgtype::int & 7 = 7";
        Ok(!self.rows(sql, &[table.oid.into()])?.is_empty())
    }

    pub(super) fn lock_for_parallel_load(&mut self, table: &Table) -> Result<bool, DbError> {
        self.rows(&format!("LOCK TABLE ONLY {} IN ROW EXCLUSIVE MODE", table.name), &[])?;
        // Foreign keys are triggers. At a stricter level, the second of two updates of one marker would fail.
        let sql = "SELECT 1 FROM pg_catalog.pg_class c WHERE oid = ?::int8::oid AND relkind = 'r'
            AND NOT (relhastriggers OR relhasrules OR relrowsecurity)
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion))
            AND current_setting('transaction_isolation') = 'read committed'";
        let varies = |Target { column, constant_default, .. }: &Target| {
            column.identity || column.has_default && !column.generated && constant_default.is_none()
        };
        Ok(!self.rows(sql, &[table.oid.into()])?.is_empty() && !self.targets(table)?.iter().any(varies))
    }

    /// Looks through the table's `pages` from the last, where a load leaves its latest rows.
    pub(super) fn has_row(&mut self, table: &Table, row: &[(&Target, &Value)], pages: i64) -> Result<bool, DbError> {
        let (mut tests, mut params) = (Vec::new(), Vec::new());
        for (Target { column, base_type, type_name, .. }, value) in row {
            let name = quote(&column.name);
            match params::spell(value, *base_type) {
                Err(_) => return Ok(false),
                Ok(None) => tests.push(format!("{name} IS NULL")),
                Ok(Some(text)) => {
                    // Some types, such as json, have no equality.
                    let cast = if base_type.twin().is_some() { "" } else { "::text" };
                    tests.push(format!("{name}{cast} = ?::text::{type_name}{cast}"));
                    params.push(Value::text(String::from_utf8_lossy(&text)));
                }
            }
        }
        let (mut start, mut below) = (pages, String::new());
        loop {
            start -= PAGES_AT_A_TIME;
            let range = if start > 0 { format!("{below} AND ctid >= '({start},0)'") } else { below };
            let found = self.run(&holding::search(&table.name, &tests, &range), &params, Rows::All)?;
            let found = found.is_some_and(|found| found.rows > 0);
            if found || start <= 0 {
                return Ok(found);
            }
            below = format!("AND ctid < '({start},0)'");
        }
    }
}
