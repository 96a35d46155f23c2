//! Writes CSV that reads back as it was written.

use std::iter::repeat_n;

use arrow_array::Array;
use memchr::memmem;
use piton_expr::{Column, FaultKind, Field, RowFault, TextStyle, TextWriter};
use piton_model::{CsvLayout, Diagnostic};

use super::slots::{Joint, Slots};
use super::{Refusal, push_quoted};
use crate::syntax::{Padding, Syntax, USUAL_DELIMITERS, is_line_end};

pub struct CsvWriter {
    pub names: Vec<String>,
    pub delimiter: Vec<u8>,
    qualifier: Vec<u8>,
    null_text: Option<Vec<u8>>,
    /// Set for the common format.
    slots: Option<Slots>,
}

impl CsvWriter {
    pub fn new(layout: &CsvLayout, qualifier: Option<&str>, fields: &[Field]) -> Result<CsvWriter, Diagnostic> {
        let delimiter = layout.delimiter.as_deref().unwrap_or(",");
        let qualifier = Syntax::csv(delimiter, qualifier, Padding::None)?.qualifier;
        if fields.is_empty() {
            return Err(Diagnostic::new("there are no columns to write to the file"));
        }
        let is_plain = fields.len() > 1
            && layout.null.as_deref().is_none_or(str::is_empty)
            && layout.decimal.is_none_or(|decimal| !delimiter.contains(decimal));
        let slots = match (delimiter.as_bytes(), &qualifier[..]) {
            (&[delimiter], b"\"") if is_plain && USUAL_DELIMITERS.contains(&delimiter) => {
                let ends = repeat_n(delimiter, fields.len() - 1).chain([b'\n']);
                let joints = ends.map(|end| Joint::new(&[end])).collect::<Option<_>>();
                joints.map(|joints| Slots { joints, special: [delimiter, b'"', b'\n', b'\r'], least_len: 1 })
            }
            _ => None,
        };
        let writer = CsvWriter {
            names: fields.iter().map(|field| field.name.clone()).collect(),
            delimiter: delimiter.into(),
            qualifier,
            null_text: layout.null.clone().map(String::into_bytes),
            slots,
        };
        match &layout.null {
            Some(text) if writer.has_syntax(text.as_bytes()) => {
                Err(Diagnostic::new(format!("the `null` setting, {text:?}, holds a delimiter, quote or line end")))
            }
            _ => Ok(writer),
        }
    }

    pub fn write_names(&self, out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        for (index, name) in self.names.iter().enumerate() {
            if index > 0 {
                out.extend_from_slice(&self.delimiter);
            }
            // A reader looks for the delimiter in this row.
            let misleads = name.bytes().any(|byte| USUAL_DELIMITERS.contains(&byte))
                || name.starts_with("sep=")
                || name.starts_with(' ');
            self.push_field(name.as_bytes(), misleads, out).map_err(Diagnostic::new)?;
        }
        out.push(b'\n');
        Ok(())
    }

    pub fn write_rows(
        &self,
        columns: &[Column],
        rows: usize,
        style: &TextStyle,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let empty_row = self.null_text.is_none().then(|| first_row_of_nulls(columns, rows)).flatten();
        let rows = empty_row.unwrap_or(rows);
        match self.slots.as_ref().filter(|_| !columns.iter().any(|column| column.data_type.is_binary())) {
            Some(slots) => {
                let push_text = |_, text: &[u8], out: &mut Vec<u8>| match slots.needs_care(text) {
                    true => push_quoted(text, b"\"", out),
                    false => out.extend_from_slice(text),
                };
                slots.write_rows(columns, rows, style, push_text, out);
            }
            None => self.write_any_rows(columns, rows, style, out)?,
        }
        empty_row.map_or(Ok(()), |row| {
            let message = "every column is null, and an empty row is passed over when a file is read; \
                set `null: \"\"` to keep such rows, or set `null` to a word such as NULL";
            Err((0, RowFault { row, kind: FaultKind::Error, message: message.to_owned() }))
        })
    }

    fn write_any_rows(
        &self,
        columns: &[Column],
        rows: usize,
        style: &TextStyle,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let sources: Vec<_> =
            columns.iter().map(|column| (TextWriter::new(column, style), column.array.nulls())).collect();
        let mut field = Vec::new();
        for row in 0..rows {
            for (index, (writer, nulls)) in sources.iter().enumerate() {
                if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                    out.extend_from_slice(self.null_text.as_deref().unwrap_or_default());
                } else {
                    field.clear();
                    writer.write(row, &mut field);
                    // In a file of one column, a usual delimiter would make the name look like a title.
                    let misleads = sources.len() == 1 && field.iter().any(|byte| USUAL_DELIMITERS.contains(byte));
                    self.push_field(&field, misleads, out)
                        .map_err(|message| (index, RowFault { row, kind: FaultKind::Error, message }))?;
                }
                out.extend_from_slice(&self.delimiter);
            }
            out.truncate(out.len() - self.delimiter.len());
            out.push(b'\n');
        }
        Ok(())
    }

    fn push_field(&self, text: &[u8], misleads: bool, out: &mut Vec<u8>) -> Result<(), String> {
        let needs_quotes = text.is_empty() || self.has_syntax(text) || self.null_text.as_deref() == Some(text);
        if self.qualifier.is_empty() && needs_quotes {
            let text = String::from_utf8_lossy(text);
            return Err(format!("the text `{text:.60}` would read back differently without quotes, which are off"));
        } else if !self.qualifier.is_empty() && (needs_quotes || misleads) {
            push_quoted(text, &self.qualifier, out);
        } else {
            out.extend_from_slice(text);
        }
        Ok(())
    }

    fn has_syntax(&self, text: &[u8]) -> bool {
        // Text that ends in part of a long delimiter could join the one that follows it.
        let runs_into_delimiter = (1..self.delimiter.len())
            .any(|len| text.ends_with(&self.delimiter[..len]) && self.delimiter.starts_with(&self.delimiter[len..]));
        let holds = |needle: &[u8]| match needle {
            [] => false,
            [byte] => text.contains(byte),
            _ => memmem::find(text, needle).is_some(),
        };
        runs_into_delimiter || holds(&self.delimiter) || holds(&self.qualifier) || text.iter().copied().any(is_line_end)
    }
}

fn first_row_of_nulls(columns: &[Column], rows: usize) -> Option<usize> {
    let nulls: Vec<_> = columns.iter().map(|column| column.array.nulls()).collect::<Option<_>>()?;
    let filled = nulls.iter().map(|nulls| nulls.inner().clone()).reduce(|any, valid| &any | &valid)?;
    (!&filled).set_indices().next().filter(|&row| row < rows)
}
