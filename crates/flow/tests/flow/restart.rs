//! When a flow resumes, starts again or refuses.

use piton_flow::{Guarantee, Progress, Report, guarantee};

use crate::harness::{Job, Mishap, When, World, assert_has, counts, on_both};

const TABLE: &str = "CREATE TABLE t (id integer, kind integer, name text)";
const LOAD: &str = "- read: { csv: in.csv, types: { id: int } }\n- count: a\n- write: { table: t, DB }";

/// A load of 100 rows that was killed with 60 committed.
fn half_loaded(world: &World) -> Job<'_> {
    world.sql(TABLE);
    world.numbers(100);
    let mut job = world.job(LOAD).every(20);
    job.kill_at_row(80);
    assert_eq!(world.tally("t"), "60|60");
    job
}

#[test]
fn after_a_bad_row_is_fixed_only_the_rest_is_read() {
    on_both(|world| {
        world.sql(TABLE);
        world.numbers(100_000);
        world.edit("in.csv", "\n99000,", "\n99k,");
        let mut job = world.job(LOAD);
        let stopped = job.attempt(None).unwrap().unwrap_err();
        assert_has(&stopped.diagnostic.message, &["line 99001", "`id`", "99k"]);
        let committed = job.restart.saved.as_ref().unwrap().rows_committed();
        assert!(stopped.left_rows && committed > 80_000);
        world.edit("in.csv", "\n99k,", "\n99000,");
        let finished = job.succeed();
        assert!(job.reports.contains(&Report::Resumed { rows: committed }));
        assert_eq!((finished.rows_read, counts(&finished)), (100_000 - committed, vec![100_000]));
        assert_eq!(world.tally("t"), "100000|100000");
    });
}

#[test]
fn a_small_load_saves_nothing_and_its_marker_gives_its_results_again() {
    on_both(|world| {
        world.sql(TABLE);
        world.numbers(5);
        let mut job = world.job(&format!("{LOAD}\n- write: {{ variable: set }}"));
        let first = job.succeed();
        assert_eq!(job.saves, 0);
        world.write("in.csv", "");
        let again = job.succeed();
        assert_eq!((again.rows_read, again.counts, again.recordsets), (0, first.counts, first.recordsets));
        assert_eq!(world.tally("t"), "5|5");
    });
}

#[test]
fn the_most_atomic_setting_governs_a_database() {
    let world = World::sqlite();
    world.sql(&format!("{TABLE}; CREATE TABLE u AS SELECT * FROM t"));
    world.numbers(100);
    let mut job = world
        .job("- read: { csv: in.csv }\n- write: { table: t, DB, commit: 10 }\n- write: { table: u, DB, commit: all }");
    job.kill_at_row(100);
    assert_eq!(world.tally("t"), "0|0");
    // With nothing committed, a replaced input just runs.
    world.numbers(7);
    job.succeed();
    assert_eq!([world.tally("t"), world.tally("u")], ["7|7", "7|7"]);
}

#[test]
fn committed_input_that_changed_is_refused_unless_forced() {
    let world = World::sqlite();
    let mut job = half_loaded(&world);
    world.edit("in.csv", "name 5\n", "another name\n");
    assert_has(&job.refuse(), &["in.csv has changed since 60", "--force", "row 60"]);
    assert_eq!(world.tally("t"), "60|60");
    job.restart.force = true;
    let changed = world.read("in.csv");
    world.numbers(30);
    job.refuse();
    world.write("in.csv", changed);
    assert_eq!((job.succeed().rows_read, world.tally("t")), (40, "100|100".into()));
}

#[test]
fn a_table_that_lost_rows_is_refused_and_an_empty_one_is_reloaded() {
    on_both(|world| {
        let mut job = half_loaded(&world);
        world.sql("DELETE FROM t WHERE id = 60");
        assert_has(&job.refuse(), &["has 59 rows, but 60"]);
        world.sql("INSERT INTO t (id) VALUES (0)");
        assert_has(&job.refuse(), &["the last of the 60 rows"]);
        world.sql("DELETE FROM t");
        world.numbers(90);
        assert_eq!((counts(&job.succeed()), world.tally("t")), (vec![90], "90|90".into()));
    });
}

#[test]
fn one_emptied_table_is_reloaded_while_its_neighbour_goes_on() {
    let world = World::sqlite();
    world.sql(&format!("{TABLE}; CREATE TABLE u AS SELECT * FROM t"));
    world.numbers(100);
    let mut job = world.job(&format!("{LOAD}\n- write: {{ table: u, DB }}")).every(20);
    job.kill_at_row(80);
    world.sql("DELETE FROM u");
    job = job.every(7);
    job.kill_at_row(50);
    assert_eq!(counts(&job.succeed()), [100]);
    assert_eq!([world.tally("t"), world.tally("u")], ["100|100", "100|100"]);
}

#[test]
fn starting_over_never_doubles_a_half_finished_load_silently() {
    on_both(|world| {
        let mut job = half_loaded(&world);
        job.start_over();
        // The marker is enough, as when the checkpoint was deleted; and so is the checkpoint.
        let abandoned = std::mem::take(&mut job.restart.abandoned);
        assert_has(&job.refuse(), &["stopped after 60", "--allow-duplicates"]);
        (job.restart.abandoned, job.restart.asked) = (abandoned, false);
        job.refuse();
        (job.restart.allow_duplicates, job.restart.asked) = (true, true);
        job.succeed();
        assert_eq!(world.tally("t"), "160|100");
        assert_eq!(world.sql("SELECT run FROM piton_commits"), [job.restart.run.as_str()]);
    });
}

#[test]
fn starting_over_goes_ahead_once_those_rows_are_gone() {
    let world = World::sqlite();
    let mut job = half_loaded(&world);
    world.sql("DELETE FROM t; INSERT INTO t (id) VALUES (0)");
    job.start_over();
    job.succeed();
    assert_eq!(world.tally("t"), "101|101");
}

#[test]
fn a_lost_marker_is_refused() {
    let world = World::sqlite();
    let mut job = half_loaded(&world);
    world.sql("DROP TABLE piton_commits");
    assert_has(&job.refuse(), &["marker", "is gone"]);
}

#[test]
fn without_markers_a_kill_during_a_commit_needs_a_decision() {
    let world = World::sqlite();
    world.sql(TABLE);
    world.numbers(100);
    let mut job = world.job(LOAD).every(20).unasked();
    assert!(job.attempt(Some((Mishap::KillAfter, When::Save(3)))).is_none());
    assert_has(&job.refuse(), &["commit of 20 rows", "--repeat-interrupted"]);
    job.restart.repeat_interrupted = true;
    assert_eq!((job.succeed().rows_read, world.tally("t")), (80, "100|100".into()));
    assert_eq!(world.sql("SELECT name FROM sqlite_master"), ["t"]);
}

#[test]
fn adding_a_missing_reference_row_resumes() {
    let world = World::sqlite();
    world.sql(TABLE);
    world.numbers(100);
    world.write("known.csv", world.read("in.csv").replace("\n75,", "\n0,"));
    let mut job = world
        .job("- read: { csv: in.csv }\n- lookup: { csv: known.csv, key: id }\n- write: { table: t, DB }")
        .every(20);
    assert_has(&job.fail(), &["lookup: ", "line 76", "`id` = \"75\""]);
    world.edit("known.csv", "\n0,", "\n75,");
    assert_eq!((job.succeed().rows_read, world.tally("t")), (40, "100|100".into()));
    assert_has(&job.warnings(), &["reference of `lookup` has changed"]);
}

#[test]
fn a_changed_reference_cannot_send_a_row_both_ways_or_neither() {
    let world = World::sqlite();
    world.sql(TABLE);
    world.sql_on("other", TABLE);
    world.numbers(100);
    world.write("known.csv", "kind\n1\n");
    let mut job = world.job(
        "- read: { csv: in.csv }
- lookup: { csv: known.csv, key: kind, missing: [{ write: { table: t, connection: other, commit: all } }] }
- write: { table: t, DB, commit: 20 }",
    );
    job.kill_at_row(80);
    world.write("known.csv", "kind\n1\n2\n");
    assert_has(&job.refuse(), &["match differently"]);
}

#[test]
fn progress_in_its_first_format_still_resumes() {
    let world = World::sqlite();
    let mut job = half_loaded(&world).unasked();
    let progress: Progress = serde_json::from_str(include_str!("progress-1.json")).unwrap();
    assert!(progress.has_committed());
    job.restart.saved = Some(progress);
    let finished = job.succeed();
    assert_eq!((finished.rows_read, counts(&finished), world.tally("t")), (40, vec![100], "100|100".into()));
}

#[test]
fn the_guarantee_follows_from_the_flow() {
    let world = World::sqlite();
    let of = |items: &str, asked, every| {
        guarantee(&world.job(items).flow, asked, every, &|_| piton_connectors::database::Dialect::Sqlite).0
    };
    let whole = LOAD.replace("DB", "DB, commit: all");
    assert_eq!(of(LOAD, true, None), Guarantee::ResumesMidFlow);
    assert_eq!(of(&whole, true, None), Guarantee::RedoneWhole);
    assert_eq!(of(&whole, true, Some(5)), Guarantee::ResumesMidFlow);
    let query = "- read: { sql: SELECT * FROM s, DB }\n- write: { table: t, DB }";
    assert_eq!(of(query, true, None), Guarantee::RedoneWhole);
    assert_eq!(of(query, false, None), Guarantee::Asks);
    assert_eq!(of(&query.replace("s, DB", "s, key: id, DB"), true, None), Guarantee::ResumesMidFlow);
    assert_eq!(of(&query.replace("s, DB", "T, key: id, DB"), true, None), Guarantee::RedoneWhole);
}

#[test]
fn a_finished_flow_whose_recordset_was_secret_refuses_to_end_without_it() {
    let world = World::sqlite();
    world.write("in.csv", "id,secret\n1,swordfish\n");
    let mut job = world.job("- read: { csv: in.csv }\n- write: { variable: set }\n- write: { csv: out.csv }");
    assert_eq!(job.succeed().recordsets[0].1.rows, 1);
    assert!(!serde_json::to_string(&job.restart.saved).unwrap().contains("swordfish"));
    assert_has(&job.refuse(), &["sensitive", "--from"]);
}
