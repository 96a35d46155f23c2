use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{flow, projects};
use crate::support::Project;

#[test]
fn every_cache_mode_gives_the_databases_join_at_any_batch_size() {
    for (seed, project) in projects().enumerate() {
        let mut chance = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed as u8; 32]);
        let mut key = || {
            let id = Some(chance.random_range(-3..4)).filter(|_| chance.random_range(0..9) > 0);
            (id, [None, Some("a"), Some("ab"), Some("o'k"), Some("ñü")][chance.random_range(0..5)])
        };
        let literals = |(id, tag): (Option<i32>, Option<&str>)| {
            let tag = tag.map(|tag| format!("{}'{}'", project.db.pick("", "N"), tag.replace('\'', "''")));
            [id.map(|id| id.to_string()), tag].map(|value| value.unwrap_or("NULL".into())).join(", ")
        };
        let text = project.db.pick("varchar(9)", "nvarchar(9)");
        project.db.execute(&format!(
            "CREATE TABLE ref (id int, tag {text}, v int); CREATE TABLE input (n int, id int, tag {text})"
        ));
        let distinct: std::collections::BTreeSet<_> = (0..30).map(|_| key()).collect();
        let reference =
            distinct.into_iter().enumerate().map(|(v, key)| format!("({}, NULLIF({v} % 7, 0))", literals(key)));
        project.db.execute(&format!("INSERT INTO ref VALUES {}", reference.collect::<Vec<_>>().join(", ")));
        let input: Vec<_> = (0..40).map(|n| format!("({n}, {})", literals(key()))).collect();
        project.db.execute(&format!("INSERT INTO input VALUES {}", input.join(", ")));

        let modes = ["full", "partial", "partial, cache_size: 0", "none"];
        for (missing, join, batch) in [("null", "LEFT", 3), ("drop", "INNER", 17), ("null", "LEFT", 1000)] {
            let branch = |(index, mode)| {
                let lookup = format!("table: ref, key: [id, tag], add: [v], missing: '{missing}', cache: {mode}");
                format!(
                    "{{ tee: [{{ lookup: {{ {lookup} }} }}, {{ write: {{ csv: {index}.csv, columns: [n, v] }} }}] }}"
                )
            };
            flow(&project, &modes.into_iter().enumerate().map(branch).collect::<Vec<_>>().join(", "));
            project.edit("p.yaml", "csv: in.csv, types: { id: int }", "table: input, key: n");
            project.piton(&format!("run p.yaml --commit-every {batch}")).succeeds();
            let sql = format!("SELECT n, v FROM input i {join} JOIN ref r ON r.id = i.id AND r.tag = i.tag ORDER BY n");
            let expected: Vec<_> =
                project.db.lines(&sql).iter().map(|line| line.replace('|', ",").replace("NULL", "")).collect();
            assert!(expected.iter().filter(|line| !line.ends_with(',')).count() > 5, "{expected:?}");
            for (index, mode) in modes.iter().enumerate() {
                let found = project.read(&format!("{index}.csv"));
                assert_eq!(
                    found.lines().skip(1).collect::<Vec<_>>(),
                    expected,
                    "seed {seed}, {mode}, batches of {batch}"
                );
            }
        }
    }
}

#[test]
fn a_lookup_by_key_sees_the_rows_that_the_flow_has_written() {
    for project in projects() {
        project.db.create("CREATE TABLE t (id int, v varchar(9))");
        project.write("in.csv", "id,v\n1,a\n2,b\n1,c\n2,d\n3,e\n1,f\n");
        for mode in ["partial", "none"] {
            project.db.execute("DELETE FROM t");
            let lookup = format!(
                "table: t, key: id, add: {{ first: v }}, cache: {mode}, missing: [{{ write: {{ table: t }} }}]"
            );
            flow(&project, &format!("{{ lookup: {{ {lookup} }} }}, {{ write: {{ csv: out.csv }} }}"));
            project.piton("run p.yaml").succeeds();
            assert_eq!(project.db.lines("SELECT * FROM t ORDER BY id"), ["1|a", "2|b", "3|e"]);
            assert_eq!(project.read("out.csv").lines().collect::<Vec<_>>(), ["id,v,first", "1,c,a", "2,d,b", "1,f,a"]);
        }
    }
}

#[test]
fn the_database_compares_by_its_collation_or_by_a_query_of_ones_own() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (id int, v text COLLATE NOCASE); INSERT INTO t VALUES (10, 'a'), (20, 'b')");
    project.write("in.csv", "id,v\n15,B\n");
    let items = "{ lookup: { table: t, key: v, add: { same: id }, cache: none } },
        { lookup: { table: t, key: id, add: { below: v }, cache: partial, query: { sql: 'SELECT v FROM t WHERE id <= ?', params: [id] } } },
        { write: { csv: out.csv } }";
    flow(&project, items);
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.read("out.csv").lines().nth(1), Some("15,B,20,a"));
    project.edit("in.csv", "15", "25");
    project.piton("run p.yaml").fails().says("`id` = 25").says("more than once");
}
