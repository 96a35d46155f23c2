//! Rules 1 to 6: the SSIS properties.

use crate::support::dtsx::{package, sequence, sql};
use crate::support::{GATE, Project, STEPS, log, three_steps, three_steps_in_yaml, waiting};

/// After a first run, which has failed at the second of three steps.
fn failed(package: impl std::fmt::Display) -> Project {
    let project = Project::new();
    project.write("p.dtsx", package);
    project.piton("run p.dtsx").fails().ran(&["First"]).failed(&["Second"]);
    project
}

#[test]
fn rule_01_never_starts_fresh() {
    let project = failed(three_steps().checkpoints().set("CheckpointUsage", 0));
    assert!(project.has("checkpoint.xml"));
    project.open_gate();
    project.piton("run p.dtsx").succeeds().ran(&STEPS);
    assert!(!project.has("checkpoint.xml"));
}

#[test]
fn rule_01_if_exists_and_always_resume() {
    for usage in [1, 2] {
        let project = failed(three_steps().checkpoints());
        project.write("p.dtsx", three_steps().checkpoints().set("CheckpointUsage", usage));
        project.open_gate();
        project.piton("run p.dtsx").succeeds().restored(&["First"]);
        assert_eq!(project.log(), ["First", "Third"]);
    }
}

#[test]
fn rule_01_always_without_a_file_fails_before_any_task() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints().set("CheckpointUsage", 2));
    project.piton("run p.dtsx").fails().says("there is no checkpoint at").says("checkpoint.xml");
    assert_eq!(project.list(""), ["p.dtsx"]);
}

#[test]
fn rule_01_without_save_checkpoints_no_file_is_written_and_run_starts_fresh() {
    let project = failed(three_steps().checkpoints().set("SaveCheckpoints", "False"));
    assert!(!project.has("checkpoint.xml"));
    project.piton("run p.dtsx").fails().ran(&["First"]);
}

#[test]
fn rule_01_a_foreign_or_unreadable_file_is_an_error_and_is_left_untouched() {
    let project = failed(three_steps().checkpoints());
    let saved = project.read("checkpoint.xml");
    project.write("other.dtsx", package("Other").checkpoints().listed(log("Its step")));
    let unreadable = "cannot read the checkpoint";
    for (content, cause) in
        [(&*saved, "another package"), (&saved[..200], unreadable), ("notes", unreadable), ("", unreadable)]
    {
        project.write("checkpoint.xml", content);
        for command in ["run", "run --fresh", "resume"] {
            project.piton(&format!("{command} other.dtsx")).fails().says(cause);
            assert_eq!(project.read("checkpoint.xml"), content);
        }
    }
    assert_eq!(project.log(), ["First"]);
}

#[test]
fn rule_02_success_leaves_no_file_and_resume_then_does_nothing_unless_fresh() {
    let project = failed(three_steps().checkpoints());
    project.open_gate();
    project.piton("run p.dtsx").succeeds();
    assert!(
        project.list("").iter().all(|file| !file.starts_with("checkpoint")) && project.kept_checkpoints().is_empty()
    );
    project.piton("resume p.dtsx").succeeds().ran(&[]).says("Nothing to do");
    project.piton("resume p.dtsx --fresh").succeeds().ran(&STEPS);
}

#[test]
fn rule_02_a_finished_run_key_does_nothing_unless_fresh() {
    let project = Project::new();
    project.write("p.dtsx", three_steps().checkpoints());
    project.open_gate();
    project.piton("run p.dtsx --run-key monday").succeeds().ran(&STEPS);
    project.piton("run p.dtsx --run-key tuesday").succeeds().ran(&STEPS);
    project.piton("run p.dtsx --run-key monday").succeeds().ran(&[]).says("Nothing to do");
    project.piton("run p.dtsx --run-key monday --fresh").succeeds().ran(&STEPS);
}

#[test]
fn rule_02_resume_does_nothing_only_for_the_run_that_has_finished() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml() + "parameters: { region: north }\n");
    project.piton("run p.yaml --checkpoint lost.xml").fails();
    project.remove("lost.xml");
    project.open_gate();
    project.piton("run p.yaml --checkpoint a.xml --run-key monday").succeeds();
    for options in ["", "--checkpoint a.xml", "--run-key monday"] {
        project.piton(&format!("resume p.yaml {options}")).succeeds().says("Nothing to do");
    }
    project.piton("resume p.yaml --checkpoint lost.xml").exits(4).says("lost.xml");
    project.piton("resume p.yaml --run-key tuesday").exits(4).says("tuesday");
    project.piton("run p.yaml --run-key monday --set region=south").refuses().says("was `north` and is now `south`");
}

#[test]
fn rule_02_deleting_the_file_starts_fresh() {
    let project = failed(three_steps().checkpoints());
    project.remove("checkpoint.xml");
    project.piton("resume p.dtsx").exits(4).says("no interrupted run");
    project.open_gate();
    project.piton("run p.dtsx").succeeds().ran(&STEPS);
    assert_eq!(project.log(), ["First", "First", "Third"]);
}

#[test]
fn rule_02_a_copied_file_resumes_on_another_machine() {
    for command in ["run", "resume"] {
        let (here, mut there) = (Project::on_postgres(), Project::new());
        here.write("p.dtsx", three_steps().checkpoints());
        here.piton("run p.dtsx").fails();
        ["p.dtsx", "checkpoint.xml"].into_iter().for_each(|file| there.write(file, here.read(file)));
        there.set_env("PITON_CONNECTION_DB", here.db.url());
        here.open_gate();
        there.piton(&format!("{command} p.dtsx")).succeeds().restored(&["First"]);
        assert_eq!(here.log(), ["First", "Third"]);
    }
}

#[test]
fn rule_03_without_a_restart_point_run_starts_fresh_but_resume_resumes() {
    let steps = [log("First").restart_point(), sql("Second", GATE), log("Third").restart_point()];
    let project = failed(package("Nightly").checkpoints().in_order(steps));
    assert!(!project.has("checkpoint.xml"));
    assert_eq!(project.kept_checkpoints().len(), 1);
    project.piton("run p.dtsx").fails().ran(&["First"]).says("`run` would start from the beginning");
    project.open_gate();
    project.piton("resume p.dtsx").succeeds().restored(&["First"]);
    assert_eq!(project.log(), ["First", "First", "Third"]);
    assert!(project.kept_checkpoints().is_empty());
}

#[test]
fn rule_04_fail_parent_resumes_at_the_start_of_the_container() {
    for (is_task_a_restart_point, expected) in
        [(false, &["Before", "Inside", "Inside"][..]), (true, &["Before", "Inside"])]
    {
        let project = Project::new();
        let inside = [log("Inside"), sql("Gate", GATE)]
            .map(|task| task.set("FailParentOnFailure", true).set("FailPackageOnFailure", is_task_a_restart_point));
        let steps = [log("Before").restart_point(), sequence("Group").restart_point().in_order(inside)];
        project.write("p.dtsx", package("Nightly").checkpoints().in_order(steps));
        project.piton("run p.dtsx").fails();
        project.open_gate();
        project.piton("run p.dtsx").succeeds();
        assert_eq!(project.log(), expected);
    }
}

#[test]
fn rule_05_an_unedited_package_resumes_by_the_command_that_its_failure_offers() {
    let project = Project::new();
    project.write("p.dtsx", package("Nightly").in_order([log("First"), sql("Second", GATE)]));
    project.piton("run p.dtsx").fails();
    let failure = project.piton("run p.dtsx").fails().ran(&["First"]).says("Next: piton resume p.dtsx");
    project.open_gate();
    project.shell(&format!("{} --json", failure.next()[0])).succeeds().restored(&["First"]).ran(&["Second"]);
    assert_eq!(project.log(), ["First", "First"]);
}

#[test]
fn rule_05_the_unasked_record_never_refuses_or_fails_a_run() {
    let mut project = failed(three_steps());
    project.kept_checkpoints().iter().for_each(|file| std::fs::write(file, "damaged").unwrap());
    project.open_gate();
    project.piton("run p.dtsx").succeeds().ran(&STEPS);
    project.set_env("PITON_STATE_DIR", project.path("p.dtsx/not a folder").display());
    project.piton("run p.dtsx").succeeds().ran(&STEPS);
    project.piton("run p.dtsx --run-key monday").succeeds().ran(&STEPS);
}

#[test]
fn rule_05_the_unasked_record_locks_no_run_out() {
    let project = Project::new();
    project.write("p.dtsx", package("Nightly").listed(waiting("Wait")));
    let mut runs = [project.spawn("run p.dtsx"), project.spawn("run p.dtsx")];
    runs.iter_mut().for_each(|run| run.wait_for_start("Wait"));
    project.write("go", "");
    for run in runs {
        run.finish().ran(&["Wait"]).succeeds();
    }
}

#[test]
fn rule_05_save_false_records_nothing_and_starts_fresh() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml() + "save: false\n");
    project.piton("run p.yaml").fails().says("Its progress is not kept");
    assert_eq!(project.state_files(), [""; 0].map(std::path::PathBuf::from));
    project.piton("resume p.yaml").exits(4);
    project.piton("run p.yaml").fails().ran(&["First"]);
}

#[test]
fn rule_06_yaml_and_a_dtsx_with_the_checkpoint_option_resume_at_any_step() {
    for run in ["run p.yaml", "run p.dtsx --checkpoint kept/here.xml"] {
        let project = Project::new();
        project.write("p.yaml", three_steps_in_yaml());
        project.write("p.dtsx", package("Nightly").in_order([log("First"), sql("Second", GATE), log("Third")]));
        project.piton(run).fails();
        assert_eq!(project.has("kept/here.xml"), run.contains("dtsx"));
        project.open_gate();
        project.piton(run).succeeds().restored(&["First"]);
        assert_eq!(project.log(), ["First", "Third"]);
    }
}

#[test]
fn rule_06_an_unnamed_checkpoint_resumes_only_for_its_path_id_and_key() {
    let project = Project::new();
    project.write("p.yaml", three_steps_in_yaml());
    project.write("copy/p.yaml", three_steps_in_yaml());
    project.piton("run p.yaml").fails();
    project.piton("run copy/p.yaml").fails().ran(&["First"]);
    project.piton("run p.yaml --run-key monday").fails().ran(&["First"]);
    project.write("p.yaml", three_steps_in_yaml() + "id: another\n");
    project.piton("run p.yaml").fails().ran(&["First"]);

    project.write("p.yaml", three_steps_in_yaml());
    project.piton("run copy/../p.yaml").fails().restored(&["First"]);
    project.piton("run p.yaml --run-key monday").fails().restored(&["First"]);
}
