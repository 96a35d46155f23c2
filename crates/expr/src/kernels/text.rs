//! The functions of text. Lengths and positions count UTF-16 units, as in SSIS.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use memchr::memmem::Finder;

use super::text_output::{Refusal, View, check_length};
use super::{Call, Texts};
use crate::code_page::encoded_width;
use crate::{ColumnBuilder, Computed, DataType};

const NO_OCCURRENCE: Refusal = "occurrences count from 1";

#[inline]
fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// The byte after so many units. A cut through a surrogate pair falls before it.
#[inline]
fn offset(text: &str, units: usize) -> usize {
    let end = units.min(text.len());
    if text.as_bytes()[..end].is_ascii() {
        return end;
    }
    let mut used = 0;
    let beyond = text.char_indices().find(|(_, character)| {
        used += character.len_utf16();
        used > units
    });
    beyond.map_or(text.len(), |(at, _)| at)
}

#[inline]
fn count(value: i64) -> Result<usize, Refusal> {
    value.try_into().map_err(|_| "the count is negative")
}

/// From a number that counts from 1 to one that counts from 0.
#[inline]
fn index(value: i64) -> Option<usize> {
    usize::try_from(value).ok()?.checked_sub(1)
}

pub fn join(call: &Call) -> Computed {
    let pieces: Vec<Texts> = (0..call.operands.len()).map(|operand| call.texts(operand)).collect();
    call.give_texts(|row, blocks| {
        check_length(pieces.iter().map(|piece| piece.view(row) as u32 as usize).sum())?;
        blocks.write(|out| {
            pieces.iter().for_each(|piece| out.push_str(piece.at(row)));
            Ok(())
        })
    })
}

/// A BLOB is measured in bytes.
pub fn len(call: &Call) -> Computed {
    if let Some(bytes) = call.operands[0].array.as_binary_view_opt() {
        return call.give_ints(|row| Some(bytes.value(row).len() as i128));
    }
    let (texts, data_type) = (call.texts(0), call.type_of(0));
    let length = |text: &str| match data_type {
        DataType::NText => 2 * units(text),
        DataType::Text { code_page } => text.chars().map(|c| encoded_width(c, code_page).unwrap_or(1)).sum(),
        _ => units(text),
    };
    call.give_ints(|row| Some(length(texts.at(row)) as i128))
}

pub fn upper(call: &Call) -> Computed {
    change_case(call, b'a', str::make_ascii_uppercase, char::to_uppercase)
}

pub fn lower(call: &Call) -> Computed {
    change_case(call, b'A', str::make_ascii_lowercase, char::to_lowercase)
}

/// Letter for letter, as Windows does it: one such as ß, whose other case is two letters, stays.
#[inline]
fn change_case<Letters: ExactSizeIterator<Item = char>>(
    call: &Call,
    first_to_change: u8,
    change_ascii: impl Fn(&mut str),
    change: impl Fn(char) -> Letters,
) -> Computed {
    let texts = call.texts(0);
    let single = |letter| Some(change(letter)).filter(|other| other.len() == 1).and_then(|mut other| other.next());
    call.give_texts(|row, blocks| match View::with_case_flipped(texts.view(row), first_to_change) {
        Some(view) => Ok(view),
        None => blocks.write(|out| {
            let (text, start) = (texts.at(row), out.len());
            if text.is_ascii() {
                out.push_str(text);
                change_ascii(&mut out[start..]);
            } else {
                out.extend(text.chars().map(|letter| single(letter).unwrap_or(letter)));
            }
            Ok(())
        }),
    })
}

pub fn reverse(call: &Call) -> Computed {
    let texts = call.texts(0);
    call.give_texts(|row, blocks| {
        blocks.write(|out| {
            out.extend(texts.at(row).chars().rev());
            Ok(())
        })
    })
}

pub fn trim<const START: bool, const END: bool>(call: &Call) -> Computed {
    let texts = call.texts(0);
    let is_space = |byte: &u8| *byte == b' ';
    call.give_texts(|row, blocks| {
        let text = texts.at(row);
        let text = if START { &text[text.bytes().take_while(is_space).count()..] } else { text };
        blocks.copy(if END { &text[..text.len() - text.bytes().rev().take_while(is_space).count()] } else { text })
    })
}

pub fn left(call: &Call) -> Computed {
    let (texts, counts) = (call.texts(0), call.longs(1));
    call.give_texts(|row, blocks| {
        let text = texts.at(row);
        blocks.copy(&text[..offset(text, count(counts.at(row))?)])
    })
}

pub fn right(call: &Call) -> Computed {
    let (texts, counts) = (call.texts(0), call.longs(1));
    call.give_texts(|row, blocks| {
        let text = texts.at(row);
        blocks.copy(&text[offset(text, units(text).saturating_sub(count(counts.at(row))?))..])
    })
}

pub fn substring(call: &Call) -> Computed {
    let (texts, positions, counts) = (call.texts(0), call.longs(1), call.longs(2));
    call.give_texts(|row, blocks| {
        let (text, skipped) = (texts.at(row), index(positions.at(row)).ok_or("positions count from 1")?);
        let head = &text[..offset(text, skipped.saturating_add(count(counts.at(row))?))];
        blocks.copy(&head[offset(head, skipped)..])
    })
}

/// The text to search for, prepared once if it is a constant.
struct Search<'a> {
    texts: Texts<'a>,
    constant: Option<Finder<'a>>,
}

impl<'a> Search<'a> {
    fn new(texts: Texts<'a>) -> Search<'a> {
        Search { constant: (texts.row_mask == 0).then(|| Finder::new(texts.at(0))), texts }
    }

    #[inline]
    fn find(&self, row: usize, within: &[u8]) -> Option<usize> {
        match &self.constant {
            Some(finder) => finder.find(within),
            None => memchr::memmem::find(within, self.texts.at(row).as_bytes()),
        }
    }
}

pub fn find(call: &Call) -> Computed {
    let (texts, search, occurrences) = (call.texts(0), Search::new(call.texts(1)), call.longs(2));
    let position = |row| {
        let (text, skipped) = (texts.at(row), index(occurrences.at(row))?);
        if search.texts.at(row).is_empty() {
            return Some(0);
        }
        let after = |from: usize, _| Some(from + search.find(row, &text.as_bytes()[from..])? + 1);
        Some((0..=skipped).try_fold(0, after).map_or(0, |after| units(&text[..after - 1]) as i128 + 1))
    };
    call.give_ints_or(position, |row| call.refusal(row, NO_OCCURRENCE))
}

pub fn replace(call: &Call) -> Computed {
    let (texts, search, replacements) = (call.texts(0), Search::new(call.texts(1)), call.texts(2));
    call.give_texts(|row, blocks| {
        let (mut rest, width, replacement) = (texts.at(row), search.texts.at(row).len(), replacements.at(row));
        if width == 0 {
            return Err("the text to search for is empty");
        }
        blocks.write(|out| {
            let start = out.len();
            while let Some(at) = search.find(row, rest.as_bytes()) {
                out.push_str(&rest[..at]);
                out.push_str(replacement);
                rest = &rest[at + width..];
                check_length(out.len() - start + rest.len())?;
            }
            out.push_str(rest);
            Ok(())
        })
    })
}

pub fn replicate(call: &Call) -> Computed {
    let (texts, counts) = (call.texts(0), call.longs(1));
    call.give_texts(|row, blocks| {
        let length = texts.at(row).len().saturating_mul(count(counts.at(row))?);
        check_length(length)?;
        blocks.write(|out| {
            let end = out.len() + length;
            while out.len() < end {
                out.push_str(texts.at(row));
            }
            Ok(())
        })
    })
}

fn tokens<'a>(text: &'a str, delimiters: &str) -> impl Iterator<Item = &'a str> {
    text.split(|character| delimiters.chars().any(|delimiter| delimiter == character)).filter(|token| !token.is_empty())
}

pub fn token(call: &Call) -> Computed {
    let (texts, delimiters, occurrences) = (call.texts(0), call.texts(1), call.longs(2));
    call.give_texts(|row, blocks| {
        let skipped = index(occurrences.at(row)).ok_or(NO_OCCURRENCE)?;
        blocks.copy(tokens(texts.at(row), delimiters.at(row)).nth(skipped).unwrap_or(""))
    })
}

pub fn token_count(call: &Call) -> Computed {
    let (texts, delimiters, mut counts) = (call.texts(0), call.texts(1), ColumnBuilder::new(call.to, call.rows));
    for row in 0..call.rows {
        match (texts.is_null(row), delimiters.is_null(row)) {
            (true, _) => counts.push_int(0),
            (_, true) => counts.push_null(),
            _ => counts.push_int(tokens(texts.at(row), delimiters.at(row)).count() as i128),
        }
    }
    counts.finish().into()
}

pub fn code_point(call: &Call) -> Computed {
    let mut units = ColumnBuilder::new(call.to, call.rows);
    for text in call.operands[0].texts() {
        match text.and_then(|text| text.encode_utf16().next()) {
            Some(unit) => units.push_int(unit.into()),
            None => units.push_null(),
        }
    }
    units.finish().into()
}

/// A negative number is shown as its bits.
pub fn hex(call: &Call) -> Computed {
    let (values, (least, most)) = (call.ints(0), call.type_of(0).range().into_inner());
    call.give_texts(|row, blocks| {
        blocks.write(|out| {
            let _ = write!(out, "{:X}", values.at(row) & (most - least));
            Ok(())
        })
    })
}
