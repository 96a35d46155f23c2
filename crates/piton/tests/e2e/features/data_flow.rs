//! Every data flow component, in both forms and on both databases.

use super::yaml;
use crate::support::Project;
use crate::support::dtsx::{Xml, package, sql, variable, xml};
use crate::support::pipeline::{column, component, data_flow, file_source, flat_file, incoming, table_destination};

const IN_YAML: &str = "
variables: { rows: 0 }
steps:
  - name: Load
    flow:
      - read: { csv: in.csv, types: { id: DT_I4 } }
      - convert: { amount: { from: text, type: DT_I4 }, rejects: [{ write: { table: rejected, columns: [id] } }] }
      - derive: { twice: amount * 2 }
      - lookup: { sql: SELECT * FROM names, key: id, add: [name], missing: [{ write: { table: unknown, columns: [id] } }] }
      - split: [{ when: twice < 10, then: [{ write: { table: small, columns: [id] } }] }]
      - count: rows
      - write: { table: large, columns: [name, twice] }
  - name: Export
    flow:
      - read: { sql: 'SELECT name, twice FROM large ORDER BY 1' }
      - write: { csv: out.csv }
  - { name: Note, sql: 'INSERT INTO counted VALUES (?)', params: ['@rows'] }";

fn in_dtsx() -> Xml {
    let amount = column("amount", "i4").set("errorRowDisposition", "RedirectRow");
    let amount = amount.property("SourceInputColumnLineageID", "#{Read.Outputs[Output].Columns[text]}");
    let errors = xml("output").set("name", "Error").set("isErrorOut", true);
    let lookup = component("Lookup", "Look")
        .using("db")
        .property("SqlCommand", "SELECT * FROM names")
        .property("NoMatchBehavior", 1);
    let lookup = lookup.input([incoming("id").property("JoinToReferenceColumn", "id")]);
    let small = xml("output").set("name", "Small").property("Expression", "twice < 10").property("EvaluationOrder", 0);
    let components = [
        file_source("Read", "in", &[("id", "i4"), ("text", "wstr")]),
        component("DataConvert", "Convert").input([]).output("Output", [amount]).listed(errors),
        component("DerivedColumn", "Derive")
            .input([])
            .output("Output", [column("twice", "i4").property("Expression", "amount * 2")]),
        lookup
            .output("Output", [column("name", "wstr").property("CopyFromReferenceColumn", "name")])
            .output("No Match", []),
        component("ConditionalSplit", "Split").input([]).listed(small).output("Output", []),
        component("RowCount", "Count").property("VariableName", "User::rows").input([]).output("Output", []),
        table_destination("Large", "large", &["name", "twice"]),
        table_destination("Small", "small", &["id"]),
        table_destination("Unknown", "unknown", &["id"]),
        table_destination("Rejected", "rejected", &["id"]),
    ];
    let trunk = [
        ("Read", "Convert"),
        ("Convert", "Derive"),
        ("Derive", "Look"),
        ("Look", "Split"),
        ("Split", "Count"),
        ("Count", "Large"),
    ];
    let branches = [("Convert.Error", "Rejected"), ("Look.No Match", "Unknown"), ("Split.Small", "Small")];
    let load = data_flow("Load", components, &[&trunk[..], &branches].concat());

    let query = component("OLEDBSource", "Query").using("db").property("AccessMode", 2);
    let query = query
        .property("SqlCommand", "SELECT name, twice FROM large ORDER BY 1")
        .output("Output", [column("name", "wstr"), column("twice", "i4")]);
    let file = component("FlatFileDestination", "Write").using("out").input(["name", "twice"].map(incoming));
    let export = data_flow("Export", [query, file], &[("Query", "Write")]);

    let declared = [
        flat_file("in", "in.csv", &["id", "text"]),
        flat_file("out", "out.csv", &["name", "twice"]),
        variable("rows", 3, 0),
    ];
    package("Nightly").with(declared).in_order([
        load,
        export,
        sql("Note", "INSERT INTO counted VALUES (?)").bind(&["rows"]),
    ])
}

fn prepared(package: &str, project: Project) -> Project {
    project.write(package, if package == "p.dtsx" { in_dtsx().to_string() } else { yaml(IN_YAML) });
    project.write("in.csv", "id,text\n1,50\n2,3\n3,many\n4,8\n5,21\n");
    project.db.execute("CREATE TABLE large (name text, twice integer); CREATE TABLE names (id integer, name text)");
    project.db.execute("INSERT INTO names VALUES (1, 'one'), (2, 'two'), (5, 'fünf')");
    ["small", "unknown", "rejected", "counted"]
        .into_iter()
        .for_each(|table| project.db.execute(&format!("CREATE TABLE {table} (id integer)")));
    project
}

fn projects() -> impl Iterator<Item = (Project, &'static str)> {
    ["p.dtsx", "p.yaml"]
        .into_iter()
        .flat_map(|package| Project::on_each_database().map(|project| (prepared(package, project), package)))
}

#[track_caller]
fn assert_loaded(project: &Project) {
    assert_eq!(project.read("out.csv"), "name,twice\nfünf,42\none,100\n");
    let ids =
        ["small", "unknown", "rejected", "counted"].map(|table| project.db.lines(&format!("SELECT * FROM {table}")));
    assert_eq!(ids, [["2"], ["4"], ["3"], ["2"]]);
}

#[test]
fn each_row_reaches_its_one_destination() {
    for (project, package) in projects() {
        let outcome = project.piton(&format!("run {package}")).succeeds();
        assert_eq!((outcome.rows_read("Load"), outcome.rows_read("Export")), (5, 2));
        assert_loaded(&project);
    }
}

#[test]
fn a_bad_value_is_named_with_its_place_and_the_corrected_file_resumes() {
    for (project, package) in projects() {
        project.edit("in.csv", "5,21", "five,21");
        let failure = project
            .piton(&format!("run {package}"))
            .fails()
            .says("`Load`")
            .says("in.csv, line 6, column `id`")
            .says("\"five\"");
        project.edit("in.csv", "five", "5");
        project.shell(&failure.next()[0]).succeeds();
        assert_loaded(&project);
    }
}

#[test]
fn a_row_that_the_database_rejects_is_named_with_its_line() {
    for (project, package) in projects() {
        project.db.execute("DROP TABLE large; CREATE TABLE large (name text, twice integer CHECK (twice <> 42))");
        project.piton(&format!("run {package}")).fails().says("in.csv, line 6").says("42");
    }
}

#[test]
fn check_finds_a_mistake_after_a_lookup() {
    let project = Project::new();
    project.write("p.dtsx", in_dtsx());
    project.piton("check p.dtsx").succeeds();
    project.edit("p.dtsx", "twice &lt; 10", "name &lt; 10");
    project.piton_plain("check p.dtsx").exits(5).says("Split");
}
