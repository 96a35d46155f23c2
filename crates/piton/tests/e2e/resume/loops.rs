//! Loops and child packages resume inside.

use super::story::{MISHAPS, Mishap, POSTGRES, SQLITE, Story, gate, nothing, yaml};
use crate::support::dtsx::{assign, for_loop, package, sql, variable};

const NESTED: &str = r#"
variables: {i: 0, j: 0, sum: 0}
steps:
  - name: Outer
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps:
      - name: Inner
        for: {init: "@j = 1", while: "@j <= 2", next: "@j = @j + 1"}
        steps:
          - {name: Add, set: {sum: "@sum + @i * @j"}}
          - {name: Insert, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)(@i * 10 + @j)"]}
          - {name: Gate, GATE({{ @i }}{{ @j }})}
  - {name: Total, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)@sum"]}
"#;

#[test]
fn rule_13_nested_loops_resume_at_the_interrupted_step_again_and_again() {
    for start in [SQLITE, POSTGRES] {
        let story = Story::yaml(start, NESTED, nothing);
        story.fails_at("12");
        story.stops("resume", Mishap::Kill, "12").ran(&[]);
        story.stops("run", Mishap::Kill, "21");
        story.stops("resume", Mishap::Failure, "32");
        story.completes("resume").ran(&["Gate", "Inner", "Outer", "Total"]).restored(&["Add", "Insert"]);
        assert_eq!(story.values("t"), ["11", "12", "18", "21", "22", "31", "32"]);
    }
}

#[test]
fn rule_13_a_dry_run_shows_the_plan_and_changes_nothing() {
    let story = Story::yaml(SQLITE, NESTED, nothing);
    story.fails_at("22");
    let saved = || story.state_files().iter().map(|file| std::fs::read(file).unwrap()).collect::<Vec<_>>();
    let before = saved();
    let plan = |options: &str| {
        let plan = story.typed(&format!("resume --dry-run {options}")).succeeds().events("plan");
        plan.iter().map(|line| line["action"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(plan(""), "resume resume keep keep redo run");
    assert_eq!(plan("--from Insert"), "resume resume keep redo redo run");
    assert_eq!(plan("--done Gate"), "resume resume keep keep done run");
    assert_eq!(plan("--skip-item"), "resume resume keep keep done run");
    assert_eq!(plan("--from Outer"), "redo redo redo redo redo run");
    assert!(saved() == before);
    story.completes("resume");
}

#[test]
fn rule_13_from_in_a_loop_redoes_the_current_iteration_and_takes_back_its_variables() {
    let story = Story::yaml(SQLITE, NESTED, nothing);
    story.fails_at("22");
    story.db.execute("DELETE FROM t WHERE v = '22'");
    story.stops("resume --from Add", Mishap::Failure, "32");
    story.db.execute("DELETE FROM t WHERE v LIKE '3_'");
    story.completes("resume --from Inner");
}

#[test]
fn rule_13_from_inside_a_finished_loop_is_refused_and_names_the_loop() {
    let story = Story::yaml(SQLITE, &format!("{NESTED}  - {{name: Last, GATE(end)}}"), nothing);
    story.fails_at("end");
    story.typed("resume --from Insrt").exits(6).says("Insert");
    let refusal = story.refuses("resume --from Insert").says("can only be redone whole");
    story.db.execute("DELETE FROM t");
    story.completes_by(&refusal, "--from Outer");
}

#[test]
fn rule_13_a_recordset_loop_keeps_the_rows_that_it_began_with() {
    let text = r#"
variables: {work: {type: object}, item: ""}
steps:
  - {name: List, sql: SELECT v FROM stage ORDER BY v, into: work}
  - name: Each
    foreach: {rows: work, as: item}
    steps:
      - {name: Take, sql: "DELETE FROM stage WHERE v = ?", params: ["@item"]}
      - {name: Gate, GATE({{ @item }})}
      - {name: Put, sql: "INSERT INTO t VALUES (?)", params: ["@item"]}
"#;
    for start in [SQLITE, POSTGRES] {
        let story =
            Story::yaml(start, text, |project| project.db.execute("INSERT INTO stage VALUES ('a'), ('b'), ('c')"));
        story.stops("run", Mishap::Kill, "b");
        story.stops("resume", Mishap::Failure, "c");
        story.completes("resume").ran(&["Gate", "Put", "Each"]);
    }
}

#[test]
fn rule_13_a_dtsx_loop_resumes_whether_or_not_it_asked_for_checkpoints() {
    let body = [
        assign("Add", "@[User::sum] = @[User::sum] + @[User::i]"),
        sql("Insert", "INSERT INTO t VALUES (?)").bind(&["User::sum"]),
        gate("Gate", "(DT_WSTR,9)@[User::i]").restart_point(),
    ];
    let plain = package("P").with([variable("i", 3, 0), variable("sum", 3, 0)]);
    let plain = plain.with([for_loop("Loop", "@i = 1", "@i <= 4", "@i = @i + 1").in_order(body)]);
    for (package, again) in [(plain.clone(), "resume"), (plain.checkpoints(), "run")] {
        let story = Story::dtsx(SQLITE, &package, nothing);
        story.fails_at("Gate2");
        story.stops(again, Mishap::Kill, "Gate4");
        let refusal = story.refuses(again);
        story.completes_by(&refusal, "--from 'Loop\\Gate'").restored(&["Add", "Insert"]);
    }
}

const CHILD: &str = r#"
parameters: {n: 0}
variables: {own: 100}
steps:
  - {name: Count, set: {own: "@own + @n"}}
  - {name: First, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)@own"]}
  - {name: Gate, GATE({{ @n }})}
  - {name: Second, sql: "INSERT INTO stage VALUES (?)", params: ["(DT_WSTR,9)@own"]}
"#;

const CALLER: &str = r#"
variables: {i: 0}
steps:
  - {name: Once, package: child0.yaml, with: {n: "9"}}
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps:
      - {name: Call, package: child0.yaml, with: {n: "@i"}}
"#;

#[test]
fn rule_13_child_packages_resume_inside_also_in_a_loop() {
    for mishap in MISHAPS {
        let story = Story::yaml(SQLITE, CALLER, |project| project.write("child0.yaml", yaml(CHILD)));
        story.stops("run", mishap, "9");
        story.stops("resume", mishap, "2");
        story.stops("resume", mishap, "3");
        story.piton("resume child0.yaml").exits(4);
        story.completes("resume").ran(&["Gate", "Second", "child0", "Call", "Loop"]);
        assert_eq!(story.values("stage"), ["101", "102", "103", "109"]);
    }
}

#[test]
fn rule_13_children_of_one_name_in_different_folders_are_told_apart() {
    let caller = r#"
variables: {folder: ""}
steps:
  - name: Loop
    foreach: {items: [a, b, c], as: folder}
    steps: [{name: Call, package: "{{ @folder }}/child.yaml"}]
"#;
    let story = Story::yaml(SQLITE, caller, |project| {
        for folder in ["a", "b", "c"] {
            let text = format!(
                "steps:
  - {{name: Add {folder}, sql: \"INSERT INTO t VALUES ('{folder}')\"}}
  - {{name: Gate, GATE({folder}), folder: ..}}"
            );
            project.write(&format!("{folder}/child.yaml"), yaml(&text).replace("sqlite:", "sqlite:../"));
        }
    });
    story.fails_at("b");
    story.edit("b/child.yaml", "('b')", "('new')");
    story.refuses("resume").says("('new')");
    story.edit("b/child.yaml", "('new')", "('b')");
    story.completes("resume");
}

#[test]
fn rule_13_children_that_were_copied_from_one_another_are_told_apart() {
    let caller = CALLER.replace("child0.yaml, with: {n: \"@i\"}", "\"child{{ @i }}.yaml\", with: {n: \"@i\"}");
    let story = Story::yaml(SQLITE, &caller, |project| {
        for number in 0..=3 {
            let own =
                CHILD.replace("name: Gate", &format!("name: Gate {number}")).replace("100", &format!("{number}00"));
            project.write(&format!("child{number}.yaml"), yaml(&format!("name: copied{}", own.replace("000", "0"))));
        }
    });
    story.fails_at("2");
    story.stops("resume", Mishap::Failure, "3");
    story.completes("resume");
}

#[test]
fn rule_13_loops_on_parallel_branches_each_keep_their_place() {
    let branch = |name: &str| {
        format!(
            r#"
  - name: {name}
    after: []
    variables: {{i: 0}}
    for: {{init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}}
    steps:
      - {{name: Insert, sql: "INSERT INTO t VALUES ('{name}' || ?)", params: ["(DT_WSTR,9)@i"]}}
      - {{name: Gate, GATE({name}{{{{ @i }}}})}}"#
        )
    };
    let join = "\n  - {name: Join, after: [A, B], sql: INSERT INTO stage SELECT count(*) FROM t}";
    let story = Story::yaml(SQLITE, &format!("steps:{}{}{join}", branch("A"), branch("B")), nothing);
    story.arrange(Mishap::Failure, "A3");
    story.fails_at("B1").failed(&["Gate", "Gate", "A", "B"]);
    story.typed("resume --from Gate").exits(6).says("A\\Gate");
    story.stops("resume", Mishap::Failure, "B3");
    story.completes("resume").ran(&["Gate", "B", "Join"]);
}

#[test]
fn rule_13_the_checkpoint_does_not_grow_with_the_iterations() {
    let text = r#"
checkpoint: {file: checkpoint.xml}
variables: {i: 0, sum: 0}
steps:
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 2500", next: "@i = @i + 1"}
    steps:
      - {name: Add, set: {sum: "@sum + @i"}}
      - {name: Gate, if: "@i == 10 || @i == 2498 || @i == 2499", GATE({{ @i }})}
  - {name: Total, sql: "INSERT INTO t VALUES (?)", params: ["@sum"]}
"#;
    let story = Story::yaml(SQLITE, text, nothing);
    let size = || story.read("checkpoint.xml").len();
    story.fails_at("10");
    let early = size();
    story.stops("resume", Mishap::Kill, "2498");
    assert!(size() < 1_200_000, "the live form has {} bytes", size());
    story.stops("resume", Mishap::Failure, "2499");
    assert!(size() < early + 500, "{early} bytes grew to {}", size());
    story.completes("resume");
}
