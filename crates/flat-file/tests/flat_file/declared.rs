use piton_expr::{DataType, FaultKind};
use piton_model::FileFormat;

use crate::support::*;

#[test]
fn each_column_has_its_own_delimiter() {
    let format = declared(&["<>", ";", "|\r\n"]);
    assert_eq!(
        read("a;<>b<>;c|d|\r\n\"<>\"\"\n\"<>;|\nx<>y;z|", &format).shown(),
        ["a;/b<>/c|d", "<>\"\n/~/~", "x/y/z"]
    );
    assert_eq!(read("a|b|\r\nc||\r\n", &declared(&["|", "|\r\n"])).shown(), ["a/b", "c/~"]);
    assert_eq!(read("a,b\nc~d,e~\r\n", &declared(&[",", "~"])).shown(), ["a/b\nc", "d/e"]);
    assert_eq!(read("a\nb\n\nd\n", &declared(&["\r\n", "\r\n"])).shown(), ["a/b", "~/d"]);
}

#[test]
fn any_line_end_ends_a_row() {
    for declared_end in ["\r\n", "\n", "\r"] {
        for text in ["1,a\r\n2,b\r\n\r\n", "1,a\n\n2,b", "\u{feff}1,a\r2,b\r", "1,a\n2,b\r\n"] {
            assert_eq!(read(text, &declared(&[",", declared_end])).shown(), ["1/a", "2/b"]);
        }
    }
}

#[test]
fn short_and_long_rows() {
    let mut format = declared(&[",", ",", "\r\n"]);
    assert_eq!(read_with("1,\r\n1,2,3,4\r\n,,\r\n", &format, false).shown(), ["1//~", "1/2/3,4", "//"]);
    layout_of(&mut format).rows_span_lines = true;
    assert_eq!(read("1,2\r\n3,4\r\n\r\n5,6,7\r\n8,9\r\n", &format).shown(), ["1/2\r\n3/4", "5/6/7", "!"]);
}

#[test]
fn an_unqualified_line_feed_in_a_windows_file_is_not_read_as_two_rows() {
    let table = read("1,a,x\r\n2,two\nlines,x\r\n3,b,two\nlines\r\n", &declared(&[",", ",", "\r\n"]));
    assert_eq!(table.shown(), ["1/a/x", "!", "!", "3/b/two", "!"]);
    assert_mentions(table.fault(1), &["line break"]);
}

#[test]
fn the_qualifier_applies_to_qualified_columns() {
    let mut format = FileFormat { qualifier: Some("~~".into()), ..declared(&[",", "\n"]) };
    layout_of(&mut format).columns[1].qualified = false;
    assert_eq!(read("~~a,~~~~b~~,~~c~~\n~x,y\n", &format).shown(), ["a,~~b/~~c~~", "~x/y"]);
    let format = FileFormat { qualifier: None, ..declared(&[",", "\n"]) };
    assert_eq!(read("\"a,b\"\n", &format).shown(), ["\"a/b\""]);
}

#[test]
fn headers_are_skipped_in_order() {
    let format = FileFormat { rows_to_skip: 2, has_names: true, data_rows_to_skip: 1, ..declared(&[",", "\r\n"]) };
    let table = read("\"title\n\nx,\"y\nz\"\nunits,kg\n1,2\n", &format);
    assert_eq!((table.shown(), table.rows[0].line, table.rows[0].end.rows), (vec!["1/2".to_owned()], 6, 1));
    assert!(read("", &format).shown().is_empty());
    assert_mentions(&read("\n\nx;y\n1;2\n", &format).error.unwrap(), &["line 3", "\",\"", "2 columns"]);
}

#[test]
fn fixed_width() {
    assert_eq!(read("aé 12b  34\r\n", &declared(&["3", "2"])).shown(), ["aé /12", "b  /34"]);
    assert_eq!(read("abc12de", &declared(&["3", "2"])).shown(), ["abc/12", "!"]);
    let with_line_end = declared(&["2", "4"]);
    assert_eq!(read("ab12\r\ncd34", &with_line_end).shown(), ["ab/12\r\n", "cd/34"]);
    assert_mentions(read("ab12\ncd34\n", &with_line_end).fault(0), &["line ends inside"]);
    let double_byte = FileFormat { code_page: 932, ..with_line_end };
    assert_mentions(&read("", &double_byte).error.unwrap(), &["double-byte"]);
}

#[test]
fn ragged_right() {
    let table = read("\"é 12rest, of it\nb  34\nc\n\n", &declared(&["3", "2", "\r\n"]));
    assert_eq!(table.shown(), ["\"é /12/rest, of it", "b  /34/", "c/~/~"]);
}

#[test]
fn empty_fields_are_zero_unless_nulls_are_retained() {
    let types = [
        DataType::I4,
        DataType::Numeric { precision: 5, scale: 2 },
        DataType::R8,
        DataType::Bool,
        DataType::DbDate,
        DataType::Date,
        DataType::DbTimestamp,
        DataType::DbTimestampOffset { scale: 0 },
        DataType::DbTime,
        DataType::FileTime,
        DataType::Guid,
        DataType::Image,
        DataType::STRING,
    ];
    for data_type in types {
        let mut format = declared(&[",", "\n"]);
        layout_of(&mut format).columns[0].data_type = data_type;
        assert_eq!(read_with(", \n\"\",x\n", &format, true).shown(), ["~/ ", "~/x"]);
        let row = read_with(",x\n", &format, false).rows.remove(0);
        assert!(row.fault.is_none() && row.values[0].is_some(), "{data_type}: {row:?}");
        if data_type == DataType::I4 || data_type == DataType::DbDate {
            assert!(matches!(row.values[0].as_deref(), Some("0" | "1899-12-30")));
        }
    }
}

#[test]
fn long_text_is_a_truncation() {
    let mut format = declared(&[",", "\n"]);
    layout_of(&mut format).columns[0].data_type = DataType::WStr { length: 3 };
    let rows = read("ééé,1\nabcd,2\n", &format).rows;
    assert_eq!(rows[0].fault, None);
    assert_eq!(rows[1].fault.as_ref().unwrap().kind, FaultKind::Truncation);
    assert_eq!(rows[1].values[0].as_deref(), Some("abc"));
}

#[test]
fn code_pages() {
    let in_code_page = |code_page| FileFormat { code_page, ..declared(&["|", "\r\n"]) };
    assert_eq!(read(b"\x80|\xe9\r\na|b", &in_code_page(1252)).shown(), ["€/é", "a/b"]);
    assert_eq!(read(b"\xdf|\xff\r\n", &in_code_page(1251)).shown(), ["Я/я"]);
    assert_eq!(read("\u{feff}é|x", &in_code_page(1252)).shown(), ["é/x"]);
    // The second byte of this character is the delimiter's.
    assert_eq!(read(b"\x83\x7c|x\r\ny|\x83\r\nz|z", &in_code_page(932)).shown(), ["ポ/x", "!", "z/z"]);
    let lone_surrogate = [utf16("😀|\u{a0a}\r\nb|"), vec![0, 0xd8], utf16("\r\nc|d")].concat();
    let table = read(&lone_surrogate, &in_code_page(1200));
    assert_eq!(table.shown(), ["😀/\u{a0a}", "!", "c/d"]);
    assert_eq!(table.rows.iter().map(|row| row.end.offset).collect::<Vec<_>>(), [8, 18, 28]);
    assert_mentions(&read("", &in_code_page(7)).error.unwrap(), &["code page 7"]);
}

#[test]
fn layouts_that_cannot_work_are_refused() {
    for ends in [&[][..], &["", "\n"], &["0", "\n"], &["\"", "\n"], &[",", "3"]] {
        assert!(read("a\n", &declared(ends)).error.is_some(), "{ends:?}");
    }
}
