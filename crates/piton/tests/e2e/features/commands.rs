//! The commands, with their JSON lines and exit codes.

use serde_json::{Value, json};

use super::yaml;
use crate::support::dtsx::{guid, package, task, xml};
use crate::support::{Project, STEPS, log, three_steps, three_steps_in_yaml, waiting};

fn fields(lines: &[Value], names: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    lines.iter().map(|line| names.iter().map(|name| text(&line[name])).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn run_prints_events_only_when_asked_and_progress_on_standard_error() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    let lines = project.piton("run p.yaml").fails().json();
    assert_eq!(fields(&lines, &["event"]), ["run", "start", "step", "start", "error", "step", "end"]);
    assert_eq!(fields(&lines[4..5], &["path", "message", "line"]), ["Second no such table: gate 7"]);
    assert_eq!(fields(&lines[6..], &["outcome", "exit", "next"]), [r#"failed 1 ["piton resume p.yaml"]"#]);
    project.open_gate();
    let plain = project.piton_plain("resume p.yaml").succeeds().says("as attempt 2").says("2 steps ran, 1 restored");
    assert_eq!(plain.stdout, "");
}

#[test]
fn a_dry_run_prints_the_plan_and_changes_nothing() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints());
    project.piton("run p.dtsx --dry-run").succeeds().says("would start a new run");
    assert!(project.list("") == ["p.dtsx"] && project.state_files().is_empty());
    project.piton("run p.dtsx").fails();
    project.open_gate();
    let saved = project.read("checkpoint.xml");
    let plan = project.piton("resume p.dtsx --dry-run").succeeds().events("plan");
    assert_eq!(fields(&plan, &["action", "name"]), ["keep First", "redo Second", "run Third"]);
    assert_eq!((project.read("checkpoint.xml"), project.log().len()), (saved, 1));
}

#[test]
fn resume_redoes_a_step_or_takes_it_as_done() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    project.piton("run p.yaml").fails();
    project.piton("resume p.yaml --from Frist").exits(6).says("`First`");
    project.piton("resume p.yaml --from First").fails().ran(&["First"]);
    project.piton("resume p.yaml --done Second").succeeds().ran(&["Third"]);
    project.piton("resume p.yaml --from Third").succeeds().says("--from has redone nothing");
    assert_eq!(project.log(), ["First", "First", "Third"]);
}

#[test]
fn status_takes_a_package_a_checkpoint_or_nothing() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints());
    project.write("p.yaml", three_steps_in_yaml());
    project.piton_plain("status").succeeds().prints("No run is unfinished");
    project.piton("run p.dtsx").fails();
    project.piton("run p.yaml --run-key monday").fails();
    for subject in ["p.dtsx", "checkpoint.xml", "p.yaml", "--run-key monday"] {
        let runs = project.piton(&format!("status {subject}")).succeeds().json();
        assert_eq!(fields(&runs, &["state", "attempt"]), ["failed 1"]);
        let steps = fields(runs[0]["steps"].as_array().unwrap(), &["name", "outcome", "error"]);
        assert_eq!(steps, ["First succeeded null", "Second failed no such table: gate"]);
    }
    assert_eq!(project.piton("status").succeeds().json().len(), 2);
    project.open_gate();
    project.piton("run p.dtsx").succeeds();
    assert_eq!(fields(&project.piton("status p.dtsx").json(), &["state"]), ["succeeded"]);
    assert_eq!(fields(&project.piton("status").json(), &["run_key"]), ["monday"]);
}

#[test]
fn status_works_during_a_run_and_after_a_kill() {
    let project = Project::new();
    project.write("p.dtsx", package("Nightly").in_order([log("First"), waiting("Wait")]));
    let mut run = project.spawn("run p.dtsx");
    run.wait_until("the program runs", |_| project.has("waiting"));
    project.piton_plain("status p.dtsx").succeeds().prints("succeeded   First").prints("running     Wait");
    run.kill();
    project.write("go", "");
    project.piton_plain("status p.dtsx").succeeds().prints("interrupted Wait").prints("piton resume");
}

#[test]
fn two_connections_with_one_id_are_refused() {
    let project = Project::new();
    let copied = three_steps().connection("copy", "OLEDB", "sqlite:copy.sqlite").to_string();
    project.write("p.dtsx", copied.replace(&guid("copy"), &guid("db")));
    project.piton("run p.dtsx").exits(5).says("the connections `db` and `copy` have the same ID");
}

#[test]
fn reset_says_that_a_key_which_had_succeeded_will_run_again() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    project.open_gate();
    project.piton("run p.yaml --run-key monday").succeeds();
    project.piton("reset p.yaml --run-key monday").succeeds().says("the key `monday` starts over");
    project.piton("run p.yaml --run-key monday").succeeds().ran(&["First", "Second", "Third"]);
}

#[test]
fn reset_discards_the_checkpoint_but_no_other_file() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints());
    project.write("p.yaml", three_steps_in_yaml());
    for package in ["p.dtsx", "p.yaml"] {
        project.piton(&format!("run {package}")).fails();
        assert_eq!(project.piton(&format!("reset {package}")).succeeds().events("reset").len(), 1);
        project.piton(&format!("reset {package}")).succeeds().says("no checkpoint to discard");
    }
    project.piton("reset p.dtsx --checkpoint p.yaml").fails();
    project.open_gate();
    project.piton("run p.dtsx").succeeds().ran(&STEPS);
    project.piton("run p.yaml").succeeds().ran(&STEPS);
}

#[test]
fn check_lists_what_is_unsupported_without_connecting_and_run_refuses_it() {
    let project = Project::new();
    let script = task("Microsoft.ScriptTask", "Script", xml("ScriptProject"));
    project.write("all/a.dtsx", three_steps());
    project.write("all/deep/b.dtsx", package("Nightly").in_order([log("First"), script]));
    project.write("all/deep/c.yaml", "steps: [");
    project.write("all/notes.txt", "");
    let lines = project.piton("check all").exits(5).json();
    assert_eq!(
        fields(&lines, &["path", "loaded", "runnable", "unsupported"]),
        ["all/a.dtsx true true []", r#"all/deep/b.dtsx true false ["Script Task"]"#, "all/deep/c.yaml false false []"]
    );
    project.piton_plain("check all").prints("1 of 3 packages").prints("1  Script Task");
    project.piton("run all/deep/b.dtsx").exits(5).says("Script Task is not supported");
    assert_eq!(project.list("all").len(), 4);
    project.piton(r"check all/deep/b.dtsx --set \Package\Script.Disable=true").succeeds();
}

#[test]
fn check_says_what_a_crash_would_cost() {
    let project = Project::new();
    project.write(
        "p.yaml",
        yaml(
            "
steps:
  - { name: Read, sql: SELECT 1 }
  - { name: Write, sql: DELETE FROM t }
  - { name: Load, flow: [{ read: { csv: in.csv } }, { write: { table: t } }] }
  - { name: Program, run: ['true'] }",
        ),
    );
    let lines = project.piton("check p.yaml").succeeds().json();
    assert_eq!(
        fields(lines[0]["steps"].as_array().unwrap(), &["guarantee"]),
        ["redone whole", "exactly once", "resumes mid-flow", "asks"]
    );
}

#[test]
fn eval_prints_a_type_and_a_value() {
    let project = Project::new();
    for (arguments, kind, value) in [
        ("'1 + 2'", "DT_I4", json!(3)),
        ("-1", "DT_I4", json!(-1)),
        ("NULL(DT_I4)", "DT_I4", json!(null)),
        ("'1 < 2'", "DT_BOOL", json!(true)),
        ("(DT_NUMERIC,5,2)1", "DT_NUMERIC", json!("1.00")),
        (r#"(DT_DBDATE)"2024-02-29""#, "DT_DBDATE", json!("2024-02-29")),
        ("UPPER(@a) --set a=été", "DT_WSTR", json!("ÉTÉ")),
    ] {
        assert_eq!(
            project.piton(&format!("eval {arguments}")).succeeds().json(),
            [json!({"type": kind, "value": value})]
        );
    }
    project.piton("eval 1/0").fails().prints("division by zero");
    assert_eq!(project.piton_plain("eval 6*7").succeeds().stdout, "42\n");
}

#[test]
fn every_command_has_the_same_exit_codes() {
    let project = Project::new();
    project.write("broken.yaml", "stepz: []");
    for command in ["run", "resume", "status", "reset", "check"] {
        project.piton_plain(&format!("{command} missing.yaml")).exits(4).says("missing.yaml");
        project.piton_plain(&format!("{command} broken.yaml")).exits(5).says("broken.yaml:1:1");
        project.piton(&format!("{command} broken.yaml --nonsense")).exits(6);
        project.piton_plain(&format!("{command} --help")).succeeds().prints("Usage");
    }
    project.piton_plain("").exits(6);
    project.piton("run broken.yaml --from A").exits(6).says("--from is an option of `piton resume`");
}
