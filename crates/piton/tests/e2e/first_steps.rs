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
    for command in ["", "run", "resume", "status", "reset", "check", "convert", "schema", "eval", "init"] {
        let project = Project::new();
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
fn bash_completes_commands_and_options_and_leaves_paths_to_the_shell() {
    let project = Project::new();
    project.write("a.yaml", "");
    // An empty offer makes bash complete a path.
    for (before, word, offered) in
        [("resume", "--sk", "--skip-item"), ("", "dt", "dtexec"), ("run", "", ""), ("report -o", "a", "")]
    {
        let complete = format!(
            r#"eval "$(piton completions bash)"; COMP_WORDS=(piton {before} "{word}"); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _piton_or_path piton "{word}" "${{COMP_WORDS[-2]}}"; echo "<${{COMPREPLY[*]}}>""#
        );
        project.shell(&format!("bash -c '{complete}'")).succeeds().prints(&format!("<{offered}>"));
    }
}

#[test]
fn a_first_mistake_is_told_what_to_type() {
    let project = Project::new();
    project.piton_plain("init").succeeds();
    for (line, advice) in [
        ("sales.yaml", "piton run sales.yaml"),
        ("validate sales.yaml", "`piton check`"),
        ("/F a.dtsx", "piton dtexec --help"),
        ("run sales.yaml loaded=3", "--set NAME=VALUE"),
        ("convert a.dtsx b.dtsx", "one package at a time"),
        ("convert a.dtsx -o a.yaml", "> FILE.yaml"),
    ] {
        project.piton_plain(line).exits(6).says(advice);
    }
    project.piton_plain("run sales").exits(4).says("there is one at sales.yaml");
}

#[test]
fn the_first_project_takes_a_file_with_no_rows_and_names_a_missing_column() {
    let project = Project::new();
    project.piton_plain("init").succeeds();
    project.write("sales.csv", "sale,product,quantity,price\n");
    project.piton_plain("run sales.yaml").succeeds().prints("0 sales are in the table, worth 0");
    project.write("sales.csv", "sale,quantity,price\n1,2,3\n");
    project.piton_plain("run sales.yaml").exits(1).says("`product`");
}
