//! Union All, Merge, Sort, Merge Join, Aggregate, Pivot and Row Sampling in `.dtsx`.

use std::collections::BTreeSet;
use std::fs;

use crate::support::Project;
use crate::support::dtsx::{Xml, package, xml};
use crate::support::pipeline::{column, component, data_flow, file_source, flat_file, table_destination};

/// An input column, by the component that made it.
fn from(maker: &str, name: &str) -> Xml {
    xml("inputColumn").set("lineageId", lineage(maker, name))
}

fn lineage(maker: &str, name: &str) -> String {
    format!("{maker}.Outputs[Output].Columns[{name}]")
}

fn reference(maker: &str, name: &str) -> String {
    format!("#{{{}}}", lineage(maker, name))
}

fn input(name: &str, columns: impl IntoIterator<Item = Xml>) -> Xml {
    xml("input").set("name", name).with(columns)
}

/// Runs a flow over the sources `A` and `B`, and gives the rows of the tables `t` and `u`, which `T` and `U` fill.
#[track_caller]
fn run(middle: Xml, paths: &[(&str, &str)]) -> [Vec<String>; 2] {
    let project = Project::new();
    project.write("a.csv", "k,v,n\n3,c,10\n1,a,20\n2,b,30\n1,z,40\n");
    project.write("b.csv", "k,v,n\n2,B,0\n4,D,0\n");
    project.db.execute("CREATE TABLE t (k, v, w); CREATE TABLE u (k, v, w)");
    let has = |name: &str| paths.iter().any(|(start, end)| *start == name || *end == name);
    let names: &[&str] = if middle.to_string().contains(r#"name="w""#) { &["k", "v", "w"] } else { &["k", "v"] };
    let sources = [("A", "a"), ("B", "b")]
        .map(|(name, file)| (name, file_source(name, file, &[("k", "i4"), ("v", "wstr"), ("n", "i4")])));
    let destinations = [("T", "t"), ("U", "u")].map(|(name, table)| (name, table_destination(name, table, names)));
    let ends = sources.into_iter().chain(destinations).filter(|(name, _)| has(name)).map(|(_, end)| end);
    let files = ["a", "b"].map(|name| flat_file(name, &format!("{name}.csv"), &["k", "v", "n"]));
    project.write("p.dtsx", package("p").with(files).with([data_flow("Load", ends.chain([middle]), paths)]));
    project.run_in_both_forms("p.dtsx").succeeds();
    ["t", "u"].map(|table| project.db.lines(&format!("SELECT {} FROM {table} ORDER BY rowid", names.join(", "))))
}

fn union(class: &str, key: Xml) -> Xml {
    let map = |maker, name| from(maker, name).property("OutputColumnLineageID", reference("M", name));
    component(class, "M")
        .listed(input("1", [map("A", "k"), map("A", "v")]))
        .listed(input("Dangling", []))
        .listed(input("2", [map("B", "k")]))
        .output("Output", [key, column("v", "wstr")])
}

#[test]
fn union_all_and_merge() {
    let paths = [("B", "M.2"), ("A", "M.1"), ("M", "T")];
    assert_eq!(run(union("UnionAll", column("k", "i4")), &paths)[0], ["3|c", "1|a", "2|b", "1|z", "2|NULL", "4|NULL"]);
    let merged = run(union("Merge", column("k", "i4").set("sortKeyPosition", 1)), &paths);
    assert_eq!(merged[0], ["1|a", "1|z", "2|b", "2|NULL", "3|c", "4|NULL"]);
}

#[test]
fn sort() {
    let sort = |distinct: bool| {
        let key = |name, position: i32| from("A", name).property("NewSortKeyPosition", position);
        let columns = [("k", "i4"), ("v", "wstr")]
            .map(|(name, kind)| column(name, kind).property("SortColumnId", reference("A", name)));
        let sort = component("Sort", "M").property("EliminateDuplicates", distinct);
        run(sort.input([key("v", 0), key("k", -1)]).output("Output", columns), &[("A", "M"), ("M", "T")])
    };
    assert_eq!(sort(false)[0], ["3|c", "2|b", "1|a", "1|z"]);
    assert_eq!(sort(true)[0], ["3|c", "2|b", "1|a"]);
}

#[test]
fn merge_join_finds_every_match_though_an_input_is_not_in_its_declared_order() {
    let join = |kind: u8| {
        let side = |maker| input(maker, [from(maker, "v"), from(maker, "k").set("cachedSortKeyPosition", 1)]);
        let take = |name, kind, maker, from| column(name, kind).property("InputColumnID", reference(maker, from));
        let columns = [take("k", "i4", "A", "k"), take("w", "wstr", "B", "v"), take("v", "wstr", "A", "v")];
        let join = component("MergeJoin", "M").property("JoinType", kind).property("NumKeyColumns", 1);
        run(
            join.listed(side("A")).listed(side("B")).output("Output", columns),
            &[("B", "M.B"), ("A", "M.A"), ("M", "T")],
        )
    };
    let left = ["1|a|NULL", "1|z|NULL", "2|b|B", "3|c|NULL"];
    assert_eq!(join(2)[0], ["2|b|B"]);
    assert_eq!(join(1)[0], left);
    assert_eq!(join(0)[0], [&left[..], &["NULL|NULL|D"]].concat());
}

#[test]
fn an_aggregate_with_two_outputs() {
    let of = |name, kind, operation: u8| {
        column(name, kind).property("AggregationType", operation).property("AggregationColumnId", reference("A", "k"))
    };
    let aggregate = component("Aggregate", "M")
        .input([from("A", "k")])
        .output("Output", [of("k", "i4", 0), of("v", "ui8", 2)])
        .output("Whole", [of("k", "i8", 4), of("v", "r8", 5)]);
    let [mut groups, whole] = run(aggregate, &[("A", "M"), ("M", "T"), ("M.Whole", "U")]);
    groups.sort();
    assert_eq!(groups, ["1|2", "2|1", "3|1"]);
    assert_eq!(whole, ["7|1.75"]);
}

#[test]
fn a_pivot_begins_a_new_row_when_the_set_key_changes() {
    let usages = [("k", 1), ("v", 2), ("n", 3)].map(|(name, usage)| from("A", name).property("PivotUsage", usage));
    let source = |name, from| column(name, "i4").property("SourceColumn", reference("A", from));
    let value = |name, key: &str| source(name, "n").property("PivotKeyValue", key);
    let pivot = component("Pivot", "M")
        .property("PassThroughUnmatchedPivotKeyts", true)
        .input(usages)
        .output("Output", [source("k", "k"), value("v", "a"), value("w", "z"), value("x", "b")]);
    assert_eq!(run(pivot, &[("A", "M"), ("M", "T")])[0], ["1|20|NULL", "2|NULL|NULL", "1|NULL|40"]);
}

#[test]
fn row_sampling() {
    let output = |name: &str, selected: bool| {
        let columns = [("k", "i4"), ("v", "wstr")]
            .map(|(name, kind)| column(name, kind).property("InputColumnLineageId", reference("A", name)));
        xml("output").set("name", name).property("Selected", selected).with(columns)
    };
    let sample = component("RowSampling", "M").property("SamplingValue", 1).property("SamplingSeed", 3);
    let sample = sample.input([from("A", "k"), from("A", "v")]).listed(output("No", false)).listed(output("Yes", true));
    let [chosen, others] = run(sample, &[("A", "M"), ("M.Yes", "T"), ("M.No", "U")]);
    assert_eq!(chosen.len(), 1);
    assert_eq!(
        BTreeSet::from_iter(chosen.iter().chain(&others).map(String::as_str)),
        ["1|a", "1|z", "2|b", "3|c"].into()
    );
}

#[test]
fn a_real_aggregate_package_writes_the_files_that_ssis_wrote() {
    let Some(packages) = piton_testkit::shared_files("corpus/Ripa-Shah__SSIS-Package", "dtsx") else { return };
    let package = packages.iter().find(|path| path.ends_with("Aggregate-RemoveDuplicateRecords.dtsx")).unwrap();
    let (folder, project) = (package.parent().unwrap(), Project::new());
    let input = "CONDITIONAL SPLIT/indian_liver_patient.csv";
    project.write(input, fs::read_to_string(folder.join(input)).unwrap());
    project.write("Aggregate/GoodRecords.txt", "");
    project.piton(&format!(r"run '{}' --map-path 'C:\Users\user\Desktop\SQL\SSIS=.'", package.display())).succeeds();
    for (file, lines) in [("Aggregate/GoodRecords.txt", 557), ("Aggregate/DirtyRecords.txt", 13)] {
        // Aggregate keeps no order.
        let sorted = |text: String| {
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            lines.sort();
            lines
        };
        let written = sorted(project.read(file));
        assert!(written.len() >= lines);
        assert_eq!(written, sorted(fs::read_to_string(folder.join(file)).unwrap()));
    }
}
