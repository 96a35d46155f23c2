//! The parts of rules 2 and 8 that take a fault at one particular disk operation.

use crate::support::{Outcome, Project, three_steps};

/// Runs a package that would succeed, with `fault` at one of the operations that are described as `operation`.
fn run_with(fault: &str, operation: &str, from_the_end: usize) -> (Project, Outcome) {
    let run = |plan: String| {
        let mut project = Project::new();
        project.write("p.dtsx", three_steps().checkpoints());
        project.open_gate();
        project.set_env("LD_PRELOAD", std::env::current_exe().unwrap().with_file_name("libpiton_faults.so").display());
        project.set_env("FAULTS_FOLDER", project.path("").display());
        project.set_env("FAULTS_LOG", project.path("../operations").display());
        project.set_env("FAULTS_PLAN", plan);
        let outcome = project.piton("run p.dtsx");
        project.unset_env("LD_PRELOAD");
        (project, outcome)
    };
    let operations = run("kill-before 100000 0".to_owned()).0.read("../operations");
    let line = operations.lines().rev().filter(|line| line.ends_with(operation)).nth(from_the_end).expect(&operations);
    run(format!("{fault} {} 0", line.split(' ').next().unwrap()))
}

#[test]
fn rule_02_success_is_recorded_before_the_file_is_removed_so_resume_does_nothing() {
    for fault in ["kill-before", "kill-after"] {
        let (project, killed) = run_with(fault, "remove checkpoint.xml", 0);
        assert_eq!((killed.code, project.has("checkpoint.xml")), (None, fault == "kill-before"));
        project.piton("resume p.dtsx").succeeds().says("Nothing to do");
        assert!(!project.has("checkpoint.xml"));
        assert_eq!(project.log(), ["First", "Third"]);
    }
}

#[test]
fn rule_08_a_failed_sync_ends_the_run_which_then_resumes() {
    let (project, stopped) = run_with("failed-sync", "sync checkpoint.xml", 2);
    stopped.fails().says("cannot write the checkpoint").says("Input/output error");
    assert_eq!(project.log(), ["First"]);
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.log(), ["First", "Third"]);
}
