use super::{flow, numbered, projects};
use crate::support::Project;

const ADD: &str = "{ execute: { sql: 'UPDATE total SET n = n + ?', params: [id] } }";

fn with_total(project: &Project) {
    project.db.create("CREATE TABLE total (n int CHECK (n < 50))");
    project.db.execute("INSERT INTO total VALUES (0)");
}

#[test]
fn a_command_runs_once_for_each_row_across_a_failure_and_never_again_unasked() {
    for project in projects() {
        with_total(&project);
        project.write("in.csv", numbered([1, 2, 3, 4, 5, 60, 7]));
        flow(&project, ADD);
        project.piton_plain("check p.yaml").succeeds().prints("resumes mid-flow");
        project.piton("run p.yaml --commit-every 4").fails().says("in.csv, line 7").says("were not undone");
        assert_eq!(project.db.lines("SELECT n FROM total"), ["10"]);
        project.edit("in.csv", "60,", "6,");
        assert_eq!(project.piton("resume p.yaml").succeeds().rows_read("Load"), 3);
        assert_eq!(project.db.lines("SELECT n FROM total"), ["28"]);

        project.write("in.csv", numbered([1, 2, 60]));
        project.piton("run p.yaml --commit-every 2").fails();
        project.write("in.csv", numbered([1, 2]));
        project.piton("run p.yaml --fresh").refuses().says("starting over would repeat");
        project.piton("run p.yaml --fresh --allow-duplicates").succeeds();
        assert_eq!(project.db.lines("SELECT n FROM total"), ["34"]);
    }
}

#[test]
fn a_command_whose_table_was_emptied_runs_from_the_first_row() {
    let project = Project::new();
    project.db.create("CREATE TABLE t (id int CHECK (id < 50))");
    project.write("in.csv", numbered([1, 2, 60]));
    flow(&project, "{ execute: { sql: 'INSERT INTO t VALUES (@key)', params: { key: id } } }");
    project.piton("run p.yaml --commit-every 2").fails();
    project.db.execute("DELETE FROM t");
    project.edit("in.csv", "60,", "6,");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT id FROM t ORDER BY id"), ["1", "2", "6"]);
}

#[test]
fn rejected_rows_leave_alone() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int CHECK (id % 40 <> 0), v varchar(9))");
        project.write("in.csv", numbered(1..=100));
        let items = "{ execute: { sql: 'INSERT INTO t VALUES (?, ?)', params: ['id + 0 / (id - 7)', v] },
            rejects: [{ write: { csv: bad.csv, columns: [id] } }] }, { write: { csv: good.csv } }";
        flow(&project, items);
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.read("bad.csv").lines().collect::<Vec<_>>(), ["id", "7", "40", "80"]);
        assert_eq!((project.db.count("t"), project.read("good.csv").lines().count()), (97, 98));
    }
}

#[test]
fn changes_on_several_branches_reach_a_table_in_the_order_of_their_rows() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int PRIMARY KEY, v varchar(9))");
        project.write("in.csv", "op,id,v\nU,1,x\nI,1,a\nI,2,b\nD,1,\nI,1,c\nU,2,d\nI,3,e\nU,3,f\nD,3,\n");
        let items = r#"{ split: [
            { when: 'op == "I"', then: [{ write: { table: t, columns: [id, v] } }] },
            { when: 'op == "D"', then: [{ execute: { sql: 'DELETE FROM t WHERE id = ?', params: [id] } }] }] },
            { execute: { sql: 'UPDATE t SET v = ? WHERE id = ?', params: [v, id] } }"#;
        flow(&project, items);
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines("SELECT * FROM t ORDER BY id"), ["1|c", "2|d"]);
    }
}

#[test]
fn a_procedure_may_commit_and_a_kill_among_its_calls_asks() {
    let project = Project::on_postgres();
    project.db.execute(
        "CREATE TABLE t (id int CHECK (id < 50)); CREATE PROCEDURE keep(n int) LANGUAGE plpgsql AS
         $$ BEGIN INSERT INTO t VALUES (n); COMMIT; IF n = 9 THEN PERFORM pg_sleep(60); END IF; END $$",
    );
    project.write("in.csv", numbered([1, 60]));
    flow(&project, "{ execute: { sql: keep, procedure: true, params: { n: id } } }");
    project.piton_plain("check p.yaml").succeeds().prints("a kill leaves it unknown");
    project.piton("run p.yaml").fails().says("may not have been undone");
    project.write("in.csv", numbered([2, 9]));
    let mut running = project.spawn("run p.yaml");
    running.wait_until("the second call", |_| project.db.count("t") == 3);
    running.kill();
    project.piton("run p.yaml").refuses().says("what they did is not known");
    project.piton("resume p.yaml --done Load").succeeds();
    assert_eq!(project.db.lines("SELECT id FROM t ORDER BY id"), ["1", "2", "9"]);

    let mut running = project.spawn("run p.yaml");
    running.wait_until("the second call", |_| project.db.count("t") == 5);
    running.kill();
    project.write("in.csv", numbered([2]));
    project.piton_plain("resume p.yaml --from Load").succeeds().says("now makes them all again");
}

#[test]
fn a_procedure_gives_each_row_its_outputs() {
    let Some(project) = Project::on_sql_server() else { return };
    project.db.execute("CREATE PROCEDURE grow @n int, @m int OUTPUT AS BEGIN SET @m = @m * @n RETURN @n + 1 END");
    project.db.create("CREATE TABLE t (id int, m int, status int)");
    project.write("in.csv", numbered([2, 3]));
    let items = "{ execute: { sql: grow, procedure: true, params: { m: { value: 10, output: m }, n: id, s: { return: status } } } },
        { write: { table: t, columns: [id, m, status] } }";
    flow(&project, items);
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t ORDER BY id"), ["2|20|3", "3|30|4"]);
}

#[test]
fn a_command_cannot_end_the_transaction_that_it_shares() {
    let project = Project::new();
    project.db.create("CREATE TABLE t (id int, v text)");
    project.write("in.csv", numbered([1]));
    flow(&project, "{ write: { table: t } }, { execute: { sql: COMMIT } }");
    project.piton("run p.yaml").fails().says("controls its own transaction");
    assert_eq!(project.db.count("t"), 0);
}

#[test]
fn a_value_that_its_column_would_round_is_refused_in_any_row() {
    let project = Project::on_postgres();
    project.db.create("CREATE TABLE t (id int)");
    project.write("in.csv", numbered([2, 4, 5]));
    flow(&project, "{ execute: { sql: 'INSERT INTO t VALUES (?)', params: [id / 2.0] } }");
    project.piton("run p.yaml").fails().says("in.csv, line 4");
}

#[test]
fn a_repeated_timestamp_finds_its_row_in_either_kind_of_column() {
    let Some(project) = Project::on_sql_server() else { return };
    project.db.execute("CREATE TABLE t (id int, old datetime, new datetime2(3))");
    project.db.execute("INSERT INTO t VALUES (0, '2020-01-02T03:04:05.003', '2020-01-02T03:04:05.003')");
    project.write("in.csv", numbered(1..=40));
    let items = r#"{ derive: { at: '(DT_DBTIMESTAMP)"2020-01-02 03:04:05.003"' } },
        { execute: { sql: 'UPDATE t SET id = id + 1 WHERE old = ? AND new = ?', params: [at, at] } }"#;
    flow(&project, items);
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT id FROM t"), ["40"]);
}

#[test]
fn check_names_what_cannot_work() {
    let project = Project::new();
    for (item, cause) in [
        ("execute: { sql: 'DELETE FROM t WHERE id = ?' }", "1 `?` markers, and 0 parameters"),
        ("execute: { sql: 'DELETE FROM t WHERE id = ?', params: [ib] }", "no column `ib`"),
        ("write: { table: t, key: ib }", "no column `ib`"),
        ("write: { table: t, key: id, replace: true }", "cannot stand beside"),
        ("write: { sql: SELECT id + 1 FROM t }", "plain columns of one table"),
        ("lookup: { csv: in.csv, key: id, cache: none }", "only a table or a query"),
        ("scd: { table: t, key: id, historical: v, on_new: [{ write: { table: t } }] }", "`on_historical` is missing"),
    ] {
        flow(&project, &format!("{{ {item} }}"));
        project.edit(
            "p.yaml",
            "csv: in.csv, types: { id: int }",
            "table: s, columns: [id, v], types: { id: int, v: string }",
        );
        let outcome = project.piton_plain("check p.yaml").exits(5);
        assert!(outcome.to_string().contains(cause), "{outcome}");
    }
}
