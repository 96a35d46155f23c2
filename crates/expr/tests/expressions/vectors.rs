//! The vectors from Microsoft's documentation, which are kept outside the repository.

use std::io::Write;

use piton_expr::{DataType, Datum, Locale, Value};

use crate::evaluate;

#[test]
fn documented_results() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/spec/expressions.tsv");
    let Ok(table) = std::fs::read_to_string(path) else {
        // The test runner hides what `eprintln!` writes.
        return writeln!(std::io::stderr(), "skipped: there is no {path}").unwrap();
    };
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    let failure = |row: &Vec<&str>| match evaluate(row[0], &[]) {
        Err(_) if row[1] == "ERROR" => None,
        Ok(value) if value.data_type.name() == row[2] && agrees(&value, row[1]) => None,
        other => Some(format!("{}: wanted {} {}, got {other:?}", row[0], row[2], row[1])),
    };
    let failures: Vec<String> = rows.iter().filter_map(failure).collect();
    assert!(rows.len() > 100 && failures.is_empty(), "{}", failures.join("\n"));
}

fn agrees(value: &Value, expected: &str) -> bool {
    match &value.datum {
        _ if expected == "NULL" => value.is_null(),
        Datum::Text(text) => serde_json::from_str::<String>(expected).is_ok_and(|expected| *text == expected),
        Datum::Float(float) => {
            let tolerance = if value.data_type == DataType::R4 { 1e-6 } else { 1e-12 };
            expected.parse::<f64>().is_ok_and(|expected| (float - expected).abs() <= tolerance * expected.abs())
        }
        _ => Value::parse(expected, value.data_type, Locale::EN_US).as_ref() == Ok(value),
    }
}
