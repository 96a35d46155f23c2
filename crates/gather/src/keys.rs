//! Keys as bytes that order as their values do. No key is the start of another.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use piton_expr::collation::write_sort_key;
use piton_expr::{Column, DataType};
use piton_model::{Comparison, Diagnostic, Key};

use crate::cells::{self, Cells, Values};
use crate::fold::fold;

/// Every other value starts with a greater byte.
const NULL: u8 = 0;
const PRESENT: u8 = 1;

pub fn check_type(data_type: DataType) -> Result<(), Diagnostic> {
    if !data_type.is_blob() {
        return Ok(());
    }
    let instead = if data_type.is_text() { "DT_WSTR" } else { "DT_BYTES" };
    Err(Diagnostic::new(format!("a {data_type} column cannot be a key, since its values are not compared"))
        .help(format!("convert it to {instead} first")))
}

pub fn check(types: &[DataType], keys: &[Key<usize>]) -> Result<(), Diagnostic> {
    if keys.is_empty() {
        return Err(Diagnostic::new("there is no key column"));
    }
    keys.iter().try_for_each(|key| check_type(types[key.column]))
}

pub fn ascending(column: usize, comparison: Comparison) -> Key<usize> {
    Key { column, descending: false, comparison }
}

/// The key columns of a batch.
pub struct KeyWriter<'a> {
    columns: Vec<KeyColumn<'a>>,
    folded: String,
}

struct KeyColumn<'a> {
    cells: Cells<'a>,
    key: &'a Key<usize>,
    /// The low bits of a timestamp that hold its offset.
    ignored_bits: u32,
}

impl<'a> KeyWriter<'a> {
    pub fn new(columns: &'a [Column], keys: &'a [Key<usize>]) -> KeyWriter<'a> {
        let open = |key: &'a Key<usize>| {
            let column = &columns[key.column];
            let ignored_bits = if matches!(column.data_type, DataType::DbTimestampOffset { .. }) { 16 } else { 0 };
            KeyColumn { cells: Cells::new(column), key, ignored_bits }
        };
        KeyWriter { columns: keys.iter().map(open).collect(), folded: String::new() }
    }

    pub fn has_null(&self, row: usize) -> bool {
        self.columns.iter().any(|column| column.cells.is_null(row))
    }

    #[inline]
    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) {
        self.write_with(row, write_sort_key, out);
    }

    /// Keys that are equal when the others are, but in no useful order. Those of texts are shorter and differ sooner.
    #[inline]
    pub fn write_unordered(&mut self, row: usize, out: &mut Vec<u8>) {
        let write_text = |text: &str, out: &mut Vec<u8>| {
            out.extend_from_slice(&(FixedState::default().hash_one(text) as u32).to_le_bytes());
            cells::put(text.as_bytes(), out);
        };
        self.write_with(row, write_text, out);
    }

    #[inline]
    fn write_with(&mut self, row: usize, write_text: impl Fn(&str, &mut Vec<u8>), out: &mut Vec<u8>) {
        for KeyColumn { cells, key, ignored_bits } in &self.columns {
            let start = out.len();
            match &cells.values {
                _ if cells.is_null(row) => out.push(NULL),
                Values::Ints(values) => write_int(values[row] >> ignored_bits, out),
                Values::Floats(values) => write_float(values[row], out),
                Values::Bytes(values) => write_bytes(values.value(row), out),
                Values::Texts(values) => {
                    out.push(PRESENT);
                    write_text(compared(values.value(row), key.comparison, &mut self.folded), out);
                }
            }
            if key.descending {
                out[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
    }
}

/// The sign and length come first, so that a small number is short whatever its type.
#[inline]
fn write_int(value: i128, out: &mut Vec<u8>) {
    let (bytes, digits) = match i64::try_from(value) {
        Ok(small) => {
            let bytes = (71 - (small ^ (small >> 63)).leading_zeros()) / 8;
            (bytes, i128::from(small.wrapping_shl(64 - 8 * bytes)) << 64)
        }
        Err(_) => {
            let bytes = (135 - (value ^ (value >> 127)).leading_zeros()) / 8;
            (bytes, value << (128 - 8 * bytes))
        }
    };
    let mut key = [if value < 0 { 0x7F - bytes as u8 } else { 0x80 + bytes as u8 }; 17];
    key[1..].copy_from_slice(&digits.to_be_bytes());
    let end = out.len() + 1 + bytes as usize;
    out.extend_from_slice(&key);
    out.truncate(end);
}

/// The two zeros are equal. So are all NaNs, which come last.
#[inline]
fn write_float(value: f64, out: &mut Vec<u8>) {
    out.push(PRESENT);
    out.extend_from_slice(&float_rank(value + 0.0).to_be_bytes());
}

#[inline]
pub fn float_rank(value: f64) -> u64 {
    match value.to_bits() {
        _ if value.is_nan() => u64::MAX,
        bits if value.is_sign_negative() => !bits,
        bits => bits | 1 << 63,
    }
}

/// Two zeros end it, so a zero within it is followed by a one.
fn write_bytes(value: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    for piece in value.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(&[0]).then_some(1));
    }
    out.extend_from_slice(&[0, 0]);
}

/// What counts of a text under the comparison.
#[inline]
pub fn compared<'a>(text: &'a str, comparison: Comparison, folded: &'a mut String) -> &'a str {
    if comparison == Comparison::default() {
        return text;
    }
    fold(text, comparison, folded);
    folded
}
