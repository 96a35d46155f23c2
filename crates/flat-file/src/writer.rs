//! Turns columns into the bytes of a file.

mod csv;
mod declared;
mod slots;

use std::path::Path;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use encoding_rs::{Encoding, UTF_8};
use piton_expr::{Column, FaultKind, Field, RowFault, TextStyle};
use piton_model::{CsvLayout, Diagnostic, FileFormat, FileLayout};

use self::csv::CsvWriter;
use self::declared::DeclaredWriter;
use crate::syntax::{SHORT_FIELD, find_qualifier, text_style};
use crate::{Reader, code_page};

/// The index of a column, and what is wrong with one of its values.
type Refusal = (usize, RowFault);

pub struct Writer {
    layout: Layout,
    encoding: &'static Encoding,
    style: TextStyle,
    format: FileFormat,
}

enum Layout {
    Csv(CsvWriter),
    Declared(DeclaredWriter),
}

impl Writer {
    /// A declared layout needs one of `fields` for each of its columns. `escape_qualifier` applies only to such a
    /// layout: CSV always doubles a quote.
    pub fn new(format: &FileFormat, fields: &[Field], escape_qualifier: bool) -> Result<Writer, Diagnostic> {
        let qualifier = format.qualifier.as_deref();
        let layout = match &format.layout {
            FileLayout::Csv(layout) => Layout::Csv(CsvWriter::new(layout, qualifier, fields)?),
            FileLayout::Structured(_) => return Err(Diagnostic::new("it is not a flat file")),
            FileLayout::Declared(layout) => {
                Layout::Declared(DeclaredWriter::new(layout, qualifier, fields, escape_qualifier)?)
            }
        };
        let encoding = code_page::encoding_of(format)?;
        Ok(Writer { layout, encoding, style: text_style(format), format: format.clone() })
    }

    /// What goes before the rows: a byte order mark for UTF-16, `header_text` as it is, and the names. On appending,
    /// a declared layout repeats the names, as SSIS does.
    pub fn preamble(&self, header_text: &str, at_file_start: bool) -> Result<Vec<u8>, Diagnostic> {
        let mark = if at_file_start && code_page::is_utf16(self.encoding) { "\u{feff}" } else { "" };
        let mut text = format!("{mark}{header_text}").into_bytes();
        match &self.layout {
            Layout::Csv(layout) if self.format.has_names && at_file_start => layout.write_names(&mut text)?,
            Layout::Declared(layout) if self.format.has_names => layout.write_names(&mut text),
            _ => {}
        }
        let mut out = Vec::new();
        code_page::encode(self.encoding, &String::from_utf8_lossy(&text), &mut out)
            .map_err(|character| Diagnostic::new(format!("in the file's header, {}", self.lacks(character))))?;
        Ok(out)
    }

    /// Refuses to add rows to a CSV file whose names, delimiter or byte order mark say that they would not fit it.
    pub fn check_append(&self, path: &Path, header_text: &str) -> Result<(), Diagnostic> {
        let Layout::Csv(csv) = &self.layout else { return Ok(()) };
        if !self.format.has_names || !path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            return Ok(());
        }
        let delimiter = String::from_utf8_lossy(&csv.delimiter);
        let format = FileFormat {
            rows_to_skip: header_text.lines().count() as u64,
            data_rows_to_skip: 0,
            layout: FileLayout::Csv(CsvLayout { delimiter: Some(delimiter.to_string()), ..CsvLayout::default() }),
            ..self.format.clone()
        };
        let help = "write the columns, `delimiter` and `encoding` that the file has, or write to a new file";
        let reader = Reader::open(path, &format).map_err(|problem| problem.context("cannot append").help(help))?;
        let found: Vec<_> = reader.fields().iter().map(|field| &field.name[..]).collect();
        let (found, ours) = (found.join(&delimiter), csv.names.join(&delimiter));
        let cause = if reader.encoding() != self.encoding {
            format!("it is {} text, and the new rows are {}", reader.encoding().name(), self.encoding.name())
        } else if found.to_lowercase() != ours.to_lowercase() {
            format!("its columns are `{found:.500}`, and those of the new rows are `{ours:.500}`")
        } else {
            return Ok(());
        };
        Err(Diagnostic::new(format!("cannot append to {}: {cause}", path.display())).help(help))
    }

    /// Appends the rows to `out`; or appends nothing, and names the column and row of the first value that the file
    /// cannot hold.
    pub fn encode(&self, columns: &[Column], rows: usize, out: &mut Vec<u8>) -> Result<(), (usize, RowFault)> {
        let start = out.len();
        let mut written = match &self.layout {
            Layout::Csv(layout) => layout.write_rows(columns, rows, &self.style, out),
            Layout::Declared(layout) => layout.write_rows(columns, rows, &self.style, out),
        };
        if self.encoding != UTF_8 && !(self.encoding.is_ascii_compatible() && out[start..].is_ascii()) {
            let text = out.split_off(start);
            let text = simdutf8::basic::from_utf8(&text).map_or_else(|_| String::from_utf8_lossy(&text), Into::into);
            if let Err(character) = code_page::encode(self.encoding, &text, out) {
                written = Err(self.find_character(columns, rows, character));
            }
        }
        written.inspect_err(|_| out.truncate(start))
    }

    fn find_character(&self, columns: &[Column], rows: usize, character: char) -> Refusal {
        let find_in_row = |row| {
            columns.iter().enumerate().find_map(|(index, column)| {
                let text = column.array.as_string_view_opt().filter(|text| text.is_valid(row))?.value(row);
                text.contains(character).then_some((index, row, text))
            })
        };
        let (column, row, message) = match (0..rows).find_map(find_in_row) {
            Some((column, row, text)) => (column, row, format!("in `{text:.60}`, {}", self.lacks(character))),
            None => (0, 0, self.lacks(character)),
        };
        (column, RowFault { row, kind: FaultKind::Truncation, message })
    }

    fn lacks(&self, character: char) -> String {
        format!("the character {character:?} cannot be written in {}; write the file as UTF-8", self.encoding.name())
    }
}

/// Appends `text` between qualifiers, doubling those inside it.
#[inline(always)]
fn push_quoted(text: &[u8], qualifier: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(qualifier);
    push_doubling(text, qualifier, out);
    out.extend_from_slice(qualifier);
}

#[inline(always)]
fn push_doubling(mut text: &[u8], qualifier: &[u8], out: &mut Vec<u8>) {
    while let Some(len) = find_qualifier(text, qualifier) {
        if let (&[quote], ..=SHORT_FIELD) = (qualifier, text.len()) {
            let mut end = out.len();
            out.extend_from_slice(&[quote; 2 * SHORT_FIELD]);
            for &byte in text {
                out[end] = byte;
                end += 1 + usize::from(byte == quote);
            }
            return out.truncate(end);
        }
        out.extend_from_slice(&text[..len + qualifier.len()]);
        out.extend_from_slice(qualifier);
        text = &text[len + qualifier.len()..];
    }
    out.extend_from_slice(text);
}
