//! Windows code pages, and fitting text into a type's length and character set.

use std::borrow::Cow;

use encoding_rs::*;

use crate::DataType;
use crate::computed::quoted;

/// ASCII (20127) and Latin-1 (28591) give Windows-1252, which extends their printable characters.
pub fn encoding(code_page: u16) -> Option<&'static Encoding> {
    Some(match code_page {
        65001 => UTF_8,
        1200 => UTF_16LE,
        1201 => UTF_16BE,
        866 => IBM866,
        874 => WINDOWS_874,
        932 => SHIFT_JIS,
        936 => GBK,
        949 | 51949 => EUC_KR,
        950 => BIG5,
        1250 => WINDOWS_1250,
        1251 => WINDOWS_1251,
        1252 | 20127 | 28591 => WINDOWS_1252,
        1253 => WINDOWS_1253,
        1254 | 28599 => WINDOWS_1254,
        1255 => WINDOWS_1255,
        1256 => WINDOWS_1256,
        1257 => WINDOWS_1257,
        1258 => WINDOWS_1258,
        10000 => MACINTOSH,
        10007 => X_MAC_CYRILLIC,
        20866 => KOI8_R,
        21866 => KOI8_U,
        20932 | 51932 => EUC_JP,
        28592 => ISO_8859_2,
        28593 => ISO_8859_3,
        28594 => ISO_8859_4,
        28595 => ISO_8859_5,
        28596 => ISO_8859_6,
        28597 => ISO_8859_7,
        28598 => ISO_8859_8,
        28603 => ISO_8859_13,
        28605 => ISO_8859_15,
        54936 => GB18030,
        _ => return None,
    })
}

/// The bytes that a character takes in a code page, if the page has it.
pub(crate) fn encoded_width(character: char, code_page: u16) -> Option<usize> {
    if character.is_ascii() || code_page == 1252 && ('\u{A0}'..='\u{FF}').contains(&character) {
        return Some(1);
    }
    if code_page == 20127 || (code_page == 28591 && character > '\u{FF}') {
        return None;
    }
    let mut encoder = encoding(code_page)?.new_encoder();
    let (result, _, width) =
        encoder.encode_from_utf8_without_replacement(character.encode_utf8(&mut [0; 4]), &mut [0; 8], true);
    (result == EncoderResult::InputEmpty).then_some(width)
}

/// Whether a code page is sure to hold the text, in no more bytes than UTF-8 takes.
#[inline]
pub(crate) fn is_surely_in(text: &str, code_page: u16) -> bool {
    // Latin-1's letters start with 0xC3, and its signs are 0xC2 and a byte from 0xA0 on.
    let is_latin = |pair: &[u8]| (pair[0] < 0xc2) | (pair[0] == 0xc3) | (pair[0] == 0xc2) & (pair[1] >= 0xa0);
    text.is_ascii() || code_page == 65001 || code_page == 1252 && text.as_bytes().windows(2).all(is_latin)
}

/// The text as a text type holds it and, if that differs, why.
pub(crate) fn fit(text: &str, to: DataType) -> (Cow<'_, str>, Option<String>) {
    let limit = to.length().map_or(usize::MAX, |length| length as usize);
    let code_page = to.code_page();
    if text.len() <= limit && code_page.is_none_or(|page| is_surely_in(text, page)) {
        return (text.into(), None);
    }
    let width = |character: char| code_page.map_or(Some(character.len_utf16()), |page| encoded_width(character, page));
    let (mut used, mut end, mut missing) = (0, text.len(), None);
    for (at, character) in text.char_indices() {
        let width = width(character);
        used += width.unwrap_or(1);
        if used > limit {
            end = at;
            break;
        }
        missing = missing.or(width.is_none().then_some(character));
    }
    let kept = &text[..end];
    match missing.zip(code_page) {
        Some((character, page)) => {
            let why = match encoding(page) {
                Some(_) => format!("is not in code page {page}"),
                None => format!("cannot be checked against code page {page}, which is not supported"),
            };
            let replaced = kept.chars().map(|character| if width(character).is_some() { character } else { '?' });
            (replaced.collect(), Some(format!("the character {character:?} of {} {why}", quoted(text))))
        }
        None => (kept.into(), (end < text.len()).then(|| format!("{} is too long for {to}", quoted(text)))),
    }
}
