//! The loops that compute operators and functions over columns.

pub mod arithmetic;
pub mod collation;
pub mod compare;
pub mod dates;
pub mod logic;
pub mod math;
pub mod text;
mod text_output;

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{Array, BooleanArray, StringViewArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use crate::calendar::Moment;
use crate::{Column, Computed, DataType};

pub type Kernel = fn(&Call) -> Computed;

/// The operands of a kernel, of the types that binding checked. One of a single row stands for all rows.
pub struct Call<'a> {
    name: &'static str,
    operands: &'a [Column],
    rows: usize,
    to: DataType,
}

/// The values of an operand. Those of null rows are arbitrary.
struct Values<'a, T: Clone> {
    values: Cow<'a, [T]>,
    row_mask: usize,
}

struct Texts<'a> {
    array: &'a StringViewArray,
    row_mask: usize,
}

/// Turns any row into the first, for a constant.
fn row_mask(len: usize) -> usize {
    if len == 1 { 0 } else { usize::MAX }
}

impl<'a, T: Copy> Values<'a, T> {
    fn new(values: Cow<'a, [T]>) -> Self {
        Values { row_mask: row_mask(values.len()), values }
    }

    #[inline]
    fn at(&self, row: usize) -> T {
        self.values[row & self.row_mask]
    }
}

impl<'a> Texts<'a> {
    #[inline]
    fn at(&self, row: usize) -> &'a str {
        self.array.value(row & self.row_mask)
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.array.is_null(row & self.row_mask)
    }

    #[inline]
    fn view(&self, row: usize) -> u128 {
        self.array.views()[row & self.row_mask]
    }
}

impl<'a> Call<'a> {
    pub fn new(name: &'static str, operands: &'a [Column], to: DataType) -> Call<'a> {
        Call { name, operands, rows: operands.iter().map(Column::len).max().unwrap_or(1), to }
    }

    fn type_of(&self, operand: usize) -> DataType {
        self.operands[operand].data_type
    }

    fn ints(&self, operand: usize) -> Values<'a, i128> {
        Values::new(self.operands[operand].ints())
    }

    /// Saturated, which makes no difference to a count or a position.
    fn longs(&self, operand: usize) -> Values<'a, i64> {
        Values::new(self.operands[operand].longs())
    }

    fn floats(&self, operand: usize) -> Values<'a, f64> {
        Values::new(self.operands[operand].floats())
    }

    fn texts(&self, operand: usize) -> Texts<'a> {
        let column = &self.operands[operand];
        Texts { array: column.texts(), row_mask: row_mask(column.len()) }
    }

    /// Dates and times, as ticks in UTC.
    fn ticks(&self, operand: usize) -> Values<'a, i64> {
        let column = &self.operands[operand];
        Values::new(match column.data_type {
            from @ (DataType::DbDate | DataType::DbTimestampOffset { .. }) => {
                column.ints().iter().map(|&value| Moment::of(value, from).utc).collect()
            }
            _ => column.longs(),
        })
    }

    /// The rows in which any operand is null.
    fn nulls(&self) -> Option<NullBuffer> {
        let mut union = None;
        for column in self.operands.iter().filter(|column| column.array.null_count() > 0) {
            if column.len() < self.rows {
                return Some(NullBuffer::new_null(self.rows));
            }
            union = NullBuffer::union(union.as_ref(), column.array.nulls());
        }
        union
    }

    /// The call with the values of a row, for a message: `1 / 0`, or `LEFT("a", -1)`.
    #[cold]
    fn shown(&self, row: usize) -> String {
        let values = self.operands.iter().take(3).map(|column| column.value(row & row_mask(column.len())).shown());
        let (name, values) = (self.name, values.collect::<Vec<_>>());
        match &values[..] {
            _ if name.contains(' ') => name.into(),
            [left, right] if !name.starts_with(char::is_alphabetic) => format!("{left} {name} {right}"),
            _ => format!("{name}({})", values.join(", ")),
        }
    }

    fn overflow(&self, row: usize) -> String {
        format!("{} does not fit in {}", self.shown(row), self.to)
    }

    fn refusal(&self, row: usize, why: &str) -> String {
        format!("{}: {why}", self.shown(row))
    }

    /// A row overflows if `compute` gives nothing or a value out of range.
    #[inline]
    fn give_ints(&self, compute: impl Fn(usize) -> Option<i128>) -> Computed {
        self.give_ints_or(compute, |row| self.overflow(row))
    }

    #[inline]
    fn give_ints_or(&self, compute: impl Fn(usize) -> Option<i128>, why: impl Fn(usize) -> String) -> Computed {
        Computed::of_ints(self.to, self.rows, self.nulls(), compute, why)
    }

    #[inline]
    fn give_floats_or(&self, compute: impl Fn(usize) -> f64, why: impl Fn(usize) -> String) -> Computed {
        Computed::of_floats(self.to, self.rows, self.nulls(), compute, why)
    }
}

pub fn booleans(values: BooleanBuffer, nulls: Option<NullBuffer>) -> Column {
    Column { data_type: DataType::Bool, array: Arc::new(BooleanArray::new(values, nulls)) }
}
