//! Error counts, the climb of events, disabled steps and delayed validation, as SSIS has them.

use crate::resume::story::{MISHAPS, SQLITE, Story, gate, nothing, yaml};
use crate::support::dtsx::{Xml, assign, constraint, for_loop, handler, package, sequence, sql, task, variable, xml};
use crate::support::{Outcome, Project};

fn note(text: &str) -> Xml {
    sql(text, &format!("INSERT INTO t VALUES ('{text}')"))
}

fn bad(name: &str) -> Xml {
    sql(name, "SELECT * FROM missing")
}

fn on_error(text: &str, propagates: bool) -> Xml {
    handler("OnError").with([variable("Propagate", 11, -i32::from(propagates)).set("Namespace", "System"), note(text)])
}

fn run(project: &Project, package: Xml) -> (Outcome, Vec<String>) {
    project.db.execute("DROP TABLE IF EXISTS t; CREATE TABLE t (v text)");
    project.write("p.dtsx", package.set("MaxConcurrentExecutables", 1));
    (project.run_in_both_forms("p.dtsx"), project.db.lines("SELECT v FROM t"))
}

fn failing_loop(limit: u32) -> Xml {
    let body = [note("pass"), gate("At", "(DT_WSTR,9)@i").restart_point(), bad("Bad")];
    let each = for_loop("Loop", "@i = 0", "@i < 4", "@i = @i + 1").set("MaxErrorCount", limit).in_order(body);
    package("P").set("MaxErrorCount", 0).with([variable("i", 3, 0), each])
}

#[test]
fn a_loop_ends_when_its_errors_reach_the_limit_and_a_resume_keeps_the_count() {
    for (limit, passes) in [(3, 3), (0, 4)] {
        for mishap in MISHAPS {
            // The gate is a restart point, so its failure ends the attempt and is not counted again.
            let story = Story::dtsx(SQLITE, &failing_loop(limit), nothing);
            story.stops("run", mishap, "At1");
            story.completes("resume --repeat-interrupted");
            assert_eq!(story.values("t").len(), passes);
        }
    }
}

#[test]
fn an_error_counts_in_every_ancestor_even_when_a_failure_branch_handles_it() {
    let project = Project::new();
    let handled = || sequence("Box").with([bad("Bad"), note("mend"), constraint("Bad", "mend").set("Value", 1)]);
    let (outcome, notes) = run(&project, package("P").in_order([handled(), note("next")]));
    outcome.fails().failed(&["Bad", "Box"]);
    assert_eq!(notes, ["mend"]);
    let (outcome, notes) = run(&project, package("P").in_order([handled().set("MaxErrorCount", 2), note("next")]));
    outcome.fails().failed(&["Bad"]);
    assert_eq!(notes, ["mend", "next"]);
    let lenient = |step: Xml| package("P").set("MaxErrorCount", 9).with([step]);
    run(&project, lenient(bad("Bad"))).0.succeeds();
    run(&project, lenient(bad("Bad").set("FailParentOnFailure", "True"))).0.fails();
}

#[test]
fn handlers_run_innermost_first_until_one_does_not_propagate() {
    let project = Project::new();
    let nested = |propagates| {
        let inner = sequence("Box").with([on_error("box", true), bad("Bad").with([on_error("task", propagates)])]);
        package("P").with([on_error("package", true), inner])
    };
    let (outcome, notes) = run(&project, nested(true));
    outcome.fails();
    assert_eq!(notes, ["task", "box", "package"]);
    let (outcome, notes) = run(&project, nested(false));
    outcome.succeeds().failed(&["Bad"]);
    assert_eq!(notes, ["task"]);
    assert_eq!(run(&project, nested(true).set("DisableEventHandlers", "True")).1, ["task", "box"]);
}

#[test]
fn a_child_packages_error_reaches_its_parent_whatever_it_propagates() {
    let project = Project::new();
    project.write("child.dtsx", package("Child").with([on_error("child", false), bad("Bad")]));
    let call = task("Microsoft.ExecutePackageTask", "Call", xml("ExecutePackageTask").set("PackageName", "child.dtsx"));
    let (outcome, notes) = run(&project, package("P").with([on_error("parent", true), call]));
    outcome.fails();
    assert_eq!(notes, ["child", "parent"]);
}

#[test]
fn a_disabled_step_is_a_success_that_is_neither_checked_nor_run() {
    let broken = sequence("Off").set("Disabled", "True").with([note("inside"), assign("Broken", "@nowhere = (")]);
    let computed = note("computed").property_expression("Disable", "@skip");
    let steps = [broken, assign("Decide", "@skip = TRUE"), computed, note("after")];
    let (outcome, notes) = run(&Project::new(), package("P").with([variable("skip", 11, 0)]).in_order(steps));
    outcome.succeeds();
    assert_eq!(notes, ["after"]);
}

#[test]
fn check_accepts_what_is_valid_only_once_variables_have_values() {
    let project = Project::new();
    let computed =
        |name, expression| variable(name, 8, "").set("EvaluateAsExpression", "True").set("Expression", expression);
    let variables = [
        variable("text", 8, ""),
        variable("anything", 13, ""),
        computed("part", "SUBSTRING(@text, 1, LEN(@text) - 1) + (DT_WSTR,9)(10 / (DT_I4)@text)"),
    ];
    let steps = [
        sql("Create", "CREATE TABLE later (v text)"),
        sql("Fill", "SELECT '05', 4").row_into(&["text", "anything"]),
        // No read sees this write, as in SSIS.
        assign("Ignored", "@part = \"x\""),
        sql("Use", "").property_expression(
            "SqlStatementSource",
            r#""INSERT INTO t SELECT '" + @part + (DT_WSTR,9)(@anything + 1) + "' UNION SELECT v FROM later""#,
        ),
    ];
    let (outcome, notes) = run(&project, package("P").with(variables).in_order(steps));
    outcome.succeeds();
    assert_eq!(notes, ["025"]);
    project.piton("check p.dtsx").succeeds();
    project.write("in.csv", "4\n");
    let flow = r#"
variables: {step: {type: object}}
steps:
  - {name: Set, set: {step: "3"}}
  - name: Add
    flow:
      - read: {csv: in.csv, header: false, layout: [{name: n, type: int, delimiter: "\n"}]}
      - derive: {n: n * @step}
      - write: {csv: out.csv}
"#;
    project.write("p.yaml", yaml(flow));
    project.piton("check p.yaml").succeeds();
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.read("out.csv"), "n\n12\n");
}
