//! `retry`: what is tried again, what is not, and that no try doubles another's work.

use piton_testkit::{CommitProxy, Loss};

use crate::support::{Outcome, Project, Running, three_steps, wait_until};

const OFTEN: &str = "{ times: 10000, delay: 10ms, max_delay: 20ms }";
const TWICE: &str = "{ times: 2, delay: 1ms }";

pub fn package(project: &Project, rest: &str) {
    project.db.execute("CREATE TABLE log (step text); CREATE TABLE sales (id integer)");
    let rest = rest.replace("OFTEN", OFTEN).replace("TWICE", TWICE);
    project.write("p.yaml", format!("variables: {{ n: 0 }}\nconnections: {{ db: 'sqlite:db.sqlite' }}{rest}\n"));
}

fn retries(outcome: &Outcome) -> Vec<String> {
    let warnings = outcome.events("warning");
    warnings.iter().filter_map(|warning| Some(warning["message"].as_str()?.split_once("; retry ")?.1.into())).collect()
}

fn retrying(project: &Project, line: &str) -> Running {
    let mut running = project.spawn(line);
    running.wait_until("it has been retried twice", |so_far| retries(so_far).len() >= 2);
    running
}

#[test]
fn handlers_and_branches_see_only_the_last_failure() {
    let steps = r#"
max_errors: 2
steps:
  - name: Fetch
    run: [sh, -c, "echo >> tries; test $(wc -l < tries) -ge 5"]
    retry: { times: 4, delay: 10ms, max_delay: 30ms }
    on_start: [{ name: Start, sql: "INSERT INTO log VALUES ('start')" }]
    on_error: [{ name: Error, sql: "INSERT INTO log VALUES ('error')" }]
  - { name: Else, after: [{ step: Fetch, on: failure }], sql: "INSERT INTO log VALUES ('else')" }"#;
    let project = Project::new();
    package(&project, steps);
    let outcome = project.piton("run p.yaml").succeeds().failed(&[]);
    assert_eq!(retries(&outcome), ["1 of 4 in 10ms", "2 of 4 in 20ms", "3 of 4 in 30ms", "4 of 4 in 30ms"]);
    assert_eq!(project.log(), ["start"]);

    // Four failures count as one error, which is below the package's limit.
    project.remove("tries");
    project.edit("p.yaml", "times: 4", "times: 3");
    let outcome = project.piton("run p.yaml").succeeds().failed(&["Fetch"]);
    assert_eq!((outcome.events("error").len(), project.read("tries").len()), (1, 4));
    assert_eq!(project.log(), ["else", "error", "start", "start"]);
}

#[test]
fn a_flow_goes_on_from_its_last_commit() {
    let steps = r#"
retry: OFTEN
steps:
  - name: Load
    flow:
      - read: { csv: in.csv, types: { id: int } }
      - count: n
      - write: { table: sales, commit: 2 }
  - { name: Count, sql: "INSERT INTO log VALUES (?)", params: ["(DT_WSTR, 9)@n"] }"#;
    for settings in ["", "\ncheckpoint: { save: false }"] {
        for project in Project::on_each_database() {
            package(&project, &format!("{settings}{steps}"));
            project.write("in.csv", "id\n1\n2\n3\n4\n5\nsix\n7\n");
            let running = retrying(&project, "run p.yaml");
            project.write("new.csv", "id\n1\n2\n3\n4\n5\n6\n7\n");
            std::fs::rename(project.path("new.csv"), project.path("in.csv")).unwrap();
            assert_eq!(running.finish().succeeds().rows_read("Load"), 7);
            assert_eq!(project.db.lines("SELECT count(*), sum(id) FROM sales"), ["7|28"]);
            assert_eq!(project.log(), ["7"]);
        }
    }
}

#[test]
fn a_server_that_goes_away_during_a_commit_is_waited_for() {
    let insert = "sql: 'INSERT INTO sales VALUES (1), (2), (3)'";
    let steps = [
        insert.to_owned(),
        format!("transaction: true, steps: [{{ name: Inner, {insert} }}]"),
        "flow: [{ read: { csv: in.csv, types: { id: int } } }, { write: { table: sales, commit: 2 } }]".to_owned(),
    ];
    for step in &steps {
        for (loss, retry, code) in [(Loss::Reply, "OFTEN", 0), (Loss::Request, "OFTEN", 0), (Loss::Reply, "TWICE", 1)] {
            let mut project = Project::on_postgres();
            let tell = "on_error: [{ name: Tell, mkdir: told }]";
            package(&project, &format!("\nsteps: [{{ name: Load, retry: {retry}, {tell}, {step} }}]"));
            project.write("in.csv", "id\n1\n2\n3\n");
            let proxy = CommitProxy::start(&project.db, 1, loss).then_turn_away(3);
            project.set_env("PITON_CONNECTION_DB", proxy.url());
            let outcome = project.piton("run p.yaml").exits(code);
            assert!(retries(&outcome).len() >= 2 && !project.path("told").exists(), "{outcome}");
            if code != 0 {
                outcome.says("not known");
                project.piton("resume p.yaml").succeeds();
            }
            assert_eq!(project.db.lines("SELECT id FROM sales ORDER BY 1"), ["1", "2", "3"], "{step}, {loss:?}");
        }
    }
}

#[test]
fn a_refusal_is_not_retried() {
    let project = Project::new();
    let load = "[{ read: { csv: in.csv, types: { id: int } } }, { write: { table: sales, commit: 2 } }]";
    package(&project, &format!("\nsteps: [{{ name: Load, retry: OFTEN, flow: {load} }}]"));
    project.write("in.csv", "id\n1\n2\nthree\n");
    let running = retrying(&project, "run p.yaml");
    project.write("new.csv", "id\n8\n9\n3\n");
    std::fs::rename(project.path("new.csv"), project.path("in.csv")).unwrap();
    running.finish().refuses();
    assert_eq!(project.db.lines("SELECT id FROM sales ORDER BY 1"), ["1", "2"]);
}

#[test]
fn a_transaction_is_rolled_back_and_tried_whole() {
    let steps = r#"
on_error: [{ name: Error, sql: "INSERT INTO log VALUES ('error')", transaction: none }]
steps:
  - name: Together
    transaction: required
    retry: OFTEN
    steps:
      - { name: Add, set: { n: "@n + 1" } }
      - { name: Log, sql: "INSERT INTO log VALUES (?)", params: ["(DT_WSTR, 9)@n"] }
      - { name: Load, flow: [{ read: { csv: a.csv, types: { id: int } } }, { write: { table: sales } }] }
      - { name: Late, flow: [{ read: { csv: b.csv, types: { id: int } } }, { write: { table: sales } }] }"#;
    for project in Project::on_each_database() {
        package(&project, &steps.replace("OFTEN", TWICE).replace("on_error", "# on_error"));
        project.write("a.csv", "id\n1\n2\n");
        let outcome = project.piton("run p.yaml").fails().failed(&["Late", "Together"]);
        assert_eq!((retries(&outcome).len(), outcome.events("error").len(), project.db.count("sales")), (2, 1, 0));

        project.edit("p.yaml", TWICE, OFTEN);
        project.edit("p.yaml", "# on_error", "on_error");
        let running = retrying(&project, "resume p.yaml");
        std::fs::hard_link(project.path("a.csv"), project.path("b.csv")).unwrap();
        running.finish().succeeds().failed(&[]);
        assert_eq!((project.log(), project.db.count("sales")), (vec!["1".to_owned()], 4));
    }
}

#[test]
fn a_transaction_whose_session_ends_during_a_statement_is_tried_again() {
    let steps = r#"
steps:
  - name: Together
    transaction: required
    retry: TWICE
    steps:
      - { name: Add, set: { n: "@n + 1" } }
      - { name: Log, sql: "INSERT INTO log VALUES (?)", params: ["(DT_WSTR, 9)@n"] }
      - name: Lose
        sql: INSERT INTO sales SELECT 1 WHERE nextval('tries') > 1 OR pg_terminate_backend(pg_backend_pid())"#;
    let project = Project::on_postgres();
    package(&project, steps);
    project.db.execute("CREATE SEQUENCE tries");
    assert_eq!(retries(&project.piton("run p.yaml").succeeds()).len(), 1);
    assert_eq!((project.log(), project.db.count("sales")), (vec!["1".to_owned()], 1));
}

#[test]
fn a_broken_connection_at_any_commit_doubles_nothing() {
    let steps = r#"
retry: TWICE
steps:
  - { name: One, sql: "INSERT INTO log VALUES ('one')" }
  - { name: Together, transaction: required, steps: [{ name: Two, sql: "INSERT INTO log VALUES ('two')" }] }
  - { name: Load, flow: [{ read: { csv: in.csv, types: { id: int } } }, { write: { table: sales, commit: 2 } }] }"#;
    let mut retried = 0;
    for (loss, nth) in [Loss::Reply, Loss::Request].into_iter().flat_map(|loss| (1..=5).map(move |nth| (loss, nth))) {
        let mut project = Project::on_postgres();
        package(&project, steps);
        project.write("in.csv", "id\n1\n2\n3\n4\n5\n");
        let proxy = CommitProxy::start(&project.db, nth, loss);
        project.set_env("PITON_CONNECTION_DB", proxy.url());
        retried += retries(&project.piton("run p.yaml").succeeds()).len();
        assert_eq!(project.log(), ["one", "two"]);
        assert_eq!(project.db.lines("SELECT count(*), sum(id) FROM sales"), ["5|15"]);
    }
    assert!(retried >= 3, "{retried}");
}

#[test]
fn a_transaction_that_committed_before_a_kill_stays_done_while_its_marker_cannot_be_read() {
    let project = Project::on_postgres();
    let inside = r#"[{ name: Log, sql: "INSERT INTO log VALUES ('once')" }]"#;
    package(
        &project,
        &format!("\nsteps: [{{ name: Together, transaction: required, retry: OFTEN, steps: {inside} }}]"),
    );
    project.db.execute(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN NEW; END';
         CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION slow()",
    );
    let mut running = project.spawn("run p.yaml");
    let sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    running.wait_until("it commits", |_| !project.db.lines(sleepers).is_empty());
    running.kill();
    wait_until("the commit is done", || project.log() == ["once"]);

    project.db.execute("ALTER TABLE piton_commits RENAME payload TO hidden");
    let running = retrying(&project, "resume p.yaml");
    project.db.execute("ALTER TABLE piton_commits RENAME hidden TO payload");
    running.finish().succeeds().restored(&["Log"]);
    assert_eq!(project.log(), ["once"]);
}

#[test]
fn work_that_may_be_half_done_is_repeated_only_if_marked_so() {
    let cases = [
        (r#"retry: TWICE, sql: "BEGIN; INSERT INTO log VALUES ('x'); COMMIT; SELECT * FROM gate""#, "part of its work"),
        (r#"retry: TWICE, run: [sh, -c, "kill -9 $$"]"#, "part of its work"),
        (r#"retry: TWICE, sql: "INSERT INTO log VALUES ('x'); BEGIN""#, "part of its work"),
        (r#"retry: TWICE, run: [echo, word], output: n"#, "part of its work"),
        ("run: ['false']", "a `retry` of its own"),
    ];
    for (step, reason) in cases {
        let project = Project::new();
        package(&project, &format!("\nretry: TWICE\nsteps: [{{ name: Step, repeatable: false, {step} }}]"));
        assert!(retries(&project.piton("run p.yaml").fails().prints(reason)).is_empty());
        assert!(project.log().len() <= 1);
        project.edit("p.yaml", "repeatable: false", "repeatable: true");
        assert_eq!(retries(&project.piton("run p.yaml").fails()).len(), 2);
    }
}

#[test]
fn a_retry_reaches_into_child_packages_but_not_past_a_zero_or_into_a_handler() {
    let project = Project::new();
    let steps = r#"
retry: TWICE
steps:
  - { name: Call, package: child.yaml }
  - { name: Once, after: [], retry: 0, delete_folder: p.yaml, on_error: [{ name: Tell, sql: SELECT * FROM gate }] }"#;
    package(&project, steps);
    project.write("child.yaml", "steps: [{ name: Copy, copy: { from: missing, to: there } }]");
    let outcome = project.piton("run p.yaml").fails().prints("Copy: cannot copy");
    assert_eq!(retries(&outcome).len(), 2, "{outcome}");
}

#[test]
fn a_signal_or_a_kill_ends_the_wait_and_a_changed_retry_is_no_edit() {
    for signal in [libc::SIGTERM, libc::SIGKILL] {
        let project = Project::new();
        let steps = r#"
retry: { times: 1, delay: 1h }
steps:
  - { name: First, retry: 5, sql: "INSERT INTO log VALUES ('first')" }
  - { name: Second, retry: { times: 1, delay: 1h }, run: [test, -e, go] }"#;
        package(&project, steps);
        let mut running = project.spawn("run p.yaml");
        running.wait_until("it waits", |so_far| retries(so_far) == ["1 of 1 in 1h"]);
        running.signal(signal);
        assert_eq!(running.finish().code, (signal == libc::SIGTERM).then_some(3));
        project.write("go", "");
        project.edit("p.yaml", "retry: 5", "retry: 6");
        project.piton("run p.yaml").succeeds().restored(&["First"]).ran(&["Second"]);
    }
}

#[test]
fn a_retry_that_could_not_work_is_refused_by_name() {
    let cases = [
        ("{ name: A, transaction: true, steps: [{ name: B, retry: 1, sql: SELECT 1 }] }", "only be retried whole"),
        ("{ name: A, transaction: true, retry: 1, steps: [{ name: B, mkdir: x }] }", "not undo the work of `B`"),
        ("{ name: A, transaction: true, retry: 1, for: { while: 'false' }, steps: [] }", "a plain container"),
        ("{ name: A, retry: 1, sql: SELECT 1 }", "the retained connection `db`"),
        ("{ name: A, retry: yes, mkdir: x }", "expected a whole number"),
        ("{ name: A, retry: { delay: 1s }, mkdir: x }", "`times` is missing"),
        ("{ name: A, retry: { times: 1, delay: soon }, mkdir: x }", "such as `90s`"),
        ("{ name: A, retry: { times: 1, delay: 1m, max_delay: 1s }, mkdir: x }", "shorter than `delay`"),
        ("{ name: A, timeout: 1500ms, mkdir: x }", "whole number of seconds"),
    ];
    let project = Project::new();
    for (step, message) in cases {
        project
            .write("p.yaml", format!("connections: {{ db: {{ url: 'sqlite:db', retain: true }} }}\nsteps: [{step}]"));
        project.piton_plain("run p.yaml").exits(5).says(message);
    }
}

#[test]
fn a_dtsx_is_retried_as_its_caller_says() {
    let project = Project::new();
    package(&project, "\nsteps: [{ name: Call, package: nightly.dtsx, retry: OFTEN }]");
    project.write("nightly.dtsx", three_steps());
    let running = retrying(&project, "run p.yaml");
    project.open_gate();
    running.finish().succeeds().failed(&[]);
    assert_eq!(project.log(), ["First", "Third"]);
}

#[test]
fn another_tool_s_word_is_answered_with_all_the_keys() {
    let project = Project::new();
    project.write("p.yaml", "steps: [{ name: Fetch, run: [fetch], retry: { times: 3, wait: 5s } }]");
    project.piton_plain("run p.yaml").exits(5).says("the keys here are `times`, `delay`, `max_delay`");
}
