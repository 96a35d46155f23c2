//! Which failures are final, which are run again, and what becomes of their handlers.

use super::story::{MISHAPS, Mishap, POSTGRES, SQLITE, Story, gate, nothing};
use crate::support::dtsx::{constraint, handler, package, sequence, sql};

#[test]
fn rule_15_a_handled_failure_is_final_with_its_handlers() {
    let text = r#"
variables: {i: 0}
steps:
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps:
      - name: Odd ones fail
        run: [test, "{{ @i }}", "=", "2"]
        on_error:
          propagate: false
          steps: [{name: Report, sql: "INSERT INTO t VALUES ('handled ' || ?)", params: ["@i"]}]
      - {name: Fall back, after: [{step: Odd ones fail, on: failure}], sql: INSERT INTO t VALUES ('instead')}
      - {name: Gate, after: [Odd ones fail, Fall back], join: any, GATE({{ @i }})}
  - {name: Last, GATE(end)}
"#;
    for mishap in MISHAPS {
        let story = Story::yaml(SQLITE, text, nothing);
        story.stops("run", mishap, "1");
        story.stops("resume", mishap, "3");
        story.stops("resume", mishap, "end").named("failed").iter().for_each(|step| assert_eq!(step, "Last"));
        story.completes("resume").ran(&["Last"]);
        assert_eq!(story.values("t"), ["handled 1", "handled 3", "instead", "instead"]);
    }
}

#[test]
fn rule_15_a_container_that_finished_despite_a_failure_is_kept_and_from_redoes_it() {
    let text = r#"
steps:
  - {name: Tolerant, max_errors: 5, steps: [{name: Gate, GATE(inner)}, {name: Inside, sql: INSERT INTO t VALUES (1)}]}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    story.fails_at("inner");
    let again = story.typed("resume").fails().ran(&[]).failed(&[]).says("in an earlier attempt");
    story.completes_by(&again, "--from 'Tolerant\\Gate'");
}

const ANSWERS: &str = r#"
on_error: [{name: Outer alarm, sql: INSERT INTO trace VALUES ('outer')}]
steps:
  - {name: Begin, sql: INSERT INTO trace VALUES ('begin'); INSERT INTO t VALUES (1)}
  - {name: Gate, GATE(work), on_error: [{name: Alarm, sql: INSERT INTO trace VALUES ('alarm')}]}
  - {name: Then, sql: INSERT INTO t VALUES (2)}
  - {name: Else, after: [{step: Gate, on: failure}], sql: INSERT INTO trace VALUES ('else')}
  - {name: Slow, GATE(answer)}
  - {name: Finally, after: [{step: Gate, on: completion}], sql: INSERT INTO trace VALUES ('finally')}
"#;

#[test]
fn rule_15_a_failure_that_ended_the_attempt_reruns_and_its_answers_when_their_cause_recurs() {
    let story = Story::yaml(SQLITE, ANSWERS, nothing);
    story.fails_at("work");
    story.stops("resume", Mishap::Failure, "work");
    story.completes("resume").ran(&["Gate", "Then", "Finally"]);
    let twice = ["alarm", "alarm", "begin", "else", "else", "finally", "finally", "finally", "outer", "outer"];
    assert_eq!(story.values("trace"), twice);
}

#[test]
fn rule_15_a_kill_while_a_failure_is_answered_reruns_the_failed_step() {
    let story = Story::yaml(
        SQLITE,
        &ANSWERS.replace("{name: Slow, GATE(answer)}", "{name: Slow, run: [sh, gate, answer]}"),
        nothing,
    );
    story.arrange(Mishap::Failure, "work");
    story.stops("run", Mishap::Kill, "answer");
    story.completes("resume").ran(&["Gate", "Then", "Finally"]);
}

#[test]
fn rule_15_done_takes_the_failed_step_as_finished_and_keeps_its_completion_successor() {
    let story = Story::yaml(SQLITE, ANSWERS, nothing);
    story.fails_at("work");
    story.completes("resume --done Gate").ran(&["Then"]);
}

#[test]
fn rule_15_a_failed_handler_is_run_again_without_its_step() {
    for event in ["on_start", "on_end"] {
        let text = format!(
            "steps:
  - name: Work
    sql: INSERT INTO t VALUES (1)
    {event}: [{{name: Note, sql: INSERT INTO t VALUES (2)}}, {{name: Gate, GATE(handler)}}]
  - {{name: Next, sql: INSERT INTO t VALUES (3)}}"
        );
        for mishap in MISHAPS {
            let story = Story::yaml(SQLITE, &text, nothing);
            story.stops("run", mishap, "handler");
            story.stops("resume", mishap, "handler");
            story.completes("resume");
        }
    }
}

#[test]
fn rule_15_a_clean_up_that_undid_a_kept_step_is_refused_and_names_from() {
    let text = |answer: &str| {
        format!(
            "steps:
  - {{name: First, sql: INSERT INTO t VALUES (0)}}
  - {{name: Stage, sql: \"INSERT INTO stage VALUES (1), (2)\"}}
  - {{name: Export, flow: [{{read: {{table: stage}}}}, {{write: {{csv: out.csv}}}}]}}
  - name: Merge
    steps: [{{name: Gate, GATE(merge)}}, {{name: Copy, sql: INSERT INTO t SELECT v FROM stage}}]
{answer}"
        )
    };
    let answers = [
        ("    on_error: [{name: Tidy, sql: DELETE FROM stage}]", "--from Stage"),
        ("  - {name: Tidy, after: [{step: Merge, on: failure}], sql: DELETE FROM stage}", "--from Stage"),
        ("  - {name: Tidy, after: [{step: Merge, on: completion}], sql: DELETE FROM stage}", "--from Stage"),
        ("    on_task_failed: [{name: Tidy, delete: out.csv}]", "--from Export"),
    ];
    for ((answer, way), start) in answers.into_iter().zip([POSTGRES, SQLITE, SQLITE, SQLITE]) {
        let story = Story::yaml(start, &text(answer), nothing);
        story.fails_at("merge");
        story.typed("resume --dry-run").refuses();
        let refusal = story.refuses("run").says("Tidy` changed");
        story.completes_by(&refusal, way).restored(if way == "--from Stage" {
            &["First"]
        } else {
            &["First", "Stage"]
        });
    }
}

#[test]
fn rule_15_refusals_on_two_branches_are_settled_one_after_the_other() {
    let text = r#"
steps:
  - {name: A, sql: INSERT INTO stage VALUES ('a')}
  - {name: B, after: [], sql: INSERT INTO stage VALUES ('b')}
  - {name: Gate, after: [A, B], GATE(merge), on_error: [{name: Tidy, sql: DELETE FROM stage}]}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    story.fails_at("merge");
    let second = story.follow(&story.refuses("resume"), "--from A").refuses();
    story.completes_by(&second, "--from B");
}

const STAGING_LOOP: &str = r#"
variables: {i: 0}
steps:
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps:
      - {name: Empty, sql: DELETE FROM stage}
      - {name: Early gate, GATE(early{{ @i }})}
      - {name: Stage, sql: "INSERT INTO stage VALUES (?)", params: ["@i"]}
      - {name: Gate, GATE(late{{ @i }})}
      - {name: Merge, sql: INSERT INTO t SELECT v FROM stage}
    on_error: [{name: Tidy, sql: DELETE FROM stage}]
"#;

#[test]
fn rule_15_a_clean_up_of_staging_that_each_iteration_empties_costs_only_that_iteration() {
    let story = Story::yaml(SQLITE, STAGING_LOOP, nothing);
    story.fails_at("early2");
    story.stops("resume", Mishap::Failure, "late3");
    story.completes_by(&story.refuses("resume"), "--from 'Loop\\Stage'");

    let story = Story::yaml(SQLITE, STAGING_LOOP, nothing);
    story.fails_at("late2");
    story.typed("resume --skip-item").succeeds();
    assert_eq!(story.values("t"), ["1", "3"]);
}

#[test]
fn rule_15_a_clean_up_of_what_earlier_iterations_gathered_costs_the_loop() {
    let text = STAGING_LOOP.replace("{name: Empty, sql: DELETE FROM stage}", "{name: Empty, sql: DELETE FROM t}");
    let story = Story::yaml(SQLITE, &text, nothing);
    story.fails_at("early2");
    story.completes_by(&story.refuses("resume"), "--from Loop");
}

#[test]
fn rule_15_a_containers_finished_opening_handler_is_kept_in_a_dtsx() {
    let opening =
        handler("OnPreExecute").with([sql("Open", "INSERT INTO trace VALUES (?)").bind(&["System::SourceName"])]);
    let steps = [sql("A", "INSERT INTO t VALUES (1)"), gate("Gate", "\"\"").restart_point()];
    let alarm = [sql("Alarm", "INSERT INTO stage VALUES (1)"), constraint("Box", "Alarm").set("Value", 1)];
    let plain = package("P").with([sequence("Box").in_order(steps).with([opening])]).with(alarm);
    for package in [plain.clone(), plain.checkpoints()] {
        let story = Story::dtsx(SQLITE, &package, nothing);
        story.fails_at("Gate");
        story.db.execute("DELETE FROM stage");
        story.completes("resume");
        assert_eq!(story.values("trace"), ["A", "Box", "Gate", "Gate"]);
    }
}

#[test]
fn rule_15_a_step_marked_always_runs_on_every_attempt_without_its_successors() {
    let text = r#"
steps:
  - name: Prepare
    steps: [{name: Mount, always: true, sql: INSERT INTO trace VALUES (1)}, {name: Once, sql: INSERT INTO t VALUES (1)}]
    on_end: [{name: Closed, if: '@[System::SourceName] == "Prepare"', sql: INSERT INTO t VALUES (2)}]
  - {name: Check, always: true, GATE(check)}
  - {name: Work, sql: INSERT INTO t VALUES (3)}
  - {name: Gate, GATE(end)}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    story.fails_at("end");
    story.stops("resume", Mishap::Failure, "check");
    story.stops("resume", Mishap::Kill, "end");
    story.completes("resume");
    assert_eq!(story.db.count("trace"), 4);
}

#[test]
fn rule_15_an_always_step_that_would_empty_a_kept_load_is_refused() {
    let text = r#"
steps:
  - {name: Empty, always: true, sql: DELETE FROM t}
  - {name: Fill, sql: INSERT INTO t VALUES (1)}
  - {name: Gate, GATE(end)}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    story.fails_at("end");
    story.completes_by(&story.refuses("resume"), "--from Empty");
}

#[test]
fn rule_15_a_forced_failure_does_not_double_the_work_that_it_committed() {
    let steps = [sql("Work", "INSERT INTO t VALUES (1)").set("ForceExecValue", "False").restart_point()];
    let plain = package("P").in_order(steps);
    for package in [plain.clone(), plain.checkpoints()] {
        let story = Story::dtsx(SQLITE, &package, nothing);
        story.edit("p.dtsx", "ForceExecValue=\"False\"", "ForceExecutionResult=\"1\"");
        story.typed("run").fails();
        story.typed("resume").fails();
        story.write("p.dtsx", &package);
        story.completes("resume");
    }
}
