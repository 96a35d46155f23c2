use piton_expr::{Column, DataType, Field, Locale, RowFault, Value};
use piton_flat_file::Writer;
use piton_model::{CsvLayout, FileFormat};
use proptest::prelude::*;

use crate::support::*;

fn column(data_type: DataType, texts: &[Option<&str>]) -> Column {
    let value = |text: &Option<&str>| {
        text.map_or(Value::null(data_type), |text| Value::parse(text, data_type, Locale::EN_US).unwrap())
    };
    Column::from_values(data_type, &texts.iter().map(value).collect::<Vec<_>>())
}

fn text(texts: &[Option<&str>]) -> Column {
    column(DataType::STRING, texts)
}

fn writer(format: &FileFormat, columns: &[Column], escape_qualifier: bool) -> Writer {
    let field = |(index, column): (usize, &Column)| Field { name: format!("c{index}"), data_type: column.data_type };
    Writer::new(format, &columns.iter().enumerate().map(field).collect::<Vec<_>>(), escape_qualifier).unwrap()
}

fn write(format: &FileFormat, columns: &[Column], escape_qualifier: bool) -> Result<Vec<u8>, (usize, RowFault)> {
    let writer = writer(format, columns, escape_qualifier);
    let mut out = writer.preamble("", true).unwrap();
    let preamble = out.clone();
    let written = writer.encode(columns, columns[0].len(), &mut out);
    assert!(written.is_ok() || out == preamble);
    written.map(|()| out)
}

fn written(format: &FileFormat, columns: &[Column]) -> String {
    String::from_utf8(write(format, columns, true).unwrap()).unwrap()
}

#[test]
fn csv_quotes_only_where_it_must() {
    let columns = [
        text(&[Some("plain"), Some(""), None, Some("a \"long\" one, with\nlines")]),
        column(DataType::Numeric { precision: 9, scale: 2 }, &[Some("1.5"), None, Some("-2"), Some("0")]),
        column(DataType::DbDate, &[Some("2024-02-01"), None, None, None]),
    ];
    let expected = "c0,c1,c2\nplain,1.50,2024-02-01\n\"\",,\n,-2.00,\n\"a \"\"long\"\" one, with\nlines\",0.00,\n";
    assert_eq!(written(&csv(), &columns), expected);
    let decimal_comma = csv_with(CsvLayout { decimal: Some(','), ..CsvLayout::default() });
    assert!(written(&decimal_comma, &columns).contains("plain,\"1,50\",2024"));
}

#[test]
fn csv_names_are_written_once_and_show_the_delimiter() {
    let fields = ["a;b", "c"].map(|name| Field { name: name.into(), data_type: DataType::STRING });
    let writer = Writer::new(&csv(), &fields, false).unwrap();
    assert_eq!(read(writer.preamble("", true).unwrap(), &csv()).names, ["a;b", "c"]);
    assert_eq!(writer.preamble("", false).unwrap(), b"");
}

#[test]
fn rows_are_appended_only_to_a_file_of_the_same_shape() {
    let writer = writer(&csv(), &[text(&[]), text(&[])], true);
    let check =
        |bytes: &[u8], header| writer.check_append(file(bytes).path(), header).map_err(|problem| problem.message);
    for (bytes, header) in [("", ""), ("\u{feff}C0,\"c1\"\r\n1,2", ""), ("Sales\nc0,c1\n", "Sales\n")] {
        assert_eq!(check(bytes.as_bytes(), header), Ok(()));
    }
    assert_mentions(&check(b"c1,c0\n", "").unwrap_err(), &["`c1,c0`", "`c0,c1`"]);
    assert_mentions(&check(b"c0;c1\n", "").unwrap_err(), &["`c0;c1`"]);
    assert_mentions(&check(&utf16("\u{feff}c0,c1\n"), "").unwrap_err(), &["UTF-16LE"]);
}

#[test]
fn a_row_of_nulls_needs_the_null_setting() {
    let columns = [text(&[Some("a"), None]), text(&[None, None])];
    let (_, fault) = write(&csv(), &columns, true).unwrap_err();
    assert_eq!(fault.row, 1);
    assert_mentions(&fault.message, &["`null`"]);
    let format = csv_with(CsvLayout { null: Some(String::new()), ..CsvLayout::default() });
    assert_eq!(written(&format, &columns), "c0,c1\na,\n,\n");
}

#[test]
fn declared_columns_are_written_as_ssis_writes_them() {
    let mut format = FileFormat { has_names: true, ..declared(&["<>", ",", "\r\n"]) };
    layout_of(&mut format).columns[1..].iter_mut().for_each(|column| column.qualified = false);
    layout_of(&mut format).columns[2].data_type = DataType::I4;
    let flags = column(DataType::Bool, &[Some("true"), Some("false")]);
    let columns = [text(&[Some("5\" disk"), None]), flags.clone(), flags];
    assert_eq!(written(&format, &columns), "\"c0\"<>c1,c2\r\n\"5\"\" disk\"<>True,-1\r\n\"\"<>False,0\r\n");
    assert!(write(&format, &columns, false).unwrap().ends_with(b"\"5\" disk\"<>True,-1\r\n\"\"<>False,0\r\n"));
    assert_eq!(writer(&format, &columns, false).preamble("top", false).unwrap(), b"top\"c0\"<>c1,c2\r\n");
}

#[test]
fn fixed_fields_are_padded_and_never_cut() {
    let format = FileFormat { has_names: true, ..declared(&["3", "1", "\r\n"]) };
    let columns = [text(&[Some("é"), None]), text(&[Some("1"), None]), text(&[Some("x"), None])];
    assert_eq!(written(&format, &columns), "c0 cc2\r\né  1x\r\n    \r\n");
    let columns = [text(&[None, None]), text(&[None, Some("12")]), text(&[None, None])];
    let (column, fault) = write(&format, &columns, false).unwrap_err();
    assert_eq!((column, fault.row), (1, 1));
    assert_mentions(&fault.message, &["`12`", "1 wide"]);
}

#[test]
fn encodings() {
    let columns = [text(&[Some("€"), Some("a")]), text(&[Some("b"), Some("Яд")])];
    let in_code_page = |code_page| write(&FileFormat { code_page, ..csv() }, &columns, true);
    assert_eq!(in_code_page(1200).unwrap(), utf16("\u{feff}c0,c1\n€,b\na,Яд\n"));
    assert_eq!(in_code_page(1251).unwrap(), b"c0,c1\n\x88,b\na,\xdf\xe4\n");
    let (column, fault) = in_code_page(1252).unwrap_err();
    assert_eq!((column, fault.row), (1, 1));
    assert_mentions(&fault.message, &["'Я'", "windows-1252"]);
}

#[test]
fn the_common_format_is_written_as_any_other_is() {
    let texts: Vec<_> =
        (0..70).flat_map(|len| ["a".repeat(len), "é".repeat(len) + ",", "a".repeat(len) + "\""]).collect();
    let kinds = [
        (DataType::STRING, texts.iter().map(String::as_str).collect()),
        (DataType::I8, vec!["0", "-7", "123456789", "-9223372036854775808"]),
        (DataType::Numeric { precision: 30, scale: 2 }, vec!["0", "-0.05", "1234567.89", "12345678901234567890123"]),
        (DataType::Cy, vec!["1.5", "-0.0001"]),
        (DataType::DbDate, vec!["0001-01-01", "2024-02-29"]),
        (DataType::R8, vec!["0.25"]),
    ];
    for width in [2, 6, 400] {
        let fill = |(index, (data_type, values)): (usize, &(DataType, Vec<&str>))| {
            let rows = (index..index + 250).map(|row| (row % 11 != index % 7).then(|| values[row % values.len()]));
            column(*data_type, &rows.collect::<Vec<_>>()).slice(3, 240)
        };
        let columns: Vec<_> = kinds.iter().cycle().take(width).enumerate().map(fill).collect();
        let with_null =
            |null: &str| written(&csv_with(CsvLayout { null: Some(null.into()), ..Default::default() }), &columns);
        assert_eq!(with_null(""), with_null("NULL").replace("NULL", ""));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn csv_reads_back_as_written(
        values in prop::collection::vec(prop::option::weighted(0.9, "[a,;|\"\r\n é]{0,3}|[a-z]{9,70}[,\"]?|NULL"), 3..40),
        width in 1..4usize,
        delimiter in prop::sample::select(&[None, Some(";"), Some("||"), Some("a,a")][..]),
        null in prop::sample::select(&[None, Some(""), Some("NULL")][..]),
    ) {
        let rows: Vec<_> = values.chunks_exact(width).collect();
        let columns: Vec<_> =
            (0..width).map(|index| text(&rows.iter().map(|row| row[index].as_deref()).collect::<Vec<_>>())).collect();
        let layout = CsvLayout { delimiter: delimiter.map(Into::into), null: null.map(Into::into), ..Default::default() };
        let format = csv_with(layout);
        match write(&format, &columns, true) {
            Ok(bytes) => prop_assert_eq!(read(bytes, &format).rows.into_iter().map(|row| row.values).collect::<Vec<_>>(), rows),
            Err((_, fault)) => prop_assert!(null.is_none() && rows[fault.row].iter().all(Option::is_none)),
        }
    }
}
