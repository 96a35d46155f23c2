//! A hash index from keys to the rows of a reference. Keys are equal when their values are, whatever their types.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array, UInt32Array};
use arrow_buffer::BooleanBuffer;
use piton_expr::{Column, DataType, Datum, Locale, calendar, cast};
use piton_model::Diagnostic;

use super::byte_keys::{ByteKeys, Probes};
use super::integers::Integers;
use crate::plan::Slot;

/// No reference has so many rows.
pub const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    /// Both sides fit in 64 signed bits.
    Integer,
    Number,
    Text,
    Instant,
    Time,
    Bytes,
    Bool,
}

impl KeyKind {
    pub fn of(incoming: &Slot, reference: &Slot) -> Result<Self, Diagnostic> {
        use KeyKind::{Integer, Number};
        match (Self::of_type(incoming.data_type), Self::of_type(reference.data_type)) {
            (a, b) if a == b => Ok(a),
            (Integer, Number) | (Number, Integer) => Ok(Number),
            _ => Err(Diagnostic::new(format!(
                "the key `{}` is {}, but the reference's `{}` is {}, so they could never be equal",
                incoming.name, incoming.data_type, reference.name, reference.data_type
            ))
            .help("give both the same type: list it under `types:` where the column is read, or convert it first")),
        }
    }

    fn of_type(data_type: DataType) -> Self {
        match data_type {
            DataType::Bool => Self::Bool,
            DataType::Ui8 => Self::Number,
            DataType::DbTime | DataType::DbTime2 { .. } => Self::Time,
            DataType::Bytes { .. } | DataType::Image | DataType::Guid => Self::Bytes,
            other if other.is_integer() => Self::Integer,
            other if other.is_text() => Self::Text,
            other if other.is_temporal() => Self::Instant,
            _ => Self::Number,
        }
    }
}

/// The keys of some rows, in the form that the index takes.
enum Keys {
    Integers(Int64Array),
    Bytes(Probes),
}

/// Bytes that are the same for two rows of these columns only if their values are.
pub fn key_bytes(columns: &[&Column], row: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    columns.iter().for_each(|column| encode_part(column, KeyKind::of_type(column.data_type), row, &mut bytes));
    bytes
}

/// Compares one row each of two columns. A null equals a null.
pub fn are_equal(kind: KeyKind, a: (&Column, usize), b: (&Column, usize)) -> bool {
    let bytes = |(column, row)| {
        let mut bytes = Vec::new();
        encode_part(column, kind, row, &mut bytes);
        bytes
    };
    bytes(a) == bytes(b)
}

fn encode_part(column: &Column, kind: KeyKind, row: usize, out: &mut Vec<u8>) {
    let start = out.len();
    if column.array.is_valid(row) {
        encode(column, kind, row, out);
        out.push(1);
    }
    // The length keeps ("ab", "c") apart from ("a", "bc").
    out.extend(((out.len() - start) as u32).to_le_bytes());
}

/// Appends bytes that are the same for equal values of one kind.
fn encode(column: &Column, kind: KeyKind, row: usize, out: &mut Vec<u8>) {
    if kind == KeyKind::Text {
        return out.extend(column.array.as_string_view().value(row).as_bytes());
    }
    if let Some(integers) = column.array.as_primitive_opt::<Int64Type>().filter(|_| kind == KeyKind::Integer) {
        return out.extend(i128::from(integers.value(row)).to_le_bytes());
    }
    let mut print = |text: std::fmt::Arguments| out.write_fmt(text).expect("writing to memory cannot fail");
    match (column.value(row).datum, column.data_type) {
        (Datum::Int(mut digits), data_type) if kind == KeyKind::Number => {
            let mut scale = usize::from(data_type.scale());
            while scale > 0 && digits % 10 == 0 {
                (digits, scale) = (digits / 10, scale - 1);
            }
            let (sign, unit) = (if digits < 0 { "-" } else { "" }, 10_u128.pow(scale as u32));
            print(format_args!("{sign}{}", digits.unsigned_abs() / unit));
            if scale > 0 {
                print(format_args!(".{:0scale$}", digits.unsigned_abs() % unit));
            }
        }
        // A float stands for the shortest decimal that reads back as it. Adding zero turns -0 into 0.
        (Datum::Float(float), DataType::R4) => print(format_args!("{}", float as f32 + 0.0)),
        (Datum::Float(float), _) => print(format_args!("{}", float + 0.0)),
        (Datum::Int(days), DataType::DbDate) => out.extend((days * i128::from(calendar::TICKS_PER_DAY)).to_le_bytes()),
        (Datum::Int(packed), DataType::DbTimestampOffset { .. }) => {
            out.extend(i128::from(calendar::unpack_offset(packed).0).to_le_bytes());
        }
        (Datum::Int(integer), _) => out.extend(integer.to_le_bytes()),
        (Datum::Bool(truth), _) => out.push(truth.into()),
        (Datum::Bytes(bytes), _) => out.extend(bytes),
        (Datum::Text(text), _) => out.extend(text.as_bytes()),
        (Datum::Null, _) => {}
    }
}

#[derive(Default)]
pub struct Index {
    /// The row whose key, of one column, is null.
    null: Option<u32>,
    integers: Integers,
    others: ByteKeys,
}

impl Index {
    fn keys(&self, keys: &[(&Column, KeyKind)], rows: usize, nulls_match: bool) -> Keys {
        let mut probes = Probes::default();
        match keys {
            [(column, KeyKind::Integer)] => {
                return Keys::Integers(cast(column, DataType::I8, Locale::EN_US).column.array.as_primitive().clone());
            }
            [(column, KeyKind::Text)] => probes.extend_texts(column.texts(), &self.others),
            _ => {
                let mut bytes = Vec::new();
                for row in 0..rows {
                    bytes.clear();
                    keys.iter().for_each(|&(column, kind)| encode_part(column, kind, row, &mut bytes));
                    let whole = keys.iter().all(|(column, _)| column.array.is_valid(row));
                    probes.push((whole || nulls_match).then_some(&bytes), &self.others);
                }
            }
        }
        Keys::Bytes(probes)
    }

    /// Adds rows of the reference, the first of which has the number `first`. Returns those that repeat a key.
    pub fn extend(&mut self, keys: &[(&Column, KeyKind)], rows: usize, nulls_match: bool, first: u32) -> Vec<usize> {
        let keys = self.keys(keys, rows, nulls_match);
        let (Index { null, integers, others }, number) = (self, |row: usize| first + row as u32);
        let mut repeats_null = |row| nulls_match && *null.get_or_insert(number(row)) != number(row);
        let mut repeats = |row, is_new: Option<bool>| is_new.map_or_else(|| repeats_null(row), |is_new| !is_new);
        match keys {
            Keys::Integers(keys) => {
                integers.make_room(keys.iter().flatten());
                let mut insert = |row| keys.is_valid(row).then(|| integers.insert(keys.value(row), number(row)));
                (0..rows).filter(|&row| repeats(row, insert(row))).collect()
            }
            Keys::Bytes(probes) => {
                others.make_room(rows);
                (0..rows).filter(|&row| repeats(row, others.insert(&probes, row, number(row)))).collect()
            }
        }
    }

    /// For each row, its match in the reference or else null.
    pub fn find(&self, keys: &[(&Column, KeyKind)], rows: usize, nulls_match: bool) -> UInt32Array {
        let null = self.null.filter(|_| nulls_match).unwrap_or(NO_ROW);
        let found: Vec<u32> = match self.keys(keys, rows, nulls_match) {
            Keys::Integers(keys) => keys.iter().map(|key| key.map_or(null, |key| self.integers.get(key))).collect(),
            Keys::Bytes(probes) => (0..rows).map(|row| self.others.get(&probes, row).unwrap_or(null)).collect(),
        };
        if !found.contains(&NO_ROW) {
            return found.into();
        }
        let matched = BooleanBuffer::collect_bool(rows, |row| found[row] != NO_ROW);
        let found = found.into_iter().map(|row| if row == NO_ROW { 0 } else { row });
        UInt32Array::new(found.collect(), Some(matched.into()))
    }
}
