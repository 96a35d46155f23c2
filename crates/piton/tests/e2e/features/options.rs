//! `--set`, `--connection`, `--map-path`, `--checkpoint` and the environment.

use piton_testkit::Sqlite;

use super::{in_both_forms, yaml};
use crate::support::dtsx::{package, parameter, sql, task, variable, xml};
use crate::support::{GATE, Project, log, three_steps, three_steps_in_yaml};

#[test]
fn set_gives_parameters_and_variables_and_resume_inherits_them() {
    let keep = sql("Keep", "INSERT INTO log VALUES (? || ?)").bind(&["$Package::region", "User::n"]);
    let dtsx = package("Nightly")
        .with([parameter("region", 8, "north"), variable("n", 3, 1)])
        .in_order([sql("Gate", GATE), keep]);
    let steps = "
parameters: { region: north }
variables: { n: 1 }
steps:
  - { name: Gate, sql: SELECT * FROM gate }
  - { name: Keep, sql: 'INSERT INTO log VALUES (? || ?)', params: ['@region', '@n'] }";
    for (project, package) in in_both_forms(dtsx, steps) {
        let run = |options: &str| project.piton(&format!("run {package} {options}"));
        run("--set regoin=a").exits(6).says("`region`");
        run("--set n=many").exits(6).says("\"many\" is not a number");
        run("--set region").exits(6).says("NAME=VALUE");
        run("--set 'region=a=b; c' --set User::n=2").fails();
        project.open_gate();
        project.piton(&format!("resume {package}")).succeeds();
        run("").succeeds();
        run(r"--set $Package::region=x --set \Package.Variables[User::n].Value=3").succeeds();
        run(r"--set \Package\Keep.Properties[Disable]=True").succeeds().ran(&["Gate"]);
        assert_eq!(project.log(), ["a=b; c2", "north1", "x3"]);
    }
}

#[test]
fn a_parameter_without_a_value_stops_the_run_before_its_first_step() {
    let project = Project::new();
    project.write("p.yaml", yaml("parameters: { day: { type: date } }\nsteps: [{ name: A, sql: SELECT 1 }, { name: B, run: [echo, '{{ @day }}'] }]"));
    project.piton("run p.yaml").exits(5).ran(&[]).says("--set day=VALUE");
    project.piton_plain("run p.yaml --set day=2024-02-29").succeeds().prints("2024-02-29");
}

#[test]
fn the_connection_option_beats_the_environment_which_beats_the_package() {
    let mut project = Project::new();
    project.write("jobs/p.dtsx", package("Nightly").listed(log("First")));
    project.piton("run jobs/p.dtsx").succeeds();
    project.set_env("PITON_CONNECTION_DB", "sqlite:environment.db");
    project.set_env("PITON_CONNECTION_OF_ANOTHER_PACKAGE", "sqlite:unused.db");
    project.piton("run jobs/p.dtsx").succeeds();
    project.piton("run jobs/p.dtsx --connection db=sqlite:option.db").succeeds();
    for file in ["jobs/db.sqlite", "environment.db", "option.db"] {
        assert_eq!(Sqlite::at(project.path(file)).count("log"), 1, "{file}");
    }
}

#[test]
fn a_misspelled_connection_is_refused_also_where_there_are_child_packages() {
    let project = Project::new();
    project.write(
        "child.yaml",
        "connections: { warehouse: 'sqlite:live.db' }\nsteps: [{ name: A, sql: CREATE TABLE t (a) }]",
    );
    project.write("p.yaml", "steps: [{ name: Call, package: child.yaml }]");
    for command in ["run child.yaml", "run p.yaml", "check p.yaml"] {
        project.piton_plain(&format!("{command} --connection warehous=sqlite:db.sqlite")).exits(6).says("`warehouse`");
    }
    project.piton("run p.yaml --connection warehouse=sqlite:db.sqlite").succeeds();
    assert!(project.db.has_table("t") && !project.has("live.db"));
}

#[test]
fn a_yaml_connection_reads_the_environment() {
    let mut project = Project::new();
    project.write("p.yaml", three_steps_in_yaml().replace("db.sqlite", "${WAREHOUSE_FILE}"));
    project.piton("run p.yaml").exits(5).says("WAREHOUSE_FILE is not set");
    project.set_env("WAREHOUSE_FILE", "db.sqlite");
    project.open_gate();
    project.piton("run p.yaml").succeeds();
}

#[test]
fn map_path_rewrites_windows_paths_whatever_their_case() {
    let mut project = Project::new();
    let copy = xml("FileSystemData").set("TaskSourcePath", "in").set("TaskDestinationPath", "out");
    let package =
        package("Nightly").connection("in", "FILE", r"c:\DATA\a.txt").connection("out", "FILE", r"\\nas\drop\b.txt");
    project.write("p.dtsx", package.listed(task("Microsoft.FileSystemTask", "Copy", copy)));
    project.write("data/a.txt", "text");
    project.piton("run p.dtsx").fails().says(r"--map-path 'c:\DATA=");
    project.piton("run p.dtsx --map-path C:Data=data").exits(6).says("single quotes");
    project.piton(r"resume p.dtsx --map-path C:\Data=data --map-path \\NAS\drop=.").succeeds();
    assert_eq!(project.read("b.txt"), "text");

    project.set_env("PITON_MAP_PATH", r"C:\Data=data;\\nas\drop=data");
    project.piton("run p.dtsx").succeeds();
    project.write("q.dtsx", three_steps());
    project.piton(r"run q.dtsx --checkpoint D:\saved.xml").exits(6).says("no --map-path covers it");
    project.piton(r"run q.dtsx --checkpoint C:\Data\saved.xml").fails();
    assert_eq!(project.list("data"), ["a.txt", "b.txt", "saved.xml"]);
}

#[test]
fn options_are_read_from_the_environment() {
    let mut project = Project::new();
    project.write("p.dtsx", three_steps());
    project.set_env("PITON_CHECKPOINT", "saved.xml");
    project.set_env("PITON_RUN_KEY", "monday");
    assert_eq!(project.piton("run p.dtsx").fails().events("run")[0]["run_key"], "monday");
    assert!(project.has("saved.xml"));
    project.set_env("PITON_MAX_AGE", "1ns");
    project.piton("run p.dtsx").refuses().says("--max-age");
    project.edit("p.dtsx", "'First'", "'Edited'");
    project.piton("resume p.dtsx").refuses().says("--force");
    project.set_env("PITON_FORCE", "1");
    project.piton("resume p.dtsx").fails().restored(&["First"]);
    for (name, value) in [("PITON_COMMIT_EVERY", "lots"), ("PITON_RUN_KEY", ""), ("PITON_MAX_AGE", "old")] {
        project.set_env(name, value);
        project.piton("run p.dtsx").exits(6).says(name);
        project.unset_env(name);
    }
}

#[test]
fn a_run_resumes_from_any_folder_and_through_a_link() {
    let project = Project::new();
    project.write("jobs/p.yaml", three_steps_in_yaml());
    project.shell("mkdir home && ln -s jobs current && cd home && piton run ../jobs/p.yaml").fails();
    for line in ["cd jobs && piton run ./p.yaml", "piton run current/p.yaml", "piton resume $PWD/jobs/p.yaml"] {
        project.shell(&format!("{line} --json")).fails().restored(&["First"]);
    }
}
