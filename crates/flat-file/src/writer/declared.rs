//! Writes rows as SSIS's Flat File Destination does.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use piton_expr::{Column, FaultKind, Field, RowFault, TextStyle, TextWriter};
use piton_model::{ColumnEnd, DeclaredLayout, Diagnostic, FileColumn};

use super::{Refusal, push_quoted};
use crate::syntax::Syntax;

pub struct DeclaredWriter {
    columns: Vec<FileColumn>,
    syntax: Syntax,
    escape_qualifier: bool,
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
        Ok(DeclaredWriter { columns: layout.columns.clone(), syntax, escape_qualifier })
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
    let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
    let len = out[start..].iter().filter(|&&byte| !is_continuation(byte)).count();
    if len > width {
        let text = String::from_utf8_lossy(&out[start..]);
        return Err(format!("`{text:.60}` has {len} characters, and its column in the file is {width} wide"));
    }
    out.resize(out.len() + width - len, b' ');
    Ok(())
}
