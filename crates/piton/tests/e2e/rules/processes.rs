//! Rules 11 and 17: other processes, and signals.

use std::time::{Duration, Instant};

use crate::support::dtsx::{package, shell, sql};
use crate::support::{Project, Running, log, wait_until, waiting};

fn start(project: &Project, middle: crate::support::dtsx::Xml) -> Running {
    project.write("p.dtsx", package("Nightly").checkpoints().in_order([log("First"), middle, log("Third")]));
    let mut run = project.spawn("run p.dtsx");
    run.wait_for_start("Wait");
    run
}

/// The process whose ID is in the file `waiting`.
fn is_alive(project: &Project) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", project.read("waiting").trim()));
    status.is_ok_and(|status| !status.contains("zombie"))
}

fn sleepers(project: &Project) -> u64 {
    project.db.count("pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
}

#[test]
fn rule_11_a_second_process_is_refused_even_after_the_file_was_replaced() {
    let project = Project::new();
    let run = start(&project, waiting("Wait"));
    project.write("copy", project.read("checkpoint.xml"));
    let holder = format!("process {}", run.id());
    for command in ["run", "run --fresh", "resume", "reset"] {
        project.piton(&format!("{command} p.dtsx")).refuses().says(&holder);
    }
    std::fs::rename(project.path("copy"), project.path("checkpoint.xml")).unwrap();
    project.piton("run p.dtsx").refuses().says(&holder);
    project.write("go", "");
    run.finish().succeeds();
    assert_eq!(project.log(), ["First", "Third"]);
}

#[test]
#[cfg(target_os = "linux")]
fn rule_11_resumes_after_a_kill_but_never_beside_the_dead_runs_program() {
    let project = Project::new();
    let script = "[ -e go ] || { sleep 60 & echo $! > pid; mv pid waiting; wait; }";
    let mut run = start(&project, shell("Wait", script));
    run.wait_until("the program runs", |_| project.has("waiting"));
    run.kill();
    assert!(is_alive(&project));
    project.write("go", "");
    project.piton("resume p.dtsx --from Wait").succeeds().restored(&["First"]);
    assert!(!is_alive(&project));
}

#[test]
fn rule_11_resumes_after_a_kill_but_never_beside_the_dead_runs_transaction() {
    let project = Project::on_postgres();
    project.db.execute("CREATE TABLE pause AS SELECT 60 AS seconds");
    let mut run = start(&project, sql("Wait", "INSERT INTO log SELECT 'Wait' FROM pause, pg_sleep(seconds)"));
    run.wait_until("the statement runs", |_| sleepers(&project) == 1);
    run.kill();
    project.db.execute("UPDATE pause SET seconds = 0");
    project.piton("run p.dtsx").succeeds().restored(&["First"]);
    assert_eq!(sleepers(&project), 0);
    assert_eq!(project.log(), ["First", "Third", "Wait"]);
}

#[track_caller]
fn cancel(project: &Project, run: Running, signal: i32) {
    let began = Instant::now();
    run.signal(signal);
    run.finish().exits(3).ended("cancelled", &["Wait"]).says("piton resume p.dtsx");
    assert!(began.elapsed() < Duration::from_secs(10));
    roxmltree::Document::parse(&project.read("checkpoint.xml")).unwrap();
}

#[test]
fn rule_17_a_signal_cancels_a_statement_and_the_run_resumes() {
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
    for (project, statement, signal) in
        [(Project::new(), endless, libc::SIGINT), (Project::on_postgres(), "SELECT pg_sleep(60)", libc::SIGTERM)]
    {
        let mut run = start(&project, sql("Wait", statement));
        run.wait_until("the statement runs", |_| !project.db.is_postgres() || sleepers(&project) == 1);
        cancel(&project, run, signal);
        wait_until("the server has stopped too", || !project.db.is_postgres() || sleepers(&project) == 0);
        project.edit("p.dtsx", statement, "SELECT 1");
        project.piton("run p.dtsx").succeeds().restored(&["First"]);
    }
}

#[test]
fn rule_17_a_signal_ends_a_program_and_the_run_resumes() {
    let project = Project::new();
    let mut run = start(&project, waiting("Wait"));
    run.wait_until("the program runs", |_| project.has("waiting"));
    cancel(&project, run, libc::SIGTERM);
    assert!(!is_alive(&project));
    project.write("go", "");
    project.piton("run p.dtsx").succeeds().restored(&["First"]).ran(&["Wait", "Third"]);
}

#[test]
fn rule_17_a_second_signal_exits_at_once_and_the_program_is_then_asked_about() {
    let project = Project::new();
    let mut run =
        start(&project, shell("Wait", "trap 'touch told' TERM; touch waiting; until [ -e go ]; do sleep 0.02; done"));
    run.wait_until("the program runs", |_| project.has("waiting"));
    run.signal(libc::SIGINT);
    run.wait_until("the program is told to end", |_| project.has("told"));
    run.signal(libc::SIGINT);
    run.finish().exits(3).ended("cancelled", &[]);
    project.write("go", "");
    project.piton("run p.dtsx").refuses().says("--done Wait");
}
