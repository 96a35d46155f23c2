//! A flow that is interrupted anywhere, and again while it resumes, ends as one that never was.

use piton_flow::StopKind;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::harness::{Job, Mishap, When, World, counts};

const MISHAPS: [Mishap; 4] = [Mishap::SaveFails, Mishap::Cancel, Mishap::KillBefore, Mishap::KillAfter];

/// Two sources, two databases that commit at different rows, an overwritten file and an appended one.
const BRANCHING: &str = "- read: { csv: in.csv, types: { id: int, kind: int } }
- derive: { q: 10 / kind }
  rejects: [{ write: { csv: bad.csv, append: true, columns: [id] } }]
- count: a
- write: { csv: out.csv }
- split: [{ when: kind < 4, then: [{ write: { table: t, connection: other, columns: [id], commit: OTHER } }] }]
- write: { table: t, DB, columns: [id], commit: FIRST }
- read: { table: s, DB, key: id }
- count: b
- write: { table: u, DB, commit: FIRST }
- write: { table: t, connection: other, commit: OTHER }";

/// A table that rejects rows into another database and a file.
const REJECTING: &str = "- read: { csv: in.csv }
- write:
    table: picky
    DB
    columns: [id]
    commit: FIRST
    rejects:
      - count: a
      - write: { table: t, connection: other, columns: [id], commit: OTHER }
      - write: { csv: bad.csv, columns: [id] }";

/// A multicast to two tables of one database, another database and a file, with a lookup's misses on a branch.
const MULTICAST: &str = "- read: { csv: in.csv, types: { id: int } }
- tee:
    - { write: { table: t, connection: other, columns: [id], commit: OTHER } }
    - { write: { csv: out.csv } }
- lookup: { csv: known.csv, key: kind, missing: [{ write: { table: u, DB, columns: [id], commit: FIRST } }] }
- count: a
- write: { table: t, DB, columns: [id], commit: FIRST }";

/// It commits once in each database, since a recordset survives no crash.
const RECORDSET: &str = "- read: { csv: in.csv }
- write: { table: t, DB, columns: [id], commit: FIRST }
- write: { table: t, connection: other, columns: [id], commit: OTHER }
- write: { csv: bad.csv, append: true, columns: [id] }
- write: { variable: set }";

const FILES_ONLY: &str = "- read: { csv: in.csv }
- count: a
- write: { csv: out.csv }
- write: { csv: bad.csv, append: true, columns: [id] }";

fn prepare<'a>(world: &'a World, flow: &str, first: &str, other: &str) -> Job<'a> {
    let drop: String =
        ["s", "t", "u", "picky", "piton_commits"].map(|name| format!("DROP TABLE IF EXISTS {name};")).concat();
    let create =
        "CREATE TABLE t (id integer); CREATE TABLE u (id integer); CREATE TABLE picky (id integer CHECK (id % 3 > 0));";
    let source = "CREATE TABLE s (id integer); INSERT INTO s VALUES (105), (101), (104), (102), (103), (107), (106);";
    for connection in ["db", "other"] {
        world.sql_on(connection, &format!("BEGIN; {drop} {create} {source} COMMIT"));
    }
    world.numbers(23);
    world.write("known.csv", "kind\n1\n5\n6\n");
    world.write("out.csv", "old");
    world.write("bad.csv", "id\nold\n");
    let job = world.job(&flow.replace("FIRST", first).replace("OTHER", other));
    if flow == FILES_ONLY { job.every(first.parse().unwrap_or(100)) } else { job }
}

/// Runs the job to its end, and returns all that it made.
fn outcome(world: &World, job: &mut Job) -> Vec<String> {
    let finished = job.succeed();
    let mut all = vec![format!("{:?}", counts(&finished)), world.read("out.csv"), world.read("bad.csv")];
    for (connection, table) in [("db", "t"), ("db", "u"), ("db", "picky"), ("other", "t")] {
        all.push(world.sql_on(connection, &format!("SELECT id FROM {table} ORDER BY id")).join(" "));
    }
    all.push(serde_json::to_string(&finished.recordsets).unwrap());
    assert!(world.temporary_files().is_empty());
    all
}

fn interrupt(job: &mut Job, mishap: Mishap, call: usize) {
    if let Some(Err(stopped)) = job.attempt(Some((mishap, When::Call(call)))) {
        let expected = if mishap == Mishap::Cancel { StopKind::Cancelled } else { StopKind::Failed };
        assert_eq!(stopped.kind, expected, "{stopped:?}");
    }
}

fn at_every_call(world: &World, flow: &str, mishaps: &[Mishap]) {
    let mut job = prepare(world, flow, "6", "10");
    let expected = outcome(world, &mut job);
    let calls = job.reports.len() + job.saves;
    assert!(calls > 3);
    for (call, &mishap) in (1..=calls).flat_map(|call| mishaps.iter().map(move |mishap| (call, mishap))) {
        let mut job = prepare(world, flow, "6", "10");
        interrupt(&mut job, mishap, call);
        assert_eq!(outcome(world, &mut job), expected, "{mishap:?} at call {call}");
    }
}

#[test]
fn the_uninterrupted_run_is_right() {
    let world = World::sqlite();
    let made = outcome(&world, &mut prepare(&world, BRANCHING, "6", "10"));
    assert_eq!([&made[0], &made[2]], ["[21, 7]", "id\nold\n10\n20\n"]);
    assert_eq!(made[3], "4 5 6 7 8 9 14 15 16 17 18 19");
    assert_eq!(made[6], "1 2 3 11 12 13 21 22 23 101 102 103 104 105 106 107");
}

#[test]
fn a_branching_flow_survives_a_mishap_at_every_call() {
    at_every_call(&World::sqlite(), BRANCHING, &MISHAPS);
}

#[test]
fn so_does_each_kind_on_postgres() {
    let world = World::postgres();
    for flow in [BRANCHING, REJECTING, MULTICAST, RECORDSET] {
        at_every_call(&world, flow, &[Mishap::KillBefore]);
    }
}

#[test]
fn so_does_a_multicast() {
    at_every_call(&World::sqlite(), MULTICAST, &MISHAPS);
}

#[test]
fn so_does_one_that_fills_a_recordset() {
    at_every_call(&World::sqlite(), RECORDSET, &MISHAPS);
}

#[test]
fn so_does_one_whose_table_rejects_rows() {
    at_every_call(&World::sqlite(), REJECTING, &MISHAPS);
}

#[test]
fn so_does_one_that_writes_only_files() {
    at_every_call(&World::sqlite(), FILES_ONLY, &MISHAPS);
}

#[test]
fn without_markers_it_resumes_rightly_or_refuses_and_refuses_only_around_a_commit() {
    let world = World::sqlite();
    let mut job = prepare(&world, BRANCHING, "6", "10").unasked();
    let expected = outcome(&world, &mut job);
    let (calls, saves) = (job.reports.len() + job.saves, job.saves);
    let mut refusals = 0;
    for call in 1..=calls {
        let mut job = prepare(&world, BRANCHING, "6", "10").unasked();
        interrupt(&mut job, Mishap::KillBefore, call);
        match job.attempt(None).unwrap() {
            Err(stopped) if stopped.kind == StopKind::Refused => refusals += 1,
            _ => assert_eq!(outcome(&world, &mut job), expected, "call {call}"),
        }
    }
    // Of the two saves of a commit, only a kill before the second leaves doubt.
    assert!((1..=saves / 2).contains(&refusals), "{refusals} refusals in {saves} saves");
}

fn commit() -> impl Strategy<Value = String> {
    prop_oneof![1 => Just("all".to_owned()), 4 => (2..15_u8).prop_map(|rows| rows.to_string())]
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn repeated_mishaps_under_changing_batch_sizes_change_nothing(
        flow in prop::sample::select(vec![BRANCHING, BRANCHING, REJECTING, MULTICAST, RECORDSET, FILES_ONLY]),
        first in commit(),
        other in commit(),
        attempts in vec((prop::sample::select(MISHAPS.to_vec()), 1..25_usize, prop::option::of(2..12_u64)), 1..5),
    ) {
        let world = World::sqlite();
        let expected = outcome(&world, &mut prepare(&world, flow, "all", "all"));
        let mut job = prepare(&world, flow, &first, &other);
        for (mishap, call, every) in attempts {
            interrupt(&mut job, mishap, call);
            job.restart.commit_every = every;
        }
        prop_assert_eq!(outcome(&world, &mut job), expected);
    }
}
