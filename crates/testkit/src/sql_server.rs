//! Databases on the SQL Server that `PITON_TEST_SQLSERVER` names, as a `sqlserver://` URL with a SQL login.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

use percent_encoding::percent_decode_str;
use tiberius::{AuthMethod, ColumnData, Config};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_util::compat::{Compat, TokioAsyncWriteCompatExt};
use url::Url;

use crate::TestDatabase;
use crate::database::{Backend, Row};

static SERVER: LazyLock<Option<Url>> = LazyLock::new(|| {
    let url = std::env::var("PITON_TEST_SQLSERVER").ok().filter(|url| !url.is_empty());
    if url.is_none() {
        // The test harness would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "skipped: the tests on SQL Server, since PITON_TEST_SQLSERVER is not set");
    }
    url.map(|url| url.parse().expect("PITON_TEST_SQLSERVER is sqlserver://USER:PASSWORD@HOST:PORT"))
});

/// SQL Server lets only one session at a time create or drop a database.
static ADMINISTRATOR: LazyLock<Mutex<Client>> = LazyLock::new(|| Mutex::new(Client::connect("master")));

fn server() -> &'static Url {
    SERVER.as_ref().expect("PITON_TEST_SQLSERVER is set")
}

fn administer(sql: &str) -> Result<Vec<Row>, String> {
    ADMINISTRATOR.lock().expect("no earlier query panicked").rows(sql)
}

/// Another process may be creating a database, or the server may not have noticed that a test's sessions have ended.
fn insist(sql: &str) -> Result<Vec<Row>, String> {
    (0..5).fold(administer(sql), |outcome, _| {
        outcome.or_else(|_| {
            std::thread::sleep(std::time::Duration::from_millis(100));
            administer(sql)
        })
    })
}

pub struct SqlServer;

impl SqlServer {
    /// Says, once, that the tests are skipped if it is not.
    pub fn is_named() -> bool {
        SERVER.is_some()
    }

    pub fn database() -> Option<TestDatabase> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let mut url = SERVER.clone()?;
        let name = format!("piton_test_{}_{}", std::process::id(), NEXT.fetch_add(1, Ordering::SeqCst));
        administer(&format!("DROP DATABASE IF EXISTS {name}")).expect("no such database in use");
        insist(&format!("CREATE DATABASE {name}")).expect("a new database");
        // The tests look at tables while a transaction has them locked. Babelfish is always so, and refuses this.
        let _ = administer(&format!("ALTER DATABASE {name} SET READ_COMMITTED_SNAPSHOT ON"));
        url.set_path(&name);
        let client = Mutex::new(Client::connect(&name));
        Some(TestDatabase { url: url.into(), backend: Backend::SqlServer(Box::new(Database { name, client })) })
    }

    pub fn address() -> (String, u16) {
        (server().host_str().expect("a host").to_owned(), server().port().unwrap_or(1433))
    }

    /// The user and the password.
    pub fn login() -> [String; 2] {
        [server().username(), server().password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned())
    }

    /// Without TLS, for a proxy on loopback.
    pub(crate) fn plain_url(port: u16, database: &str) -> String {
        let (user, password) = (server().username(), server().password().unwrap_or_default());
        format!("sqlserver://{user}:{password}@127.0.0.1:{port}/{database}?encrypt=disable")
    }
}

pub(crate) fn with_own_types(sql: &str) -> String {
    [(" text", " nvarchar(max)"), (" boolean", " bit"), (" timestamp", " datetime2")]
        .iter()
        .fold(sql.to_owned(), |sql, (standard, own)| sql.replace(standard, own))
}

pub(crate) struct Database {
    pub name: String,
    client: Mutex<Client>,
}

impl Database {
    pub fn rows(&self, sql: &str) -> Result<Vec<Row>, String> {
        self.client.lock().expect("no earlier query panicked").rows(sql)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Ok(client) = self.client.get_mut() else { return };
        let _ = client.rows("USE master");
        let _ = insist(&format!("DROP DATABASE {}", self.name));
    }
}

struct Client {
    runtime: Runtime,
    client: tiberius::Client<Compat<TcpStream>>,
}

impl Client {
    fn connect(database: &str) -> Self {
        let ([user, password], mut config) = (SqlServer::login(), Config::new());
        config.authentication(AuthMethod::sql_server(user, password));
        config.database(database);
        config.trust_cert();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
        let stream = runtime.block_on(TcpStream::connect(SqlServer::address())).expect("SQL Server listens");
        stream.set_nodelay(true).expect("a socket");
        let client = runtime.block_on(tiberius::Client::connect(config, stream.compat_write())).expect("a login");
        Self { runtime, client }
    }

    fn rows(&mut self, sql: &str) -> Result<Vec<Row>, String> {
        let rows = self.runtime.block_on(async { self.client.simple_query(sql).await?.into_first_result().await });
        Ok(rows
            .map_err(|error| error.to_string())?
            .into_iter()
            .map(|row| row.into_iter().map(text).collect())
            .collect())
    }
}

/// Dates and times have no readable form here: let the server compare or convert them.
fn text(data: ColumnData) -> Option<String> {
    Some(match data {
        ColumnData::Bit(flag) => u8::from(flag?).to_string(),
        ColumnData::U8(int) => int?.to_string(),
        ColumnData::I16(int) => int?.to_string(),
        ColumnData::I32(int) => int?.to_string(),
        ColumnData::I64(int) => int?.to_string(),
        ColumnData::F32(float) => float?.to_string(),
        ColumnData::F64(float) => float?.to_string(),
        ColumnData::Numeric(number) if number?.scale() == 0 => number?.value().to_string(),
        ColumnData::Numeric(number) => number?.to_string(),
        ColumnData::String(text) => text?.into_owned(),
        ColumnData::Xml(xml) => xml?.to_string(),
        ColumnData::Guid(guid) => guid?.to_string(),
        ColumnData::Binary(bytes) => bytes?.iter().fold("\\x".to_owned(), |hex, byte| hex + &format!("{byte:02x}")),
        ColumnData::Date(date) => format!("{:?}", date?),
        ColumnData::Time(time) => format!("{:?}", time?),
        ColumnData::DateTime(moment) => format!("{:?}", moment?),
        ColumnData::SmallDateTime(moment) => format!("{:?}", moment?),
        ColumnData::DateTime2(moment) => format!("{:?}", moment?),
        ColumnData::DateTimeOffset(moment) => format!("{:?}", moment?),
    })
}
