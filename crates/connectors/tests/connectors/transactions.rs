//! Transactions, commit markers, and what a dead run or a broken connection leaves.

use std::thread;

use piton_connectors::database::{Database, DbErrorKind, LoadOptions};
use piton_connectors::markers::{Marker, MarkerTable};
use piton_testkit::{CommitProxy, Loss, Postgres};

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id integer PRIMARY KEY)";

fn marker(step: &str, run: &str, ticket: u64) -> Marker {
    let payload = "{\"rows\": 'é\\'}".to_owned();
    Marker { checkpoint: "night".into(), step: step.into(), run: run.into(), ticket, complete: ticket > 1, payload }
}

fn markers() -> MarkerTable {
    MarkerTable::new(MarkerTable::DEFAULT_NAME)
}

/// Leaves 100 rows and their marker in an open transaction.
fn work(db: &mut dyn Database) {
    markers().ensure(db).unwrap();
    db.begin().unwrap();
    send(db, "t", &[("id", ints(0..100))], LoadOptions::default()).unwrap();
    markers().write(db, &marker("load", "run", 1)).unwrap();
}

fn is_marked(db: &mut dyn Database) -> bool {
    markers().read(db, "night", "load").unwrap() == [marker("load", "run", 1)]
}

#[test]
fn rows_and_their_marker_commit_or_vanish_together() {
    on_all(TABLE, |oracle, db| {
        work(db);
        db.rollback().unwrap();
        assert_eq!((oracle.count("t"), is_marked(db)), (0, false));
        work(&mut *connect(oracle));
        assert_eq!((oracle.count("t"), is_marked(db)), (0, false));
        work(db);
        assert_eq!((oracle.count("t"), oracle.count("piton_commits")), (0, 0));
        db.commit().unwrap();
        assert_eq!((oracle.count("t"), is_marked(&mut *connect(oracle))), (100, true));
    });
}

#[test]
fn a_marker_replaces_that_of_its_own_step_and_run_only() {
    on_all("", |oracle, db| {
        let table = MarkerTable::new("[dbo].[Our Markers]");
        assert_eq!(table.read(db, "night", "a").unwrap(), []);
        table.remove(db, "night", None, None).unwrap();
        assert!(!oracle.has_table("Our Markers"));
        table.ensure(db).unwrap();
        let other = Marker { checkpoint: "day".into(), ..marker("a", "1", 1) };
        for each in [marker("a", "1", 1), marker("a", "2", 2), marker("b", "1", 3), marker("a", "1", u64::MAX), other] {
            table.write(db, &each).unwrap();
        }
        assert_eq!(table.read(db, "night", "a").unwrap(), [marker("a", "1", u64::MAX), marker("a", "2", 2)]);
        let first = if oracle.is_mariadb() { "checkpoint_name" } else { "\"checkpoint\"" };
        let left = || oracle.lines(&format!("SELECT {first}, step, run FROM \"Our Markers\" ORDER BY 1, 2, 3"));
        table.remove(db, "night", Some("a"), Some("1")).unwrap();
        assert_eq!(left(), ["day|a|1", "night|a|2", "night|b|1"]);
        table.remove(db, "night", None, None).unwrap();
        assert_eq!(left(), ["day|a|1"]);
    });
}

#[test]
fn markers_go_to_the_lasting_table_whatever_the_session_has_done() {
    on_all(TABLE, |oracle, db| {
        let hiding =
            oracle.pick("CREATE TEMP TABLE piton_commits (x integer)", "CREATE TABLE #piton_commits (x integer)");
        query(db, if oracle.is_mariadb() { "USE mysql; CREATE TEMPORARY TABLE t (id integer)" } else { hiding }, &[]);
        if oracle.is_postgres() {
            query(db, "CREATE SCHEMA other; SET search_path = other, public", &[]);
        }
        work(db);
        db.commit().unwrap();
        assert!(is_marked(&mut *connect(oracle)));
    });
}

#[test]
fn an_unusable_marker_table_is_reported_with_ddl_that_works() {
    on_all("CREATE TABLE piton_commits (x integer)", |oracle, db| {
        let refusal = markers().ensure(db).unwrap_err();
        assert_eq!(refusal.cause.kind, DbErrorKind::Rejected);
        assert!(!db.in_transaction());
        oracle.execute(&format!("DROP TABLE piton_commits; {}", refusal.ddl));
        markers().write(db, &marker("load", "run", 1)).unwrap();
        assert!(is_marked(db));
    });
}

#[test]
fn sessions_may_set_up_the_marker_table_at_once() {
    for oracle in servers().chain([piton_testkit::Sqlite::database()]) {
        thread::scope(|scope| {
            (0..6).for_each(|_| drop(scope.spawn(|| markers().ensure(&mut *connect(&oracle)).unwrap())));
        });
        assert_eq!(oracle.count("piton_commits"), 0);
    }
}

#[test]
fn a_handwritten_transaction_is_seen() {
    on_all(TABLE, |oracle, db| {
        assert!(db.commit().is_err());
        match oracle.is_sql_server() {
            // There a batch with parameters must end what it begins.
            true => query(db, "BEGIN TRANSACTION INSERT INTO t VALUES (1)", &[]),
            false => query(db, "BEGIN TRANSACTION; INSERT INTO t VALUES (?)", &[1.into()]),
        };
        assert!(db.in_transaction() && db.begin().is_err());
        assert_eq!(oracle.count("t"), 0);
        query(db, "COMMIT", &[]);
        assert_eq!((db.in_transaction(), oracle.count("t")), (false, 1));
    });
}

#[test]
fn nothing_commits_once_the_database_has_given_a_transaction_up() {
    on_all(TABLE, |oracle, db| {
        db.begin().unwrap();
        query(db, "INSERT INTO t VALUES (1)", &[]);
        let verb =
            if oracle.is_postgres() { "INSERT" } else { oracle.pick("INSERT OR ROLLBACK", "SET XACT_ABORT ON INSERT") };
        failure(db, &format!("{verb} INTO t VALUES (1)"), &[]);
        failure(db, "INSERT INTO t VALUES (2)", &[]);
        assert_has(&db.commit().unwrap_err().message, "none of its work is kept");
        assert_eq!((db.in_transaction(), oracle.count("t")), (false, 0));
    });
}

#[test]
fn a_commit_that_a_deferred_constraint_refuses_is_rolled_back() {
    let setup = format!("{TABLE}; CREATE TABLE child (id integer REFERENCES t DEFERRABLE INITIALLY DEFERRED)");
    on_both(&setup, |oracle, db| {
        db.begin().unwrap();
        query(db, "INSERT INTO child VALUES (1)", &[]);
        assert_eq!(db.commit().unwrap_err().kind, DbErrorKind::Rejected);
        assert_eq!((db.in_transaction(), oracle.count("child")), (false, 0));
    });
}

#[test]
fn the_marker_settles_a_commit_that_got_no_reply() {
    let losses = [(Loss::Reply, 100), (Loss::Request, 0)];
    for (server, (loss, rows)) in losses.into_iter().flat_map(|loss| servers().map(move |server| (server, loss))) {
        on(&server, TABLE, |oracle, direct| {
            let proxy = CommitProxy::start(oracle, 1, loss);
            let mut db = try_connect(&proxy.url()).unwrap();
            work(&mut *db);
            assert_eq!(db.commit().unwrap_err().kind, DbErrorKind::ConnectionLost);
            assert_eq!(failure(&mut *db, "SELECT 1", &[]).kind, DbErrorKind::ConnectionLost);
            assert_eq!((oracle.count("t"), is_marked(direct), proxy.commits()), (rows, rows > 0, 1));
        });
    }
}

#[test]
fn taking_over_ends_the_sessions_of_that_run_and_no_others() {
    on(&Postgres::database(), TABLE, |oracle, db| {
        let session = |oracle, run| {
            let mut db = connect(oracle);
            db.fence(run).unwrap();
            db
        };
        let elsewhere = Postgres::database();
        let [mut dead, mut busy] = [(); 2].map(|()| session(oracle, "run"));
        let mut bystanders = [session(oracle, "other run"), session(&elsewhere, "run")];
        work(&mut *dead);
        thread::scope(|scope| {
            let sleeper = scope.spawn(|| failure(&mut *busy, "SELECT pg_sleep(60)", &[]));
            db.end_sessions("run").unwrap();
            db.fence("run").unwrap();
            assert_eq!(sleeper.join().unwrap().kind, DbErrorKind::ConnectionLost);
        });
        assert_eq!(dead.commit().unwrap_err().kind, DbErrorKind::ConnectionLost);
        assert_eq!((oracle.count("t"), is_marked(db)), (0, false));
        bystanders.iter_mut().for_each(|db| assert_eq!(query(&mut **db, "SELECT 1", &[]), ["1"]));
    });
}

#[test]
fn a_session_stays_fenced_after_it_discards_its_state() {
    on(&Postgres::database(), TABLE, |oracle, db| {
        for reset in ["DISCARD ALL", "SELECT pg_advisory_unlock_all()"] {
            let mut dead = connect(oracle);
            dead.fence(reset).unwrap();
            query(&mut *dead, reset, &[]);
            work(&mut *dead);
            db.end_sessions(reset).unwrap();
            db.fence(reset).unwrap();
            assert_eq!(dead.commit().unwrap_err().kind, DbErrorKind::ConnectionLost);
        }
    });
}
