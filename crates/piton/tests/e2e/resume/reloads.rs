//! A half-finished load whose table has changed, or that is started over.

use super::flows::{PLAIN, ROWS, input, load};
use super::story::{POSTGRES, SQLITE, Story, offers};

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
fn rule_25_a_table_is_counted_for_all_the_destinations_that_fill_it() {
    let odd = "      - split: [{when: id % 2 == 1, then: [{write: {table: SALES, commit: 100}}]}]\n      - write:";
    let story = load(SQLITE, &PLAIN.replace("      - write:", odd));
    story.fails_at_row("run", 350);
    story.db.execute("DELETE FROM sales WHERE id <= 10");
    story.refuses("run").says("has 290 rows, but 300 were committed");
    story.db.execute("DELETE FROM sales");
    story.completes("run");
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
fn rule_26_a_half_finished_load_is_not_doubled_under_a_new_name() {
    for option in ["--fresh", "--force"] {
        let later = "  - {name: More, flow: [{read: {csv: in.csv, types: {id: int}}}, {write: {table: sales}}]}\n";
        let story = load(SQLITE, &format!("{PLAIN}{later}"));
        story.fails_at_row("run", 350);
        story.edit("p.yaml", "name: Load", "name: Fill");
        story.refuses(&format!("run {option}")).says("would double them");
        story.refuses("run");
        story.db.execute("DELETE FROM sales");
        story.completes(&format!("run {option}"));
    }
}

#[test]
fn rule_26_a_half_finished_load_is_not_doubled_after_its_step_has_loaded_another_table() {
    let text = r#"
checkpoint: {file: checkpoint.xml}
variables: {table: "", file: ""}
steps:
  - name: Each
    foreach: {items: [[copies, first.csv], [sales, in.csv]], as: [table, file]}
    steps:
      - name: Load
        flow: [{read: {csv: "{{ @file }}", types: {id: int}}}, {write: {table: "{{ @table }}", commit: 100}}]
"#;
    for loses_markers in [true, false] {
        let story = Story::yaml(SQLITE, text, |project| {
            input(project);
            project.write("first.csv", "id,v\n");
        });
        story.fails_at_row("run", 350);
        if loses_markers {
            story.db.execute("DELETE FROM piton_commits")
        } else {
            story.remove("checkpoint.xml")
        }
        story.typed("run --fresh").refuses().says("would double them");
        story.db.execute("DELETE FROM sales");
        story.completes("run");
    }
}

#[test]
fn rule_26_rows_that_a_trigger_has_changed_are_not_doubled() {
    let on_sqlite =
        "CREATE TRIGGER mark AFTER INSERT ON sales BEGIN UPDATE sales SET v = 'seen' WHERE id = NEW.id; END";
    let on_postgres =
        "CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.v = 'seen'; RETURN NEW; END $$;
        CREATE TRIGGER mark BEFORE INSERT ON sales FOR EACH ROW EXECUTE FUNCTION mark()";
    for (start, trigger) in [(SQLITE, on_sqlite), (POSTGRES, on_postgres)] {
        let story = Story::yaml(start, PLAIN, |project| {
            input(project);
            project.db.execute(trigger);
        });
        story.fails_at_row("run", 350);
        story.refuses("run").says("a trigger has changed it");
        story.refuses("run --fresh").says("would double them");
        story.db.execute("DELETE FROM sales");
        story.completes("run --fresh");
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

#[test]
fn rule_26_a_new_name_or_checkpoint_does_not_hide_a_half_finished_load() {
    let story = load(SQLITE, &format!("name: old{PLAIN}"));
    story.fails_at_row("run", 350);
    story.refuses("run --checkpoint other.xml").says("would double its rows");
    story.edit("p.yaml", "name: old", "name: new");
    story.refuses("run").says("would double its rows");
    story.db.execute("DELETE FROM sales");
    story.typed("reset").succeeds();
    story.typed("run").succeeds();
    assert_eq!(story.db.count("sales"), ROWS);
}
