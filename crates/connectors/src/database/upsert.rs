//! Updating and inserting by key: rows go in bulk to a temporary table, and two statements take them from there.

use std::sync::Arc;

use piton_expr::{Column, DataType, Field, RowFault, Value};

use super::names::match_columns;
use super::rejects::{around_rejects, fitting_rows};
use super::{Database, DbError, Dialect, LoadOptions, Loader, Rows, TableColumn, quote_name};
use crate::sql::Family;

const MYSQL: Dialect = Dialect::Odbc(Family::MySql);
/// Before and after an `INSERT`, in which MySQL would otherwise replace an identity of 0 with the next number.
pub(super) const MYSQL_KEEPS_ZERO: [&str; 2] = [
    "SET @piton_mode = @@sql_mode, sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')",
    "SET sql_mode = @piton_mode",
];
const ORDINAL: &str = "piton_row";

/// Lives no longer than its session, nor past a rollback of the transaction that it was opened in.
pub struct Upsert {
    loader: Arc<dyn Loader>,
    /// The incoming columns that are stored.
    inputs: Vec<usize>,
    merge: String,
    drop: String,
    staged: i64,
}

/// The quoted names that the statements are made of.
struct Names {
    dialect: Dialect,
    table: String,
    staging: String,
    columns: Vec<Stored>,
}

struct Stored {
    name: String,
    is_key: bool,
    is_identity: bool,
}

impl Upsert {
    /// `keys` are places in `fields`. `number` tells the upserts of one session apart.
    pub fn open(
        db: &mut dyn Database,
        table: &str,
        (fields, keys): (&[Field], &[usize]),
        options: LoadOptions,
        number: usize,
    ) -> Result<Self, DbError> {
        let dialect = db.dialect();
        let stored = match_columns(table, &db.table_columns(table)?, fields, options)?;
        if let Some(&key) = keys.iter().find(|key| stored.iter().all(|(input, _)| input != *key)) {
            let message = format!("the database assigns `{}`, so it cannot be a key", fields[key].name);
            return Err(DbError::rejected(message).help("leave out `keep_identity: false`"));
        }
        let describe = |(input, column): &(usize, TableColumn)| Stored {
            name: quote_name(&column.name, dialect),
            is_key: keys.contains(input),
            is_identity: column.identity,
        };
        let prefix = match dialect {
            Dialect::Sqlite => "temp.",
            Dialect::Postgres | MYSQL => "",
            Dialect::SqlServer => "#",
            Dialect::Odbc(_) => {
                return Err(DbError::rejected("rows cannot be written by `key` to this kind of database")
                    .help("use `execute` with the database's own statement for that"));
            }
        };
        let staging = format!("{prefix}piton_upsert_{number}");
        let names =
            Names { dialect, table: db.table_name(table)?, staging, columns: stored.iter().map(describe).collect() };
        let drop = names.drop();
        let create = names.create(db)?;
        db.execute(&drop, &[], Rows::None)?;
        db.execute(&create, &[], Rows::None)?;
        let inputs: Vec<_> = stored.iter().map(|(input, _)| *input).collect();
        let mut staged: Vec<_> = inputs.iter().map(|&input| fields[input].clone()).collect();
        staged.push(Field { name: ORDINAL.into(), data_type: DataType::I8 });
        let loader = db.loader(&names.staging, &staged, LoadOptions::default())?;
        Ok(Self { loader, inputs, merge: names.merge(), drop, staged: 0 })
    }

    fn numbered(&self, columns: &[Column], rows: usize) -> Vec<Column> {
        let ordinals: Vec<_> = (self.staged..).take(rows).map(Value::from).collect();
        let stored = self.inputs.iter().map(|&input| columns[input].clone());
        stored.chain([Column::from_values(DataType::I8, &ordinals)]).collect()
    }

    /// Puts rows aside until [`Self::merge`].
    pub fn stage(&mut self, db: &mut dyn Database, columns: &[Column], rows: usize) -> Result<(), DbError> {
        let encoded = self.loader.encode(&self.numbered(columns, rows), rows);
        let encoded = encoded.map_err(|(_, fault)| DbError::about_data(fault.message).at_row(fault.row))?;
        self.staged += rows as i64;
        db.load(&*self.loader, encoded).and_then(|()| db.flush())
    }

    /// Of the rows with one key, the last gives the values.
    pub fn merge(&mut self, db: &mut dyn Database) -> Result<(), DbError> {
        match std::mem::take(&mut self.staged) {
            0 => Ok(()),
            _ => db.execute(&self.merge, &[], Rows::None).map(drop),
        }
    }

    /// Stores the rows that fit and that the database accepts, and names each of the others.
    pub fn store_each(
        &mut self,
        db: &mut dyn Database,
        columns: &[Column],
        rows: usize,
    ) -> Result<Vec<RowFault>, DbError> {
        self.merge(db)?;
        let misfits = self.loader.faults(&self.numbered(columns, rows), rows);
        fitting_rows(misfits, columns, rows, |columns, rows| {
            around_rejects(db, rows, |db, rows| {
                let columns: Vec<_> = columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
                self.stage(db, &columns, rows.len()).and_then(|()| self.merge(db))
            })
        })
    }

    pub fn close(self, db: &mut dyn Database) -> Result<(), DbError> {
        db.execute(&self.drop, &[], Rows::None).map(drop)
    }
}

/// Deletes every row inside the open transaction, so that others read the old rows until it commits.
pub fn empty_table(db: &mut dyn Database, table: &str) -> Result<(), DbError> {
    let table = db.table_name(table)?;
    let sql = format!("{}DELETE FROM {table}", lock_out_writers(&table, db.dialect()));
    db.execute(&sql, &[], Rows::None).map(drop)
}

/// Two sessions that each missed the other's uncommitted rows would both insert them.
fn lock_out_writers(table: &str, dialect: Dialect) -> String {
    if dialect == Dialect::Postgres {
        format!("LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE; ")
    } else {
        String::new()
    }
}

fn list<'a>(columns: impl Iterator<Item = &'a Stored>, separator: &str, item: impl Fn(&Stored) -> String) -> String {
    columns.map(item).collect::<Vec<_>>().join(separator)
}

impl Names {
    fn drop(&self) -> String {
        let staging = &self.staging;
        match self.dialect {
            Dialect::SqlServer => format!("IF OBJECT_ID('tempdb..{staging}') IS NOT NULL DROP TABLE {staging}"),
            Dialect::Postgres => format!("DROP TABLE IF EXISTS pg_temp.{staging}"),
            MYSQL => format!("DROP TEMPORARY TABLE IF EXISTS {staging}"),
            _ => format!("DROP TABLE IF EXISTS {staging}"),
        }
    }

    /// With the table's types and collations, and none of its constraints.
    fn create(&self, db: &mut dyn Database) -> Result<String, DbError> {
        let Self { table, staging, .. } = self;
        let columns = list(self.columns.iter(), ", ", |column| format!("t.{}", column.name));
        // The outer join keeps SQL Server from copying IDENTITY and NOT NULL.
        let number = if self.dialect == MYSQL { "CAST(9000000000000000000 AS signed)" } else { "CAST(0 AS bigint)" };
        let select = format!("SELECT {columns}, {number} AS {ORDINAL}");
        let from = format!("FROM (SELECT 1 AS one) AS o LEFT JOIN {table} AS t ON 1 = 0 WHERE 1 = 0");
        Ok(match self.dialect {
            Dialect::SqlServer => format!("{select} INTO {staging} {from}"),
            Dialect::Postgres => format!("CREATE TEMP TABLE {staging} AS {select} {from}"),
            MYSQL => format!("CREATE TEMPORARY TABLE {staging} ENGINE = InnoDB AS {select} {from}"),
            _ => {
                let declared = self.columns.iter().map(|column| self.sqlite_declaration(db, column));
                let declared = declared.collect::<Result<Vec<_>, _>>()?.join(", ");
                format!("CREATE TABLE {staging} ({declared}, {ORDINAL} integer)")
            }
        })
    }

    /// SQLite copies neither a declared type nor a collation. It shows the latter only by comparing.
    fn sqlite_declaration(&self, db: &mut dyn Database, Stored { name, .. }: &Stored) -> Result<String, DbError> {
        let table = &self.table;
        let mut parts: Vec<_> =
            crate::sql::name_parts(table).unwrap_or_default().into_iter().map(Value::text).collect();
        parts.reverse();
        parts.resize(2, Value::null(DataType::STRING));
        parts.extend(crate::sql::name_parts(name).into_iter().flatten().map(Value::text));
        let sql = format!(
            "SELECT coalesce((SELECT type FROM pragma_table_xinfo(?, ?) WHERE name = ?), '') || \
             CASE WHEN v = 'A' THEN ' COLLATE NOCASE' WHEN v = 'a ' THEN ' COLLATE RTRIM' ELSE '' END \
             FROM (SELECT {name} AS v FROM {table} WHERE 0 UNION ALL SELECT 'a' LIMIT 1)"
        );
        let found = db.execute(&sql, &parts, Rows::First)?.map(|batch| batch.columns[0].value(0));
        Ok(format!("{name} {}", found.as_ref().and_then(Value::as_str).unwrap_or_default()))
    }

    /// One staged row for each key, as the table `s`.
    fn latest_rows(&self) -> String {
        let Self { dialect, staging, columns, .. } = self;
        let keys = list(columns.iter().filter(|column| column.is_key), ", ", |key| key.name.clone());
        // MySQL cannot name a temporary table twice in one statement.
        if *dialect == MYSQL {
            let by_key = format!("OVER (PARTITION BY {keys} ORDER BY r.{ORDINAL}");
            let picked = list(columns.iter(), ", ", |Stored { name, is_key, .. }| match is_key {
                true => format!("FIRST_VALUE(r.{name}) {by_key}) AS {name}"),
                false => name.clone(),
            });
            return format!(
                "(SELECT * FROM (SELECT {picked}, MIN(r.{ORDINAL}) {by_key}) AS {ORDINAL}, \
                 ROW_NUMBER() {by_key} DESC) AS piton_age FROM {staging} AS r) AS g WHERE piton_age = 1) AS s"
            );
        }
        // A new row takes the key as it was first spelled, just as when its repeat comes in a later batch.
        let picked =
            list(columns.iter(), ", ", |column| format!("{}.{}", if column.is_key { "f" } else { "l" }, column.name));
        format!(
            "(SELECT {picked}, f.{ORDINAL} FROM (SELECT MIN({ORDINAL}) AS piton_first, MAX({ORDINAL}) AS piton_last \
             FROM {staging} GROUP BY {keys}) AS g JOIN {staging} AS f ON f.{ORDINAL} = g.piton_first \
             JOIN {staging} AS l ON l.{ORDINAL} = g.piton_last) AS s"
        )
    }

    fn merge(&self) -> String {
        let Self { dialect, table, staging, columns } = self;
        let is_tsql = *dialect == Dialect::SqlServer;
        let keys = || columns.iter().filter(|column| column.is_key);
        let rows = self.latest_rows();
        let same = list(keys(), " AND ", |key| format!("t.{0} = s.{0}", key.name));
        let changed = columns.iter().filter(|column| !column.is_key && !column.is_identity);
        let target = if *dialect == MYSQL { "t." } else { "" };
        let update = match list(changed, ", ", |column| format!("{target}{0} = s.{0}", column.name)) {
            set if set.is_empty() => set,
            set if is_tsql => format!("UPDATE t SET {set} FROM {table} AS t JOIN {rows} ON {same}; "),
            set if *dialect == MYSQL => format!("UPDATE {table} AS t JOIN {rows} ON {same} SET {set}; "),
            set => format!("UPDATE {table} AS t SET {set} FROM {rows} WHERE {same}; "),
        };
        let insert = format!(
            "INSERT INTO {table} ({}) {}SELECT {} FROM {rows} LEFT JOIN {table} AS t {}ON {same} WHERE {} ORDER BY s.{ORDINAL}",
            list(columns.iter(), ", ", |column| column.name.clone()),
            if *dialect == Dialect::Postgres { "OVERRIDING SYSTEM VALUE " } else { "" },
            list(columns.iter(), ", ", |column| format!("s.{}", column.name)),
            if is_tsql { "WITH (UPDLOCK, HOLDLOCK) " } else { "" },
            list(keys().take(1), "", |key| format!("t.{} IS NULL", key.name)),
        );
        match dialect {
            Dialect::Postgres => {
                format!("{}ANALYZE {staging}; {update}{insert}; TRUNCATE {staging}", lock_out_writers(table, *dialect))
            }
            Dialect::SqlServer if columns.iter().any(|column| column.is_identity) => format!(
                "{update}SET IDENTITY_INSERT {table} ON; {insert}; SET IDENTITY_INSERT {table} OFF; DELETE FROM {staging}"
            ),
            &MYSQL if columns.iter().any(|column| column.is_identity) => {
                format!("{update}{}; {insert}; {}; DELETE FROM {staging}", MYSQL_KEEPS_ZERO[0], MYSQL_KEEPS_ZERO[1])
            }
            _ => format!("{update}{insert}; DELETE FROM {staging}"),
        }
    }
}
