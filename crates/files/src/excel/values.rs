//! What a cell holds for a value. One that a number cannot hold exactly becomes text.

use std::borrow::Cow;
use std::fmt::Write;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use piton_expr::calendar::TICKS_PER_DAY;
use piton_expr::{Column, DataType, FaultKind, RowFault, TextStyle, TextWriter};

use super::LONGEST_TEXT;
use super::book::{EPOCH_1900, EPOCH_1904};

pub enum Content<'a> {
    Empty,
    /// It is never taken for a formula.
    Text(Cow<'a, str>),
    Number(String),
    Bool(bool),
    /// Days, and the style that shows them.
    Date(f64, u32),
}

/// The values that are too long for a cell.
pub fn faults(column: &Column) -> Vec<RowFault> {
    let length = |row: usize| match column.array.as_binary_view_opt() {
        Some(bytes) => 2 * bytes.value(row).len(),
        None => Some(column.texts().value(row))
            .filter(|text| text.len() > LONGEST_TEXT)
            .map_or(0, |text| text.encode_utf16().count()),
    };
    let rows = if column.data_type.is_text() || column.data_type.is_binary() { column.len() } else { 0 };
    let too_long = (0..rows).filter(|&row| column.array.is_valid(row) && length(row) > LONGEST_TEXT);
    let message = |row| format!("{} characters are too long for a cell, which holds {LONGEST_TEXT}", length(row));
    too_long.map(|row| RowFault { row, kind: FaultKind::Error, message: message(row) }).collect()
}

/// How a workbook keeps dates.
#[derive(Clone, Copy, Default)]
pub struct Dates {
    pub is_1904: bool,
    /// For a date, a date with a time, and a time.
    pub styles: [u32; 3],
}

pub struct Contents<'a> {
    column: &'a Column,
    ints: Cow<'a, [i128]>,
    writer: TextWriter<'a>,
    dates: Dates,
}

impl<'a> Contents<'a> {
    pub fn new(column: &'a Column, dates: Dates) -> Self {
        let data_type = column.data_type;
        let has_ints = data_type.is_temporal() || data_type.is_number() && !data_type.is_float();
        let ints = if has_ints { column.ints() } else { Cow::Borrowed(&[][..]) };
        Contents { column, ints, writer: TextWriter::new(column, &TextStyle::strict()), dates }
    }

    pub fn at(&self, row: usize) -> Content<'a> {
        let (column, text) = (self.column, || Content::Text(self.writer.text(row).into()));
        match column.data_type {
            _ if column.array.is_null(row) => Content::Empty,
            DataType::Bool => Content::Bool(column.array.as_boolean().value(row)),
            DataType::DbTimestampOffset { .. } => text(),
            kind if kind.is_text() => Content::Text(column.texts().value(row).into()),
            kind if kind.is_float() => {
                let number = self.writer.text(row);
                if number.parse().is_ok_and(f64::is_finite) { Content::Number(number) } else { text() }
            }
            kind if kind.is_number() && fits_a_double(self.ints[row], kind.scale()) => {
                Content::Number(self.writer.text(row))
            }
            kind if kind.is_temporal() => self.date(self.ints[row] as i64).unwrap_or_else(text),
            _ => text(),
        }
    }

    fn date(&self, value: i64) -> Option<Content<'a>> {
        let (kind, [date, moment, time]) = (self.column.data_type, self.dates.styles);
        // Before March 1900, spreadsheets disagree by a day.
        let (epoch, first) = if self.dates.is_1904 { (EPOCH_1904, 1) } else { (EPOCH_1900, 61) };
        let (ticks, first, style) = match kind {
            DataType::DbDate => ((value - epoch) * TICKS_PER_DAY, first, date),
            _ if kind.is_time() => (value, 0, time),
            _ => (value - epoch * TICKS_PER_DAY, first, moment),
        };
        let is_exact = ticks >= first * TICKS_PER_DAY && ticks % 10_000 == 0;
        is_exact.then(|| Content::Date((ticks / 10_000) as f64 / 86_400_000.0, style))
    }
}

/// Excel keeps 15 digits. Zeros that end a fraction do not count.
fn fits_a_double(mut unscaled: i128, mut scale: u8) -> bool {
    const LIMIT: u128 = 10_u128.pow(15);
    while unscaled.unsigned_abs() >= LIMIT && scale > 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    unscaled.unsigned_abs() < LIMIT
}

impl Content<'_> {
    /// Ends a cell whose tag has been begun.
    pub fn write(self, prefix: &str, style: Option<u32>, out: &mut String) {
        if let Some(style) = if let Content::Date(_, own) = self { Some(own) } else { style } {
            let _ = write!(out, r#" s="{style}""#);
        }
        let (kind, value) = match self {
            Content::Empty => return out.push_str("/>"),
            Content::Text(text) => {
                out.extend([r#" t="inlineStr"><"#, prefix, "is><", prefix, r#"t xml:space="preserve">"#]);
                escape(&text, out);
                return out.extend(["</", prefix, "t></", prefix, "is></", prefix, "c>"]);
            }
            Content::Number(number) => ("", number),
            Content::Bool(value) => (r#" t="b""#, u8::from(value).to_string()),
            Content::Date(days, _) => ("", days.to_string()),
        };
        out.extend([kind, "><", prefix, "v>", &value, "</", prefix, "v></", prefix, "c>"]);
    }
}

/// Besides XML's escapes, a workbook has `_x000D_` for what XML cannot hold.
fn escape(text: &str, out: &mut String) {
    let looks_escaped =
        |rest: &[u8]| matches!(rest, [b'_', b'x', code @ .., b'_'] if code.iter().all(u8::is_ascii_hexdigit));
    for (at, letter) in text.char_indices() {
        match letter {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '\t' | '\n' => out.push(letter),
            '_' if text.as_bytes().get(at..at + 7).is_some_and(looks_escaped) => out.push_str("_x005F_"),
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => drop(write!(out, "_x{:04X}_", letter as u32)),
            _ => out.push(letter),
        }
    }
}
