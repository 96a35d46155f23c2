//! Connections that are lost at a commit, and statements that wait for a lock.

use std::thread;
use std::time::{Duration, Instant};

use piton_flow::StopKind;
use piton_system::Cancel;
use piton_testkit::{CommitProxy, Loss};

use crate::harness::{Job, World, assert_has, counts, on_both, rows_of};

const LOAD: &str = "- read: { csv: in.csv }\n- count: a\n- write: { table: t, DB, columns: [id], commit: 20 }";

/// A world with 90 rows to load, whose `nth` COMMIT goes wrong.
fn losing(nth: usize, loss: Loss) -> (World, CommitProxy) {
    let mut world = World::postgres();
    world.sql("CREATE TABLE t (id integer)");
    world.numbers(90);
    let proxy = CommitProxy::start(world.postgres.as_ref().unwrap(), nth, loss);
    world.url = proxy.url();
    (world, proxy)
}

fn finish(world: &World, job: &mut Job) -> u64 {
    let finished = job.succeed();
    assert_eq!((counts(&finished), world.tally("t")), (vec![90], "90|90".into()));
    finished.rows_read
}

#[test]
fn a_lost_reply_to_commit_is_settled_by_the_marker_and_spares_the_runs_other_sessions() {
    for nth in [1, 3, 5] {
        let (world, proxy) = losing(nth, Loss::Reply);
        let mut job = world.job(LOAD);
        let neighbour = world.connect("db", &Cancel::default());
        neighbour.lock().fence(&job.restart.run).unwrap();
        assert_eq!((finish(&world, &mut job), proxy.commits()), (90, 5));
        assert_has(&job.warnings(), &["lost during a commit"]);
        assert_eq!(rows_of(&neighbour, "SELECT 1"), ["1"]);
    }
}

#[test]
fn a_commit_that_never_arrived_fails_the_flow_which_then_resumes() {
    for nth in [1, 3, 5] {
        let (world, _proxy) = losing(nth, Loss::Request);
        let mut job = world.job(LOAD);
        assert_has(&job.fail(), &["cannot commit", "lost"]);
        assert_eq!(finish(&world, &mut job), 90 - 20 * (nth as u64 - 1));
    }
}

#[test]
fn a_retained_connection_is_not_replaced_but_its_last_commit_counts() {
    let (world, _proxy) = losing(2, Loss::Reply);
    let mut job = world.job(LOAD);
    job.retained = Some(world.connect("db", &Cancel::default()));
    assert_has(&job.fail(), &["the commit happened"]);
    job.retained = Some(world.connect("db", &Cancel::default()));
    assert_eq!(finish(&world, &mut job), 50);
}

#[test]
fn without_a_marker_a_lost_reply_needs_a_decision() {
    let (world, _proxy) = losing(2, Loss::Reply);
    let mut job = world.job(LOAD).unasked();
    assert_has(&job.stop(StopKind::Unknown), &["not known"]);
    assert_has(&job.refuse(), &["commit of 20 rows"]);
    assert_eq!(world.tally("t"), "40|40");
}

#[test]
fn a_cancellation_ends_a_wait_for_a_lock() {
    on_both(|world| {
        world.sql("CREATE TABLE s (id integer); CREATE TABLE t (id integer); INSERT INTO s VALUES (1)");
        world.numbers(90);
        let copy = "- read: { table: s, DB }\n- write: { table: t, DB }";
        let waits: &[_] = match world.postgres {
            Some(_) => &[("LOCK t", LOAD), ("LOCK s", copy)],
            None => &[("DELETE FROM s", LOAD)],
        };
        for (lock, flow) in waits {
            let holder = world.connect("db", &Cancel::default());
            holder.lock().begin().unwrap();
            rows_of(&holder, lock);
            let mut job = world.job(flow).unasked();
            let cancel = job.cancel.insert(Cancel::default()).clone();
            thread::scope(|scope| {
                let flow = scope.spawn(|| job.stop(StopKind::Cancelled));
                let began = Instant::now();
                while !flow.is_finished() && began.elapsed() < Duration::from_secs(30) {
                    thread::sleep(Duration::from_millis(300));
                    cancel.cancel();
                }
                let ended = flow.is_finished();
                drop(holder);
                assert!(ended, "the flow went on waiting after `{lock}`");
            });
        }
    });
}
