//! Changing one value's type without changing the value. SSIS's own casts round and cut; these never do.

use std::num::IntErrorKind;
use std::ops::RangeInclusive;

use piton_expr::calendar::{TICKS_PER_DAY, pack_offset, unpack_offset};
use piton_expr::{DataType, Datum};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    Range,
    Digits,
    TimeOfDay,
    Offset,
    Length,
    Kind,
}

impl Misfit {
    pub fn explain(self, value: &str, to: DataType) -> String {
        let value = shorten(value);
        match self {
            Misfit::Range => format!("{value} is out of range for {to}"),
            Misfit::Digits => format!("{value} would be rounded in {to}"),
            Misfit::TimeOfDay => format!("{value} would lose its time of day in {to}"),
            Misfit::Offset => format!("{value} would lose its time zone offset in {to}"),
            Misfit::Length => format!("{value} is too long for {to}"),
            Misfit::Kind => format!("{value} is not a value of type {to}"),
        }
    }
}

/// A value as a message shows it.
pub fn shorten(value: &str) -> String {
    let shown: String = value.chars().take(80).collect();
    format!("`{}{}`", shown.replace('\0', "\\0"), if shown.len() < value.len() { "..." } else { "" })
}

/// `digits` times ten to the power of `exponent`, with no zero at the end of `digits`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    pub digits: i128,
    pub exponent: i32,
}

impl Decimal {
    pub fn new(mut digits: i128, mut exponent: i32) -> Self {
        while digits != 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        Self { digits, exponent: if digits == 0 { 0 } else { exponent } }
    }

    /// Reads a number as SQL writes it.
    pub fn parse(text: &str) -> Result<Self, Misfit> {
        let text = text.trim_ascii();
        let (number, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let power = power.parse::<i16>().map_err(|error| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => Misfit::Range,
            _ => Misfit::Kind,
        });
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = whole.bytes().chain(fraction.bytes());
        if whole.len() + fraction.len() == 0 || !all.clone().all(|byte| byte.is_ascii_digit()) {
            return Err(Misfit::Kind);
        }
        let zeros = all.clone().rev().take_while(|&digit| digit == b'0').count();
        let exponent = i64::from(power?) + zeros as i64 - fraction.len() as i64;
        let digits = all
            .take(whole.len() + fraction.len() - zeros)
            .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(i128::from(digit - b'0')))
            .ok_or(if exponent < 0 { Misfit::Digits } else { Misfit::Range })?;
        let exponent = i16::try_from(exponent).map_err(|_| Misfit::Range)?;
        Ok(Self::new(if number.starts_with('-') { -digits } else { digits }, exponent.into()))
    }

    /// The shortest decimal that reads back as this float.
    fn of_float(float: f64, from: DataType) -> Result<Self, Misfit> {
        Self::parse(&if from == DataType::R4 { format!("{:e}", float as f32) } else { format!("{float:e}") })
    }

    /// The float that reads back as this decimal.
    pub fn to_float(self, to: DataType) -> Result<f64, Misfit> {
        let float: f64 = format!("{}e{}", self.digits, self.exponent).parse().map_err(|_| Misfit::Kind)?;
        let float = if to == DataType::R4 { f64::from(float as f32) } else { float };
        match Self::of_float(float, to) {
            Ok(back) if back == self => Ok(float),
            Ok(_) => Err(Misfit::Digits),
            Err(_) => Err(Misfit::Range),
        }
    }

    pub fn unscaled(self, to: DataType) -> Result<i128, Misfit> {
        let range = number_range(to).ok_or(Misfit::Kind)?;
        let shift = u32::try_from(self.exponent + i32::from(to.scale())).map_err(|_| Misfit::Digits)?;
        let unscaled = 10_i128.checked_pow(shift).and_then(|factor| self.digits.checked_mul(factor));
        unscaled.filter(|unscaled| range.contains(unscaled)).ok_or(Misfit::Range)
    }

    pub fn to_datum(self, to: DataType) -> Result<Datum, Misfit> {
        match to {
            DataType::Bool if self.exponent == 0 && matches!(self.digits, 0 | 1) => Ok(Datum::Bool(self.digits == 1)),
            DataType::R4 | DataType::R8 => self.to_float(to).map(Datum::Float),
            _ => self.unscaled(to).map(Datum::Int),
        }
    }
}

/// The unscaled values of an integer or decimal type.
pub fn number_range(data_type: DataType) -> Option<RangeInclusive<i128>> {
    (data_type.is_integer() || data_type.is_exact()).then(|| data_type.range())
}

/// The quick way to the unscaled values of an integer or decimal type. Where it gives none, [`exact`] decides.
pub struct Scale {
    range: RangeInclusive<i128>,
    factor: i128,
    float_factor: f64,
    quiet_below: f64,
}

impl Scale {
    pub fn of(to: DataType) -> Option<Self> {
        let (range, scale) = (number_range(to)?, to.scale());
        let quiet_below = if scale > 0 { 10_f64.powi(13 - i32::from(scale)) } else { 0.0 };
        let (factor, float_factor) = (10_i128.checked_pow(scale.into())?, 10_f64.powi(scale.into()));
        Some(Self { range, factor, float_factor, quiet_below })
    }

    /// A float has 15 good digits, and noise after them, as in 0.1 + 0.2. The 15 must reach well past the scale.
    fn hides_noise(&self, float: f64) -> bool {
        float.abs() < self.quiet_below
    }

    #[inline]
    pub fn of_int(&self, int: i64) -> Option<i128> {
        let factor = i64::try_from(self.factor).ok()?;
        Some(i128::from(int) * i128::from(factor)).filter(|unscaled| self.range.contains(unscaled))
    }

    #[inline]
    pub fn of_float(&self, float: f64) -> Option<i128> {
        let nearest = (float * self.float_factor + 0.5_f64.copysign(float)) as i64;
        let is_exact = self.hides_noise(float) && nearest as f64 / self.float_factor == float;
        Some(nearest.into()).filter(|unscaled| is_exact && self.range.contains(unscaled))
    }
}

/// Converts between types other than text.
pub fn exact(datum: Datum, from: DataType, to: DataType) -> Result<Datum, Misfit> {
    match (datum, to) {
        (Datum::Null, _) => Ok(Datum::Null),
        (datum, _) if from == to => Ok(datum),
        (Datum::Bool(flag), _) => Decimal::new(flag.into(), 0).to_datum(to),
        (Datum::Int(ticks), _) if from.is_temporal() => temporal(ticks, from, to).map(Datum::Int),
        (Datum::Int(unscaled), _) => Decimal::new(unscaled, -i32::from(from.scale())).to_datum(to),
        (Datum::Float(float), _) => from_float(float, from, to),
        (Datum::Bytes(bytes), DataType::Guid) if bytes.len() != 16 => Err(Misfit::Kind),
        (Datum::Bytes(bytes), DataType::Bytes { length }) if bytes.len() > length as usize => Err(Misfit::Length),
        (bytes @ Datum::Bytes(_), DataType::Guid | DataType::Bytes { .. } | DataType::Image) => Ok(bytes),
        _ => Err(Misfit::Kind),
    }
}

fn from_float(float: f64, from: DataType, to: DataType) -> Result<Datum, Misfit> {
    if to.is_float() && (!float.is_finite() || to == DataType::R4 && f64::from(float as f32) == float) {
        return Ok(Datum::Float(float));
    }
    if let Some(scale) = Scale::of(to).filter(|scale| from == DataType::R8 && scale.hides_noise(float)) {
        if let Some(unscaled) = scale.of_float(float) {
            return Ok(Datum::Int(unscaled));
        }
        return Decimal::parse(&format!("{float:.14e}"))?.to_datum(to);
    }
    Decimal::of_float(float, from)?.to_datum(to)
}

fn temporal(value: i128, from: DataType, to: DataType) -> Result<i128, Misfit> {
    if !to.is_temporal() || from.is_time() != to.is_time() {
        return Err(Misfit::Kind);
    }
    let (ticks, offset) = match from {
        DataType::DbDate => (value as i64 * TICKS_PER_DAY, 0),
        DataType::DbTimestampOffset { .. } => unpack_offset(value),
        _ => (value as i64, 0),
    };
    match to {
        _ if offset != 0 && !matches!(to, DataType::DbTimestampOffset { .. }) => Err(Misfit::Offset),
        DataType::DbDate if ticks % TICKS_PER_DAY != 0 => Err(Misfit::TimeOfDay),
        DataType::DbDate => Ok((ticks / TICKS_PER_DAY).into()),
        _ if ticks % 10_i64.pow(7_u32.saturating_sub(to.scale().into())) != 0 => Err(Misfit::Digits),
        DataType::DbTimestampOffset { .. } => Ok(pack_offset(ticks, offset)),
        _ => Ok(ticks.into()),
    }
}

/// The types that can hold whatever a text for `to` may spell out.
pub fn widest_temporal(to: DataType) -> &'static [DataType] {
    match to {
        _ if to.is_time() => &[DataType::DbTime2 { scale: 7 }],
        _ if to.is_temporal() => &[DataType::DbTimestamp2 { scale: 7 }, DataType::DbTimestampOffset { scale: 7 }],
        _ => &[],
    }
}
