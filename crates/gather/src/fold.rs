//! Takes out of a text what its comparison ignores.

use piton_model::Comparison;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::{canonical_combining_class, decompose_compatible, is_combining_mark};

/// Texts are equal under `comparison` when they fold to the same.
pub fn fold(text: &str, comparison: Comparison, folded: &mut String) {
    folded.clear();
    if text.is_ascii() {
        folded.push_str(text);
        if comparison.ignore_case {
            folded.make_ascii_lowercase();
        }
    } else {
        fold_unicode(text, comparison, folded);
    }
    if comparison.ignore_symbols {
        folded.retain(|character| character.is_alphanumeric() || is_combining_mark(character));
    }
}

fn fold_unicode(text: &str, comparison: Comparison, folded: &mut String) {
    for character in text.nfd() {
        let mut push = |character| folded.extend(fold_character(character, comparison));
        match character {
            '\u{3000}' | '\u{FF00}'..='\u{FFEF}' if comparison.ignore_width => decompose_compatible(character, push),
            _ => push(character),
        }
    }
}

fn fold_character(mut character: char, comparison: Comparison) -> Option<char> {
    if comparison.ignore_case {
        character = if character == 'ς' { 'σ' } else { character.to_lowercase().next()? };
    }
    if comparison.ignore_kana && matches!(character, 'ァ'..='ヶ' | 'ヽ' | 'ヾ') {
        character = char::from_u32(u32::from(character) - (u32::from('ァ') - u32::from('ぁ')))?;
    }
    match character {
        _ if !comparison.ignore_accents => Some(character),
        // Unicode does not take a stroke apart from its letter.
        'ø' => Some('o'),
        'Ø' => Some('O'),
        'ł' => Some('l'),
        'Ł' => Some('L'),
        'đ' => Some('d'),
        'Đ' => Some('D'),
        _ => (canonical_combining_class(character) == 0).then_some(character),
    }
}
