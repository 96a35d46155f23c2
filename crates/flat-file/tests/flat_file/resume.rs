use piton_flat_file::{Position, Reader, ResumeError};
use piton_model::FileFormat;

use crate::support::*;

fn resume(bytes: impl AsRef<[u8]>, format: &FileFormat, position: &Position) -> Result<Table, String> {
    let file = file(bytes);
    let mut reader = Reader::open(file.path(), format).unwrap();
    match reader.resume(position) {
        Ok(()) => Ok(drain(reader, None, true)),
        Err(ResumeError::Changed(how)) => Err(how),
        Err(ResumeError::Failed(problem)) => panic!("{problem}"),
    }
}

#[test]
fn resuming_after_any_row_gives_exactly_the_rest() {
    let text = "a,b\r\n1,\"x\r\ny\"\r\n\r\n2,é\r\nshort\n3,😀\r\n4,z";
    let files: [(Vec<u8>, FileFormat); 7] = [
        (text.into(), csv()),
        (utf16(&format!("\u{feff}{text}")), csv()),
        (text.into(), FileFormat { code_page: 1252, ..declared(&[",", "\r\n"]) }),
        (text.into(), declared(&["1", "\r\n"])),
        ("a\n\n\n1\n\n2\n\n".into(), csv()),
        ("aé1bb2cc3".into(), declared(&["2", "1"])),
        ("a|b|\r\nc|d|\r\ne|f|".into(), declared(&["|", "|\r\n"])),
    ];
    for (bytes, format) in files {
        let rows = read(&bytes, &format).rows;
        assert!(rows.len() >= 3);
        for (index, row) in rows.iter().enumerate() {
            assert_eq!(resume(&bytes, &format, &row.end).unwrap().rows, rows[index + 1..]);
        }
    }
}

#[test]
fn only_the_part_that_was_read_must_be_unchanged() {
    let position = &read("a,b\n1,2\n3,4\nbad\n", &csv()).rows[1].end;
    assert_eq!(resume("a,b\n1,2\n3,4\n5,6\n", &csv(), position).unwrap().shown(), ["5/6"]);
    assert!(resume("a,b\n1,2\n3,4", &csv(), position).unwrap().shown().is_empty());
    assert_mentions(&resume("a,b\n1,9\n3,4\n5,6\n", &csv(), position).unwrap_err(), &["line 3", "different"]);
    assert_mentions(&resume("b,a\n1,2\n3,4\n5,6\n", &csv(), position).unwrap_err(), &["different"]);
    assert_mentions(&resume("a,b\n1,2\n", &csv(), position).unwrap_err(), &["8 bytes", "11"]);
}

#[test]
fn a_last_row_that_has_grown_is_a_change() {
    let position = &read("a,b\n1,2", &csv()).rows[0].end;
    assert_mentions(&resume("a,b\n1,25\n", &csv(), position).unwrap_err(), &["line 2", "extended"]);
    assert_eq!(resume("a,b\n1,2\r\n3,4\r\n", &csv(), position).unwrap().shown(), ["3/4"]);
}

#[test]
fn the_hash_is_stable() {
    let position = &read("a,b\n1,2\n", &csv()).rows[0].end;
    let hash = format!("xxh3-128:{:032x}", xxhash_rust::xxh3::xxh3_128(b"a,b\n1,2"));
    assert_eq!(position, &Position { offset: 7, line: 2, rows: 1, hash });
}
