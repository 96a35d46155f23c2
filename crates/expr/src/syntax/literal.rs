//! The values of number and text literals.

use crate::computed::quoted;
use crate::text::number::read_float;
use crate::{DataType, Datum, ExprError, Value};

/// The sign is part of the literal, so that the least integer of a type can be written.
pub fn number(written: &str, negative: bool) -> Result<Value, String> {
    let text = written.to_ascii_lowercase();
    let sign = if negative { -1 } else { 1 };
    let malformed = || format!("{} is not a number; a name that starts with a digit goes in brackets", quoted(written));
    let hex = text.strip_prefix("0x");
    if hex.is_some() || !text.contains(['.', 'e', 'f']) {
        let (body, radix) = hex.map_or((&*text, 10), |body| (body, 16));
        let (digits, suffix) = body.split_at(body.find(|c: char| !c.is_digit(radix)).unwrap_or(body.len()));
        let data_type = match suffix {
            _ if digits.is_empty() => return Err(malformed()),
            "" => DataType::I4,
            "l" => DataType::I8,
            "u" => DataType::Ui4,
            "ul" | "lu" => DataType::Ui8,
            _ => return Err(malformed()),
        };
        return integer(sign * i128::from_str_radix(digits, radix).unwrap_or(i128::MAX), data_type, written);
    }
    if text.contains(['e', 'f', 'l']) {
        let data_type = if text.ends_with('f') { DataType::R4 } else { DataType::R8 };
        let digits = text.strip_suffix(['f', 'l']).unwrap_or(&text);
        digits.parse::<f64>().map_err(|_| malformed())?;
        let value = read_float(digits, data_type).ok_or_else(|| format!("{written} does not fit in {data_type}"))?;
        return Ok(Value { data_type, datum: Datum::Float(if negative { 0.0 - value } else { value }) });
    }
    let (whole, fraction) = text.split_once('.').ok_or_else(malformed)?;
    let digits = format!("{}{fraction}", whole.trim_start_matches('0'));
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(malformed());
    }
    if digits.len() > 38 {
        return Err(format!("this number has {} digits, and DT_NUMERIC holds 38", digits.len()));
    }
    let data_type = DataType::Numeric { precision: digits.len().max(1) as u8, scale: fraction.len() as u8 };
    Ok(Value { data_type, datum: Datum::Int(sign * digits.parse::<i128>().unwrap_or(0)) })
}

fn integer(value: i128, data_type: DataType, written: &str) -> Result<Value, String> {
    if data_type.range().contains(&value) {
        return Ok(Value { data_type, datum: Datum::Int(value) });
    }
    let advice = match () {
        _ if DataType::I8.range().contains(&value) => format!("write {value}L for a DT_I8"),
        _ if DataType::Ui8.range().contains(&value) => format!("write {value}UL for a DT_UI8"),
        _ => "end it with a point for a DT_NUMERIC".into(),
    };
    Err(format!("{}{written} does not fit in {data_type}; {advice}", if value < 0 { "-" } else { "" }))
}

/// The value of the quoted text at the start of `source`, and its length there.
pub fn text(source: &str) -> Result<(String, usize), ExprError> {
    let (mut value, mut at) = (String::new(), 1);
    while let Some(next) = source[at..].chars().next() {
        let (character, length) = match next {
            '"' => return Ok((value, at + 1)),
            '\\' => escape(&source[at..]).map_err(|why| ExprError::new(why, at..source.ceil_char_boundary(at + 2)))?,
            _ => (next, next.len_utf8()),
        };
        if character == '\0' {
            return Err(ExprError::new("text cannot hold the character NUL", at..at + length));
        }
        value.push(character);
        at += length;
    }
    let advice = if source.contains("\\\"") { r#"; `\"` is a quote inside it, and a backslash is `\\`"# } else { "" };
    Err(ExprError::new(format!("this text has no closing quote{advice}"), 0..source.len()))
}

fn escape(source: &str) -> Result<(char, usize), &'static str> {
    let character = match source.as_bytes().get(1) {
        Some(b'a') => '\x07',
        Some(b'b') => '\x08',
        Some(b'f') => '\x0C',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'v') => '\x0B',
        Some(b'"') => '"',
        Some(b'\\') => '\\',
        Some(b'x') => {
            let first = code_unit(source).ok_or(r"`\x` takes four hexadecimal digits; a backslash is `\\`")?;
            return match char::decode_utf16([first].into_iter().chain(code_unit(&source[6..]))).next() {
                Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
                _ => Err("this is half of a surrogate pair, and the other half is missing"),
            };
        }
        _ => return Err(r"this is not an escape; a backslash is `\\`"),
    };
    Ok((character, 2))
}

fn code_unit(source: &str) -> Option<u16> {
    let digits = source.strip_prefix("\\x")?.get(..4).filter(|digits| !digits.starts_with('+'))?;
    u16::from_str_radix(digits, 16).ok()
}
