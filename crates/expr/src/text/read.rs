//! Reading columns from text. Each type has a tight path for its usual spelling, and the general one behind it.

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::{TextStyle, date, fast, number};
use crate::calendar::Moment;
use crate::code_page::fit;
use crate::computed::{Output, quoted};
use crate::{Column, Computed, DataType, Datum, FaultKind, RowFault};

/// Reads UTF-8 text as any type. `None` is null.
pub fn parse_fields<'a>(
    fields: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    to: DataType,
    style: &TextStyle,
) -> Computed {
    let point = style.point().and_then(|point| u8::try_from(point).ok()).filter(u8::is_ascii);
    let (least, most) = to.range().into_inner();
    let in_range = move |value: &i128| least <= *value && *value <= most;
    let scale = to.scale();
    let narrow = |int: i128| int as i64;
    let day_first = (to.has_date() && !style.fast).then(|| date::known_day_first(style)).flatten();
    match to {
        _ if to.is_integer() && to != DataType::Ui8 => {
            let plain = |text: &[u8]| number::read_plain(text, None, 0).filter(in_range).map(narrow);
            read_ints(fields, to, style, plain, narrow, Column::from_longs)
        }
        _ if to.is_exact() || to == DataType::Ui8 => {
            let plain = |text: &[u8]| number::read_plain(text, point, scale).filter(in_range);
            read_ints(fields, to, style, plain, |int| int, Column::from_ints)
        }
        DataType::DbDate => {
            let plain = |text: &[u8]| date::read_iso_date(text).or_else(|| date::read_local_date(text, day_first?));
            read_ints(fields, to, style, |text| plain(text).map(i64::from), narrow, Column::from_longs)
        }
        _ if to.has_date() => {
            let plain = |text: &[u8]| {
                let utc = date::read_iso_timestamp(text).or_else(|| date::read_local_timestamp(text, day_first?))?;
                let moment = Moment { utc, offset: 0 };
                moment.to(to).filter(|_| moment.surplus(to) == 0)
            };
            read_ints(fields, to, style, plain, |int| int, Column::from_ints)
        }
        _ => {
            let mut output = Output::new(to, fields.len());
            for field in fields {
                match field {
                    Some(bytes) => read_other(bytes, to, style, point, &mut output),
                    None => output.values.push_null(),
                }
            }
            output.finish()
        }
    }
}

#[inline]
fn read_ints<'a, T: Copy + Default>(
    fields: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    to: DataType,
    style: &TextStyle,
    plain: impl Fn(&[u8]) -> Option<T>,
    narrow: impl Fn(i128) -> T,
    build: fn(DataType, Vec<T>, Option<NullBuffer>) -> Column,
) -> Computed {
    let rows = fields.len();
    let (mut values, mut null_bits, mut faults) = (vec![T::default(); rows], Vec::<u64>::new(), Vec::new());
    for (row, (value, field)) in values.iter_mut().zip(fields).enumerate() {
        if let Some(mut bytes) = field {
            // The loop has one call of `plain`, so that it is inlined. A second round is for padded fields.
            let read = loop {
                match plain(bytes) {
                    None if !style.fast && bytes.trim_ascii().len() < bytes.len() => bytes = bytes.trim_ascii(),
                    None => break field.and_then(|bytes| read_int(bytes, row, to, style, &mut faults)).map(&narrow),
                    read => break read,
                }
            };
            if let Some(read) = read {
                *value = read;
                continue;
            }
        }
        if null_bits.is_empty() {
            null_bits = vec![0; rows.div_ceil(64)];
        }
        null_bits[row / 64] |= (1_u64 << (row % 64)).to_le();
    }
    let nulls = (!null_bits.is_empty()).then(|| NullBuffer::new(!&BooleanBuffer::new(null_bits.into(), 0, rows)));
    Computed { column: build(to, values, nulls), faults }
}

#[inline(never)]
fn read_int(bytes: &[u8], row: usize, to: DataType, style: &TextStyle, faults: &mut Vec<RowFault>) -> Option<i128> {
    let doubt = (to.has_date() && !style.fast).then(|| date::order_doubt(utf8(bytes).ok()?, style)).flatten();
    faults.extend(doubt.map(|message| RowFault { row, kind: FaultKind::DateOrder, message }));
    match utf8(bytes).and_then(|text| read_general(text, to, style)) {
        Ok((Datum::Int(value), cut)) => {
            faults.extend(cut.map(|message| RowFault { row, kind: FaultKind::Truncation, message }));
            Some(value)
        }
        Ok(_) => None,
        Err(message) => {
            faults.push(RowFault { row, kind: FaultKind::Error, message });
            None
        }
    }
}

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, String> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is valid UTF-8.
        return Ok(unsafe { std::str::from_utf8_unchecked(bytes) });
    }
    std::str::from_utf8(bytes).map_err(|_| format!("{} is not valid UTF-8", quoted(&String::from_utf8_lossy(bytes))))
}

#[inline]
fn read_other(bytes: &[u8], to: DataType, style: &TextStyle, point: Option<u8>, output: &mut Output) {
    let text = match utf8(bytes) {
        Ok(text) => text,
        Err(message) => return output.fail(message),
    };
    if to == DataType::STRING {
        return output.values.push_text(text);
    }
    if to == DataType::Guid
        && let Some(guid) = read_guid(text)
    {
        return output.values.push_bytes(&guid);
    }
    let cut = if to.is_text() {
        let (kept, cut) = fit(text, to);
        output.values.push_text(&kept);
        cut
    } else if let Some(value) =
        (to.is_float() && point == Some(b'.')).then(|| number::read_float(text.trim_ascii(), to)).flatten()
    {
        return output.values.push_float(value);
    } else {
        match read_general(text, to, style) {
            Ok((datum, cut)) => {
                output.values.push(&datum);
                cut
            }
            Err(message) => return output.fail(message),
        }
    };
    if let Some(message) = cut {
        output.truncated(message);
    }
}

/// A value of any type but text and, if it was cut, why.
fn read_general(text: &str, to: DataType, style: &TextStyle) -> Result<(Datum, Option<String>), String> {
    let datum = match to {
        _ if style.strict && text.trim().is_empty() => Datum::Null,
        DataType::Bool => Datum::Bool(read_bool(text, style)?),
        DataType::Guid => {
            Datum::Bytes(read_guid(text).ok_or_else(|| format!("{} is not a GUID", quoted(text)))?.into())
        }
        _ if to.is_binary() => {
            let mut bytes = read_hex(text)?;
            let limit = to.length().map_or(usize::MAX, |length| length as usize);
            let cut = (bytes.len() > limit).then(|| format!("{} is too long for {to}", quoted(text)));
            bytes.truncate(limit);
            return Ok((Datum::Bytes(bytes), cut));
        }
        _ if to.is_temporal() || style.fast && to.is_integer() => {
            let (value, cut) = if style.fast { fast::read(text, to)? } else { date::read(text, to, style)? };
            let why = || format!("{} has finer fractions of a second than {to} holds", quoted(text));
            return Ok((Datum::Int(value), cut.then(why)));
        }
        _ if to.is_float() => Datum::Float(number::scan(text, style)?.to_float(text, to)?),
        _ => Datum::Int(number::scan(text, style)?.to_int(text, to, style.strict)?),
    };
    Ok((datum, None))
}

fn read_bool(text: &str, style: &TextStyle) -> Result<bool, String> {
    let trimmed = text.trim();
    let among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(trimmed));
    match () {
        _ if among(&["1", "true", "t", "yes", "y"]) => Ok(true),
        _ if among(&["0", "false", "f", "no", "n"]) => Ok(false),
        _ => match trimmed.parse::<i128>() {
            Ok(number) if !style.strict => Ok(number != 0),
            _ => Err(format!("{} is not a boolean such as true, false, yes, no, 1 or 0", quoted(text))),
        },
    }
}

/// Fills `bytes` from exactly two digits for each. Which are letters cannot be predicted, so a table tells.
fn decode_hex(digits: &[u8], bytes: &mut [u8]) -> Option<()> {
    static VALUES: [u8; 256] = {
        let (mut values, mut byte) = ([u8::MAX; 256], 0);
        while byte < 256 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as u8;
            }
            byte += 1;
        }
        values
    };
    let mut all = 0;
    for (byte, pair) in bytes.iter_mut().zip(digits.as_chunks::<2>().0) {
        let [high, low] = pair.map(|digit| VALUES[usize::from(digit)]);
        (*byte, all) = (high << 4 | low, all | high | low);
    }
    (all < 16 && digits.len() == 2 * bytes.len()).then_some(())
}

pub(crate) fn read_hex(text: &str) -> Result<Vec<u8>, String> {
    let digits = text.trim();
    let digits = ["0x", "0X", "\\x"].iter().find_map(|prefix| digits.strip_prefix(prefix)).unwrap_or(digits);
    let mut bytes = vec![0; digits.len() / 2];
    decode_hex(digits.as_bytes(), &mut bytes)
        .ok_or_else(|| format!("{} is not pairs of hexadecimal digits", quoted(text)))?;
    Ok(bytes)
}

fn read_guid(text: &str) -> Option<[u8; 16]> {
    let text = text.trim();
    let text = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
    let (text, mut guid) = (text.as_bytes(), [0; 16]);
    if text.len() == 36 && [8, 13, 18, 23].iter().all(|&at| text[at] == b'-') {
        for (start, bytes) in [(0, 0..4), (9, 4..6), (14, 6..8), (19, 8..10), (24, 10..16)] {
            decode_hex(&text[start..][..2 * bytes.len()], &mut guid[bytes])?;
        }
    } else {
        decode_hex(text, &mut guid)?;
    }
    Some(guid)
}
