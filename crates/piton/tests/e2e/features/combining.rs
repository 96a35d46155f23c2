//! Unions, sorts, joins, aggregates, pivots and samples in YAML.

use std::collections::BTreeSet;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use proptest::{collection, option};

use super::yaml;
use crate::support::Project;

const SALES: &str = "id,region,amount\n1,north,10.50\n2,South,4.25\n3,north,\n4,,7.00\n5,south,1.25\n";
const READ: &str = "read: { csv: sales.csv, types: { id: int, amount: 'decimal(9,2)' } }";

fn project(items: &[&str]) -> Project {
    let project = Project::new();
    project.write("sales.csv", SALES);
    project.write("regions.csv", "region,boss\nnorth,Ann\nwest,Bo\nnorth,Cy\n,nobody\n");
    let items: String = [READ].iter().chain(items).map(|item| format!("      - {item}\n")).collect();
    project
        .write("p.yaml", yaml(&format!("steps:\n  - name: Load\n    flow:\n{items}      - write: {{ csv: out.csv }}")));
    project
}

/// The lines written, which must be the same whether or not the rows spill.
#[track_caller]
fn result(items: &[&str]) -> Vec<String> {
    let project = project(items);
    let [held, spilled] = ["", "--memory 1B"].map(|option| {
        project.piton(&format!("run p.yaml {option}")).succeeds();
        project.read("out.csv")
    });
    assert_eq!(held, spilled);
    held.lines().map(str::to_owned).collect()
}

fn ids(lines: Vec<String>) -> String {
    lines[1..].iter().map(|line| line.split(',').next().unwrap()).collect()
}

#[test]
fn sort() {
    assert_eq!(ids(result(&["sort: region"])), "41352");
    assert_eq!(ids(result(&["sort: [{ column: amount, descending: true }]"])), "14253");
    assert_eq!(ids(result(&["sort: [{ column: region, ignore: case }, { column: id, descending: true }]"])), "43152");
    assert_eq!(ids(result(&["sort: { by: [{ column: region, ignore: [case] }], distinct: true }"])), "412");
    assert_eq!(result(&["sort: { by: amount, columns: { n: id } }"]), ["n", "3", "5", "2", "4", "1"]);
}

#[test]
fn aggregate() {
    let columns =
        "{ rows: count, known: { count: amount }, total: { sum: amount }, least: { min: id }, most: { max: amount } }";
    assert_eq!(
        result(&[&format!("aggregate: {{ by: region, ignore: case, columns: {columns} }}"), "sort: least"]),
        ["region,rows,known,total,least,most", "north,2,1,10.50,1,10.50", "South,2,2,5.50,2,4.25", ",1,1,7.00,4,7.00"]
    );
    let whole =
        "aggregate: { columns: { n: { count_distinct: region }, mean: { average: amount, type: 'decimal(9,2)' } } }";
    assert_eq!(result(&[whole]), ["n,mean", "3,5.75"]);
    assert_eq!(result(&["filter: id > 9", whole]), ["n,mean", "0,"]);
}

#[test]
fn a_total_that_does_not_fit_fails_the_flow() {
    let project = project(&["derive: { id: id * 20 }", "aggregate: { columns: { total: { sum: id, type: DT_UI1 } } }"]);
    project.piton("run p.yaml").fails().says("column `total`");
    assert!(!project.has("out.csv"));
}

#[test]
fn join() {
    let join = |rest: &str| result(&[&format!("join: {{ with: {{ csv: regions.csv }}, key: region, {rest} }}")]);
    let north = ["1,north,10.50,Ann", "1,north,10.50,Cy", "3,north,,Ann", "3,north,,Cy"];
    assert_eq!(join("kind: inner")[1..], north);
    assert_eq!(ids(join("kind: left")), "4113352");
    assert_eq!(join("nulls_match: true, keep: [id], add: { chief: boss }")[..2], ["id,chief", "4,nobody"]);
    let full = join("kind: full");
    assert_eq!((full[0].as_str(), full.len()), ("id,region,amount,boss", 10));
    assert!([",west,,Bo", ",,,nobody", "4,,7.00,"].iter().all(|row| full.iter().any(|line| line == row)), "{full:?}");
}

#[test]
fn keys_of_different_number_types_join_by_value() {
    let other =
        "[{ read: { csv: sales.csv, types: { amount: 'decimal(9,3)' } } }, { derive: { whole: '(DT_I2)amount' } }]";
    assert_eq!(
        result(&[&format!("join: {{ with: {other}, key: {{ id: whole }}, keep: id, add: amount }}")]),
        ["id,amount", "1,1.250", "4,4.250"]
    );
}

#[test]
fn branches_come_together_again() {
    let split = "split: [{ when: amount > 5, then: [{ derive: { size: '\"large\"' } }, { as: large }] }]";
    let lines =
        result(&[split, "derive: { size: '\"small\"' }", "union: large", "sort: { by: id, columns: [id, size] }"]);
    assert_eq!(lines, ["id,size", "1,large", "2,small", "3,small", "4,large", "5,small"]);
    let share =
        ["as: all", "aggregate: { by: region, columns: { n: count } }", "join: { with: all, key: region, add: id }"];
    assert_eq!(result(&share), ["region,n,id", "north,2,1", "north,2,3", "south,1,5", "South,1,2"]);
}

#[test]
fn union_matches_columns_by_name_or_as_listed() {
    let reordered = "[{ read: { csv: sales.csv, columns: { AMOUNT: amount, id: id, region: region }, types: { id: DT_I2, amount: DT_I8 }, rejects: ignore } }]";
    assert_eq!(ids(result(&[&format!("union: {reordered}")])), "1234512345");
    let listed =
        "union: { with: [{ csv: regions.csv }], columns: { place: [region, region], who: [null, boss] }, by: place }";
    assert_eq!(
        result(&["filter: id < 3", listed]),
        ["place,who", ",nobody", "north,", "north,Ann", "north,Cy", "South,", "west,Bo"]
    );
}

#[test]
fn pivot() {
    let pivot =
        |rest: &str| format!("pivot: {{ by: odd, key: region, value: id, columns: {{ n: north, s: south }}, {rest} }}");
    let (odd, first) = ("derive: { odd: id % 2 }", "filter: id != 3");
    assert_eq!(result(&[odd, first, &pivot("unlisted: ignore"), "filter: odd == 1"]), ["odd,n,s", "1,1,5"]);
    project(&[odd, first, &pivot("unlisted: fail")]).piton("run p.yaml").fails().says("South");
    project(&[odd, &pivot("unlisted: ignore")]).piton("run p.yaml").fails().says("north");
}

#[test]
fn a_sample_and_the_others_are_all_the_rows() {
    let project = project(&["sample: { rows: 2, others: [{ write: { csv: rest.csv } }] }"]);
    let mut seen = BTreeSet::new();
    for _ in 0..12 {
        project.piton("run p.yaml").succeeds();
        let (chosen, rest) = (project.read("out.csv"), project.read("rest.csv"));
        assert_eq!((chosen.lines().count(), rest.lines().count()), (3, 4));
        assert_eq!(BTreeSet::from_iter(chosen.lines().chain(rest.lines())), SALES.lines().collect());
        seen.insert(chosen);
    }
    assert!(seen.len() > 1);
    assert_eq!(result(&["sample: { rows: 3, seed: 5 }"]).len(), 4);
}

#[test]
fn what_would_lose_or_mix_up_rows_is_refused() {
    let refused = |item: &str, code, cause: &str| drop(project(&[item]).piton("run p.yaml").exits(code).says(cause));
    refused("as: spare", 5, "nothing takes the rows called `spare`");
    refused("union: spare", 5, "no rows above are called `spare`");
    refused("union: { csv: regions.csv }", 1, "there is no column `boss` in input 1");
    refused("union: { csv: sales.csv }", 1, "give both the same type");
    refused("join: { with: { csv: sales.csv }, key: id }", 1, "give both the same type");
    refused("join: { with: { csv: sales.csv }, key: region }", 1, "two columns called `id`");
    refused("aggregate: { columns: { total: { sum: region } } }", 1, "column `total`");
    project(&[]).piton("run p.yaml --memory 512").exits(6).says("such as 500MB");
}

#[test]
fn a_file_that_also_gets_good_rows_does_not_appear_on_failure() {
    let project = project(&[
        "convert: { id: DT_I1, rejects: [{ as: bad }] }",
        "union: { with: bad, columns: [region] }",
        "derive: { n: '(DT_I4)region' }",
    ]);
    project.piton("run p.yaml").fails();
    assert!(!project.has("out.csv"));
}

#[test]
fn rule_23_a_flow_with_a_sort_or_aggregate_commits_once_and_leaves_no_spilled_rows() {
    for (mut project, item) in Project::on_each_database().into_iter().zip(["sort: id", "aggregate: { by: id }"]) {
        project.write("spill/keep", "");
        project.set_env("TMPDIR", project.path("spill").display());
        project.db.execute("CREATE TABLE t (id bigint CHECK (id < 900))");
        project.write("in.csv", (0..1000).fold("id\n".to_owned(), |text, id| format!("{text}{}\n", 999 - id)));
        let flow = format!(
            "[{{ read: {{ csv: in.csv, types: {{ id: int }} }} }}, {{ {item} }}, {{ write: {{ table: t, commit: 10 }} }}]"
        );
        project.write("p.yaml", yaml(&format!("steps: [{{ name: Load, flow: {flow} }}]")));
        project.piton_plain("check p.yaml").succeeds().prints("needs all its rows before it gives any");
        project.piton("run p.yaml --memory 1kB").fails();
        assert_eq!(project.db.lines("SELECT count(*) FROM t"), ["0"]);
        project.write("in.csv", (0..900).fold("id\n".to_owned(), |text, id| format!("{text}{id}\n")));
        assert_eq!(project.piton("resume p.yaml").succeeds().rows_read("Load"), 900);
        assert_eq!(project.db.lines("SELECT count(*), count(DISTINCT id) FROM t"), ["900|900"]);
        assert_eq!(project.list("spill"), ["keep"]);
    }
}

/// A table whose keys repeat and are sometimes null.
fn random_table(db: &piton_testkit::TestDatabase, name: &str, rows: usize, runner: &mut TestRunner) {
    let row = (option::weighted(0.9, 0..12), option::weighted(0.9, "[ab]{0,2}"), option::weighted(0.8, -500..500));
    let rows = collection::vec(row, rows).new_tree(runner).unwrap().current();
    let literal = |value: Option<String>| value.map_or("NULL".to_owned(), |value| format!("'{value}'"));
    let number = |value: Option<i32>| literal(value.map(|value| value.to_string()));
    let values: Vec<_> = (rows.into_iter().enumerate())
        .map(|(id, (k, t, v))| format!("({id}, {}, {}, {})", number(k), literal(t), number(v)))
        .collect();
    db.execute(&format!(
        "CREATE TABLE {name} (id int, k int, t text, v int); INSERT INTO {name} VALUES {}",
        values.join(", ")
    ));
}

#[test]
fn whole_flows_give_postgresqls_answers_at_any_batch_size_spilling_or_not() {
    let (project, mut runner) = (Project::on_postgres(), TestRunner::deterministic());
    random_table(&project.db, "a", 200, &mut runner);
    random_table(&project.db, "b", 60, &mut runner);
    let cases = [
        (
            "{ sort: { by: [{ column: k, descending: true }, t], columns: [id, v] } }",
            r#"SELECT id, v FROM a ORDER BY k DESC NULLS LAST, t COLLATE "C" NULLS FIRST, id"#,
        ),
        (
            "{ aggregate: { by: t, columns: { n: count, d: { count_distinct: k }, s: { sum: v }, m: { max: v } } } }, { sort: { by: t, columns: [n, d, s, m] } }",
            r#"SELECT count(*), count(DISTINCT k), sum(v), max(v) FROM a GROUP BY t ORDER BY t COLLATE "C" NULLS FIRST"#,
        ),
        (
            "{ join: { with: { table: b }, key: [k, t], kind: full, add: { other: id } } }, { sort: { by: [id, other], columns: [id, other, k] } }",
            "SELECT a.id, b.id, k FROM a FULL JOIN b USING (k, t) ORDER BY 1 NULLS FIRST, 2 NULLS FIRST",
        ),
    ];
    for (items, sql) in cases {
        let flow = format!(
            "[{{ read: {{ sql: SELECT * FROM a ORDER BY id }} }}, {items}, {{ write: {{ csv: out.csv, header: false, delimiter: '|', 'null': 'NULL' }} }}]"
        );
        project.write("p.yaml", yaml(&format!("steps: [{{ name: Load, flow: {flow} }}]")));
        for options in ["", "--memory 1B", "--commit-every 1", "--commit-every 7 --memory 2kB"] {
            project.piton(&format!("run p.yaml {options}")).succeeds();
            assert_eq!(Vec::from_iter(project.read("out.csv").lines()), project.db.lines(sql), "{items} {options}");
        }
    }
}
