//! Reads what comes before a file's data, and settles its columns.

use std::collections::HashMap;

use piton_expr::{DataType, Field};
use piton_model::{CsvLayout, DeclaredLayout, Diagnostic, FileFormat, FileLayout};

use crate::Chunk;
use crate::cells::{self, FieldCount};
use crate::cut::Cutter;
use crate::reader::Source;
use crate::syntax::{Delimiter, FieldEnd, Padding, Syntax, USUAL_DELIMITERS, is_line_end};

const TITLE_HELP: &str = "if a title comes before the names, set `skip` to the number of lines to pass over";

pub struct Header {
    pub fields: Vec<Field>,
    pub cutter: Cutter,
    pub field_count: FieldCount,
}

pub fn read(source: &mut Source, format: &FileFormat) -> Result<Header, Diagnostic> {
    let header = match &format.layout {
        FileLayout::Declared(layout) => read_declared(source, format, layout)?,
        FileLayout::Csv(layout) => read_csv(source, format, layout)?,
        FileLayout::Structured(_) => return Err(Diagnostic::new("it is not a flat file")),
    };
    source.skip_rows(&header.cutter, format.data_rows_to_skip)?;
    Ok(header)
}

fn read_declared(source: &mut Source, format: &FileFormat, layout: &DeclaredLayout) -> Result<Header, Diagnostic> {
    let cutter = Cutter::new(Syntax::declared(layout, format.qualifier.as_deref())?);
    let syntax = &cutter.syntax;
    let header_row_end = match (&layout.header_row_delimiter[..], &syntax.row_end) {
        ("", FieldEnd::Delimiter(delimiter)) => delimiter.clone(),
        ("", FieldEnd::Width(_)) => Delimiter::line_end(),
        (text, _) => Delimiter::new(text),
    };
    source.skip_lines(&header_row_end, format.rows_to_skip)?;

    // Names are not compared. But with the wrong delimiter, every row would be a short one and load as nulls.
    if format.has_names
        && let Some(names) = source.next_chunk(&cutter, 1)?
        && let Some(FieldEnd::Delimiter(delimiter)) = syntax.field_ends.first()
        && cells::count_fields(&names) == 1
    {
        let (columns, delimiter) = (layout.columns.len(), String::from_utf8_lossy(delimiter.bytes()));
        let message = format!("the row of names has no {delimiter:?}, but the connection declares {columns} columns");
        let help = "check the connection's column delimiter, code page and HeaderRowsToSkip against the file";
        return Err(source.at_line(names.line_of(0), Diagnostic::new(message).help(help)));
    }
    let fields = layout.columns.iter().map(|column| Field { name: column.name.clone(), data_type: column.data_type });
    Ok(Header { fields: fields.collect(), cutter, field_count: FieldCount::Any })
}

fn read_csv(source: &mut Source, format: &FileFormat, layout: &CsvLayout) -> Result<Header, Diagnostic> {
    let announced = match source.ahead(6)? {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter @ ..=0x7f, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    };
    source.skip_lines(&Delimiter::line_end(), format.rows_to_skip.max(announced.is_some().into()))?;
    let given = layout.delimiter.clone().or(announced.map(|delimiter| char::from(delimiter).to_string()));
    let delimiter = match &given {
        Some(delimiter) => delimiter.clone(),
        None => char::from(find_delimiter(source, format, layout)?).to_string(),
    };
    let mut syntax = Syntax::csv(&delimiter, format.qualifier.as_deref(), Padding::EmptyRows)?;
    if given.is_none() && format.has_names && is_followed_by_spaces(source, &delimiter, &syntax) {
        syntax.pass_over_spaces_after_delimiters();
    }

    let cutter = Cutter::new(syntax.clone());
    let first_row = if format.has_names { source.next_chunk(&cutter, 1)? } else { source.peek_row(&cutter)? };
    let line = first_row.as_ref().map_or(1, |row| row.line_of(0));
    let (names, padded_to) = match &first_row {
        _ if !layout.names.is_empty() => (layout.names.clone(), layout.names.len()),
        Some(row) if format.has_names => read_names(row, &syntax).map_err(|problem| source.at_line(line, problem))?,
        Some(row) => (vec![String::new(); cells::count_fields(row)], cells::count_fields(row)),
        None => {
            let message = format!("{} is empty: it has no row that names the columns", source.path.display());
            return Err(Diagnostic::new(message));
        }
    };
    let fields = typed_fields(names, layout).map_err(|problem| source.at_line(line, problem))?;

    // A lone name above rows of several fields is most likely a title.
    if given.is_none()
        && format.has_names
        && padded_to == 1
        && let Ok(Some(row)) = source.peek_row(&cutter)
        && let Some(&(delimiter, _)) = delimiters_in(row.row_text(0), &syntax.qualifier).first()
    {
        let (name, delimiter) = (&fields[0].name, char::from(delimiter));
        let message = format!("this row names one column, `{name}`, but the next has fields split by {delimiter:?}");
        let help = format!("{TITLE_HELP}; if the file does have one column, set `delimiter` to text that it lacks");
        return Err(source.at_line(line, Diagnostic::new(message).help(help)));
    }

    syntax.padding = match (padded_to, layout.null.as_deref()) {
        (1, Some("")) => Padding::None,
        (1, _) => Padding::LastEmptyLines,
        (_, Some("")) => Padding::EmptyLines,
        _ => Padding::EmptyRows,
    };
    Ok(Header { fields, cutter: Cutter::new(syntax), field_count: FieldCount::Exact { padded_to } })
}

/// The usual delimiter that the first row uses.
fn find_delimiter(source: &mut Source, format: &FileFormat, layout: &CsvLayout) -> Result<u8, Diagnostic> {
    let qualifier = format.qualifier.as_deref();
    // Where a row ends can depend on its delimiter, so each is tried on the row as that delimiter would cut it.
    let mut found = Vec::new();
    let mut line = 1;
    for delimiter in USUAL_DELIMITERS {
        let Ok(syntax) = Syntax::csv(&char::from(delimiter).to_string(), qualifier, Padding::EmptyRows) else {
            continue;
        };
        let cutter = Cutter::new(syntax);
        // An error that is not this delimiter's doing comes up again when the row is read.
        let Ok(Some(row)) = source.peek_row(&cutter) else { continue };
        let uses = delimiters_in(row.row_text(0), &cutter.syntax.qualifier);
        found.extend(uses.into_iter().filter(|&(used, _)| used == delimiter));
        line = row.line_of(0);
    }
    let fitting: Vec<_> = found.iter().filter(|(_, uses)| uses + 1 == layout.names.len()).collect();
    match (&found[..], &fitting[..]) {
        ([], _) => Ok(b','),
        ([(delimiter, _)], _) | (_, [(delimiter, _)]) => Ok(*delimiter),
        _ => {
            let shown: Vec<_> = found.iter().map(|&(delimiter, _)| format!("{:?}", char::from(delimiter))).collect();
            let message = format!("the delimiter could be {}", shown.join(" or "));
            let help = format!("set `delimiter` to the right one; {TITLE_HELP}");
            Err(source.at_line(line, Diagnostic::new(message).help(help)))
        }
    }
}

/// Whether the next row has a space after every delimiter, as in `id, name`.
fn is_followed_by_spaces(source: &mut Source, delimiter: &str, syntax: &Syntax) -> bool {
    let spaced = FieldEnd::Delimiter(Delimiter::new(&format!("{delimiter} ")));
    let row = source.peek_row(&Cutter::new(Syntax { field_ends: vec![spaced], ..syntax.clone() }));
    row.ok().flatten().is_some_and(|row| {
        let uses = delimiters_in(row.row_text(0), &syntax.qualifier);
        uses.contains(&(delimiter.as_bytes()[0], cells::count_fields(&row) - 1))
    })
}

/// Each usual delimiter that `row` has outside quotes, and how many times.
fn delimiters_in(row: &[u8], qualifier: &[u8]) -> Vec<(u8, usize)> {
    let mut counts = USUAL_DELIMITERS.map(|delimiter| (delimiter, 0));
    let (mut at, mut in_quotes, mut may_open) = (0, false, true);
    while let Some(&byte) = row.get(at) {
        if (in_quotes || may_open) && !qualifier.is_empty() && row[at..].starts_with(qualifier) {
            (at, in_quotes, may_open) = (at + qualifier.len(), !in_quotes, true);
            continue;
        }
        may_open = is_line_end(byte) || may_open && byte == b' ';
        if !in_quotes && let Some((_, count)) = counts.iter_mut().find(|(delimiter, _)| *delimiter == byte) {
            *count += 1;
            may_open = true;
        }
        at += 1;
    }
    counts.into_iter().filter(|&(_, count)| count > 0).collect()
}

/// The names, without the empty ones that spreadsheets leave at the end, and the number of fields with those.
fn read_names(row: &Chunk, syntax: &Syntax) -> Result<(Vec<String>, usize), Diagnostic> {
    if row.row_text(0).contains(&0) || str::from_utf8(row.row_text(0)).is_err() {
        let message = format!("the row of names is not {} text", row.window.encoding.name());
        let help = "check that this is a text file, and set `encoding` to its own, such as windows-1252 or utf-16";
        return Err(Diagnostic::new(message).help(help));
    }
    let padded_to = cells::count_fields(row);
    let cells = cells::split(row, syntax, padded_to, FieldCount::Any);
    if let Some(fault) = cells.faults.first() {
        return Err(Diagnostic::new(fault.message.clone()).help(TITLE_HELP));
    }
    let name_of = |&cell| String::from_utf8_lossy(cells.bytes(cell)).trim().to_owned();
    let mut names: Vec<_> = cells.cells.iter().map(name_of).collect();
    while names.len() > 1 && names.last().is_some_and(String::is_empty) {
        names.pop();
    }
    Ok((names, padded_to))
}

/// A name listed in `types` takes the spelling that it has there, which is the one that the package uses.
fn typed_fields(names: Vec<String>, layout: &CsvLayout) -> Result<Vec<Field>, Diagnostic> {
    let key = |name: &str| name.trim().to_lowercase();
    let field_of = |(index, name): (usize, String)| Field {
        name: if name.is_empty() { format!("column{}", index + 1) } else { name },
        data_type: DataType::STRING,
    };
    let mut fields: Vec<_> = names.into_iter().enumerate().map(field_of).collect();
    let refuse = |problem: String, fields: &[Field]| {
        Diagnostic::new(format!("{problem}; the names found are {}", list_names(fields))).help(TITLE_HELP)
    };

    let mut indexes = HashMap::new();
    for (index, field) in fields.iter().enumerate() {
        if indexes.insert(key(&field.name), index).is_some() {
            return Err(refuse(format!("two columns are named `{}`", field.name), &fields));
        }
    }
    for (name, data_type) in &layout.types {
        let Some(&index) = indexes.get(&key(name)) else {
            return Err(refuse(format!("`types` lists `{name}`, but no column has that name"), &fields));
        };
        fields[index] = Field { name: name.trim().to_owned(), data_type: *data_type };
    }
    Ok(fields)
}

fn list_names(fields: &[Field]) -> String {
    const SHOWN: usize = 50;
    let shown: Vec<_> = fields.iter().take(SHOWN).map(|field| format!("`{:.80}`", field.name)).collect();
    match fields.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
