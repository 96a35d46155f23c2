//! One way to set up and inspect either database, through drivers that share no code with piton's.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::types::ValueRef;
use tempfile::TempDir;

use crate::Postgres;
use crate::postgres::Client;
use crate::{mariadb, sql_server};

/// An empty database that one test has to itself.
pub struct TestDatabase {
    pub(crate) url: String,
    pub(crate) backend: Backend,
}

pub(crate) enum Backend {
    Sqlite { path: PathBuf, _folder: Option<TempDir> },
    Postgres { name: String, client: Box<Mutex<Client>> },
    SqlServer(Box<sql_server::Database>),
    MariaDb { name: String },
}

pub type Row = Vec<Option<String>>;

/// A fresh database of each kind, for a test to loop over.
pub fn databases() -> [TestDatabase; 2] {
    [Sqlite::database(), Postgres::database()]
}

pub struct Sqlite;

impl Sqlite {
    /// A file in a folder of its own, made by whoever uses it first.
    pub fn database() -> TestDatabase {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let path = folder.path().join("test.db");
        TestDatabase {
            url: format!("sqlite:{}", path.display()),
            backend: Backend::Sqlite { path, _folder: Some(folder) },
        }
    }

    /// A file that the test has placed itself.
    pub fn at(path: impl AsRef<Path>) -> TestDatabase {
        let path = path.as_ref().to_owned();
        TestDatabase { url: format!("sqlite:{}", path.display()), backend: Backend::Sqlite { path, _folder: None } }
    }
}

impl TestDatabase {
    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.backend, Backend::Postgres { .. })
    }

    pub fn is_sql_server(&self) -> bool {
        matches!(self.backend, Backend::SqlServer(_))
    }

    pub fn is_mariadb(&self) -> bool {
        matches!(self.backend, Backend::MariaDb { .. })
    }

    /// Whether piton reaches it through ODBC.
    pub fn is_odbc(&self) -> bool {
        self.url.starts_with("odbc:")
    }

    /// A server that stands in for SQL Server, and lacks some of it.
    pub fn is_babelfish(&self) -> bool {
        self.is_sql_server() && self.lines("SELECT @@VERSION")[0].contains("Babelfish")
    }

    /// The one of two spellings that this database takes.
    pub fn pick<T>(&self, standard: T, for_sql_server: T) -> T {
        if self.is_sql_server() { for_sql_server } else { standard }
    }

    /// Creates tables whose columns have the standard names of types.
    #[track_caller]
    pub fn create(&self, sql: &str) {
        if self.is_mariadb() {
            return self.execute(&sql.replace(" timestamp", " datetime").replace(" real", " float"));
        }
        self.execute(&self.pick(sql.to_owned(), sql_server::with_own_types(sql)));
    }

    /// The path of a SQLite file, or the name of a server's database.
    pub fn name(&self) -> String {
        match &self.backend {
            Backend::Sqlite { path, .. } => path.display().to_string(),
            Backend::Postgres { name, .. } | Backend::MariaDb { name } => name.clone(),
            Backend::SqlServer(database) => database.name.clone(),
        }
    }

    /// Runs one or more statements.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        let outcome = match &self.backend {
            Backend::Sqlite { path, .. } => {
                open(path).and_then(|file| file.execute_batch(sql)).map_err(|error| error.to_string())
            }
            _ => self.try_rows(sql).map(drop),
        };
        if let Err(error) = outcome {
            panic!("{sql}\nfailed on {}: {error}", self.name());
        }
    }

    /// The rows of one query, as text. Bytes are `\x` and hexadecimal on both databases.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Row> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql}\nfailed on {}: {error}", self.name()),
        }
    }

    pub fn try_rows(&self, sql: &str) -> Result<Vec<Row>, String> {
        match &self.backend {
            Backend::Sqlite { path, .. } => sqlite_rows(path, sql).map_err(|error| error.to_string()),
            Backend::Postgres { client, .. } => client.lock().expect("no earlier query panicked").rows(sql),
            Backend::SqlServer(database) => database.rows(sql),
            Backend::MariaDb { name } => mariadb::rows(name, sql),
        }
    }

    /// Each row as its values joined by `|`, with `NULL` for null.
    #[track_caller]
    pub fn lines(&self, sql: &str) -> Vec<String> {
        let line = |row: &Row| row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|");
        self.rows(sql).iter().map(line).collect()
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> u64 {
        self.lines(&format!("SELECT count(*) FROM {table}"))[0].parse().expect("a count is a number")
    }

    pub fn has_table(&self, table: &str) -> bool {
        let catalog = match self.backend {
            Backend::Sqlite { .. } => "sqlite_master WHERE name",
            Backend::Postgres { .. } => "pg_tables WHERE tablename",
            Backend::SqlServer(_) => "INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME",
            Backend::MariaDb { .. } => "information_schema.tables WHERE table_schema = DATABASE() AND table_name",
        };
        self.count(&format!("{catalog} = '{table}'")) > 0
    }
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let file = Connection::open(path)?;
    file.busy_timeout(Duration::from_secs(60))?;
    Ok(file)
}

fn sqlite_rows(path: &Path, sql: &str) -> rusqlite::Result<Vec<Row>> {
    let text = |value: ValueRef| match value {
        ValueRef::Null => None,
        ValueRef::Integer(int) => Some(int.to_string()),
        ValueRef::Real(float) => Some(float.to_string()),
        ValueRef::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(blob) => Some(blob.iter().fold("\\x".to_owned(), |hex, byte| hex + &format!("{byte:02x}"))),
    };
    let file = open(path)?;
    let mut query = file.prepare(sql)?;
    let width = query.column_count();
    query.query_map([], |row| (0..width).map(|index| row.get_ref(index).map(text)).collect())?.collect()
}
