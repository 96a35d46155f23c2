//! Transactions of containers and of retained connections, and the state that dies with a connection.

use super::story::{MISHAPS, Mishap, POSTGRES, SQLITE, Start, Story, gate, nothing, yaml};
use crate::support::dtsx::{package, sequence, sql};

const UNIT: &str = r#"
variables: {i: 0, sum: 0}
steps:
  - {name: Before, sql: INSERT INTO t VALUES ('before')}
  - name: Unit
    transaction: required
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    on_start: [{name: Open, set: {sum: "@sum + 0"}}]
    steps:
      - {name: Add, set: {sum: "@sum + @i"}}
      - {name: Insert, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)@sum"]}
      - {name: Load, flow: [{read: {csv: in.csv}}, {write: {table: stage, commit: 1}}]}
      - {name: Gate, GATE({{ @i }})}
  - {name: Last, GATE(end)}
"#;

fn unit(start: Start) -> Story {
    Story::yaml(start, UNIT, |project| project.write("in.csv", "v\na\nb\n"))
}

fn retained(start: Start, text: &str) -> Story {
    Story::new(start, "p.yaml", &yaml(text).replace("retain: false", "retain: true"), nothing)
}

#[test]
fn rule_16_a_containers_transaction_is_rolled_back_rerun_whole_and_never_repeated() {
    for start in [SQLITE, POSTGRES] {
        let story = unit(start);
        for (line, mishap) in ["run", "resume"].into_iter().zip(MISHAPS) {
            story.stops(line, mishap, "3");
            assert_eq!((story.values("t"), story.db.count("stage")), (vec!["before".to_owned()], 0));
        }
        story.stops("resume", Mishap::Kill, "end");
        story.refuses("resume --from Insert").says("--from Unit");
        story.completes("resume").ran(&["Last"]);
    }
}

#[test]
fn rule_16_a_dtsx_transaction_is_one_unit_and_done_holds_inside_it() {
    let steps = [
        sql("A", "INSERT INTO t VALUES (1)"),
        gate("Gate", "\"\"").restart_point(),
        sql("B", "INSERT INTO t VALUES (2)"),
    ];
    let plain = package("P").with([sequence("Unit").set("TransactionOption", 2).in_order(steps)]);
    for package in [plain.clone(), plain.checkpoints()] {
        let story = Story::dtsx(SQLITE, &package, nothing);
        story.fails_at("Gate");
        story.stops("resume", Mishap::Kill, "Gate").ran(&["A"]);
        story.completes_by(&story.refuses("resume"), "--done 'Unit\\Gate'").ran(&["A", "B", "Unit"]);
    }
}

#[test]
fn rule_16_an_item_cannot_be_skipped_in_a_loop_that_starts_over() {
    let story = unit(SQLITE);
    story.fails_at("2").never_shows("--skip-item");
    story.typed("resume --skip-item").exits(6).says("its transaction was rolled back");
    story.typed("resume --done Gate").exits(6).says("starts again from its first item");
    story.completes("resume");
}

#[test]
fn rule_16_a_transaction_over_two_databases_is_unsupported() {
    let story = unit(SQLITE);
    story.write(
        "two.yaml",
        "connections: {db: 'sqlite:db.sqlite', other: 'sqlite:other.sqlite'}
transaction: required
steps:
  - {name: A, connection: db, sql: INSERT INTO t VALUES (1)}
  - {name: B, connection: other, sql: CREATE TABLE u (v text)}",
    );
    story.piton("run two.yaml").exits(5).says("two databases");
    assert_eq!(story.db.count("t"), 0);
}

const BY_HAND: &str = r#"
variables: {i: 0}
steps:
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps:
      - {name: Begin, sql: BEGIN}
      - {name: Insert, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)@i"]}
      - {name: Gate, GATE({{ @i }})}
      - {name: Commit, sql: COMMIT}
      - {name: After, GATE(after{{ @i }})}
      - {name: Undo, after: [{step: Gate, on: failure}], sql: ROLLBACK}
"#;

#[test]
fn rule_16_steps_in_a_hand_written_transaction_are_finished_only_when_it_commits() {
    for start in [SQLITE, POSTGRES] {
        let story = retained(start, BY_HAND);
        story.fails_at("1");
        story.stops("resume", Mishap::Kill, "2");
        assert_eq!(story.values("t"), ["1"]);
        story.stops("resume", Mishap::Failure, "after3");
        story.completes("resume").ran(&["After", "Loop"]);
    }
}

#[test]
fn rule_16_a_hand_written_transaction_around_a_loop_is_redone_from_its_beginning() {
    let text = r#"
variables: {i: 0}
steps:
  - {name: Begin, sql: BEGIN}
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps: [{name: Insert, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)@i"]}]
  - {name: Gate, GATE(end)}
  - {name: Commit, sql: COMMIT}
"#;
    for (start, mishap) in [SQLITE, POSTGRES].into_iter().zip(MISHAPS) {
        let story = retained(start, text);
        story.stops("run", mishap, "end");
        story.completes("resume").restored(&[]);
    }
}

#[test]
fn rule_16_skipping_an_item_leaves_out_its_hand_written_transaction() {
    let story = retained(SQLITE, BY_HAND);
    story.fails_at("2");
    story.typed("resume --skip-item").succeeds();
    assert_eq!(story.values("t"), ["1", "3"]);
}

#[test]
fn rule_16_done_for_a_hand_written_commit_keeps_the_steps_that_it_committed() {
    let text = r#"
steps:
  - {name: Begin, sql: BEGIN}
  - {name: Insert, sql: INSERT INTO t VALUES (1)}
  - {name: Commit, sql: COMMIT; SELECT pg_sleep(60) FROM trace}
"#;
    let story = retained(POSTGRES, text);
    story.db.execute("INSERT INTO trace VALUES ('wait')");
    let mut running = story.spawn("run p.yaml");
    running.wait_until("it has committed", |_| story.db.count("t") == 1);
    running.kill();
    story.completes_by(&story.refuses("resume"), "--done Commit").ran(&[]);
}

const SESSION: &str = r#"
steps:
  - {name: Create, sql: CREATE TEMP TABLE work (v text)}
  - {name: Fill, sql: "INSERT INTO work VALUES ('a'), ('b')"}
  - {name: Other, sql: INSERT INTO stage VALUES ('once')}
  - {name: Gate, GATE(use)}
  - {name: Use, sql: INSERT INTO t SELECT v FROM work}
  - {name: Last, GATE(end)}
  - {name: Unrelated, sql: INSERT INTO stage VALUES ('last')}
"#;

#[test]
fn rule_16_steps_that_built_temporary_tables_run_again_while_they_are_needed() {
    for start in [SQLITE, POSTGRES] {
        let story = retained(start, SESSION);
        story.fails_at("use");
        story.stops("resume", Mishap::Kill, "use").ran(&["Create", "Fill"]);
        story.stops("resume", Mishap::Failure, "end");
        story.completes("resume").ran(&["Last", "Unrelated"]);
    }
}

#[test]
fn rule_16_a_setting_is_made_again() {
    let text = r#"
steps:
  - {name: Set, sql: SET TIME ZONE 'Asia/Tokyo'}
  - {name: Gate, GATE(use)}
  - {name: Use, sql: INSERT INTO t VALUES (current_setting('TimeZone'))}
"#;
    let story = retained(POSTGRES, text);
    story.fails_at("use");
    story.completes("resume");
    assert_eq!(story.values("t"), ["Asia/Tokyo"]);
}

#[test]
fn rule_16_a_step_that_built_state_and_did_other_work_is_refused() {
    let story = retained(SQLITE, &SESSION.replace("('a'), ('b')", "('a'), ('b'); INSERT INTO t VALUES ('other')"));
    story.fails_at("use");
    let refusal = story.refuses("resume").says("would repeat other work");
    story.db.execute("DELETE FROM t; DELETE FROM stage");
    story.completes_by(&refusal, "--from Fill");
}
