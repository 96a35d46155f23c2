//! A file's `dates` and `decimal` hold for the columns that are read as text and cast later.

use crate::support::Project;

const READ: &str = "csv: in.csv, dates: day-first, decimal: ','";

fn flow(items: &[&str]) -> Project {
    let project = Project::new();
    project.write("in.csv", "id;v\n1;05/03/2024\n2;2,500\n");
    let items: String = items.iter().map(|item| format!("      - {item}\n")).collect();
    let write = "      - write: {csv: out.csv, columns: [v], header: false}";
    project.write("p.yaml", format!("steps:\n  - name: Load\n    flow:\n      - read: {{{READ}}}\n{items}{write}\n"));
    project
}

fn result(id: u8, items: &[&str]) -> String {
    let project = flow(&[&[format!(r#"filter: id == "{id}""#).as_str()], items].concat());
    project.piton("run p.yaml").succeeds();
    project.read("out.csv").trim_end().to_owned()
}

#[test]
fn a_date_is_cast_in_the_order_that_its_file_states() {
    let convert = "convert: {v: date}";
    let lookup = format!("lookup: {{{READ}, key: id, add: {{w: v}}}}");
    let ways: [&[&str]; 7] = [
        &[convert],
        &["derive: {v: {expression: v, type: date}}"],
        &["derive: {v: '(DT_DBDATE)LEFT(TRIM(v), 10)'}"],
        &[r#"derive: {v: 'v == "" ? NULL(DT_WSTR, 10) : v + " 12:00"'}"#, convert],
        &["sort: [id]", "aggregate: {by: v, columns: {n: count}}", convert],
        &[&lookup, "convert: {v: {from: w, type: date}}"],
        &[r#"filter: MONTH(v) == 3"#, convert],
    ];
    for items in ways {
        assert_eq!(result(1, items), "2024-03-05", "{items:?}");
    }
}

#[test]
fn a_number_is_cast_with_the_sign_that_its_file_states() {
    for expression in ["v", r#"REPLACE(v, ".", "")"#, r#"REPLACE(v, ",", ".")"#] {
        assert_eq!(result(2, &[&format!("derive: {{v: '(DT_R8){expression}'}}")]), "2.5", "{expression}");
    }
}

#[test]
fn text_that_an_expression_puts_together_is_in_the_locale() {
    let rebuilt = r#"derive: {v: '(DT_DBDATE)(SUBSTRING(v, 4, 3) + LEFT(v, 3) + RIGHT(v, 4))'}"#;
    assert_eq!(result(1, &[rebuilt]), "2024-03-05");
}

#[test]
fn the_text_of_files_that_differ_is_not_cast_in_the_order_of_one() {
    let project = flow(&["union: {csv: in.csv, dates: month-first}", "convert: {v: date}"]);
    project.piton("run p.yaml").fails().says("needs the order of its day and month");
}
