//! Checkpoints of format version 1, which every release must resume. Never write these files anew.
//!
//! Both runs stopped in the second file of `Each file`, with four of its seven rows committed. The orderly one failed.
//! The live one was killed between that commit and its record, so that only the marker knows of the last two rows.

use std::fs;
use std::path::Path;

use crate::world::{Engine, Scenario, World};

const COMMON: [&str; 5] = ["package.yaml", "child.yaml", "inbox/a.csv", "inbox/b.csv", "inbox/c.csv"];

fn expect_resume(form: &str) {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/crash/first_format");
    let file =
        |folder: &str, name: &str| (name.to_owned(), fs::read_to_string(fixture.join(folder).join(name)).unwrap());
    let files = COMMON.map(|name| file("common", name)).into_iter().chain([file(form, "checkpoint.xml")]).collect();
    let mut world =
        World::new(&Scenario { files, schema: file(form, "data.sql").1, arguments: Vec::new() }, Engine::Sqlite);

    let attempt = world.attempt("resume", &[], None);
    world.expect(&attempt, &[0]);
    assert_eq!(attempt.rows_read(), 3 + 2);
    let results = world.results();
    let log = [
        "a <b> & é 12.50 2024-02-29|42372",
        "child|140",
        "file|42",
        "file|423",
        "file|4237",
        "handled|1",
        "item|41",
        "item|42",
        "north|140",
    ];
    assert_eq!(results.lines("table log"), log);
    assert_eq!(
        world.rows("SELECT * FROM sales ORDER BY id"),
        Vec::from_iter((1..=12).map(|id| format!("{id}|sale {id}")))
    );
    for gone in ["table piton_commits", "checkpoint.xml", "ran.txt"] {
        assert!(results.lines(gone).is_empty(), "{gone}");
    }
}

#[test]
fn the_orderly_form_resumes() {
    expect_resume("orderly");
}

#[test]
fn the_live_form_resumes() {
    expect_resume("live");
}
