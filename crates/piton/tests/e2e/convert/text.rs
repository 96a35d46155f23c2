//! Text that YAML, `{{ }}` or `${ }` could misread.

use super::converted;
use crate::support::Project;
use crate::support::dtsx::*;
use crate::support::pipeline::*;

const ODD: [&str; 22] = [
    "no", "1e3", "~", "null", "007", "<<", "*", "@a", "#1", "a #b", "a: b", "- a", "{{ x }}", "${HOME}", "a.b", "a[1]",
    "it's", "TRUE", "DT_I4", "rejects", " lead", "é 日",
];

#[test]
fn odd_names_of_columns_keep_their_values() {
    let id = |maker: &str, name: &str| format!("{maker}.Outputs[Output].Columns[{name}]");
    let read = ODD.iter().enumerate().map(|(place, name)| column(name, "wstr").set("lineageId", place + 1));
    let source = component("FlatFileSource", "A").using("a").output("Output", read);
    let copies = ODD
        .iter()
        .enumerate()
        .map(|(place, name)| column(name, "wstr").property("Expression", format!("#{} + \"!\"", place + 1)));
    let written = ODD.iter().enumerate().map(|(place, name)| {
        xml("inputColumn").set("lineageId", id("D", name)).set("externalMetadataColumnId", format!("x[c{place}]"))
    });
    let table = component("OLEDBDestination", "T").using("db").property("OpenRowset", "t").input(written);
    let components = [source, component("DerivedColumn", "D").input([]).output("Output", copies), table];
    let project = Project::new();
    let flow = data_flow("Load", components, &[("A", "D"), ("D", "T")]);
    project.write("p.dtsx", package("p").with([flat_file("a", "a.csv", &ODD), flow]));
    let row = |start: &str, end: &str, between: &str| {
        Vec::from_iter((0..ODD.len()).map(|place| format!("{start}{place}{end}"))).join(between)
    };
    project.write("a.csv", format!("{}\n{}\n", ODD.join(","), row("v", "", ",")));
    project.db.execute(&format!("CREATE TABLE t ({})", row("c", "", ",")));
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), [row("v", "!", "|")]);
}

#[test]
fn odd_values_and_names_of_steps_stay_text() {
    let steps = ODD.iter().enumerate().map(|(place, text)| {
        let statement = format!("  INSERT INTO t\nVALUES (?, '{}\r\n ')\n\n", text.replace('\'', "''"));
        sql(text, &statement).bind(&[&format!("User::v{place}")])
    });
    let values = ODD.iter().enumerate().map(|(place, text)| variable(&format!("v{place}"), 8, text));
    let project = Project::new();
    project.write("p.dtsx", package("p").with(values).in_order(steps).to_string().replace('\r', "&#xD;"));
    project.db.execute("CREATE TABLE t (bound, written)");
    project.run_in_both_forms("p.dtsx").succeeds();
    let kept = project.db.lines("SELECT bound FROM t WHERE written = bound || char(13, 10, 32)");
    assert_eq!(kept, ODD);
}

#[test]
fn braces_in_a_connection_stay_text() {
    let load = |name: &str, file: &str| {
        let components = [file_source("A", file, &[("v", "wstr")]), table_destination("T", "t", &["v"])];
        data_flow(name, components, &[("A", "T")])
    };
    let files = [flat_file("a", "${HOME}{{{x}}.csv", &["v"]), flat_file("b", "{{ 1 }}.csv", &["v"])];
    let (project, outcome) = converted(package("p").with(files).in_order([load("One", "a"), load("Two", "b")]));
    outcome.succeeds();
    [("${HOME}{{{x}}.csv", "a"), ("{{ 1 }}.csv", "b"), ("${c}.csv", "c")]
        .into_iter()
        .for_each(|(file, value)| project.write(file, format!("v\n{value}\n")));
    project.db.execute("CREATE TABLE t (v)");
    project.piton("run p.yaml").succeeds();
    project.piton(r"run p.yaml --set '\Package.Connections[b].ConnectionString=${c}.csv'").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["a", "b", "a", "c"]);
}

#[test]
fn a_path_that_was_meant_otherwise_is_refused_unless_it_is_marked_as_text() {
    let project = Project::new();
    for (step, cause) in [
        ("mkdir: ${HOME}/a", "mean nothing in a path"),
        ("delete: ~/a.csv", "mean nothing in a path"),
        (r#"mkdir: "out\temp""#, "use single quotes"),
        ("sql: SELECT * INTO #old FROM t", "the SQL would end here"),
        ("sql: UPDATE t SET a = b #>> '{c}' WHERE id = 1", "the SQL would end here"),
        ("sql: DELETE FROM t WHERE note = 'order #1'", "the SQL would end here"),
    ] {
        project.write("p.yaml", format!("connections: {{db: 'sqlite:a.db'}}\nsteps:\n- name: a\n  {step}\n"));
        project.piton_plain("run p.yaml").exits(5).says(cause);
    }
    project.write("p.yaml", "steps: [{name: a, mkdir: {text: '${a}'}}]");
    project.piton("run p.yaml").succeeds();
    assert!(project.has("${a}"));
    converted(package("p").with([variable("f", 8, ""), foreach_file("Each", "~/in", "*", "User::f")])).1.succeeds();
}

#[test]
fn comments_and_dollar_signs_that_are_meant_are_not_refused() {
    let project = Project::new();
    for step in ["sql: DELETE FROM t #all of it", "sql: SET NOCOUNT ON # it's quieter", "mkdir: c${{ 1 }}"] {
        project.write("p.yaml", format!("connections: {{db: 'sqlite:a.db'}}\nsteps:\n- name: a\n  {step}\n"));
        project.piton("check p.yaml").succeeds();
    }
}
