//! Loops over listed items, a variable's collection and XML nodes.

use crate::resume::story::{MISHAPS, Mishap, SQLITE, Story, gate, nothing, yaml};
use crate::support::Project;
use crate::support::dtsx::{Xml, package, sequence, sql, variable, xml};

const ORDERS: &str = "<orders><order id='1'><name>ann</name><n>5</n></order>\
    <order id='2'><name>b&amp;b</name><n>6</n></order><order id='3'><name><![CDATA[<c>]]></name><n>7</n></order></orders>";

/// Notes the variables `a` and `b` of each item, and then passes the gate `At` + `b`.
fn each(class: &str, data: Xml, variables: &[&str]) -> Xml {
    let enumerator = xml("DTS:ForEachEnumerator").set("CreationName", class).child(xml("DTS:ObjectData").child(data));
    let mapping = |(index, name)| xml("DTS:ForEachVariableMapping").set("ValueIndex", index).set("VariableName", name);
    let note = sql("Note", "INSERT INTO t VALUES (? || ' ' || ?)").bind(&["a", "b"]);
    let each = sequence("Each").set("ExecutableType", "STOCK:FOREACHLOOP").child(enumerator);
    each.with(variables.iter().enumerate().map(mapping)).in_order([note, gate("At", "(DT_WSTR,9)@b").restart_point()])
}

fn around(steps: impl IntoIterator<Item = Xml>) -> Xml {
    package("P").with([variable("a", 8, "-"), variable("b", 3, 0), variable("list", 13, "")]).in_order(steps)
}

fn resumes(package: &Xml, prepare: impl Fn(&Project), expected: &[&str]) {
    for mishap in MISHAPS {
        let story = Story::dtsx(SQLITE, package, &prepare);
        story.stops("run", mishap, "At6");
        story.completes("resume --repeat-interrupted");
        assert_eq!(story.values("t"), expected);
    }
}

fn node_list(kind: &str, xpath: &str) -> Xml {
    let data = xml("FEENODELIST").set("EnumerationType", kind).set("OuterXPathString", xpath);
    data.set("OuterXPathSourceType", "DirectInput").set("SourceType", "FileConnection").set("SourceDocument", "orders")
}

#[test]
fn an_item_loop_maps_typed_columns_and_resumes() {
    let value = |code, value| xml("FEIEItemValue").set("Type", code).set("Value", value);
    let items = [("north", "5"), ("", "6"), ("007", "7")];
    let items = items.map(|(name, number)| xml("FEIEItem").children([value(8, name), value(3, number)]));
    let each = each("Microsoft.ForEachItemEnumerator", xml("FEIEItems").children(items), &["a", "b"]);
    resumes(&around([each]), nothing, &[" 6", "007 7", "north 5"]);
}

#[test]
fn a_variable_loop_takes_the_items_of_an_object_variable() {
    let fill = sql("Fill", "SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7").rows_into("list");
    let each = each("Microsoft.ForEachFromVarEnumerator", xml("FEEFVE").set("VariableName", "User::list"), &["b"]);
    resumes(&around([fill, each]), nothing, &["- 5", "- 6", "- 7"]);
}

#[test]
fn a_node_loop_maps_the_hits_of_its_inner_xpath_and_resumes() {
    let data = node_list("ElementCollection", "/orders/order").set("InnerElementType", "NodeText");
    let each = each("Microsoft.ForEachNodeListEnumerator", data.set("InnerXPathString", "*"), &["a", "b"]);
    let package = around([each]).connection("orders", "FILE", "orders.xml");
    resumes(&package, |project| project.write("orders.xml", ORDERS), &["<c> 7", "ann 5", "b&b 6"]);
}

#[test]
fn nodes_as_objects_are_refused_by_name() {
    let project = Project::new();
    let each = each("Microsoft.ForEachNodeListEnumerator", node_list("Navigator", "/*"), &["a"]);
    project.write("p.dtsx", around([each]).connection("orders", "FILE", "orders.xml"));
    let outcome = project.piton("run p.dtsx").says("NodeList Enumerator with items of the type Navigator");
    outcome.ran(&[]);
}

fn yaml_loop(foreach: &str) -> String {
    format!(
        r#"
variables: {{a: "", b: 0}}
steps:
  - name: Each
    foreach: {foreach}
    steps:
      - {{name: Note, sql: "INSERT INTO t VALUES (? || ' ' || ?)", params: ["@a", "@b"]}}
      - {{name: Gate, GATE({{{{ @b }}}})}}
"#
    )
}

#[test]
fn yaml_items_keep_their_spelling() {
    let story = Story::yaml(SQLITE, &yaml_loop("{items: [[007, 5], [1.10, 6], [no, 7]], as: [a, b]}"), nothing);
    story.stops("run", Mishap::Kill, "6");
    story.completes("run");
    assert_eq!(story.values("t"), ["007 5", "1.10 6", "no 7"]);
}

#[test]
fn a_resumed_node_loop_keeps_the_items_that_it_selected() {
    let text = yaml_loop("{nodes: '//order[n > 5]/@id', xml: {file: orders.xml}, as: b}");
    let story = Story::yaml(SQLITE, &text, |project| project.write("orders.xml", ORDERS));
    story.fails_at("2");
    story.write("orders.xml", "<orders/>");
    story.typed("resume").succeeds();
    assert_eq!(story.values("t"), [" 2", " 3"]);
}

#[test]
fn items_that_hold_passwords_are_not_recorded_and_still_resume() {
    let text = yaml_loop("{items: [['Server=a;Pwd=hunter1', 5], ['Server=b;Pwd=hunter2', 6]], as: [a, b]}");
    let story = Story::yaml(SQLITE, &text, nothing);
    story.stops("run", Mishap::Kill, "5");
    for file in story.state_files() {
        assert!(!std::fs::read_to_string(&file).unwrap().contains("hunter"), "{file:?}");
    }
    story.completes("run");
}

#[test]
fn documents_are_read_in_their_own_encoding_and_faults_are_named() {
    let project = Project::new();
    project.db.execute("CREATE TABLE t (v text)");
    project.write("gate", "");
    let run = |foreach: &str, document: &[u8]| {
        project.write("p.yaml", yaml(&yaml_loop(foreach)));
        std::fs::write(project.path("d.xml"), document).unwrap();
        project.piton("run p.yaml --fresh")
    };
    let names = "{nodes: /r/x, xml: {file: d.xml}, as: a}";
    run(names, b"<?xml version='1.0' encoding='windows-1252'?><r><x>caf\xE9</x></r>").succeeds();
    let wide = "\u{FEFF}<?xml version='1.0' encoding='utf-16'?><r><x>né</x></r>";
    run(names, &wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).succeeds();
    assert_eq!(project.db.lines("SELECT v FROM t"), ["café 0", "né 0"]);
    run(names, b"<r xmlns='urn:a'><x>1</x></r>").succeeds().says("local-name()");
    run(names, b"<r><x></r>").fails().says("d.xml as XML");
    run(names, b"<!DOCTYPE r [<!ENTITY e 'v'>]><r><x>&e;</x></r>").fails().says("d.xml as XML");
    run("{nodes: '/r[', xml: {file: d.xml}}", b"<r/>").fails().says("cannot select nodes by `/r[`");
    run("{nodes: /r/x, values: '*', xml: {file: d.xml}, as: [a, b]}", b"<r><x><a/><b>1</b></x><x><a/></x></r>")
        .fails()
        .says("finds 1 values in item 2, but the loop needs 2");
    run("{items: [[a, 1], [b]], as: a}", b"").says("this item has 1 values, but the first has 2");
    assert_eq!(project.db.count("t"), 2);
}
