//! Rows that a table will not take, on every database that there is.

use crate::support::Project;
use crate::support::dtsx::*;
use crate::support::pipeline::*;

/// Row 1500 repeats a key, row 2500 breaks a check, and rows 2600 and 2700 do not fit.
fn projects() -> impl Iterator<Item = Project> {
    let all = Project::on_each_database().into_iter().chain(Project::on_sql_server()).chain(Project::through_odbc());
    all.inspect(|project| {
        println!("on {}", project.db.name());
        project.db.create("CREATE TABLE t (id integer PRIMARY KEY, n integer CHECK (n > 0), code varchar(3))");
        let row = |id| match id {
            1500 => "7,1500,abc\n".to_owned(),
            2500 => "2500,-1,abc\n".to_owned(),
            2600 => "2600,1,abcd\n".to_owned(),
            2700 => "2700,one,abc\n".to_owned(),
            _ => format!("{id},1,abc\n"),
        };
        project.write("in.csv", "id,n,code\n".to_owned() + &(1..=3000).map(row).collect::<String>());
    })
}

#[test]
fn the_first_is_named_by_its_line_and_nothing_is_kept() {
    for project in projects() {
        let flow = "[{ read: { csv: in.csv } }, { write: { table: t, commit: all } }]";
        project.write(
            "p.yaml",
            format!("connections: {{ db: 'sqlite:db.sqlite' }}\nsteps: [{{ name: Load, flow: {flow} }}]"),
        );
        project.piton("run p.yaml").fails().says("1501");
        project.edit("in.csv", "7,1500,", "1500,1,");
        project.piton("run p.yaml").fails().says("2501");
        assert_eq!(project.db.count("t"), 0);
    }
}

#[test]
fn each_is_redirected_alone_with_the_code_that_ssis_gives() {
    let names = ["id", "n", "code"];
    let errors = ["ErrorCode", "ErrorColumn"].map(|name| column(name, "i4"));
    let load =
        component("OLEDBDestination", "Write").using("db").property("AccessMode", 3).property("OpenRowset", "[t]");
    let load = load
        .property("FastLoadOptions", "TABLOCK,CHECK_CONSTRAINTS")
        .listed(xml("input").set("name", "Input").set("errorRowDisposition", "RedirectRow").with(names.map(incoming)))
        .listed(xml("output").set("name", "Errors").set("isErrorOut", "true").with(errors));
    let keep = component("FlatFileDestination", "Keep").using("bad").input(["id", "ErrorCode"].map(incoming));
    let read = file_source("Read", "in", &names.map(|name| (name, "wstr")));
    let flow = data_flow("Load", [read, load, keep], &[("Read", "Write"), ("Write.Errors", "Keep")]);
    let files = [flat_file("in", "in.csv", &names), flat_file("bad", "bad.csv", &["id", "ErrorCode"])];
    let package = package("P").with(files).in_order([flow]).to_string();
    for project in projects() {
        project.write("p.dtsx", &package);
        project.piton("run p.dtsx").succeeds();
        assert_eq!(project.db.count("t"), 2996);
        let expected = "id,ErrorCode\n7,-1071607685\n2500,-1071607685\n2600,-1071607688\n2700,-1071607689\n";
        assert_eq!(project.read("bad.csv"), expected);
    }
}
