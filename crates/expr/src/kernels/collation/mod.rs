//! The order of text: as in a dictionary, which is how Windows sorts English.

mod sort_key;

use std::cmp::Ordering;

pub use sort_key::write_sort_key;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// By letters, then accents, then case with lower first, then hyphens. Only the same text is equal.
pub fn compare(a: &str, b: &str) -> Ordering {
    let start = shared_start(a.as_bytes(), b.as_bytes());
    let (a, b) = (&a[start..], &b[start..]);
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

/// A start that both have has no say, if it ends in ASCII: no mark is then moved across its end.
fn shared_start(a: &[u8], b: &[u8]) -> usize {
    a[..common_length(a, b)].iter().rposition(u8::is_ascii).map_or(0, |last| last + 1)
}

/// How many bytes both start with.
#[inline]
pub fn common_length(a: &[u8], b: &[u8]) -> usize {
    let words = 8 * a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
    words + a[words..].iter().zip(&b[words..]).take_while(|(a, b)| a == b).count()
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
