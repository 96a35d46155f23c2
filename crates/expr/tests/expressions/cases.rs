//! Runs the files in `cases/`, which hold three kinds of entry:
//!
//! ```text
//! 1 + 2 => DT_I4 3
//! LEN(«1») => refused: must be text
//! LEFT($a, $b) :: DT_WSTR | DT_I4 => DT_WSTR
//!     "abc" | 2 => "ab"
//!     "abc" | -1 => error: negative
//! ```
//!
//! `«»` mark the bytes that a refusal or an error points at. A table is run with its inputs as variables, as columns
//! in batches of several sizes, and as each mixture of the two. `cut VALUE` is a truncation.

use std::fs;

use piton_expr::{DataType, Expr, FaultKind, Value};

use crate::{Inputs, NAMES, evaluate, outcome, over_rows};

const BATCH_SIZES: [usize; 6] = [1, 2, 3, 64, 65, 1000];

#[test]
fn every_case_holds() {
    let (mut count, mut failures) = (0, Vec::new());
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/expressions/cases")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
        for entry in lines.chunk_by(|_, next| next.starts_with(' ')) {
            count += 1;
            failures.extend(check(entry[0], &entry[1..]).err().map(|why| format!("{}\n    {why}", entry[0])));
        }
    }
    assert!(count > 200, "only {count} entries were found");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn check(head: &str, rows: &[&str]) -> Result<(), String> {
    let (left, right) = head.rsplit_once(" => ").unwrap();
    if let Some((text, types)) = left.split_once(" :: ") {
        let types: Vec<DataType> = types.split(" | ").map(|name| name.parse().unwrap()).collect();
        return check_table(text, &types, right.parse().unwrap(), rows);
    }
    match right.split_once(' ').unwrap() {
        (stage @ ("refused:" | "error:"), words) => check_error(left, stage == "refused:", words),
        (data_type, expected) => check_table(left, &[], data_type.parse().unwrap(), &[&format!(" => {expected}")]),
    }
}

fn check_error(marked: &str, is_refused: bool, words: &str) -> Result<(), String> {
    let text = marked.replace(['«', '»'], "");
    let range = marked.find('«').unwrap()..marked.find('»').unwrap() - '«'.len_utf8();
    let refused = Expr::parse(&text).and_then(|expr| expr.bind(&Inputs::new(&[]))).is_err();
    match evaluate(&text, &[]) {
        Err(error) if refused == is_refused && error.range == range && error.message.contains(words) => Ok(()),
        other => Err(format!("got {other:?}; refused: {refused}; the marks are at {range:?}")),
    }
}

fn check_table(template: &str, types: &[DataType], to: DataType, lines: &[&str]) -> Result<(), String> {
    let read = |line: &&str| {
        let (inputs, expected) = line.rsplit_once(" => ").unwrap();
        let inputs = inputs.trim().split(" | ").zip(types).map(|(text, data_type)| value(text, *data_type));
        (inputs.collect(), expected.to_owned())
    };
    let rows: Vec<(Vec<Value>, String)> = lines.iter().map(read).collect();
    let spell = |variables: usize| {
        let input = |slot: usize| format!("{}{}", if variables >> slot & 1 == 1 { "@" } else { "" }, NAMES[slot]);
        (0..types.len())
            .fold(template.to_owned(), |text, slot| text.replace(&format!("${}", NAMES[slot]), &input(slot)))
    };
    let run = |text: &str, batch: &[&(Vec<Value>, String)]| {
        let inputs: Vec<&[Value]> = batch.iter().map(|row| &row.0[..]).collect();
        let computed = over_rows(text, &inputs).map_err(|error| error.message)?;
        match batch.iter().enumerate().find(|(at, row)| !agrees(outcome(&computed, *at), &row.1, to)) {
            Some((at, row)) => Err(format!("{text}: wanted {}, got {:?}", row.1, outcome(&computed, at))),
            None => Ok(()),
        }
    };
    for size in BATCH_SIZES {
        let repeated: Vec<_> = rows.iter().cycle().take(rows.len().next_multiple_of(size)).collect();
        repeated.chunks(size).try_for_each(|batch| run(&spell(0), batch))?;
    }
    for row in &rows {
        (0..1 << types.len()).try_for_each(|variables| run(&spell(variables), &[row; 3]))?;
        match evaluate(&spell(usize::MAX), &row.0) {
            Ok(single) if agrees((single.clone(), None), &row.1, to) => {}
            Err(_) if row.1.starts_with("cut ") || row.1.starts_with("error: ") => {}
            other => return Err(format!("as one value: wanted {}, got {other:?}", row.1)),
        }
    }
    Ok(())
}

fn agrees((got, fault): (Value, Option<(FaultKind, &str)>), expected: &str, to: DataType) -> bool {
    match (fault, expected.strip_prefix("error: "), expected.strip_prefix("cut ")) {
        (Some((FaultKind::Error, message)), Some(words), _) => message.contains(words) && got == Value::null(to),
        (Some((FaultKind::Truncation, _)), _, Some(kept)) => got == value(kept, to),
        (None, None, None) => got == value(expected, to),
        _ => false,
    }
}

/// Text is written as in JSON.
fn value(text: &str, data_type: DataType) -> Value {
    let read = |text: &str| Value::from_exact_text(text, data_type).unwrap();
    match text {
        "NULL" => Value::null(data_type),
        _ if data_type.is_text() => read(&serde_json::from_str::<String>(text).unwrap()),
        _ => read(text),
    }
}
