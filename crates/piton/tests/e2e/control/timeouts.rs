//! `timeout` on tasks and containers.

use super::retries::package;
use crate::support::Project;

/// Gives the numbers 1 to 4, once the table `gate` has a row.
const ENDLESS: &str = "WITH RECURSIVE r(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM r \
    WHERE id < 4 OR NOT EXISTS (SELECT 1 FROM gate)) SELECT id FROM r WHERE id < 5";

fn with_endless_query(project: &Project, steps: &str) {
    project.open_gate();
    package(project, &steps.replace("ENDLESS", ENDLESS));
}

#[test]
fn a_container_stops_its_statements_and_programs_and_a_resume_goes_on_inside() {
    let steps = r#"
steps:
  - name: Stage
    timeout: 2s
    on_error: [{ name: Tell, sql: "INSERT INTO log VALUES (?)", params: ["@[System::SourceName]"] }]
    steps:
      - { name: First, timeout: 60, sql: "INSERT INTO log VALUES ('first')" }
      - { name: Query, after: [First], sql: "SELECT count(*) FROM (ENDLESS) AS numbers" }
      - { name: Wait, after: [First], run: [sh, -c, "test -e go || { sleep 600 & echo $! > pid; wait; }"] }
      - { name: Last, after: [Query, Wait], sql: "INSERT INTO log VALUES ('last')" }"#;
    for project in Project::on_each_database() {
        with_endless_query(&project, steps);
        let outcome = project.piton("run p.yaml").fails().prints("within its timeout of 2s");
        outcome.failed(&["Stage"]).ended("cancelled", &["Query", "Wait"]);
        assert!(project.shell("grep -q sleep /proc/$(cat pid)/cmdline").code != Some(0));

        project.write("go", "");
        project.db.execute("INSERT INTO gate VALUES (1)");
        project.edit("p.yaml", "timeout: 2s", "timeout: 1h");
        project.edit("p.yaml", "timeout: 60", "timeout: 5m");
        project.piton("run p.yaml").succeeds().restored(&["First"]);
        assert_eq!(project.db.lines("SELECT lower(step) FROM log ORDER BY 1"), ["first", "last", "stage"]);
    }
}

#[test]
fn each_try_of_a_flow_has_its_own_time() {
    let steps = r#"
parameters: { limit: 1 }
steps:
  - { name: First, timeout: "{{ @limit * 60 }}", sql: "INSERT INTO log VALUES ('first')" }
  - name: Load
    timeout: "{{ @limit }}"
    retry: { times: 1, delay: 0 }
    flow: [{ read: { sql: "ENDLESS" } }, { write: { table: sales } }]"#;
    for project in Project::on_each_database() {
        with_endless_query(&project, steps);
        project.piton("run p.yaml").fails().failed(&["Load"]).prints("timeout of 1s; retry 1 of 1");
        project.db.execute("INSERT INTO gate VALUES (1)");
        project.piton("resume p.yaml --set limit=60").succeeds().restored(&["First"]);
        assert_eq!(project.db.lines("SELECT count(*), sum(id) FROM sales"), ["4|10"]);
    }
}

#[test]
fn a_transaction_in_which_time_ran_out_is_done_again_whole() {
    let managed = r#"
steps:
  - name: Together
    transaction: required
    max_errors: 0
    retry: { times: 1, delay: 0 }
    steps:
      - { name: First, sql: "INSERT INTO log VALUES ('first')" }
      - { name: Load, timeout: 1, flow: [{ read: { sql: "ENDLESS" } }, { write: { table: sales } }] }"#;
    let by_hand = r#"
steps:
  - { name: Begin, sql: BEGIN }
  - { name: First, sql: "INSERT INTO log VALUES ('first')" }
  - { name: Load, timeout: 1, flow: [{ read: { sql: "ENDLESS" } }, { write: { table: sales } }] }
  - { name: Commit, sql: COMMIT }"#;
    for steps in [managed, by_hand] {
        for project in Project::on_each_database() {
            with_endless_query(&project, steps);
            if steps == by_hand {
                project.edit("p.yaml", "'sqlite:db.sqlite'", "{ url: 'sqlite:db.sqlite', retain: true }");
            }
            let outcome = project.piton("run p.yaml").fails().prints("within its timeout");
            assert_eq!(outcome.stdout.contains("retry 1 of 1"), steps == managed, "{outcome}");
            assert!(project.log().is_empty());
            project.db.execute("INSERT INTO gate VALUES (1)");
            project.edit("p.yaml", "timeout: 1", "timeout: 0");
            project.piton("run p.yaml").succeeds();
            assert_eq!((project.log().len(), project.db.count("sales")), (1, 4));
        }
    }
}

#[test]
fn a_package_s_timeout_ends_a_wait_in_its_child_and_an_endless_loop() {
    let project = Project::new();
    let steps = r#"
timeout: 1
steps:
  - { name: Call, package: child.yaml }
  - { name: Spin, after: [], for: { while: "true" }, steps: [{ name: Nap, run: [sleep, "0.1"] }] }"#;
    package(&project, steps);
    project.write("child.yaml", "steps: [{ name: Fetch, retry: { times: 1, delay: 1h }, run: ['false'] }]");
    project.piton("run p.yaml").fails().prints("within its timeout of 1s");
}

#[test]
fn a_signal_inside_a_timeout_is_still_a_cancellation() {
    let project = Project::new();
    package(&project, "\nsteps: [{ name: Stage, timeout: 1h, steps: [{ name: Wait, run: [sleep, '600'] }] }]");
    let mut running = project.spawn("run p.yaml");
    running.wait_for_start("Wait");
    running.signal(libc::SIGTERM);
    running.finish().exits(3).failed(&[]);
}
