//! A PostgreSQL server that lives as long as the test process.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{NoTls, SimpleQueryMessage};

use crate::TestDatabase;
use crate::database::{Backend, Row};

/// Sets up and runs the server until its standard input closes, which happens however the test process ends.
const SUPERVISOR: &str = r#"
bin=$1 folder=$2
trap 'cd /; rm -rf "$folder"' EXIT
cd "$folder" || exit
"$bin/initdb" -D data -U piton --pwfile=password -A trust -E UTF8 --no-locale -N || exit
cat settings >> data/postgresql.conf
cat logins > data/pg_hba.conf
"$bin/postgres" -D data &
read -r _
kill -QUIT $! 2>/dev/null
wait
"#;

/// A test that needs a kind of login other than SCRAM creates the role that is named for it here.
const LOGINS: &str = "local all all trust
hostssl all by_certificate 127.0.0.1/32 cert
host all by_md5 127.0.0.1/32 md5
host all by_clear_text 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
";

/// Runs the server when the tests run as root, which PostgreSQL refuses.
const NOBODY: u32 = 65534;

static SERVER: LazyLock<Postgres> = LazyLock::new(|| {
    // Another process can take the port between its choice and the server's start.
    Postgres::start().or_else(|_| Postgres::start()).unwrap_or_else(|log| panic!("PostgreSQL did not start:\n{log}"))
});

pub struct Postgres {
    folder: PathBuf,
    port: u16,
    supervisor: Child,
}

impl Postgres {
    /// A superuser.
    pub const USER: &str = "piton";
    pub const PASSWORD: &str = "s3cret-pw";

    /// A new database on the server, which the first call starts.
    pub fn database() -> TestDatabase {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let connect = |database| SERVER.connect(database).expect("the server takes connections");
        connect("postgres").rows(&format!("CREATE DATABASE {name} TEMPLATE template0")).expect("a new database");
        let client = Box::new(Mutex::new(connect(&name)));
        TestDatabase { url: Self::url(SERVER.port, &name), backend: Backend::Postgres { name, client } }
    }

    pub(crate) fn url(port: u16, database: &str) -> String {
        format!("postgres://{}:{}@127.0.0.1:{port}/{database}", Self::USER, Self::PASSWORD)
    }

    pub fn port() -> u16 {
        SERVER.port
    }

    /// The authority behind the server's certificate, which is for `localhost` and not for `127.0.0.1`.
    pub fn ca_file() -> PathBuf {
        SERVER.folder.join("ca.pem")
    }

    /// The certificate and key of the role `by_certificate`.
    pub fn client_files() -> [PathBuf; 2] {
        ["client.pem", "client.key"].map(|name| SERVER.folder.join(name))
    }

    /// Holds the server's socket, where no password is asked.
    pub fn socket_folder() -> PathBuf {
        SERVER.folder.clone()
    }

    fn start() -> Result<Self, String> {
        let programs = programs();
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
        let folder = tempfile::Builder::new().prefix("piton-pg-").tempdir().expect("a temporary folder").keep();
        let is_root = folder.metadata().expect("the folder exists").uid() == 0;
        write_files(&folder, port, is_root).expect("the server's files can be written");
        let log = tempfile::NamedTempFile::new().expect("a log file");
        let output = || File::options().append(true).open(log.path()).expect("the log opens");
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "sh"]).args([&programs, &folder]).current_dir("/").env("LC_ALL", "C");
        // Its own group keeps it alive to clean up after a signal to the tests' group.
        command.stdin(Stdio::piped()).stdout(output()).stderr(output()).process_group(0);
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        let mut server = Self { folder, port, supervisor: command.spawn().expect("sh starts") };
        let deadline = Instant::now() + Duration::from_secs(120);
        while server.connect("postgres").is_err() {
            let said = fs::read_to_string(log.path()).unwrap_or_default();
            let has_ended = server.supervisor.try_wait().is_ok_and(|status| status.is_some());
            if has_ended || said.contains("database system is shut down") || Instant::now() > deadline {
                return Err(said);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }

    fn connect(&self, database: &str) -> Result<Client, tokio_postgres::Error> {
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
        let mut config = tokio_postgres::Config::new();
        config.host_path(&self.folder).port(self.port).user(Self::USER).dbname(database);
        let (client, connection) = runtime.block_on(config.connect(NoTls))?;
        runtime.spawn(connection);
        Ok(Client { client, runtime })
    }
}

fn write_files(folder: &Path, port: u16, is_root: bool) -> Result<(), Box<dyn std::error::Error>> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "piton test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let certificate = CertificateParams::new(["localhost".to_owned()])?.signed_by(&key, &authority)?;
    let (mut client, client_key) = (CertificateParams::default(), KeyPair::generate()?);
    client.distinguished_name.push(DnType::CommonName, "by_certificate");
    let here = folder.display();
    let settings = format!(
        "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{here}'\n\
         ssl = on\nssl_ca_file = '{here}/ca.pem'\nssl_cert_file = '{here}/server.pem'\nssl_key_file = '{here}/server.key'\n\
         fsync = off\nmax_connections = 200\nshared_buffers = 32MB\ntimezone = UTC\n"
    );
    let files = [
        ("ca.pem", authority.pem()),
        ("server.pem", certificate.pem()),
        ("server.key", key.serialize_pem()),
        ("client.pem", client.signed_by(&client_key, &authority)?.pem()),
        ("client.key", client_key.serialize_pem()),
        ("logins", LOGINS.to_owned()),
        ("password", Postgres::PASSWORD.to_owned()),
        ("settings", settings),
    ];
    let owner = is_root.then_some(NOBODY);
    for (name, text) in files {
        let path = folder.join(name);
        fs::write(&path, text)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        chown(&path, owner, owner)?;
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    Ok(chown(folder, owner, owner)?)
}

/// The folder of the server's programs.
fn programs() -> PathBuf {
    let is_complete = |folder: &PathBuf| folder.join("initdb").is_file() && folder.join("postgres").is_file();
    if let Some(named) = env::var_os("PITON_TEST_PG_BIN").map(PathBuf::from) {
        assert!(is_complete(&named), "PITON_TEST_PG_BIN is {}, which lacks initdb or postgres", named.display());
        return named.canonicalize().expect("the folder exists");
    }
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let configured = Command::new("pg_config").arg("--bindir").output().ok();
    let configured = configured.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    let packaged =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|version| version.path().join("bin"));
    let found = on_path.into_iter().chain(configured).find(is_complete).or_else(|| packaged.filter(is_complete).max());
    found.expect("the tests need PostgreSQL's initdb and postgres: run scripts/test, or set PITON_TEST_PG_BIN")
}

pub(crate) struct Client {
    client: tokio_postgres::Client,
    runtime: Runtime,
}

impl Client {
    pub fn rows(&self, sql: &str) -> Result<Vec<Row>, String> {
        let explain =
            |error: tokio_postgres::Error| error.as_db_error().map_or_else(|| error.to_string(), ToString::to_string);
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect())
            }
            _ => None,
        };
        Ok(self.runtime.block_on(self.client.simple_query(sql)).map_err(explain)?.into_iter().filter_map(row).collect())
    }
}
