//! `piton dtexec`, as a scheduler calls it.

use crate::support::dtsx::{Xml, assign, guid, package, parameter, shell, sql, variable};
use crate::support::{Outcome, PITON, Project, Running};

const SUCCESS: &str = "DTExec: The package execution returned DTSER_SUCCESS (0).\nStarted:  ";
const FAILURE: &str = "DTExec: The package execution returned DTSER_FAILURE (1).\nStarted:  ";

fn dtexec(project: &Project, options: &str) -> Outcome {
    project.piton_plain(&format!("dtexec {options}"))
}

/// Each step notes its name, and the second fails until its `A` is replaced.
fn three_tasks() -> Xml {
    let first = sql("First", "CREATE TABLE IF NOT EXISTS ran (step text); INSERT INTO ran VALUES ('first')");
    let steps = [first, sql("Second", "Select A"), sql("Third", "INSERT INTO ran VALUES ('third')")];
    package("Three").in_order(steps.map(Xml::restart_point))
}

fn ran(project: &Project) -> Vec<String> {
    project.db.lines("SELECT step FROM ran ORDER BY step")
}

#[test]
fn article_2_works_through_dtexec() {
    for mut project in Project::on_each_database() {
        project.set_env("PITON_MAP_PATH", r"C:\=drive");
        project.write("drive/jobs/p.dtsx", three_tasks().checkpoints().set("CheckpointFileName", r"c:\Checkpoint.xml"));
        let connection = format!("/Conn 'db;{}'", project.db.url());
        let run = || dtexec(&project, &format!(r#"/FILE "C:\jobs\p.dtsx" {connection} /REPORTING EP"#));
        let first = run().fails().prints(FAILURE).prints("   Code: 0x80004005\n   Source: Second\n   Description: ");
        assert!(first.stdout.trim_end().ends_with(" seconds"), "{first}");
        assert!(project.has("drive/Checkpoint.xml"));
        run().fails().prints("Source: First\n   Restored from the checkpoint").says("resuming");
        project.edit("drive/jobs/p.dtsx", "Select A", "Select 1");
        run().succeeds().prints(SUCCESS);
        assert_eq!(ran(&project), ["first", "third"]);
        assert!(!project.has("drive/Checkpoint.xml"));
    }
}

#[test]
fn checkpoint_options_apply_from_left_to_right() {
    let project = Project::new();
    project.write("p.dtsx", three_tasks());
    dtexec(&project, "/F p.dtsx /CheckP on /CheckF saved.xml").fails().prints("CheckpointUsage is Always");
    let resuming = "/F p.dtsx -checkpointing ON -checkfile saved.xml -restart ifPossible";
    dtexec(&project, resuming).fails();
    dtexec(&project, "/F p.dtsx /CheckP /CheckF saved.xml /Res").fails();
    assert_eq!(ran(&project), ["first"]);
    dtexec(&project, &format!("{resuming} /Res deny")).fails();
    assert_eq!(ran(&project), ["first", "first"]);
    project.edit("p.dtsx", "Select A", "Select 1");
    project.piton("resume p.dtsx").succeeds().restored(&["First"]);
    assert!(!project.has("saved.xml"));
}

#[test]
fn checkpointing_off_records_nothing_and_otherwise_resume_is_offered() {
    let project = Project::new();
    project.write("p.dtsx", three_tasks().checkpoints());
    dtexec(&project, "/F p.dtsx /CheckPointing off").fails().never_shows("piton resume");
    assert_eq!((project.state_files(), project.has("checkpoint.xml")), (Vec::new(), false));

    project.write("p.dtsx", three_tasks());
    dtexec(&project, "/F p.dtsx").fails().says("piton resume p.dtsx");
    project.edit("p.dtsx", "Select A", "Select 1");
    project.piton("resume p.dtsx").succeeds().restored(&["First"]);
}

#[test]
fn a_refusal_is_a_failure() {
    let project = Project::new();
    project.write("p.dtsx", three_tasks().checkpoints());
    dtexec(&project, "/F p.dtsx").fails();
    project.edit("p.dtsx", "'first'", "'other'");
    dtexec(&project, "/F p.dtsx").fails().prints("`First` has finished").prints(FAILURE).says("--from First");
}

#[test]
fn sets_and_connections_reach_the_package_from_the_line_or_a_command_file() {
    let project = Project::new();
    let keep = sql("Keep", "CREATE TABLE IF NOT EXISTS kept (v text, p text); INSERT INTO kept VALUES (?, ?)");
    let steps = [keep.bind(&["User::v", "$Package::p"]), sql("Never", "Select A")];
    project.write("p.dtsx", package("Sets").with([variable("v", 8, "old"), parameter("p", 8, "old")]).in_order(steps));
    let sets = r#"/Set '\Package.Variables[User::v].Value;"a;""b"""' /SET '\package.variables[$Package::p];x y'"#;
    let disable = r"/Set \Package\Never.Properties[Disable];True";
    dtexec(&project, &format!("/F p.dtsx {sets} {disable} /M 1 /X86 /Rem nightly /Ca SQLAGENT /DumpOnError"))
        .succeeds();
    project.write(
        "job.txt",
        format!("/Rem the nightly job\r\n/F p.dtsx {disable}\r\n/Set \"\\Package.Variables[v];from a file\"\r\n"),
    );
    dtexec(&project, "/Com job.txt").succeeds();
    assert_eq!(project.db.lines("SELECT v, p FROM kept ORDER BY v"), ["a;\"b\"|x y", "from a file|old"]);

    let by_id = format!(r#"/Conn '{};"Provider=SQLite;Data Source=other.db;"'"#, guid("db"));
    dtexec(&project, &format!("/Com job.txt {by_id}")).succeeds();
    assert!(project.has("other.db"));
    project.write("job.txt", "/Com job.txt");
    dtexec(&project, "/Com job.txt").exits(6).prints("command files");
}

#[test]
fn a_value_marked_sensitive_is_neither_shown_nor_kept() {
    let project = Project::new();
    let steps = [assign("Copy", "@copy = @key"), assign("Fail", "@n = (DT_I4)@copy")];
    project.write(
        "p.dtsx",
        package("Key").with([variable("key", 8, ""), variable("copy", 8, ""), variable("n", 3, 0)]).in_order(steps),
    );
    dtexec(&project, r"/F p.dtsx /Set $Sensitive::\Package.Variables[key].Value;hunter2 /Cons")
        .fails()
        .never_shows("hunter2");
    project.piton("resume p.dtsx --set key=hunter2").fails().never_shows("hunter2");
    let kept: Vec<_> = project.state_files().iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    assert!(!kept.is_empty() && kept.iter().all(|text| !text.contains("hunter2")), "{kept:?}");
}

#[test]
fn exit_codes_tell_what_went_wrong() {
    let project = Project::new();
    project.write("p.dtsx", three_tasks());
    project.write("broken.dtsx", "<DTS:Executable");
    dtexec(&project, "/F missing.dtsx").exits(4).prints("Could not load package");
    dtexec(&project, "/F broken.dtsx").exits(5).prints("Could not load package");
    dtexec(&project, "/F p.dtsx /Bogus").exits(6).prints("Option \"/Bogus\" is not valid.");
    for bad in
        ["/F", "/Set x", "/Rep Q", "/Res maybe", "/M 0", "/Proj p.ispac", r"/Set \Package\No.Disable;1", "/Conn nope;x"]
    {
        dtexec(&project, &format!("/F p.dtsx {bad}")).exits(6);
    }
    for (typed, name) in
        [("/SQ", "/SQL"), ("/D", "/Dts"), ("/ISServer", "/ISServer"), ("/Par", "/Parameter"), ("/Ser", "/Server")]
    {
        dtexec(&project, &format!("{typed} x")).exits(6).prints(&format!("{name}: "));
    }
    dtexec(&project, "/F p.dtsx /VerifyS").exits(6).prints("/VerifySigned: ");
    dtexec(&project, "/?").succeeds().prints("/CheckP[ointing]");
    assert!(!project.has("db.sqlite"));
}

#[test]
fn validation_and_verification_come_before_any_task() {
    let project = Project::new();
    let version = guid("version");
    project.write("p.dtsx", three_tasks().set("VersionBuild", 7).set("VersionGUID", &version));
    dtexec(&project, "/F p.dtsx /Va /W")
        .succeeds()
        .prints("DTExec: The package validation returned DTSER_SUCCESS (0).");
    let right = format!("/VerifyB 1;0;7 /VerifyP {} /VerifyV {}", guid("Three").to_lowercase(), version);
    dtexec(&project, &format!("/F p.dtsx /Va {right}")).succeeds();
    dtexec(&project, "/F p.dtsx /VerifyB 1;0;8").fails().prints("VersionBuild is `7`, not `8`");
    dtexec(&project, &format!("/F p.dtsx /VerifyP {version}")).fails().prints("PackageID");
    dtexec(&project, &format!("/F p.dtsx /VerifyV {}", guid("other"))).fails().prints("VersionGUID");
    assert!(!project.has("db.sqlite"));
}

#[test]
fn reporting_and_the_console_log_choose_what_is_shown() {
    let project = Project::new();
    project.write("p.dtsx", three_tasks());
    let quiet =
        dtexec(&project, "/F p.dtsx /Rep N").fails().prints(FAILURE).never_shows("End Error").never_shows("Progress:");
    assert!(quiet.stderr.contains("Second"), "{quiet}");
    dtexec(&project, "/F p.dtsx /Rep EP;First").fails().prints("Source: Second").never_shows("Source: First");
    let log = dtexec(&project, "/F p.dtsx /Rep N /Cons NS;I;Second").fails().never_shows("Source Name: First");
    log.prints("Log:\n     Name: OnTaskFailed\n     Source Name: Second\nEnd Log");
}

#[test]
fn a_link_named_dtexec_acts_as_it_and_a_signal_cancels() {
    let project = Project::new();
    project.write("p.dtsx", package("Slow").in_order([shell("Wait", "sleep 60")]));
    std::os::unix::fs::symlink(PITON, project.path("dtexec")).unwrap();
    let mut running = Running::start(project.command(project.path("dtexec").to_str().unwrap()).args(["/F", "p.dtsx"]));
    running.wait_until("the task has begun", |so_far| so_far.stdout.contains("Source: Wait"));
    running.signal(libc::SIGTERM);
    running.finish().exits(3).prints("DTExec: The package execution returned DTSER_CANCELED (3).");
}

#[test]
fn a_job_as_the_windows_tools_write_it_runs() {
    let mut project = Project::new();
    project.set_env("PITON_MAP_PATH", r"C:\=drive");
    project.write("drive/p.dtsx", package("Job").in_order([sql("Only", "SELECT 1")]));
    let log = r#"/LOGGER "{59B2C6A5-663F-4C20-8863-C83F9B72E2EB};C:\log.txt""#;
    project.write("drive/job.txt", format!(r#"/FILE "C:\p.dtsx" /MAXCONCURRENT " -1 " /CHECKPOINTING OFF {log}"#));
    dtexec(&project, r"/Com 'c:\Job.txt'").succeeds();
    assert!(project.read("drive/log.txt").contains("PackageEnd"));
}
