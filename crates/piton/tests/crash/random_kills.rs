//! `SIGKILL` from outside at random moments of a load, with real syncs.

use std::thread;
use std::time::Instant;

use crate::chance::{Chance, amount};
use crate::scenarios::{self, Known};
use crate::world::{Attempt, Engine, KILLED, NOT_FOUND, World};

#[derive(Debug, Default)]
struct Counts {
    loads: usize,
    kills: usize,
    /// After the flow had started, and before it had ended.
    kills_inside_the_flow: usize,
    /// Attempts that took up a half-committed flow.
    resumes_inside_the_flow: usize,
}

fn expect_resumes(scenario: fn(usize) -> Known, engine: Engine) {
    let rows = amount(10_000, 40_000);
    let known = scenario(rows);
    let name = thread::current().name().unwrap_or_default().to_owned();
    let mut chance = Chance::new(&name);
    let uninterrupted = World::new(&known.scenario, engine);
    let began = Instant::now();
    let attempt = Attempt::from(uninterrupted.command("run").output().unwrap());
    let mut full_run = began.elapsed();
    assert_eq!((attempt.status, attempt.rows_read()), (0, rows), "{}", attempt.stderr);
    let reference = uninterrupted.results();
    known.verify(&reference);

    let (wanted, mut counts) = (amount(10, 300), Counts::default());
    while counts.kills_inside_the_flow < wanted || counts.resumes_inside_the_flow == 0 {
        assert!(counts.loads < wanted + 100, "the kills miss the flow, or it never resumes midway: {counts:?}");
        let mut world = World::new(&known.scenario, engine);
        let mut verb = "run";
        // The limit grows, so that even a machine that has become slower gets to the end.
        for (turn, limit) in (200..).step_by(25).enumerate() {
            let delay = full_run * chance.within(0..limit) as u32 / 1000;
            let mut child = world.command(verb).spawn().unwrap();
            thread::sleep(delay);
            child.kill().unwrap();
            let attempt = Attempt::from(child.wait_with_output().unwrap());
            world.note(format_args!("{verb}, killed after {delay:?}"), &attempt);
            world.expect(&attempt, &[0, KILLED, NOT_FOUND]);
            counts.add(&attempt);
            verb = if attempt.status == NOT_FOUND { "run" } else { "resume" };
            if attempt.status == 0 {
                // The machine has become faster.
                full_run /= if turn < 2 { 2 } else { 1 };
                break;
            }
        }
        world.expect_results(&reference);
        counts.loads += 1;
    }
    println!("{name}: {counts:?}");
}

impl Counts {
    fn add(&mut self, attempt: &Attempt) {
        let has_said = |words| attempt.stderr.contains(words);
        let is_inside = has_said("started   Load") && !has_said("succeeded Load");
        self.kills += usize::from(attempt.status == KILLED);
        self.kills_inside_the_flow += usize::from(attempt.status == KILLED && is_inside);
        self.resumes_inside_the_flow += usize::from(has_said("continues after the"));
    }
}

#[test]
fn into_sqlite() {
    expect_resumes(scenarios::into_table, Engine::Sqlite);
}

#[test]
fn into_postgres() {
    expect_resumes(scenarios::into_table, Engine::Postgres);
}

#[test]
fn into_sql_server() {
    if !Engine::SqlServer.is_missing() {
        expect_resumes(scenarios::into_table, Engine::SqlServer);
    }
}

#[test]
fn into_mariadb() {
    if !Engine::MariaDb.is_missing() {
        expect_resumes(scenarios::into_table, Engine::MariaDb);
    }
}

#[test]
fn into_a_file() {
    expect_resumes(scenarios::into_file, Engine::Sqlite);
}

#[test]
fn into_tables_and_a_file() {
    expect_resumes(scenarios::into_tables_and_file, Engine::SqliteWithJournal);
}
