//! A project, together with what an uninterrupted run leaves in a twin of it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;

use crate::support::dtsx::{Xml, task, xml};
use crate::support::{Outcome, Project};

/// Passes, unless the test has asked for one failure or one kill of piton at the place that its argument names.
const GATE: &str = r#"
place=$(basename "$1")
if [ -f "orders/fail-$place" ]; then rm "orders/fail-$place"; exit 1; fi
if [ -f "orders/kill-$place" ]; then rm "orders/kill-$place"; kill -9 $PPID; fi
"#;

pub type Start = fn() -> Project;
pub const SQLITE: Start = Project::new;
pub const POSTGRES: Start = Project::on_postgres;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Failure,
    Kill,
}

pub const MISHAPS: [Mishap; 2] = [Mishap::Failure, Mishap::Kill];

/// Each table's rows, sorted, and each file's lines.
type Contents = BTreeMap<String, Vec<String>>;

pub struct Story {
    pub project: Project,
    package: &'static str,
    expected: Contents,
}

impl Story {
    /// `text` is the YAML after the connection `db`, in which `GATE(place)` makes a step a gate.
    pub fn yaml(start: Start, text: &str, prepare: impl Fn(&Project)) -> Self {
        Story::new(start, "p.yaml", &yaml(text), prepare)
    }

    pub fn dtsx(start: Start, package: &Xml, prepare: impl Fn(&Project)) -> Self {
        Story::new(start, "p.dtsx", package, prepare)
    }

    pub fn new(start: Start, package: &'static str, text: &dyn Display, prepare: impl Fn(&Project)) -> Self {
        let [twin, project] = [(); 2].map(|()| {
            let project = start();
            project.write(package, text);
            project.write("gate", GATE);
            project.db.execute("CREATE TABLE t (v text); CREATE TABLE stage (v text); CREATE TABLE trace (v text)");
            prepare(&project);
            project
        });
        twin.piton(&format!("run {package}")).succeeds();
        Story { project, package, expected: contents(&twin, false) }
    }

    pub fn arrange(&self, mishap: Mishap, place: &str) {
        self.write(&format!("orders/{}-{place}", if mishap == Mishap::Kill { "kill" } else { "fail" }), "");
    }

    /// Types `piton VERB PACKAGE OPTIONS`.
    #[track_caller]
    pub fn typed(&self, line: &str) -> Outcome {
        let (verb, options) = line.split_once(' ').unwrap_or((line, ""));
        self.piton(&format!("{verb} {} {options}", self.package))
    }

    #[track_caller]
    pub fn stops(&self, line: &str, mishap: Mishap, place: &str) -> Outcome {
        self.arrange(mishap, place);
        let outcome = self.typed(line);
        assert!(self.list("orders").is_empty(), "the gate {place} was not reached\n{outcome}");
        assert!(outcome.code == (mishap == Mishap::Failure).then_some(1), "expected a {mishap:?}\n{outcome}");
        outcome
    }

    #[track_caller]
    pub fn fails_at(&self, place: &str) -> Outcome {
        self.stops("run", Mishap::Failure, place)
    }

    /// Kills a run that sleeps in PostgreSQL for as long as `trace` has this value.
    pub fn kill_in_the_database(&self, value: &str) {
        self.db.execute(&format!("INSERT INTO trace VALUES ('{value}')"));
        let sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
        let earlier = self.db.lines(sleepers);
        let mut running = self.spawn(&format!("run {}", self.package));
        running.wait_until("it sleeps", |_| self.db.lines(sleepers).iter().any(|pid| !earlier.contains(pid)));
        running.kill();
        self.db.execute("DELETE FROM trace");
    }

    /// The command succeeds, and leaves what an uninterrupted run does.
    #[track_caller]
    pub fn completes(&self, line: &str) -> Outcome {
        self.is_complete(self.typed(line))
    }

    #[track_caller]
    pub fn is_complete(&self, outcome: Outcome) -> Outcome {
        let outcome = outcome.succeeds();
        let found = contents(self, false);
        for name in self.expected.keys().chain(found.keys()) {
            let (found, expected) = (found.get(name), self.expected.get(name));
            let head = |lines: Option<&Vec<String>>| lines.map(|all| (all.len(), all[..all.len().min(20)].to_vec()));
            assert!(found == expected, "{name}: expected {:?}, found {:?}\n{outcome}", head(expected), head(found));
        }
        outcome
    }

    /// The command exits with 7, offers a way on, and changes no table or file.
    #[track_caller]
    pub fn refuses(&self, line: &str) -> Outcome {
        let before = contents(self, true);
        let outcome = self.typed(line).refuses().says("Next: piton ");
        assert!(contents(self, true) == before, "the refusal changed something\n{outcome}");
        outcome
    }

    /// Runs, in a shell, the printed command that ends with `ending`.
    #[track_caller]
    pub fn follow(&self, outcome: &Outcome, ending: &str) -> Outcome {
        let command = offers(outcome).into_iter().find(|command| command.ends_with(ending));
        let command = command.unwrap_or_else(|| panic!("no command ends with `{ending}`\n{outcome}"));
        self.shell(&format!("{command} --json"))
    }

    #[track_caller]
    pub fn completes_by(&self, outcome: &Outcome, ending: &str) -> Outcome {
        self.is_complete(self.follow(outcome, ending))
    }

    pub fn values(&self, table: &str) -> Vec<String> {
        self.db.lines(&format!("SELECT v FROM {table} ORDER BY v"))
    }
}

impl Deref for Story {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

pub fn yaml(text: &str) -> String {
    let mut text = format!("connections:\n  db: {{url: 'sqlite:db.sqlite', retain: false}}\n{text}");
    while let Some(start) = text.find("GATE(") {
        let end = start + text[start..].find(')').unwrap();
        let gate = format!("run: [sh, gate, \"{}\"], repeatable: true", &text[start + 5..end]);
        text.replace_range(start..=end, &gate);
    }
    text
}

/// A gate whose place is its name, followed by the text of the expression `suffix`.
pub fn gate(name: &str, suffix: &str) -> Xml {
    task("Microsoft.ExecuteProcess", name, xml("ExecuteProcessData").set("Executable", "sh"))
        .property_expression("Arguments", &format!("\"gate {name}\" + {suffix}"))
}

pub fn offers(outcome: &Outcome) -> Vec<String> {
    let next = outcome.events("end").pop().map(|mut end| end["next"].take());
    next.and_then(|next| serde_json::from_value(next).ok()).unwrap_or_default()
}

pub fn nothing(_: &Project) {}

/// The table `trace` shows which handlers ran, and so differs after an interruption.
fn contents(project: &Project, with_trace: bool) -> Contents {
    let catalog = match project.db.is_postgres() {
        true => "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
        false => "SELECT name FROM sqlite_master WHERE type = 'table'",
    };
    let tables = project.db.lines(catalog).into_iter().filter(|table| with_trace || table != "trace");
    let tables = tables.map(|table| {
        let mut rows = project.db.lines(&format!("SELECT * FROM {table}"));
        rows.sort();
        (format!("table {table}"), rows)
    });
    let is_data = |file: &String| {
        ![".yaml", ".dtsx", ".sql", "db.sqlite", "checkpoint.xml"].iter().any(|part| file.contains(part))
    };
    let files = project.list("").into_iter().filter(is_data);
    let files = files.map(|file| (format!("file {file}"), project.read(&file).lines().map(str::to_owned).collect()));
    tables.filter(|(name, rows)| name != "table piton_commits" || !rows.is_empty()).chain(files).collect()
}
