//! Writing columns as text.

use std::borrow::Cow;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type, Int64Type};
use arrow_array::{BinaryViewArray, BooleanArray, StringViewArray};

use super::TextStyle;
use super::digits::{self, Short, write_scaled};
use crate::calendar::{Moment, TICKS_PER_SECOND, date_of, date_time_of, split, ymd_of};
use crate::{Column, DataType};

/// Spells the rows of a column. The strict style is ISO 8601, and lossless.
pub struct TextWriter<'a> {
    values: Values<'a>,
    data_type: DataType,
    style: TextStyle,
    point: char,
}

enum Values<'a> {
    Text(&'a StringViewArray),
    I4(&'a [i32]),
    I8(&'a [i64]),
    Exact(Cow<'a, [i128]>, usize),
    Float(Cow<'a, [f64]>),
    Date(&'a [i32]),
    Temporal(Cow<'a, [i128]>),
    Bool(&'a BooleanArray),
    Bytes(&'a BinaryViewArray),
}

impl<'a> TextWriter<'a> {
    pub fn new(column: &'a Column, style: &TextStyle) -> TextWriter<'a> {
        let (data_type, array) = (column.data_type, &column.array);
        let values = match data_type {
            DataType::Bool => Values::Bool(array.as_boolean()),
            DataType::I4 => Values::I4(array.as_primitive::<Int32Type>().values()),
            DataType::I8 => Values::I8(array.as_primitive::<Int64Type>().values()),
            DataType::DbDate => Values::Date(array.as_primitive::<Date32Type>().values()),
            _ if data_type.is_text() => Values::Text(column.texts()),
            _ if data_type.is_float() => Values::Float(column.floats()),
            _ if data_type.is_number() => Values::Exact(column.ints(), data_type.scale().into()),
            _ if data_type.is_temporal() => Values::Temporal(column.ints()),
            _ => Values::Bytes(array.as_binary_view()),
        };
        TextWriter { values, data_type, style: *style, point: style.point().unwrap_or('.') }
    }

    /// Appends the UTF-8 text of a row that is not null.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        match &self.values {
            Values::Text(values) => out.extend_from_slice(values.value(row).as_bytes()),
            Values::I4(values) => write_scaled(values[row].into(), 0, 0, out),
            Values::I8(values) => write_scaled(values[row], 0, 0, out),
            Values::Exact(values, scale) => self.write_exact(values[row], *scale, out),
            Values::Float(values) => self.write_float(values[row], out),
            Values::Date(values) => write_date(values[row], out),
            Values::Temporal(values) => self.write_temporal(values[row], out),
            Values::Bool(values) => out.extend_from_slice(match (values.value(row), self.style.strict) {
                (true, true) => b"true",
                (false, true) => b"false",
                (true, false) => b"True",
                (false, false) => b"False",
            }),
            Values::Bytes(values) => self.write_bytes(values.value(row), out),
        }
    }

    /// For most numbers and dates, puts what [`Self::write`] appends at the start of `slot`, and gives its length.
    #[inline(always)]
    pub fn short(&self, row: usize, slot: &mut [u8; 32]) -> Option<usize> {
        let (text, len) = match &self.values {
            Values::I4(values) => digits::short(values[row].into(), 0, 0),
            Values::I8(values) => digits::short(values[row], 0, 0),
            Values::Exact(values, scale) if self.point.is_ascii() && !self.trims() => {
                digits::short(values[row].try_into().ok()?, *scale, self.point as u8)
            }
            Values::Date(values) => spell_date(values[row]),
            _ => None,
        }?;
        slot[..16].copy_from_slice(&text.to_le_bytes());
        Some(len)
    }

    /// Whether zeros at the end of a fraction are left out.
    #[inline]
    fn trims(&self) -> bool {
        self.data_type == DataType::Cy && !self.style.strict
    }

    /// The text of a row that is not null.
    pub fn text(&self, row: usize) -> String {
        let mut out = Vec::new();
        self.write(row, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }

    #[inline]
    fn write_exact(&self, value: i128, scale: usize, out: &mut Vec<u8>) {
        let trims = self.trims();
        match i64::try_from(value) {
            Ok(value) if scale <= 18 && self.point.is_ascii() && !trims => {
                write_scaled(value, scale, self.point as u8, out);
            }
            _ => {
                let digits = format!("{:01$}", value.unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                let fraction = if trims { fraction.trim_end_matches('0') } else { fraction };
                let _ = write!(out, "{}{whole}", if value < 0 { "-" } else { "" });
                if !fraction.is_empty() {
                    let _ = write!(out, "{}{fraction}", self.point);
                }
            }
        }
    }

    /// The shortest digits that read back as the same float.
    fn write_float(&self, value: f64, out: &mut Vec<u8>) {
        let start = out.len();
        let plain = value == 0.0 || !value.is_finite() || (1e-5..1e15).contains(&value.abs());
        let (is_single, mut buffer) = (self.data_type == DataType::R4, zmij::Buffer::new());
        let _ = match (is_single, plain) {
            // In this range the library uses no exponent.
            _ if (1e-4..1e12).contains(&value.abs()) => {
                let text = if is_single { buffer.format_finite(value as f32) } else { buffer.format_finite(value) };
                out.write_all(text.strip_suffix(".0").unwrap_or(text).as_bytes())
            }
            (true, true) => write!(out, "{}", value as f32),
            (true, false) => write!(out, "{:E}", value as f32),
            (false, true) => write!(out, "{value}"),
            (false, false) => write!(out, "{value:E}"),
        };
        let find = |out: &[u8], byte| memchr::memchr(byte, &out[start..]).map(|at| start + at);
        if !plain
            && value.abs() > 1.0
            && let Some(at) = find(out, b'E')
        {
            out.insert(at + 1, b'+');
        }
        if self.point != '.'
            && let Some(at) = find(out, b'.')
        {
            out.splice(at..=at, self.point.encode_utf8(&mut [0; 4]).bytes());
        }
    }

    fn write_temporal(&self, value: i128, out: &mut Vec<u8>) {
        let (data_type, strict) = (self.data_type, self.style.strict);
        let moment = Moment::of(value, data_type);
        let (days, time) = split(moment.local());
        if data_type == DataType::Date
            && !strict
            && let Some(conventions) = self.style.locale.conventions()
        {
            let moment = date_time_of(moment.utc);
            let _ = write!(out, "{}", moment.format(conventions.date));
            if time >= TICKS_PER_SECOND {
                let _ = write!(out, " {}", moment.format(conventions.time));
            }
            return;
        }
        if data_type.has_date() {
            write_date(days, out);
            out.push(b' ');
        }
        let (seconds, fraction) = ((time / TICKS_PER_SECOND) as u32, (time % TICKS_PER_SECOND) as u32);
        let ([h0, h1], [m0, m1], [s0, s1]) = (pair(seconds / 3600), pair(seconds / 60 % 60), pair(seconds % 60));
        out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);

        let mut digits = [b'0'; 9];
        digits[..8].copy_from_slice(&digits::eight(u64::from(fraction) * 10).to_le_bytes());
        let (separator, width) = match data_type {
            _ if strict && fraction == 0 => (b'.', 0),
            _ if strict => (b'.', digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)),
            DataType::DbTimestamp => (b'.', if fraction == 0 { 0 } else { 9 }),
            DataType::FileTime => (b':', 3),
            DataType::Date => (b'.', 0),
            _ => (b'.', usize::from(data_type.scale().min(7))),
        };
        if width > 0 {
            out.push(separator);
            out.extend_from_slice(&digits[..width]);
        }
        if let DataType::DbTimestampOffset { .. } = data_type {
            let (sign, minutes) = (if moment.offset < 0 { '-' } else { '+' }, moment.offset.unsigned_abs());
            let _ = write!(out, "{}{sign}{:02}:{:02}", if strict { "" } else { " " }, minutes / 60, minutes % 60);
        }
    }

    fn write_bytes(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let guid = self.data_type == DataType::Guid;
        let braces = guid && !self.style.strict;
        let digits = if guid && self.style.strict { b"0123456789abcdef" } else { b"0123456789ABCDEF" };
        out.extend(braces.then_some(b'{'));
        let push = |bytes: &[u8], out: &mut Vec<u8>| {
            out.extend(bytes.iter().flat_map(|byte| [byte >> 4, byte & 15].map(|half| digits[usize::from(half)])));
        };
        let mut rest = bytes;
        for &len in if guid { &[4, 2, 2, 2][..] } else { &[] } {
            let Some((group, after)) = rest.split_at_checked(len) else { break };
            push(group, out);
            out.push(b'-');
            rest = after;
        }
        push(rest, out);
        out.extend(braces.then_some(b'}'));
    }
}

#[inline]
fn pair(value: u32) -> [u8; 2] {
    [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]
}

/// None outside the years 1 to 9999.
#[inline(always)]
fn spell_date(days: i32) -> Option<Short> {
    let (year, month, day) = ymd_of(days)?;
    let digits = digits::eight((year * 10_000 + month * 100 + day).into());
    let year_and_month = digits & 0xffff_ffff | (digits >> 32 & 0xffff) << 40 | u64::from_le_bytes(*b"\0\0\0\0-\0\0-");
    Some((u128::from(year_and_month) | u128::from(digits >> 48) << 64, 10))
}

#[inline]
fn write_date(days: i32, out: &mut Vec<u8>) {
    match spell_date(days) {
        Some((text, _)) => out.extend_from_slice(&text.to_le_bytes()[..10]),
        None => _ = write!(out, "{}", date_of(days)),
    }
}
