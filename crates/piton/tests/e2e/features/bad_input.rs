//! Broken packages, missing servers and full disks.

use piton_testkit::Postgres;
use piton_testkit::smtp::ReservedPort;

use super::yaml;
use crate::support::dtsx::{assign, package};
use crate::support::{Project, log, three_steps, three_steps_in_yaml};

#[test]
fn a_broken_package_shows_its_file_line_and_a_caret_and_runs_nothing() {
    let (dtsx, yaml) = (three_steps().to_string(), three_steps_in_yaml());
    let misspelled = package("Nightly").in_order([log("First"), assign("Set", "@nope = 1")]).to_string();
    for (file, text, culprit, cause) in [
        ("p.yaml", yaml.replace("sql: SELECT", "sqll: SELECT"), "sqll", "the nearest known name is `sql`"),
        ("p.yaml", yaml.replace("    sql: SELECT", "\tsql: SELECT"), "\tsql", "not valid YAML"),
        ("p.yaml", format!("{yaml}    after: [Secnod]\n"), "Secnod", "`Second`"),
        ("p.yaml", format!("{yaml}    if: 1 +\n"), "1 +", "`Third`"),
        ("p.dtsx", dtsx.replace("</DTS:Executables>", "</DTS:Steps>"), "</DTS:Steps>", "XML"),
        ("p.dtsx", dtsx.replace(r#"To="Third""#, r#"To="Thrid""#), "Thrid", "there is no step"),
        ("p.dtsx", misspelled, "@nope", "`Set`"),
    ] {
        let project = Project::new();
        project.write(file, &text);
        let line = text.lines().position(|line| line.contains(culprit)).unwrap() + 1;
        project.piton(&format!("run {file}")).exits(5).says(&format!("--> {file}:{line}:")).says("^").says(cause);
        assert_eq!(project.list(""), [file]);
    }
}

#[test]
fn an_unreachable_database_is_named_and_nothing_finished_is_lost() {
    let project = Project::on_postgres();
    project.write(
        "p.yaml",
        yaml("steps: [{ name: First, run: ['true'] }, { name: Second, sql: CREATE TABLE t (a int) }]"),
    );
    let closed = ReservedPort::new();
    let url = project.db.url().replace(&format!(":{}", Postgres::port()), &format!(":{}", closed.port()));
    let failure = project.piton(&format!("run p.yaml --connection db={url}")).fails().never_shows(Postgres::PASSWORD);
    failure
        .says("`Second`: connection `db`")
        .says(&closed.port().to_string())
        .says("refused")
        .says("piton resume p.yaml");
    project.piton("resume p.yaml").succeeds().restored(&["First"]);
}

#[test]
fn a_load_that_fills_the_disk_says_so_and_resumes() {
    for destination in ["csv: out.csv", "table: t"] {
        let project = Project::new();
        let rows: String = (0..20_000).map(|row| format!("{row},{row:060}\n")).collect();
        project.write("in.csv", format!("a,b\n{rows}"));
        let load = format!("{{ name: Load, flow: [{{ read: {{ csv: in.csv }} }}, {{ write: {{ {destination} }} }}] }}");
        project.write(
            "p.yaml",
            yaml(&format!("steps: [{{ name: First, sql: 'CREATE TABLE t (a text, b text)' }}, {load}]")),
        );
        let full = project.shell("ulimit -f 400; piton run p.yaml").fails().says("`Load`").says("piton resume p.yaml");
        full.says(if destination == "table: t" { "disk" } else { "out.csv" });
        assert!(!project.has("out.csv"));
        project.piton("resume p.yaml").succeeds().restored(&["First"]);
        match destination {
            "table: t" => assert_eq!(project.db.lines("SELECT count(*), count(DISTINCT a) FROM t"), ["20000|20000"]),
            _ => assert!(project.read("out.csv") == project.read("in.csv")),
        }
    }
}

#[test]
fn a_checkpoint_that_cannot_be_written_stops_the_run_before_its_first_step() {
    let mut project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    project.piton("run p.yaml --checkpoint p.yaml/saved.xml").fails().says("cannot write the checkpoint");
    project.piton("run p.yaml --checkpoint .").exits(6).says("is a folder");
    project.set_env("PITON_STATE_DIR", "p.yaml/state");
    project.piton("run p.yaml").fails().says("PITON_STATE_DIR");
    assert_eq!(project.list(""), ["p.yaml"]);
}

#[test]
fn a_reader_that_goes_away_does_not_stop_the_run() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    project.open_gate();
    project.shell("piton run p.yaml --json 2>&1 | true").succeeds();
    assert_eq!(project.log(), ["First", "Third"]);
}
