//! Texts as bytes that order as the collation orders them.

use std::cmp::Ordering;
use std::sync::OnceLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use super::{characters, counts, lower_case, unaccented, weight};

/// Appends bytes that order as [`compare`](super::compare) orders the texts. No key is the start of another, so more can follow it.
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
    let start = key.len();
    let is_plain = text.iter().fold(true, |all, &byte| all & counts(&char::from(byte)));
    if is_plain {
        key.extend_from_slice(text);
    } else {
        key.extend(text.iter().filter(|&&byte| counts(&char::from(byte))));
    }
    let end = key.len();
    key.extend_from_slice(&[END, UNACCENTED]);
    let mut place = start;
    while let Some(&eight) = key[place..end].first_chunk() {
        key.push(upper_case_bits(eight));
        place += 8;
    }
    let mut bits = CaseBits::default();
    (place..end).for_each(|place| bits.push(key[place].is_ascii_uppercase().into(), 1, key));
    bits.finish(key);
    key[start..end].iter_mut().for_each(|byte| *byte = ascii_weight(*byte));
    is_plain
}

/// A bit for each ASCII character, the first highest.
#[inline]
fn upper_case_bits(characters: [u8; 8]) -> u8 {
    let each = |byte| u64::from_be_bytes([byte; 8]);
    let at_least = |least: u8| u64::from_be_bytes(characters) + each(0x80 - least);
    let upper = (at_least(b'A') & !at_least(b'Z' + 1) & each(0x80)) >> 7;
    (upper.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

fn write_unicode(text: &str, key: &mut Vec<u8>) -> bool {
    let letters = || text.chars().map(Letter::of);
    let (start, mut has_accents, mut last_class) = (key.len(), false, 0);
    for letter in letters() {
        // Decomposing the whole text would swap these marks.
        if (1..last_class).contains(&letter.first_class) {
            key.truncate(start);
            return write_unicode(&text.nfd().collect::<String>(), key);
        }
        letter.weights.write(key);
        (has_accents, last_class) = (has_accents | letter.is_accented, letter.last_class);
    }
    let accents = match has_accents {
        true => letters().flat_map(|letter| letter.lower.get()).cmp(letters().flat_map(|letter| letter.plain.get())),
        false => Ordering::Equal,
    };
    key.extend_from_slice(&[END, UNACCENTED.wrapping_add_signed(accents as i8)]);
    if accents.is_ne() {
        letters().for_each(|letter| letter.lower.write(key));
        key.push(END);
    }
    let mut bits = CaseBits::default();
    letters().for_each(|letter| bits.push(letter.case_bits, letter.parts, key));
    bits.finish(key);
    false
}

/// What one character adds to each section of a key.
struct Letter {
    weights: Piece,
    lower: Piece,
    plain: Piece,
    is_accented: bool,
    case_bits: u8,
    /// How many characters that count it decomposes into.
    parts: u8,
    /// The combining classes at the two ends of its decomposition.
    first_class: u8,
    last_class: u8,
}

impl Letter {
    /// Each is worked out when it is first needed.
    #[inline]
    fn of(character: char) -> &'static Letter {
        const PAGE: usize = 256;
        const COUNT: usize = char::MAX as usize / PAGE + 1;
        static PAGES: [OnceLock<Box<[OnceLock<Letter>; PAGE]>>; COUNT] = [const { OnceLock::new() }; COUNT];
        let page = PAGES[character as usize / PAGE].get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]));
        page[character as usize % PAGE].get_or_init(|| Letter::new(character))
    }

    fn new(character: char) -> Letter {
        let text = &character.to_string();
        let plain = || lower_case(text).flat_map(unaccented).flatten();
        let mut weights = Vec::new();
        for character in plain() {
            let [_, plane, high, low] = u32::from(character).to_be_bytes();
            match weight(character) {
                _ if character.is_ascii() => weights.push(ascii_weight(low)),
                (false, _) => weights.extend_from_slice(&[OTHER_SIGN, plane, high, low]),
                (true, _) => weights.extend_from_slice(&[OTHER_LETTER + plane, high, low]),
            }
        }
        // UTF-8 orders as its characters do, and has no byte 0xFF.
        let above_end = |text: String| Piece::new(&text.bytes().map(|byte| byte + 1).collect::<Vec<_>>());
        Letter {
            weights: Piece::new(&weights),
            lower: above_end(lower_case(text).collect()),
            plain: above_end(plain().collect()),
            is_accented: lower_case(text).ne(plain()),
            case_bits: characters(text).fold(0, |bits, part| bits << 1 | u8::from(part.is_uppercase())),
            parts: characters(text).count() as u8,
            first_class: text.nfd().next().map_or(0, canonical_combining_class),
            last_class: text.nfd().last().map_or(0, canonical_combining_class),
        }
    }
}

/// A character decomposes into at most four, of at most four bytes each.
struct Piece {
    bytes: [u8; 16],
    length: u8,
}

impl Piece {
    fn new(content: &[u8]) -> Piece {
        let mut bytes = [0; 16];
        bytes[..content.len()].copy_from_slice(content);
        Piece { bytes, length: content.len() as u8 }
    }

    #[inline]
    fn get(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    /// One copy of fixed length needs no call.
    #[inline]
    fn write(&self, key: &mut Vec<u8>) {
        let end = key.len() + usize::from(self.length);
        key.extend_from_slice(&self.bytes);
        key.truncate(end);
    }
}

/// They need no end: a decomposed character has one lower case, so texts that tie have equally many.
#[derive(Default)]
struct CaseBits {
    pending: u32,
    count: u8,
}

impl CaseBits {
    #[inline]
    fn push(&mut self, bits: u8, count: u8, key: &mut Vec<u8>) {
        (self.pending, self.count) = (self.pending << count | u32::from(bits), self.count + count);
        if self.count >= 8 {
            self.count -= 8;
            key.push((self.pending >> self.count) as u8);
        }
    }

    #[inline]
    fn finish(self, key: &mut Vec<u8>) {
        if self.count > 0 {
            key.push((self.pending << (8 - self.count)) as u8);
        }
    }
}
