//! Writes delimited rows in which a null is nothing.
//!
//! A few rows at a time, each column spells its fields into slots of one size, and then the slots are joined. Neither
//! loop branches on a field's length or waits for the field before.

use std::hint::select_unpredictable;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringViewArray};
use arrow_buffer::bit_iterator::BitIndexIterator;
use piton_expr::{Column, TextStyle, TextWriter};

use crate::simd::find16;

const SLOT: usize = 32;
/// So many slots stay in the nearest cache.
const SLOTS_AT_A_TIME: usize = 320;
/// The length of a field that is not in its slot, as it is long or needs care.
const APART: u8 = u8::MAX;
/// The first rows give a guess at the size of all, which one long text would spoil.
const MOST_RESERVED: usize = 2 << 20;

/// The bytes that make a text need care. No number or date holds one.
pub type Special = [u8; 4];

/// What follows a field: up to seven bytes, and in the eighth their number.
#[derive(Clone, Copy)]
pub struct Joint([u8; 8]);

impl Joint {
    pub fn new(text: &[u8]) -> Option<Joint> {
        let mut bytes = [text.len() as u8; 8];
        bytes[..7].get_mut(..text.len())?.copy_from_slice(text);
        Some(Joint(bytes))
    }
}

pub struct Slots {
    /// One for each column.
    pub joints: Vec<Joint>,
    pub special: Special,
    /// A shorter text needs care too.
    pub least_len: usize,
}

impl Slots {
    /// `push_text` appends a text of the given column that is long or needs care.
    pub fn write_rows(
        &self,
        columns: &[Column],
        rows: usize,
        style: &TextStyle,
        push_text: impl Fn(usize, &[u8], &mut Vec<u8>),
        out: &mut Vec<u8>,
    ) {
        let sources: Vec<_> =
            columns.iter().map(|column| (column.array.as_string_view_opt(), TextWriter::new(column, style))).collect();
        let (width, height) = (columns.len(), (SLOTS_AT_A_TIME / columns.len()).max(16));
        let (mut slots, mut lens) = (vec![[0; SLOT]; width * height], vec![0; width * height]);
        let joints = self.joints.repeat(height);
        let mut joined = vec![0; width * height * (SLOT + size_of::<Joint>())];
        for first in (0..rows).step_by(height) {
            let block = first..rows.min(first + height);
            for (index, (column, (texts, writer))) in columns.iter().zip(&sources).enumerate() {
                let (slots, lens) = (&mut slots[index..], &mut lens[index..]);
                match column.array.nulls() {
                    None => self.fill(*texts, writer, block.clone().zip((0..).step_by(width)), slots, lens),
                    Some(nulls) => {
                        lens.iter_mut().step_by(width).for_each(|len| *len = 0);
                        let valid = BitIndexIterator::new(nulls.validity(), nulls.offset() + first, block.len());
                        self.fill(*texts, writer, valid.map(|row| (first + row, row * width)), slots, lens);
                    }
                }
            }
            let mut at = 0;
            for (field, ((slot, &len), joint)) in
                slots.iter().zip(&lens[..block.len() * width]).zip(&joints).enumerate()
            {
                if len == APART {
                    out.extend_from_slice(&joined[..std::mem::take(&mut at)]);
                    let (row, index) = (first + field / width, field % width);
                    match &sources[index] {
                        (Some(texts), _) => push_text(index, texts.value(row).as_bytes(), out),
                        (None, writer) => writer.write(row, out),
                    }
                } else {
                    joined[at..at + SLOT].copy_from_slice(slot);
                    at += usize::from(len);
                }
                joined[at..at + 8].copy_from_slice(&joint.0);
                at += usize::from(joint.0[7]);
            }
            out.extend_from_slice(&joined[..at]);
            if first == 0 {
                out.reserve((out.len() / height * rows / 8 * 9).min(MOST_RESERVED));
            }
        }
    }

    /// `fields` gives rows of one column, each with its slot.
    #[inline(always)]
    fn fill(
        &self,
        texts: Option<&StringViewArray>,
        writer: &TextWriter,
        fields: impl Iterator<Item = (usize, usize)>,
        slots: &mut [[u8; SLOT]],
        lens: &mut [u8],
    ) {
        match texts {
            Some(texts) => fields.for_each(|(row, field)| lens[field] = self.copy(texts, row, &mut slots[field])),
            None => fields.for_each(|(row, field)| {
                lens[field] = writer.short(row, &mut slots[field]).map_or(APART, |len| len as u8);
            }),
        }
    }

    /// Copies a text with whatever follows it in memory, and returns its length.
    #[inline(always)]
    fn copy(&self, texts: &StringViewArray, row: usize, slot: &mut [u8; SLOT]) -> u8 {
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
        let found = u32::from(find16(&halves[0], self.special)) | u32::from(find16(&halves[1], self.special)) << 16;
        // With no special byte there are 32 zeros, so this also turns down a longer text.
        select_unpredictable((len >= self.least_len) & (len <= found.trailing_zeros() as usize), len as u8, APART)
    }

    #[inline]
    pub fn needs_care(&self, text: &[u8]) -> bool {
        match text.last_chunk() {
            Some(last) => text.as_chunks().0.iter().chain([last]).any(|block| find16(block, self.special) != 0),
            None => text.len() < self.least_len || text.iter().any(|byte| self.special.contains(byte)),
        }
    }
}
