//! Each kind of fault at each durable operation of each small package.

use crate::chance::{Chance, amount, is_soak};
use crate::scenarios::{self, Known};
use crate::world::{Attempt, Engine, FAILED, Fault, KILLED, Results, World};

const CRASHES: [&str; 3] = ["kill-before", "kill-after", "power-loss"];
/// A resume has settled what the crash left within about this many operations.
const RECOVERY_OPERATIONS: usize = 30;

struct Trials {
    known: Known,
    engine: Engine,
    reference: Results,
    operations: Vec<String>,
    chance: Chance,
    count: usize,
}

impl Drop for Trials {
    fn drop(&mut self) {
        println!("{} trials among {} operations", self.count, self.operations.len());
    }
}

impl Trials {
    fn new(known: Known, engine: Engine) -> Trials {
        let (reference, operations) = World::reference(&known.scenario, engine);
        known.verify(&reference);
        let chance = Chance::new(std::thread::current().name().unwrap_or_default());
        Trials { known, engine, reference, operations, chance, count: 0 }
    }

    /// The numbers of the operations that start with `prefix`, or a sample of them.
    fn points(&mut self, kind: &str, prefix: &str, quick: usize) -> Vec<usize> {
        let all = (1..=self.operations.len()).filter(|number| self.operations[number - 1].starts_with(prefix));
        // Most operations are SQLite's writes of single pages, which differ little. Only plain kills take them all.
        let (pages, others) = all.partition(|number| {
            let operation = &self.operations[number - 1];
            operation.starts_with("write") && operation.contains(".db")
        });
        let pages = self.chance.sample(pages, amount(1, if kind == "kill-after" { usize::MAX } else { 8 }));
        let others = self.chance.sample(others, amount(quick, usize::MAX));
        pages
            .into_iter()
            .chain(others)
            // The exit is where anything that was never synced shows.
            .chain(prefix.is_empty().then_some(self.operations.len()))
            .collect()
    }

    fn world(&mut self) -> World {
        self.count += 1;
        World::new(&self.known.scenario, self.engine)
    }

    fn expect_resume_after_crashes(&mut self, kind: &'static str, seeds: impl Fn(&mut Chance) -> usize, quick: usize) {
        let mut killed = 0;
        for at in self.points(kind, "", quick) {
            let mut world = self.world();
            let attempt = world.run(Some(Fault { kind, at, seed: seeds(&mut self.chance) }));
            // Threads make the number of operations vary a little.
            world.expect(&attempt, &[if attempt.struck.is_some() { KILLED } else { 0 }]);
            killed += usize::from(attempt.status == KILLED);
            world.expect_resume(&self.reference);
        }
        assert!(killed > 0);
    }

    fn expect_resume_after_errors(&mut self, kind: &'static str, prefix: &str, quick: usize) {
        let mut failed = 0;
        for at in self.points(kind, prefix, quick) {
            let mut world = self.world();
            let attempt = world.run(Some(Fault { kind, at, seed: 0 }));
            world.expect(&attempt, &[0, FAILED]);
            if attempt.status == FAILED {
                failed += 1;
                // The closing handler of a container that failed runs again with it, so its row is there twice by right.
                let has_ended = |path: &str, outcome: &str| {
                    attempt.events.iter().any(|event| event["path"] == path && event["outcome"] == outcome)
                };
                if has_ended("Stage", "failed") && has_ended("Stage\\OnPostExecute\\Closing", "succeeded") {
                    world.execute("DELETE FROM log WHERE rowid = (SELECT max(rowid) FROM log WHERE step = 'closing')");
                }
                world.expect_resume(&self.reference);
            } else if !(self.known.handles_any_error && reports_disk_error(&attempt)) {
                world.expect_results(&self.reference);
            }
        }
        assert!(failed > 0);
    }
}

fn reports_disk_error(attempt: &Attempt) -> bool {
    let mut errors = attempt.events.iter().filter(|event| event["event"] == "error");
    errors.any(|error| {
        ["os error", "disk"]
            .iter()
            .any(|words| error["message"].as_str().unwrap().replace("/disk/", "").contains(words))
    })
}

fn kill(mut trials: Trials) {
    trials.expect_resume_after_crashes("kill-before", |_| 0, 3);
    trials.expect_resume_after_crashes("kill-after", |_| 0, 8);
}

fn power_loss(mut trials: Trials) {
    trials.expect_resume_after_crashes("power-loss", |_| 0, 10);
    trials.expect_resume_after_crashes("power-loss", |chance| chance.within(1..1_000_000), 8);
}

fn full_disk(mut trials: Trials) {
    trials.expect_resume_after_errors("full-disk", "write", 6);
}

fn failed_sync(mut trials: Trials) {
    trials.expect_resume_after_errors("failed-sync", "sync", 6);
}

#[test]
fn rejected_rows_that_cannot_be_saved_keep_a_failure_from_becoming_final() {
    let mut trials = Trials::new(scenarios::loop_past_a_failed_load(), Engine::Sqlite);
    trials.expect_resume_after_errors("failed-sync", "sync work", usize::MAX);
}

fn crashes_during_resume(mut trials: Trials) {
    for first in trials.points("", "", 5) {
        let mut world = trials.world();
        let chance = &mut trials.chance;
        let attempt = world.run(Some(crash(chance, first)));
        world.expect(&attempt, &[KILLED, 0]);
        for _ in 0..2 {
            let at = chance.within(1..RECOVERY_OPERATIONS);
            let attempt = world.resume(Some(crash(chance, at)));
            world.expect(&attempt, &[KILLED, 0]);
        }
        world.expect_resume(&trials.reference);
    }
}

pub fn crash(chance: &mut Chance, at: usize) -> Fault {
    Fault { kind: chance.pick(&CRASHES), at, seed: chance.within(0..2) * chance.within(1..1_000_000) }
}

#[test]
fn a_torn_append_is_cut_off() {
    for known in [scenarios::appends_in_a_loop(), scenarios::file_in_a_transaction()] {
        let mut trials = Trials::new(known, Engine::Sqlite);
        let is_sync = |at: &usize| trials.operations[at - 1] == "sync work/out.csv";
        let syncs: Vec<_> = (1..=trials.operations.len()).filter(is_sync).collect();
        assert_eq!(syncs.len(), 2);
        for (at, seed) in syncs.into_iter().flat_map(|at| [1, 2, 3, 4, 942_431].map(|seed| (at, seed))) {
            let mut world = trials.world();
            let attempt = world.run(Some(Fault { kind: "power-loss", at, seed }));
            world.expect(&attempt, &[KILLED]);
            world.expect_resume(&trials.reference);
        }
    }
}

#[test]
fn with_the_checkpoint_in_a_database() {
    let scenarios: [fn() -> Known; 6] = [
        scenarios::parallel_branches,
        scenarios::file_loop,
        scenarios::child_package,
        scenarios::transaction,
        scenarios::long_journal,
        || scenarios::into_tables_and_file(10),
    ];
    for scenario in scenarios {
        let mut trials = Trials::new(scenario(), Engine::SqliteWithRemoteCheckpoint);
        trials.expect_resume_after_crashes("kill-after", |_| 0, 4);
        if is_soak() {
            crashes_during_resume(trials);
        }
    }
}

macro_rules! resumes {
    ($($name:ident: $known:expr, $engine:ident;)*) => {$(
        mod $name {
            use super::*;
            resumes!(@tests $known, $engine: kill power_loss full_disk failed_sync crashes_during_resume);
        }
    )*};
    (@tests $known:expr, $engine:ident: $($test:ident)*) => {$(
        #[test]
        fn $test() {
            if !Engine::$engine.is_missing() {
                super::$test(Trials::new($known, Engine::$engine));
            }
        }
    )*};
}

resumes! {
    sql_chain: scenarios::sql_chain(), Sqlite;
    parallel_branches: scenarios::parallel_branches(), Sqlite;
    for_loop: scenarios::for_loop(), Sqlite;
    recordset_loop: scenarios::recordset_loop(), Sqlite;
    file_loop: scenarios::file_loop(), Sqlite;
    file_tasks: scenarios::file_tasks(), Sqlite;
    child_package: scenarios::child_package(), Sqlite;
    transaction: scenarios::transaction(), Sqlite;
    handlers: scenarios::handlers(), Sqlite;
    retries: scenarios::retries(), Sqlite;
    dtsx: scenarios::dtsx(true), Sqlite;
    into_table: scenarios::into_table(10), Sqlite;
    into_file: scenarios::into_file(10), Sqlite;
    into_appended_file: scenarios::into_appended_file(), Sqlite;
    into_tables_and_file: scenarios::into_tables_and_file(10), Sqlite;
    with_day_first_dates: scenarios::with_day_first_dates(), Sqlite;
    with_rejects: scenarios::with_rejects(), Sqlite;
    loop_past_a_failed_load: scenarios::loop_past_a_failed_load(), Sqlite;
    union_of_files: scenarios::union_of_files(), Sqlite;
    gathered_rows: scenarios::gathered_rows(), Sqlite;
    from_keyed_query: scenarios::from_keyed_query(), Sqlite;
    into_two_databases: scenarios::into_two_databases(), Sqlite;
    appends_in_a_loop: scenarios::appends_in_a_loop(), Sqlite;
    into_table_and_recordset: scenarios::into_table_and_recordset(), Sqlite;
    row_by_row: scenarios::row_by_row(), Sqlite;
    cache_in_memory: scenarios::cache("variable: rows"), Sqlite;
    cache_in_a_file: scenarios::cache("raw: cache.raw"), Sqlite;
    parquet_and_raw_files: scenarios::through_parquet_and_raw_files(), Sqlite;
    workbook: scenarios::through_a_workbook(), Sqlite;
    file_in_a_transaction: scenarios::file_in_a_transaction(), Sqlite;
    temporary_table: scenarios::temporary_table(), Sqlite;
    long_journal: scenarios::long_journal(), Sqlite;
    commands_beside_a_table: scenarios::commands_beside_a_table(), Sqlite;
    upsert: scenarios::upsert(), Sqlite;
    replacement: scenarios::replacement(), Sqlite;
    lookup_by_key: scenarios::lookup_by_key(), Sqlite;
    dimension: scenarios::dimension(), Sqlite;
    journal_sql_chain: scenarios::sql_chain(), SqliteWithJournal;
    journal_into_table: scenarios::into_table(10), SqliteWithJournal;
    postgres_sql_chain: scenarios::sql_chain(), Postgres;
    postgres_transaction: scenarios::transaction(), Postgres;
    postgres_tables_and_file: scenarios::into_tables_and_file(10), Postgres;
    postgres_commands: scenarios::commands_beside_a_table(), Postgres;
    odbc_sql_chain: scenarios::sql_chain(), MariaDb;
    odbc_transaction: scenarios::transaction(), MariaDb;
    odbc_keyed_query: scenarios::from_keyed_query(), MariaDb;
    sql_server_sql_chain: scenarios::sql_chain(), SqlServer;
    sql_server_transaction: scenarios::transaction(), SqlServer;
    sql_server_tables_and_file: scenarios::into_tables_and_file(10), SqlServer;
    sql_server_file_loop: scenarios::file_loop(), SqlServer;
    sql_server_keyed_query: scenarios::from_keyed_query(), SqlServer;
}
