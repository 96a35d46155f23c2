//! The clock of a resumed run, and how old a run may be.

use super::story::{MISHAPS, Mishap, SQLITE, Story, gate, nothing};
use crate::support::dtsx::{package, sql};

/// Moves the run in `checkpoint.xml` back to the first of January 2020.
fn backdate(story: &Story) {
    let saved = story.read("checkpoint.xml");
    let is_date = |date: &str| date.starts_with("20") && date.as_bytes()[4] == b'-' && date.ends_with('T');
    let today = (0..saved.len()).filter_map(|at| saved.get(at..at + 11)).find(|date| is_date(date)).unwrap();
    story.edit("checkpoint.xml", today, "2020-01-01T");
}

#[test]
fn rule_29_start_time_and_the_expression_clock_go_on_from_the_stop_but_flows_and_sql_see_the_real_time() {
    let text = r#"
checkpoint: {file: checkpoint.xml}
variables: {year: {type: int, expression: YEAR(GETDATE())}}
steps:
  - {name: Gate, GATE(gate)}
  - {name: Again, GATE(again)}
  - name: Expressions
    sql: INSERT INTO t VALUES (?), (?)
    params: ["YEAR(@[System::StartTime])", "@year"]
  - {name: Sql, sql: "INSERT INTO stage VALUES (strftime('%Y', 'now'))"}
  - name: Flow
    flow:
      - read: {sql: SELECT 1 AS one}
      - derive: {v: YEAR(GETDATE())}
      - write: {table: stage, columns: [v]}
      - write: {csv: "out/{{ YEAR(GETDATE()) }}.csv"}
"#;
    for mishap in MISHAPS {
        let story = Story::yaml(SQLITE, text, |project| std::fs::create_dir(project.path("out")).unwrap());
        story.fails_at("gate");
        backdate(&story);
        story.stops("resume", mishap, "again");
        story.typed("resume").succeeds();
        assert_eq!((story.values("t"), story.list("out")), (vec!["2020".to_owned(); 2], vec!["2020.csv".to_owned()]));
        assert!(matches!(&story.values("stage")[..], [sql, flow] if sql.as_str() > "2020" && flow.as_str() > "2020"));
    }
}

const NIGHTLY: &str = r#"
checkpoint: {file: checkpoint.xml}
steps:
  - {name: Work, sql: DELETE FROM t; INSERT INTO t VALUES (1)}
  - {name: Gate, GATE(gate)}
"#;

#[test]
fn rule_30_run_refuses_last_nights_run_and_both_ways_lead_on() {
    for (way, ran) in [("resume p.yaml", &["Gate"][..]), ("--fresh", &["Work", "Gate"])] {
        let story = Story::yaml(SQLITE, NIGHTLY, nothing);
        story.fails_at("gate");
        backdate(&story);
        // The age counts from the first start, however recent the last attempt is.
        story.stops("resume", Mishap::Failure, "gate");
        story.completes_by(&story.refuses("run").says("began at 2020-01-01").says("20h"), way).ran(ran);
    }
}

#[test]
fn rule_30_max_age_moves_the_limit_and_every_resume_names_its_run() {
    let story = Story::yaml(SQLITE, NIGHTLY, nothing);
    story.fails_at("gate");
    story.refuses("run --max-age 1ms");
    story.fails_at("gate").says("resuming").says("attempt 2");
    backdate(&story);
    story.completes("run --max-age 200years").says("the run that began at 2020-01-01").ran(&["Gate"]);
}

#[test]
fn rule_30_a_dtsxs_own_checkpoint_has_no_limit_unless_one_is_given() {
    let plain = package("P").in_order([sql("Work", "INSERT INTO t VALUES (1)"), gate("Gate", "\"\"").restart_point()]);
    for usage in ["1", "2"] {
        let story = Story::dtsx(SQLITE, &plain.clone().checkpoints(), nothing);
        story.fails_at("Gate");
        backdate(&story);
        story.edit("p.dtsx", "CheckpointUsage=\"1\"", &format!("CheckpointUsage=\"{usage}\""));
        story.refuses("run --max-age 20h");
        story.completes("run").says("2020-01-01").ran(&["Gate"]);
    }
    let story = Story::dtsx(SQLITE, &plain, nothing);
    story.stops("run --checkpoint checkpoint.xml", Mishap::Failure, "Gate");
    backdate(&story);
    story.completes_by(&story.refuses("run --checkpoint checkpoint.xml"), "checkpoint.xml").ran(&["Gate"]);
}

#[test]
fn rule_30_a_matching_run_key_has_no_limit() {
    let story = Story::yaml(SQLITE, NIGHTLY, nothing);
    story.stops("run --run-key old --checkpoint checkpoint.xml", Mishap::Failure, "gate");
    backdate(&story);
    story.completes("run --run-key old --checkpoint checkpoint.xml").ran(&["Gate"]);
}

#[test]
fn rule_30_runs_with_different_keys_are_separate_and_may_run_side_by_side() {
    let text = r#"
parameters: {region: none}
steps:
  - {name: Work, sql: "INSERT INTO trace VALUES (?)", params: ["@region"]}
  - {name: Wait, run: [sh, -c, "while [ -f hold-$0 ]; do sleep 0.02; done", "{{ @region }}"]}
  - {name: Gate, GATE({{ @region }})}
"#;
    for text in [text.to_owned(), format!("checkpoint: {{file: checkpoint.xml}}{text}")] {
        let story = Story::yaml(SQLITE, &text, nothing);
        story.write("hold-north", "");
        story.arrange(Mishap::Failure, "north");
        let mut north = story.spawn("run p.yaml --run-key n --set region=north");
        north.wait_for_start("Wait");
        story.arrange(Mishap::Failure, "south");
        let south = story.typed("run --run-key s --set region=south").fails();
        story.remove("hold-north");
        let north = north.finish().fails();
        story.follow(&north, "--run-key n").succeeds().ran(&["Gate"]);
        story.completes_by(&south, "--run-key s").ran(&["Gate"]);
        assert_eq!(story.values("trace"), ["north", "south"]);
    }
}
