use piton_flat_file::{ROW_LIMIT_BYTES, Reader};
use piton_model::{CsvLayout, DateOrder, FileFormat};

use crate::support::*;

#[test]
fn quotes_and_nulls() {
    let text = "a,b\n1,\"x,\"\"y\"\"\r\nz\"\n,\"\"\n5\" disk,a rather long piece of text\n\"\"\"\",é\n";
    let table = read(text, &csv());
    assert_eq!(table.shown(), ["1/x,\"y\"\r\nz", "~/", "5\" disk/a rather long piece of text", "\"/é"]);
    assert_eq!(table.rows.iter().map(|row| row.line).collect::<Vec<_>>(), [2, 4, 5, 6]);
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let format = csv_with(typed_csv(&[("id", "int")]));
    let saved_as: [Vec<u8>; 18] = [
        "id, name\n1, \"Zoë\"\n2, Bo\n".into(),
        "id, name\n1,Zoë\n2,Bo\n".into(),
        "id,name\n1,Zoë\n2,Bo\n".into(),
        "id,name\r\n1,Zoë\r\n2,Bo".into(),
        "id,name\r1,Zoë\r2,Bo\r".into(),
        "id,name\r\n1,Zoë\n2,Bo\r\n\r\n\r\n".into(),
        "\u{feff}\"id\",\"name\"\n\"1\",\"Zoë\"\n\"2\",\"Bo\"\n".into(),
        "\n\nid,name\n\n1,Zoë\n  \n2,Bo\n".into(),
        "id;name\n1;Zoë\n2;Bo\n".into(),
        "id\tname\n1\tZoë\n2\tBo\n".into(),
        "id|name\n1|Zoë\n2|Bo\n".into(),
        "sep=;\r\nid;name\r\n1;Zoë\r\n2;Bo\r\n".into(),
        " ID , name \n1,Zoë\n2,Bo\n".into(),
        "id,name,,\n1,Zoë,,\n2,Bo\n,,,\n".into(),
        "\"id\",\"name\",\"\"\n1,Zoë,\"\"\n2,Bo,\n".into(),
        ";\nid;name\n;\n1;Zoë\n2;Bo\n;\n".into(),
        utf16("\u{feff}id\tname\r\n1\tZoë\r\n2\tBo\r\n"),
        "\u{feff}id,name\n1,Zoë\n2,Bo".encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for bytes in saved_as {
        let table = read(&bytes, &format);
        assert_eq!(table.shown(), ["1/Zoë", "2/Bo"], "{}", String::from_utf8_lossy(&bytes));
        assert_eq!(table.names, ["id", "name"]);
    }
}

#[test]
fn the_delimiter_is_never_guessed() {
    let text = "id;price, net\n1;2,5\n";
    assert_mentions(&read(text, &csv()).error.unwrap(), &["line 1", "',' or ';'", "`delimiter`"]);
    let format = csv_with(CsvLayout { delimiter: Some(";".into()), ..CsvLayout::default() });
    assert_eq!(read(text, &format).shown(), ["1/2,5"]);
    assert_eq!(read("id;\"price, net\"\n1;2,5\n", &csv()).names, ["id", "price, net"]);
    let format = csv_with(CsvLayout { delimiter: Some("§§".into()), ..CsvLayout::default() });
    assert_eq!(read("a§§b\n1§2§§\"§§\"\n§§\n", &format).shown(), ["1§2/§§"]);
}

#[test]
fn a_space_belongs_to_the_delimiter_only_where_the_file_is_typed_so() {
    let table = read("a, b\n1, \"x, y\"\n2,\"z, \"\n, \n3,   z\n4, \n", &csv());
    assert_eq!(table.shown(), ["1/x, y", "2/z, ", "3/z", "4/~"]);
    assert_eq!(read("a,b\n1, x\n", &csv()).shown(), ["1/ x"]);
}

#[test]
fn a_title_is_named_as_the_cause() {
    let typed = csv_with(typed_csv(&[("id", "int")]));
    let text = "Sales report\n\nid;name\n1;a\n";
    assert_mentions(&read(text, &typed).error.unwrap(), &["`id`", "`Sales report`", "`skip`"]);
    assert_mentions(&read(text, &csv()).error.unwrap(), &["`Sales report`", "`skip`"]);
    assert_mentions(read("Sales,,\nid,name,x\n", &csv()).fault(0), &["3 fields", "1 column", "`skip`"]);
    for rows_to_skip in [1, 2] {
        let table = read(text, &FileFormat { rows_to_skip, ..typed.clone() });
        assert_eq!((table.shown(), table.rows[0].line), (vec!["1/a".to_owned()], 4));
    }
}

#[test]
fn names() {
    assert_mentions(&read("id,Name,name \n", &csv()).error.unwrap(), &["two columns", "`id`, `Name`, `name`"]);
    assert_mentions(&read("\n", &csv()).error.unwrap(), &["is empty"]);
    assert_eq!(read(",a\n0,x\n", &csv()).names, ["column1", "a"]);
    assert!(read("a,b", &csv()).shown().is_empty());

    let named = csv_with(CsvLayout { names: vec!["x".into(), "y".into()], ..CsvLayout::default() });
    let table = read("1,5;2,5\n3;4\n", &FileFormat { has_names: false, ..named });
    assert_eq!((table.shown(), table.names), (vec!["1,5/2,5".into(), "3/4".into()], vec!["x".into(), "y".into()]));
    assert_eq!(read("1,2\n", &FileFormat { has_names: false, ..csv() }).names, ["column1", "column2"]);
}

#[test]
fn a_row_that_does_not_fit_is_a_fault_and_spares_the_others() {
    let table = read("a,b,c\n1,2\n1,Smith, J,\n\"5\" disk\",2,3\n1,2,3\n", &csv());
    assert_eq!(table.shown(), ["!", "!", "!", "1/2/3"]);
    assert_mentions(table.fault(0), &["2 fields", "3 columns"]);
    assert_mentions(table.fault(1), &["4 fields"]);
    assert_mentions(table.fault(2), &["field 1", "closing quote"]);
    assert!(table.rows[..3].iter().all(|row| row.values == [None, None, None]));
    assert_eq!(read("a,b,\n1,2,3\n", &csv()).shown(), ["!"]);
}

#[test]
fn empty_lines_of_one_column_are_nulls_except_the_last() {
    assert_eq!(read("a\r\n\r\n1\r\n\r\n\"\"\r\n\r\n\r\n", &csv()).shown(), ["~", "1", "~", ""]);
    let keeping = csv_with(CsvLayout { null: Some(String::new()), ..CsvLayout::default() });
    assert_eq!(read("a\n1\n\n", &keeping).shown(), ["1", "~"]);
    assert_eq!(read("a,b\n,\n\n", &keeping).shown(), ["~/~"]);
}

#[test]
fn types_and_their_settings() {
    let layout = typed_csv(&[("n", "decimal(9,2)"), ("d", "date"), ("t", "text(3)")]);
    let text = "n;d;t\n1,25;01/02/2024;NULL\n\"\";NULL;\"\"\n";
    assert_eq!(read(text, &csv_with(layout.clone())).shown(), ["!", "!"]);
    let layout =
        CsvLayout { decimal: Some(','), date_order: Some(DateOrder::DayFirst), null: Some("NULL".into()), ..layout };
    assert_eq!(read(text, &csv_with(layout)).shown(), ["1.25/2024-02-01/~", "~/~/"]);
}

#[test]
fn bytes_of_another_encoding_are_a_fault() {
    let bytes = b"a,b\n1,x\n2,Zo\xeb\n3,y\n";
    let table = read(bytes, &csv());
    assert_eq!(table.shown(), ["1/x", "!", "3/y"]);
    assert_mentions(table.fault(1), &["line 3", "UTF-8", "`encoding`"]);
    assert_eq!(read(bytes, &FileFormat { code_page: 1252, ..csv() }).shown(), ["1/x", "2/Zoë", "3/y"]);
    assert_mentions(&read(utf16("a,b\n1,2\n"), &csv()).error.unwrap(), &["`encoding`"]);
}

#[test]
fn an_unclosed_quote_is_refused_after_the_good_rows() {
    let table = read("a,b\n1,2\n\n3,\"x\n4,y\n", &csv());
    assert_eq!(table.rows.len(), 1);
    assert_mentions(&table.error.unwrap(), &["line 4", "not closed"]);
}

#[test]
fn an_endless_row_is_refused_at_the_limit() {
    for (start, cause) in [("3,\"", "not closed"), ("3,", "does not end")] {
        let file = file(format!("a,b\n1,2\n{start}"));
        file.as_file().set_len(4 * ROW_LIMIT_BYTES as u64).unwrap();
        let table = drain(Reader::open(file.path(), &csv()).unwrap(), None, true);
        assert_eq!(table.rows.len(), 1);
        assert_mentions(&table.error.unwrap(), &["line 3", cause, "64 MiB"]);
    }
}

#[test]
fn only_wanted_columns_are_converted() {
    let file = file("a,b\nnot a number,7\n");
    let mut reader = Reader::open(file.path(), &csv_with(typed_csv(&[("a", "int")]))).unwrap();
    let parser = reader.parser(&[(1, piton_expr::DataType::I4)], true).unwrap();
    let chunk = reader.next_chunk(None).unwrap().unwrap();
    let parsed = parser.parse(&chunk);
    assert!(parsed.row_faults.is_empty() && parsed.columns[0].faults.is_empty());
    assert_eq!(parsed.columns[0].column.value(0), 7.into());
    assert_eq!(chunk.raw_row(0), "not a number,7");
    assert!(reader.parser(&[(2, piton_expr::DataType::I4)], true).is_err());
}
