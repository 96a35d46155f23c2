//! Work that leaves no commit marker. A crash around it must be refused with nothing changed, and any other resumed.

use crate::scenarios::{self, Known};
use crate::world::{Attempt, Engine, Fault, KILLED, REFUSED, World};

/// `has_happened` is the operator's look at whether the step of that name did its work.
fn expect_decisions(known: Known, has_happened: impl Fn(&World, &str) -> bool) {
    let (reference, operations) = World::reference(&known.scenario, Engine::Sqlite);
    known.verify(&reference);
    let (mut decisions, mut resumed) = (Vec::new(), 0);
    let is_page = |at: &usize| operations[at - 1].starts_with("write") && operations[at - 1].contains(".db");
    for at in (1..=operations.len()).filter(|at| !is_page(at)) {
        let mut world = World::new(&known.scenario, Engine::Sqlite);
        let crashed = world.run(Some(Fault { kind: "power-loss", at, seed: 0 }));
        world.expect(&crashed, &[KILLED]);
        let before = world.results();
        let attempt = world.resume(None);
        world.expect(&attempt, &[0, REFUSED]);
        if attempt.status == REFUSED {
            world.expect_results(&before);
            world.check(attempt.stderr.contains("--done") && attempt.stderr.contains("--from"), "no way on is named");
            let step = attempt.stderr.split('`').nth(1).unwrap();
            let decision = if has_happened(&world, step) { "--done" } else { "--repeat-interrupted" };
            let arguments = if decision == "--done" { vec![decision, step] } else { vec![decision] };
            let attempt = world.attempt("resume", &arguments, None);
            world.expect(&attempt, &[0]);
            decisions.push(decision);
        } else {
            resumed += 1;
        }
        world.expect_results(&reference);
    }
    assert!(decisions.contains(&"--done") && decisions.contains(&"--repeat-interrupted"), "{decisions:?}");
    assert!(resumed > decisions.len(), "{resumed} resumed, and {} were refused", decisions.len());
}

#[test]
fn a_program() {
    expect_decisions(scenarios::program(), |world, _| world.path("ran.txt").exists());
}

#[test]
fn a_dtsx_without_checkpoint_properties() {
    expect_decisions(scenarios::dtsx(false), |world, step| {
        let status = Attempt::from(world.command("status").output().unwrap());
        let turn = format!("turn|{}", status.events[0]["variables"]["User::i"]);
        world.rows("SELECT * FROM log").contains(&if step == "Total" { "total|7".to_owned() } else { turn })
    });
}
