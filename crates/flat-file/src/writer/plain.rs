//! Writes the common kind of CSV: a one-byte delimiter, double quotes, and nothing for null.
//!
//! A few rows at a time, each column spells its fields into slots of one size, and then the slots are joined. Neither
//! loop branches on a field's length or waits for the field before.

use std::hint::select_unpredictable;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringViewArray};
use piton_expr::{Column, TextStyle, TextWriter};

use super::push_quoted;
use crate::simd::find16;

const SLOT: usize = 32;
/// So many slots stay in the nearest cache.
const SLOTS_AT_A_TIME: usize = 320;
/// The length of a field that is not in its slot, as it is long or needs quotes.
const APART: u8 = u8::MAX;
/// The first rows give a guess at the size of all, which one long text would spoil.
const MOST_RESERVED: usize = 2 << 20;

/// The bytes that call for quotes, of which the first is the delimiter. No number or date holds one.
pub type Special = [u8; 4];

pub fn write_rows(columns: &[Column], rows: usize, style: &TextStyle, special: Special, out: &mut Vec<u8>) {
    let writers: Vec<_> = columns.iter().map(|column| TextWriter::new(column, style)).collect();
    let (width, height) = (columns.len(), (SLOTS_AT_A_TIME / columns.len()).max(8));
    let (mut slots, mut lens) = (vec![[0; SLOT]; width * height], vec![0; width * height]);
    let ends: Vec<_> = (1..=width * height).map(|field| if field % width == 0 { b'\n' } else { special[0] }).collect();
    let mut joined = vec![0; width * height * (SLOT + 1)];
    for first in (0..rows).step_by(height) {
        let block = first..rows.min(first + height);
        for (index, (column, writer)) in columns.iter().zip(&writers).enumerate() {
            let fields = block.clone().zip((index..).step_by(width));
            match column.array.as_string_view_opt() {
                Some(texts) => {
                    fields.clone().for_each(|(row, field)| lens[field] = fill(texts, row, special, &mut slots[field]));
                }
                None => fields.clone().for_each(|(row, field)| {
                    let (text, len) = writer.short(row).unwrap_or(([0; 16], APART.into()));
                    slots[field][..16].copy_from_slice(&text);
                    lens[field] = len as u8;
                }),
            }
            if let Some(nulls) = column.array.nulls() {
                fields.for_each(|(row, field)| lens[field] = select_unpredictable(nulls.is_null(row), 0, lens[field]));
            }
        }
        let mut at = 0;
        for (field, ((slot, &len), &end)) in slots.iter().zip(&lens[..block.len() * width]).zip(&ends).enumerate() {
            if len == APART {
                out.extend_from_slice(&joined[..std::mem::take(&mut at)]);
                let (row, index) = (first + field / width, field % width);
                match columns[index].array.as_string_view_opt() {
                    Some(texts) => push_text(texts.value(row).as_bytes(), special, out),
                    None => writers[index].write(row, out),
                }
            } else {
                joined[at..at + SLOT].copy_from_slice(slot);
                at += usize::from(len);
            }
            joined[at] = end;
            at += 1;
        }
        out.extend_from_slice(&joined[..at]);
        if first == 0 {
            out.reserve((out.len() / height * rows / 8 * 9).min(MOST_RESERVED));
        }
    }
}

/// Copies a text with whatever follows it in memory, and returns its length.
#[inline(always)]
fn fill(texts: &StringViewArray, row: usize, special: Special, slot: &mut [u8; SLOT]) -> u8 {
    const INLINE: usize = 12;
    let view = texts.views()[row];
    let (len, views) = (view as u32 as usize, texts.views().inner().as_slice());
    let is_inline = len <= INLINE;
    let buffer = select_unpredictable(is_inline, 0, (view >> 64) as u32 as usize);
    let buffer = texts.data_buffers().get(buffer).map_or(views, |buffer| buffer.as_slice());
    let (source, start) = select_unpredictable(is_inline, (views, 16 * row + 4), (buffer, (view >> 96) as usize));
    let Some(bytes) = source[start..].first_chunk() else { return APART };
    *slot = *bytes;
    let halves = bytes.as_chunks().0;
    let found = u32::from(find16(&halves[0], special)) | u32::from(find16(&halves[1], special)) << 16;
    // With no special byte there are 32 zeros, so this also turns down a longer text.
    select_unpredictable((len != 0) & (len <= found.trailing_zeros() as usize), len as u8, APART)
}

fn push_text(text: &[u8], special: Special, out: &mut Vec<u8>) {
    let needs_quotes = match text.last_chunk() {
        Some(last) => text.as_chunks().0.iter().chain([last]).any(|block| find16(block, special) != 0),
        None => text.is_empty() || text.iter().any(|byte| special.contains(byte)),
    };
    if needs_quotes { push_quoted(text, b"\"", out) } else { out.extend_from_slice(text) }
}
