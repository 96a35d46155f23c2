use std::fs;
use std::path::PathBuf;

use super::{WAIT, project, slow_load};
use crate::support::{GATE, Outcome, Project, wait_until};

const ONE_STEP: &str = "[{ name: Only, sql: SELECT 1 }]";

/// The outcomes of each run's attempts.
fn outcomes(project: &Project) -> Vec<String> {
    let runs = project.piton("status p.yaml --history").succeeds().json();
    let outcomes = |run: &serde_json::Value| {
        let attempts = run["attempts"].as_array().unwrap().iter();
        attempts.map(|attempt| attempt["outcome"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    runs.iter().map(outcomes).collect()
}

fn files(project: &Project) -> Vec<PathBuf> {
    project.state_files().into_iter().filter(|file| file.starts_with(project.state_folder().join("history"))).collect()
}

fn seconds_saved(outcome: &Outcome) -> f64 {
    let mut words = outcome.stderr.split_once("Resuming saved ").expect(&outcome.stderr).1.split(' ');
    words.next().unwrap().parse::<f64>().unwrap() / if words.next() == Some("ms") { 1000.0 } else { 1.0 }
}

#[test]
fn every_way_for_an_attempt_to_end_is_on_record() {
    let project = project(&format!("[{WAIT}, {{ name: Gate, sql: {GATE} }}]"));
    project.piton_plain("status --history").succeeds().prints("No run is on record");
    let mut run = project.spawn("run p.yaml");
    run.wait_for_start("Wait");
    assert_eq!(outcomes(&project), ["running"]);
    run.kill();
    // A program that is being started shares the lock for a moment.
    wait_until("the attempt shows as killed", || outcomes(&project) == ["killed"]);
    project.piton_plain("status p.yaml").prints("killed after at least").prints("at `Wait`");
    let mut run = project.spawn("run p.yaml");
    run.wait_for_start("Wait");
    run.signal(libc::SIGTERM);
    run.finish().exits(3);
    project.write("go", "");
    project.piton("run p.yaml").fails();
    project.open_gate();
    project.piton("run p.yaml").succeeds();
    project.piton_plain("status p.yaml").prints("attempt 4").prints("succeeded   Wait, ");
    project.piton("run p.yaml --run-key monday").succeeds();
    assert_eq!(outcomes(&project), ["killed cancelled failed succeeded", "succeeded"]);
    project.piton_plain("status --history").prints("in 4 attempts").prints("at `Gate`");
    assert_eq!(project.piton("status --history --run-key monday").json().len(), 1);
}

#[test]
fn status_shows_how_far_a_load_has_read_and_a_resumed_load_saves_its_commits() {
    let project = slow_load();
    let mut run = project.spawn("run p.yaml --commit-every 5000");
    run.wait_until("rows are committed", |so_far| {
        so_far.events("rows").iter().any(|rows| rows["committed"].as_u64() > Some(20_000))
    });
    project.piton_plain("status p.yaml").prints("running for").prints("running     Stage\\Load, ").prints(" read (");
    run.signal(libc::SIGINT);
    let load = run.finish().events("step").into_iter().find(|step| step["name"] == "Load").unwrap();
    let mut run = project.spawn("resume p.yaml");
    run.wait_until("rows are read", |so_far| !so_far.events("rows").is_empty());
    run.signal(libc::SIGINT);
    assert!(seconds_saved(&run.finish()) > load["seconds"].as_f64().unwrap() / 10.0);
}

#[test]
fn finished_steps_and_iterations_count_as_saved_and_failed_ones_do_not() {
    let project = project(
        "
  - { name: Slow, run: [sleep, '0.3'] }
  - name: Each
    foreach: { items: [a, b], as: item }
    steps: [{ name: Try, run: [sh, -c, 'sleep 0.3; [ {{ @item }} = a -o -e go ] || { sleep 1; false; }'] }]
variables: { item: '' }",
    );
    project.piton("run p.yaml").fails().never_shows("saved");
    let took = project.piton("status p.yaml").json()[0]["attempts"][0]["seconds"].as_f64().unwrap();
    project.write("go", "");
    let saved = seconds_saved(&project.piton("run p.yaml").succeeds());
    assert!((0.6..took - 1.2).contains(&saved), "{saved} of {took}");
}

#[test]
fn the_history_is_bounded_in_attempts_and_in_the_size_of_each() {
    let mut project = project(ONE_STEP);
    project.set_env("PITON_HISTORY", "0");
    project.piton("run p.yaml").succeeds();
    assert_eq!(files(&project).len(), 0);
    project.set_env("PITON_HISTORY", "many");
    project.piton("run p.yaml").exits(6).says("PITON_HISTORY");
    project.set_env("PITON_HISTORY", "2");
    ["a", "b", "c"].iter().for_each(|key| drop(project.piton(&format!("run p.yaml --run-key {key}")).succeeds()));
    let keys: Vec<_> = project.piton("status --history").json().iter().map(|run| run["run_key"].clone()).collect();
    assert_eq!(keys, ["b", "c"]);

    let project = self::project(
        "[{ name: Spin, for: { while: '@i < 1500' }, steps: [{ name: Add, set: { i: '@i + 1' } }] }]\nvariables: { i: 0 }",
    );
    project.piton("run p.yaml").succeeds();
    assert!(fs::read_to_string(&files(&project)[0]).unwrap().lines().count() < 4200);
    assert_eq!(outcomes(&project), ["succeeded"]);
}

#[test]
fn a_history_that_is_damaged_or_cannot_be_written_harms_nothing() {
    let project = project(ONE_STEP);
    (0..3).for_each(|_| drop(project.piton("run p.yaml").succeeds()));
    let [torn, later, empty] = &files(&project)[..] else { panic!("there is one file for each attempt") };
    let text = fs::read_to_string(torn).unwrap();
    fs::write(torn, &text[..text.len() - 9]).unwrap();
    fs::write(later, text.replace("\"version\":1", "\"version\":2")).unwrap();
    fs::write(empty, [0xff, 0, 0]).unwrap();
    assert_eq!(outcomes(&project), ["killed"]);
    project.piton("report p.yaml -o p.html").succeeds();
    assert!(project.read("p.html").contains("<title>Nightly: succeeded"));

    let folder = project.state_folder().join("history");
    fs::remove_dir_all(&folder).and_then(|()| fs::write(&folder, "")).unwrap();
    project.piton("run p.yaml").succeeds().ran(&["Only"]);
    project.piton_plain("status p.yaml").succeeds().prints("succeeded at");
}

#[test]
fn a_cancelled_loop_is_named() {
    let project = project(&format!(
        "[{{ name: Each, foreach: {{ items: [a], as: item }}, steps: [{WAIT}] }}]\nvariables: {{ item: '' }}"
    ));
    let mut run = project.spawn("run p.yaml");
    run.wait_for_start("Wait");
    run.signal(libc::SIGINT);
    run.finish().exits(3).says("The loop `Each` is at iteration 1");
}

#[test]
fn status_says_why_a_step_waits_and_what_ended_the_attempt() {
    let project = project(&format!("[{{ name: Gate, sql: {GATE}, retry: {{ times: 1, delay: 1h }} }}]\ntimeout: 2"));
    let mut run = project.spawn("run p.yaml");
    run.wait_until("it waits", |so_far| !so_far.events("warning").is_empty());
    project.piton_plain("status p.yaml").prints(", 1 retry").prints("retried after: no such table: gate");
    run.finish().fails();
    for line in ["status p.yaml", "status --history"] {
        project.piton_plain(line).prints("did not finish within its timeout");
    }
    project.piton_plain("report p.yaml").prints("Gate: 1 retry, the last after: no such table");
    project.piton_plain("status typo.yaml --history").exits(4);
}

#[test]
fn every_event_is_one_line_with_its_time_and_many_failures_are_summed_up() {
    let step =
        |n| format!("\n  - {{ name: \"S{n}\\nNext: \\u202e\", after: [], sql: \"SELECT [\\x9b2J]\", retry: ONCE }}");
    let project = project(
        &(0..8)
            .map(step)
            .collect::<String>()
            .replace("ONCE", "{ times: 1, delay: 1ms }")
            .replace("[\\x9b2J]", "* FROM [\\x9b2J]"),
    );
    let outcome =
        project.piton_plain("run p.yaml").fails().says(" and 3 more: ").never_shows("\u{9b}").never_shows("\u{202e}");
    let lines = |part: &'static str| outcome.stderr.lines().filter(move |line| line.contains(part));
    assert_eq!((lines("Cause: ").count(), lines("started").filter(|line| line.contains("Next")).count()), (5, 8));
    assert_eq!(lines("warning: ").filter(|line| line.starts_with(char::is_numeric)).count(), 8);
}
