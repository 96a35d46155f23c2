//! Decimal digits, eight to a word. A branch on a number's length cannot be predicted, so there are few.

use crate::exact::power_of_ten;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
const EIGHT_DIGITS: u64 = 100_000_000;

/// Text of up to 16 bytes, with the first in the lowest; and its length.
pub type Short = (u128, usize);

/// The value of 1 to 18 digits.
#[inline(always)]
pub fn read(text: &[u8]) -> Option<u64> {
    let len = text.len();
    let at = |place: usize| u64::from(text[place]) << (8 * place);
    let word = match (text.first_chunk(), text.last_chunk()) {
        _ if len > 8 => return read_many(text),
        (Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4))
        }
        _ if len == 0 => return None,
        _ => at(0) | at(len / 2) | at(len - 1),
    };
    let digits = (word ^ ZEROS) << (8 * (8 - len));
    if (digits.wrapping_add(u64::from_le_bytes([0x76; 8])) | digits) & u64::from_le_bytes([0x80; 8]) != 0 {
        return None;
    }
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

#[inline(never)]
fn read_many(text: &[u8]) -> Option<u64> {
    let (head, tail) = text.split_last_chunk::<8>().filter(|_| text.len() <= 18)?;
    Some(read(head)? * EIGHT_DIGITS + read(tail)?)
}

/// A byte for each digit, with the first in the lowest. It halves the number three times, in all lanes at once.
#[inline(always)]
fn spread(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (twos - tens * 10) << 8
}

/// A number below [`EIGHT_DIGITS`], padded with zeros.
#[inline(always)]
pub fn eight(value: u64) -> u64 {
    spread(value) | ZEROS
}

/// A number below [`EIGHT_DIGITS`], padded with zeros to a `width` from 1 to 8; and its length.
#[inline(always)]
fn spell(value: u64, width: usize) -> (u64, usize) {
    let digits = spread(value);
    let zeros = (digits.trailing_zeros() as usize / 8).min(8 - width);
    ((digits | ZEROS) >> (8 * zeros), 8 - zeros)
}

/// A number with `scale` digits after the point, unless it is long.
#[inline(always)]
pub fn short(value: i64, scale: usize, point: u8) -> Option<Short> {
    let size = value.unsigned_abs();
    let (mut text, mut len) = match size {
        _ if scale > 6 => return None,
        ..EIGHT_DIGITS => {
            let (text, len) = spell(size, scale + 1);
            (u128::from(text), len)
        }
        EIGHT_DIGITS..100_000_000_000_000 => {
            let (head, len) = spell(size / EIGHT_DIGITS, 1);
            (u128::from(head) | u128::from(eight(size % EIGHT_DIGITS)) << (8 * len), len + 8)
        }
        _ => return None,
    };
    if scale > 0 {
        let whole = 8 * (len - scale);
        let fraction = text >> whole;
        (text, len) = (text ^ (fraction ^ (fraction << 8 | u128::from(point))) << whole, len + 1);
    }
    Some((std::hint::select_unpredictable(value < 0, text << 8 | u128::from(b'-'), text), len + usize::from(value < 0)))
}

/// A number with `scale` digits, at most 18, after the point.
#[inline(always)]
pub fn write_scaled(value: i64, scale: usize, point: u8, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    let size = value.unsigned_abs();
    if scale == 0 {
        return write(size, 1, out);
    }
    let unit = power_of_ten(scale as u8) as u64;
    write(size / unit, 1, out);
    out.push(point);
    write(size % unit, scale, out);
}

/// Pads with zeros to `width`, which is at least 1.
#[inline(always)]
fn write(value: u64, width: usize, out: &mut Vec<u8>) {
    if value >= EIGHT_DIGITS || width > 8 {
        return write_many(value, width, out);
    }
    let (text, len) = spell(value, width);
    let end = out.len() + len;
    out.extend_from_slice(&text.to_le_bytes());
    out.truncate(end);
}

#[inline(never)]
fn write_many(value: u64, width: usize, out: &mut Vec<u8>) {
    write(value / EIGHT_DIGITS, width.saturating_sub(8).max(1), out);
    write(value % EIGHT_DIGITS, 8, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes() -> impl Iterator<Item = i64> {
        let halves = (0..10_000).flat_map(|half| [half, half * 10_001]);
        let edges = (0..19).map(|power| 10_i64.pow(power)).flat_map(|unit| [unit - 1, unit, i64::MAX / unit]);
        halves.chain(edges)
    }

    #[test]
    fn numbers_are_spelled_as_by_the_standard_library() {
        for value in sizes().flat_map(|size| [size, -size - 1]) {
            for scale in [0, 1, 6, 7, 9, 18] {
                let mut expected = format!("{value:00$}", scale + 1 + usize::from(value < 0)).into_bytes();
                if scale > 0 {
                    expected.insert(expected.len() - scale, b',');
                }
                let mut out = Vec::new();
                write_scaled(value, scale, b',', &mut out);
                assert_eq!(out, expected);
                match short(value, scale, b',') {
                    Some((text, len)) => assert_eq!(text.to_le_bytes()[..len], expected),
                    None => assert!(scale > 6 || expected.len() > 14),
                }
            }
        }
    }

    #[test]
    fn digits_are_read_and_nothing_else_is() {
        for size in sizes() {
            assert_eq!(read(size.to_string().as_bytes()), (size < 10_i64.pow(18)).then_some(size as u64));
        }
        assert_eq!(read(b""), None);
        for (len, place) in (1..=18).flat_map(|len| (0..len).map(move |place| (len, place))) {
            for byte in 0..=u8::MAX {
                let mut text = vec![b'9'; len];
                text[place] = byte;
                assert_eq!(read(&text).is_some(), byte.is_ascii_digit());
            }
        }
    }
}
