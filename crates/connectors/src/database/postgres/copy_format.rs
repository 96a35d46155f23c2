//! Values in the binary and the text format of `COPY`.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{BinaryViewArray, BooleanArray, StringViewArray};
use piton_expr::calendar::unpack_offset;
use piton_expr::{Column, DataType, TextStyle, TextWriter};

use super::types::{NUMERIC, Type};

pub const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const BINARY_TRAILER: &[u8] = &[0xff; 2];
pub const BINARY_NULL: &[u8] = &[0xff; 4];
pub const TEXT_NULL: &[u8] = b"\\N";

/// PostgreSQL counts from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROSECONDS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// Writes the rows of a column that [`Type::fit`] made.
pub enum Writer<'a> {
    Int2(&'a [i16]),
    Int4(&'a [i32]),
    Int8(&'a [i64]),
    Float4(&'a [f32]),
    Float8(&'a [f64]),
    Numeric(Cow<'a, [i128]>, u8),
    Date(&'a [i32]),
    /// Ticks, and the microseconds of their zero.
    Ticks(&'a [i64], i64),
    Zoned(Cow<'a, [i128]>),
    Bool(&'a BooleanArray),
    Utf8(&'a StringViewArray),
    Bytes(&'a BinaryViewArray),
    /// The text format: what goes before each value, and the value.
    Spelled(&'static [u8], TextWriter<'a>),
    Escaped(&'a StringViewArray),
}

impl<'a> Writer<'a> {
    pub fn binary(column: &'a Column, to: Type) -> Self {
        let (data_type, array) = (column.data_type, &column.array);
        match data_type {
            _ if to.oid == NUMERIC => Self::Numeric(column.ints(), data_type.scale()),
            DataType::I2 => Self::Int2(array.as_primitive::<Int16Type>().values()),
            DataType::I4 => Self::Int4(array.as_primitive::<Int32Type>().values()),
            DataType::I8 => Self::Int8(array.as_primitive::<Int64Type>().values()),
            DataType::R4 => Self::Float4(array.as_primitive::<Float32Type>().values()),
            DataType::R8 => Self::Float8(array.as_primitive::<Float64Type>().values()),
            DataType::DbDate => Self::Date(array.as_primitive::<Date32Type>().values()),
            DataType::DbTime2 { .. } => Self::Ticks(array.as_primitive::<Int64Type>().values(), 0),
            DataType::DbTimestamp2 { .. } => {
                Self::Ticks(array.as_primitive::<Int64Type>().values(), EPOCH_MICROSECONDS)
            }
            DataType::DbTimestampOffset { .. } => Self::Zoned(column.ints()),
            DataType::Bool => Self::Bool(array.as_boolean()),
            _ if data_type.is_text() => Self::Utf8(column.texts()),
            _ => Self::Bytes(array.as_binary_view()),
        }
    }

    pub fn text(column: &'a Column) -> Self {
        if column.data_type.is_text() {
            return Self::Escaped(column.texts());
        }
        Self::Spelled(
            if column.data_type.is_binary() { b"\\\\x" } else { b"" },
            TextWriter::new(column, &TextStyle::strict()),
        )
    }

    /// Appends a row's value, which is not null.
    #[inline(always)]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Int2(values) => field(&values[row].to_be_bytes(), out),
            Self::Int4(values) => field(&values[row].to_be_bytes(), out),
            Self::Int8(values) => field(&values[row].to_be_bytes(), out),
            Self::Float4(values) => field(&values[row].to_be_bytes(), out),
            Self::Float8(values) => field(&values[row].to_be_bytes(), out),
            Self::Numeric(values, scale) => numeric(values[row], *scale, out),
            Self::Date(values) => field(&(values[row] - EPOCH_DAYS).to_be_bytes(), out),
            Self::Ticks(values, zero) => field(&(values[row] / 10 - zero).to_be_bytes(), out),
            Self::Zoned(values) => field(&(unpack_offset(values[row]).0 / 10 - EPOCH_MICROSECONDS).to_be_bytes(), out),
            Self::Bool(values) => field(&[values.value(row).into()], out),
            Self::Utf8(values) => match values.views()[row] {
                // A short text is in its view, after its length, and is copied with the view's padding.
                view if view as u32 <= 12 => {
                    let end = out.len() + 4 + view as u32 as usize;
                    out.extend_from_slice(&(view >> 32 << 32 | u128::from((view as u32).swap_bytes())).to_le_bytes());
                    out.truncate(end);
                }
                _ => field(values.value(row).as_bytes(), out),
            },
            Self::Bytes(values) => field(values.value(row), out),
            Self::Spelled(prefix, values) => {
                out.extend_from_slice(prefix);
                values.write(row, out);
            }
            Self::Escaped(values) => escaped(values.value(row).as_bytes(), out),
        }
    }
}

#[inline(always)]
fn field(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_be_bytes());
    out.extend_from_slice(value);
}

fn escaped(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = text.iter().position(|byte| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r')) {
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(match text[at] {
            b'\t' => b"\\t",
            b'\n' => b"\\n",
            b'\r' => b"\\r",
            _ => b"\\\\",
        });
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

/// The count of digits in base 10,000, the power of the first, the sign and the scale, and then the digits.
#[inline]
fn numeric(unscaled: i128, scale: u8, out: &mut Vec<u8>) {
    let mut rest = unscaled.unsigned_abs();
    let mut digits = [0_u16; 12];
    let mut count = 0;
    if !scale.is_multiple_of(4) {
        digits[0] = match scale % 4 {
            1 => take::<10>(&mut rest) * 1000,
            2 => take::<100>(&mut rest) * 100,
            _ => take::<1000>(&mut rest) * 10,
        };
        count = 1;
    }
    while rest > 0 {
        digits[count] = take::<10_000>(&mut rest);
        count += 1;
    }
    let weight = count as i16 - 1 - i16::from(scale.div_ceil(4));
    let sign = if unscaled < 0 { 0x4000 } else { 0 };
    out.extend_from_slice(&(8 + 2 * count as u32).to_be_bytes());
    let head = [count as u16, weight as u16, sign, scale.into()].map(u16::to_be_bytes);
    out.extend_from_slice(head.as_flattened());
    digits[..count].iter().rev().for_each(|digit| out.extend_from_slice(&digit.to_be_bytes()));
}

/// Divides, and gives the remainder. Most values fit 64 bits, where that is far cheaper.
#[inline(always)]
fn take<const BY: u64>(rest: &mut u128) -> u16 {
    let (quotient, remainder) = match u64::try_from(*rest) {
        Ok(small) => ((small / BY).into(), (small % BY) as u16),
        Err(_) => (*rest / u128::from(BY), (*rest % u128::from(BY)) as u16),
    };
    *rest = quotient;
    remainder
}
