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
    // Unicode does not take these apart.
    let plain = |character| match character {
        'ß' => [Some('s'), Some('s')],
        'æ' => [Some('a'), Some('e')],
        'œ' => [Some('o'), Some('e')],
        'ø' => [Some('o'), None],
        'ł' => [Some('l'), None],
        'đ' | 'ð' => [Some('d'), None],
        'ı' => [Some('i'), None],
        _ => [Some(character).filter(|&character| !is_combining_mark(character)), None],
    };
    lower_case(text).flat_map(plain).flatten().map(weight)
}
