//! What ODBC leaves to each database.

use crate::database::upsert::MYSQL_KEEPS_ZERO;
use crate::database::{Dialect, Savepoint};
use crate::sql::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Db2,
    MySql,
    Oracle,
    Postgres,
    SqlServer,
    Sybase,
    Other,
}

impl Product {
    /// `name` is what the driver calls the database.
    pub fn named(name: &str) -> Self {
        const NAMES: &[(&str, Product)] = &[
            ("db2", Product::Db2),
            ("mysql", Product::MySql),
            ("mariadb", Product::MySql),
            ("oracle", Product::Oracle),
            ("postgres", Product::Postgres),
            ("microsoft sql server", Product::SqlServer),
            ("sql server", Product::Sybase),
            ("adaptive server", Product::Sybase),
            ("sybase", Product::Sybase),
            ("ase", Product::Sybase),
        ];
        let name = name.to_lowercase();
        NAMES.iter().find(|(start, _)| name.starts_with(start)).map_or(Product::Other, |(_, product)| *product)
    }

    pub fn dialect(self) -> Dialect {
        match self {
            Product::Postgres => Dialect::Postgres,
            Product::SqlServer => Dialect::SqlServer,
            Product::MySql => Dialect::Odbc(Family::MySql),
            Product::Sybase => Dialect::Odbc(Family::Sybase),
            Product::Db2 | Product::Oracle | Product::Other => Dialect::Odbc(Family::Standard),
        }
    }

    pub fn speaks_tsql(self) -> bool {
        matches!(self, Product::SqlServer | Product::Sybase)
    }

    /// What its driver must be told at the login. PostgreSQL's would set savepoints of its own, whose rollback takes
    /// piton's away, and could rewrite line ends.
    pub fn driver_settings(self) -> &'static [(&'static str, &'static str)] {
        if self == Product::Postgres { &[("Protocol", "7.4-0"), ("LFConversion", "0")] } else { &[] }
    }

    /// Turns off the database's own ways of cutting a value, or of losing a commit, in silence.
    pub fn setup(self) -> &'static [&'static str] {
        match self {
            Product::MySql => &["SET SESSION sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"],
            Product::Postgres => &[
                "SET extra_float_digits = 3",
                "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
            ],
            Product::SqlServer => &["SET TEXTSIZE 2147483647 SET ANSI_WARNINGS ON"],
            Product::Sybase => &["SET TEXTSIZE 2147483647 SET STRING_RTRUNCATION ON"],
            Product::Db2 | Product::Oracle | Product::Other => &[],
        }
    }

    /// A query for the schema or database in which a table without one is created.
    pub fn home_query(self) -> Option<&'static str> {
        match self {
            Product::Db2 => Some("SELECT CURRENT SCHEMA FROM SYSIBM.SYSDUMMY1"),
            Product::MySql => Some("SELECT DATABASE()"),
            Product::Oracle => Some("SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL"),
            Product::Postgres => Some("SELECT current_schema()"),
            Product::SqlServer | Product::Sybase => Some("SELECT DB_NAME()"),
            Product::Other => None,
        }
    }

    pub fn savepoint(self, action: Savepoint, name: &str) -> Vec<String> {
        let releases = !self.speaks_tsql() && self != Product::Oracle;
        let release = releases.then(|| format!("RELEASE SAVEPOINT {name}"));
        match action {
            // A driver may begin the transaction only with the first change.
            Savepoint::Set if self.speaks_tsql() => {
                vec![format!("IF @@TRANCOUNT = 0 SELECT 1 FROM sysobjects WHERE 1 = 0 SAVE TRANSACTION {name}")]
            }
            Savepoint::Set if self == Product::Db2 => vec![format!("SAVEPOINT {name} ON ROLLBACK RETAIN CURSORS")],
            Savepoint::Set => vec![format!("SAVEPOINT {name}")],
            Savepoint::Release => Vec::from_iter(release),
            Savepoint::RollBack if self.speaks_tsql() => vec![format!("ROLLBACK TRANSACTION {name}")],
            Savepoint::RollBack => [format!("ROLLBACK TO SAVEPOINT {name}")].into_iter().chain(release).collect(),
        }
    }

    /// Waits, inside a transaction, for every other that has changed the table.
    pub fn lock(self, table: &str) -> String {
        match self {
            Product::MySql => format!("SELECT COUNT(*) FROM {table} LOCK IN SHARE MODE"),
            Product::SqlServer => format!("SELECT COUNT(*) FROM {table} WITH (READCOMMITTEDLOCK)"),
            _ => format!("LOCK TABLE {table} IN SHARE MODE"),
        }
    }

    /// The statements before and after a load that fills an identity column.
    pub fn around_identities(self, table: &str) -> Option<[String; 2]> {
        match self {
            Product::MySql => Some(MYSQL_KEEPS_ZERO.map(str::to_owned)),
            _ => self.speaks_tsql().then(|| ["ON", "OFF"].map(|state| format!("SET IDENTITY_INSERT {table} {state}"))),
        }
    }

    /// A query that gives a row if a table, whose name is its parameter, has a trigger on `INSERT`.
    pub fn trigger_query(self) -> Option<&'static str> {
        match self {
            Product::MySql | Product::Postgres => Some(
                "SELECT 1 FROM information_schema.triggers \
                 WHERE event_object_table = ? AND event_manipulation = 'INSERT'",
            ),
            Product::Oracle => {
                Some("SELECT 1 FROM all_triggers WHERE table_name = ? AND triggering_event LIKE '%INSERT%'")
            }
            Product::SqlServer => Some("SELECT 1 FROM sys.triggers WHERE OBJECT_NAME(parent_id) = ?"),
            Product::Sybase => Some("SELECT 1 FROM sysobjects WHERE name = ? AND instrig <> 0"),
            Product::Db2 | Product::Other => None,
        }
    }
}
