//! Cuts the common kind of file 64 bytes at a time: one-byte delimiter and qualifier, and a row on each line.

use crate::cut::{Cut, Delimiters, RowList};
use crate::simd::find64;
use crate::syntax::{Delimiter, FieldEnd, Syntax, leading_line_end};

pub struct Scanner {
    delimiter: Option<u8>,
    quote: Option<u8>,
}

/// What one block tells the next.
struct Carry {
    /// All ones inside a qualified field.
    in_quotes: u64,
    /// 1 if a quote may open a field at the next byte.
    may_open: u64,
}

impl Scanner {
    pub fn new(syntax: &Syntax) -> Option<Scanner> {
        let delimiter = match syntax.field_ends.first() {
            None => None,
            Some(FieldEnd::Delimiter(Delimiter { takes_spaces: true, .. })) => return None,
            Some(FieldEnd::Delimiter(delimiter)) if matches!(delimiter.bytes(), [byte] if !matches!(byte, 0 | b'\n')) => {
                Some(delimiter.bytes()[0])
            }
            Some(_) => return None,
        };
        let quote = match syntax.qualifier[..] {
            _ if !syntax.is_qualified(0) => None,
            [quote] if quote != 0 => Some(quote),
            _ => return None,
        };
        let is_uniform = syntax.field_ends.windows(2).all(|pair| pair[0] == pair[1])
            && syntax.qualified.windows(2).all(|pair| pair[0] == pair[1]);
        let has_row_per_line = !syntax.rows_span_lines && syntax.row_end == FieldEnd::Delimiter(Delimiter::line_end());
        (is_uniform && has_row_per_line).then_some(Scanner { delimiter, quote })
    }

    pub fn cut(&self, text: &[u8], first: usize, at_end: bool, mut rows: RowList) -> Cut {
        let (blocks, tail) = text[first..].as_chunks::<64>();
        // The padding matches nothing, since a file whose delimiter or quote is NUL is not scanned.
        let mut last_block = [0; 64];
        last_block[..tail.len()].copy_from_slice(tail);

        let mut words = Vec::with_capacity(blocks.len() + 1);
        let mut carry = Carry { in_quotes: 0, may_open: 1 };
        let mut start = first;
        // A line end in the last byte may be half of one.
        let horizon = if at_end { text.len() } else { text.len().saturating_sub(1) };
        for (index, block) in blocks.iter().chain([&last_block]).enumerate() {
            let (delimiters, mut line_ends) = self.classify(block, &mut carry);
            words.push(delimiters);
            while line_ends != 0 {
                let end = first + 64 * index + line_ends.trailing_zeros() as usize;
                line_ends &= line_ends - 1;
                if end >= start && end < horizon {
                    rows.push(start, end);
                    start = end + leading_line_end(&text[end..]).len();
                    if rows.is_full() {
                        return rows.finish(Delimiters::Bits { first, words }, start, false);
                    }
                }
            }
        }
        let in_quotes = carry.in_quotes != 0;
        if at_end && !in_quotes && start < text.len() {
            rows.push(start, text.len());
            start = text.len();
        }
        rows.finish(Delimiters::Bits { first, words }, start, in_quotes)
    }

    /// The delimiters and the line-end bytes that are outside qualified fields.
    #[inline(always)]
    fn classify(&self, block: &[u8; 64], carry: &mut Carry) -> (u64, u64) {
        let line_ends = find64(block, [b'\n', b'\r']);
        let delimiters = self.delimiter.map_or(0, |delimiter| find64(block, [delimiter]));
        let mut quotes = self.quote.map_or(0, |quote| find64(block, [quote]));
        loop {
            let inside = running_parity(quotes) ^ carry.in_quotes;
            // A quote opens at the start of a field, and reopens straight after a closing one. Any other is data.
            let openers = line_ends | delimiters | quotes;
            let strays = quotes & inside & !(openers << 1 | carry.may_open);
            if strays == 0 {
                *carry = Carry { in_quotes: ((inside as i64) >> 63) as u64, may_open: openers >> 63 };
                return (delimiters & !inside, line_ends & !inside);
            }
            // Only the first is sure, since dropping it turns the rest inside out.
            quotes ^= strays & strays.wrapping_neg();
        }
    }
}

/// Bit `i` is the parity of bits `0..=i`.
#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// The offsets of the set bits, where bit 0 of the first word stands for `first`.
pub fn offsets(first: usize, words: &[u64]) -> Vec<u32> {
    // Writing a fixed number for each word, and keeping only the real ones, avoids an unpredictable branch.
    const STRIDE: usize = 10;
    let mut offsets = Vec::with_capacity(words.len() * STRIDE);
    for (index, &word) in words.iter().enumerate() {
        let base = (first + 64 * index) as u32;
        let len = offsets.len() + word.count_ones() as usize;
        let mut bits = word;
        loop {
            offsets.extend((0..STRIDE).map(|_| {
                let offset = base + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
                offset
            }));
            if bits == 0 {
                break;
            }
        }
        offsets.truncate(len);
    }
    offsets
}
