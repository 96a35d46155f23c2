use std::io::Write;

use piton_expr::{DataType, Locale, RowFault};
use piton_flat_file::{Position, Reader};
use piton_model::{ColumnEnd, CsvLayout, DeclaredLayout, Diagnostic, FileColumn, FileFormat, FileLayout};
use proptest::test_runner::{Config, RngSeed};
use tempfile::NamedTempFile;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

pub fn csv_with(layout: CsvLayout) -> FileFormat {
    FileFormat {
        code_page: 65001,
        qualifier: Some("\"".into()),
        rows_to_skip: 0,
        has_names: true,
        data_rows_to_skip: 0,
        locale: Locale::EN_US,
        layout: FileLayout::Csv(layout),
    }
}

pub fn csv() -> FileFormat {
    csv_with(CsvLayout::default())
}

pub fn typed_csv(types: &[(&str, &str)]) -> CsvLayout {
    let types = types.iter().map(|(name, data_type)| (name.to_string(), data_type.parse().unwrap())).collect();
    CsvLayout { types, ..CsvLayout::default() }
}

/// Text columns and no names. An end that is a number is a width.
pub fn declared(ends: &[&str]) -> FileFormat {
    let column = |(index, end): (usize, &&str)| FileColumn {
        parsing: Default::default(),
        name: format!("c{index}"),
        data_type: DataType::STRING,
        end: end.parse().map_or_else(|_| ColumnEnd::Delimiter(end.to_string()), ColumnEnd::Width),
        qualified: true,
    };
    let columns = ends.iter().enumerate().map(column).collect();
    let layout = DeclaredLayout { columns, header_row_delimiter: "\r\n".into(), rows_span_lines: false };
    FileFormat { has_names: false, layout: FileLayout::Declared(layout), ..csv() }
}

pub fn layout_of(format: &mut FileFormat) -> &mut DeclaredLayout {
    match &mut format.layout {
        FileLayout::Declared(layout) => layout,
        _ => panic!("not a declared layout"),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub line: u64,
    pub values: Vec<Option<String>>,
    /// The row's fault, or else the first of its columns'.
    pub fault: Option<RowFault>,
    pub end: Position,
}

#[derive(Debug, Default, PartialEq)]
pub struct Table {
    pub names: Vec<String>,
    pub rows: Vec<Row>,
    /// What stopped the reading, with its help.
    pub error: Option<String>,
}

impl Table {
    /// Each row as its values between slashes, with `~` for null; or as `!` if it has a fault.
    pub fn shown(&self) -> Vec<String> {
        assert_eq!(self.error, None);
        let show = |row: &Row| match row.fault {
            Some(_) => "!".to_owned(),
            None => row.values.iter().map(|value| value.as_deref().unwrap_or("~")).collect::<Vec<_>>().join("/"),
        };
        self.rows.iter().map(show).collect()
    }

    pub fn fault(&self, row: usize) -> &str {
        &self.rows[row].fault.as_ref().expect("a fault").message
    }
}

pub fn explain(problem: Diagnostic) -> String {
    format!("{}; {}", problem.message, problem.help.unwrap_or_default())
}

pub fn drain(mut reader: Reader, max_rows: Option<u64>, retain_nulls: bool) -> Table {
    let wanted: Vec<_> = reader.fields().iter().map(|field| field.data_type).enumerate().collect();
    let parser = reader.parser(&wanted, retain_nulls).unwrap();
    let names = reader.fields().iter().map(|field| field.name.clone()).collect();
    let mut table = Table { names, ..Table::default() };
    loop {
        let chunk = match reader.next_chunk(max_rows) {
            Ok(Some(chunk)) => chunk,
            Ok(None) => return table,
            Err(problem) => return Table { error: Some(explain(problem)), ..table },
        };
        assert!((1..=max_rows.unwrap_or(u64::MAX)).contains(&(chunk.rows() as u64)));
        assert_eq!(&chunk.position_after(chunk.rows()), chunk.end());
        let parsed = parser.parse(&chunk);
        parsed.columns.iter().for_each(|column| column.column.array.to_data().validate_full().unwrap());
        for row in 0..chunk.rows() {
            let mut faults = parsed.row_faults.iter().chain(parsed.columns.iter().flat_map(|column| &column.faults));
            table.rows.push(Row {
                line: chunk.line_of(row),
                values: parsed.columns.iter().map(|column| column.column.value(row)).map(text_of).collect(),
                fault: faults.find(|fault| fault.row == row).map(|fault| RowFault { row: 0, ..fault.clone() }),
                end: chunk.position_after(row + 1),
            });
        }
    }
}

pub fn text_of(value: piton_expr::Value) -> Option<String> {
    (!value.is_null()).then(|| value.to_string())
}

/// Reads the file in several ways, which must agree on every value, fault, line and position.
pub fn read_with(bytes: impl AsRef<[u8]>, format: &FileFormat, retain_nulls: bool) -> Table {
    let file = file(bytes);
    let read = |chunk_bytes, max_rows| match Reader::with_chunk_bytes(file.path(), format, chunk_bytes) {
        Ok(reader) => drain(reader, max_rows, retain_nulls),
        Err(problem) => Table { error: Some(explain(problem)), ..Table::default() },
    };
    let table = read(4096, None);
    for (chunk_bytes, max_rows) in [(1, None), (7, Some(2)), (70, None), (4096, Some(1))] {
        assert_eq!(read(chunk_bytes, max_rows), table, "in chunks of {chunk_bytes} bytes or {max_rows:?} rows");
    }
    table
}

pub fn read(bytes: impl AsRef<[u8]>, format: &FileFormat) -> Table {
    read_with(bytes, format, true)
}

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}
