//! The layout of a flat file.

use piton_expr::{DataType, Locale, TextStyle};
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct FileFormat {
    /// 65001 is UTF-8 and 1200 is UTF-16LE.
    pub code_page: u16,
    pub qualifier: Option<String>,
    /// Rows before the column names, or before the data if there are no names.
    pub rows_to_skip: u64,
    pub has_names: bool,
    pub data_rows_to_skip: u64,
    pub locale: Locale,
    pub layout: FileLayout,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileLayout {
    /// SSIS's way: columns bind by position, and the last one's delimiter ends the row.
    Declared(DeclaredLayout),
    /// YAML's way: the file's first row names the columns.
    Csv(CsvLayout),
    /// Not a flat file.
    Structured(Box<crate::StructuredLayout>),
}

#[derive(Clone, Debug, Serialize)]
pub struct DeclaredLayout {
    pub columns: Vec<FileColumn>,
    /// Ends each of the rows to skip.
    pub header_row_delimiter: String,
    /// `AlwaysCheckForRowDelimiters` is off: a short row takes its missing fields from the next line.
    pub rows_span_lines: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileColumn {
    pub name: String,
    pub data_type: DataType,
    pub end: ColumnEnd,
    pub qualified: bool,
    #[serde(skip_serializing_if = "Parsing::is_standard")]
    pub parsing: Parsing,
}

/// How text becomes a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Parsing {
    #[default]
    Standard,
    /// `FastParse`: integers and ISO 8601, whatever the locale.
    Fast,
    /// `UseBinaryFormat`: a file's bytes as they are.
    Binary,
}

impl Parsing {
    pub fn is_standard(&self) -> bool {
        *self == Parsing::Standard
    }

    pub fn suits(self, data_type: DataType) -> bool {
        match self {
            Parsing::Standard => true,
            Parsing::Fast => data_type.has_fast_parse(),
            Parsing::Binary => matches!(data_type, DataType::Bytes { .. }),
        }
    }
}

impl FileFormat {
    pub fn declared_columns(&self) -> &[FileColumn] {
        match &self.layout {
            FileLayout::Declared(layout) => &layout.columns,
            _ => &[],
        }
    }

    pub fn has_binary_columns(&self) -> bool {
        self.declared_columns().iter().any(|column| column.parsing == Parsing::Binary)
    }

    /// What keeps its binary columns from being read. Any byte may be data, so none can be a delimiter.
    pub fn binary_obstacle(&self) -> Option<&'static str> {
        if !self.has_binary_columns() {
            None
        } else if self.declared_columns().iter().any(|column| matches!(column.end, ColumnEnd::Delimiter(_))) {
            Some("a file that has delimiters")
        } else {
            let is_single_byte = piton_expr::encoding(self.code_page).is_some_and(|found| found.is_single_byte());
            (!is_single_byte).then_some("a file whose encoding is not a single-byte code page")
        }
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnEnd {
    Delimiter(String),
    Width(u32),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CsvLayout {
    /// When not given: in reading, the one that the names row uses; in writing, a comma.
    pub delimiter: Option<String>,
    /// The names, for a file that has no row of them.
    pub names: Vec<String>,
    /// Columns not listed are text.
    pub types: Vec<(String, DataType)>,
    /// How to read a date such as 01/02/2024, which is refused when this is not given.
    pub date_order: Option<DateOrder>,
    /// The decimal separator, where it is not a point.
    pub decimal: Option<char>,
    /// Text that means null, besides an unquoted empty field.
    pub null: Option<String>,
}

impl CsvLayout {
    pub fn text_style(&self) -> TextStyle {
        let day_first = self.date_order.map(|order| order == DateOrder::DayFirst);
        TextStyle { day_first, decimal: self.decimal, ..TextStyle::strict() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}
