//! A MariaDB server that lives as long as the test process, and its own command-line client.

use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::database::{Backend, Row};
use crate::{Postgres, TestDatabase};

/// Runs the server until its standard input closes, which happens however the test process ends. Its `sql_mode` is
/// empty, as on the old servers that cut values in silence.
const SUPERVISOR: &str = r#"
folder=$1 port=$2 password=$3 PATH=$PATH:/usr/sbin
trap 'cd /; rm -rf "$folder"' EXIT
cd "$folder" && mkdir data data/mysql || exit
set -- --no-defaults --user="$(id -un)" --datadir="$folder/data" --tmpdir="$folder" --innodb-log-file-size=16M \
    --innodb-flush-log-at-trx-commit=0 --debug-no-sync --character-set-server=utf8mb4
{ printf "USE mysql;\nSET @auth_root_socket = NULL;\n"; cat /usr/share/m*/m*_system_tables.sql /usr/share/m*/m*_system_tables_data.sql; } |
    mariadbd "$@" --bootstrap || exit
echo "GRANT ALL ON *.* TO piton@'127.0.0.1' IDENTIFIED BY '$password';" >start.sql
mariadbd "$@" --socket="$folder/socket" --bind-address=127.0.0.1 --port="$port" --skip-name-resolve --sql-mode= \
    --init-file="$folder/start.sql" &
read -r _
kill -KILL $!
wait
"#;

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    // Another process can take the port between its choice and the server's start.
    Server::start().or_else(|_| Server::start()).unwrap_or_else(|log| panic!("MariaDB did not start:\n{log}"))
});

struct Server {
    folder: PathBuf,
    port: u16,
    _supervisor: Child,
}

pub fn database() -> TestDatabase {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("maria_{}", COUNT.fetch_add(1, Ordering::Relaxed));
    rows("mysql", &format!("CREATE DATABASE {name}")).expect("a new database");
    TestDatabase { url: url(port(), &name), backend: Backend::MariaDb { name } }
}

pub fn port() -> u16 {
    SERVER.port
}

pub fn url(port: u16, database: &str) -> String {
    let password = Postgres::PASSWORD;
    format!("odbc:Driver={{MariaDB Unicode}};Server=127.0.0.1;Port={port};Database={database};UID=piton;PWD={password}")
}

/// The SQL is read as the standard has it: `"name"`, `||`, and no backslash escapes.
pub fn rows(database: &str, sql: &str) -> Result<Vec<Row>, String> {
    SERVER.rows(database, sql)
}

impl Server {
    fn start() -> Result<Self, String> {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a free port").port();
        let folder = tempfile::Builder::new().prefix("piton-maria-").tempdir().expect("a temporary folder").keep();
        let log = tempfile::NamedTempFile::new().expect("a log file");
        let output = || fs::File::options().append(true).open(log.path()).expect("the log opens");
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "sh"]).arg(&folder).args([&port.to_string(), Postgres::PASSWORD]);
        // Its own group keeps it alive to clean up after a signal to the tests' group.
        command.stdin(Stdio::piped()).stdout(output()).stderr(output()).process_group(0);
        let server = Self { folder, port, _supervisor: command.spawn().expect("sh starts") };
        let deadline = Instant::now() + Duration::from_secs(120);
        while server.rows("mysql", "SELECT 1").is_err() {
            let said = fs::read_to_string(log.path()).unwrap_or_default();
            if !server.folder.exists() || said.contains("Aborting") || Instant::now() > deadline {
                return Err(said);
            }
            thread::sleep(Duration::from_millis(50));
        }
        Ok(server)
    }

    fn rows(&self, database: &str, sql: &str) -> Result<Vec<Row>, String> {
        const MODE: &str = "--init-command=SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'";
        let mut command = Command::new("mariadb");
        command.args(["--no-defaults", "--skip-ssl", "-uroot", "-BN", "--default-character-set=utf8mb4", MODE]);
        command.arg("-S").arg(self.folder.join("socket")).arg(database);
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut client = spawned.expect("the tests through ODBC need MariaDB: see scripts/odbc-drivers");
        // A client that could not connect has closed its input, and says why below.
        let _ = client.stdin.take().expect("a pipe").write_all(sql.as_bytes());
        let output = client.wait_with_output().expect("the client ends");
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let row = |line: &str| line.split('\t').map(|field| (field != "NULL").then(|| unescape(field))).collect();
        Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\n').map(row).collect())
    }
}

fn unescape(field: &str) -> String {
    let parts = field.split("\\\\").map(|part| part.replace("\\t", "\t").replace("\\n", "\n").replace("\\0", "\0"));
    parts.collect::<Vec<_>>().join("\\")
}
