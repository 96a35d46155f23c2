//! Turns a chunk into typed columns.

use std::sync::Arc;

use arrow_array::StringViewArray;
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer};
use piton_expr::{Column, ColumnBuilder, Computed, DataType, RowFault, TextStyle};
use piton_model::{Diagnostic, FileFormat, FileLayout, Parsing};

use crate::cells::{self, Cell, Cells, FieldCount};
use crate::header::Header;
use crate::syntax::{Syntax, text_style};
use crate::{Chunk, code_page};

pub struct Parsed {
    /// As wanted.
    pub columns: Vec<Computed>,
    /// Rows that could not be split into fields, in order. They are null in every column.
    pub row_faults: Vec<RowFault>,
}

pub struct Parser {
    syntax: Syntax,
    columns: usize,
    field_count: FieldCount,
    style: TextStyle,
    /// Unquoted text that means null.
    null_text: Option<Vec<u8>>,
    wanted: Vec<Wanted>,
    /// The fields whose dates are in the order of the file's locale, wanted or not. Empty if none of them is wanted.
    pub(crate) local_dates: Vec<usize>,
}

struct Wanted {
    field: usize,
    data_type: DataType,
    parsing: Parsing,
    /// The text to read in place of an empty field, or `None` for null.
    empty: Option<&'static str>,
    /// Likewise for `""`.
    quoted_empty: Option<&'static str>,
}

impl Parser {
    pub(crate) fn new(
        header: &Header,
        format: &FileFormat,
        wanted: &[(usize, DataType)],
        retain_nulls: bool,
    ) -> Result<Parser, Diagnostic> {
        let (layout, style) = (&format.layout, text_style(format));
        let (syntax, columns) = (header.cutter.syntax.clone(), header.fields.len());
        let plan = |&(field, data_type): &(usize, DataType)| {
            if field >= columns {
                return Err(Diagnostic::new(format!("column {} is wanted from a file that has {columns}", field + 1)));
            }
            let zero = Some(zero_text(data_type));
            let (empty, quoted_empty) = match layout {
                FileLayout::Csv(_) | FileLayout::Structured(_) => (None, zero.filter(|zero| zero.is_empty())),
                FileLayout::Declared(_) if retain_nulls && !syntax.has_widths() => (None, None),
                FileLayout::Declared(_) => (zero, zero),
            };
            let parsing = format.declared_columns().get(field).map(|column| column.parsing).unwrap_or_default();
            Ok(Wanted { field, data_type, parsing, empty, quoted_empty })
        };
        let wanted: Vec<_> = wanted.iter().map(plan).collect::<Result<_, _>>()?;
        let is_local = |data_type: DataType, parsing| data_type.has_date() && parsing == Parsing::Standard;
        let wanted_dates = wanted.iter().filter(|wanted| !style.strict && is_local(wanted.data_type, wanted.parsing));
        let mut local_dates: Vec<_> = wanted_dates.map(|wanted| wanted.field).collect();
        if !local_dates.is_empty() {
            let declared = format.declared_columns().iter().zip(0..columns);
            let dates = declared.filter(|(column, _)| is_local(column.data_type, column.parsing));
            local_dates.extend(dates.map(|(_, field)| field));
            local_dates.sort_unstable();
            local_dates.dedup();
        }
        let null_text = match layout {
            FileLayout::Csv(layout) => layout.null.clone().filter(|text| !text.is_empty()).map(String::into_bytes),
            FileLayout::Declared(_) | FileLayout::Structured(_) => None,
        };
        Ok(Parser { syntax, columns, field_count: header.field_count, style, null_text, wanted, local_dates })
    }

    pub(crate) fn each_date(&self, chunk: &Chunk, mut visit: impl FnMut(&[u8], &TextStyle)) {
        let cells = cells::split(chunk, &self.syntax, self.columns, self.field_count);
        for &field in &self.local_dates {
            let column = cells.cells.chunks_exact(self.columns).map(|row| row[field]);
            column.filter(|cell| cell.len() > 0).for_each(|cell| visit(cells.bytes(cell), &self.style));
        }
    }

    pub(crate) fn swap_dates(&mut self) {
        self.style = self.style.with_other_date_order();
    }

    pub fn parse(&self, chunk: &Chunk) -> Parsed {
        let cells = cells::split(chunk, &self.syntax, self.columns, self.field_count);
        let buffers = [chunk.window.text.clone(), Buffer::from(&cells.copies[..])];
        let buffers = &buffers[..if cells.copies.is_empty() { 1 } else { 2 }];
        let parse_column = |wanted: &Wanted| {
            let column = cells.cells.chunks_exact(self.columns).map(|row| row[wanted.field]);
            if wanted.data_type.is_text() {
                let text = self.text_column(&cells, column, wanted, buffers);
                piton_expr::cast(&text, wanted.data_type, self.style.locale)
            } else {
                let fields = column.map(|cell| self.value(&cells, cell, wanted));
                match wanted.parsing {
                    Parsing::Standard => {}
                    Parsing::Fast => return piton_expr::parse_fields(fields, wanted.data_type, &TextStyle::fast()),
                    Parsing::Binary => {
                        return piton_expr::cast(&raw_column(fields, chunk), wanted.data_type, self.style.locale);
                    }
                }
                piton_expr::parse_fields(fields, wanted.data_type, &self.style)
            }
        };
        Parsed { columns: self.wanted.iter().map(parse_column).collect(), row_faults: cells.faults }
    }

    #[inline(always)]
    fn value<'a>(&self, cells: &'a Cells, cell: Cell, wanted: &Wanted) -> Option<&'a [u8]> {
        if cell.len() == 0 {
            let text = if cell.is_quoted() { wanted.quoted_empty } else { wanted.empty };
            return text.filter(|_| !cell.is_missing()).map(str::as_bytes);
        }
        let bytes = cells.bytes(cell);
        (cell.is_quoted() || self.null_text.as_deref() != Some(bytes)).then_some(bytes)
    }

    /// Views into `buffers`, made with no branch on a field's length, which cannot be predicted.
    fn text_column(
        &self,
        cells: &Cells,
        column: impl ExactSizeIterator<Item = Cell>,
        wanted: &Wanted,
        buffers: &[Buffer],
    ) -> Column {
        let rows = column.len();
        let mut validity = vec![0u8; rows.div_ceil(8)];
        let (empty_is_text, quoted_empty_is_text) = (wanted.empty.is_some(), wanted.quoted_empty.is_some());
        let view_of = |(row, cell): (usize, Cell)| {
            if self.null_text.is_some() && self.value(cells, cell, wanted).is_none() {
                return 0;
            }
            let is_valid = (cell.len() != 0)
                | (cell.is_quoted() & quoted_empty_is_text)
                | (!cell.is_quoted() & !cell.is_missing() & empty_is_text);
            validity[row / 8] |= u8::from(is_valid) << (row % 8);
            view(cells, cell)
        };
        let views: Vec<u128> = column.enumerate().map(view_of).collect();
        let validity = BooleanBufferBuilder::new_from_buffer(validity.into(), rows).finish();
        let nulls = Some(NullBuffer::new(validity)).filter(|nulls| nulls.null_count() > 0);
        // SAFETY: each view is of a cell, and `Cells` holds only valid UTF-8, in the buffers that the view names.
        let array = unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) };
        Column { data_type: DataType::STRING, array: Arc::new(array) }
    }
}

/// The bytes that the file has, which a single-byte code page gives back exactly.
fn raw_column<'a>(fields: impl ExactSizeIterator<Item = Option<&'a [u8]>>, chunk: &Chunk) -> Column {
    let (mut column, mut raw) = (ColumnBuilder::new(DataType::Image, fields.len()), Vec::new());
    for field in fields {
        raw.clear();
        let encoded =
            field.map(|text| code_page::encode(chunk.window.encoding, &String::from_utf8_lossy(text), &mut raw));
        if encoded == Some(Ok(())) { column.push_bytes(&raw) } else { column.push_null() }
    }
    column.finish()
}

#[inline(always)]
fn view(cells: &Cells, cell: Cell) -> u128 {
    piton_expr::text_view(cells.bytes_from(cell), cell.len() as usize, cell.is_copied().into(), cell.start)
}

/// What SSIS reads an empty field as, when it does not retain nulls.
fn zero_text(data_type: DataType) -> &'static str {
    match data_type {
        DataType::Bool => "False",
        DataType::Guid => "{00000000-0000-0000-0000-000000000000}",
        DataType::DbTime | DataType::DbTime2 { .. } => "00:00:00",
        DataType::DbDate => "1899-12-30",
        DataType::DbTimestampOffset { .. } => "1899-12-30 00:00:00 +00:00",
        _ if data_type.is_temporal() => "1899-12-30 00:00:00",
        _ if data_type.is_text() || data_type.is_binary() => "",
        _ => "0",
    }
}
