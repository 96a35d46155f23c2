//! Edits to the package, and other values and databases, between attempts.

use super::flows::{PLAIN, load};
use super::story::{Mishap, SQLITE, Story, gate, nothing, offers, yaml};
use crate::support::dtsx::{package, parameter, sql};

const STEPS: &str = r#"
parameters: {region: north, later: one}
variables: {day: monday}
steps:
  - {name: Empty, sql: DELETE FROM t}
  - {name: First, sql: "INSERT INTO t VALUES (?), (?), ('first')", params: ["@region", "@day"]}
  - {name: Gate, GATE(gate)}
  - {name: Second, sql: "INSERT INTO stage VALUES (?)", params: ["@later"]}
"#;

fn steps() -> Story {
    Story::yaml(SQLITE, STEPS, nothing)
}

/// Fails at the gate with the package as it was before `right` took the place of `wrong`.
fn fail_then_correct(story: &Story, right: &str, wrong: &str) {
    let corrected = story.read("p.yaml");
    story.edit("p.yaml", right, wrong);
    story.fails_at("gate");
    story.write("p.yaml", corrected);
}

#[test]
fn rule_28_an_edit_to_a_finished_step_is_refused_with_the_difference_and_from_redoes_it() {
    let story = steps();
    fail_then_correct(&story, "'first'", "'frist'");
    story.refuses("run");
    let refusal = story.refuses("resume").says("`First` has finished").says("('frist')").says("('first')");
    story.completes_by(&refusal, "--from Empty");

    let story = steps();
    fail_then_correct(&story, "'first'", "'frist'");
    story.db.execute("DELETE FROM t");
    story.completes("resume --from First").restored(&["Empty"]);
}

#[test]
fn rule_28_force_accepts_an_edit_once_and_for_all() {
    let story = steps();
    fail_then_correct(&story, "INSERT INTO t", "insert into t");
    story.arrange(Mishap::Failure, "gate");
    story.follow(&story.refuses("resume"), "--force").fails();
    story.completes("resume").ran(&["Gate", "Second"]);
}

#[test]
fn rule_28_an_edit_to_a_half_committed_flow_is_refused() {
    let story = load(SQLITE, &PLAIN.replace("steps:\n", "steps:\n  - {name: Empty, sql: DELETE FROM sales}\n"));
    let wrong = "      - filter: id != 5\n      - count";
    story.edit("p.yaml", "      - count", wrong);
    story.fails_at_row("run", 350);
    story.edit("p.yaml", wrong, "      - count");
    story.completes_by(&story.refuses("resume").says("part of its work"), "--from Empty");
}

#[test]
fn rule_28_an_edit_to_the_script_file_of_a_finished_step_is_refused() {
    let text = STEPS.replace("sql: DELETE FROM t}", "sql: {file: empty.sql}}");
    let story = Story::yaml(SQLITE, &text, |project| project.write("empty.sql", "DELETE FROM t;\n"));
    story.write("empty.sql", "DELETE FROM t WHERE v = 'old';\n");
    story.fails_at("gate");
    story.write("empty.sql", "DELETE FROM t WHERE v = 'old';\r\n");
    story.typed("resume --dry-run").succeeds();
    story.write("empty.sql", "DELETE FROM t;\n");
    story.completes_by(&story.refuses("resume").says("empty.sql"), "--from Empty");
}

#[test]
fn rule_28_an_edit_inside_a_child_package_is_refused() {
    let story =
        Story::yaml(SQLITE, "steps: [{name: Call, package: c.yaml}]", |project| project.write("c.yaml", yaml(STEPS)));
    story.edit("c.yaml", "'first'", "'frist'");
    story.fails_at("gate");
    story.edit("c.yaml", "'frist'", "'first'");
    story.completes_by(&story.refuses("resume"), "--from 'Call\\c\\Empty'");
}

#[test]
fn rule_28_a_step_put_before_a_finished_one_is_refused() {
    let story = steps();
    fail_then_correct(&story, "  - {name: Empty, sql: DELETE FROM t}\n", "");
    story.completes_by(&story.refuses("resume").says("`Empty` has been put before it"), "--from Empty");
}

#[test]
fn rule_28_a_step_put_into_a_finished_container_or_taken_out_is_refused() {
    let inner = "{name: A, sql: DELETE FROM t}, {name: B, sql: INSERT INTO t VALUES (1)}";
    let text = format!("steps: [{{name: Box, steps: [{inner}]}}, {{name: Gate, GATE(gate)}}]");
    let story = Story::yaml(SQLITE, &text, nothing);
    fail_then_correct(&story, ", {name: B, sql: INSERT INTO t VALUES (1)}", "");
    story.completes_by(&story.refuses("resume"), "--from 'Box\\B'");

    let story = Story::yaml(SQLITE, &text, nothing);
    fail_then_correct(&story, "(1)}", "(1)}, {name: C, sql: INSERT INTO t VALUES (2)}");
    story.completes_by(&story.refuses("resume").says("no longer in the package"), "--fresh");
}

#[test]
fn rule_28_a_value_that_a_finished_step_used_is_refused_and_the_way_on_keeps_the_new_one() {
    for (name, right) in [("region", "north"), ("day", "monday")] {
        let story = steps();
        story.stops(&format!("run --set {name}=wrong"), Mishap::Failure, "gate");
        let refusal = story.refuses(&format!("resume --set {name}={right}")).says("was: wrong");
        story.completes_by(&refusal, "--from Empty");
    }
    let story = steps();
    fail_then_correct(&story, "day: monday", "day: sunday");
    story.completes_by(&story.refuses("resume").says("was: sunday"), "--from Empty");
}

#[test]
fn rule_28_another_database_is_refused() {
    let story = steps();
    std::fs::copy(story.path("db.sqlite"), story.path("other.db.sqlite")).unwrap();
    story.stops("run --connection db=sqlite:other.db.sqlite", Mishap::Failure, "gate");
    let refusal = story.refuses("resume --connection db=sqlite:db.sqlite").says("other.db.sqlite");
    story.completes_by(&refusal, "--from Empty");
}

#[test]
fn rule_28_run_resumes_only_with_the_same_parameters() {
    let story = steps();
    story.stops("run --set later=two", Mishap::Failure, "gate");
    story.refuses("run").says("other parameters");
    story.stops("run --set later=two", Mishap::Failure, "gate").restored(&["Empty", "First"]);
    story.follow(&story.refuses("run --set later=three"), "--fresh").succeeds();
    assert_eq!(story.values("stage"), ["three"]);
}

#[test]
fn rule_28_resume_inherits_the_arguments_and_may_change_a_parameter_that_is_unread() {
    let story = steps();
    story.edit("p.yaml", "region: north", "region: default");
    story.stops("run --set region=north --set later=wrong", Mishap::Failure, "gate");
    story.stops("resume --set later=one", Mishap::Kill, "gate");
    story.completes("resume").restored(&["Empty", "First"]);
}

#[test]
fn rule_28_resume_does_not_ignore_a_value_for_a_variable_that_a_step_has_written() {
    let text = r#"
variables: {day: none}
steps:
  - {name: Choose, set: {day: '"monday"'}}
  - {name: Gate, GATE(gate)}
  - {name: Use, sql: "INSERT INTO t VALUES (?)", params: ["@day"]}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    story.fails_at("gate");
    let refusal = story.refuses("resume --set day=friday").says("`Choose` has already set User::day");
    story.arrange(Mishap::Kill, "gate");
    story.follow(&refusal, "--force");
    story.typed("resume").succeeds();
    assert_eq!(story.values("t"), ["friday"]);
}

const LOOP: &str = r#"
variables: {i: 0, seen: 0}
steps:
  - {name: Empty, sql: DELETE FROM t}
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps:
      - {name: Early gate, GATE(early{{ @i }})}
      - {name: Look, sql: SELECT 1, into: [seen]}
      - {name: Insert, sql: "INSERT INTO t VALUES (? * 10)", params: ["@i"]}
      - {name: Late gate, GATE(late{{ @i }})}
"#;

#[test]
fn rule_28_an_edit_to_a_step_whose_earlier_iterations_left_something_is_refused() {
    let story = Story::yaml(SQLITE, LOOP, nothing);
    story.edit("p.yaml", "* 10", "* 11");
    story.fails_at("early2");
    story.edit("p.yaml", "* 11", "* 10");
    story.completes_by(&story.refuses("resume"), "--from Empty");
}

#[test]
fn rule_28_a_query_in_a_loop_may_be_edited_and_is_then_known_as_it_is() {
    let story = Story::yaml(SQLITE, LOOP, nothing);
    story.fails_at("early2");
    story.edit("p.yaml", "SELECT 1", "SELECT 2");
    story.stops("resume", Mishap::Failure, "late2");
    story.completes("resume");
}

#[test]
fn rule_28_a_dtsx_is_guarded_in_the_same_way() {
    let first = sql("First", "DELETE FROM t; INSERT INTO t VALUES (?)").bind(&["$Package::region"]);
    let plain =
        package("P").with([parameter("region", 8, "north")]).in_order([first, gate("Gate", "\"\"").restart_point()]);
    for (package, is_asked) in [(plain.clone(), false), (plain.checkpoints(), true)] {
        let story = Story::dtsx(SQLITE, &package, nothing);
        story.stops("run --set region=south", Mishap::Failure, "Gate");
        if is_asked {
            assert_eq!(offers(&story.refuses("run")), ["piton resume p.dtsx", "piton run p.dtsx --fresh"]);
        }
        story.edit("p.dtsx", "DELETE FROM", "delete from");
        story.completes_by(&story.refuses("resume --set region=north"), "--from First");
    }
}

#[test]
fn rule_28_another_way_to_the_same_package_is_no_change() {
    let story = steps();
    story.fails_at("gate");
    story.arrange(Mishap::Failure, "gate");
    story.shell("ln -s project ../current && piton run ../current/p.yaml --json").fails().restored(&["Empty", "First"]);
    story.is_complete(story.piton("run ../project/p.yaml")).ran(&["Gate", "Second"]);
}
