//! The layout that a Flat File connection declares.

use piton_expr::{DataType, Locale};
use piton_model::{ColumnEnd, DeclaredLayout, FileColumn, FileFormat, FileLayout, Parsing};

use super::properties::Properties;
use super::xml::{Element, Property};
use crate::problems::{Loaded, all};

pub const UTF_16: u16 = 1200;
pub const WESTERN: u16 = 1252;
/// Stands for a locale that the connection leaves to the step that uses it.
pub const INHERITED: Locale = Locale(u32::MAX);

pub fn read(data: Element, properties: &Properties) -> Loaded<FileFormat> {
    let escaped = |names| properties.filled(names).map(|found| unescape(&found.value));
    let code_page = Some(properties.number("CodePage", 0)?).filter(|&page| page != 0).unwrap_or(WESTERN);
    let format = properties.choice("Format", &["Delimited", "FixedWidth", "RaggedRight"])?;
    let row_delimiter = escaped("RowDelimiter");
    if format == "FixedWidth" && row_delimiter.is_some() {
        properties.refuse_with("fixed widths and a RowDelimiter");
    }
    let elements: Vec<_> = data.list("FlatFileColumn").collect();
    properties.needs(elements.first(), "columns");
    let columns = all(elements.iter().enumerate().map(|(index, &element)| {
        let row_end = row_delimiter.as_deref().unwrap_or("\r\n");
        let is_last = index + 1 == elements.len();
        let is_fixed = format == "FixedWidth" || format == "RaggedRight" && !is_last;
        column(element, code_page, is_fixed, is_last.then_some(row_end))
    }))?;
    Ok(FileFormat {
        code_page: if properties.fixed("Unicode", false)? { UTF_16 } else { code_page },
        qualifier: escaped("TextQualifier").filter(|qualifier| qualifier != "<none>"),
        rows_to_skip: properties.number("HeaderRowsToSkip", 0)?,
        has_names: properties.fixed("ColumnNamesInFirstDataRow", false)?,
        data_rows_to_skip: properties.number("DataRowsToSkip", 0)?,
        locale: properties.parsed("LocaleID", INHERITED, |found| locale(found, INHERITED))?,
        layout: FileLayout::Declared(DeclaredLayout {
            columns,
            header_row_delimiter: escaped("HeaderRowDelimiter").unwrap_or_else(|| "\r\n".to_owned()),
            // The check came with 2012.
            rows_span_lines: !properties.fixed("AlwaysCheckForRowDelimiters", !data.is_before_2012())?,
        }),
    })
}

/// SSIS writes -1 or 0 for the locale of the parent.
pub fn locale(written: &Property, inherited: Locale) -> Loaded<Locale> {
    Ok(if matches!(written.parse::<i64>()?, -1 | 0) { inherited } else { Locale(written.number()?) })
}

/// `row_end` is given for the last column.
fn column(element: Element, code_page: u16, is_fixed: bool, row_end: Option<&str>) -> Loaded<FileColumn> {
    let name = element.require("ObjectName")?.value.into_owned();
    let width: u32 = element.number("ColumnWidth")?;
    let is_fixed = element.text("ColumnType").map_or(is_fixed, |kind| kind.eq_ignore_ascii_case("FixedWidth"));
    let delimiter = element.get("ColumnDelimiter").map(|found| unescape(&found.value));
    let end = match (delimiter.filter(|delimiter| !delimiter.is_empty()), row_end) {
        (Some(delimiter), _) if !is_fixed || width == 0 => ColumnEnd::Delimiter(delimiter),
        (_, row_end) if width > 0 && (is_fixed || row_end.is_none()) => ColumnEnd::Width(width),
        (_, Some(row_end)) => ColumnEnd::Delimiter(row_end.to_owned()),
        _ => return Err(element.problem(format!("the column `{name}` has neither a delimiter nor a width")).into()),
    };
    let data_type = match element.filled("DataType") {
        None => DataType::STRING,
        Some(code) => {
            let (precision, scale) = (element.number("DataPrecision")?, element.number("DataScale")?);
            DataType::from_oledb_number(code.number()?, element.number("MaximumWidth")?, precision, scale, code_page)
                .ok_or_else(|| code.expected("the number of a type that fits the column's precision and scale"))?
        }
    };
    Ok(FileColumn {
        name,
        data_type,
        end,
        qualified: element.read("TextQualified", false)?,
        parsing: Parsing::Standard,
    })
}

/// Reads `_x000D_` as the UTF-16 unit that it stands for, and the designer's `{CR}` likewise.
pub fn unescape(mut text: &str) -> String {
    const NAMED: [(&str, u16); 3] = [("{CR}", 13), ("{LF}", 10), ("{t}", 9)];
    let mut units = Vec::new();
    while let Some(next) = text.chars().next() {
        let hex = text.strip_prefix("_x").and_then(|rest| rest.get(..5)?.strip_suffix('_'));
        let numbered = hex.and_then(|hex| Some((7, u16::from_str_radix(hex, 16).ok()?)));
        let named = || NAMED.iter().find(|(name, _)| text.starts_with(name)).map(|&(name, unit)| (name.len(), unit));
        let length = match numbered.or_else(named) {
            Some((length, unit)) => {
                units.push(unit);
                length
            }
            None => {
                units.extend_from_slice(next.encode_utf16(&mut [0; 2]));
                next.len_utf8()
            }
        };
        text = &text[length..];
    }
    String::from_utf16_lossy(&units)
}
