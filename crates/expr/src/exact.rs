//! Unscaled decimal arithmetic. 128-bit products and quotients are slow, so each has a 64-bit path.

const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

#[inline]
pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS[usize::from(exponent.min(38))]
}

#[inline]
pub fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// The quotient toward zero, and the remainder.
#[inline]
pub fn divide(a: i128, b: i128) -> Option<(i128, i128)> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) if b > 0 => Some(((a / b).into(), (a % b).into())),
        _ => Some((a.checked_div(b)?, a.checked_rem(b)?)),
    }
}

/// The quotient by a positive divisor, with ties away from zero.
#[inline]
pub fn divide_rounding(a: i128, divisor: i128) -> Option<i128> {
    let (quotient, remainder) = divide(a, divisor)?;
    Some(if remainder.abs() >= divisor - remainder.abs() { quotient + a.signum() } else { quotient })
}

/// The nearest float.
pub fn to_float(unscaled: i128, scale: u8) -> f64 {
    if unscaled.unsigned_abs() < 1 << 53 && scale <= 18 {
        // Both operands are exact, so the quotient is rounded once.
        unscaled as i64 as f64 / power_of_ten(scale) as i64 as f64
    } else {
        format!("{unscaled}e-{scale}").parse().unwrap_or(f64::NAN)
    }
}
