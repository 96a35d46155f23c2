//! Comparisons.

use std::cmp::Ordering;

use arrow_array::cast::AsArray;
use arrow_buffer::BooleanBuffer;

use super::text_output::INLINE;
use super::{Call, Kernel, Values, booleans, collation, row_mask};
use crate::exact::{self, power_of_ten};
use crate::syntax::Comparison::{self, *};
use crate::{Computed, DataType};

pub fn kernel(operator: Comparison) -> Kernel {
    match operator {
        Equal => |call| compare(call, Equal),
        NotEqual => |call| compare(call, NotEqual),
        Less => |call| compare(call, Less),
        LessOrEqual => |call| compare(call, LessOrEqual),
        Greater => |call| compare(call, Greater),
        GreaterOrEqual => |call| compare(call, GreaterOrEqual),
    }
}

fn compare(call: &Call, operator: Comparison) -> Computed {
    let (a, b, rows) = (call.type_of(0), call.type_of(1), call.rows);
    let fits_long = |side: DataType| side.is_integer() && side != DataType::Ui8;
    let truths = match () {
        _ if fits_long(a) && fits_long(b) => of_values(operator, rows, call.longs(0), call.longs(1)),
        _ if a.is_float() => of_values(operator, rows, call.floats(0), call.floats(1)),
        _ if a.is_number() => of_values(operator, rows, aligned(call, 0, b.scale()), aligned(call, 1, a.scale())),
        _ if a.is_temporal() => of_values(operator, rows, call.ticks(0), call.ticks(1)),
        _ if operator.needs_order() => {
            let (a, b) = (call.texts(0), call.texts(1));
            let order = (0..rows).map(|row| collation::compare(a.at(row), b.at(row))).collect();
            of_values(operator, rows, Values::new(order), Values::new([Ordering::Equal][..].into()))
        }
        _ if operator == Equal => equal(call),
        _ => !&equal(call),
    };
    booleans(truths, call.nulls()).into()
}

/// The values at the finer of two scales. One that saturates is still beyond any value of the other side.
fn aligned<'a>(call: &Call<'a>, operand: usize, other_scale: u8) -> Values<'a, i128> {
    let (values, factor) =
        (call.ints(operand), power_of_ten(other_scale.saturating_sub(call.type_of(operand).scale())));
    let scaled = |&value: &i128| exact::multiply(value, factor).unwrap_or(value.signum() * i128::MAX);
    if factor == 1 { values } else { Values::new(values.values.iter().map(scaled).collect()) }
}

fn of_values<T: Copy + PartialOrd>(operator: Comparison, rows: usize, a: Values<T>, b: Values<T>) -> BooleanBuffer {
    match operator {
        Equal => test(rows, a, b, |a, b| a == b),
        NotEqual => test(rows, a, b, |a, b| a != b),
        Less => test(rows, a, b, |a, b| a < b),
        LessOrEqual => test(rows, a, b, |a, b| a <= b),
        Greater => test(rows, a, b, |a, b| a > b),
        GreaterOrEqual => test(rows, a, b, |a, b| a >= b),
    }
}

#[inline]
fn test<T: Copy>(rows: usize, a: Values<T>, b: Values<T>, holds: impl Fn(T, T) -> bool) -> BooleanBuffer {
    match (&*a.values, &*b.values) {
        (column, &[constant]) => BooleanBuffer::collect_bool(column.len(), |row| holds(column[row], constant)),
        _ => BooleanBuffer::collect_bool(rows, |row| holds(a.at(row), b.at(row))),
    }
}

/// Of text, booleans or bytes.
fn equal(call: &Call) -> BooleanBuffer {
    if call.type_of(0).is_text() {
        let (a, b) = (call.texts(0), call.texts(1));
        // A view starts with the length and the first four bytes, and holds all of a short text.
        return BooleanBuffer::collect_bool(call.rows, |row| match (a.view(row), b.view(row)) {
            (x, y) if x as u32 <= INLINE => x == y,
            (x, y) => x as u64 == y as u64 && a.at(row) == b.at(row),
        });
    }
    let (a, b) = (&call.operands[0].array, &call.operands[1].array);
    let (mask_a, mask_b) = (row_mask(a.len()), row_mask(b.len()));
    if let (Some(a), Some(b)) = (a.as_boolean_opt(), b.as_boolean_opt()) {
        return BooleanBuffer::collect_bool(call.rows, |row| a.value(row & mask_a) == b.value(row & mask_b));
    }
    let (a, b) = (a.as_binary_view(), b.as_binary_view());
    BooleanBuffer::collect_bool(call.rows, |row| a.value(row & mask_a) == b.value(row & mask_b))
}
