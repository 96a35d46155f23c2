//! Unpivot, Copy Column, Audit, Character Map and Percentage Sampling.

use super::{in_both_forms, yaml};
use crate::support::Project;
use crate::support::dtsx::*;
use crate::support::pipeline::*;

/// `Read` takes `columns` from in.csv, and `transform`, which is called `T`, fills `written` in the table `t`.
fn around(transform: Xml, columns: &[(&str, &str)], written: &[&str]) -> Xml {
    let components = [file_source("Read", "in", columns), transform, table_destination("Write", "t", written)];
    let names: Vec<_> = columns.iter().map(|&(name, _)| name).collect();
    package("P")
        .with([flat_file("in", "in.csv", &names), data_flow("Load", components, &[("Read", "T"), ("T", "Write")])])
}

fn read_column(name: &str) -> String {
    format!("#{{Read.Outputs[Output].Columns[{name}]}}")
}

/// A project whose flow reads in.csv, does `items` and writes out.csv.
fn flow_of(input: &str, items: &str) -> Project {
    let project = Project::new();
    let flow = format!("[{{ read: {{ csv: in.csv }} }}, {items}, {{ write: {{ csv: out.csv }} }}]");
    project.write("p.yaml", yaml(&format!("variables: {{ share: 30 }}\nsteps: [{{ name: Load, flow: {flow} }}]")));
    project.write("in.csv", input);
    project
}

#[track_caller]
fn result_of(input: &str, items: &str) -> String {
    let project = flow_of(input, items);
    project.piton("run p.yaml").succeeds();
    project.read("out.csv")
}

#[test]
fn unpivot_gives_a_row_for_each_value() {
    let into = |name, column, key| {
        let destination = format!("#{{T.Outputs[Output].Columns[{column}]}}");
        incoming(name).property("DestinationColumn", destination).property("PivotKeyValue", key)
    };
    let unpivot =
        component("UnPivot", "T").input([into("id", "id", ""), into("jan", "sold", "1"), into("feb", "sold", "2")]);
    let columns = [column("id", "i4"), column("month", "i4").property("PivotKey", true), column("sold", "wstr")];
    let dtsx = around(
        unpivot.output("Output", columns),
        &[("id", "i4"), ("jan", "wstr"), ("feb", "wstr")],
        &["id", "month", "sold"],
    );
    let steps = "steps:\n- name: Load\n  flow:\n  - read: { csv: in.csv }
  - unpivot: { key: month, values: { sold: { 1: jan, 2: feb } }, types: { month: int } }\n  - write: { table: t }";
    for (project, file) in in_both_forms(dtsx, steps) {
        project.write("in.csv", "id,jan,feb\n7,a,b\n8,c,d\n");
        project.db.execute("CREATE TABLE t (id int, month int, sold text)");
        project.run_in_both_forms(file).succeeds();
        assert_eq!(project.db.lines("SELECT * FROM t"), ["7|1|a", "7|2|b", "8|1|c", "8|2|d"]);
    }
}

#[test]
fn unpivot_drops_a_key_only_if_all_its_values_are_null() {
    let input = "id,a,b,x\n1,,2,3\n2,,,\n3,4,,\n";
    let unpivot = |rest| format!("{{ unpivot: {{ key: k, values: {{ v: [a, b], w: {{ a: x }} }}, {rest} }} }}");
    assert_eq!(result_of(input, &unpivot("")), "id,k,v,w\n1,a,,3\n1,b,2,\n3,a,4,\n");
    assert_eq!(result_of(input, &unpivot("keep: [], nulls: keep")), "k,v,w\na,,3\nb,2,\na,,\nb,,\na,4,\nb,,\n");
    flow_of(input, &unpivot("types: { k: int }")).piton("run p.yaml").fails().says("a key does not fit `k`");
    flow_of("id,a,b,x\n1,1,1,1\n2,1,no,1\n", &unpivot("types: { v: int }")).piton("run p.yaml").fails().says("line 3");
    let rounded = format!("{{ convert: {{ a: 'decimal(3,1)' }} }}, {}", unpivot("types: { v: int, w: text }"));
    flow_of("id,a,b,x\n1,1,1,1\n2,1.5,1,1\n", &rounded).piton("run p.yaml").fails().says("line 3");
    let later = format!("{}, {{ convert: {{ v: int }} }}", unpivot(""));
    flow_of("id,a,b,x\n1,1,1,1\n2,1,no,1\n3,1,1,1\n", &later).piton("run p.yaml").fails().says("line 3");
    let mixed = format!("{{ convert: {{ a: int }} }}, {}", unpivot(""));
    flow_of(input, &mixed).piton("run p.yaml").fails().says("give `v` a type");
}

#[test]
fn copy_column_and_audit_add_columns() {
    let run = |transform, written: &[&str]| {
        let project = Project::new();
        project.write("p.dtsx", around(transform, &[("a", "wstr")], written));
        project.write("in.csv", "a\nx\n");
        project.db.execute(&format!("CREATE TABLE t ({} text)", written.join(" text, ")));
        project.piton("run p.dtsx").succeeds();
        project.db.lines("SELECT * FROM t").remove(0)
    };
    let copy = column("b", "wstr").property("copyColumnId", read_column("a"));
    assert_eq!(run(component("CopyMap", "T").input([]).output("Output", [copy]), &["a", "b"]), "x|x");

    let items = [("p", "wstr", 2), ("t", "wstr", 7), ("s", "date", 4), ("r", "guid", 0), ("i", "guid", 8)];
    let columns = items.map(|(name, kind, item)| column(name, kind).property("LineageItemSelected", item));
    let row = run(component("Lineage", "T").input([]).output("Output", columns), &items.map(|item| item.0));
    let id = guid("Load").to_lowercase();
    assert!(row.starts_with("P|Load|20") && row.to_lowercase().contains(id.trim_matches(['{', '}'])), "{row}");
}

#[test]
fn character_map_changes_a_column_or_adds_one() {
    let with_flags = |flags: u32| {
        let added = column("b", "wstr").property("InputColumnLineageId", read_column("a")).property("MapFlags", flags);
        let changed = incoming("a").set("usageType", "readWrite").property("MapFlags", 0x200);
        around(component("CharacterMap", "T").input([changed]).output("Output", [added]), &[("a", "wstr")], &["a", "b"])
    };
    let steps = "steps:\n- name: Load\n  flow:\n  - read: { csv: in.csv }
  - characters: { a: upper, b: { from: a, to: [full-width, katakana] } }\n  - write: { table: t }";
    for (project, file) in in_both_forms(with_flags(0xA0_0000), steps) {
        project.write("in.csv", "a\nßé aあ\n");
        project.db.execute("CREATE TABLE t (a text, b text)");
        project.run_in_both_forms(file).succeeds();
        assert_eq!(project.db.lines("SELECT * FROM t"), ["ßÉ Aあ|ßé\u{3000}ａア"]);
        project.write("p.dtsx", with_flags(0x200_0000));
        project.piton("run p.dtsx").exits(5).says("Character Map with Simplified Chinese");
    }
}

#[test]
fn each_character_mapping() {
    let cases = [
        ("lower", "ÀIΣ", "àiσ"),
        ("hiragana", "カタヽー", "かたゝー"),
        ("half-width", "Ａ１\u{3000}ガパヴー。ㄱ￥あ", "A1 ｶﾞﾊﾟｳﾞｰ｡ﾡ¥あ"),
        ("full-width", "A1 ｶﾞﾊﾟｱﾞｰ｡ﾡ¥", "Ａ１\u{3000}ガパア゛ー。ㄱ￥"),
        ("[hiragana, full-width]", "ｶﾞ", "が"),
        ("reverse-bytes", "a\u{6200}", "\u{6100}b"),
        ("[upper, linguistic]", "iı", "II"),
    ];
    for (mapping, text, mapped) in cases {
        let items = format!("{{ characters: {{ a: {mapping} }} }}");
        assert_eq!(result_of(&format!("a,b\n{text},1\n,2\n"), &items), format!("a,b\n{mapped},1\n,2\n"));
    }
    let turkish = flow_of("a\niı\n", "{ characters: { b: { from: a, to: [upper, linguistic] }, a: upper } }");
    turkish.edit("p.yaml", "name: Load,", "name: Load, locale: 1055,");
    turkish.piton("run p.yaml").succeeds();
    assert_eq!(turkish.read("out.csv"), "a,b\nII,İI\n");
    for (mapping, cause) in [
        ("reverse-bytes", "not Unicode"),
        ("[upper, lower]", "undo each other"),
        ("{ to: half-width, type: text(2) }", "line 2"),
    ] {
        flow_of("a\nØガ\n", &format!("{{ characters: {{ a: {mapping} }} }}")).piton("run p.yaml").fails().says(cause);
    }
}

fn numbers(rows: usize) -> String {
    (0..rows).fold("id\n".to_owned(), |text, id| text + &format!("{id}\n"))
}

#[test]
fn a_percentage_sample_divides_the_rows() {
    let output = |name, selected| xml("output").set("name", name).property("Selected", selected);
    let sample = component("PctSampling", "T").property("SamplingValue", 30).property("SamplingSeed", 7).input([]);
    let sample = sample.listed(output("Rest", false)).listed(output("Output", true));
    let written = [table_destination("Write", "t", &["id"]), table_destination("Other", "rest", &["id"])];
    let components = [file_source("Read", "in", &[("id", "i4")]), sample].into_iter().chain(written);
    let flow = data_flow("Load", components, &[("Read", "T"), ("T", "Write"), ("T.Rest", "Other")]);
    let steps = "steps:\n- name: Load\n  flow:\n  - read: { csv: in.csv }
  - { name: T, sample: { percent: 30, seed: 7, others: [{ write: { table: rest } }] } }\n  - write: { table: t }";
    let [from_dtsx, from_yaml] = in_both_forms(package("P").with([flat_file("in", "in.csv", &["id"]), flow]), steps)
        .map(|(project, file)| {
            project.write("in.csv", numbers(10_000));
            project.db.execute("CREATE TABLE t (id int); CREATE TABLE rest (id int)");
            project.run_in_both_forms(file).succeeds();
            assert_eq!(project.db.count("(SELECT id FROM t UNION SELECT id FROM rest)"), 10_000);
            assert_eq!(project.db.count("t") + project.db.count("rest"), 10_000);
            project.db.lines("SELECT id FROM t")
        });
    assert!((2800..3200).contains(&from_dtsx.len()), "{}", from_dtsx.len());
    assert_eq!(from_dtsx, from_yaml);
}

#[test]
fn samples_are_independent_and_keep_their_choice_in_a_resume() {
    let (input, half) = (numbers(4000), "{ sample: { percent: 50, seed: 1 } }");
    assert!((900..1100).contains(&result_of(&input, &format!("{half}, {half}")).lines().count()));
    let unseeded = "{ sample: { percent: '{{ @share }}' } }";
    assert_ne!(result_of(&input, unseeded), result_of(&input, unseeded));
    flow_of(&input, unseeded).piton("run p.yaml --set share=101").fails().says("101");

    // The emptied table is loaded again from the first row, and must fit what the other one kept.
    let items = "{ convert: { id: int } }, { sample: { percent: 50, others: [{ write: { table: rest } }] } }, { write: { table: t } }";
    let project = flow_of(&input.replace("\n3500\n", "\nx\n"), items);
    project.db.execute("CREATE TABLE t (id int); CREATE TABLE rest (id int)");
    project.piton("run p.yaml --commit-every 500").fails();
    assert!(project.db.count("rest") > 1000);
    project.db.execute("DELETE FROM t");
    project.write("in.csv", input);
    project.piton("resume p.yaml").succeeds();
    assert_eq!(project.db.count("(SELECT id FROM t UNION SELECT id FROM rest)"), 4000);
    assert_eq!(project.db.count("t") + project.db.count("rest"), 4000);
}

#[test]
fn each_pass_of_a_loop_takes_another_sample() {
    let project = Project::new();
    let flow = "[{ read: { csv: in.csv } }, { sample: { percent: 50 } }, { write: { csv: '{{ @pass }}.csv' } }]";
    let each =
        format!("{{ name: Each, foreach: {{ items: [a, b], as: pass }}, steps: [{{ name: Take, flow: {flow} }}] }}");
    project.write("p.yaml", format!("variables: {{ pass: '' }}\nsteps: [{each}]"));
    project.write("in.csv", numbers(200));
    project.piton("run p.yaml").succeeds();
    assert_ne!(project.read("a.csv"), project.read("b.csv"));
}
