//! `run`, `resume`, `status` and `reset` on another machine than the run's first.

use piton_testkit::Postgres;

use super::Cluster;

const GATED: &str = r#"
  - { name: First, sql: "INSERT INTO log VALUES ('First')" }
  - { name: Second, sql: SELECT * FROM gate }
  - { name: Third, sql: "INSERT INTO log VALUES ('Third')" }"#;
const OPEN_GATE: &str = "CREATE TABLE gate (open integer)";

#[test]
fn another_machine_sees_a_failed_run_and_finishes_it() {
    for cluster in Cluster::each(GATED) {
        let Cluster { here, there, store, db } = &cluster;
        there.piton_plain("status p.yaml").succeeds().prints("No run is unfinished");
        there.piton("run p.yaml --dry-run").succeeds();
        there.piton("resume p.yaml").exits(4);
        assert!(!store.has_table("piton_checkpoints"));

        here.piton("run p.yaml --run-key monday").fails().ran(&["First"]);
        for command in ["status p.yaml", "status", "status --run-key monday"] {
            let [status] = &there.piton(command).succeeds().json()[..] else { panic!("{command} shows not one run") };
            assert_eq!([&status["state"], &status["run_key"]], ["failed", "monday"]);
        }
        db.execute(OPEN_GATE);
        there.piton("resume p.yaml").succeeds().restored(&["First"]).ran(&["Second", "Third"]);
        for command in ["run p.yaml --run-key monday", "resume p.yaml --run-key monday", "resume p.yaml"] {
            here.piton(command).succeeds().says("Nothing to do");
        }
        assert_eq!(here.piton("status p.yaml --run-key monday").json()[0]["state"], "succeeded");
        assert_eq!(cluster.log(), ["First", "Third"]);
        assert_eq!([store.count("piton_checkpoint_lines"), db.count("piton_commits")], [0, 0]);
        assert!(here.kept_checkpoints().is_empty());
        assert_eq!(here.list("tmp"), ["empty"]);

        here.piton("run p.yaml --run-key monday --fresh").succeeds().ran(&["First", "Second", "Third"]);
    }
}

#[test]
fn packages_and_keys_share_the_tables_and_nothing_else() {
    for cluster in Cluster::each(GATED) {
        let Cluster { here, there, db, .. } = &cluster;
        here.write("q.yaml", here.read("p.yaml"));
        for run in ["p.yaml --run-key a", "p.yaml --run-key A", "q.yaml --run-key a"] {
            here.piton(&format!("run {run}")).fails().ran(&["First"]);
        }
        assert_eq!(there.piton("status").json().len(), 3);
        assert_eq!(there.piton("status p.yaml").json().len(), 2);
        there.piton("reset p.yaml").exits(6).says("all have keys");
        there.piton("reset p.yaml --run-key A").succeeds().says("Discarded");
        db.execute(OPEN_GATE);
        there.piton("run p.yaml --run-key a").succeeds().restored(&["First"]);
        there.piton("run p.yaml --run-key A").succeeds().restored(&[]);
        here.piton("run q.yaml --run-key a").succeeds().restored(&["First"]);
        here.piton("reset p.yaml --run-key a").succeeds();
        there.piton("run p.yaml --run-key a").succeeds().ran(&["First", "Second", "Third"]);
    }
}

#[test]
fn a_copy_with_the_same_id_does_not_take_the_originals_success() {
    let Cluster { here, db, .. } = &Cluster::new(Postgres::database(), GATED);
    db.execute(OPEN_GATE);
    for file in ["one.yaml", "two.yaml"] {
        here.write(file, format!("name: Nightly\n{}", here.read("p.yaml")));
    }
    here.piton("run one.yaml --run-key a").succeeds();
    here.piton("run two.yaml --run-key a").refuses().says("one.yaml on").says("another file name");
}

#[test]
fn a_half_finished_load_resumes_elsewhere_and_is_never_doubled_by_a_reset() {
    let steps =
        "\n  - { name: Load, flow: [{ read: { csv: in.csv, types: { step: int } } }, { write: { table: log } }] }";
    for resets in [false, true] {
        for cluster in Cluster::each(steps) {
            let Cluster { here, there, db, .. } = &cluster;
            here.write("in.csv", "step\n1\n2\nbad\n4\n");
            there.write("in.csv", "step\n1\n2\n3\n4\n");
            here.piton("run p.yaml --commit-every 1").fails();
            if resets {
                there.piton("reset p.yaml").succeeds();
                there.piton("run p.yaml").refuses();
                db.execute("DELETE FROM log");
            }
            assert_eq!(there.piton("run p.yaml").succeeds().rows_read("Load"), if resets { 4 } else { 2 });
            assert_eq!(cluster.log(), ["1", "2", "3", "4"]);
        }
    }
}

#[test]
fn the_password_is_kept_and_shown_nowhere() {
    let mut cluster = Cluster::new(Postgres::database(), GATED);
    let (url, password) = (cluster.store.url(), Postgres::PASSWORD);
    cluster.here.unset_env("PITON_CHECKPOINT");
    let Cluster { here, there, store, db } = &cluster;
    let given = |command: &str| here.piton(&format!("{command} --checkpoint {url}")).never_shows(password);
    let next = given("run p.yaml").fails().says("put the password back").next().remove(0);
    for command in ["status p.yaml", "status", "run p.yaml --set nothing=1", "run none.yaml", "check p.yaml"] {
        given(command);
    }
    let kept = store.lines("SELECT line FROM piton_checkpoint_lines UNION SELECT c::text FROM piton_checkpoints c");
    let files = here.state_files().into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    assert!(kept.len() > 1 && !kept.into_iter().chain(files).any(|text| text.contains(password)));

    db.execute(OPEN_GATE);
    // The environment has the URL with its password.
    there.shell(&next).succeeds().never_shows(password);
    assert_eq!(cluster.log(), ["First", "Third"]);
}

#[test]
fn a_url_that_cannot_be_used_is_named_before_any_step() {
    let mut cluster = Cluster::new(Postgres::database(), GATED);
    let run = |url: &str| cluster.here.piton(&format!("run p.yaml --checkpoint {url}")).never_shows("hunter2");
    for url in [
        "sqlite:saved.db",
        "mysql://u:hunter2@localhost/d",
        "postgres:/u:hunter2@localhost",
        "Host=localhost;Password=hunter2",
    ] {
        run(url).exits(6).says("starts with postgres:// or sqlserver://");
    }
    let wrong = cluster.store.url().replace(Postgres::PASSWORD, "hunter2");
    run(&format!("{wrong}?colour=red")).exits(6).says("colour");
    run(&wrong).fails().says("cannot use the checkpoint in postgres://");
    cluster.here.set_env("PITON_LEASE", "30");
    cluster.here.piton("run p.yaml").exits(6).says("PITON_LEASE takes");
    assert!(cluster.log().is_empty());
}

#[test]
fn a_signal_ends_the_wait_for_the_checkpoints_server() {
    let Cluster { here, store, .. } = &Cluster::new(Postgres::database(), GATED);
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["postgres", "sqlserver"] {
        let run = here.spawn(&format!("run p.yaml --checkpoint {scheme}://u:p@{}/d", silent.local_addr().unwrap()));
        let _connection = silent.accept().unwrap();
        run.signal(libc::SIGINT);
        run.finish().exits(3).says("cancelled before any step");
    }
    here.piton("run p.yaml").fails();
    store.execute("BEGIN; LOCK piton_checkpoints");
    let mut run = here.spawn("run p.yaml");
    run.wait_until("it waits", |_| {
        store.count("pg_locks WHERE relation = 'piton_checkpoints'::regclass AND NOT granted") > 0
    });
    run.signal(libc::SIGINT);
    run.finish().exits(3);
}

#[test]
fn a_damaged_checkpoint_is_an_error_until_it_is_reset() {
    let Cluster { here, there, store, .. } = &Cluster::new(Postgres::database(), GATED);
    here.piton("run p.yaml").fails();
    store.execute("UPDATE piton_checkpoint_lines SET line = left(line, 300)");
    for command in ["run", "resume", "status"] {
        there.piton(&format!("{command} p.yaml")).fails().says("cannot read the checkpoint");
    }
    there.piton("reset p.yaml").succeeds().says("Discarded");
    there.piton("run p.yaml").fails().ran(&["First"]);
}
