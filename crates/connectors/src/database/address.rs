//! Which database a connection's value names.

use std::fmt;
use std::path::{Path, PathBuf};

use piton_model::Diagnostic;
use piton_system::Cancel;

#[cfg(feature = "odbc")]
use super::odbc::{self, Odbc};
use super::postgres::{Config, Postgres};
use super::sqlite::Sqlite;
use super::sqlserver::{self, SqlServer};
use super::{Database, DbError, Dialect};
use crate::connection_string::{Pair, after_scheme, pairs, refuse_key};

#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    place: Place,
    identity: String,
}

#[derive(Clone, PartialEq, Eq)]
enum Place {
    Sqlite(PathBuf),
    Postgres(Box<Config>),
    SqlServer(Box<sqlserver::Config>),
    #[cfg(feature = "odbc")]
    Odbc(odbc::Config),
}

const KINDS: &str = "point it at `sqlite:FILE`, `postgres://USER@HOST/DATABASE`, `sqlserver://USER@HOST/DATABASE` \
    or `odbc:DSN=NAME`, with --connection NAME=VALUE";

/// Parts of the names of its providers and drivers.
const SQL_SERVER: &[&str] = &["sqlncli", "sqloledb", "msoledbsql", "sql server", "sql native client"];

impl Address {
    /// `properties` replace parts of the value, by their SSIS names. Relative paths start at `base`.
    pub fn parse(value: &str, properties: &[(String, String)], base: &Path) -> Result<Address, Diagnostic> {
        let value = value.trim();
        let (scheme, rest) = value.split_once(':').unwrap_or_default();
        let place = match scheme.to_ascii_lowercase().as_str() {
            "sqlite" => Place::Sqlite(sqlite_path(rest.strip_prefix("//").unwrap_or(rest), base)?),
            "postgres" | "postgresql" if rest.starts_with("//") => {
                Place::Postgres(Box::new(Config::from_url(&rest[2..], properties, base)?))
            }
            "sqlserver" | "mssql" if rest.starts_with("//") => {
                Place::SqlServer(Box::new(sqlserver::Config::from_url(&rest[2..], properties, base)?))
            }
            "odbc" => through_odbc(rest, properties)?,
            "sqlserver" | "mssql" => return Err(Diagnostic::new("the SQL Server URL lacks its `//`").help(KINDS)),
            _ if after_scheme(value).is_some() || !value.contains('=') => {
                // In a mistyped URL there is no telling which part is the password.
                let shown = if value.contains(':') { format!("{scheme}:...") } else { value.to_owned() };
                return Err(Diagnostic::new(format!("`{shown}` does not name a database that piton knows")).help(KINDS));
            }
            _ => Self::from_list(value, properties, base)?,
        };
        Ok(Address { identity: Self::identity_of(&place), place })
    }

    fn from_list(list: &str, properties: &[(String, String)], base: &Path) -> Result<Place, Diagnostic> {
        // OLE DB's bridge to ODBC keeps the driver's own string in one value.
        let flatten = |pair: Pair| if pair.key == "extendedproperties" { pairs(&pair.value) } else { vec![pair] };
        let pairs = &pairs(list).into_iter().flat_map(flatten).collect::<Vec<_>>()[..];
        let get = |keys: &[&str]| {
            pairs.iter().rev().find(|pair| keys.contains(&pair.key.as_str())).map(|pair| pair.value.as_str())
        };
        let provider = get(&["driver"]).or(get(&["provider"]));
        let provider =
            provider.or(properties.iter().find(|(name, _)| name == "Provider").map(|(_, class)| class.as_str()));
        let names =
            |words: &[&str]| provider.is_some_and(|name| words.iter().any(|word| name.to_lowercase().contains(word)));
        let file = get(&["datasource", "database"]).unwrap_or_default();
        let is_sqlite_file =
            [".db", ".db3", ".sqlite", ".sqlite3"].iter().any(|end| file.to_lowercase().ends_with(end));
        if names(&["sqlite"])
            || provider.is_none() && is_sqlite_file && get(&["initialcatalog", "server", "host"]).is_none()
        {
            const HARMLESS: &str = "cache cachesize database datasource defaulttimeout timeout version";
            (0..pairs.len()).try_for_each(|index| refuse_key(pairs, index, HARMLESS))?;
            Ok(Place::Sqlite(sqlite_path(file, base)?))
        } else if names(&["postgres", "pgnp", "npgsql"]) || provider.is_none() && get(&["host"]).is_some() {
            Ok(Place::Postgres(Box::new(Config::from_pairs(pairs, properties, base)?)))
        } else if get(&["dsn", "filedsn"]).is_some()
            || names(&["msdasql"])
            || get(&["driver"]).is_some() && !names(SQL_SERVER)
        {
            through_odbc(list, properties)
        } else if let Some(other) = provider.filter(|_| !names(SQL_SERVER)) {
            Err(Diagnostic::new(format!("the connection needs the provider {other}, which piton does not have")).help(
                "the database's ODBC driver runs it: replace the connection with \
                 --connection 'NAME=odbc:DSN=SOURCE;UID=USER;PWD=PASSWORD'",
            ))
        } else {
            Ok(Place::SqlServer(Box::new(sqlserver::Config::from_pairs(pairs, provider, properties, base)?)))
        }
    }

    /// Names the database without its login, the same however the value was spelled.
    pub fn identity(&self) -> String {
        self.identity.clone()
    }

    fn identity_of(place: &Place) -> String {
        match place {
            Place::Sqlite(path) => {
                let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
                let real = path.canonicalize().ok().or_else(in_real_folder);
                format!("sqlite:{}", real.as_ref().unwrap_or(path).display())
            }
            Place::Postgres(config) => config.identity(),
            Place::SqlServer(config) => config.identity(),
            #[cfg(feature = "odbc")]
            Place::Odbc(config) => config.identity(),
        }
    }

    /// What the connection has in place of a login that piton can use.
    pub fn unusable_login(&self) -> Option<&str> {
        match &self.place {
            Place::SqlServer(config) => config.unusable_login(),
            _ => None,
        }
    }

    /// Whether [`Database::begin_parallel_load`] can succeed.
    pub fn loads_in_parallel(&self) -> bool {
        matches!(self.place, Place::Postgres(_))
    }

    /// Whether connecting would create the database.
    pub fn is_missing_file(&self) -> bool {
        matches!(&self.place, Place::Sqlite(path) if !path.exists())
    }

    /// What must appear in no message or file.
    pub fn secrets(&self) -> Vec<String> {
        match &self.place {
            Place::Sqlite(_) => Vec::new(),
            Place::Postgres(config) => config.secrets(),
            Place::SqlServer(config) => config.secrets(),
            #[cfg(feature = "odbc")]
            Place::Odbc(config) => config.secrets(),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match self.place {
            Place::Sqlite(_) => Dialect::Sqlite,
            Place::Postgres(_) => Dialect::Postgres,
            Place::SqlServer(_) => Dialect::SqlServer,
            #[cfg(feature = "odbc")]
            Place::Odbc(_) => Dialect::Odbc(crate::sql::Family::Standard),
        }
    }

    /// As [`Self::connect`], but refuses a pooler that would lend the session to others.
    pub fn connect_unshared(&self, cancel: &Cancel) -> Result<Box<dyn Database>, DbError> {
        match &self.place {
            Place::Postgres(config) => Ok(Box::new(Postgres::connect_unshared(config, cancel)?)),
            _ => self.connect(cancel),
        }
    }

    /// `cancel` stops the connecting only. For statements there is [`Database::interrupter`].
    pub fn connect(&self, cancel: &Cancel) -> Result<Box<dyn Database>, DbError> {
        Ok(match &self.place {
            Place::Sqlite(path) => Box::new(Sqlite::open(path, cancel)?),
            Place::Postgres(config) => Box::new(Postgres::connect(config, cancel)?),
            Place::SqlServer(config) => Box::new(SqlServer::connect(config, cancel)?),
            #[cfg(feature = "odbc")]
            Place::Odbc(config) => Box::new(Odbc::connect(config, cancel)?),
        })
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.identity())
    }
}

#[cfg(feature = "odbc")]
fn through_odbc(list: &str, properties: &[(String, String)]) -> Result<Place, Diagnostic> {
    odbc::Config::parse(list, properties).map(Place::Odbc)
}

#[cfg(not(feature = "odbc"))]
fn through_odbc(_list: &str, _properties: &[(String, String)]) -> Result<Place, Diagnostic> {
    Err(Diagnostic::new("the connection is to an ODBC data source, and this piton was built without ODBC").help(
        "install unixODBC's development files, and build piton with `cargo install --path crates/piton --features odbc`",
    ))
}

fn sqlite_path(file: &str, base: &Path) -> Result<PathBuf, Diagnostic> {
    let is_windows_path = matches!(file.as_bytes(), [_, b':', b'\\' | b'/', ..] | [b'\\', b'\\', ..]);
    let problem = match file {
        "" => "the SQLite connection names no file".to_owned(),
        ":memory:" => "a SQLite database in memory would lose its rows between steps".to_owned(),
        _ if file.contains('?') => "a SQLite connection takes no options after `?`".to_owned(),
        _ if is_windows_path && !cfg!(windows) => format!("the SQLite file `{file}` has a Windows path"),
        _ => {
            let path = base.join(file);
            return Ok(std::path::absolute(&path).unwrap_or(path));
        }
    };
    Err(Diagnostic::new(problem).help("name a file, as in `sqlite:warehouse.db`"))
}
