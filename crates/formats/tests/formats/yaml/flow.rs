use serde_json::json;

use super::*;
use crate::support::*;

const BRANCHING: &str = "{read: {csv: a.csv, rejects: [{write: {csv: bad.csv}}]}},
  {filter: n > 0},
  {derive: {a: n + 1, b: a * 2}},
  {lookup: {table: t, key: {n: id}, add: [label], missing: [{count: misses}]}},
  {split: [{when: n > 9, then: [{write: {table: big}, name: big}]}]},
  {tee: [{write: {variable: rows}}]},
  {write: {table: small}}";

#[test]
fn branches_become_links() {
    let expected = [
        "read.Error -> write",
        "read.Main -> filter",
        "filter.Case(0) -> derive",
        "derive.Main -> derive 2",
        "derive 2.Main -> lookup",
        "lookup.NoMatch -> count",
        "lookup.Main -> split",
        "split.Case(0) -> big",
        "split.Main -> write 2",
        "split.Main -> write 3",
    ];
    assert_eq!(links(&load(&with_flow(BRANCHING))), expected);
}

#[test]
fn edits_elsewhere_change_no_component() {
    let before = with_flow(BRANCHING);
    let other = "steps: [{name: other, flow: [{read: {csv: b.csv}}, {write: {table: t}}]},\n  ";
    let after = format!("# a remark\n\nvariables: {{x: 1}}\n{}", before.replace("steps: [", other));
    assert_eq!(json!(step(&load(&after), "f").task()), json!(step(&load(&before), "f").task()));
    let edited = with_flow(&BRANCHING.replace("n > 0}", "n > 1},\n  {convert: {n: int}}"));
    let names =
        |text: &str| -> Vec<_> { first_flow(&load(text)).components.iter().map(|one| one.name.clone()).collect() };
    assert_eq!(names(&edited).into_iter().filter(|name| name != "convert").collect::<Vec<_>>(), names(&before));
    assert_eq!(
        names(&with_flow("{read: {csv: a}}, {count: a, name: count 2}, {count: b}, {count: c}"))[1..],
        ["count 2", "count", "count 2 2"]
    );
}

#[test]
fn components() {
    let csv = json!({"csv": {"delimiter": "\t", "types": [["n", "I8"]], "date_order": "DayFirst", "decimal": ",", "null": "NA"}});
    let declared =
        json!({"declared": {"columns": [{"end": {"width": 2}, "qualified": false}, {"end": {"delimiter": "\n"}}]}});
    for (item, expected) in [
        (
            "read: {csv: a, delimiter: tab, types: {n: int}, dates: day-first, decimal: ',', 'null': NA, encoding: windows-1252, skip: 2, quote: none}",
            json!({"file_source": {"format": {"code_page": 1252, "rows_to_skip": 2, "qualifier": null, "layout": csv}, "retain_nulls": true}}),
        ),
        (
            "read: {csv: a, header: false, columns: [x, y], file_column: f}",
            json!({"file_source": {"format": {"layout": {"csv": {"names": ["x", "y"]}}}, "file_name_column": {"name": "f"}}}),
        ),
        (
            r"read: {csv: a, layout: [{name: x, width: 2}, {name: y, delimiter: \n}]}",
            json!({"file_source": {"format": {"layout": declared}}}),
        ),
        (
            "read: {sql: q, params: [1], key: id, columns: {mine: theirs}}",
            json!({"table_source": {"query": {"sql": "q"}, "key": "id", "columns": [{"external": "theirs", "column": {"name": "mine"}}]}}),
        ),
        (
            "convert: {n: {from: text, type: int}}, rejects: ignore",
            json!({"convert": [{"from": {"name": "text"}, "column": {"data_type": "I8", "faults": {"error": "IgnoreFailure"}}}]}),
        ),
        (
            "derive: {n: {expression: x, type: bool}}, truncate: true",
            json!({"derive": [{"column": {"data_type": "Bool", "faults": {"error": "FailComponent", "truncation": "IgnoreFailure"}}}]}),
        ),
        (
            "lookup: {csv: b, key: id, missing: 'null', duplicates: first}",
            json!({"lookup": {"keys": [[{"name": "id"}, "id"]], "no_match": {"Error": "IgnoreFailure"}, "unique_keys": false}}),
        ),
        ("write: {table: t}", json!({"table_destination": {"commit": "timed", "keep_nulls": true, "columns": null}})),
        (
            "write: {table: t, commit: 50, columns: {there: here}}",
            json!({"table_destination": {"commit": {"rows": 50}, "columns": [[{"name": "here"}, "there"]]}}),
        ),
        (
            "write: {csv: b, append: true, preamble: top}",
            json!({"file_destination": {"overwrite": false, "header": "top"}}),
        ),
    ] {
        let start = if item.starts_with("read") { "" } else { "{read: {csv: a}}, " };
        let package = load(&with_flow(&format!("{start}{{{item}}}")));
        assert_has(&first_flow(&package).components.last().unwrap().kind, expected);
    }
}
