//! The exact sum of floats, which therefore does not depend on their order.

use std::ops::Range;

use crate::cells;

/// Limb `n` counts in units of 2^(64n - 1074). The last two are only for carries.
const LIMBS: usize = 36;
const LIMB_BYTES: usize = 9;

pub struct FloatSum {
    /// Each takes pieces of 64 bits, and has as many again to spare, so nothing is carried until the end.
    limbs: [i128; LIMBS],
    /// The others are zero.
    used: Range<usize>,
    /// The sum of the infinities and NaNs.
    not_finite: f64,
}

const UNUSED: Range<usize> = Range { start: LIMBS, end: 0 };

impl Default for FloatSum {
    fn default() -> FloatSum {
        FloatSum { limbs: [0; LIMBS], used: UNUSED, not_finite: 0.0 }
    }
}

impl FloatSum {
    #[inline]
    pub fn add(&mut self, value: f64) {
        if !value.is_finite() {
            self.not_finite += value;
        } else if value != 0.0 {
            let (exponent, fraction) = ((value.to_bits() >> 52) as usize & 0x7FF, value.to_bits() & ((1 << 52) - 1));
            let shift = exponent.saturating_sub(1);
            let wide = i128::from(fraction | u64::from(exponent > 0) << 52) << (shift % 64);
            let wide = if value < 0.0 { -wide } else { wide };
            self.add_at(shift / 64, (wide as u64).into());
            self.add_at(shift / 64 + 1, wide >> 64);
        }
    }

    #[inline]
    fn add_at(&mut self, limb: usize, value: i128) {
        self.limbs[limb] += value;
        self.used = self.used.start.min(limb)..self.used.end.max(limb + 1);
    }

    /// Adds a sum that [`FloatSum::write`] wrote.
    pub fn read(&mut self, rest: &mut &[u8]) {
        self.not_finite += cells::take_float(rest).unwrap_or(0.0);
        let (start, end) = (rest[0], rest[1]);
        *rest = &rest[2..];
        (start..end).for_each(|limb| self.add_at(limb.into(), cells::take_int(rest).unwrap_or(0)));
    }

    /// Writes the sum of two that were written.
    #[inline]
    pub fn merge(&mut self, a: &mut &[u8], b: &mut &[u8], out: &mut Vec<u8>) {
        match (a.split_first_chunk(), b.split_first_chunk()) {
            (Some((head @ &[cells::NULL, start, end], limbs)), Some((same, other_limbs))) if head == same => {
                out.extend_from_slice(head);
                (*a, *b) = (limbs, other_limbs);
                (start..end).for_each(|_| cells::put_sum(a, b, LIMB_BYTES, out));
            }
            _ => {
                self.read(a);
                self.read(b);
                self.write(out);
            }
        }
    }

    /// Leaves it at zero.
    pub fn write(&mut self, out: &mut Vec<u8>) {
        match std::mem::take(&mut self.not_finite) {
            0.0 => out.push(cells::NULL),
            value => cells::put_float(value, out),
        }
        let used = std::mem::replace(&mut self.used, UNUSED);
        out.extend_from_slice(&[used.start as u8, used.end as u8]);
        used.for_each(|limb| cells::put_int(std::mem::take(&mut self.limbs[limb]), LIMB_BYTES, out));
    }

    /// The float nearest to the sum, over `divisor`; none if that is too large. Leaves it at zero.
    pub fn finish(&mut self, divisor: f64) -> Option<f64> {
        let (digits, exponent) = self.take_leading_digits();
        let scaled = |digits: f64| [exponent / 2, exponent - exponent / 2].into_iter().fold(digits, times_two_to);
        match std::mem::take(&mut self.not_finite) {
            0.0 => Some(scaled(digits / divisor)).filter(|value| value.is_finite()),
            value if value.is_nan() => Some(f64::NAN),
            value => Some(value),
        }
    }

    /// The sum, rounded once, is the first times two to the second.
    fn take_leading_digits(&mut self) -> (f64, i32) {
        let used = std::mem::replace(&mut self.used, UNUSED);
        let Some(limbs) = self.limbs.get_mut(used.start..used.end + 2) else { return (0.0, 0) };
        let is_negative = carry(limbs, 1) < 0;
        if is_negative {
            carry(limbs, -1);
        }
        let top = limbs.iter().rposition(|&limb| limb != 0).unwrap_or(0).max(1);
        // Two limbs hold at least 65 bits, so the lowest can stand for all below them in the rounding.
        let has_more = limbs[..top - 1].iter().any(|&limb| limb != 0);
        let digits = ((limbs[top] as u128) << 64 | limbs[top - 1] as u128 | u128::from(has_more)) as f64;
        limbs.fill(0);
        (if is_negative { -digits } else { digits }, (used.start + top - 1) as i32 * 64 - 1074)
    }
}

/// Multiplies by `sign` and brings each limb within 64 bits. What is left over is -1 for a negative number.
fn carry(limbs: &mut [i128], sign: i128) -> i128 {
    limbs.iter_mut().fold(0, |carried, limb| {
        let total = *limb * sign + carried;
        *limb = (total as u64).into();
        total >> 64
    })
}

fn times_two_to(value: f64, exponent: i32) -> f64 {
    value * f64::from_bits(((1023 + exponent) as u64) << 52)
}
