//! A folder with two databases, and a host that stands in for the engine.

use std::collections::HashMap;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, Local};
use parking_lot::Mutex;
use piton_connectors::database::{Address, Rows, Session};
use piton_connectors::markers::MarkerTable;
use piton_expr::{Batch, Locale, Scope, Value, VariableName};
use piton_flow::{Finished, Host, Progress, Report, Restart, StopKind, Stopped};
use piton_model::{Diagnostic, Flow, Location, Setting, StepKind, Task};
use piton_system::Cancel;
use piton_testkit::{Postgres, TestDatabase};
use tempfile::TempDir;

/// The connection `db` is SQLite or PostgreSQL, and `other` is always SQLite.
pub struct World {
    folder: TempDir,
    pub url: String,
    pub postgres: Option<TestDatabase>,
}

pub fn on_both(test: impl Fn(World)) {
    test(World::sqlite());
    test(World::postgres());
}

impl World {
    pub fn sqlite() -> World {
        World { folder: TempDir::new().unwrap(), url: "sqlite:main.db".into(), postgres: None }
    }

    pub fn postgres() -> World {
        let database = Postgres::database();
        World { url: database.url().to_string(), postgres: Some(database), ..World::sqlite() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|_| "no file".into())
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = self.read(name);
        assert!(text.contains(from));
        self.write(name, text.replacen(from, to, 1));
    }

    /// Writes `in.csv`, whose `id` runs from 1 and whose `kind` is the last digit of that.
    pub fn numbers(&self, rows: usize) {
        let lines: String = (1..=rows).map(|id| format!("{id},{},name {id}\n", id % 10)).collect();
        self.write("in.csv", format!("id,kind,name\n{lines}"));
    }

    pub fn temporary_files(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        paths
            .filter(|path| path.extension().is_some_and(|ending| ending.to_string_lossy().starts_with("piton")))
            .collect()
    }

    fn address(&self, connection: &str) -> Address {
        let url = if connection == "other" { "sqlite:other.db" } else { &self.url };
        Address::parse(url, &[], self.folder.path()).unwrap()
    }

    pub fn connect(&self, connection: &str, cancel: &Cancel) -> Session {
        Arc::new(Mutex::new(self.address(connection).connect(cancel).unwrap()))
    }

    /// Each row of the result, with `|` between its values.
    pub fn sql_on(&self, connection: &str, sql: &str) -> Vec<String> {
        rows_of(&self.connect(connection, &Cancel::default()), sql)
    }

    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.sql_on("db", sql)
    }

    /// The number of rows, and of distinct ids.
    pub fn tally(&self, table: &str) -> String {
        self.sql(&format!("SELECT count(*), count(DISTINCT id) FROM {table}")).remove(0)
    }

    /// `items` are the lines of a flow's list. `DB` stands for `connection: db`.
    pub fn job(&self, items: &str) -> Job<'_> {
        let items: String = items.lines().map(|line| format!("      {line}\n")).collect();
        let head = "name: test\nvariables: { a: 0, b: 0, limit: 3, set: { type: object } }\n";
        let connections = "connections: { db: 'sqlite:main.db', other: 'sqlite:other.db' }\n";
        let steps = format!("steps:\n  - name: Load\n    flow:\n{}", items.replace("DB", "connection: db"));
        self.write("package.yaml", format!("{head}{connections}{steps}"));
        let package = piton_formats::load(&self.path("package.yaml"), &Default::default(), &[]).unwrap();
        let StepKind::Container { body, .. } = package.root.kind else { panic!("the root is a container") };
        let StepKind::Task(task) = &body.steps[0].kind else { panic!("the step is a task") };
        let Task::Flow(flow) = &**task else { panic!("the task is a flow") };
        let restart = Restart {
            checkpoint: "test".into(),
            step: "load".into(),
            run: "run 0".into(),
            asked: true,
            ..Restart::default()
        };
        Job {
            world: self,
            flow: flow.clone(),
            variables: Variables(vec![("limit".into(), 3.into())]),
            recordsets: HashMap::new(),
            restart,
            retained: None,
            cancel: None,
            reports: Vec::new(),
            saves: 0,
        }
    }
}

pub fn rows_of(session: &Session, sql: &str) -> Vec<String> {
    let batch = session.lock().execute(sql, &[], Rows::All).unwrap().unwrap_or_default();
    let row = |row| batch.columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.rows).map(row).collect()
}

pub struct Job<'a> {
    world: &'a World,
    pub flow: Flow,
    pub variables: Variables,
    pub recordsets: HashMap<String, Arc<Batch>>,
    /// There are markers if checkpoints are asked for.
    pub restart: Restart,
    /// The session of `db`, if it outlasts the flow.
    pub retained: Option<Session>,
    /// For the next attempt, if the test is to cancel it.
    pub cancel: Option<Cancel>,
    /// Of the last attempt.
    pub reports: Vec<Report>,
    pub saves: usize,
}

/// What happens at the chosen call of `save` or `report`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    SaveFails,
    Cancel,
    /// The flow unwinds without tidying up, before or after the call has had its effect.
    KillBefore,
    KillAfter,
}

impl Job<'_> {
    pub fn every(mut self, rows: u64) -> Self {
        self.restart.commit_every = Some(rows);
        self
    }

    pub fn unasked(mut self) -> Self {
        self.restart.asked = false;
        self
    }

    /// None if it was killed.
    pub fn attempt(&mut self, mishap: Option<(Mishap, When)>) -> Option<Result<Finished, Stopped>> {
        let sessions = Mutex::new(self.retained.iter().map(|session| ("db".to_owned(), session.clone())).collect());
        let cancel = self.cancel.take().unwrap_or_default();
        let host = TestHost { job: self, sessions, cancel, mishap, log: Mutex::default() };
        let outcome =
            catch_unwind(AssertUnwindSafe(|| piton_flow::run(&self.flow, Locale::EN_US, &self.restart, &host)));
        let log = host.log.into_inner();
        (self.reports, self.saves, self.restart.interrupted) = (log.reports, log.saves, true);
        if let Some(saved) = log.saved {
            self.restart.saved = Some(serde_json::from_str(&saved).unwrap());
        }
        outcome.map_err(|panic| assert!(panic.is::<Mishap>(), "the flow panicked")).ok()
    }

    pub fn succeed(&mut self) -> Finished {
        self.attempt(None).unwrap().unwrap()
    }

    /// Returns the message, and the help after it.
    #[track_caller]
    pub fn stop(&mut self, kind: StopKind) -> String {
        let stopped = self.attempt(None).unwrap().expect_err("the flow should have stopped");
        assert_eq!(stopped.kind, kind, "{stopped:?}");
        format!("{} // {}", stopped.diagnostic.message, stopped.diagnostic.help.unwrap_or_default())
    }

    #[track_caller]
    pub fn fail(&mut self) -> String {
        self.stop(StopKind::Failed)
    }

    #[track_caller]
    pub fn refuse(&mut self) -> String {
        self.stop(StopKind::Refused)
    }

    /// Kills it once it has read so many rows, before any commit that is due there.
    pub fn kill_at_row(&mut self, rows: u64) {
        assert!(self.attempt(Some((Mishap::KillBefore, When::Row(rows)))).is_none(), "the flow ended before the kill");
    }

    /// Begins a new run, as after `--fresh`.
    pub fn start_over(&mut self) {
        self.restart.run.push('0');
        self.restart.abandoned = self.restart.saved.take().into_iter().collect();
    }

    pub fn warnings(&self) -> String {
        let warnings = self.reports.iter().filter_map(|report| match report {
            Report::Warning(warning) => Some(warning.as_str()),
            _ => None,
        });
        warnings.collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// Calls of `save` and `report` together, from 1.
    Call(usize),
    Save(usize),
    Row(u64),
}

#[derive(Default)]
struct Log {
    reports: Vec<Report>,
    saves: usize,
    saved: Option<String>,
}

struct TestHost<'a> {
    job: &'a Job<'a>,
    sessions: Mutex<HashMap<String, Session>>,
    cancel: Cancel,
    mishap: Option<(Mishap, When)>,
    log: Mutex<Log>,
}

impl TestHost<'_> {
    /// Runs `effect` unless the mishap comes first.
    fn call(&self, is_now: impl Fn(When, &Log) -> bool, effect: impl FnOnce(&mut Log)) -> Option<Mishap> {
        let mut log = self.log.lock();
        let call = When::Call(log.reports.len() + log.saves + 1);
        let mishap = self.mishap.filter(|&(_, when)| when == call || is_now(when, &log)).map(|(mishap, _)| mishap);
        if mishap != Some(Mishap::KillBefore) {
            effect(&mut log);
        }
        match mishap {
            Some(Mishap::Cancel) => self.cancel.cancel(),
            Some(kill @ (Mishap::KillBefore | Mishap::KillAfter)) => resume_unwind(Box::new(kill)),
            _ => {}
        }
        mishap
    }
}

/// The last of a name counts.
pub struct Variables(pub Vec<(String, Value)>);

impl Scope for Variables {
    fn variable(&self, name: &VariableName) -> Result<Value, String> {
        let found = self.0.iter().rfind(|(known, _)| *known == name.name);
        found.map(|(_, value)| value.clone()).ok_or_else(|| format!("there is no variable `{name}`"))
    }

    fn now(&self) -> DateTime<FixedOffset> {
        Local::now().fixed_offset()
    }

    fn locale(&self) -> Locale {
        Locale::EN_US
    }
}

impl Host for TestHost<'_> {
    fn scope(&self) -> &dyn Scope {
        &self.job.variables
    }

    fn text(&self, setting: &Setting<String>) -> Result<String, Diagnostic> {
        Ok(setting.fixed().unwrap().clone())
    }

    fn flag(&self, setting: &Setting<bool>) -> Result<bool, Diagnostic> {
        Ok(*setting.fixed().unwrap())
    }

    fn number(&self, setting: &Setting<i64>) -> Result<i64, Diagnostic> {
        Ok(*setting.fixed().unwrap())
    }

    fn path(&self, location: &Location) -> Result<PathBuf, Diagnostic> {
        let Location::Path(path) = location else { panic!("the tests use no file connection") };
        Ok(self.job.world.path(path.fixed().unwrap()))
    }

    fn recordset(&self, variable: &str) -> Result<Arc<Batch>, Diagnostic> {
        Ok(self.job.recordsets[variable].clone())
    }

    fn holds_secret(&self, rows: &Batch) -> bool {
        rows.names.iter().any(|name| name == "secret")
    }

    fn address(&self, connection: &str) -> Result<Address, Diagnostic> {
        Ok(self.job.world.address(connection))
    }

    fn session(&self, connection: &str) -> Result<Session, Diagnostic> {
        let mut sessions = self.sessions.lock();
        if !sessions.contains_key(connection) {
            sessions.insert(connection.to_owned(), self.extra_session(connection)?);
        }
        Ok(sessions[connection].clone())
    }

    fn retains(&self, connection: &str) -> bool {
        connection == "db" && self.job.retained.is_some()
    }

    fn extra_session(&self, connection: &str) -> Result<Session, Diagnostic> {
        Ok(Arc::new(Mutex::new(self.address(connection)?.connect(&self.cancel)?)))
    }

    fn markers(&self, connection: &str) -> Result<Option<MarkerTable>, Diagnostic> {
        let markers = self.job.restart.asked.then(|| MarkerTable::new(MarkerTable::DEFAULT_NAME));
        if let Some(markers) = &markers {
            markers.ensure(self.session(connection)?.lock().as_mut()).unwrap();
        }
        Ok(markers)
    }

    fn save(&self, progress: &Progress) -> Result<(), Diagnostic> {
        let before = self.log.lock().saved.clone();
        let store =
            |log: &mut Log| (log.saves, log.saved) = (log.saves + 1, Some(serde_json::to_string(progress).unwrap()));
        if self.call(|when, log| when == When::Save(log.saves + 1), store) == Some(Mishap::SaveFails) {
            self.log.lock().saved = before;
            return Err(Diagnostic::new("the checkpoint cannot be written"));
        }
        Ok(())
    }

    fn report(&self, report: Report) {
        let is_now =
            |when, _: &Log| matches!((when, &report), (When::Row(rows), Report::Rows { read, .. }) if *read >= rows);
        self.call(is_now, |log| log.reports.push(report.clone()));
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

pub fn counts(finished: &Finished) -> Vec<u64> {
    finished.counts.iter().map(|(_, count)| *count).collect()
}
