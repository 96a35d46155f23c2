//! `init`, help and completions, and the commands in the pages that a new user reads.

use crate::support::dtsx::package;
use crate::support::{Project, log};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn walk_through(project: &Project, page: &str) {
    let outcome = project.shell(&format!("'{REPOSITORY}/scripts/walk-through' '{REPOSITORY}/docs/{page}'"));
    outcome.succeeds().prints("commands did as the page says");
}

#[test]
fn getting_started_works_as_written() {
    let project = Project::new();
    walk_through(&project, "getting-started.md");
    let sales = piton_testkit::Sqlite::at(project.path("demo/sales.db"));
    assert_eq!(sales.lines("SELECT count(*), sum(total) FROM sales"), ["10|1305"]);
}

#[test]
fn coming_from_ssis_works_as_written() {
    let project = Project::new();
    project.write("packages/Nightly.dtsx", package("Nightly").in_order([log("First")]));
    walk_through(&project, "coming-from-ssis.md");
    assert_eq!(piton_testkit::Sqlite::at(project.path("trial.db")).count("log"), 1);
    assert_eq!(project.log(), ["First"]);
}

#[test]
fn a_page_that_is_wrong_fails_its_walk_through() {
    for session in ["$ piton eval 1+1\n3", "$ piton eval 1/0", "$ piton eval 1   # exits with 1", ""] {
        let project = Project::new();
        project.write("page.md", format!("```console\n{session}\n```\n"));
        project.shell(&format!("'{REPOSITORY}/scripts/walk-through' page.md")).fails();
    }
}

#[test]
fn init_overwrites_nothing() {
    for file in ["sales.yaml", "sales.csv", "sales.db"] {
        let project = Project::new();
        project.write(file, "mine");
        project.piton_plain("init").fails().says(&format!("{file} exists already"));
        assert_eq!((project.list(""), project.read(file)), (vec![file.to_owned()], "mine".to_owned()));
        project.piton_plain(&format!("init {file}")).fails().says("cannot create");
        project.piton("init 'new/a b'").succeeds().prints("new/a b/sales.yaml");
    }
}

#[test]
fn the_examples_in_the_help_are_valid_command_lines() {
    let project = Project::new();
    for command in ["", "run", "resume", "status", "reset", "check", "convert", "schema", "eval", "completions"] {
        let help = project.piton_plain(&format!("help {command}")).succeeds().stdout;
        let examples = help.split_once("Examples:\n").expect(command).1;
        for example in examples.lines().filter(|line| line.starts_with("  piton")) {
            let outcome = project.shell(example.split(" > ").next().unwrap());
            // The packages that they name are not there.
            assert!(matches!(outcome.code, Some(0 | 4)), "{outcome}");
        }
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let project = Project::new();
    let complete = "source <(piton completions bash); COMP_WORDS=(piton resume --sk); COMP_CWORD=2; \
        _piton piton --sk resume; echo $COMPREPLY";
    project.shell(&format!("bash -c '{complete}'")).succeeds().prints("--skip-item");
}
