use super::{flow, numbered, projects};
use crate::support::Project;

const ALL: &str = "SELECT id, v FROM t ORDER BY id";

#[test]
fn an_upsert_leaves_each_keys_last_row_at_any_batch_size() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int, v varchar(9), other int DEFAULT 5)");
        project.write("in.csv", "id,v\n1,a\n3,b\n3,c\n1,\n4,d\n3,e\n");
        flow(&project, "{ write: { table: t, key: [id] } }");
        for batch in [1, 2, 100] {
            project.db.execute("DELETE FROM t; INSERT INTO t VALUES (1, 'old', 1), (2, 'old', 2)");
            project.piton(&format!("run p.yaml --commit-every {batch}")).succeeds();
            assert_eq!(project.db.lines("SELECT * FROM t ORDER BY id"), ["1|NULL|1", "2|old|2", "3|e|5", "4|d|5"]);
        }
    }
}

#[test]
fn an_upsert_names_a_bad_row_and_resumes_or_redirects_it() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) CHECK (v <> 'bad'))");
        project.write("in.csv", "id,v\n1,a\n2,b\n3,c\n1,bad\n,d\n");
        flow(&project, "{ write: { table: t, key: id } }");
        project.piton("run p.yaml --commit-every 2").fails().says("in.csv, line 5");
        project.edit("in.csv", "bad", "e");
        project.piton("resume p.yaml").fails().says("line 6, column `id`: a key cannot be null");
        project.edit("in.csv", "\n,d", "\n4,d");
        assert_eq!(project.piton("resume p.yaml").succeeds().rows_read("Load"), 1);
        assert_eq!(project.db.lines(ALL), ["1|e", "2|b", "3|c", "4|d"]);

        project.write("in.csv", "id,v\n1,bad\n1,f\n,g\n2,h\n2,bad\n");
        flow(&project, "{ write: { table: t, key: id, rejects: [{ write: { csv: bad.csv, columns: [id, v] } }] } }");
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines(ALL), ["1|f", "2|h", "3|c", "4|d"]);
        assert_eq!(project.read("bad.csv").lines().skip(1).collect::<Vec<_>>(), ["1,bad", ",g", "2,bad"]);
    }
}

#[test]
fn an_upsert_compares_and_stores_as_its_table_does() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (id int, v text COLLATE NOCASE, day date)");
    project.write("in.csv", "id,v,day\n1,a,2020-01-02\n2,A,2020-01-03 00:00:00\n");
    flow(&project, "{ write: { table: t, key: v } }");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["2|a|2020-01-03"]);
}

#[test]
fn an_upsert_may_have_an_identity_for_its_key() {
    for project in [Project::on_postgres()].into_iter().chain(Project::on_sql_server()).chain(Project::through_odbc()) {
        let identity = project.db.pick("GENERATED ALWAYS AS IDENTITY", "IDENTITY");
        let identity = if project.db.is_mariadb() { "AUTO_INCREMENT PRIMARY KEY" } else { identity };
        project
            .db
            .execute(&format!("CREATE TABLE t (id int {identity}, v varchar(9)); INSERT INTO t (v) VALUES ('old')"));
        project.write("in.csv", numbered([7, 1]));
        flow(&project, "{ write: { table: t, key: id } }");
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines(ALL), ["1|v1", "7|v7"]);
    }
}

#[test]
fn a_table_is_replaced_whole_or_not_at_all() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int PRIMARY KEY, v varchar(9))");
        project.db.execute("INSERT INTO t VALUES (1, 'old')");
        flow(&project, "{ write: { table: t, replace: true } }");
        project.write("in.csv", numbered([1, 2, 3, 2]));
        project.piton("run p.yaml --commit-every 1").fails().says("line 5");
        assert_eq!(project.db.lines(ALL), ["1|old"]);
        project.write("in.csv", numbered([1, 2]));
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines(ALL), ["1|v1", "2|v2"]);

        project.edit("p.yaml", "csv: in.csv, types: { id: int } } }", "table: t } }, { derive: { id: id * 2 } }");
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines(ALL), ["2|v1", "4|v2"]);
        project.edit("p.yaml", "derive: { id: id * 2 }", "filter: id < 0");
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.count("t"), 0);
    }
}

#[test]
fn a_containers_rollback_takes_back_upserts_replacements_and_commands() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int, v varchar(9)); CREATE TABLE u (id int, v varchar(9))");
        project.db.execute("INSERT INTO t VALUES (1, 'old'); INSERT INTO u VALUES (9, 'old')");
        project.write("in.csv", numbered([1, 2]));
        let package = "connections: { db: 'sqlite:db.sqlite' }
steps:
  - name: Unit
    transaction: true
    steps:
      - name: Load
        flow:
          - read: { csv: in.csv, types: { id: int } }
          - write: { table: t, key: id }
          - write: { table: u, replace: true }
          - execute: { sql: 'UPDATE t SET v = ? WHERE id = ?', params: [UPPER(v), id] }
      - { name: Fail, sql: SELECT 1 FROM missing }";
        project.write("p.yaml", package);
        let both = "SELECT * FROM t UNION ALL SELECT * FROM u ORDER BY 1, 2";
        project.piton("run p.yaml").fails().says("missing");
        assert_eq!(project.db.lines(both), ["1|old", "9|old"]);
        project.edit("p.yaml", " FROM missing", "");
        project.piton("run p.yaml").succeeds();
        assert_eq!(project.db.lines(ALL), ["1|V1", "2|V2"]);
        assert_eq!(project.db.lines("SELECT * FROM u ORDER BY id"), ["1|v1", "2|v2"]);
    }
}

#[test]
fn branches_that_unite_reach_an_upsert_or_a_command_in_the_inputs_order() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (id int, v text); CREATE TABLE log (v text)");
    project.write("in.csv", "id,v\n1,a\n1,B\n2,B\n2,c\n");
    let united = r#"{ split: [{ when: 'v == "B"', then: [{ as: capitals }] }] }, { union: capitals }"#;
    let log = "{ execute: { sql: 'INSERT INTO log VALUES (?)', params: [v] } }";
    flow(&project, &format!("{united}, {{ tee: [{log}] }}, {{ write: {{ table: t, key: id }} }}"));
    for batch in [1, 100] {
        project.db.execute("DELETE FROM t; DELETE FROM log");
        project.piton(&format!("run p.yaml --commit-every {batch}")).succeeds();
        assert_eq!(project.db.lines(ALL), ["1|B", "2|c"]);
        assert_eq!(project.db.lines("SELECT v FROM log ORDER BY rowid"), ["a", "B", "B", "c"]);
    }
}

#[test]
fn a_table_that_is_replaced_can_be_looked_up_only_beforehand() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (id int, v text, note text); INSERT INTO t VALUES (1, 'old', 'kept')");
    project.write("in.csv", numbered([1]));
    let lookup = "{ lookup: { table: t, key: id, add: note, missing: null, cache: partial } }";
    flow(&project, &format!("{lookup}, {{ write: {{ table: t, replace: true }} }}"));
    project.piton("run p.yaml").fails().says("after its old rows have been deleted");
    project.edit("p.yaml", "partial", "full");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["1|v1|kept"]);
}

#[test]
fn a_timeout_stops_a_load_or_a_command_that_gets_no_answer() {
    let project = Project::on_postgres();
    project
        .db
        .execute("CREATE TABLE t (id int, v text CHECK (v <> 'v700' AND pg_sleep((id = 0)::int * 60)::text = ''))");
    project.write("in.csv", numbered([1, 0]));
    for item in [
        "{ write: { table: t, timeout: 1 } }",
        "{ write: { table: t, timeout: 1, key: id, rejects: ignore } }",
        "{ execute: { sql: 'INSERT INTO t VALUES (?, ?)', params: [id, v], timeout: 1 } }",
    ] {
        flow(&project, item);
        project.piton("run p.yaml --fresh").fails().says("no answer for 1 s");
        assert_eq!(project.db.count("t"), 0);
    }
    project.write("in.csv", numbered(1..=1200));
    flow(&project, "{ write: { table: t, timeout: 60, rejects: [{ write: { csv: bad.csv, columns: [id] } }] } }");
    project.piton("run p.yaml --fresh").succeeds();
    assert_eq!(project.db.count("t"), 1199);
    assert_eq!(project.read("bad.csv").lines().collect::<Vec<_>>(), ["id", "700"]);
}
