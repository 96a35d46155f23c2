//! Excel, XML, Parquet and raw files in `read`, `lookup` and `write`.

use piton_model::{
    Disposition, ExcelPart, FileFormat, Location, RawTarget, Structure, StructuredLayout, Task, TextSource,
    WorkbookTask, XmlLayout,
};

use super::access::Fields;
use super::file_format;
use super::step::Place;
use super::tree::{Entry, Node};
use super::{choices, keys};
use crate::problems::Loaded;

/// Those that only these files have.
pub const READ_KEYS: &[&str] = &["sheet", "range", "rowset", "query", "rows", "keys", "optional", "locale_text"];
pub const WRITE_KEYS: &[&str] = &["sheet", "range", "rowset", "query", "headings", "existing"];

const VALUE_KEYS: &[&str] = &["columns", "types", "file_column", "dates", "decimal", "null", "locale_text", "locale"];

/// The keys that go with a kind of source, if it is one of these.
pub fn read_keys(kind: &str) -> Option<[&'static [&'static str]; 2]> {
    match kind {
        "excel" => Some([VALUE_KEYS, &["sheet", "range", "rowset", "query", "header", "skip", "skip_data"]]),
        "xml" | "xml_text" => Some([VALUE_KEYS, &["rows", "keys", "optional"]]),
        "parquet" | "raw" => Some([VALUE_KEYS, &[]]),
        _ => None,
    }
}

pub fn write_keys(kind: &str) -> Option<&'static [&'static str]> {
    match kind {
        "excel" => Some(&[
            "columns",
            "sheet",
            "range",
            "rowset",
            "query",
            "header",
            "headings",
            "append",
            "overwrite",
            "rejects",
        ]),
        "raw" => Some(&["columns", "append", "overwrite", "existing"]),
        "parquet" => Some(&["columns"]),
        _ => None,
    }
}

pub fn location(given: &Entry, place: &Place) -> Loaded<Location> {
    match given.name.as_str() {
        "xml_text" => given.value.text_setting().map(Location::Path),
        _ => place.connections.location(&given.value),
    }
}

/// `names` are the columns of a sheet that does not name them itself.
pub fn format(
    kind: &str,
    fields: Fields,
    names: Vec<String>,
    rejected: Disposition,
    place: &Place,
) -> Loaded<FileFormat> {
    let structure = match kind {
        "excel" => Structure::Excel { part: excel_part(fields)?, rejected },
        "parquet" => Structure::Parquet,
        "raw" => Structure::Raw(fields.read_or("existing", RawTarget::Any, |node| node.choice(choices::RAW_TARGETS))?),
        _ => Structure::Xml(XmlLayout {
            rows: fields.require("rows")?.name()?,
            is_inline: kind == "xml_text",
            keys: fields.read_or("keys", [], Node::name_pairs)?,
            optional: fields.read_or("optional", [], |node| node.each(Node::name))?,
        }),
    };
    for key in ["dates", "decimal"] {
        fields.at_most_one(&["locale_text", key])?;
    }
    let names = fields.read_or("headings", names, |node| node.each(Node::name))?;
    let (values, in_locale) = (file_format::csv(fields, names)?, fields.flag("locale_text", false)?);
    if let Some(node) = fields.get("locale").filter(|_| !in_locale) {
        return Err(node.problem("`locale` needs `locale_text: true`").into());
    }
    let locale = fields.read_or("locale", place.locale, Node::locale)?;
    Ok(FileFormat {
        has_names: fields.flag("header", true)?,
        rows_to_skip: fields.read_or("skip", 0u32, |node| node.number(0))?.into(),
        data_rows_to_skip: fields.read_or("skip_data", 0u32, |node| node.number(0))?.into(),
        ..FileFormat::of_structure(StructuredLayout { structure, values, in_locale }, locale)
    })
}

fn excel_part(fields: Fields) -> Loaded<ExcelPart> {
    fields.at_most_one(&["range", "rowset", "query"])?;
    Ok(match fields.at_most_one(&["sheet", "rowset", "query"])? {
        Some(given) if given.name == "rowset" => ExcelPart::Rowset(given.value.text_setting()?),
        Some(given) if given.name == "query" => ExcelPart::Query(given.value.sql_setting()?),
        _ => ExcelPart::Sheet {
            name: fields.read("sheet", Node::text_setting)?,
            range: fields.read("range", Node::text_setting)?,
        },
    })
}

pub fn workbook_task(node: &Node, place: &Place) -> Loaded<Task> {
    let fields = node.fields(&[keys::WORKBOOK])?;
    let given = fields.one(&["sql", "sql_file"])?;
    let statement = match given.name.as_str() {
        "sql" => TextSource::Text(given.value.sql_setting()?),
        _ => TextSource::File(place.connections.location(&given.value)?),
    };
    Ok(Task::Workbook(WorkbookTask { file: place.connections.location(fields.require("excel")?)?, statement }))
}
