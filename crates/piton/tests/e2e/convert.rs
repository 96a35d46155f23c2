//! `convert`. The tests of each component's `.dtsx` form also run its converted one.

mod secrets;
mod text;

use piton_testkit::shared_files;

use crate::support::Project;
use crate::support::dtsx::*;
use crate::support::pipeline::*;

fn converted(package: Xml) -> (Project, crate::support::Outcome) {
    let project = Project::new();
    project.write("p.dtsx", package);
    let outcome = project.piton_plain("convert p.dtsx");
    project.write("p.yaml", &outcome.stdout);
    (project, outcome)
}

#[test]
fn every_runnable_real_package_converts_and_keeps_its_guarantees() {
    let Some(paths) = shared_files("corpus", "dtsx") else { return };
    let corpus = paths[0].ancestors().find(|folder| folder.ends_with("shared/corpus")).unwrap();
    let mut project = Project::new();
    let mut count = 0;
    for original in project.piton(&format!("check '{}'", corpus.display())).json() {
        if original["runnable"] != true {
            continue;
        }
        let path = original["path"].as_str().unwrap();
        let outcome = project.piton_plain(&format!("convert '{path}'")).succeeds();
        for note in outcome.stderr.split("set the environment variable ").skip(1) {
            project.set_env(note.split(' ').next().unwrap(), "withheld");
        }
        count += 1;
        // What it calls or reads first is not beside the copy.
        if ["\nconfigurations:", " package: "].iter().any(|key| outcome.stdout.contains(key)) {
            continue;
        }
        project.write("p.yaml", &outcome.stdout);
        let checked = project.piton("check p.yaml").json().remove(0);
        let guarantees = |package: &serde_json::Value| {
            let steps = package["steps"].as_array().unwrap().iter();
            steps
                .map(|step| format!("{} {}", step["path"], step["guarantee"]))
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert!(checked["runnable"] == true, "{path}: {checked}");
        assert_eq!(guarantees(&checked), guarantees(&original), "{path}");
    }
    assert!(count >= 121, "{count} packages");
}

#[test]
fn a_small_package_reads_as_if_typed() {
    let steps = [sql("Load", "INSERT INTO t\nVALUES (?)").bind(&["User::n"]), sql("Make", "CREATE TABLE t (n)")];
    let package = package("p").with([variable("n", 3, 7), constraint("Make", "Load")]).with(steps);
    let (project, outcome) = converted(package);
    let lines = outcome.succeeds().stdout;
    let lines: Vec<_> = lines.lines().filter(|line| !line.trim().starts_with("id: ") && !line.is_empty()).collect();
    let steps = ["steps:", "  - name: Make", "    sql: CREATE TABLE t (n)", "  - name: Load", "    sql: |-"];
    let rest = ["      INSERT INTO t", "      VALUES (?)", "    params: [\"@[User::n]\"]"];
    assert!(lines.ends_with(&[&steps[..], &rest].concat()), "{lines:#?}");
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["7"]);
}

#[test]
fn loops_constraints_and_handlers_do_the_same() {
    let log = |name: &str| sql(name, &format!("INSERT INTO log VALUES ('{name} {{{{ @x }}}}', ?)")).bind(&["User::i"]);
    let body = [log("Each"), assign("Skip one", "@i=@i + 1")];
    let count = for_loop("Count", "@i = 0", "@i < 4", "@i = @i + 1").in_order(body);
    let fail = sql("Fail", "no SQL").with([handler("OnError").with([log("Handle")])]);
    let constraints = [
        constraint("Count", "Fail"),
        constraint("Fail", "Recover").set("Value", 1).set("LogicalAnd", "False"),
        constraint("Fail", "Never"),
        constraint("Never", "Recover"),
    ];
    let script = task("Microsoft.ScriptTask", "Off", xml("ScriptProject")).set("Disabled", "True");
    let package = package("p").with([variable("i", 3, 0), log("Never"), log("Recover"), fail, count, script]);
    let (project, outcome) = converted(package.with(constraints));
    outcome.succeeds().prints("unsupported: [Script Task]").says("`Off` is disabled and unsupported");
    project.db.execute("CREATE TABLE log (step, i)");
    project.run_in_both_forms("p.dtsx").fails();
    assert_eq!(project.db.lines("SELECT substr(step, 1, 4), i FROM log"), ["Each|0", "Each|2", "Hand|4", "Reco|4"]);
}

#[test]
fn columns_of_one_name_stay_apart_and_a_replaced_one_keeps_its_type() {
    let id = |maker: &str, name: &str| format!("{maker}.Outputs[Output].Columns[{name}]");
    let old = format!("#{{{}}}", id("A", "v"));
    let replaced = xml("inputColumn").set("lineageId", id("A", "v")).set("truncationRowDisposition", "RedirectRow");
    let derive = component("DerivedColumn", "D")
        .input([replaced.property("Expression", format!("REPLICATE({old}, 20)"))])
        .output("Output", [column("V", "wstr").property("Expression", format!("{old} + \"!\""))])
        .listed(xml("output").set("name", "Error").set("isErrorOut", true).listed(column("ErrorCode", "i4")));
    let mapped = |maker, name, to: &str| {
        xml("inputColumn").set("lineageId", id(maker, name)).set("externalMetadataColumnId", format!("x[{to}]"))
    };
    let both = component("OLEDBDestination", "T").using("db").property("OpenRowset", "t");
    let components = [
        file_source("A", "a", &[("v", "wstr")]),
        derive,
        component("Multicast", "M").input([]).output("1", []).output("2", []),
        both.input([mapped("A", "v", "long"), mapped("D", "V", "short")]),
        component("RowCount", "C").property("VariableName", "User::n").input([]),
        table_destination("E", "e", &["v", "ErrorCode"]),
    ];
    let flow = data_flow("Load", components, &[("A", "D"), ("D", "M"), ("M.1", "T"), ("M.2", "C"), ("D.Error", "E")]);
    let (project, outcome) = converted(package("p").with([flat_file("a", "a.csv", &["v"]), variable("n", 3, 0), flow]));
    outcome.succeeds().prints("together: true").prints("short: V 2").never_shows("Outputs[");
    project.write("a.csv", "v\na\nlong\n");
    project.db.execute("CREATE TABLE t (long, short); CREATE TABLE e (v, ErrorCode)");
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT length(long), short FROM t UNION ALL SELECT 0, v FROM e"), ["20|a!", "0|long"]);
}

#[test]
fn what_cannot_be_said_is_refused_by_name_and_nothing_is_printed() {
    let files = xml("FileSystemData").set("TaskSourcePath", "User::f").set("TaskIsSourceVariable", "True");
    let derived = column("u", "wstr").property("Expression", r#""ftp://me:hunter2@localhost/a""#);
    let components = [
        file_source("A", "a", &[("v", "wstr")]),
        component("DerivedColumn", "D").input([]).output("Output", [derived]),
    ];
    let cases = [
        (task("Microsoft.ScriptTask", "S", xml("ScriptProject")), "Script Task is not supported"),
        (task("Microsoft.FileSystemTask", "F", files).property_expression("Operation", "2"), "operation is computed"),
        (data_flow("Load", components, &[("A", "D")]), "`D`, derive: u: expression: a secret is written out"),
    ];
    for (part, cause) in cases {
        let outcome = converted(package("p").with([part, flat_file("a", "a.csv", &["v"])]))
            .1
            .exits(5)
            .says(cause)
            .never_shows("hunter2");
        assert_eq!(outcome.stdout, "");
    }
    converted(package("p")).0.piton_plain("convert p.yaml").exits(6).says("is YAML already");
}

#[test]
fn a_configuration_still_sets_a_variable() {
    let configuration = xml("DTS:Configuration").set("ObjectName", "Region").set("ConfigurationType", 2);
    let configuration = configuration.set("ConfigurationString", "REGION");
    let package = |target: &str| {
        let steps = [variable("r", 8, "saved"), sql("Keep", "CREATE TABLE t AS SELECT ?").bind(&["User::r"])];
        let setting = configuration.clone().set("ConfigurationVariable", target);
        package("p").set("EnableConfig", "True").with(steps).with([setting])
    };
    let (mut project, _) = converted(package(r"\Package.Variables[User::r].Properties[Value]"));
    project.set_env("REGION", "north");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["north"]);
    converted(package(r"\Package\Keep.Properties[SqlStatementSource]")).1.exits(5).says("only a .dtsx lets it set");
}

#[test]
fn schema_prints_json() {
    let schema: serde_json::Value =
        serde_json::from_str(&Project::new().piton_plain("schema").succeeds().stdout).unwrap();
    assert!(schema["definitions"]["step"]["properties"]["flow"].is_object());
}

#[test]
fn nested_multicasts_give_their_branches_a_row_in_the_same_order() {
    let multicast = |name| component("Multicast", name).input([]).output("1", []).output("2", []);
    let command = |name, sql| component("OLEDBCommand", name).using("db").property("SqlCommand", sql).input([]);
    let components = [
        file_source("A", "a", &[("v", "wstr")]),
        multicast("Outer"),
        multicast("Inner"),
        command("Double", "UPDATE t SET n = n * 2"),
        command("Add", "UPDATE t SET n = n + 1"),
    ];
    let paths = [("A", "Outer"), ("Outer.1", "Inner"), ("Outer.2", "Double"), ("Inner.1", "Add")];
    let project = Project::new();
    project
        .write("p.dtsx", package("p").with([flat_file("a", "a.csv", &["v"]), data_flow("Load", components, &paths)]));
    project.write("a.csv", "v\na\n");
    project.db.execute("CREATE TABLE t AS SELECT 1 AS n");
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT n FROM t"), ["4"]);
}

#[test]
fn a_cycle_of_computed_variables_is_named_before_any_step_runs() {
    let project = Project::new();
    let package = |last: &str| {
        format!(
            "variables: {{a: {{expression: '@b + @c'}}, b: {{expression: '@c'}}, c: {{expression: {last}}}}}\n\
             steps: [{{name: First, mkdir: made}}, {{name: Use, mkdir: 'x{{{{ @a }}}}'}}]"
        )
    };
    project.write("p.yaml", package("'@a'"));
    let cycle = "User::a is computed from itself: it reads User::c, which reads User::a";
    project.piton_plain("check p.yaml").exits(5).says(cycle);
    project.piton_plain("run p.yaml").exits(5).says(cycle);
    assert!(!project.has("made"));
    project.write("p.yaml", package(r#"'"c"'"#));
    project.piton("run p.yaml").succeeds();
    assert!(project.has("xcc"));
}

#[test]
fn a_variable_whose_expression_is_only_itself_keeps_its_value() {
    let own = variable("v", 8, "saved").set("EvaluateAsExpression", "True").set("Expression", "@[User::v]");
    let project = Project::new();
    project.write("p.dtsx", package("p").with([own, sql("Keep", "CREATE TABLE t AS SELECT ?").bind(&["User::v"])]));
    project.run_in_both_forms("p.dtsx").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["saved"]);
}

#[test]
fn the_product_version_is_the_one_that_saved_the_package() {
    let keep = sql("Keep", "CREATE TABLE t AS SELECT ? AS version").bind(&["System::ProductVersion"]);
    let plain = package("p").with([keep]);
    let saved = plain.clone().set("LastModifiedProductVersion", "15.0.2000.5");
    for (package, version) in [(saved, "15.0.2000.5"), (plain, env!("CARGO_PKG_VERSION"))] {
        let project = Project::new();
        project.write("p.dtsx", package);
        project.run_in_both_forms("p.dtsx").succeeds();
        assert_eq!(project.db.lines("SELECT * FROM t"), [version]);
    }
}
