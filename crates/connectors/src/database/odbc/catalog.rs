//! Finding tables and their columns. A table is found by selecting nothing from it, which resolves its name as the
//! database would, through synonyms, search paths and temporary tables.

use std::ops::ControlFlow;

use odbc_api::sys::SqlDataType as Sql;
use piton_expr::{DataType, Value};

use super::error::Failure;
use super::handle::Listing;
use super::product::Product;
use super::results::Link;
use super::session::Odbc;
use super::types::Described;
use crate::database::names::{TableName, find_name, unknown_name};
use crate::database::{DbError, OwnTable, Rows, TableColumn, quote_name};

pub struct Table {
    /// Quoted and qualified.
    pub quoted: String,
    pub schema: Option<String>,
    pub name: String,
    columns: Vec<Described>,
}

#[derive(Clone)]
pub struct Target {
    pub column: TableColumn,
    pub described: Described,
    /// It is a number of any scale, which takes each value as it comes.
    pub is_open_number: bool,
}

impl AsRef<TableColumn> for Target {
    fn as_ref(&self) -> &TableColumn {
        &self.column
    }
}

impl Link {
    fn qualified(&self, TableName { database, schema, name }: &TableName) -> String {
        let quote = |name: &String| quote_name(name, self.product.dialect());
        let mut parts = Vec::from_iter(schema.as_ref().map(quote));
        if let Some(database) = database {
            parts.resize(usize::from(self.product.speaks_tsql()).max(parts.len()), String::new());
            parts.insert(0, quote(database));
        }
        parts.push(quote(name));
        parts.join(".")
    }

    fn probe(&self, table: TableName) -> Result<Option<Table>, Failure> {
        let (quoted, mut columns) = (self.qualified(&table), Vec::new());
        // On these an error could end the transaction.
        let test = match self.product {
            Product::Postgres => Some("SELECT to_regclass(?)::text"),
            Product::SqlServer if !table.name.starts_with('#') => Some("SELECT OBJECT_ID(?)"),
            _ => None,
        };
        if let Some(sql) = test
            && self.text(sql, &[Value::text(&quoted)])?.is_none()
        {
            return Ok(None);
        }
        let sent = self.send(&format!("SELECT * FROM {quoted} WHERE 1 = 0"), &[], |cursor| {
            columns = cursor.columns.clone();
            Ok(ControlFlow::Continue(()))
        });
        match sent {
            Err(failure) if failure.is_missing_table() => Ok(None),
            sent => sent.map(|_| Some(Table { quoted, schema: table.schema, name: table.name, columns })),
        }
    }

    /// Tries the name as it is written, and then as databases fold it.
    fn probe_cases(&self, table: &TableName) -> Result<Option<Table>, Failure> {
        for fold in [str::to_owned, str::to_uppercase, str::to_lowercase] {
            let [database, schema] = [&table.database, &table.schema].map(|part| part.as_deref().map(fold));
            if let Some(found) = self.probe(TableName { database, schema, name: fold(&table.name) })? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub fn targets(&self, table: &Table) -> Result<Vec<Target>, Failure> {
        let listed = self.list(Listing::Columns(&table.name))?;
        let mut columns = table.columns.clone();
        if self.product == Product::Postgres {
            self.correct_sizes(table, &mut columns)?;
        }
        let target = |described: Described| {
            // Taking a column to have a default does no harm: left out of an INSERT, it becomes null.
            let rows = (0..listed.rows).filter(|&row| listed.columns[3].value(row).as_str() == Some(&described.name));
            let defaults: Vec<_> = rows.filter_map(|row| Some(listed.columns.get(12)?.value(row))).collect();
            let is_default = |default: &Value| !default.is_null() && default.as_str() != Some("NULL");
            let declared = described.data_type(self.product);
            let length = described.limit().and_then(|limit| u32::try_from(limit).ok()).unwrap_or(DataType::UNLIMITED);
            let data_type = match declared {
                Some(DataType::STRING) => DataType::WStr { length },
                Some(DataType::Image) if described.limit().is_some() => DataType::Bytes { length },
                Some(DataType::DbTimestamp2 { scale }) if described.hides_zone() => {
                    DataType::DbTimestampOffset { scale }
                }
                other => other.unwrap_or(DataType::STRING),
            };
            let column = TableColumn {
                name: described.name.clone(),
                data_type,
                nullable: described.is_nullable,
                has_default: described.is_identity || defaults.is_empty() || defaults.iter().any(is_default),
                identity: described.is_identity,
                // The database itself refuses a value for a computed column.
                generated: false,
            };
            Target { column, described, is_open_number: declared.is_none() }
        };
        Ok(columns.into_iter().map(target).collect())
    }

    /// PostgreSQL's driver makes up a size for a column that has none, and hides that of a long or a time one.
    fn correct_sizes(&self, table: &Table, columns: &mut [Described]) -> Result<(), Failure> {
        const SQL: &str = "SELECT atttypmod FROM pg_attribute \
            WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
        let found = self.query(SQL, &[Value::text(&table.quoted)], Rows::All)?.unwrap_or_default();
        for (row, column) in columns.iter_mut().enumerate().take(found.rows) {
            let modifier = found.columns[0].value(row).as_i64().and_then(|modifier| usize::try_from(modifier).ok());
            match (column.type_name.as_str(), modifier) {
                ("varchar" | "char" | "bpchar", Some(size @ 4..)) => {
                    (column.sql_type, column.size) = (Sql::VARCHAR, size - 4)
                }
                (name, scale) if name.starts_with("time") => column.scale = scale.map_or(6, |scale| scale as i16),
                ("numeric", None) => (column.size, column.scale) = (0, -1),
                ("numeric", Some(_)) => column.sql_type = Sql::DECIMAL,
                _ if column.limit().is_some() => column.size = 0,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn long_text_type(&self) -> Result<String, Failure> {
        match self.product {
            // Its driver offers a shorter one first.
            Product::MySql => return Ok("LONGTEXT".to_owned()),
            Product::SqlServer => return Ok("nvarchar(max)".to_owned()),
            _ => {}
        }
        for sql_type in [Sql::EXT_W_LONG_VARCHAR, Sql::EXT_LONG_VARCHAR] {
            let types = self.list(Listing::Types(sql_type))?;
            // An Oracle table may have only one LONG.
            let mut names = (0..types.rows).map(|row| types.columns[0].value(row).to_string());
            if let Some(name) = names.find(|name| name != "LONG") {
                return Ok(name);
            }
        }
        Err(DbError::rejected("the ODBC driver names no type for long text").into())
    }
}

impl Odbc {
    /// `dbo` is SQL Server's default, and means nothing to the others.
    fn parse_name(&self, written: &str) -> Result<TableName, DbError> {
        let table = TableName::parse(written)?;
        let schema = if self.product.speaks_tsql() { table.schema.as_deref() } else { table.own_schema() };
        Ok(TableName { schema: schema.map(str::to_owned), ..table })
    }

    pub(super) fn find_table(&mut self, written: &str) -> Result<Table, DbError> {
        let table = self.parse_name(written)?;
        if let Some(found) = self.work(|link| link.probe_cases(&table))? {
            return Ok(found);
        }
        let listed = self.work(|link| link.list(Listing::Tables))?;
        let known: Vec<_> = (0..listed.rows).map(|row| listed.columns[2].value(row).to_string()).collect();
        let known = known.iter().map(String::as_str);
        let shown = table.own_schema().map_or_else(|| table.name.clone(), |schema| format!("{schema}.{}", table.name));
        let missing = unknown_name(
            format!("the database has no table `{shown}` that this login can see"),
            &table.name,
            known.clone(),
        );
        let Some(name) = find_name(&table.name, known.clone())?.and_then(|at| known.clone().nth(at)) else {
            return Err(missing);
        };
        self.work(|link| link.probe(TableName { name: name.to_owned(), ..table }))?.ok_or(missing)
    }

    pub(super) fn find_own_table(&mut self, written: &str) -> Result<OwnTable, DbError> {
        let mut table = self.parse_name(written)?;
        let place = if self.product.speaks_tsql() { &mut table.database } else { &mut table.schema };
        *place = place.take().or_else(|| self.home.clone());
        if self.product == Product::Oracle || self.product == Product::Db2 {
            // As a name without quotes would be.
            (table.schema, table.name) = (table.schema.map(|schema| schema.to_uppercase()), table.name.to_uppercase());
        }
        self.work(|link| Ok(OwnTable { name: link.qualified(&table), exists: link.probe(table)?.is_some() }))
    }
}
