//! Values as a database driver sees them, each with its own storage class.

use std::sync::Arc;

use arrow_array::StringViewArray;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use piton_expr::{Column, ColumnBuilder, Computed, DataType, Datum, Value, text_view};

use super::convert::{convert, from_text, from_texts, row_by_row};
use super::exact::{Decimal, Scale, exact, shorten};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Int(i64),
    Float(f64),
    /// Meant to be UTF-8, but not checked.
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

#[derive(Clone, Copy)]
enum Slot {
    Null,
    Int(i64),
    Float(f64),
    Text(u32, usize),
    Blob(u32, usize),
}

/// One column of cells. No database has a value of 4 GiB.
#[derive(Default)]
pub struct Cells {
    slots: Vec<Slot>,
    bytes: Vec<u8>,
}

impl Cells {
    pub fn with_capacity(rows: usize) -> Self {
        Self { slots: Vec::with_capacity(rows), bytes: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    pub fn push(&mut self, cell: Cell) {
        let mut keep = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()
        };
        self.slots.push(match cell {
            Cell::Null => Slot::Null,
            Cell::Int(int) => Slot::Int(int),
            Cell::Float(float) => Slot::Float(float),
            Cell::Text(text) => Slot::Text(length(text.len()), keep(text)),
            Cell::Blob(blob) => Slot::Blob(length(blob.len()), keep(blob)),
        });
    }

    /// Adds the first `length` of `bytes` as text. Copying a fixed number is quicker than copying just those.
    #[inline(always)]
    pub fn push_start_of(&mut self, bytes: &[u8], length: usize) {
        self.push_written(|text| match bytes.first_chunk::<32>() {
            Some(first) if length <= first.len() => {
                let end = text.len() + length;
                text.extend_from_slice(first);
                text.truncate(end);
            }
            _ => text.extend_from_slice(&bytes[..length]),
        });
    }

    /// Adds the text that `write` appends.
    #[inline(always)]
    pub fn push_written(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.slots.push(Slot::Text(length(self.bytes.len() - start), start));
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self.slots[row] {
            Slot::Null => Cell::Null,
            Slot::Int(int) => Cell::Int(int),
            Slot::Float(float) => Cell::Float(float),
            Slot::Text(length, start) => Cell::Text(&self.bytes[start..start + length as usize]),
            Slot::Blob(length, start) => Cell::Blob(&self.bytes[start..start + length as usize]),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// A cell that `to` cannot hold exactly is a fault of its row.
    pub fn to_column(&self, to: DataType) -> Computed {
        if self.slots.iter().all(|slot| matches!(slot, Slot::Null | Slot::Text(..))) {
            let texts = if to.is_text() { self.to_texts().map(|texts| convert(&texts, to)) } else { None };
            let fitting = texts.filter(|texts| texts.faults.is_empty());
            return fitting.unwrap_or_else(|| from_texts(self.slots.iter().map(|slot| self.text(slot)), to));
        }
        if let Some(column) = self.to_numbers(to) {
            return Computed { column, faults: Vec::new() };
        }
        let interim = if to.is_text() { DataType::STRING } else { to };
        let Computed { column, mut faults } = row_by_row(self.len(), interim, |row| self.get(row).to_datum(interim));
        let converted = convert(&column, to);
        faults.extend(converted.faults);
        faults.sort_by_key(|fault| fault.row);
        Computed { column: converted.column, faults }
    }

    #[inline(always)]
    fn text(&self, slot: &Slot) -> Option<&[u8]> {
        if let Slot::Text(length, start) = *slot { Some(&self.bytes[start..start + length as usize]) } else { None }
    }

    /// The quick way for text and nulls, if the text is all UTF-8.
    fn to_texts(&self) -> Option<Column> {
        let all = simdutf8::basic::from_utf8(&self.bytes).ok().filter(|all| i32::try_from(all.len()).is_ok())?;
        let (mut are_whole, mut has_long) = (true, false);
        let view = |slot: &Slot| {
            let (length, start) = if let Slot::Text(length, start) = *slot { (length as usize, start) } else { (0, 0) };
            // Each text ends where the next begins.
            are_whole &= all.is_char_boundary(start);
            has_long |= length > 12;
            text_view(&self.bytes[start..], length, 0, start as u32)
        };
        let views: Vec<_> = self.slots.iter().map(view).collect();
        if !are_whole {
            return None;
        }
        let valid = BooleanBuffer::collect_bool(self.len(), |row| matches!(self.slots[row], Slot::Text(..)));
        let nulls = Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0);
        let buffers: Vec<_> = has_long.then(|| Buffer::from(all.as_bytes())).into_iter().collect();
        // SAFETY: each view is of whole characters of `all`, at their place in the one buffer.
        let array = unsafe { StringViewArray::new_unchecked(views.into(), buffers.into(), nulls) };
        Some(Column { data_type: DataType::STRING, array: Arc::new(array) })
    }

    /// The quick way for numbers and nulls, if they all plainly fit.
    fn to_numbers(&self, to: DataType) -> Option<Column> {
        let (scale, mut numbers) = (Scale::of(to), ColumnBuilder::new(to, self.len()));
        for slot in &self.slots {
            match (*slot, &scale) {
                (Slot::Null, _) => numbers.push_null(),
                (Slot::Int(int), Some(scale)) => numbers.push_int(scale.of_int(int)?),
                (Slot::Float(float), Some(scale)) => numbers.push_int(scale.of_float(float)?),
                (Slot::Float(float), None) if to == DataType::R8 => numbers.push_float(float),
                _ => return None,
            }
        }
        Some(numbers.finish())
    }

    /// The column in its declared type if every cell fits that, and otherwise in a type that they do all fit.
    pub fn to_fitting_column(&self, declared: Option<DataType>, mut survey: Survey) -> Result<Column, String> {
        if let Some(fitting) = declared.map(|declared| self.to_column(declared)).filter(|tried| tried.faults.is_empty())
        {
            return Ok(fitting.column);
        }
        self.iter().for_each(|cell| survey.see(cell));
        let Computed { column, faults } = self.to_column(survey.data_type());
        faults.into_iter().next().map_or(Ok(column), |fault| Err(fault.message))
    }
}

fn length(bytes: usize) -> u32 {
    u32::try_from(bytes).unwrap_or(u32::MAX)
}

impl Cell<'_> {
    fn to_datum(self, to: DataType) -> Result<Datum, String> {
        let (from, datum) = match self {
            Cell::Null => return Ok(Datum::Null),
            Cell::Text(bytes) | Cell::Blob(bytes) if to.is_text() => {
                let invalid = |_| format!("{} is not UTF-8 text", shorten(&String::from_utf8_lossy(bytes)));
                return String::from_utf8(bytes.to_vec()).map(Datum::Text).map_err(invalid);
            }
            Cell::Text(text) => {
                return from_text(text, to).map_err(|misfit| misfit.explain(&String::from_utf8_lossy(text), to));
            }
            Cell::Int(int) => (DataType::I8, Datum::Int(int.into())),
            Cell::Float(float) => (DataType::R8, Datum::Float(float)),
            Cell::Blob(blob) => (DataType::Image, Datum::Bytes(blob.to_vec())),
        };
        let value = Value { data_type: from, datum };
        let text = || value.to_exact_text().unwrap_or_default();
        match self {
            _ if to.is_text() => Ok(Datum::Text(text())),
            Cell::Int(_) | Cell::Float(_) if to.is_binary() => Cell::Text(text().as_bytes()).to_datum(to),
            _ => exact(value.datum.clone(), from, to).map_err(|misfit| misfit.explain(&text(), to)),
        }
    }
}

/// Finds a type that holds every cell that it is shown.
#[derive(Clone, Default)]
pub struct Survey {
    /// Text cells spell decimals.
    of_decimals: bool,
    int: bool,
    /// An integer that no float holds.
    wide_int: bool,
    float: bool,
    text: bool,
    binary: bool,
    whole_digits: usize,
    scale: usize,
}

impl Survey {
    pub fn of_decimals() -> Self {
        Self { of_decimals: true, ..Self::default() }
    }

    pub fn see(&mut self, cell: Cell) {
        match cell {
            Cell::Null => {}
            Cell::Int(int) => (self.int, self.wide_int) = (true, self.wide_int || int.unsigned_abs() > 1 << 53),
            Cell::Float(_) => self.float = true,
            Cell::Blob(_) => self.binary = true,
            Cell::Text(text) => match str::from_utf8(text) {
                Ok(text) if self.of_decimals && Decimal::parse(text).is_ok() => {
                    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
                    self.whole_digits = self.whole_digits.max(whole.trim_start_matches(['-', '0']).len());
                    self.scale = self.scale.max(fraction.len());
                }
                Ok(_) => self.text = true,
                Err(_) => self.binary = true,
            },
        }
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self { binary: true, .. } => DataType::Image,
            Self { text: true, .. } | Self { float: true, wide_int: true, .. } => DataType::STRING,
            Self { float: true, .. } => DataType::R8,
            Self { int: true, .. } => DataType::I8,
            Self { of_decimals: true, .. } if self.whole_digits + self.scale <= 38 => {
                DataType::Numeric { precision: 38, scale: self.scale as u8 }
            }
            _ => DataType::STRING,
        }
    }
}

/// Rows of a result as they arrive.
#[derive(Default)]
pub struct Grid {
    pub columns: Vec<Cells>,
}

impl Grid {
    const ROWS: usize = 8192;
    /// Small enough to stay in the cache while it is turned into columns.
    const BYTES: usize = 1 << 20;

    pub fn new(width: usize) -> Self {
        Self { columns: (0..width).map(|_| Cells::default()).collect() }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Cells::len)
    }

    /// Whether it is time to pass the rows on.
    pub fn is_full(&self) -> bool {
        let bytes = self.columns.iter().map(|cells| cells.bytes.len()).sum::<usize>();
        self.rows() >= Self::ROWS || bytes + self.rows() * self.columns.len() * size_of::<Slot>() >= Self::BYTES
    }

    pub fn clear(&mut self) {
        for cells in &mut self.columns {
            cells.slots.clear();
            cells.bytes.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_of_a_character_in_two_cells_are_not_text() {
        let mut cells = Cells::default();
        [&b"a\xc3"[..], b"\xa9b", "a longer text with é".as_bytes()]
            .map(Cell::Text)
            .into_iter()
            .for_each(|cell| cells.push(cell));
        let Computed { column, faults } = cells.to_column(DataType::STRING);
        assert_eq!(faults.iter().map(|fault| fault.row).collect::<Vec<_>>(), [0, 1]);
        assert_eq!(column.value(2), Value::text("a longer text with é"));
    }
}
