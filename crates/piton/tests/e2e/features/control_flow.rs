//! Constraints, containers, variables and property expressions, in both forms.

use super::in_both_forms;
use crate::support::dtsx::{
    assign, constraint, for_loop, foreach_file, package, parameter, sequence, shell, sql, variable,
};

const KEEP: &str = "INSERT INTO log VALUES (?)";

#[test]
fn constraints_follow_results_expressions_and_and_or() {
    let names = [
        "Good",
        "On success",
        "On failure",
        "On completion",
        "If true",
        "If false",
        "Result or test",
        "Both",
        "Either",
    ];
    let tested = |from, to, operation, test| constraint(from, to).set("EvalOp", operation).set("Expression", test);
    let dtsx =
        package("Nightly").listed(sql("Bad", "SELECT 1/0")).with(names.map(|name| sql(name, "SELECT 1"))).with([
            constraint("Bad", "On success"),
            constraint("Bad", "On failure").set("Value", 1),
            constraint("Bad", "On completion").set("Value", 2),
            tested("Good", "If true", 3, "1 < 2"),
            tested("Good", "If false", 1, "1 > 2"),
            tested("Bad", "Result or test", 4, "1 < 2"),
            constraint("Good", "Both"),
            constraint("Bad", "Both"),
            constraint("Good", "Either").set("LogicalAnd", false),
            constraint("Bad", "Either").set("LogicalAnd", false),
        ]);
    let steps = "
steps:
  - { name: Bad, sql: SELECT 1/0 }
  - { name: Good, sql: SELECT 1, after: [] }
  - { name: On success, sql: SELECT 1, after: [Bad] }
  - { name: On failure, sql: SELECT 1, after: [{ step: Bad, on: failure }] }
  - { name: On completion, sql: SELECT 1, after: [{ step: Bad, on: completion }] }
  - { name: If true, sql: SELECT 1, after: [{ step: Good, if: 1 < 2 }] }
  - { name: If false, sql: SELECT 1, after: [{ step: Good, if: 1 > 2 }] }
  - { name: Result or test, sql: SELECT 1, after: [{ step: Bad, or_if: 1 < 2 }] }
  - { name: Both, sql: SELECT 1, after: [Good, Bad] }
  - { name: Either, sql: SELECT 1, after: [Good, Bad], join: any }";
    for (project, package) in in_both_forms(dtsx, steps) {
        let outcome = project.piton(&format!("run {package}")).fails().failed(&["Bad"]);
        outcome.ran(&["Good", "On failure", "On completion", "If true", "Result or test", "Either"]);
    }
}

#[test]
fn branches_run_side_by_side_and_join() {
    let meet = |own: &str, other: &str| format!("touch {own}; until test -e {other}; do sleep 0.01; done");
    let dtsx =
        package("Nightly").with([shell("A", &meet("a", "b")), shell("B", &meet("b", "a")), sql("Join", "SELECT 1")]);
    let steps = format!(
        "steps:\n- {{ name: A, run: [sh, -c, {}] }}\n- {{ name: B, after: [], run: [sh, -c, {}] }}\n- {{ name: Join, after: [A, B], sql: SELECT 1 }}",
        meet("a", "b"),
        meet("b", "a")
    );
    for (project, package) in in_both_forms(dtsx.with([constraint("A", "Join"), constraint("B", "Join")]), &steps) {
        assert_eq!(project.piton(&format!("run {package}")).succeeds().named("succeeded")[2..], ["Join"]);
    }
}

#[test]
fn loops_nest_and_an_inner_variable_hides_an_outer_one() {
    let body = [assign("Label", r#"@label = (DT_WSTR,9)@i + RIGHT(@file, 6)"#), sql("Keep", KEEP).bind(&["label"])];
    let files = foreach_file("Files", "in", "*.csv", "User::file").in_order(body);
    let group = sequence("Group")
        .listed(variable("label", 8, ""))
        .listed(for_loop("Count", "@i = 1", "@i <= 2", "@i = @i + 1").listed(files));
    let dtsx = package("Nightly").with([variable("i", 3, 0), variable("file", 8, ""), variable("label", 8, "outer")]);
    let steps = "
variables: { i: 0, file: '', label: outer }
steps:
  - name: Group
    variables: { label: '' }
    steps:
      - name: Count
        for: { init: '@i = 1', while: '@i <= 2', next: '@i = @i + 1' }
        steps:
          - name: Files
            foreach: { files: in/*.csv, as: file }
            steps:
              - { name: Label, set: { label: '(DT_WSTR,9)@i + RIGHT(@file, 6)' } }
              - { name: Keep, sql: 'INSERT INTO log VALUES (?)', params: ['@label'] }
  - { name: Last, sql: 'INSERT INTO log VALUES (?)', params: ['@label'] }";
    for (project, package) in in_both_forms(dtsx.in_order([group, sql("Last", KEEP).bind(&["label"])]), steps) {
        ["in/b.csv", "in/a.csv", "in/c.txt", "in/below/d.csv"].into_iter().for_each(|file| project.write(file, ""));
        project.piton(&format!("run {package}")).succeeds();
        assert_eq!(project.db.lines("SELECT * FROM log"), ["1/a.csv", "1/b.csv", "2/a.csv", "2/b.csv", "outer"]);
    }
}

#[test]
fn property_expressions_and_computed_variables_see_current_values() {
    let computed = variable("twice", 3, 0).set("EvaluateAsExpression", true).set("Expression", "@n * 2");
    let steps = [
        assign("Set", "@n = @[$Package::start] + 1"),
        sql("Computed", "stale")
            .property_expression("SqlStatementSource", r#""INSERT INTO log VALUES (" + (DT_WSTR,9)@twice + ")""#),
        sql("Off", "SELECT 1/0").property_expression("Disable", "@n > 0"),
        sql("After", "SELECT 1"),
    ];
    let dtsx = package("Nightly").with([parameter("start", 3, 20), variable("n", 3, 0), computed]).in_order(steps);
    let steps = r#"
parameters: { start: 20 }
variables: { n: 0, twice: { expression: '@n * 2' } }
steps:
  - { name: Set, set: { n: '@start + 1' } }
  - { name: Computed, sql: { expression: '"INSERT INTO log VALUES (" + (DT_WSTR,9)@twice + ")"' } }
  - { name: 'Off', sql: SELECT 1/0, if: '@n <= 0' }
  - { name: After, sql: SELECT 1 }"#;
    for (project, package) in in_both_forms(dtsx, steps) {
        project.piton(&format!("run {package}")).succeeds().ran(&["Set", "Computed", "After"]);
        assert_eq!(project.log(), ["42"]);
    }
}

#[test]
fn a_variable_refuses_a_value_that_its_type_cannot_hold() {
    let dtsx = package("Nightly").listed(variable("n", 2, 0)).listed(assign("Set", "@n = 40000"));
    for (project, package) in
        in_both_forms(dtsx, "variables: { n: { type: DT_I2, value: 0 } }\nsteps: [{ name: Set, set: { n: 40000 } }]")
    {
        project.piton(&format!("run {package}")).fails().says("User::n").says("40000");
    }
}

#[test]
fn a_forced_failure_follows_the_work_and_the_run_resumes_once_it_is_lifted() {
    let forced = sql("Forced", "INSERT INTO log VALUES ('work')").set("ForceExecutionResult", 1).restart_point();
    let dtsx = package("Nightly").checkpoints().in_order([sql("First", "SELECT 1"), forced]);
    let steps = "steps: [{ name: First, sql: SELECT 1 }, { name: Forced, sql: INSERT INTO log VALUES ('work'), force_result: failure }]";
    for (project, package) in in_both_forms(dtsx, steps) {
        project.piton(&format!("run {package}")).fails().failed(&["Forced"]).says("its work was done");
        assert_eq!(project.log(), ["work"]);
        project.edit(
            package,
            if package == "p.dtsx" { r#"DTS:ForceExecutionResult="1""# } else { ", force_result: failure" },
            "",
        );
        project.piton(&format!("run {package}")).succeeds().restored(&["First"]).ran(&["Forced"]);
    }
}

#[test]
fn a_forced_success_lets_the_next_step_run() {
    let steps = [sql("Forced", "SELECT 1/0").set("ForceExecutionResult", 0), sql("Next", "SELECT 1")];
    let dtsx = package("Nightly").set("MaxErrorCount", 2).in_order(steps);
    let steps = "max_errors: 2\nsteps: [{ name: Forced, sql: SELECT 1/0, force_result: success }, { name: Next, sql: SELECT 1 }]";
    for (project, package) in in_both_forms(dtsx, steps) {
        project.piton(&format!("run {package}")).succeeds().ran(&["Forced", "Next"]).says("division by zero");
    }
}
