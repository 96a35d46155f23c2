//! Work that leaves no commit marker. Trouble around it must be refused with nothing changed, and any other resumed.

use std::fs;

use piton_testkit::Loss;

use crate::scenarios::{self, Known};
use crate::world::{Engine, FAILED, Fault, KILLED, REFUSED, Results, World};

const DONE: &str = "--done";
const REPEAT: &str = "--repeat-interrupted";

/// The operator's look at whether the step of that name did its work.
type Look = fn(&World, &str) -> bool;

/// Resumes to the end, and gives the decision that it took.
fn resume_deciding(world: &mut World, reference: &Results, has_happened: Look) -> Option<&'static str> {
    let before = world.results();
    let attempt = world.resume(None);
    world.expect(&attempt, &[0, REFUSED]);
    let decision = (attempt.status == REFUSED).then(|| {
        world.expect_results(&before);
        world.check(attempt.stderr.contains(DONE) && attempt.stderr.contains("--from"), "no way on is named");
        let step = attempt.stderr.split('`').nth(1).unwrap();
        let decision = if has_happened(world, step) { DONE } else { REPEAT };
        let arguments = [decision, step];
        let attempt = world.attempt("resume", &arguments[..if decision == DONE { 2 } else { 1 }], None);
        world.expect(&attempt, &[0]);
        decision
    });
    world.expect_results(reference);
    decision
}

fn expect_decisions(known: Known, has_happened: Look) {
    let (reference, operations) = World::reference(&known.scenario, Engine::Sqlite);
    known.verify(&reference);
    let mut outcomes = Vec::new();
    for at in (1..=operations.len()).filter(|at| !operations[at - 1].contains(".db")) {
        let mut world = World::new(&known.scenario, Engine::Sqlite);
        let crashed = world.run(Some(Fault { kind: "power-loss", at, seed: 0 }));
        world.expect(&crashed, &[KILLED]);
        outcomes.push(resume_deciding(&mut world, &reference, has_happened));
    }
    assert!(outcomes.contains(&Some(DONE)) && outcomes.contains(&Some(REPEAT)), "{outcomes:?}");
    assert!(outcomes.iter().flatten().count() * 2 < outcomes.len(), "too many refusals: {outcomes:?}");
}

#[test]
fn a_program() {
    expect_decisions(scenarios::program(), |world, _| world.path("ran.txt").exists());
}

#[test]
fn a_dtsx_without_checkpoint_properties() {
    expect_decisions(scenarios::dtsx(false), |world, step| {
        let turn = format!("turn|{}", world.status()["variables"]["User::i"]);
        world.rows("SELECT * FROM log").contains(&if step == "Total" { "total|7".to_owned() } else { turn })
    });
}

fn has_committed(world: &World, step: &str) -> bool {
    world.check(step == "Commit", "only the COMMIT can be in doubt");
    !world.rows("SELECT * FROM log WHERE step = 'open'").is_empty()
}

#[test]
fn a_handwritten_transaction() {
    expect_decisions(scenarios::handwritten_transaction(), has_committed);
}

#[test]
fn a_handwritten_commit_that_gets_no_answer() {
    let known = scenarios::handwritten_transaction();
    let (reference, _) = World::reference(&known.scenario, Engine::Postgres);
    for (loss, decision) in [(Loss::Reply, DONE), (Loss::Request, REPEAT)] {
        let mut world = World::new(&known.scenario, Engine::Postgres);
        let _proxy = world.connect_through_proxy(2, loss);
        let attempt = world.run(None);
        world.expect(&attempt, &[FAILED]);
        let taken = resume_deciding(&mut world, &reference, has_committed);
        world.check(taken == Some(decision), format_args!("expected a refusal, and then {decision}"));
    }
}

#[test]
fn a_rollback_after_an_input_was_archived_is_refused_until_it_is_put_back() {
    let known = scenarios::file_loop_in_a_transaction();
    let (reference, operations) = World::reference(&known.scenario, Engine::Sqlite);
    known.verify(&reference);
    let mut refusals = 0;
    for at in (1..=operations.len()).filter(|at| !operations[at - 1].starts_with("write")) {
        let mut world = World::new(&known.scenario, Engine::Sqlite);
        world.run(Some(Fault { kind: "kill-after", at, seed: 0 }));
        let before = world.results();
        let archived = ["a.csv", "b.csv"].into_iter().filter(|name| world.path(&format!("archive/{name}")).exists());
        for name in archived.filter(|_| before.lines("table sales").is_empty()).collect::<Vec<_>>() {
            let attempt = world.resume(None);
            world.expect(&attempt, &[REFUSED]);
            world.check(attempt.stderr.contains(" back"), "no way on is named");
            fs::rename(world.path(&format!("archive/{name}")), world.path(&format!("inbox/{name}"))).unwrap();
            refusals += 1;
        }
        world.expect_resume(&reference);
    }
    assert!(refusals > 0);
}

#[test]
fn an_append_inside_a_handwritten_transaction_is_not_repeated_unasked() {
    let mut world = World::new(&scenarios::append_in_a_handwritten_transaction().scenario, Engine::Sqlite);
    world.execute("CREATE TRIGGER trouble BEFORE UPDATE ON log BEGIN SELECT RAISE(ABORT, 'trouble'); END");
    let attempt = world.run(None);
    world.expect(&attempt, &[FAILED]);
    world.execute("DROP TRIGGER trouble");
    let before = world.results();
    let attempt = world.resume(None);
    world.expect(&attempt, &[REFUSED]);
    world.check(attempt.stderr.contains("out.csv once more"), "the file is not named");
    world.expect_results(&before);
}
