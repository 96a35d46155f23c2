//! Packages that share an ID, and files that stay behind when a run moves.

use std::fs::File;
use std::time::{Duration, SystemTime};

use piton_testkit::Postgres;

use super::Cluster;

const LOAD: &str = r#"
  - { name: Load, flow: [{ read: { csv: in.csv } }, { write: { table: log } }] }
  - { name: Gate, sql: SELECT * FROM gate }"#;
const LOOP: &str = r#"
  - name: Load
    variables: { file: "" }
    foreach: { files: inbox/*.csv, as: file }
    steps: [{ name: Each, flow: [{ read: { csv: "{{ @file }}" } }, { write: { table: log } }] }]
  - { name: Gate, sql: SELECT * FROM gate }"#;
const STAGED: &str = r#"
  - { name: Export, flow: [{ read: { sql: SELECT 'today' AS step } }, { write: { csv: stage.csv } }] }
  - { name: Gate, sql: SELECT * FROM gate }
  - { name: Load, flow: [{ read: { csv: stage.csv } }, { write: { table: log } }] }
  - { name: Last, sql: SELECT * FROM last_gate }"#;
const OPEN_GATE: &str = "CREATE TABLE gate (open integer)";

#[test]
fn another_package_with_the_same_id_and_file_name_does_not_take_the_success() {
    let steps =
        "\n  - { name: Call, package: child.yaml }\n  - { name: Note, sql: \"INSERT INTO log VALUES ('north')\" }";
    let child = "variables: { n: 0 }\nsteps: [{ name: Set, set: { n: '1' } }]";
    let other_db = Postgres::database();
    for cluster in Cluster::each(steps) {
        let Cluster { here, there, .. } = &cluster;
        let package = format!("parameters: {{ region: one }}\n{}", here.read("p.yaml"));
        let install = |machine: &crate::support::Project| {
            machine.write("p.yaml", &package);
            machine.write("child.yaml", child);
        };
        install(here);
        here.piton("run p.yaml --run-key a").succeeds();
        for (file, old, new, cause) in [
            ("p.yaml", "north", "south", "other steps"),
            ("p.yaml", "region: one", "region: two", "other values"),
            ("p.yaml", "${DB}", &other_db.url(), "other connections"),
            ("child.yaml", "'1'", "'2'", "child.yaml"),
        ] {
            install(there);
            there.edit(file, old, new);
            there.piton("run p.yaml --run-key a").refuses().says("which has the same ID").says(cause);
        }
        there.piton("resume p.yaml").refuses().says("child.yaml");
        there.piton("run p.yaml --run-key a --force").succeeds().says("Nothing to do");

        install(there);
        there.edit("p.yaml", "steps:", "# Its layout is no part of it.\nsteps:");
        there.piton("run p.yaml --run-key a").succeeds().says("Nothing to do");
        here.edit("p.yaml", "north", "south");
        here.piton("run p.yaml --run-key a").succeeds().says("Nothing to do");
        assert_eq!(cluster.log(), ["north"]);
    }
}

#[test]
fn nor_a_success_that_was_not_cleared_up() {
    let cluster = Cluster::new(Postgres::database(), "\n  - { name: Note, sql: \"INSERT INTO log VALUES ('north')\" }");
    let Cluster { here, there, store, .. } = &cluster;
    here.piton("run p.yaml --run-key a").succeeds();
    store.execute("ALTER TABLE piton_checkpoints ADD CONSTRAINT unfinished CHECK (run_key = 'a' OR finished = '')");
    here.piton("run p.yaml --run-key b").fails().says("unfinished");
    store.execute("ALTER TABLE piton_checkpoints DROP CONSTRAINT unfinished");
    there.edit("p.yaml", "north", "south");
    there.piton("run p.yaml --run-key b").refuses().says("other steps");
    here.piton("run p.yaml --run-key b").succeeds().says("Nothing to do");
}

#[test]
fn copies_with_inputs_of_their_own_are_different_packages() {
    for (steps, input) in [(LOAD, "in.csv"), (LOOP, "inbox/in.csv")] {
        let cluster = Cluster::new(Postgres::database(), steps);
        let Cluster { here, there, db, .. } = &cluster;
        here.write(input, "step\nnorth\n");
        there.write(input, "step\nsouth\n");
        here.piton("run p.yaml --run-key a").fails();
        db.execute(OPEN_GATE);
        there.piton("run p.yaml --run-key a").refuses().says("which it read, is not the same as");
        here.piton("run p.yaml --run-key a").succeeds();
        there.piton("run p.yaml --run-key a").refuses().says("which has the same ID but another in");

        there.write(input, here.read(input));
        there.piton("run p.yaml --run-key a").succeeds().says("Nothing to do");
        assert_eq!(cluster.log(), ["north"]);
    }
}

#[test]
fn a_file_that_a_finished_step_left_on_another_machine_is_missed() {
    let cluster = Cluster::new(Postgres::database(), STAGED);
    let Cluster { here, there, db, .. } = &cluster;
    here.piton("run p.yaml").fails().ran(&["Export"]);
    db.execute(OPEN_GATE);
    there.piton("run p.yaml").refuses().says("stage.csv, which it wrote, is not here");
    there.write("stage.csv", "step\nyesterday\n");
    let yesterday = SystemTime::now() - Duration::from_secs(24 * 3600);
    File::open(there.path("stage.csv")).unwrap().set_modified(yesterday).unwrap();
    let refusal = there.piton("run p.yaml").refuses().says("is older than the run");
    there.shell(&refusal.next()[0]).fails();
    assert_eq!(cluster.log(), ["today"]);

    // Once it has been loaded, it is not needed.
    here.remove("stage.csv");
    db.execute("CREATE TABLE last_gate (open integer)");
    here.piton("run p.yaml").succeeds().ran(&["Last"]);
}

#[test]
fn on_a_shared_disk_the_files_that_the_run_has_removed_or_left_empty_are_not_missed() {
    let steps = r#"
  - { name: Folder, mkdir: work }
  - name: Export
    flow:
      - read: { csv: in.csv, types: { step: int } }
        rejects: [{ write: { csv: rejected.csv } }]
      - write: { csv: moved.csv }
      - write: { csv: work/deleted.csv }
  - { name: Move, move: { from: moved.csv, to: done/ } }
  - { name: Delete, delete_folder: work }
  - { name: Gate, sql: SELECT * FROM gate }"#;
    let mut cluster = Cluster::new(Postgres::database(), steps);
    cluster.here.write("in.csv", "step\n1\n");
    cluster.here.piton("run p.yaml").fails().failed(&["Gate"]);
    cluster.here.set_env("TMPDIR", cluster.there.path("tmp").display());
    cluster.db.execute(OPEN_GATE);
    cluster.here.piton("run p.yaml").succeeds().ran(&["Gate"]);
}

#[test]
fn a_new_container_with_the_old_ones_name_is_another_machine() {
    let mut cluster = Cluster::new(Postgres::database(), STAGED);
    cluster.here.piton("run p.yaml").fails();
    cluster.here.remove("stage.csv");
    cluster.here.write("new/empty", "");
    cluster.here.set_env("TMPDIR", cluster.here.path("new").display());
    cluster.here.piton("run p.yaml").refuses().says("is not here");
}

#[test]
fn a_half_written_file_that_stayed_behind_is_written_again() {
    let steps = r#"
  - name: Load
    flow:
      - read: { csv: in.csv, types: { step: int } }
      - write: { table: log }
      - write: { csv: out.csv }"#;
    let cluster = Cluster::new(Postgres::database(), steps);
    let Cluster { here, there, .. } = &cluster;
    here.write("in.csv", "step\n1\n2\nbad\n4\n");
    there.write("in.csv", "step\n1\n2\n3\n4\n");
    here.piton("run p.yaml --commit-every 1").fails();
    assert_eq!(cluster.log(), ["1", "2"]);
    assert_eq!(there.piton("run p.yaml").succeeds().rows_read("Load"), 4);
    assert_eq!(cluster.log(), ["1", "2", "3", "4"]);
    assert_eq!(there.read("out.csv"), there.read("in.csv"));
}

#[test]
fn a_file_that_stayed_behind_stops_only_a_run_that_may_use_it_and_no_remedy_doubles_rows() {
    let steps = r#"
  - name: Load
    flow: [{ read: { csv: in.csv }, rejects: [{ write: { csv: rejected.csv } }] }, { write: { table: log } }]
  - { name: Gate, sql: SELECT * FROM gate }"#;
    let copy = "[{ name: Keep, copy: { from: rejected.csv, to: kept/ } }]";
    for rest in [String::new(), format!("  - {{ name: Rest, steps: {copy} }}"), format!("on_warning: {copy}")] {
        let cluster = Cluster::new(Postgres::database(), &format!("{steps}\n{rest}"));
        let Cluster { here, there, db, .. } = &cluster;
        here.write("in.csv", "step\none\n");
        here.piton("run p.yaml").fails();
        db.execute(OPEN_GATE);
        let moved = there.piton("run p.yaml").says("rejected.csv, which it wrote, is not here");
        if rest.is_empty() {
            moved.succeeds();
        } else {
            let next = moved.refuses().next();
            assert!(next.iter().all(|command| !command.contains("--from")), "{next:?}");
            there.write("rejected.csv", here.read("rejected.csv"));
            there.shell(&next[0]).succeeds();
        }
        assert_eq!(cluster.log(), ["one"]);
    }
}

#[test]
fn a_loop_does_not_load_again_the_files_that_it_took_away_on_another_machine() {
    let steps = r#"
  - name: Load
    variables: { file: "" }
    foreach: { files: inbox/*.csv, as: file }
    steps:
      - { name: Each, flow: [{ read: { csv: "{{ @file }}", types: { step: int } } }, { write: { table: log } }] }
      - { name: Delete, delete: "{{ @file }}" }"#;
    for is_forced in [false, true] {
        let cluster = Cluster::new(Postgres::database(), steps);
        let Cluster { here, there, .. } = &cluster;
        for (machine, second) in [(here, "step\nbad\n"), (there, "step\n2\n")] {
            machine.write("inbox/1.csv", "step\n1\n");
            machine.write("inbox/2.csv", second);
        }
        here.piton("run p.yaml").fails();
        let next = there.piton("run p.yaml").refuses().says("taken away is here").says("1.csv").next();
        if !is_forced {
            there.remove("inbox/1.csv");
        }
        there.shell(&next[usize::from(is_forced)]).succeeds();
        assert_eq!(cluster.log(), ["1", "2"]);
    }
}

#[test]
fn a_sqlite_database_that_stayed_behind_is_missed() {
    let steps = r#"
  - { name: Create, connection: local, sql: CREATE TABLE IF NOT EXISTS copy (step text) }
  - { name: Load, flow: [{ read: { csv: in.csv } }, { write: { table: copy, connection: local } }] }
  - { name: Gate, connection: db, sql: SELECT * FROM gate }"#;
    let cluster = Cluster::new(Postgres::database(), steps);
    let Cluster { here, there, db, .. } = &cluster;
    for machine in [here, there] {
        machine.edit("p.yaml", "{ db:", "{ local: 'sqlite:own.db', db:");
        machine.write("in.csv", "step\none\n");
    }
    here.piton("run p.yaml").fails().failed(&["Gate"]);
    db.execute(OPEN_GATE);
    let next = there.piton("run p.yaml").refuses().says("own.db, which it wrote, is not here").next();
    assert!(next[0].ends_with("--from Create"), "{next:?}");
    there.shell(&next[0]).succeeds();
    assert!(there.has("own.db"));
}
