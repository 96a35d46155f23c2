//! Turning columns into `COPY` data, on worker threads.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use arrow_buffer::NullBuffer;
use piton_expr::{Column, RowFault, Value};

use super::catalog::{Table, Target, quote};
use super::copy_format::{BINARY_NULL, TEXT_NULL, Writer};
use super::types::{Fitted, Type};
use crate::database::convert::Faults;
use crate::database::{Encoded, Loader};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Binary,
    Text,
    /// Every column takes its default, which `COPY` cannot say. The statement is an `INSERT` of all the run's rows.
    NoData,
}

/// Rows that one statement takes.
pub struct Run {
    pub statement: String,
    pub format: Format,
    pub rows: Range<usize>,
    pub bytes: Range<usize>,
}

pub struct Piece {
    pub table: Arc<str>,
    pub data: Vec<u8>,
    pub runs: Vec<Run>,
}

/// What takes the place of a null.
enum ForNull {
    Null,
    Constant {
        binary: Vec<u8>,
        text: Vec<u8>,
    },
    /// The column is left out for that row, so that the server works out its default.
    Omit,
}

pub struct Destination {
    input: usize,
    name: String,
    base_type: Type,
    for_null: ForNull,
}

impl Destination {
    pub fn keeping_nulls(input: usize, target: &Target) -> Self {
        Self { input, name: target.column.name.clone(), base_type: target.base_type, for_null: ForNull::Null }
    }

    /// `constant` is the default as text, if it is always the same.
    pub fn with_default(input: usize, target: &Target, constant: Option<Value>) -> Self {
        let spell = |writer: Writer| {
            let mut bytes = Vec::new();
            writer.write(0, &mut bytes);
            bytes
        };
        let for_null = match constant.map(|value| target.base_type.fit(&Column::repeat(&value, 1))) {
            Some(Fitted { column, as_text, faults }) if faults.is_empty() => ForNull::Constant {
                binary: if as_text { Vec::new() } else { spell(Writer::binary(&column, target.base_type)) },
                text: spell(Writer::text(&column)),
            },
            _ => ForNull::Omit,
        };
        Self { for_null, ..Self::keeping_nulls(input, target) }
    }
}

pub struct TableLoader {
    table: String,
    bare_name: Arc<str>,
    destinations: Vec<Destination>,
}

/// One column while its rows are written.
struct Source<'a> {
    name: &'a str,
    writer: Writer<'a>,
    nulls: Option<&'a NullBuffer>,
    /// None leaves the column out.
    for_null: Option<&'a [u8]>,
}

impl Source<'_> {
    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    fn is_omitted(&self, row: usize) -> bool {
        self.for_null.is_none() && self.is_null(row)
    }
}

impl TableLoader {
    pub fn new(table: Table, destinations: Vec<Destination>) -> Self {
        Self { table: table.name, bare_name: table.bare_name.into(), destinations }
    }

    fn fit(&self, columns: &[Column]) -> (Vec<Fitted>, Faults) {
        let mut all = Faults::default();
        let fit = |destination: &Destination| {
            let mut fitted = destination.base_type.fit(&columns[destination.input]);
            all.add(destination.input, &destination.name, fitted.faults.drain(..));
            let lacks_binary = matches!(&destination.for_null, ForNull::Constant { binary, .. } if binary.is_empty());
            fitted.as_text |= lacks_binary && fitted.column.array.null_count() > 0;
            fitted
        };
        (self.destinations.iter().map(fit).collect(), all)
    }

    fn write_run(&self, sources: &[Source], format: Format, rows: Range<usize>, data: &mut Vec<u8>) -> Run {
        let sources: Vec<_> = sources.iter().filter(|source| !source.is_omitted(rows.start)).collect();
        let (table, start) = (&self.table, data.len());
        if sources.is_empty() {
            let statement = format!("INSERT INTO {table} SELECT FROM generate_series(1, {})", rows.len());
            return Run { statement, format: Format::NoData, rows, bytes: start..start };
        }
        for row in rows.clone() {
            if format == Format::Binary {
                data.extend_from_slice(&(sources.len() as u16).to_be_bytes());
            }
            for source in &sources {
                if source.is_null(row) {
                    data.extend_from_slice(source.for_null.unwrap_or_default())
                } else {
                    source.writer.write(row, data)
                }
                if format == Format::Text {
                    data.push(b'\t');
                }
            }
            if format == Format::Text {
                data.pop();
                data.push(b'\n');
            }
        }
        let names: Vec<_> = sources.iter().map(|source| quote(source.name)).collect();
        let option = if format == Format::Binary { "binary" } else { "text" };
        let statement = format!("COPY {table} ({}) FROM STDIN (FORMAT {option})", names.join(", "));
        Run { statement, format, rows, bytes: start..data.len() }
    }
}

impl Loader for TableLoader {
    fn encode(&self, columns: &[Column], rows: usize) -> Result<Encoded, (usize, RowFault)> {
        let (fitted, faults) = self.fit(columns);
        faults.check()?;
        let as_text = fitted.iter().any(|fitted| fitted.as_text);
        let sources = fitted.iter().zip(&self.destinations).map(|(Fitted { column, .. }, destination)| Source {
            name: &destination.name,
            writer: if as_text { Writer::text(column) } else { Writer::binary(column, destination.base_type) },
            nulls: column.array.nulls().filter(|nulls| nulls.null_count() > 0),
            for_null: match &destination.for_null {
                ForNull::Null => Some(if as_text { TEXT_NULL } else { BINARY_NULL }),
                ForNull::Constant { binary, text } => Some(if as_text { text } else { binary }),
                ForNull::Omit => None,
            },
        });
        let sources: Vec<_> = sources.collect();
        let omissible: Vec<_> =
            sources.iter().filter(|source| source.for_null.is_none() && source.nulls.is_some()).collect();
        let format = if as_text { Format::Text } else { Format::Binary };
        let (mut data, mut runs) = (Vec::with_capacity(rows * (2 + 14 * sources.len())), Vec::new());
        let mut start = 0;
        while start < rows {
            let differs = |row: &usize| omissible.iter().any(|source| source.is_null(*row) != source.is_null(start));
            let end = (start..rows).find(differs).unwrap_or(rows);
            runs.push(self.write_run(&sources, format, start..end, &mut data));
            start = end;
        }
        Ok(Encoded { rows, content: Box::new(Piece { table: self.bare_name.clone(), data, runs }) })
    }

    fn faults(&self, columns: &[Column], _rows: usize) -> Vec<(usize, RowFault)> {
        self.fit(columns).1.by_row()
    }
}
