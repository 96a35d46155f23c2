//! Values as bytes, one after another. A cell is a mark and then its content: the mark is 0 for null, else the length
//! plus 1, or 255 before a length of four bytes. A whole number has only the bytes that it needs, the lowest first.

use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer, NullBufferBuilder};
use arrow_schema::DataType as Arrow;
use piton_expr::{Column, ColumnBuilder, DataType};

pub const NULL: u8 = 0;
const LONG: u8 = 255;

/// A column, opened for reading row by row.
pub struct Cells<'a> {
    pub values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
}

pub enum Values<'a> {
    Ints(Cow<'a, [i128]>),
    Floats(Cow<'a, [f64]>),
    Texts(&'a StringViewArray),
    Bytes(&'a BinaryViewArray),
}

impl<'a> Cells<'a> {
    pub fn new(column: &'a Column) -> Cells<'a> {
        let array = &column.array;
        let values = match array.data_type() {
            Arrow::Boolean => Values::Ints(array.as_boolean().values().iter().map(i128::from).collect()),
            Arrow::Float32 | Arrow::Float64 => Values::Floats(column.floats()),
            Arrow::Utf8View => Values::Texts(column.texts()),
            Arrow::BinaryView => Values::Bytes(array.as_binary_view()),
            _ => Values::Ints(column.ints()),
        };
        Cells { values, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0) }
    }

    pub fn of(columns: &'a [Column], places: &[usize]) -> Vec<Cells<'a>> {
        places.iter().map(|&place| Cells::new(&columns[place])).collect()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls.is_null(row))
    }

    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            _ if self.is_null(row) => out.push(NULL),
            Values::Ints(values) => put_int(values[row], 1, out),
            Values::Floats(values) => put_float(values[row], out),
            Values::Texts(values) => put(values.value(row).as_bytes(), out),
            Values::Bytes(values) => put(values.value(row), out),
        }
    }
}

#[inline]
pub fn write_row<'a>(columns: &[impl Borrow<Cells<'a>>], row: usize, out: &mut Vec<u8>) {
    columns.iter().for_each(|column| column.borrow().write(row, out));
}

#[inline]
pub fn put(content: &[u8], out: &mut Vec<u8>) {
    if content.len() < usize::from(LONG) - 1 {
        out.push(content.len() as u8 + 1);
    } else {
        out.push(LONG);
        out.extend_from_slice(&(content.len() as u32).to_le_bytes());
    }
    out.extend_from_slice(content);
}

/// A number that will grow is given `least_bytes`, so that it can be overwritten in place.
#[inline(always)]
pub fn put_int(value: i128, least_bytes: usize, out: &mut Vec<u8>) {
    let bytes = match i64::try_from(value) {
        Ok(small) => (72 - (small ^ (small >> 63)).leading_zeros() as usize) / 8,
        Err(_) => (136 - (value ^ (value >> 127)).leading_zeros() as usize) / 8,
    };
    // One copy of fixed length needs no call.
    let mut cell = [bytes.max(least_bytes) as u8 + 1; 17];
    cell[1..].copy_from_slice(&value.to_le_bytes());
    let end = out.len() + usize::from(cell[0]);
    out.extend_from_slice(&cell);
    out.truncate(end);
}

/// Of the next number of each.
#[inline(always)]
pub fn put_sum(a: &mut &[u8], b: &mut &[u8], least_bytes: usize, out: &mut Vec<u8>) {
    put_int(take_int(a).unwrap_or(0) + take_int(b).unwrap_or(0), least_bytes, out);
}

/// The sum of the first number of each, if all three have `BYTES`, which are fewer than eight.
#[inline(always)]
pub fn narrow_sum<const BYTES: usize>(a: &[u8], b: &[u8]) -> Option<[u8; BYTES]> {
    let spare = 64 - 8 * BYTES;
    // At the top of a word, a sum that does not fit overflows.
    let high = |cell: &[u8]| {
        let content = cell.strip_prefix(&[BYTES as u8 + 1])?.first_chunk::<BYTES>()?;
        let mut word = [0; 8];
        word[..BYTES].copy_from_slice(content);
        Some(i64::from_le_bytes(word) << spare)
    };
    (high(a)?.checked_add(high(b)?)? >> spare).to_le_bytes().first_chunk().copied()
}

#[inline]
pub fn put_float(value: f64, out: &mut Vec<u8>) {
    out.push(9);
    out.extend_from_slice(&value.to_le_bytes());
}

/// The content of the first cell of `rest`, which moves past it.
#[inline(always)]
pub fn take<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (start, length) = match rest[0] {
        NULL => {
            *rest = &rest[1..];
            return None;
        }
        LONG => (5, u32::from_le_bytes([rest[1], rest[2], rest[3], rest[4]]) as usize),
        mark => (1, usize::from(mark) - 1),
    };
    let (content, after) = rest[start..].split_at(length);
    *rest = after;
    Some(content)
}

/// So many cells, with their marks.
#[inline]
pub fn take_whole<'a>(rest: &mut &'a [u8], cells: usize) -> &'a [u8] {
    let all = *rest;
    for _ in 0..cells {
        take(rest);
    }
    &all[..all.len() - rest.len()]
}

#[inline(always)]
pub fn take_int(rest: &mut &[u8]) -> Option<i128> {
    let word = rest[1..].first_chunk::<8>();
    let content = take(rest)?;
    let spare = 8 * (16 - content.len());
    Some(match (word, content.last_chunk::<8>()) {
        (Some(&word), _) if content.len() <= 8 => (i64::from_le_bytes(word) << (spare - 64) >> (spare - 64)).into(),
        (Some(&low), Some(&high)) => {
            i128::from(i64::from_le_bytes(high) >> spare) << 64 | i128::from(u64::from_le_bytes(low))
        }
        _ => {
            let low = content.iter().rev().fold(0, |value, &byte| value << 8 | i64::from(byte));
            (low << (spare - 64) >> (spare - 64)).into()
        }
    })
}

#[inline]
pub fn take_float(rest: &mut &[u8]) -> Option<f64> {
    take(rest).map(|content| f64::from_le_bytes(content.try_into().expect("a float has eight bytes")))
}

/// Reads rows of cells a column at a time.
pub struct Reader<'a> {
    buffer: &'a Buffer,
    /// For each row, the buffer from its next cell on.
    pub rests: Vec<&'a [u8]>,
}

impl<'a> Reader<'a> {
    pub fn new(buffer: &'a Buffer, starts: &[u32]) -> Reader<'a> {
        Reader { buffer, rests: starts.iter().map(|&start| &buffer[start as usize..]).collect() }
    }

    /// The next cells must have been written from a column of this type.
    pub fn column(&mut self, data_type: DataType) -> Column {
        match data_type.arrow_type() {
            Arrow::Utf8View | Arrow::BinaryView => Column { data_type, array: self.views(data_type.is_text()) },
            Arrow::Boolean => self.build(data_type, take_int, |column, value| column.push_bool(value != 0)),
            Arrow::Float32 | Arrow::Float64 => self.build(data_type, take_float, ColumnBuilder::push_float),
            _ => self.build(data_type, take_int, ColumnBuilder::push_int),
        }
    }

    fn build<T>(
        &mut self,
        data_type: DataType,
        take: impl Fn(&mut &[u8]) -> Option<T>,
        push: impl Fn(&mut ColumnBuilder, T),
    ) -> Column {
        let mut column = ColumnBuilder::new(data_type, self.rests.len());
        for rest in &mut self.rests {
            match take(rest) {
                Some(value) => push(&mut column, value),
                None => column.push_null(),
            }
        }
        column.finish()
    }

    fn views(&mut self, is_text: bool) -> ArrayRef {
        let mut nulls = NullBufferBuilder::new(self.rests.len());
        let next = |rest: &mut &[u8]| {
            let (start, content) = (*rest, take(rest));
            nulls.append(content.is_some());
            let content = content.unwrap_or_default();
            let onward = &start[start.len() - rest.len() - content.len()..];
            view(onward, content.len(), (self.buffer.len() - onward.len()) as u32)
        };
        let views: Vec<u128> = self.rests.iter_mut().map(next).collect();
        // SAFETY: each is the view that `make_view` makes of a slice at that offset in this buffer, whose length fits in 32 bits.
        let bytes =
            unsafe { BinaryViewArray::new_unchecked(views.into(), [self.buffer.clone()].into(), nulls.finish()) };
        // SAFETY: the cells of a text column are whole copies of `str`s.
        if is_text { Arc::new(unsafe { bytes.to_string_view_unchecked() }) } else { Arc::new(bytes) }
    }
}

/// Of the first `length` bytes of `onward`. Unlike `make_view` it does not branch on the length, which is hard to guess.
#[inline(always)]
fn view(onward: &[u8], length: usize, offset: u32) -> u128 {
    let Some(&bytes) = onward.first_chunk() else { return make_view(&onward[..length], 0, offset) };
    let is_inline = length <= 12;
    let (kept, offset) = std::hint::select_unpredictable(is_inline, (length, 0), (4, offset));
    let start = u128::from_le_bytes(bytes) & ((1 << (8 * kept)) - 1);
    u128::from(offset) << 96 | start << 32 | length as u128
}
