//! `init`, help and completions.

use crate::support::Project;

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
fn the_help_knows_dtexec() {
    let project = Project::new();
    project.piton_plain("help").succeeds().prints("\n  dtexec ");
    project.piton_plain("help dtexec").succeeds().prints("/Conn[ection]");
    project.piton_plain("--json dtexec").exits(6).says("does not take --json");
}

#[test]
fn bash_completes_commands_and_options() {
    let project = Project::new();
    let complete = "source <(piton completions bash); COMP_WORDS=(piton resume --sk); COMP_CWORD=2; \
        _piton piton --sk resume; echo $COMPREPLY";
    project.shell(&format!("bash -c '{complete}'")).succeeds().prints("--skip-item");
}
