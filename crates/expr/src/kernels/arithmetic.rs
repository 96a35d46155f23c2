//! Arithmetic and bitwise operators. An integer is an exact numeric of scale 0.

use arrow_buffer::i256;

use super::{Call, Kernel};
use crate::Computed;
use crate::exact::{self, power_of_ten};
use crate::syntax::{Arithmetic, Bitwise};

pub fn kernel(operator: Arithmetic) -> Kernel {
    match operator {
        Arithmetic::Add => sum::<1>,
        Arithmetic::Subtract => sum::<-1>,
        Arithmetic::Multiply => multiply,
        Arithmetic::Divide => divide,
        Arithmetic::Remainder => remainder,
    }
}

pub fn bitwise(operator: Bitwise) -> Kernel {
    match operator {
        Bitwise::And => |call| of_ints(call, |a, b| Some(a & b)),
        Bitwise::Xor => |call| of_ints(call, |a, b| Some(a ^ b)),
        Bitwise::Or => |call| of_ints(call, |a, b| Some(a | b)),
    }
}

pub fn negate(call: &Call) -> Computed {
    if call.to.is_float() {
        let values = call.floats(0);
        return call.give_floats_or(|row| 0.0 - values.at(row), |row| call.overflow(row));
    }
    let values = call.ints(0);
    call.give_ints(|row| values.at(row).checked_neg())
}

pub fn complement(call: &Call) -> Computed {
    let (values, ones) = (call.ints(0), if call.to.is_unsigned() { *call.to.range().end() } else { -1 });
    call.give_ints(|row| Some(values.at(row) ^ ones))
}

fn sum<const SIGN: i8>(call: &Call) -> Computed {
    if call.to.is_float() {
        return of_floats(call, |a, b| a + f64::from(SIGN) * b);
    }
    let add = |a: i128, b: i128| if SIGN > 0 { a.checked_add(b) } else { a.checked_sub(b) };
    let (scale_a, scale_b, scale) = scales(call);
    if scale_a == scale && scale_b == scale {
        return of_ints(call, add);
    }
    let finest = scale_a.max(scale_b);
    let (factor_a, factor_b) = (power_of_ten(finest - scale_a), power_of_ten(finest - scale_b));
    let (signed_b, surplus) = (factor_b * i128::from(SIGN), wide_power(finest - scale));
    let narrow = |a, b| add(exact::multiply(a, factor_a)?, exact::multiply(b, factor_b)?).filter(|_| finest == scale);
    of_ints(call, |a, b| {
        narrow(a, b).or_else(|| rounded(product(a, factor_a).checked_add(product(b, signed_b))?, surplus))
    })
}

fn multiply(call: &Call) -> Computed {
    if call.to.is_float() {
        return of_floats(call, |a, b| a * b);
    }
    let (scale_a, scale_b, scale) = scales(call);
    if scale_a + scale_b == scale {
        return of_ints(call, exact::multiply);
    }
    let surplus = wide_power(scale_a + scale_b - scale);
    of_ints(call, |a, b| rounded(product(a, b), surplus))
}

fn divide(call: &Call) -> Computed {
    if call.to.is_float() {
        return of_floats(call, |a, b| a / b);
    }
    let (scale_a, scale_b, scale) = scales(call);
    let shift = wide_power((scale + scale_b).saturating_sub(scale_a));
    let surplus = wide_power(scale_a.saturating_sub(scale + scale_b));
    let narrow_shift = shift.to_i128().filter(|_| surplus == i256::ONE);
    of_ints(call, |a, b| match narrow_shift.and_then(|shift| exact::multiply(a, shift)) {
        Some(dividend) => Some(exact::divide(dividend, b)?.0),
        None => i256::from_i128(a).checked_mul(shift)?.checked_div(i256::from_i128(b).checked_mul(surplus)?)?.to_i128(),
    })
}

fn remainder(call: &Call) -> Computed {
    of_ints(call, |a, b| Some(exact::divide(a, b)?.1))
}

/// Of the left operand, the right, and the result.
fn scales(call: &Call) -> (u8, u8, u8) {
    (call.type_of(0).scale(), call.type_of(1).scale(), call.to.scale())
}

fn wide_power(exponent: u8) -> i256 {
    product(power_of_ten(exponent / 2), power_of_ten(exponent - exponent / 2))
}

fn product(a: i128, b: i128) -> i256 {
    i256::from_i128(a).wrapping_mul(i256::from_i128(b))
}

/// The quotient by a power of ten, with ties away from zero.
fn rounded(value: i256, divisor: i256) -> Option<i128> {
    let half = divisor >> 1u8;
    value.checked_add(if value.is_negative() { -half } else { half })?.checked_div(divisor)?.to_i128()
}

#[inline]
fn of_ints(call: &Call, compute: impl Fn(i128, i128) -> Option<i128>) -> Computed {
    let (a, b) = (call.ints(0), call.ints(1));
    call.give_ints_or(|row| compute(a.at(row), b.at(row)), |row| failure(call, row, b.at(row) == 0))
}

#[inline]
fn of_floats(call: &Call, compute: impl Fn(f64, f64) -> f64) -> Computed {
    let (a, b) = (call.floats(0), call.floats(1));
    call.give_floats_or(|row| compute(a.at(row), b.at(row)), |row| failure(call, row, b.at(row) == 0.0))
}

fn failure(call: &Call, row: usize, by_zero: bool) -> String {
    if by_zero && matches!(call.name, "/" | "%") { call.refusal(row, "division by zero") } else { call.overflow(row) }
}
