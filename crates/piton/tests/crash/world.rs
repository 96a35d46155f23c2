//! A package's folder and database, the binary that runs in them, and the oracle.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;
use std::{env, fmt, fs};

use piton_testkit::{CommitProxy, Loss, Odbc, Postgres, SqlServer, TestDatabase};
use rusqlite::types::Value;
use tempfile::TempDir;

pub const PACKAGE: &str = "package.yaml";
const SQLITE_FILE: &str = "data.db";
const EMPTY_POSTGRES: &str = "DROP SCHEMA public CASCADE; CREATE SCHEMA public";

pub const FAILED: i32 = 1;
pub const NOT_FOUND: i32 = 4;
pub const REFUSED: i32 = 7;
pub const KILLED: i32 = -libc::SIGKILL;

/// Emptying a database is much quicker than creating one.
static SPARE_DATABASES: Mutex<Vec<TestDatabase>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// With a write-ahead log, as piton creates it.
    Sqlite,
    SqliteWithJournal,
    /// With the checkpoint in PostgreSQL.
    SqliteWithRemoteCheckpoint,
    Postgres,
    SqlServer,
    /// Through ODBC.
    MariaDb,
}

impl Engine {
    /// Says so if the tests on it are skipped.
    pub fn is_missing(self) -> bool {
        self == Engine::SqlServer && !SqlServer::is_named()
            || self == Engine::MariaDb && !Odbc::is_tested(cfg!(feature = "odbc"))
    }

    /// A package with its SQL as this engine takes it.
    fn translate(self, package: &str) -> String {
        let with_output = |line: &str| match line.contains(" RETURNING value") {
            true => line.replace(" RETURNING value", "").replace(" VALUES", " OUTPUT inserted.value VALUES"),
            false => line.replace("sql: BEGIN ", "sql: BEGIN TRAN "),
        };
        if self == Engine::SqlServer {
            package.split_inclusive('\n').map(with_output).collect()
        } else if self == Engine::MariaDb {
            package.replace("AS bigint)", "AS signed)")
        } else {
            package.to_owned()
        }
    }
}

/// A package with what it needs. It reaches its database as `${DATABASE}`, and copies its variables into a table.
#[derive(Clone, Default)]
pub struct Scenario {
    /// The package comes first.
    pub files: Vec<(String, String)>,
    pub schema: String,
    /// For `run`; `resume` must inherit them.
    pub arguments: Vec<String>,
}

/// A fault as `piton-faults` names it, at the operation of that number.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: &'static str,
    pub at: usize,
    pub seed: usize,
}

pub struct Attempt {
    /// The exit code, or the negated signal.
    pub status: i32,
    pub events: Vec<serde_json::Value>,
    pub stderr: String,
    /// Such as `sync work/out.csv`.
    pub operations: Vec<String>,
    /// The operation at which the fault first struck.
    pub struck: Option<String>,
}

/// Each table's rows in sorted order, and each file's lines in their own.
#[derive(PartialEq, Default)]
pub struct Results(pub BTreeMap<String, Vec<String>>);

pub struct World {
    root: TempDir,
    server: Option<TestDatabase>,
    checkpoint: Option<TestDatabase>,
    package: String,
    arguments: Vec<String>,
    url: String,
    /// What has happened so far, for the message of a failed test.
    story: String,
}

impl World {
    pub fn new(scenario: &Scenario, engine: Engine) -> World {
        let spare = || SPARE_DATABASES.lock().unwrap().pop();
        let server = match engine {
            Engine::Sqlite | Engine::SqliteWithJournal | Engine::SqliteWithRemoteCheckpoint => None,
            Engine::Postgres => Some(spare().unwrap_or_else(Postgres::database)),
            Engine::MariaDb => Some(Odbc::mariadb()),
            Engine::SqlServer => Some(SqlServer::database().unwrap()),
        };
        let checkpoint =
            (engine == Engine::SqliteWithRemoteCheckpoint).then(|| spare().unwrap_or_else(Postgres::database));
        checkpoint.iter().for_each(|database| database.execute(EMPTY_POSTGRES));
        let url = server.as_ref().map_or(format!("sqlite:{SQLITE_FILE}"), |database| database.url());
        let root = TempDir::new().unwrap();
        let (package, arguments) = (scenario.files[0].0.clone(), scenario.arguments.clone());
        let world = World { root, server, checkpoint, package, arguments, url, story: String::new() };
        for (name, content) in &scenario.files {
            fs::create_dir_all(world.path(name).parent().unwrap()).unwrap();
            fs::write(world.path(name), engine.translate(content)).unwrap();
        }
        let preparation = match engine {
            Engine::Sqlite | Engine::SqliteWithRemoteCheckpoint => "PRAGMA journal_mode = WAL",
            Engine::SqliteWithJournal => "PRAGMA journal_mode = DELETE",
            Engine::Postgres => EMPTY_POSTGRES,
            Engine::MariaDb => "DO 0",
            Engine::SqlServer => "SET NOCOUNT ON",
        };
        world.execute(&format!("{preparation}; {}", scenario.schema));
        world
    }

    /// The results of an uninterrupted run, and its durable operations.
    pub fn reference(scenario: &Scenario, engine: Engine) -> (Results, Vec<String>) {
        let mut world = World::new(scenario, engine);
        let attempt = world.run(None);
        world.expect(&attempt, &[0]);
        assert!(!attempt.operations.is_empty(), "the fault library was not loaded: {}", attempt.stderr);
        (world.results(), attempt.operations)
    }

    pub fn connect_through_proxy(&mut self, nth: usize, loss: Loss) -> CommitProxy {
        let proxy = CommitProxy::start(self.server.as_ref().unwrap(), nth, loss);
        self.url = proxy.url();
        self.story += &format!("--- the proxy loses the {loss:?} of commit {nth}\n");
        proxy
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("disk/work").join(name)
    }

    pub fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_piton"));
        command.args([verb, &self.package, "--json"]).args(self.arguments.iter().filter(|_| verb == "run"));
        command.current_dir(self.path("")).env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("PITON_STATE_DIR", self.root.path().join("disk/state")).env("DATABASE", &self.url);
        if let Some(database) = &self.checkpoint {
            command.env("PITON_CHECKPOINT", database.url()).env("TMPDIR", self.root.path());
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&mut self, fault: Option<Fault>) -> Attempt {
        self.attempt("run", &[], fault)
    }

    /// Resumes, or starts again if the crash came before the run was recorded.
    pub fn resume(&mut self, fault: Option<Fault>) -> Attempt {
        let attempt = self.attempt("resume", &[], fault);
        if attempt.status == NOT_FOUND { self.run(fault) } else { attempt }
    }

    pub fn attempt(&mut self, verb: &str, arguments: &[&str], fault: Option<Fault>) -> Attempt {
        let log = self.root.path().join("operations");
        let mut command = self.command(verb);
        command.args(arguments).env("LD_PRELOAD", env::current_exe().unwrap().with_file_name("libpiton_faults.so"));
        // No restart rests on the history, whose writes would only multiply the places to crash at.
        command.env("PITON_HISTORY", "0");
        command.env("FAULTS_FOLDER", self.root.path().join("disk")).env("FAULTS_LOG", &log);
        command.envs(fault.map(|Fault { kind, at, seed }| ("FAULTS_PLAN", format!("{kind} {at} {seed}"))));
        let mut attempt = Attempt::from(command.output().unwrap());
        for line in fs::read_to_string(&log).unwrap_or_default().lines() {
            match line.split_once(' ') {
                Some((_, operation)) => attempt.operations.push(operation.to_owned()),
                None => attempt.struck = attempt.struck.or(attempt.operations.last().cloned()),
            }
        }
        self.note(format_args!("{verb} {arguments:?} with {fault:?}, striking at {:?}", attempt.struck), &attempt);
        attempt
    }

    /// What `status --json` says of the run.
    pub fn status(&self) -> serde_json::Value {
        Attempt::from(self.command("status").output().unwrap()).events.pop().unwrap_or_default()
    }

    pub fn note(&mut self, what: fmt::Arguments, attempt: &Attempt) {
        self.story += &format!("--- {what}: status {}\n{}", attempt.status, attempt.stderr);
    }

    #[track_caller]
    pub fn check(&self, holds: bool, complaint: impl fmt::Display) {
        assert!(holds, "{complaint}\n{}", self.story);
    }

    #[track_caller]
    pub fn expect(&self, attempt: &Attempt, statuses: &[i32]) {
        self.check(statuses.contains(&attempt.status), format_args!("expected a status of {statuses:?}"));
    }

    /// The run must resume, not refuse, and end as `reference` did.
    #[track_caller]
    pub fn expect_resume(&mut self, reference: &Results) -> Attempt {
        let attempt = self.resume(None);
        self.expect(&attempt, &[0]);
        self.expect_results(reference);
        attempt
    }

    #[track_caller]
    pub fn expect_results(&self, reference: &Results) {
        let results = self.results();
        if results != *reference {
            self.check(false, format_args!("the results differ:\n{}", results.difference_from(reference)));
        }
    }

    pub fn execute(&self, sql: &str) {
        match &self.server {
            Some(database) => database.create(sql),
            None => self.sqlite().execute_batch(sql).unwrap(),
        }
    }

    /// Each row's values, joined by `|`.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        if let Some(database) = &self.server {
            return database.lines(sql);
        }
        let connection = self.sqlite();
        let mut statement = connection.prepare(sql).unwrap();
        let columns = statement.column_count();
        let show = |value| match value {
            Value::Integer(number) => number.to_string(),
            Value::Text(text) => text,
            Value::Null => "NULL".into(),
            other => format!("{other:?}"),
        };
        let join =
            |row: &rusqlite::Row| Ok(Vec::from_iter((0..columns).map(|index| show(row.get_unwrap(index)))).join("|"));
        statement.query_map([], join).unwrap().map(Result::unwrap).collect()
    }

    /// Takes in the marker table and every stray file, since success must leave none behind without a warning.
    /// Only a lock file may outlast a kill.
    pub fn results(&self) -> Results {
        let mut results = Results::default();
        let tables = match &self.server {
            Some(database) if database.is_sql_server() => "SELECT name FROM sys.tables",
            Some(database) if database.is_mariadb() => "SHOW TABLES",
            Some(_) => "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
            None => "SELECT name FROM sqlite_master WHERE type = 'table'",
        };
        let was_warned = self.story.contains("has succeeded, but its commit markers stay");
        for table in self.rows(tables).into_iter().filter(|table| !was_warned || table != "piton_commits") {
            let mut rows = self.rows(&format!("SELECT * FROM {table}"));
            rows.sort_unstable();
            if !rows.is_empty() {
                results.0.insert(format!("table {table}"), rows);
            }
        }
        results.add_files(&self.path(""), "");
        results
    }

    fn sqlite(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(self.path(SQLITE_FILE)).unwrap();
        connection.pragma_update(None, "synchronous", "off").unwrap();
        connection
    }
}

impl Drop for World {
    fn drop(&mut self) {
        SPARE_DATABASES
            .lock()
            .unwrap()
            .extend(self.server.take_if(|server| server.is_postgres()).into_iter().chain(self.checkpoint.take()));
    }
}

impl From<Output> for Attempt {
    fn from(output: Output) -> Attempt {
        let lines = String::from_utf8_lossy(&output.stdout);
        Attempt {
            status: output.status.code().unwrap_or_else(|| -output.status.signal().unwrap()),
            // A kill may cut the last line.
            events: lines.lines().map_while(|line| serde_json::from_str(line).ok()).collect(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            operations: Vec::new(),
            struck: None,
        }
    }
}

impl Attempt {
    pub fn rows_read(&self) -> usize {
        self.events
            .iter()
            .filter(|event| event["event"] == "step")
            .filter_map(|event| event["rows_read"].as_u64())
            .sum::<u64>() as usize
    }
}

impl Results {
    pub fn lines(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn add_files(&mut self, folder: &Path, prefix: &str) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = format!("{prefix}{}", entry.file_name().display());
            if entry.path().is_dir() {
                self.0.insert(format!("{name}/"), Vec::new());
                self.add_files(&entry.path(), &format!("{name}/"));
            } else if !name.starts_with(SQLITE_FILE) && !name.ends_with(".lock") {
                let content = fs::read(entry.path()).unwrap();
                self.0.insert(name, String::from_utf8_lossy(&content).split_inclusive('\n').map(Into::into).collect());
            }
        }
    }

    fn difference_from(&self, reference: &Results) -> String {
        let mut names: Vec<_> = self.0.keys().chain(reference.0.keys()).collect();
        names.sort();
        names.dedup();
        let describe = |name: &String| match (self.0.get(name), reference.0.get(name)) {
            (Some(found), Some(expected)) if found == expected => String::new(),
            (Some(found), Some(expected)) => {
                let at = found.iter().zip(expected).take_while(|(found, expected)| found == expected).count();
                let (count, wanted) = (found.len(), expected.len());
                format!("{name} has {count} lines for {wanted}, and {:?} for {:?}\n", found.get(at), expected.get(at))
            }
            (Some(found), None) => format!("{name} is surplus, and starts with {:?}\n", found.first()),
            (None, _) => format!("{name} is missing\n"),
        };
        names.into_iter().map(describe).collect()
    }
}
