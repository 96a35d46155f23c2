//! Reading numbers from text.

use super::{TextStyle, digits};
use crate::DataType;
use crate::computed::quoted;
use crate::exact::power_of_ten;

/// The unscaled value of the plainest spelling, such as `-12.34`, in at most 18 digits.
#[inline(always)]
pub fn read_plain(text: &[u8], point: Option<u8>, scale: u8) -> Option<i128> {
    let negative = *text.first()? == b'-';
    let text = &text[usize::from(negative)..];
    // The point is most often where the type has it.
    let find = |point: u8| match text.len().checked_sub(usize::from(scale) + 1) {
        Some(usual) if text[usual] == point => Some(usual),
        _ => text.iter().position(|&byte| byte == point),
    };
    let (value, places) = match point.filter(|_| text.len() <= 18).and_then(find) {
        None => (digits::read(text)?, 0),
        Some(at) => {
            let (whole, places) = (if at == 0 { 0 } else { digits::read(&text[..at])? }, (text.len() - at - 1) as u8);
            (whole * power_of_ten(places) as u64 + digits::read(&text[at + 1..])?, places)
        }
    };
    let value = i128::from(std::hint::select_unpredictable(negative, -(value as i64), value as i64));
    match scale.checked_sub(places)? {
        0 => Some(value),
        missing @ ..=18 => Some(value * power_of_ten(missing)),
        _ => None,
    }
}

/// `digits` times ten to the `exponent`. The digits have no leading zeros, so zero has none at all.
pub struct Number {
    negative: bool,
    digits: String,
    exponent: i64,
}

/// Reads any spelling that the style allows.
pub fn scan(text: &str, style: &TextStyle) -> Result<Number, String> {
    let body = text.trim();
    let negative = body.starts_with('-');
    let body = body.strip_prefix(['-', '+']).unwrap_or(body);
    let refuse = || refusal(text, body, style);
    let (mantissa, exponent) = match body.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| refuse())?),
        None => (body, 0),
    };
    let (whole, fraction) = mantissa.split_once(style.point().unwrap_or('.')).unwrap_or((mantissa, ""));
    let mut digits = match style.group() {
        Some(group) if !all_digits(whole) => ungroup(whole, group).ok_or_else(refuse)?,
        _ => whole.to_owned(),
    };
    digits.push_str(fraction);
    let could_be_thousands = style.point().is_none() && ungroup(mantissa, '.').is_some();
    if digits.is_empty() || !all_digits(&digits) || could_be_thousands {
        return Err(refuse());
    }
    let digits = digits.trim_start_matches('0').to_owned();
    Ok(Number { negative, digits, exponent: i64::from(exponent) - fraction.len() as i64 })
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of `1,234,567`, or of India's `12,34,567`.
fn ungroup(text: &str, group: char) -> Option<String> {
    let parts: Vec<&str> = match group {
        ' ' => text.split([' ', '\u{A0}', '\u{202F}']).collect(),
        '\'' => text.split(['\'', '\u{2019}']).collect(),
        _ => text.split(group).collect(),
    };
    let [first, middle @ .., last] = &parts[..] else { return None };
    let regular = |width| (1..=width).contains(&first.len()) && middle.iter().all(|part| part.len() == width);
    let grouped = !first.starts_with('0') && last.len() == 3 && (regular(3) || (group == ',' && regular(2)));
    Some(parts.concat()).filter(|digits| grouped && all_digits(digits))
}

fn refusal(text: &str, body: &str, style: &TextStyle) -> String {
    let text = quoted(text);
    let separated = body.contains(|c: char| c.is_ascii_digit())
        && body.contains(['.', ','])
        && body.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ',' | ' '));
    let locale = style.locale.0;
    match style.point() {
        _ if !separated => format!("{text} is not a number"),
        None => format!("{text} is ambiguous, because the decimal separator of locale {locale} is not known"),
        Some('.') if style.strict && body.contains(',') => format!(
            "{text} is not a number: set `decimal: \",\"` if the comma is the decimal separator; \
             thousands separators are not read"
        ),
        Some(point) if style.strict => {
            format!("{text} is not a number with `decimal: \"{point}\"`; thousands separators are not read")
        }
        Some(point) => format!("{text} is not a number in locale {locale}, whose decimal separator is \"{point}\""),
    }
}

impl Number {
    /// The scale as written, as far as `DT_DECIMAL` holds it.
    pub fn decimal_scale(&self) -> u8 {
        let written = (-self.exponent).clamp(0, 28) as u8;
        let fits =
            |&scale: &u8| self.unscaled(scale).is_some_and(|(v, _)| DataType::Decimal { scale }.range().contains(&v));
        (0..=written).rev().find(fits).unwrap_or(0)
    }

    /// The value at a scale, and whether non-zero digits were cut.
    fn unscaled(&self, scale: u8) -> Option<(i128, bool)> {
        let shift = self.exponent + i64::from(scale);
        let kept = (self.digits.len() as i64 + shift.min(0)).max(0) as usize;
        let (kept, cut) = self.digits.split_at(kept);
        let value = match kept {
            "" => 0,
            _ if shift > 38 => return None,
            _ => kept.parse::<i128>().ok()?.checked_mul(power_of_ten(shift.max(0) as u8))?,
        };
        Some((if self.negative { -value } else { value }, cut.bytes().any(|digit| digit != b'0')))
    }

    /// The unscaled value in an integer or exact type. Surplus fraction digits are cut, or refused if `whole`.
    pub fn to_int(&self, text: &str, to: DataType, whole: bool) -> Result<i128, String> {
        match self.unscaled(to.scale()).filter(|(value, _)| to.range().contains(value)) {
            None => Err(format!("{} is out of range for {to}", quoted(text))),
            Some((_, true)) if to.is_integer() => Err(format!("{} is not a whole number", quoted(text))),
            Some((_, true)) if whole => {
                Err(format!("{} has more than the {} decimal places of {to}", quoted(text), to.scale()))
            }
            Some((value, _)) => Ok(value),
        }
    }

    pub fn to_float(&self, text: &str, to: DataType) -> Result<f64, String> {
        let plain = format!("{}0{}e{}", if self.negative { "-" } else { "" }, self.digits, self.exponent);
        read_float(&plain, to).ok_or_else(|| format!("{} is out of range for {to}", quoted(text)))
    }
}

/// A finite float in Rust's own spelling.
#[inline]
pub fn read_float(text: &str, to: DataType) -> Option<f64> {
    let value = if to == DataType::R4 { text.parse::<f32>().map(f64::from) } else { text.parse() };
    value.ok().filter(|value| value.is_finite())
}
