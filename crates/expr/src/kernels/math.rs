//! The functions of numbers.

use super::Call;
use crate::exact::{self, power_of_ten};
use crate::{Computed, DataType};

/// Rounding 9.9 up takes one more digit.
pub fn rounded_type(types: &[DataType]) -> DataType {
    match types[0] {
        DataType::Numeric { precision, scale: scale @ 1.. } => {
            DataType::Numeric { precision: (precision + 1).min(38), scale }
        }
        other => other,
    }
}

pub fn abs(call: &Call) -> Computed {
    of_number(call, f64::abs, |value, _| value.checked_abs())
}

pub fn floor(call: &Call) -> Computed {
    of_number(call, f64::floor, floor_to)
}

pub fn ceiling(call: &Call) -> Computed {
    // Adding zero turns -0 into 0.
    of_number(call, |value| value.ceil() + 0.0, |value, one| floor_to(value.checked_neg()?, one)?.checked_neg())
}

fn floor_to(value: i128, one: i128) -> Option<i128> {
    let (_, rest) = exact::divide(value, one)?;
    value.checked_sub(if rest < 0 { rest + one } else { rest })
}

/// `exact` gets the unscaled value, and that of 1.
#[inline]
fn of_number(call: &Call, float: impl Fn(f64) -> f64, exact: impl Fn(i128, i128) -> Option<i128>) -> Computed {
    if call.to.is_float() {
        return of_float(call, float);
    }
    let (values, one) = (call.ints(0), power_of_ten(call.to.scale()));
    call.give_ints(|row| exact(values.at(row), one))
}

pub fn round(call: &Call) -> Computed {
    let places = call.longs(1);
    let why = |row| if places.at(row) < 0 { call.refusal(row, "the places are negative") } else { call.overflow(row) };
    if call.to.is_float() {
        let (values, single) = (call.floats(0), call.to == DataType::R4);
        return call.give_floats_or(|row| round_float(values.at(row), places.at(row), single), why);
    }
    let (values, scale) = (call.ints(0), u64::from(call.to.scale()));
    let rounded = |row| {
        let unit = power_of_ten(scale.saturating_sub(places.at(row).try_into().ok()?) as u8);
        exact::multiply(exact::divide_rounding(values.at(row), unit)?, unit)
    };
    call.give_ints_or(rounded, why)
}

/// The float nearest to a tie counts as that tie, so that 1.005 rounds as it is written.
fn round_float(value: f64, places: i64, single: bool) -> f64 {
    if places < 0 {
        return f64::NAN;
    }
    let factor = 10f64.powi(places.min(308) as i32);
    let below = (value.abs() * factor).floor();
    if below >= 2f64.powi(52) {
        return value;
    }
    let nearest = |units: f64| if single { f64::from((units / factor) as f32) } else { units / factor };
    let rounds_up = value.abs() >= nearest(below + 0.5) && value.abs() != nearest(below);
    nearest(below + f64::from(rounds_up)).copysign(value) + 0.0
}

pub fn sign(call: &Call) -> Computed {
    let values = call.floats(0);
    call.give_ints_or(|row| Some(values.at(row).partial_cmp(&0.0)? as i128), |row| undefined(call, row))
}

#[inline]
pub fn of_float(call: &Call, compute: impl Fn(f64) -> f64) -> Computed {
    let values = call.floats(0);
    call.give_floats_or(|row| compute(values.at(row)), |row| undefined(call, row))
}

pub fn power(call: &Call) -> Computed {
    let (bases, powers) = (call.floats(0), call.floats(1));
    call.give_floats_or(|row| bases.at(row).powf(powers.at(row)), |row| undefined(call, row))
}

fn undefined(call: &Call, row: usize) -> String {
    format!("{} is not a finite number", call.shown(row))
}
