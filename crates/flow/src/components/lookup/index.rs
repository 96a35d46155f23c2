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

use super::integers::Integers;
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
    /// Arrow's view of a text that is short enough to lie in it, which is padded with zeros.
    Short([u32; 4]),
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
            let texts = column.array.as_string_view();
            for (row, &view) in texts.views().iter().enumerate() {
                let key = || match view as u32 {
                    ..=12 => Key::Short([0, 32, 64, 96].map(|shift| (view >> shift) as u32)),
                    _ => Key::Bytes(texts.value(row).as_bytes()),
                };
                each(row, texts.is_valid(row).then(key).or(null));
            }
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
    null: Option<u32>,
    integers: Integers,
    short_texts: HashMap<[u32; 4], u32, RandomState>,
    others: HashTable<Stored>,
    /// The bytes of every key in `others`.
    arena: Vec<u8>,
    hasher: RandomState,
}

struct Stored {
    /// Kept so that growing the table does not visit every key.
    hash: u64,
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
    /// Adds rows of the reference, the first of which has the number `first`. Returns those whose key an earlier row has.
    pub fn extend(&mut self, keys: &[(&Column, KeyKind)], rows: usize, nulls_match: bool, first: u32) -> Vec<usize> {
        if let [(column, KeyKind::Integer)] = keys {
            let wide = cast(column, DataType::I8, Locale::EN_US).column;
            self.integers.make_room(wide.array.as_primitive::<Int64Type>().iter().flatten());
        }
        let mut repeats = Vec::new();
        each_key(keys, rows, nulls_match, |row, key| {
            if key.is_some_and(|key| !self.insert(key, first + row as u32)) {
                repeats.push(row);
            }
        });
        repeats
    }

    #[inline(always)]
    fn insert(&mut self, key: Key, row: u32) -> bool {
        match key {
            Key::Null => *self.null.get_or_insert(row) == row,
            Key::Integer(integer) => self.integers.insert(integer, row),
            Key::Short(view) => *self.short_texts.entry(view).or_insert(row) == row,
            Key::Bytes(bytes) => {
                let Self { others, arena, hasher, .. } = self;
                let hash = hasher.hash_one(bytes);
                let entry = others.entry(hash, |stored| stored.bytes(arena) == bytes, |stored| stored.hash);
                let Entry::Vacant(vacant) = entry else { return false };
                vacant.insert(Stored { hash, start: arena.len(), len: bytes.len() as u32, row });
                arena.extend(bytes);
                true
            }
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
            Key::Integer(integer) => self.integers.get(integer),
            Key::Short(view) => self.short_texts.get(&view).copied(),
            Key::Bytes(bytes) => {
                let found = self.others.find(self.hasher.hash_one(bytes), |stored| stored.bytes(&self.arena) == bytes);
                found.map(|stored| stored.row)
            }
        }
    }
}
