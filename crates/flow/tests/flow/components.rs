//! What each component does with good and faulty rows.

use piton_expr::DataType;
use piton_flow::{Report, validate};
use piton_model::{ComponentKind, Disposition, NewColumn};

use crate::harness::{World, assert_has, counts, on_both};

#[test]
fn rows_are_filtered_joined_derived_counted_and_loaded() {
    on_both(|world| {
        world.write("in.csv", "id,customer,price\n1,20,1.50\n2,10,2.25\n3,10,0\n4,20,\n");
        world.write("customers.csv", "Customer,segment,unused\n10,retail,x\n20,trade,y\n");
        world.sql(
            "CREATE TABLE sales (id integer, customer integer, price numeric(9,2), segment text, total numeric(9,2))",
        );
        let finished = world
            .job(
                "- read: { csv: in.csv, types: { id: int, customer: int, price: 'decimal(9,2)' } }
- count: a
- filter: price > 0
- lookup: { csv: customers.csv, types: { Customer: smallint }, key: customer, add: [segment] }
- derive: { segment: UPPER(segment), total: price * @limit }
- write: { table: sales, DB }
- count: b
- write: { csv: out.csv, columns: [total, id] }",
            )
            .succeed();
        assert_eq!(
            world.sql("SELECT id, segment FROM sales WHERE total = 3 * price ORDER BY id"),
            ["1|TRADE", "2|RETAIL"]
        );
        assert_eq!(world.read("out.csv"), "total,id\n4.50,1\n6.75,2\n");
        assert_eq!((finished.rows_read, counts(&finished)), (4, vec![4, 2]));
        assert_eq!(
            (finished.tables, finished.files),
            (vec![("db".into(), "sales".into())], vec![world.path("out.csv")])
        );
    });
}

#[test]
fn the_first_true_case_takes_a_row_and_later_cases_cannot_fail_it() {
    let world = World::sqlite();
    world.write("in.csv", "n,x\n0,a\n5,b\n50,c\n,d\n");
    let flow = "- read: { csv: in.csv, types: { n: int } }
- split:
    - { when: n == 0, then: [{ write: { csv: zero.csv } }] }
    - { when: 10 / n > 1, then: [{ write: { csv: small.csv } }] NULLS }
- write: { csv: rest.csv }";
    world.job(&flow.replace("NULLS", "")).succeed();
    assert_eq!(
        ["zero.csv", "small.csv", "rest.csv"].map(|name| world.read(name)),
        ["n,x\n0,a\n", "n,x\n5,b\n", "n,x\n50,c\n,d\n"]
    );
    assert_has(&world.job(&flow.replace("NULLS", ", 'null': error")).fail(), &["in.csv, line 5", "case 2", "null"]);
}

#[test]
fn the_earliest_bad_row_is_named_whichever_component_finds_it() {
    on_both(|world| {
        world.sql("CREATE TABLE t (id integer UNIQUE, kind integer, name text, ratio integer)");
        world.numbers(60_000);
        world.edit("in.csv", "\n50003,3,", "\n50003,three,");
        world.edit("in.csv", "\n50002,2,", "\n50002,-1,");
        world.edit("in.csv", "\n50001,", "\n7,");
        let mut job = world.job(
            "- read: { csv: in.csv, types: { id: int, kind: int } }
- derive: { ratio: 100 / (kind + 1) }
- write: { table: t, DB, commit: all }",
        );
        assert_has(&job.fail(), &["write: ", "in.csv, line 50002", "`id` = 7"]);
        world.edit("in.csv", "\n7,1,", "\n50001,1,");
        assert_has(&job.fail(), &["derive: ", "in.csv, line 50003, column `ratio`", "zero"]);
        world.edit("in.csv", ",-1,", ",2,");
        assert_has(&job.fail(), &["read: ", "in.csv, line 50004, column `kind`", "three"]);
        assert_eq!(world.tally("t"), "0|0");
    });
}

#[test]
fn a_row_is_named_even_when_the_database_does_not_say_which() {
    let world = World::postgres();
    world.sql("CREATE TABLE kinds (kind integer PRIMARY KEY); INSERT INTO kinds SELECT generate_series(0, 9)");
    world.sql("CREATE TABLE t (id integer, kind integer REFERENCES kinds, name text)");
    world.numbers(30_000);
    world.edit("in.csv", "\n20000,0,", "\n20000,77,");
    let message = world.job("- read: { csv: in.csv }\n- write: { table: t, DB, commit: all }").fail();
    assert_has(&message, &["in.csv, line 20001", "77"]);
}

#[test]
fn faulty_rows_are_redirected_ignored_or_cut() {
    let world = World::sqlite();
    world.write("in.csv", "id,n,text\n1,5,abcdef\nx,6,a\n3,y,b\n4,0,c\n5,1\n");
    world
        .job(
            "- read: { csv: in.csv, types: { id: int }, rejects: [{ write: { csv: unread.csv, columns: [row, error_column] } }] }
- convert: { n: int }
  rejects: ignore
- convert: { text: text(3) }
  truncate: true
- derive: { q: 10 / n }
  rejects: [{ write: { csv: underived.csv, columns: [id, error_column] } }]
- write: { csv: out.csv }",
        )
        .succeed();
    assert_eq!(world.read("unread.csv"), "row,error_column\n\"x,6,a\",id\n\"5,1\",\n");
    assert_eq!(world.read("underived.csv"), "id,error_column\n4,q\n");
    assert_eq!(world.read("out.csv"), "id,n,text,q\n1,5,abc,2\n3,,b,\n");
}

#[test]
fn error_outputs_carry_the_codes_of_ssis() {
    let world = World::sqlite();
    world.write("in.csv", "id,text\nx,a\n2,abcd\n3,a\n");
    world.write("known.csv", "id\n1\n");
    let mut job = world.job(
        "- read: { csv: in.csv, types: { id: int, text: text(2) }, rejects: [{ write: { csv: unread.csv } }] }
- lookup: { csv: known.csv, types: { id: int }, key: id, rejects: [{ write: { csv: missed.csv } }] }",
    );
    for errors in job.flow.components.iter_mut().flat_map(|component| &mut component.error_columns) {
        let code =
            NewColumn { name: "code".into(), lineage: None, data_type: Some(DataType::I4), faults: Default::default() };
        *errors = piton_model::ErrorColumns { code: Some(code), ..Default::default() };
    }
    job.succeed();
    assert_eq!(world.read("unread.csv"), "code\n-1071607676\n-1071607675\n");
    assert_eq!(world.read("missed.csv"), "id,text,code\n3,a,-1071607778\n");
}

#[test]
fn rows_redirected_to_nowhere_are_counted_in_a_warning() {
    let world = World::sqlite();
    world.write("in.csv", "id\nx\n2\ny\n");
    let mut job = world.job("- read: { csv: in.csv, types: { id: int } }\n- count: a");
    let ComponentKind::FileSource(source) = &mut job.flow.components[0].kind else { panic!() };
    source.faults.error = Disposition::RedirectRow;
    assert_eq!(counts(&job.succeed()), [1]);
    assert_has(&job.warnings(), &["read: 2 faulty rows"]);
}

#[test]
fn rows_that_the_database_rejects_are_redirected_alone() {
    on_both(|world| {
        world.sql("CREATE TABLE t (id integer UNIQUE, n integer CHECK (n < 10))");
        world.write("in.csv", "id,n\n1,1\n1,2\n3,30\n4,x\n5,5\n");
        let mut job = world.job("- read: { csv: in.csv }\n- write: { table: t, DB, rejects: [{ write: { csv: bad.csv, columns: [id, n] } }] }");
        job.succeed();
        assert_eq!(world.sql("SELECT id FROM t ORDER BY id"), ["1", "5"]);
        assert_eq!(world.read("bad.csv"), "id,n\n1,2\n3,30\n4,x\n");
    });
}

fn look_up(world: &World, types: &str, reference_types: &str, options: &str) -> String {
    let read = format!("- read: {{ csv: in.csv, types: {{ {types} }} }}");
    let lookup =
        format!("- lookup: {{ csv: ref.csv, types: {{ {reference_types} }}, add: [v], missing: 'null', {options} }}");
    match world
        .job(&format!("{read}\n{lookup}\n- write: {{ csv: out.csv, columns: [v, k], 'null': '' }}"))
        .attempt(None)
        .unwrap()
    {
        Ok(_) => world
            .read("out.csv")
            .lines()
            .skip(1)
            .map(|line| line.split(',').next().unwrap())
            .collect::<Vec<_>>()
            .join(" "),
        Err(stopped) => format!("{} // {}", stopped.diagnostic, stopped.diagnostic.help.clone().unwrap_or_default()),
    }
}

#[test]
fn lookup_keys_compare_by_value() {
    let world = World::sqlite();
    world.write("in.csv", "k,j\n10,a\n-0.5,a\n0,a\n7,a\n,a\n");
    world.write("ref.csv", "k,v\n10.00,ten\n-0.50,half\n0.00,zero\n,none\n");
    for incoming in ["k: float", "k: 'decimal(5,1)'"] {
        assert_eq!(look_up(&world, incoming, "k: 'decimal(9,2)'", "key: k"), "ten half zero  ");
        assert_eq!(look_up(&world, incoming, "k: float", "key: k, nulls_match: true"), "ten half zero  none");
    }
    assert_eq!(look_up(&world, "", "", "key: k, nulls_match: true"), "    none");
    assert_has(&look_up(&world, "k: float", "", "key: k"), &["never be equal", "`types:`"]);

    world.write("in.csv", "k,j\n2024-03-01,a\n");
    world.write("ref.csv", "k,v\n2024-03-01 00:00:01,late\n2024-03-01 00:00:00,midnight\n");
    assert_eq!(look_up(&world, "k: date", "k: datetime", "key: k"), "midnight");
}

#[test]
fn integer_keys_are_found_whether_close_together_or_far_apart() {
    let world = World::sqlite();
    world.write("in.csv", format!("k,j\n-2,a\n-1,a\n0,a\n2,a\n3,a\n{},a\n{},a\n", i64::MIN, i64::MAX));
    world.write("ref.csv", "k,v\n2,two\n-1,less\n");
    assert_eq!(look_up(&world, "k: int", "k: int", "key: k"), " less  two   ");
    world.write("ref.csv", format!("k,v\n2,two\n{},least\n{},most\n", i64::MIN, i64::MAX));
    assert_eq!(look_up(&world, "k: int", "k: int", "key: k"), "   two  least most");
}

#[test]
fn a_lookup_key_may_have_several_columns_and_repeat_only_if_allowed() {
    let world = World::sqlite();
    world.write("in.csv", "k,j\nab,c\na,bc\nab,\n");
    world.write("ref.csv", "k,j,v\na,bc,first\nab,c,second\nab,c,third\nab,,fourth\n");
    assert_has(&look_up(&world, "", "", "key: [k, j]"), &["ref.csv, line 4", "\"ab\"", "more than once"]);
    assert_eq!(look_up(&world, "", "", "key: [k, j], duplicates: first"), "second first ");
    world.write("ref.csv", "k,j,v\n");
    assert_eq!(look_up(&world, "", "", "key: k"), "  ");
}

#[test]
fn chunks_are_short_where_a_lookup_adds_long_values() {
    let world = World::sqlite();
    world.numbers(40);
    world.write("ref.csv", format!("kind,v\n1,{}\n", "v".repeat(1 << 20)));
    let lookup = "- lookup: { csv: ref.csv, key: kind, add: [v], missing: 'null' }";
    let mut job = world.job(&format!("- read: {{ csv: in.csv }}\n{lookup}\n- write: {{ csv: out.csv }}"));
    job.succeed();
    assert!(matches!(job.reports[1], Report::Rows { read: 2, .. }));
    assert_eq!(world.read("out.csv").lines().count(), 41);
}

#[test]
fn unknown_columns_are_named_with_those_that_exist() {
    let world = World::sqlite();
    world.sql("CREATE TABLE t (ID integer, Name text)");
    world.numbers(1);
    assert_has(
        &world.job("- read: { csv: in.csv }\n- filter: nmae == \"x\"").fail(),
        &["filter: ", "`nmae`", "`id`, `kind`, `name`"],
    );
    assert_has(
        &world.job("- read: { csv: in.csv }\n- write: { table: t, DB }").fail(),
        &["`kind`", "`ID`, `Name`", "`columns:`"],
    );
    world.job("- read: { csv: in.csv }\n- write: { table: t, DB, columns: [id, NAME] }").succeed();
    assert_eq!(world.sql("SELECT * FROM t"), ["1|name 1"]);
}

#[test]
fn a_recordset_holds_every_row_in_order() {
    let world = World::sqlite();
    world.numbers(40_000);
    let mut job = world.job("- read: { csv: in.csv, types: { id: int } }\n- filter: id > 1\n- write: { variable: set, columns: [name, id] }");
    let (_, batch) = job.succeed().recordsets.remove(0);
    assert_eq!((batch.names, batch.rows, job.saves), (vec!["name".to_owned(), "id".to_owned()], 39_999, 0));
    assert!((0..batch.rows).all(|row| batch.columns[0].value(row).to_string() == format!("name {}", row + 2)));
}

#[test]
fn validation_checks_what_is_declared_and_no_more() {
    let world = World::sqlite();
    let problems = |items: &str| {
        let job = world.job(items);
        validate(&job.flow, &job.variables).iter().map(ToString::to_string).collect::<String>()
    };
    assert_eq!(problems("- read: { csv: absent.csv }\n- filter: anything > @limit"), "");
    assert_has(&problems("- read: { csv: absent.csv }\n- filter: anything > @nothing"), &["nothing"]);
    let typed = "- read: { table: t, DB, columns: [id], types: { id: int } }\n";
    assert_eq!(problems(&format!("{typed}- filter: id > 1")), "");
    assert_has(&problems(&format!("{typed}- filter: id + 1")), &["true or false"]);
}
