//! How a flat file is laid out.

use piton_expr::{DataType, Locale};
use piton_model::{ColumnEnd, CsvLayout, DeclaredLayout, FileColumn, FileFormat, FileLayout, Parsing};

use super::access::Fields;
use super::tree::Node;
use super::{choices, keys};
use crate::problems::{Loaded, all};

pub const FORMAT_KEYS: &[&str] = &["encoding", "quote", "header", "delimiter", "decimal", "null", "layout", "locale"];
pub const READ_FORMAT_KEYS: &[&str] = &["types", "dates", "skip", "skip_data", "skip_delimiter", "rows_span_lines"];
pub const UTF_8: u16 = 65001;

/// `names` are the columns of a file that does not name them itself.
pub fn read(fields: Fields, names: Vec<String>, locale: Locale) -> Loaded<FileFormat> {
    let layout = match fields.get("layout") {
        Some(columns) => FileLayout::Declared(declared(columns, fields)?),
        None if let Some(node) = fields.get("locale") => return Err(node.problem("`locale` needs `layout`").into()),
        None => FileLayout::Csv(csv(fields, names)?),
    };
    let format = FileFormat {
        code_page: fields.read_or("encoding", UTF_8, code_page)?,
        qualifier: Some(fields.read_or("quote", "\"", Node::string)?)
            .filter(|quote| !quote.is_empty() && quote != "none"),
        rows_to_skip: fields.read_or("skip", 0u32, |node| node.number(0))?.into(),
        has_names: fields.flag("header", true)?,
        data_rows_to_skip: fields.read_or("skip_data", 0u32, |node| node.number(0))?.into(),
        locale: fields.read_or("locale", locale, Node::locale)?,
        layout,
    };
    match format.binary_obstacle() {
        Some(obstacle) => Err(fields.node.problem(format!("`parse: binary` cannot read {obstacle}")).into()),
        None => Ok(format),
    }
}

pub fn types(fields: Fields) -> Loaded<Vec<(String, DataType)>> {
    fields.read_or("types", [], |node| node.each_entry(|entry| Ok((entry.key.name()?, entry.value.data_type()?))))
}

pub fn csv(fields: Fields, names: Vec<String>) -> Loaded<CsvLayout> {
    for key in ["skip_delimiter", "rows_span_lines"] {
        fields.read(key, |node| Err::<(), _>(node.problem(format!("`{key}` needs `layout`")).into()))?;
    }
    Ok(CsvLayout {
        delimiter: fields.read("delimiter", delimiter)?,
        names,
        types: types(fields)?,
        date_order: fields.read("dates", |node| node.choice(choices::DATE_ORDERS))?,
        decimal: fields.read("decimal", |node| node.choice(choices::DECIMAL_SIGNS))?,
        null: fields.read("null", Node::string)?,
    })
}

fn declared(columns: &Node, fields: Fields) -> Loaded<DeclaredLayout> {
    for key in ["delimiter", "types", "dates", "decimal", "null"] {
        fields.at_most_one(&["layout", key])?;
    }
    if columns.items()?.is_empty() {
        return Err(columns.problem("list at least one column").into());
    }
    let columns = all(columns.items()?.iter().map(|column| {
        let fields = column.fields(&[keys::LAYOUT_COLUMN])?;
        let end = fields.one(&["delimiter", "width"])?;
        let data_type = fields.read_or("type", DataType::STRING, Node::data_type)?;
        Ok(FileColumn {
            name: fields.require("name")?.name()?,
            data_type,
            parsing: fields.read_or("parse", Parsing::Standard, |node| parsing(node, data_type))?,
            end: match end.name.as_str() {
                "width" => ColumnEnd::Width(end.value.number(1)?),
                _ => ColumnEnd::Delimiter(delimiter(&end.value)?),
            },
            qualified: fields.flag("quoted", end.name == "delimiter")?,
        })
    }))?;
    Ok(DeclaredLayout {
        columns,
        header_row_delimiter: fields.read_or("skip_delimiter", "\n", delimiter)?,
        rows_span_lines: fields.flag("rows_span_lines", false)?,
    })
}

fn parsing(node: &Node, data_type: DataType) -> Loaded<Parsing> {
    match node.choice(choices::PARSINGS)? {
        parsing if parsing.suits(data_type) => Ok(parsing),
        Parsing::Binary => Err(node.problem("`parse: binary` needs a type such as `DT_BYTES,4`").into()),
        _ => Err(node.problem(format!("`parse: fast` gives integers, dates and times, not {data_type}")).into()),
    }
}

pub fn delimiter(node: &Node) -> Loaded<String> {
    match node.text()? {
        "" => Err(node.problem("a delimiter cannot be empty").into()),
        "tab" | r"\t" => Ok("\t".to_owned()),
        r"\n" => Ok("\n".to_owned()),
        r"\r\n" => Ok("\r\n".to_owned()),
        text => Ok(text.to_owned()),
    }
}

pub fn code_page(node: &Node) -> Loaded<u16> {
    let label = node.text()?;
    let found = match (label.parse(), encoding_rs::Encoding::for_label(label.as_bytes())) {
        (Ok(number), _) => piton_expr::encoding(number).map(|_| number),
        (_, Some(named)) if named == encoding_rs::UTF_8 => Some(UTF_8),
        (_, Some(named)) => (1..=u16::MAX).find(|&number| piton_expr::encoding(number) == Some(named)),
        _ => None,
    };
    found.ok_or_else(|| {
        let problem = node.problem(format!("unknown encoding `{label}`"));
        problem.help("use a name such as utf-8, utf-16 or windows-1252, or a code page's number").into()
    })
}
