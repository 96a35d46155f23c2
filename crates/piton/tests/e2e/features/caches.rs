//! Caches, in memory and in files, and what a resume finds in them.

use super::in_both_forms;
use crate::support::Project;
use crate::support::dtsx::*;
use crate::support::pipeline::*;

fn cache(file: &str) -> Xml {
    connection("names", "CACHE", file).data(|data| {
        let key = xml("DTS:CacheColumn").set("DataType", 3).set("IndexPosition", 1).set("ObjectName", "key");
        data.set("UseFile", !file.is_empty()).listed(key)
    })
}

fn fill() -> [Xml; 2] {
    let columns = [("code", "key"), ("word", "name")].map(|(from, to)| incoming(from).property("CacheColumnName", to));
    let components = [
        file_source("Read", "reference", &[("code", "i4"), ("word", "wstr")]),
        component("Cache", "Keep").using("names").property("TreatDuplicateKeysAsError", false).input(columns),
    ];
    [flat_file("reference", "reference.csv", &["code", "word"]), data_flow("Fill", components, &[("Read", "Keep")])]
}

fn look_up() -> [Xml; 2] {
    let lookup = component("Lookup", "Find").using("names").property("ConnectionType", 1).property("SqlCommand", "");
    let lookup = lookup.input([incoming("id").property("JoinToReferenceColumn", "key")]);
    let lookup = lookup.output("Output", [column("name", "wstr").property("CopyFromReferenceColumn", "name")]);
    let components =
        [file_source("Read", "in", &[("id", "i4")]), lookup, table_destination("Write", "t", &["id", "name"])];
    [flat_file("in", "in.csv", &["id"]), data_flow("Use", components, &[("Read", "Find"), ("Find", "Write")])]
}

fn prepare(project: &Project, input: &str) {
    project.write("reference.csv", "code,word\n1,one\n2,two\n1,again\n");
    project.write("in.csv", input);
    project.db.execute("CREATE TABLE t (id int, name text)");
}

#[track_caller]
fn assert_loaded(project: &Project) {
    assert_eq!(project.db.lines("SELECT * FROM t"), ["2|two", "1|one"]);
}

#[test]
fn a_resume_finds_the_cache_as_it_was_filled() {
    for (file, place) in [("", "variable: names"), ("names.caw", "raw: names.caw")] {
        let ([reference, fill], [input, look_up]) = (fill(), look_up());
        let dtsx = package("P").with([cache(file), reference, input]).in_order([fill, look_up]);
        let steps = format!(
            "variables: {{ names: {{ type: object }} }}
steps:
- name: Fill
  flow:
  - read: {{ csv: reference.csv, types: {{ code: int }} }}
  - write: {{ {place}, columns: {{ key: code, name: word }} }}
- name: Use
  flow:
  - read: {{ csv: in.csv, types: {{ id: int }} }}
  - lookup: {{ {place}, key: {{ id: key }}, add: [name], duplicates: first }}
  - write: {{ table: t }}"
        );
        for (project, package) in in_both_forms(dtsx, &steps) {
            prepare(&project, "id\n2\nx\n");
            project.piton(&format!("run {package}")).fails();
            project.write("reference.csv", "code,word\n");
            project.write("in.csv", "id\n2\n1\n");
            project.piton(&format!("resume {package}")).succeeds().restored(&["Fill"]).says("repeat an earlier key");
            assert_loaded(&project);
            assert_eq!(project.has("names.caw"), !file.is_empty());
        }
    }
}

#[test]
fn a_cache_that_piton_has_not_filled_is_an_error() {
    for (file, cause) in [("", "no flow has filled the cache `names`"), ("names.caw", "piton did not write it")] {
        let project = Project::new();
        prepare(&project, "id\n2\n");
        project.write("names.caw", "\u{1}\0\0\0 as another program wrote it");
        project.write("p.dtsx", package("P").with([cache(file)]).with(look_up()));
        project.piton("run p.dtsx").fails().says(cause);
    }
}

#[test]
fn a_project_s_cache_is_shared_with_child_packages() {
    let call = |name: &str| {
        let data = xml("ExecutePackageTask").child(xml("UseProjectReference").text("True"));
        task(
            "Microsoft.ExecutePackageTask",
            &format!("Call {name}"),
            data.child(xml("PackageName").text(format!("{name}.dtsx"))),
        )
    };
    let project = Project::new();
    prepare(&project, "id\n2\nx\n");
    let shared = cache("").to_string().replacen(
        "<DTS:ConnectionManager",
        r#"<DTS:ConnectionManager xmlns:DTS="www.microsoft.com/SqlServer/Dts""#,
        1,
    );
    project.write("names.conmgr", shared.trim());
    project.write("fill.dtsx", package("Filler").with(fill()));
    project.write("use.dtsx", package("User").with(look_up()));
    project.write("p.dtsx", package("P").in_order([call("fill"), call("use")]));
    project.piton("run p.dtsx").fails().says("line 3");
    project.write("reference.csv", "code,word\n");
    project.write("in.csv", "id\n2\n1\n");
    project.piton("resume p.dtsx").succeeds();
    assert_loaded(&project);

    for name in ["fill", "p"] {
        let yaml = project.piton_plain(&format!("convert {name}.dtsx")).succeeds().stdout;
        project.write(&format!("{name}.yaml"), yaml.replace("fill.dtsx", "fill.yaml"));
    }
    project.write("reference.csv", "code,word\n1,converted\n2,converted\n");
    project.piton("run p.yaml").succeeds();
    assert_eq!(project.db.lines("SELECT id FROM t WHERE name = 'converted'"), ["2", "1"]);

    // A package's own connection is its own, whatever its name.
    project.remove("names.conmgr");
    project.write("use.dtsx", package("User").with([cache("")]).with(look_up()));
    let [reference, fill] = fill();
    project.write("p.dtsx", package("P").with([cache(""), reference]).in_order([fill, call("use")]));
    project.piton("run p.dtsx").fails().says("no flow has filled");
}

#[test]
fn a_secret_in_a_cache_is_never_saved_and_is_produced_again() {
    let project = Project::new();
    prepare(&project, "id\n2\n");
    let steps = "parameters: { token: { value: '', sensitive: true } }
variables: { names: { type: object } }
steps:
- name: Fill
  repeatable: true
  flow:
  - read: { csv: reference.csv }
  - derive: { name: '@token' }
  - write: { variable: names }
  - write: { csv: copy.csv, columns: [code] }
- { name: Peek, run: [sh, -c, 'cat $(find \"$PITON_STATE_DIR\" -type f) > saved; test -e go'] }
- name: Use
  flow:
  - read: { csv: in.csv }
  - lookup: { variable: names, key: { id: code }, add: [name], duplicates: first }
  - write: { table: t }";
    project.write("p.yaml", super::yaml(steps));
    project.piton("run p.yaml --set token=swordfish").fails();
    assert!(project.read("saved").contains("copy.csv") && !project.read("saved").contains("swordfish"));
    project.write("go", "");
    project.piton("resume p.yaml --set token=swordfish").succeeds();
    assert_eq!(project.db.lines("SELECT * FROM t"), ["2|swordfish"]);
}
