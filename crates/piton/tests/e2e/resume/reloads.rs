//! A half-finished load whose table has changed, or that is started over.

use super::flows::{PLAIN, ROWS, load};
use super::story::{POSTGRES, SQLITE, offers};

fn after_emptying(statement: &str) -> String {
    PLAIN.replace("steps:\n", &format!("steps:\n  - {{name: Empty, sql: \"{statement}\"}}\n"))
}

#[test]
fn rule_25_an_emptied_table_is_loaded_from_the_first_row() {
    for start in [SQLITE, POSTGRES] {
        let story = load(
            start,
            &PLAIN.replace("      - write:", "      - write: {table: copies, commit: 100}\n      - write:"),
        );
        story.fails_at_row("run", 350);
        story.db.execute("DELETE FROM sales");
        story.fails_at_row("run", 450).says("loaded from the first row");
        story.completes("run");
    }
}

#[test]
fn rule_25_a_load_that_its_own_handler_took_back_starts_again() {
    let story =
        load(SQLITE, &PLAIN.replace("    flow:", "    on_error: [{name: Tidy, sql: DELETE FROM sales}]\n    flow:"));
    story.fails_at_row("run", 350);
    assert_eq!(story.completes("run").rows_read("Load"), ROWS);
}

#[test]
fn rule_25_a_table_that_has_lost_rows_or_its_last_one_is_refused() {
    let losses = ["DELETE FROM sales WHERE id < 10", "UPDATE sales SET id = -id"];
    for (start, loss) in [SQLITE, POSTGRES].into_iter().flat_map(|start| losses.map(|loss| (start, loss))) {
        let story = load(start, &after_emptying("DELETE FROM sales"));
        story.fails_at_row("run", 350);
        story.db.execute(loss);
        story.refuses("run");
        story.completes_by(&story.refuses("resume").says("300"), "--from Empty");
    }
}

#[test]
fn rule_25_force_adds_only_the_remaining_rows() {
    let story = load(SQLITE, PLAIN);
    story.fails_at_row("run", 350);
    story.db.execute("DELETE FROM sales WHERE id <= 10");
    story.follow(&story.refuses("resume"), "--force").succeeds();
    assert_eq!(story.db.count("sales"), ROWS - 10);
}

#[test]
fn rule_26_no_way_of_starting_over_doubles_a_half_finished_load() {
    let text = format!("checkpoint: {{file: checkpoint.xml}}{PLAIN}");
    let ways = [
        ("true", "run --fresh"),
        ("true", "resume --from Load"),
        ("piton reset p.yaml", "run"),
        ("rm checkpoint.xml", "run"),
    ];
    for (start, (first, then)) in [SQLITE, POSTGRES].into_iter().flat_map(|start| ways.map(|way| (start, way))) {
        let story = load(start, &text);
        story.fails_at_row("run", 350);
        story.shell(first).succeeds();
        story.refuses(then).says("would double them");
        story.refuses("run --fresh");
        let refusal = story.refuses(then);
        story.db.execute("DELETE FROM sales");
        story.completes_by(&refusal, if then == "run --fresh" { "--fresh" } else { "--from Load" });
    }
}

#[test]
fn rule_26_a_refused_start_leaves_the_load_to_be_resumed() {
    for start_over in ["run --fresh", "resume --from Empty"] {
        let story = load(SQLITE, &after_emptying("CREATE TABLE IF NOT EXISTS sales (id integer, v text)"));
        story.fails_at_row("run", 350);
        let refusal = story.typed(start_over).refuses();
        assert_eq!(story.db.count("sales"), 300);
        assert_eq!(offers(&refusal)[0], "piton resume p.yaml");
        assert_eq!(story.completes("resume").rows_read("Load"), ROWS - 300);
    }
}

#[test]
fn rule_26_allow_duplicates_loads_beside_the_rows() {
    let story = load(SQLITE, PLAIN);
    story.fails_at_row("run", 350);
    story.follow(&story.refuses("run --fresh"), "--allow-duplicates").succeeds();
    assert_eq!(story.db.count("sales"), ROWS + 300);
}

#[test]
fn rule_26_a_refusal_names_the_earlier_step_that_empties_the_table() {
    let ways = [
        (SQLITE, "DELETE FROM sales"),
        (POSTGRES, "TRUNCATE sales"),
        (SQLITE, "DROP TABLE sales; CREATE TABLE sales (id integer, v text)"),
    ];
    for (start, statement) in ways {
        let later = "  - {name: Later, sql: DELETE FROM copies}\n";
        let story = load(start, &(after_emptying(statement) + later));
        story.fails_at_row("run", 350);
        story.fails_at_row("run --fresh", 550);
        let refusal = story.refuses("resume --from Load");
        assert_eq!(offers(&refusal)[..2], ["piton resume p.yaml", "piton resume p.yaml --from Load --from Empty"]);
        story.completes_by(&refusal, "--from Empty");
    }
}

#[test]
fn rule_26_a_load_that_is_taken_as_done_keeps_its_rows_without_blocking_the_next_run() {
    let story = load(SQLITE, PLAIN);
    story.fails_at_row("run", 350);
    story.typed("resume --done Load").succeeds().ran(&["Count"]);
    story.typed("run").succeeds();
    assert_eq!(story.db.count("sales"), ROWS + 300);
}

#[test]
fn rule_26_a_half_loaded_file_that_is_skipped_does_not_block_the_next_one() {
    let text = r#"
variables: {file: ""}
steps:
  - name: Each
    foreach: {files: "in*.csv", as: file}
    steps: [{name: Load, flow: [{read: {csv: "{{ @file }}", types: {id: int}}}, {write: {table: sales, commit: 100}}]}]
"#;
    let story = load(SQLITE, text);
    story.write("in2.csv", "id,v\n5000,next\n");
    story.follow(&story.fails_at_row("run", 350), "--skip-item").succeeds();
    assert_eq!(story.db.count("sales"), 301);
}

#[test]
fn rule_21_the_rejected_rows_of_a_file_that_a_loop_passed_over_stay_listed() {
    let text = r#"
variables: {file: ""}
steps:
  - name: Each
    foreach: {files: "in*.csv", as: file}
    steps:
      - name: Load
        flow:
          - read: {csv: "{{ @file }}", types: {id: int}}
          - {convert: {v: int}, rejects: [{write: {csv: rejected.txt, columns: [id], append: true}}]}
          - write: {table: sales, commit: 10}
"#;
    let story = load(SQLITE, text);
    story.write("in2.csv", "id,v\n5000,x\n");
    story.follow(&story.fails_at_row("run", 20), "--skip-item").succeeds();
    assert_eq!(story.read("rejected.txt"), "id\n7\n14\n5000\n");
}
