//! Two machines on one checkpoint in a database. The owner is killed or frozen at a random moment, and a frozen one
//! wakes at another.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use piton_testkit::{Postgres, SqlServer, TestDatabase};
use tempfile::{NamedTempFile, TempDir};

use crate::chance::{Chance, amount};
use crate::world::REFUSED;

const ROWS: u64 = 1500;
/// Every step commits in another way: a marker, a flow's batches, and a container's transaction.
const PACKAGE: &str = r#"
variables: { i: 0, n: 0 }
connections: { db: "${DATABASE}" }
steps:
  - name: Thrice
    for: { init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1" }
    steps:
      - name: Load
        flow:
          - read: { csv: in.csv, types: { id: int } }
          - derive: { batch: "@i" }
          - count: n
          - write: { table: sales }
      - { name: Note, sql: "INSERT INTO notes VALUES (?, ?)", params: ["@i", "@n"] }
      - name: Together
        transaction: required
        steps:
          - { name: One, sql: "INSERT INTO notes VALUES (?, 1)", params: ["@i"] }
          - { name: Two, sql: "INSERT INTO notes VALUES (?, 2)", params: ["@i"] }
"#;

#[derive(Debug, Default)]
struct Counts {
    loads: usize,
    /// Of owners that had started a step.
    kills: usize,
    /// Frozen owners that woke to find their run taken.
    zombies: usize,
    resumes_inside_a_flow: usize,
}

struct Cluster<'a> {
    store: &'a TestDatabase,
    db: &'a TestDatabase,
    machines: [TempDir; 2],
    story: String,
    counts: Counts,
}

/// It is killed if its test ends first.
struct Process {
    child: Child,
    stderr: NamedTempFile,
}

impl Process {
    /// Or until it has said anything else, as it does before it gives way.
    fn wait_for_first_step(&self) {
        let began = Instant::now();
        while fs::read(&self.stderr).unwrap().is_empty() && began.elapsed() < Duration::from_secs(60) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn signal(&self, signal: i32) {
        // SAFETY: kill touches no memory, and the child has not been waited for, so its ID is still its own.
        assert_eq!(unsafe { libc::kill(self.child.id().cast_signed(), signal) }, 0);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Cluster<'_> {
    fn start(&self, machine: usize) -> Process {
        let (folder, stderr) = (self.machines[machine % 2].path(), NamedTempFile::new().unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_piton"));
        command.args(["run", "p.yaml", "--commit-every", "100", "--run-key", &self.counts.loads.to_string()]);
        command.current_dir(folder).env_clear().env("PITON_STATE_DIR", folder.join("state")).env("TMPDIR", folder);
        command.env("DATABASE", self.db.url()).env("PITON_CHECKPOINT", self.store.url()).env("PITON_LEASE", "1s");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&stderr).unwrap());
        Process { child: command.spawn().unwrap(), stderr }
    }

    /// Whether it succeeded. The only other way to end is to leave the run to another process.
    fn finish(&mut self, mut process: Process, role: &str) -> bool {
        let status = process.child.wait().unwrap();
        let said = fs::read_to_string(&process.stderr).unwrap();
        self.story += &format!("--- {role}, process {}: {status}\n{said}", process.child.id());
        let gave_way = said.contains("is held by") || said.contains("was taken over");
        let is_expected = status.code().is_none_or(|code| code == 0 || code == REFUSED && gave_way);
        assert!(is_expected, "{}", self.story);
        self.counts.kills += usize::from(status.code().is_none() && said.contains("started"));
        self.counts.zombies += usize::from(said.contains("was taken over"));
        self.counts.resumes_inside_a_flow += usize::from(said.contains("continues after the"));
        status.success()
    }

    fn run_to_the_end(&mut self, machine: usize) {
        let began = Instant::now();
        while !self.finish(self.start(machine), "finisher") {
            assert!(began.elapsed() < Duration::from_secs(60), "the run cannot be taken\n{}", self.story);
        }
    }

    fn load_with_faults(&mut self, chance: &mut Chance, full_run: Duration) {
        let pause = |chance: &mut Chance| thread::sleep(full_run * chance.within(0..450) as u32 / 1000);
        let faults = chance.within(1..4);
        let mut owner = self.start(0);
        for machine in 1..=faults {
            // Otherwise the fault may strike while it is taking over.
            if !chance.one_in(4) {
                owner.wait_for_first_step();
            }
            pause(chance);
            if chance.one_in(2) {
                owner.signal(libc::SIGKILL);
                self.finish(std::mem::replace(&mut owner, self.start(machine)), "killed");
                continue;
            }
            owner.signal(libc::SIGSTOP);
            // The rival mostly comes after the lease has run out, and sometimes just before.
            thread::sleep(Duration::from_millis(chance.pick(&[600, 1000, 1000, 1000])));
            let frozen = std::mem::replace(&mut owner, self.start(machine));
            match chance.one_in(4) {
                true => self.run_to_the_end(machine),
                false => pause(chance),
            }
            frozen.signal(libc::SIGCONT);
            self.finish(frozen, "frozen");
        }
        self.finish(owner, "last owner");
        self.run_to_the_end(faults);
    }

    fn check_and_empty(&mut self) {
        let sales = "SELECT batch, count(*), count(DISTINCT id), min(id), max(id) FROM sales GROUP BY batch ORDER BY 1";
        assert_eq!(self.db.lines(sales), [1, 2, 3].map(|i| format!("{i}|{ROWS}|{ROWS}|1|{ROWS}")), "{}", self.story);
        let notes = [1, 2, 3].map(|i| [1, 2, ROWS].map(|n| format!("{i}|{n}"))).concat();
        assert_eq!(self.db.lines("SELECT batch, n FROM notes ORDER BY 1, 2"), notes, "{}", self.story);
        assert_eq!(
            [self.db.count("piton_commits"), self.store.count("piton_checkpoint_lines")],
            [0, 0],
            "{}",
            self.story
        );
        self.db.execute("TRUNCATE TABLE sales; TRUNCATE TABLE notes");
        self.story.clear();
        self.counts.loads += 1;
    }
}

fn install(folder: &Path) {
    fs::write(folder.join("p.yaml"), PACKAGE).unwrap();
    fs::write(folder.join("in.csv"), (1..=ROWS).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n"))).unwrap();
}

fn expect_each_row_once(store: &TestDatabase, db: &TestDatabase) {
    let name = thread::current().name().unwrap_or_default().to_owned();
    let mut chance = Chance::new(&name);
    db.create("CREATE TABLE sales (id bigint, batch bigint); CREATE TABLE notes (batch bigint, n bigint)");
    let machines = [(); 2].map(|()| TempDir::new().unwrap());
    machines.iter().for_each(|machine| install(machine.path()));
    let mut cluster = Cluster { store, db, machines, story: String::new(), counts: Counts::default() };
    let wanted = amount(if db.is_sql_server() { 1 } else { 3 }, 100);
    let mut full_run = Duration::ZERO;
    while cluster.counts.kills.min(cluster.counts.zombies) < wanted || cluster.counts.resumes_inside_a_flow == 0 {
        assert!(cluster.counts.loads < 10 * wanted + 20, "the faults miss the run: {:?}", cluster.counts);
        // The machine's speed changes as other tests come and go.
        if cluster.counts.loads.is_multiple_of(5) {
            let began = Instant::now();
            cluster.run_to_the_end(0);
            full_run = began.elapsed();
        } else {
            cluster.load_with_faults(&mut chance, full_run);
        }
        cluster.check_and_empty();
    }
    println!("{name}: {:?}", cluster.counts);
}

#[test]
fn with_the_destination_in_the_checkpoints_database() {
    let database = Postgres::database();
    expect_each_row_once(&database, &database);
}

#[test]
fn with_the_destination_in_another_database() {
    expect_each_row_once(&Postgres::database(), &Postgres::database());
}

#[test]
fn on_sql_server() {
    if let Some(database) = SqlServer::database() {
        expect_each_row_once(&database, &database);
    }
}
