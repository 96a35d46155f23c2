//! The order of text: as in a dictionary, which is how Windows sorts English.

use std::cmp::Ordering;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// By letters, then accents, then case with lower first, then hyphens. Only the same text is equal.
pub fn compare(a: &str, b: &str) -> Ordering {
    let by_letters = match a.is_ascii() && b.is_ascii() {
        true => ascii_letters(a).cmp(ascii_letters(b)),
        false => letters(a).cmp(letters(b)),
    };
    if by_letters.is_ne() || a == b {
        return by_letters;
    }
    (lower_case(a).cmp(lower_case(b)))
        .then_with(|| characters(a).map(char::is_uppercase).cmp(characters(b).map(char::is_uppercase)))
        .then_with(|| a.len().cmp(&b.len()))
        .then_with(|| a.cmp(b))
}

/// Appends bytes that order as [`compare`] orders the texts. No key is the start of another, so more can follow it.
///
/// It has a section for each step of `compare`. A section matters only among texts that tie on those before it, so it
/// leaves out what they have already said.
pub fn write_sort_key(text: &str, key: &mut Vec<u8>) {
    let is_plain = if text.is_ascii() { write_ascii(text.as_bytes(), key) } else { write_unicode(text, key) };
    // Of texts that tie so far, the one in ASCII without hyphens is the shortest.
    key.push(u8::from(!is_plain));
    if !is_plain {
        key.extend_from_slice(&(text.len() as u32).to_be_bytes());
        key.extend_from_slice(text.as_bytes());
    }
}

const END: u8 = 0;
const OTHER_SIGN: u8 = 0x81;
const OTHER_LETTER: u8 = 0xD0;
const UNACCENTED: u8 = 1;

/// In the order of [`weight`], with room for the other signs between the signs and the digits.
#[inline]
fn ascii_weight(byte: u8) -> u8 {
    let byte = byte.to_ascii_lowercase();
    if byte.is_ascii_digit() | byte.is_ascii_lowercase() { byte - b'0' + OTHER_SIGN + 1 } else { byte + 1 }
}

/// Says whether every character counted.
#[inline]
fn write_ascii(text: &[u8], key: &mut Vec<u8>) -> bool {
    let counted = || text.iter().copied().filter(|&byte| counts(&char::from(byte)));
    let is_plain = counted().count() == text.len();
    if is_plain {
        key.extend(text.iter().map(|&byte| ascii_weight(byte)));
    } else {
        key.extend(counted().map(ascii_weight));
    }
    key.extend_from_slice(&[END, UNACCENTED]);
    write_bits(counted().map(|byte| byte.is_ascii_uppercase()), key);
    is_plain
}

fn write_unicode(text: &str, key: &mut Vec<u8>) -> bool {
    let decomposed: Vec<char> = characters(text).collect();
    let lower = || decomposed.iter().flat_map(|character| character.to_lowercase());
    let plain: Vec<char> = lower().flat_map(unaccented).flatten().collect();
    for &character in &plain {
        let [_, plane, high, low] = u32::from(character).to_be_bytes();
        match weight(character) {
            _ if character.is_ascii() => key.push(ascii_weight(low)),
            (false, _) => key.extend_from_slice(&[OTHER_SIGN, plane, high, low]),
            (true, _) => key.extend_from_slice(&[OTHER_LETTER + plane, high, low]),
        }
    }
    let accents = lower().cmp(plain.iter().copied());
    key.extend_from_slice(&[END, UNACCENTED.wrapping_add_signed(accents as i8)]);
    if accents.is_ne() {
        // UTF-8 orders as its characters do, and has no byte 0xFF.
        lower().for_each(|character| key.extend(character.encode_utf8(&mut [0; 4]).bytes().map(|byte| byte + 1)));
        key.push(END);
    }
    write_bits(decomposed.iter().map(|character| character.is_uppercase()), key);
    false
}

/// They need no end: a decomposed character has one lower case, so texts that tie have equally many.
#[inline]
fn write_bits(bits: impl Iterator<Item = bool>, key: &mut Vec<u8>) {
    let mut pending = 1_u32;
    for bit in bits {
        pending = pending << 1 | u32::from(bit);
        if pending > 0xFF {
            key.push(pending as u8);
            pending = 1;
        }
    }
    if pending > 1 {
        key.push(pending as u8);
    }
}

/// Hyphens and apostrophes are passed over, so that "co-op" stays next to "coop".
fn counts(character: &char) -> bool {
    !matches!(character, '-' | '\'')
}

/// Spaces and signs come before digits, and digits before letters.
fn weight(character: char) -> (bool, char) {
    (character.is_alphanumeric(), character)
}

fn characters(text: &str) -> impl Iterator<Item = char> {
    text.nfd().filter(counts)
}

fn lower_case(text: &str) -> impl Iterator<Item = char> {
    characters(text).flat_map(char::to_lowercase)
}

fn ascii_letters(text: &str) -> impl Iterator<Item = (bool, char)> {
    text.bytes().map(|byte| char::from(byte.to_ascii_lowercase())).filter(counts).map(weight)
}

fn letters(text: &str) -> impl Iterator<Item = (bool, char)> {
    lower_case(text).flat_map(unaccented).flatten().map(weight)
}

fn unaccented(character: char) -> [Option<char>; 2] {
    match character {
        // Unicode does not take these apart.
        'ß' => [Some('s'), Some('s')],
        'æ' => [Some('a'), Some('e')],
        'œ' => [Some('o'), Some('e')],
        'ø' => [Some('o'), None],
        'ł' => [Some('l'), None],
        'đ' | 'ð' => [Some('d'), None],
        'ı' => [Some('i'), None],
        _ => [Some(character).filter(|&character| !is_combining_mark(character)), None],
    }
}
