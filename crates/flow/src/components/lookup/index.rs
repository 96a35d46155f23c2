//! A hash index from keys to the rows of a reference. Keys are equal when their values are, whatever their types.

use std::hash::BuildHasher;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, UInt32Array};
use arrow_buffer::NullBufferBuilder;
use foldhash::fast::RandomState;
use hashbrown::hash_table::Entry;
use hashbrown::{HashMap, HashTable};
use piton_expr::{Column, DataType, Datum, Locale, calendar, cast};
use piton_model::Diagnostic;

use crate::plan::Slot;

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

#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// The null of a key with one column.
    Null,
    Integer(i64),
    Bytes(&'a [u8]),
}

/// Calls `each` for every row, with None for a key that can match nothing.
#[inline]
pub fn each_key(keys: &[(&Column, KeyKind)], rows: usize, nulls_match: bool, mut each: impl FnMut(usize, Option<Key>)) {
    let null = nulls_match.then_some(Key::Null);
    match keys {
        [(column, KeyKind::Integer)] => {
            let wide = cast(column, DataType::I8, Locale::EN_US).column;
            let integers = wide.array.as_primitive::<Int64Type>().iter();
            integers.enumerate().for_each(|(row, integer)| each(row, integer.map(Key::Integer).or(null)));
        }
        [(column, KeyKind::Text)] => {
            let texts = column.array.as_string_view().iter();
            texts.enumerate().for_each(|(row, text)| each(row, text.map(|text| Key::Bytes(text.as_bytes())).or(null)));
        }
        _ => {
            let mut bytes = Vec::new();
            for row in 0..rows {
                bytes.clear();
                keys.iter().for_each(|&(column, kind)| encode_part(column, kind, row, &mut bytes));
                let whole = keys.iter().all(|(column, _)| column.array.is_valid(row));
                each(row, (whole || nulls_match).then_some(Key::Bytes(&bytes)));
            }
        }
    }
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

/// No reference has so many rows.
const NO_ROW: u32 = u32::MAX;

#[derive(Default)]
pub struct Index {
    null: Option<u32>,
    integers: HashMap<i64, u32, RandomState>,
    /// Takes the place of `integers` where they lie close together: the least, and the row of each from there on.
    dense: (i64, Vec<u32>),
    others: HashTable<Stored>,
    /// The bytes of every key in `others`.
    arena: Vec<u8>,
    hasher: RandomState,
}

struct Stored {
    start: usize,
    len: u32,
    row: u32,
}

impl Stored {
    fn bytes<'a>(&self, arena: &'a [u8]) -> &'a [u8] {
        &arena[self.start..][..self.len as usize]
    }
}

impl Index {
    /// Returns false if an earlier row has the key.
    pub fn insert(&mut self, key: Key, row: u32) -> bool {
        match key {
            Key::Null => *self.null.get_or_insert(row) == row,
            Key::Integer(integer) => *self.integers.entry(integer).or_insert(row) == row,
            Key::Bytes(bytes) => {
                let Self { others, arena, hasher, .. } = self;
                let rehash = |stored: &Stored| hasher.hash_one(stored.bytes(arena));
                let entry = others.entry(hasher.hash_one(bytes), |stored| stored.bytes(arena) == bytes, rehash);
                let Entry::Vacant(vacant) = entry else { return false };
                vacant.insert(Stored { start: arena.len(), len: bytes.len() as u32, row });
                arena.extend(bytes);
                true
            }
        }
    }

    /// Call it after the last insert. Surrogate keys then need no hash, and far less of the cache.
    pub fn finish(&mut self) {
        let (Some(&least), Some(&most)) = (self.integers.keys().min(), self.integers.keys().max()) else { return };
        if most.abs_diff(least) < 4 * self.integers.len() as u64 {
            let mut rows = vec![NO_ROW; most.abs_diff(least) as usize + 1];
            std::mem::take(&mut self.integers)
                .into_iter()
                .for_each(|(key, row)| rows[key.abs_diff(least) as usize] = row);
            self.dense = (least, rows);
        }
    }

    /// For each row, its match in the reference or else null.
    pub fn find(&self, keys: &[(&Column, KeyKind)], rows: usize, nulls_match: bool) -> UInt32Array {
        let mut found = vec![0; rows];
        let mut missed = Vec::new();
        each_key(keys, rows, nulls_match, |row, key| match key.and_then(|key| self.get(key)) {
            Some(reference) => found[row] = reference,
            None => missed.push(row),
        });
        let mut matched = NullBufferBuilder::new(rows);
        matched.append_n_non_nulls(rows);
        missed.into_iter().for_each(|row| matched.set_bit(row, false));
        UInt32Array::new(found.into(), matched.finish())
    }

    #[inline(always)]
    fn get(&self, key: Key) -> Option<u32> {
        match key {
            Key::Null => self.null,
            Key::Integer(integer) if !self.dense.1.is_empty() => {
                let place = usize::try_from(integer.checked_sub(self.dense.0)?).ok()?;
                self.dense.1.get(place).copied().filter(|&row| row != NO_ROW)
            }
            Key::Integer(integer) => self.integers.get(&integer).copied(),
            Key::Bytes(bytes) => {
                let found = self.others.find(self.hasher.hash_one(bytes), |stored| stored.bytes(&self.arena) == bytes);
                found.map(|stored| stored.row)
            }
        }
    }
}
