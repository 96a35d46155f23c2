//! The input is edited between a crash in the middle of a load and its resume.

use std::fs;

use crate::scenarios::{self, Known};
use crate::world::{Engine, Fault, KILLED, REFUSED, Results, World};

/// A run that was killed with six of its ten rows committed, and the results that it should end with.
fn half_loaded(known: &Known) -> (World, Results) {
    let (reference, operations) = World::reference(&known.scenario, Engine::Sqlite);
    let is_saving = |at: &usize| operations[at - 1].starts_with("sync") && operations[at - 1].ends_with(".xml");
    for at in (1..=operations.len()).filter(is_saving) {
        let mut world = World::new(&known.scenario, Engine::Sqlite);
        let attempt = world.run(Some(Fault { kind: "kill-after", at, seed: 0 }));
        world.expect(&attempt, &[KILLED]);
        if world.status()["steps"].as_array().unwrap().iter().any(|step| step["rows_committed"] == 6) {
            return (world, reference);
        }
    }
    panic!("no crash left six rows committed");
}

/// Keeps the file's length and time, so that only its content tells.
fn edit(world: &World, old: &str, new: &str) {
    let path = world.path("in.csv");
    let (text, time) = (fs::read_to_string(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    assert!(text.contains(old) && old.len() == new.len());
    fs::write(&path, text.replace(old, new)).unwrap();
    fs::File::open(&path).unwrap().set_modified(time).unwrap();
}

#[test]
fn a_change_to_a_committed_row_is_refused_until_it_is_undone() {
    for known in [scenarios::into_table(10), scenarios::into_file(10)] {
        let (mut world, reference) = half_loaded(&known);
        edit(&world, "sale number 2", "SALE number 2");
        let before = world.results();
        let attempt = world.resume(None);
        world.expect(&attempt, &[REFUSED]);
        world.check(attempt.stderr.contains("in.csv has changed"), "the cause is not named");
        world.expect_results(&before);
        edit(&world, "SALE number 2", "sale number 2");
        assert_eq!(world.expect_resume(&reference).rows_read(), 4);
    }
}

#[test]
fn a_change_further_on_is_loaded() {
    let (mut world, mut reference) = half_loaded(&scenarios::into_table(10));
    edit(&world, "sale number 9", "SALE number 9");
    reference.0.values_mut().flatten().for_each(|line| *line = line.replace("sale number 9", "SALE number 9"));
    assert_eq!(world.expect_resume(&reference).rows_read(), 4);
}
