//! Steps whose outcome a kill leaves unknown, and what `check` says of them beforehand.

use piton_testkit::smtp::SmtpListener;

use super::story::{Mishap, POSTGRES, SQLITE, Story, nothing, yaml};
use crate::support::Project;

const PROGRAM: &str = r#"
steps:
  - {name: Before, sql: INSERT INTO t VALUES (1)}
  - {name: Program, run: [sh, -c, ". ./gate; echo ran >> ran.txt; set -- after; . ./gate", sh, before]}
  - {name: After, sql: INSERT INTO t VALUES (2)}
"#;

#[test]
fn rule_19_a_killed_program_is_refused_until_from_or_done() {
    let story = Story::yaml(SQLITE, PROGRAM, nothing);
    story.stops("run", Mishap::Kill, "after");
    story.refuses("run");
    story.refuses("resume --force");
    let refusal = story.refuses("resume").says("not known whether");
    story.completes_by(&refusal, "--done Program").ran(&["After"]);

    let story = Story::yaml(SQLITE, &PROGRAM.replace("echo ran >>", "echo ran >"), nothing);
    story.stops("run", Mishap::Kill, "before");
    story.completes_by(&story.refuses("resume"), "--from Program").ran(&["Program", "After"]);
}

#[test]
fn rule_19_repeatable_and_repeat_interrupted_rerun_it_unasked() {
    let text = PROGRAM.replace("echo ran >>", "echo ran >");
    for (text, line) in
        [(text.replace("before]", "before], repeatable: true"), "run"), (text, "run --repeat-interrupted")]
    {
        let story = Story::yaml(SQLITE, &text, nothing);
        story.stops("run", Mishap::Kill, "after");
        story.completes(line).ran(&["Program", "After"]);
    }
}

#[test]
fn rule_19_two_programs_killed_side_by_side_are_decided_one_after_the_other() {
    let text = r#"
steps:
  - {name: A, run: [sh, -c, "echo a >> a.txt; test ! -f wait || sleep 60"]}
  - {name: B, after: [], run: [sh, -c, "test ! -f wait || { echo > waits; sleep 60; }; echo b >> b.txt"]}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    story.write("wait", "");
    let mut running = story.spawn("run p.yaml");
    running.wait_until("both wait", |_| story.has("a.txt") && story.has("waits"));
    running.kill();
    ["wait", "waits"].iter().for_each(|file| story.remove(file));
    let second = story.follow(&story.refuses("resume"), "--from B").refuses();
    story.completes_by(&second, "--done A").ran(&["B"]);
}

#[test]
fn rule_19_a_killed_procedure_asks_and_a_killed_query_just_reruns() {
    let procedure = "CREATE PROCEDURE work() LANGUAGE plpgsql AS
        $$ BEGIN INSERT INTO t VALUES (1); COMMIT; PERFORM pg_sleep(60) FROM trace; END $$";
    let story =
        Story::yaml(POSTGRES, "steps: [{name: Call, sql: CALL work()}]", |project| project.db.execute(procedure));
    story.kill_in_the_database("wait");
    story.completes_by(&story.refuses("resume"), "--done Call");

    let story = Story::yaml(POSTGRES, "steps: [{name: Query, sql: SELECT pg_sleep(60) FROM trace}]", nothing);
    story.kill_in_the_database("wait");
    story.completes("resume").ran(&["Query"]);
}

/// Takes the end of `step`, and all that follows, off a killed run's checkpoint.
fn kill_before_the_end_of(story: &Story, step: &str) {
    story.stops("run", Mishap::Kill, "end");
    let saved = story.read("checkpoint.xml");
    let is_its_end = |line: &&str| line.contains("\"finished\"") && line.contains(&format!("\"name\":\"{step}\""));
    let end = saved.find(saved.lines().find(is_its_end).expect(&saved)).unwrap();
    story.write("checkpoint.xml", &saved[..end]);
}

#[test]
fn rule_19_mail_is_sent_again_with_the_same_message_id() {
    let server = SmtpListener::start();
    let text = format!(
        "  mail: {}
checkpoint: {{file: checkpoint.xml}}
steps:
  - {{name: Tell, mail: {{from: a@example.com, to: b@example.com, subject: Done, body: Done}}}}
  - {{name: Gate, GATE(end)}}",
        server.url()
    );
    let story = Story::yaml(SQLITE, &text, nothing);
    kill_before_the_end_of(&story, "Tell");
    story.completes("resume");
    let ids: Vec<_> = server.messages().iter().map(|mail| mail.header("Message-ID").unwrap()).collect();
    assert!(matches!(&ids[..], [twin, first, second] if first == second && twin != first), "{ids:?}");
}

#[test]
fn rule_19_a_file_operation_looks_whether_it_has_happened() {
    let operations = [
        "move: {from: in/a, to: out/}",
        "copy: {from: in/a, to: b}",
        "delete: in/a",
        "move_folder: {from: in, to: out}",
    ];
    for operation in operations {
        let text = format!(
            "checkpoint: {{file: checkpoint.xml}}\nsteps: [{{name: File, {operation}}}, {{name: Gate, GATE(end)}}]"
        );
        let story = Story::yaml(SQLITE, &text, |project| project.write("in/a", "text"));
        kill_before_the_end_of(&story, "File");
        story.completes("resume").ran(&["File", "Gate"]);
    }
}

#[test]
fn rule_19_a_commit_without_a_marker_asks() {
    let text = "checkpoint: {file: checkpoint.xml, table: missing.markers}
steps: [{name: Insert, sql: INSERT INTO t VALUES (1)}, {name: Gate, GATE(end)}]";
    let story = Story::yaml(POSTGRES, text, nothing);
    kill_before_the_end_of(&story, "Insert");
    story.completes_by(&story.refuses("resume"), "--done Insert");
}

#[test]
fn rule_19_a_reported_failure_reruns_and_says_what_was_not_undone() {
    let story = Story::yaml(SQLITE, PROGRAM, nothing);
    story.fails_at("before").says("was not undone");
    story.completes("resume").ran(&["Program", "After"]);

    let failing = |statements: &str| {
        let project = Project::new();
        project.db.execute("CREATE TABLE t (v text)");
        project.write("p.yaml", yaml(&format!("steps: [{{name: Script, sql: {statements}; DELETE FROM missing}}]")));
        (project.piton("run p.yaml").fails().stderr.contains("was not undone"), project.db.count("t"))
    };
    assert_eq!(failing("BEGIN; INSERT INTO t VALUES (1); COMMIT"), (true, 1));
    assert_eq!(failing("INSERT INTO t VALUES (1)"), (false, 0));
}

#[test]
fn rule_20_check_says_what_a_crash_would_cost_in_each_step_and_why() {
    let steps = [
        ("sql: INSERT INTO t VALUES (1)", "exactly once", "commit marker"),
        ("sql: SELECT 1", "redone whole", "only reads"),
        ("sql: CALL work()", "asks", "as written"),
        ("run: [sh]", "asks", "program"),
        ("run: [sh], repeatable: true", "redone whole", "may be repeated"),
        ("delete: a.csv", "exactly once", "already happened"),
        ("flow: [{read: {csv: a.csv}}, {write: {table: t}}]", "resumes mid-flow", "its place"),
        ("flow: [{read: {table: s, key: id}}, {write: {table: t}}]", "resumes mid-flow", "its place"),
        ("flow: [{read: {table: s}}, {write: {table: t}}]", "redone whole", "key"),
        ("flow: [{read: {csv: a.csv}}, {write: {table: t, commit: all}}]", "redone whole", "one transaction"),
    ];
    let listed = steps.iter().enumerate().map(|(index, (step, ..))| format!("  - {{name: Step {index}, {step}}}\n"));
    let project = Project::new();
    project.write("p.yaml", yaml(&format!("steps:\n{}", listed.collect::<String>())));
    let shown = project.piton_plain("check p.yaml").succeeds();
    for (index, (_, cost, why)) in steps.iter().enumerate() {
        let line = shown.stdout.lines().find(|line| line.contains(&format!("Step {index}")));
        assert!(line.is_some_and(|line| line.contains(cost) && line.contains(why)), "Step {index}: {cost}\n{shown}");
    }
    project.edit("p.yaml", "steps:", "save: false\nsteps:");
    project.piton_plain("check p.yaml").succeeds().prints("has no commit marker");
}
