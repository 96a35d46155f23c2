//! `SIGKILL` from outside at random moments of a load, with real syncs.

use std::thread;
use std::time::Instant;

use crate::chance::{Chance, amount};
use crate::scenarios::{self, Known};
use crate::world::{Attempt, Engine, KILLED, NOT_FOUND, World};

const ROWS: usize = 40_000;

fn expect_resumes(known: Known, engine: Engine) {
    let mut chance = Chance::new(thread::current().name().unwrap_or_default());
    let uninterrupted = World::new(&known.scenario, engine);
    let began = Instant::now();
    let attempt = Attempt::from(uninterrupted.command("run").output().unwrap());
    let full_run = began.elapsed();
    assert_eq!((attempt.status, attempt.rows_read()), (0, ROWS), "{}", attempt.stderr);
    let reference = uninterrupted.results();
    known.verify(&reference);

    let (wanted, mut kills, mut resumed_midway) = (amount(15, 400), 0, false);
    while kills < wanted || !resumed_midway {
        assert!(kills < wanted + 200, "no load was ever resumed midway");
        let mut world = World::new(&known.scenario, engine);
        let mut verb = "run";
        // The limit grows, so that even a slow machine gets to the end.
        for limit in (200..).step_by(25) {
            let delay = full_run * chance.within(0..limit) as u32 / 1000;
            let mut child = world.command(verb).spawn().unwrap();
            thread::sleep(delay);
            child.kill().unwrap();
            let attempt = Attempt::from(child.wait_with_output().unwrap());
            world.note(format_args!("{verb}, killed after {delay:?}"), &attempt);
            world.expect(&attempt, &[0, KILLED, NOT_FOUND]);
            resumed_midway |= (1..ROWS).contains(&attempt.rows_read());
            kills += usize::from(attempt.status == KILLED);
            verb = if attempt.status == NOT_FOUND { "run" } else { "resume" };
            if attempt.status == 0 {
                break;
            }
        }
        world.expect_results(&reference);
    }
    println!("{kills} kills");
}

#[test]
fn into_sqlite() {
    expect_resumes(scenarios::into_table(ROWS), Engine::Sqlite);
}

#[test]
fn into_postgres() {
    expect_resumes(scenarios::into_table(ROWS), Engine::Postgres);
}

#[test]
fn into_a_file() {
    expect_resumes(scenarios::into_file(ROWS), Engine::Sqlite);
}
