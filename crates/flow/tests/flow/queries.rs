//! Queries as sources, and sessions that the flow shares.

use std::time::{Duration, Instant};

use piton_flow::StopKind;
use piton_system::Cancel;

use crate::harness::{Mishap, When, World, assert_has, counts, on_both, rows_of};

fn fill(world: &World, rows: usize) {
    world.sql("CREATE TABLE s (id integer, name text); CREATE TABLE t (id integer, name text)");
    let numbers = format!("WITH RECURSIVE n(i) AS (SELECT {rows} UNION ALL SELECT i - 1 FROM n WHERE i > 1)");
    world.sql(&format!("INSERT INTO s {numbers} SELECT i, 'a name that is not short, ' || i FROM n"));
}

#[test]
fn a_keyed_query_resumes_after_its_last_key() {
    on_both(|world| {
        fill(&world, 1000);
        let flow = "- read: { sql: 'SELECT * FROM s WHERE id > ? -- note', params: ['@limit'], key: id, DB }
- count: a
- write: { table: t, DB }";
        let mut job = world.job(flow).every(100);
        job.kill_at_row(600);
        assert_eq!(world.sql("SELECT min(id), max(id) FROM t"), ["4|503"]);
        world.sql("INSERT INTO s VALUES (50, 'late')");
        assert_has(&job.refuse(), &["501 rows", "at most 503", "--force"]);
        world.sql("DELETE FROM s WHERE name = 'late'");
        let finished = job.succeed();
        assert_eq!((finished.rows_read, counts(&finished), world.tally("t")), (497, vec![997], "997|997".into()));
    });
}

#[test]
fn a_key_that_repeats_or_is_null_fails_the_flow() {
    on_both(|world| {
        fill(&world, 10);
        let mut job = world.job("- read: { table: s, key: id, DB }\n- write: { table: t, DB }");
        world.sql("INSERT INTO s VALUES (7, 'again')");
        assert_has(&job.fail(), &["row 8 of the table s", "repeats the value 7"]);
        world.sql("UPDATE s SET id = NULL WHERE name = 'again'");
        assert_has(&job.fail(), &["`id` is null"]);
        assert_eq!(world.tally("t"), "0|0");
    });
}

#[test]
fn a_flow_that_cannot_be_replayed_commits_once_where_checkpoints_are_asked_for() {
    let reads_what_it_writes =
        "- read: { table: s, key: id, DB }\n- lookup: { table: t, DB, key: id, missing: 'null' }";
    for source in ["- read: { table: s, DB }", reads_what_it_writes] {
        let world = World::sqlite();
        fill(&world, 100);
        let mut job = world.job(&format!("{source}\n- write: {{ table: t, DB }}")).every(10);
        job.kill_at_row(100);
        assert_eq!(world.tally("t"), "0|0");
        job.succeed();
        assert_eq!(world.tally("t"), "100|100");
    }
}

#[test]
fn otherwise_it_commits_as_declared_and_refuses_to_resume_over_its_rows() {
    let world = World::sqlite();
    fill(&world, 100);
    world.sql("INSERT INTO t VALUES (0, 'was here before')");
    let mut job = world.job("- read: { table: s, DB }\n- write: { table: t, DB, commit: 10 }").unasked();
    job.kill_at_row(50);
    assert_has(&job.refuse(), &["40 rows", "no key", "--allow-duplicates"]);
    world.sql("DELETE FROM t WHERE id > 0");
    job.succeed();
    assert_eq!(world.tally("t"), "101|101");
}

#[test]
fn a_large_table_can_be_added_to_itself() {
    on_both(|world| {
        fill(&world, 300_000);
        world.job("- read: { table: s, DB }\n- write: { table: s, DB }").unasked().every(100_000).succeed();
        assert_eq!(world.tally("s"), "600000|300000");
    });
}

#[test]
fn a_retained_session_is_read_and_written_with_its_temporary_tables() {
    on_both(|world| {
        fill(&world, 50_000);
        let session = world.connect("db", &Cancel::default());
        rows_of(&session, "CREATE TEMPORARY TABLE held AS SELECT * FROM s");
        let mut job = world.job("- read: { table: held, key: id, DB }\n- write: { table: t, DB }").every(20_000);
        job.retained = Some(session);
        job.succeed();
        assert_eq!(world.tally("t"), "50000|50000");
    });
}

#[test]
fn a_transaction_of_the_package_is_never_committed_and_loses_only_a_failed_flows_rows() {
    on_both(|world| {
        world.sql("CREATE TABLE t (id integer UNIQUE, kind integer, name text)");
        world.numbers(100);
        let session = world.connect("db", &Cancel::default());
        session.lock().begin().unwrap();
        rows_of(&session, "INSERT INTO t (id) VALUES (90)");
        let mut job = world.job("- read: { csv: in.csv }\n- write: { table: t, DB }").every(10);
        job.retained = Some(session.clone());
        assert_has(&job.fail(), &["line 91"]);
        assert_eq!(rows_of(&session, "SELECT id FROM t"), ["90"]);
        rows_of(&session, "UPDATE t SET id = 0");
        job.succeed();
        assert_eq!(rows_of(&session, "SELECT count(*) FROM t"), ["101"]);
        session.lock().rollback().unwrap();
        assert_eq!(world.tally("t"), "0|0");
    });
}

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";

#[test]
fn a_query_that_has_gone_quiet_does_not_hold_up_a_failure_a_timeout_or_a_cancellation() {
    let world = World::postgres();
    let read = |more: &str| format!("- read: {{ sql: '{ENDLESS} WHERE i < 200000 OR i < 0', DB{more} }}\n");
    let began = Instant::now();
    assert_has(&world.job(&(read("") + "- derive: { q: 1 / (i - 100000) }")).fail(), &["row 100000 of the query"]);
    assert_has(&world.job(&(read(", timeout: 1") + "- count: a")).fail(), &["timeout"]);
    let cancelled = world.job(&(read("") + "- count: a")).attempt(Some((Mishap::Cancel, When::Row(100_000))));
    assert_eq!(cancelled.unwrap().unwrap_err().kind, StopKind::Cancelled);
    assert!(began.elapsed() < Duration::from_secs(60));
}
