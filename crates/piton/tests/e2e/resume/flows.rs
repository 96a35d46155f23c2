//! A data flow goes on from its last commit.

use super::story::{POSTGRES, SQLITE, Start, Story, offers};
use crate::support::{Outcome, Project};

pub const ROWS: u64 = 1000;
pub const PLAIN: &str = r#"
variables: {rows: 0}
steps:
  - name: Load
    flow:
      - read: {csv: in.csv, types: {id: int}}
      - count: rows
      - write: {table: sales, commit: 100}
  - {name: Count, sql: "INSERT INTO t VALUES (?)", params: ["(DT_WSTR,9)@rows"]}
"#;

/// Every seventh row has a `v` that is no number.
pub fn input(project: &Project) {
    let row = |id| if id % 7 == 0 { format!("{id},x{id}\n") } else { format!("{id},{}\n", id % 10) };
    project.write("in.csv", format!("id,v\n{}", (1..=ROWS).map(row).collect::<String>()));
    project.db.execute("CREATE TABLE sales (id integer, v text); CREATE TABLE copies (id integer, v text)");
}

pub fn load(start: Start, text: &str) -> Story {
    Story::yaml(start, text, input)
}

impl Story {
    /// Fails on a bad value in that row of the input, which is then put right.
    #[track_caller]
    pub fn fails_at_row(&self, line: &str, row: u64) -> Outcome {
        self.edit("in.csv", &format!("\n{row},"), "\nbad,");
        let outcome = self.typed(line).fails().says("bad");
        self.edit("in.csv", "\nbad,", &format!("\n{row},"));
        outcome
    }
}

const BRANCHED: &str = r#"
checkpoint: {file: checkpoint.xml}
variables: {rows: 0, rejected: 0}
steps:
  - name: Load
    flow:
      - read: {csv: in.csv, types: {id: int}}
      - count: rows
      - tee: [{write: {table: copies, commit: 100}}, {write: {csv: out/all.csv}}]
      - convert: {v: int}
        rejects:
          - count: rejected
          - write: {csv: out/rejected.csv, columns: [id], append: true}
          - write: {table: stage, columns: [v], commit: 100}
      - write: {table: sales, commit: 100, rejects: [{write: {csv: out/refused.csv, columns: [id]}}]}
      - write: {csv: out/history.csv, append: true}
  - {name: Count, sql: "INSERT INTO t VALUES (?), (?)", params: ["(DT_WSTR,9)@rows", "(DT_WSTR,9)@rejected"]}
"#;

fn branched(start: Start) -> Story {
    Story::yaml(start, BRANCHED, |project| {
        input(project);
        project.db.execute("DROP TABLE sales; CREATE TABLE sales (id integer CHECK (id % 50 <> 1), v integer)");
        project.write("out/all.csv", "yesterday's\n");
        project.write("out/history.csv", "id,v\n0,0\n");
        project.write("out/rejected.csv", "id\n0\n");
    })
}

#[test]
fn rule_21_a_flow_resumes_in_every_destination_and_error_output_with_whole_counts() {
    for start in [SQLITE, POSTGRES] {
        let story = branched(start);
        story.fails_at_row("run", 350).says("committed were not undone");
        assert_eq!((story.db.count("copies"), story.db.count("stage")), (300, 42));
        story.fails_at_row("run", 720);
        assert_eq!(story.completes("run").rows_read("Load"), 300);
        assert_eq!(story.values("t"), ["1000", "142"]);
    }
}

#[test]
fn rule_21_a_flow_resumes_after_its_project_has_moved() {
    let story = branched(SQLITE);
    story.fails_at_row("run", 350);
    story.shell("mkdir ../moved && mv * ../moved").succeeds();
    let resumed = story.shell("piton run ../moved/p.yaml --json");
    story.shell("mv ../moved/* .").succeeds();
    assert_eq!(story.is_complete(resumed).rows_read("Load"), 700);
}

#[test]
fn rule_21_a_flow_that_is_killed_twice_loses_and_doubles_nothing() {
    // The table waits at the row that `trace` names.
    let waiting = "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN PERFORM pg_sleep(60) FROM trace WHERE v = NEW.id::text; RETURN NEW; END $$;
        CREATE TRIGGER wait BEFORE INSERT ON sales FOR EACH ROW EXECUTE FUNCTION wait()";
    let story = branched(POSTGRES);
    story.db.execute(waiting);
    for row in [250, 650] {
        story.kill_in_the_database(&row.to_string());
        assert_eq!(story.db.count("copies"), row - 50);
    }
    assert_eq!(story.completes("resume").rows_read("Load"), 400);
}

#[test]
fn rule_21_each_database_goes_on_from_its_own_commit() {
    let text = r#"  other: sqlite:other.db.sqlite
steps:
  - {name: Create, connection: other, sql: "CREATE TABLE far (id integer, v text)"}
  - name: Load
    flow:
      - read: {csv: in.csv, types: {id: int}}
      - write: {table: sales, connection: db, commit: 100}
      - write: {table: far, connection: other, commit: all}
  - {name: Fetch, flow: [{read: {table: far, connection: other}}, {write: {table: copies, connection: db}}]}
"#;
    let story = load(POSTGRES, text);
    story.fails_at_row("run", 350);
    assert_eq!(story.db.count("sales"), 300);
    story.completes("resume");
}

const QUERY: &str = r#"
steps:
  - {name: Stage, flow: [{read: {csv: in.csv, types: {id: int}}}, {write: {table: copies}}]}
  - {name: Load, flow: [{read: {table: copies, key: id}}, {write: {table: sales, commit: 100}}]}
"#;

/// The table refuses the row 350 once.
fn fail_in_the_table(story: &Story, line: &str) {
    let (refuse, accept) = match story.db.is_postgres() {
        true => {
            ("ALTER TABLE sales ADD CONSTRAINT no CHECK (id <> 350) NOT VALID", "ALTER TABLE sales DROP CONSTRAINT no")
        }
        false => (
            "CREATE TRIGGER no BEFORE INSERT ON sales WHEN NEW.id = 350 BEGIN SELECT RAISE(ABORT, 'no'); END",
            "DROP TRIGGER no",
        ),
    };
    story.db.execute(refuse);
    story.typed(line).fails().failed(&["Load"]);
    story.db.execute(accept);
}

#[test]
fn rule_21_a_query_with_a_key_goes_on_after_the_last_key() {
    for start in [SQLITE, POSTGRES] {
        let story = load(start, QUERY);
        fail_in_the_table(&story, "run");
        assert_eq!(story.db.count("sales"), 300);
        assert_eq!(story.completes("resume").rows_read("Load"), 700);
    }
}

#[test]
fn rule_21_a_date_is_a_key_however_sqlite_spells_it() {
    let text = "
steps:
  - {name: Load, flow: [{read: {table: events, key: at}}, {write: {table: sales, commit: 100, columns: [id]}}]}
";
    for spelling in ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%f"] {
        let story = Story::yaml(SQLITE, text, |project| {
            input(project);
            project.db.execute(&format!(
                "CREATE TABLE events (id integer, at datetime);
                 WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS})
                 INSERT INTO events SELECT i, strftime('{spelling}', '2024-01-01', i || ' minutes') FROM n"
            ));
        });
        fail_in_the_table(&story, "run");
        assert_eq!(story.completes("resume").rows_read("Load"), 700);
    }
}

#[test]
fn rule_21_a_flow_in_a_loop_in_a_child_package_resumes_in_its_own_iteration() {
    let parent = r#"
variables: {i: 0}
steps:
  - name: Loop
    for: {init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1"}
    steps: [{name: Gate, GATE({{ @i }})}, {name: Call, package: child.yaml}]
"#;
    let story = Story::yaml(SQLITE, parent, |project| {
        input(project);
        project.write("child.yaml", super::story::yaml(PLAIN));
    });
    story.fails_at("2");
    story.fails_at_row("resume", 350);
    assert_eq!(story.completes("resume").rows_read("Load"), 700 + ROWS);
}

#[test]
fn rule_22_a_yaml_table_commits_as_it_goes_unless_it_says_all() {
    let long = |project: &Project| {
        input(project);
        project.write("in.csv", format!("id,v\n{}", (1..=60_000).map(|id| format!("{id},v\n")).collect::<String>()));
    };
    let story = Story::yaml(SQLITE, &PLAIN.replace(", commit: 100", ""), long);
    story.fails_at_row("run", 59_000);
    let kept = story.db.count("sales");
    assert!(kept > 0);
    assert_eq!(story.completes("run").rows_read("Load"), 60_000 - kept);

    let story = load(SQLITE, &PLAIN.replace("commit: 100", "commit: all"));
    story.fails_at_row("run", 950);
    assert_eq!(story.db.count("sales"), 0);
    assert_eq!(story.completes("run").rows_read("Load"), ROWS);
}

#[test]
fn rule_22_a_file_appears_whole_or_not_at_all_but_rejects_appear_for_the_handlers() {
    let story = branched(SQLITE);
    story.edit(
        "p.yaml",
        "  - {name: Count",
        "    on_error: [{name: Mail, run: [cp, out/rejected.csv, mailed]}]\n  - {name: Count",
    );
    story.fails_at_row("run", 350);
    assert_eq!(
        (story.read("out/all.csv"), story.read("out/history.csv")),
        ("yesterday's\n".into(), "id,v\n0,0\n".into())
    );
    assert!(story.list("out").iter().any(|file| file.starts_with(".all.csv.")));
    assert!(story.read("mailed").starts_with("id\n0\n7\n14\n"));
    story.remove("mailed");
    story.completes("run");
}

#[test]
fn rule_22_a_flow_that_writes_only_a_file_resumes_in_it() {
    let story = load(SQLITE, &PLAIN.replace("table: sales, commit: 100", "csv: out.csv"));
    story.fails_at_row("run --commit-every 100", 350);
    assert!(!story.has("out.csv"));
    assert_eq!(story.completes("resume").rows_read("Load"), 700);
}

#[test]
fn rule_22_an_append_is_not_cut_back_past_bytes_that_are_anothers() {
    let story = branched(SQLITE);
    story.fails_at_row("run", 350);
    let ours = story.read("out/rejected.csv");
    story.write("out/rejected.csv", format!("{ours}999999\n"));
    let refusal = story.refuses("resume").says("not only its own");
    assert!(offers(&refusal).iter().any(|command| command.ends_with("--allow-duplicates")));
    story.write("out/rejected.csv", ours);
    story.completes("resume");
}

#[test]
fn rule_23_a_flow_that_cannot_be_replayed_commits_once_where_checkpoints_were_asked_for() {
    let no_key = QUERY.replace(", key: id", "");
    let reads_its_target = QUERY
        .replace("table: copies, key: id", "sql: SELECT * FROM copies WHERE id NOT IN (SELECT id FROM sales), key: id");
    for (start, text) in [(SQLITE, &no_key), (POSTGRES, &no_key), (SQLITE, &reads_its_target)] {
        let story = load(start, text);
        fail_in_the_table(&story, "run");
        assert_eq!(story.db.count("sales"), 0);
        assert_eq!(story.completes("resume").rows_read("Load"), ROWS);
    }
}

#[test]
fn rule_24_a_change_before_the_last_commit_is_refused() {
    let story = load(SQLITE, PLAIN);
    story.fails_at_row("run", 350);
    story.edit("in.csv", "\n12,2\n", "\n12,3\n");
    let refusal = story.refuses("run").says("in.csv has changed since 300");
    assert_eq!(offers(&refusal), ["piton resume p.yaml --from Load", "piton resume p.yaml --force"]);
    story.edit("in.csv", "\n12,3\n", "\n12,2\n");
    assert_eq!(story.completes("run").rows_read("Load"), 700);
}

#[test]
fn rule_24_a_changed_input_is_loaded_anew_once_its_rows_are_gone_or_goes_on_by_force() {
    let story = load(SQLITE, PLAIN);
    story.edit("in.csv", "\n12,2\n", "\n12,wrong\n");
    story.fails_at_row("run", 350);
    story.edit("in.csv", "\n12,wrong\n", "\n12,2\n");
    let refusal = story.refuses("resume");
    story.db.execute("DELETE FROM sales");
    story.completes_by(&refusal, "--from Load");

    let story = load(SQLITE, PLAIN);
    story.fails_at_row("run", 350);
    story.edit("in.csv", "\n12,2\n", "\n12,longer\n");
    let forced = story.follow(&story.refuses("resume"), "--force");
    story.edit("in.csv", "\n12,longer\n", "\n12,2\n");
    assert_eq!(story.is_complete(forced).rows_read("Load"), 700);
}

#[test]
fn rule_24_a_changed_input_of_a_file_is_written_anew_by_force() {
    let story = load(SQLITE, &PLAIN.replace("table: sales, commit: 100", "csv: out.csv"));
    story.edit("in.csv", "\n12,2\n", "\n12,wrong\n");
    story.fails_at_row("run --commit-every 100", 350);
    story.edit("in.csv", "\n12,wrong\n", "\n12,2\n");
    story.completes_by(&story.refuses("resume"), "--force");
}

#[test]
fn rule_24_a_query_that_has_changed_before_its_last_key_is_refused() {
    let story = load(SQLITE, QUERY);
    fail_in_the_table(&story, "run");
    story.db.execute("DELETE FROM copies WHERE id = 12");
    story.refuses("resume").says("has changed");
    story.db.execute("INSERT INTO copies VALUES (12, '2')");
    story.completes("resume");
}

#[test]
fn rule_24_with_nothing_committed_a_replaced_input_just_reruns() {
    let story = load(SQLITE, PLAIN);
    let good = story.read("in.csv");
    story.write("in.csv", "v,id\nanother,1\nfile,bad\n");
    story.typed("run").fails();
    story.write("in.csv", good);
    assert_eq!(story.completes("run").rows_read("Load"), ROWS);
}
