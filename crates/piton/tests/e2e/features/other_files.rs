//! Raw, XML and Parquet files.

use super::excel::{flow, rows};
use crate::support::Project;
use crate::support::dtsx::{Xml, package, variable, xml};
use crate::support::pipeline::{column, component, data_flow, file_source, flat_file, incoming, table_destination};

/// Each type, with its least and greatest value or two that are awkward.
const EVERY_TYPE: &str = "DT_BOOL|false|true;DT_I1|-128|127;DT_I2|-32768|32767;DT_I4|-2147483648|2147483647;\
    DT_I8|-9223372036854775808|9223372036854775807;DT_UI1|0|255;DT_UI2|0|65535;DT_UI4|0|4294967295;\
    DT_UI8|0|18446744073709551615;DT_R4|0.1|3.4e38;DT_R8|0.30000000000000004|1e300;DT_CY|-0.0001|922337203685477.5807;\
    DT_DECIMAL,2|0.01|792281625142643375935439503.35;DT_NUMERIC,38,2|-0.01|999999999999999999999999999999999999.99;\
    DT_STR,20,1252|é|longer than twelve;DT_WSTR,9|𝄞| a ;DT_TEXT,1252|a|b;DT_NTEXT|a|b;DT_BYTES,2|00|FFFE;DT_IMAGE|00|FF;\
    DT_GUID|00112233-4455-6677-8899-aabbccddeeff|ffffffff-0000-0000-0000-000000000001;\
    DT_DATE|0100-01-01|9999-12-31 23:59:59;DT_DBDATE|0001-01-01|9999-12-31;DT_DBTIME|00:00:00|23:59:59;\
    DT_DBTIME2,7|00:00:00.0000001|23:59:59.9999999;DT_DBTIMESTAMP|0001-01-01|9999-12-31 23:59:59.997;\
    DT_DBTIMESTAMP2,7|1969-12-31 23:59:59.9999999|2200-01-01;DT_DBTIMESTAMP2,7|0001-01-01|9999-12-31 23:59:59.9999999;\
    DT_DBTIMESTAMPOFFSET,7|2024-01-01 00:00:00.0000001 -09:30|2024-01-01 00:00:00 +14:00;\
    DT_DBTIMESTAMPOFFSET,3|1900-01-01 00:00:00 +00:00|2024-01-01 00:00:00.001 +00:00;DT_FILETIME|1601-01-01|2024-01-01";

#[test]
fn every_type_comes_back_from_each_format() {
    let (project, columns) =
        (Project::new(), Vec::from_iter(EVERY_TYPE.split(';').map(|column| Vec::from_iter(column.split('|')))));
    let line = |cell: &dyn Fn(usize, &[&str]) -> String| {
        Vec::from_iter(columns.iter().enumerate().map(|(index, column)| cell(index, column))).join(",")
    };
    let types = line(&|index, column| format!("c{index}: '{}'", column[0]));
    let nulls = line(&|index, _| if index == 0 { "true".into() } else { String::new() });
    let lines = [
        line(&|index, _| format!("c{index}")),
        line(&|_, column| column[1].into()),
        nulls,
        line(&|_, column| column[2].into()),
    ];
    project.write("in.csv", lines.join("\n"));
    let source = format!("csv: in.csv, types: {{ {types} }}");
    let expected = rows(&project, &source);
    let writes = "{ write: { raw: a.raw } }, { write: { parquet: a.parquet } }, { write: { excel: a.xlsx } }";
    flow(&project, &format!("{{ read: {{ {source} }} }}, {writes}")).succeeds();
    assert_eq!(rows(&project, &format!("excel: a.xlsx, types: {{ {types} }}")), expected);
    // An append needs the very same types.
    flow(&project, "{ read: { parquet: a.parquet } }, { write: { raw: a.raw, append: true } }").succeeds();
    assert_eq!(rows(&project, "raw: a.raw"), format!("{expected}{}", expected.split_once('\n').unwrap().1));
}

#[test]
fn a_file_of_another_kind_or_cut_short_is_named() {
    let project = Project::new();
    project.write("in.csv", "id\n1\n");
    let read = |source| flow(&project, &format!("{{ read: {{ {source} }} }}, {{ write: {{ csv: out.csv }} }}")).fails();
    read("raw: in.csv").says("the raw format of SSIS");
    read("parquet: in.csv").says("not a whole Parquet file");
    read("xml: in.csv, rows: id").says("not XML");
    flow(&project, "{ read: { csv: in.csv } }, { write: { raw: a.raw } }").succeeds();
    let bytes = std::fs::read(project.path("a.raw")).unwrap();
    std::fs::write(project.path("a.raw"), &bytes[..bytes.len() - 1]).unwrap();
    read("raw: a.raw").says("cut short");
}

#[test]
fn each_write_option_of_a_raw_destination_is_kept_to() {
    let project = Project::new();
    project.write("in.csv", "id\n1\n");
    project.db.execute("CREATE TABLE t (id integer)");
    let run = |option: u8, kind| {
        let write = component("RawDestination", "Write").property("FileName", "a.raw").property("WriteOption", option);
        let read = component("RawSource", "Read").property("AccessMode", 1).property("FileNameVariable", "User::file");
        let flows = [
            data_flow(
                "Save",
                [file_source("Read", "in", &[("id", kind)]), write.input([incoming("id")])],
                &[("Read", "Write")],
            ),
            data_flow(
                "Load",
                [read.output("Output", [column("id", "i4")]), table_destination("Write", "t", &["id"])],
                &[("Read", "Write")],
            ),
        ];
        project.write(
            "p.dtsx",
            package("P").with([flat_file("in", "in.csv", &["id"]), variable("file", 8, "a.raw")]).in_order(flows),
        );
        project.piton("run p.dtsx")
    };
    assert_eq!([1, 2, 2, 3, 2, 0].map(|option| run(option, "i4").succeeds().rows_read("Load")), [1, 2, 3, 1, 2, 1]);
    run(1, "i4").fails().says("already exists");
    for option in [2, 3] {
        run(option, "i8").fails().says("has the columns id DT_I4");
    }
}

const ORDERS: &str = r#"<?xml version="1.0"?>
<s:shop xmlns:s="urn:shop" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <order no="7"><line><n>1</n></line><line><n>x</n></line><to><town>A &amp; B&#33;</town></to></order>
  <order no="8"><to><town><![CDATA[<C>]]></town></to><line><n xsi:nil="true"/></line></order>
</s:shop>"#;

#[test]
fn xml_elements_are_rows_with_keys_that_join_them() {
    let project = Project::new();
    project.write("in.xml", ORDERS);
    let orders = "rows: order, keys: { key: order }, columns: [key, 'no', to/town]";
    assert_eq!(rows(&project, &format!("xml: in.xml, {orders}")), "key,no,to/town\n2,7,A & B!\n9,8,<C>\n");
    assert_eq!(rows(&project, "xml: in.xml, rows: line, keys: { of: order }"), "of,n\n2,1\n2,x\n9,\n");
    let refused = |source| {
        flow(&project, &format!("{{ read: {{ xml: in.xml, {source} }} }}, {{ write: {{ csv: out.csv }} }}")).fails()
    };
    refused("rows: order").says("line 3, column `line/n`").says("several values");
    refused("rows: Order").says("no element `Order`");
    refused("rows: line, columns: [m]").says("no column `m`");

    std::fs::write(project.path("in.xml"), b"<?xml version='1.0' encoding='ISO-8859-1'?><a><b>\xe9</b></a>").unwrap();
    assert_eq!(rows(&project, "xml: in.xml, rows: b"), "text\né\n");
    project.write("in.xml", "<a><b><c>x</c></b><b><c>so <i>very</i> big</c></b></a>");
    refused("rows: b").says("column `c`").says("has others inside it");
    project.write("in.xml", "<a><b><c/></b><b><c><i>1</i></c></b></a>");
    assert_eq!(rows(&project, "xml: in.xml, rows: b"), "c,c/i\n\"\",\n,1\n");
    refused("rows: b, columns: [c]").says("has others inside it");
    project.write("in.xml", "<a><b>1</c></a>");
    refused("rows: b").says("</c>");
    project.write("in.xml", "<a><b>1</b>");
    refused("rows: b").says("ends inside `a`");
    project.write("in.xml", r#"<!DOCTYPE a [<!ENTITY e SYSTEM "seen.csv">]><a><b>&e;</b></a>"#);
    refused("rows: b").says("&e;");
}

#[test]
fn an_xml_source_fills_each_of_its_outputs() {
    let output = |name: &str, rowset, columns: Vec<Xml>| {
        xml("output").set("name", name).property("RowsetID", rowset).with(columns)
    };
    for (mode, value) in [(1, "in.xml"), (2, &ORDERS.replace("<![CDATA[<C>]]>", ""))] {
        let project = Project::new();
        project.write("in.xml", ORDERS);
        project.db.execute("CREATE TABLE o (no integer, order_Id integer); CREATE TABLE l (n integer, order_Id integer); CREATE TABLE bad (n text)");
        let n = column("n", "i4").set("errorRowDisposition", "RedirectRow");
        let read = component("XmlSourceAdapter", "Read")
            .property("AccessMode", mode)
            .property("XMLDataVariable", "User::xml")
            .with([
                output("line", "line", vec![n, column("order_Id", "ui8")]),
                output("Error", "line", vec![column("n", "nText")]).set("isErrorOut", true),
                output("order", "{http://example.com/shop}order", vec![column("no", "i4"), column("order_Id", "ui8")]),
            ]);
        let tables = [
            table_destination("O", "o", &["no", "order_Id"]),
            table_destination("L", "l", &["n", "order_Id"]),
            table_destination("Bad", "bad", &["n"]),
        ];
        let load = data_flow(
            "Load",
            tables.into_iter().chain([read]),
            &[("Read.order", "O"), ("Read.line", "L"), ("Read.Error", "Bad")],
        );
        project.write("p.dtsx", package("P").with([variable("xml", 8, value)]).in_order([load]));
        project.run_in_both_forms("p.dtsx").succeeds();
        assert_eq!(
            project.db.lines("SELECT no, coalesce(n, 0) FROM o JOIN l USING (order_Id) ORDER BY 1"),
            ["7|1", "8|0"]
        );
        assert_eq!(project.db.lines("SELECT * FROM bad"), ["x"]);
    }
}

#[test]
fn a_misnamed_xml_element_is_no_empty_result() {
    let project = Project::new();
    project.write("in.xml", r#"<shop><day/><s:order xmlns:s="s" id="1"><note>a</note></s:order></shop>"#);
    for (source, cause) in [
        ("rows: ordre, columns: [id, note]", "no element `ordre`"),
        ("rows: shop/order, columns: [id]", "as in `order`"),
        ("rows: 's:order', columns: [id]", "as in `order`"),
        ("rows: order, keys: { of: store }", "inside an element `store`"),
        ("rows: order, keys: { of: store }, columns: [of]", "inside an element `store`"),
    ] {
        let items = format!("{{ read: {{ xml: in.xml, {source} }} }}, {{ write: {{ csv: out.csv }} }}");
        flow(&project, &items).fails().says(cause);
    }
    assert_eq!(rows(&project, "xml: in.xml, rows: refund, columns: [id, amount]"), "id,amount\n");
    assert_eq!(rows(&project, "xml: in.xml, rows: order, columns: [id, Note], optional: [Note]"), "id,Note\n1,a\n");
}

#[test]
fn xml_past_a_limit_is_refused() {
    let project = Project::new();
    let nested = |levels: usize| format!("{}<b>1</b>{}", "<a>".repeat(levels - 1), "</a>".repeat(levels - 1));
    let wide = |columns| format!("<b>{}</b>", String::from_iter((0..columns).map(|n| format!("<c{n}>1</c{n}>"))));
    for (document, lines) in [(nested(256), 2), (wide(4096), 2)] {
        project.write("in.xml", document);
        assert_eq!(rows(&project, "xml: in.xml, rows: b").lines().count(), lines);
    }
    let half = "x".repeat(33 << 20);
    for (document, cause) in [
        (nested(257), "more than 256 deep"),
        (wide(4097), "over 4096 columns"),
        (format!("<b>{half}{half}</b>"), "longer than 64 MiB"),
        (format!("<b><c>{half}</c><d>{half}</d></b>"), "a row is larger than 64 MiB"),
    ] {
        project.write("in.xml", document);
        flow(&project, "{ read: { xml: in.xml, rows: b } }, { write: { csv: out.csv } }").fails().says(cause);
    }
}
