//! Writes rows as SSIS's Flat File Destination does.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use piton_expr::{Column, DataType, FaultKind, Field, RowFault, TextStyle, TextWriter};
use piton_model::{ColumnEnd, DeclaredLayout, Diagnostic, FileColumn};

use super::slots::{Joint, Slots};
use super::{Refusal, push_doubling, push_quoted};
use crate::code_page::count_characters;
use crate::syntax::Syntax;

pub struct DeclaredWriter {
    columns: Vec<FileColumn>,
    syntax: Syntax,
    escape_qualifier: bool,
    /// Set where the delimiters are short, and any qualifier is a double quote.
    slots: Option<Slots>,
}

impl DeclaredWriter {
    pub fn new(
        layout: &DeclaredLayout,
        qualifier: Option<&str>,
        fields: &[Field],
        escape_qualifier: bool,
    ) -> Result<DeclaredWriter, Diagnostic> {
        let syntax = Syntax::declared(layout, qualifier)?;
        if fields.len() != layout.columns.len() {
            let (given, declared) = (fields.len(), layout.columns.len());
            return Err(Diagnostic::new(format!("{given} columns are written to a flat file that has {declared}")));
        }
        let qualifier_of =
            |index: usize| if syntax.qualified[index % fields.len()] { &syntax.qualifier[..] } else { &[] };
        let joints = layout.columns.iter().enumerate().map(|(index, column)| match &column.end {
            ColumnEnd::Delimiter(end) => {
                Joint::new(&[qualifier_of(index), end.as_bytes(), qualifier_of(index + 1)].concat())
            }
            ColumnEnd::Width(_) => None,
        });
        let joints = joints.collect::<Option<_>>().filter(|_| matches!(syntax.qualifier[..], [] | [b'"']));
        let slots = joints.map(|joints| Slots { joints, special: [b'"'; 4], least_len: 0 });
        Ok(DeclaredWriter { columns: layout.columns.clone(), syntax, escape_qualifier, slots })
    }

    /// A name is cut to its column's width.
    pub fn write_names(&self, out: &mut Vec<u8>) {
        for (index, column) in self.columns.iter().enumerate() {
            match &column.end {
                &ColumnEnd::Width(width) => {
                    let padded = column.name.chars().chain(std::iter::repeat(' ')).take(width as usize);
                    out.extend_from_slice(padded.collect::<String>().as_bytes());
                }
                ColumnEnd::Delimiter(delimiter) => {
                    self.push_field(index, out, |out| out.extend_from_slice(column.name.as_bytes()));
                    out.extend_from_slice(delimiter.as_bytes());
                }
            }
        }
    }

    pub fn write_rows(
        &self,
        columns: &[Column],
        rows: usize,
        style: &TextStyle,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let is_flag = |(column, declared): (&Column, &FileColumn)| {
            column.data_type == DataType::Bool && declared.data_type.is_integer()
        };
        if let Some(slots) = self.slots.as_ref().filter(|_| !columns.iter().zip(&self.columns).any(is_flag)) {
            let push_text = |index: usize, text: &[u8], out: &mut Vec<u8>| match self.escape_qualifier
                && self.syntax.qualified[index]
            {
                true => push_doubling(text, b"\"", out),
                false => out.extend_from_slice(text),
            };
            // A row's last joint opens the next row's first field.
            let opening: &[u8] = if self.syntax.qualified[0] { b"\"" } else { b"" };
            out.extend_from_slice(opening);
            slots.write_rows(columns, rows, style, push_text, out);
            out.truncate(out.len() - opening.len());
            return Ok(());
        }
        let sources: Vec<_> = (columns.iter().zip(&self.columns))
            .map(|(column, declared)| {
                let as_integers = column.array.as_boolean_opt().filter(|_| declared.data_type.is_integer());
                (TextWriter::new(column, style), column.array.nulls(), as_integers, &declared.end)
            })
            .collect();
        for row in 0..rows {
            for (index, (writer, nulls, as_integers, end)) in sources.iter().enumerate() {
                let start = out.len();
                self.push_field(index, out, |out| match as_integers {
                    _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => {}
                    Some(booleans) => out.extend_from_slice(if booleans.value(row) { b"-1" } else { b"0" }),
                    None => writer.write(row, out),
                });
                match end {
                    ColumnEnd::Delimiter(delimiter) => delimiter.bytes().for_each(|byte| out.push(byte)),
                    ColumnEnd::Width(width) => pad(out, start, *width as usize).map_err(|message| {
                        out.truncate(start);
                        (index, RowFault { row, kind: FaultKind::Truncation, message })
                    })?,
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn push_field(&self, index: usize, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        if !self.syntax.qualified[index] {
            return write(out);
        }
        let (qualifier, start) = (&self.syntax.qualifier, out.len());
        qualifier.iter().for_each(|&byte| out.push(byte));
        write(out);
        if self.escape_qualifier && out[start + qualifier.len()..].contains(&qualifier[0]) {
            let text = out.split_off(start);
            push_quoted(&text[qualifier.len()..], qualifier, out);
        } else {
            qualifier.iter().for_each(|&byte| out.push(byte));
        }
    }
}

/// Pads the field that begins at `start` to `width` characters.
fn pad(out: &mut Vec<u8>, start: usize, width: usize) -> Result<(), String> {
    let field = &out[start..];
    let len = if field.is_ascii() { field.len() } else { count_characters(field) };
    if len > width {
        let text = String::from_utf8_lossy(&out[start..]);
        return Err(format!("`{text:.60}` has {len} characters, and its column in the file is {width} wide"));
    }
    out.resize(out.len() + width - len, b' ');
    Ok(())
}
