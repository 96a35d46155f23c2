use super::numbered;
use crate::support::Project;
use crate::support::dtsx::{Xml, package, xml};
use crate::support::pipeline::*;

/// A flow from the source `Read`, which has the columns `id` and `v`.
fn write_flow(project: &Project, components: Vec<Xml>, paths: &[(&str, &str)]) {
    let source = file_source("Read", "in", &[("id", "i4"), ("v", "wstr")]);
    let flow = data_flow("Load", [source].into_iter().chain(components), paths);
    let file = flat_file("in", "in.csv", &["id", "v"]);
    project.write("p.dtsx", package("P").with([file]).in_order([flow]));
}

fn mapped(column: &str, external: &str) -> Xml {
    incoming(column).set("externalMetadataColumnId", format!("Input.ExternalColumns[{external}]"))
}

/// Each parameter is a column, its name in the command, and its flags.
fn command(name: &str, sql: &str, disposition: &str, parameters: &[(&str, &str, u8)]) -> Xml {
    let external = |(_, name, flags): &(&str, &str, u8)| {
        xml("externalMetadataColumn").set("name", name).property("DBParamInfoFlags", flags)
    };
    let input = xml("input").set("name", "Input").set("errorRowDisposition", disposition);
    let input = input
        .with(parameters.iter().map(|(column, name, _)| mapped(column, name)))
        .with(parameters.iter().map(external));
    component("OLEDBCommand", name).using("db").property("SqlCommand", sql).listed(input).output("Output", [])
}

#[test]
fn a_command_binds_by_number_and_redirects_with_its_code() {
    let project = Project::new();
    project.db.create("CREATE TABLE t (id int UNIQUE, v text); CREATE TABLE bad (id int, ErrorCode int)");
    project.write("in.csv", numbered([1, 2, 1]));
    let errors = xml("output").set("name", "Errors").set("isErrorOut", true).with([column("ErrorCode", "i4")]);
    let insert =
        command("Run", "INSERT INTO t VALUES (?, ?)", "RedirectRow", &[("v", "Param_1", 65), ("id", "Param_0", 81)]);
    let components = vec![insert.listed(errors), table_destination("Bad", "bad", &["id", "ErrorCode"])];
    write_flow(&project, components, &[("Read", "Run"), ("Run.Errors", "Bad")]);
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["1|v1", "2|v2"]);
    assert_eq!(project.db.lines("SELECT * FROM bad"), ["1|-1071607696"]);
}

#[test]
fn an_output_parameter_replaces_its_column() {
    let Some(project) = Project::on_sql_server() else { return };
    project.db.execute("CREATE PROCEDURE shout @v nvarchar(50) OUTPUT AS BEGIN SET @v = UPPER(@v) RETURN 8 END");
    project.db.create("CREATE TABLE t (id int, v varchar(9))");
    project.write("in.csv", numbered([1]));
    let call =
        command("Run", "EXEC ? = shout ? OUTPUT", "FailComponent", &[("id", "@RETURN_VALUE", 2), ("v", "@v", 3)]);
    write_flow(&project, vec![call, table_destination("Keep", "t", &["id", "v"])], &[("Read", "Run"), ("Run", "Keep")]);
    project.piton("run p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["8|V1"]);
}

#[test]
fn a_partial_lookup_asks_its_own_query_and_both_other_destinations_load() {
    let project = Project::new();
    project.db.execute(
        "CREATE TABLE ref (id int, name text); INSERT INTO ref VALUES (2, 'two'); CREATE TABLE t (n int, name text)",
    );
    project.write("in.csv", numbered([1]));
    let lookup =
        component("Lookup", "Find").using("db").property("SqlCommand", "SELECT * FROM ref").property("CacheType", 1);
    let lookup = lookup
        .property("SqlCommandParam", "SELECT * FROM (SELECT * FROM ref) [refTable] WHERE [refTable].[id] = ? + 1")
        .property("ParameterMap", "#{Read.Outputs[Output].Columns[id]};")
        .input([incoming("id").property("JoinToReferenceColumn", "id")])
        .output("Output", [column("name", "wstr")]);
    let through = component("OLEDBDestination", "Query").using("db").property("AccessMode", 2);
    let through = through.property("SqlCommand", "SELECT n AS id, name FROM t").input(["id", "name"].map(incoming));
    let fast = component("SQLServerDestination", "Fast").using("db").property("BulkInsertTableName", "[dbo].[t]");
    let fast = fast.property("BulkInsertFirstRow", -1).property("Timeout", 30).input([incoming("name")]);
    write_flow(&project, vec![lookup, through, fast], &[("Read", "Find"), ("Find", "Query"), ("Find", "Fast")]);
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t ORDER BY n"), ["NULL|two", "1|two"]);
}

#[test]
fn the_wizards_dimension_is_the_same_at_any_batch_size() {
    let project = Project::new();
    project.write("in.csv", "id,v\n1,a\n2,b\n1,c\n3,d\n1,a\n2,b\n2,e\n4,f\n");
    let role = |name, role: u8| incoming(name).property("ColumnType", role);
    let dimension =
        component("SCD", "Compare").using("db").property("SqlCommand", "SELECT [id], [v], [ended] FROM dim");
    let dimension = dimension.property("CurrentRowWhere", "[ended] IS NULL").input([role("id", 1), role("v", 3)]);
    let dimension = ["Unchanged", "New", "Historical"].into_iter().fold(dimension, |part, name| part.output(name, []));
    let expire = command(
        "Expire",
        "UPDATE dim SET ended = 1 WHERE id = ? AND ended IS NULL",
        "FailComponent",
        &[("id", "Param_0", 1)],
    );
    let united =
        |name| incoming(name).property("OutputColumnLineageID", format!("#{{Both.Outputs[Output].Columns[{name}]}}"));
    let input = |name| xml("input").set("name", name).with(["id", "v"].map(united));
    let union = component("UnionAll", "Both")
        .with(["A", "B"].map(input))
        .output("Output", [column("id", "i4"), column("v", "wstr")]);
    let paths = [
        ("Read", "Compare"),
        ("Compare.New", "Both.A"),
        ("Compare.Historical", "Expire"),
        ("Expire", "Both.B"),
        ("Both", "Insert"),
    ];
    write_flow(&project, vec![dimension, expire, union, table_destination("Insert", "dim", &["id", "v"])], &paths);
    for batch in [1, 3, 100] {
        project
            .db
            .execute("DROP TABLE IF EXISTS dim; CREATE TABLE dim (n integer PRIMARY KEY, id int, v text, ended int)");
        project.piton(&format!("run p.dtsx --commit-every {batch}")).succeeds();
        let expected = ["1|a|1", "2|b|1", "1|c|1", "3|d|NULL", "1|a|NULL", "2|e|NULL", "4|f|NULL"];
        assert_eq!(project.db.lines("SELECT id, v, ended FROM dim ORDER BY n"), expected);
    }
}
