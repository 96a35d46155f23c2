//! The reader against a naive one, on arbitrary input.

use piton_model::{CsvLayout, FileFormat};
use proptest::prelude::*;

use crate::support::*;

/// A row's line, and its fields unless it is faulty.
type Expected = (u64, Option<Vec<Option<String>>>);

/// Reads three columns of CSV a character at a time. Also says whether the text ends inside quotes.
fn read_naively(text: &str, delimiter: char) -> (Vec<Expected>, bool) {
    let mut rows = Vec::new();
    let mut rest = text.chars().peekable();
    let mut line = 1;
    while rest.peek().is_some() {
        let (first_line, mut fields, mut is_faulty, mut has_quotes) = (line, Vec::new(), false, false);
        loop {
            let (mut field, is_quoted) = (String::new(), rest.next_if_eq(&'"').is_some());
            if is_quoted {
                loop {
                    match rest.next() {
                        None => return (rows, true),
                        Some('"') if rest.next_if_eq(&'"').is_none() => break,
                        Some(character) => field.push(character),
                    }
                }
            }
            line += field.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64;
            while let Some(character) = rest.next_if(|&next| next != delimiter && next != '\r' && next != '\n') {
                is_faulty |= is_quoted;
                field.push(character);
            }
            has_quotes |= is_quoted;
            fields.push((is_quoted || !field.is_empty()).then_some(field));
            if rest.next_if_eq(&delimiter).is_none() {
                break;
            }
        }
        if rest.next() == Some('\r') {
            rest.next_if_eq(&'\n');
        }
        line += 1;
        if has_quotes || fields.iter().any(Option::is_some) {
            rows.push((first_line, (!is_faulty && fields.len() == 3).then_some(fields)));
        }
    }
    (rows, false)
}

fn text() -> impl Strategy<Value = String> {
    let piece = prop::sample::select(
        &[",", ",", ",", "\"", "\"\"", ",\"", "\",", "\n", "\r\n", "\r", "a", "é", "a longer run.", "\n1,\"x\",3\n"][..],
    );
    prop::collection::vec(piece, 0..90).prop_map(|pieces| pieces.concat())
}

/// The empty one stands for CSV.
const LAYOUTS: &[&[&str]] = &[&[",", "\n"], &["\n"], &["|", ";,", "|\n"], &["2", "3"], &["2", "\n"], &[]];

proptest! {
    #![proptest_config(seeded(300))]

    /// A delimiter of two bytes takes the reader's general path, and a comma its fast one.
    #[test]
    fn csv_reads_as_the_naive_reader_does(text in text(), delimiter in prop::sample::select(&[',', '§'][..]), wide: bool) {
        let text = text.replace(',', &delimiter.to_string());
        let names = ["a", "b", "c"].map(String::from).to_vec();
        let layout = CsvLayout { names, delimiter: Some(delimiter.into()), ..CsvLayout::default() };
        let format = FileFormat { has_names: false, code_page: if wide { 1200 } else { 65001 }, ..csv_with(layout) };
        let table = read(if wide { utf16(&text) } else { text.clone().into_bytes() }, &format);
        let rows: Vec<_> = table.rows.into_iter().map(|row| (row.line, row.fault.is_none().then_some(row.values))).collect();
        prop_assert_eq!((rows, table.error.is_some()), read_naively(&text, delimiter));
    }

    #[test]
    fn both_paths_read_a_declared_layout_alike(text in text()) {
        let read_as = |delimiter: &str| {
            let table = read(text.replace(',', delimiter), &declared(&[delimiter, delimiter, "\r\n"]));
            let with_commas = |row: Row| format!("{} {:?} {}", row.line, row.values, row.fault.is_some()).replace(delimiter, ",");
            (table.rows.into_iter().map(with_commas).collect::<Vec<_>>(), table.error.is_some())
        };
        prop_assert_eq!(read_as(","), read_as("§"));
    }

    /// `read` compares several chunk sizes, and validates the arrays.
    #[test]
    fn any_bytes_read_the_same_at_any_chunk_size(
        bytes in prop::collection::vec(prop::sample::select(&b"ab,;|\"\"\n\r\x00\x81\xc3\xa9\xd8\xe2\xff0"[..]), 0..150),
        ends in prop::sample::select(LAYOUTS),
        code_page in prop::sample::select(&[65001, 1252, 1200, 932, 936][..]),
    ) {
        let format = if ends.is_empty() { csv() } else { declared(ends) };
        let table = read(&bytes, &FileFormat { code_page, ..format });
        prop_assert!(table.rows.is_sorted_by_key(|row| row.end.offset));
        prop_assert!(table.rows.iter().all(|row| row.end.offset <= bytes.len() as u64));
    }
}
