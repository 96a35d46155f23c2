//! Cuts any kind of file, a field at a time.

use crate::cut::{Cut, Delimiters, RowList, Span};
use crate::simd::find16;
use crate::syntax::{FieldEnd, Syntax, find_qualifier};

pub struct Walker {
    may_start_delimiter: Box<[bool; 256]>,
    /// Of the fields that a row starts with, as far as they have widths. The row's last is not among them.
    widths: Vec<usize>,
    row_end_start: u8,
}

enum Stop {
    Field(Span),
    Row(Span),
    TextEnd,
    InQuotes,
}

impl Walker {
    pub fn new(syntax: &Syntax) -> Walker {
        let mut may_start_delimiter = Box::new([false; 256]);
        for delimiter in syntax.delimiters() {
            may_start_delimiter[usize::from(delimiter.bytes()[0])] = true;
        }
        may_start_delimiter[usize::from(b'\r')] = may_start_delimiter[usize::from(b'\n')];
        let widths = syntax.field_ends.iter().map_while(|end| match end {
            FieldEnd::Width(width) => Some(*width as usize),
            FieldEnd::Delimiter(_) => None,
        });
        let row_end_start = match &syntax.row_end {
            FieldEnd::Delimiter(delimiter) => delimiter.bytes()[0],
            FieldEnd::Width(_) => u8::MAX,
        };
        Walker { may_start_delimiter, widths: widths.collect(), row_end_start }
    }

    /// From `start` up to this place, each byte is a character and no row delimiter begins.
    #[inline]
    fn plain_end(&self, text: &[u8], start: usize) -> usize {
        let stops = [self.row_end_start, if self.row_end_start == b'\n' { b'\r' } else { self.row_end_start }];
        let blocks = text[start..].as_chunks::<16>().0;
        for (index, block) in blocks.iter().enumerate() {
            let found = find16(block, stops) | find16(&block.map(|byte| byte & 0x80), [0x80]);
            if found != 0 {
                return start + 16 * index + found.trailing_zeros() as usize;
            }
        }
        start + 16 * blocks.len()
    }

    pub fn cut(&self, syntax: &Syntax, text: &[u8], mut start: usize, at_end: bool, mut rows: RowList) -> Cut {
        // Near the end of the window, a delimiter may be the beginning of a longer one.
        let horizon = if at_end { text.len() } else { text.len().saturating_sub(syntax.lookahead()) };
        let mut delimiters = Vec::new();
        let (mut field, mut field_start) = (0, start);
        let mut in_quotes = false;
        let mut plain_end = 0;
        while start < text.len() && !rows.is_full() {
            if !self.widths.is_empty() && plain_end <= field_start {
                plain_end = self.plain_end(text, field_start);
            }
            while let Some(end) =
                self.widths.get(field).map(|width| field_start + width).filter(|&end| end <= plain_end)
            {
                delimiters.push(Span::new(end, end));
                (field, field_start) = (field + 1, end);
            }
            let row_end = match self.next_stop(syntax, text, field_start, field) {
                Stop::Field(delimiter) => {
                    delimiters.push(delimiter);
                    (field, field_start) = (field + 1, delimiter.end as usize);
                    continue;
                }
                Stop::Row(delimiter) if delimiter.start as usize <= horizon => delimiter,
                Stop::TextEnd if at_end => Span::new(text.len(), text.len()),
                stop => {
                    in_quotes = matches!(stop, Stop::InQuotes);
                    break;
                }
            };
            rows.push(start, row_end.start as usize);
            start = row_end.end as usize;
            (field, field_start) = (0, start);
        }
        rows.finish(Delimiters::Spans(delimiters), start, in_quotes)
    }

    /// What ends the field that begins at `start`.
    fn next_stop(&self, syntax: &Syntax, text: &[u8], start: usize, field: usize) -> Stop {
        let is_last = field >= syntax.field_ends.len();
        let row_end_at = |at: usize| match &syntax.row_end {
            FieldEnd::Delimiter(delimiter) if is_last || !syntax.rows_span_lines || (field == 0 && at == start) => {
                delimiter.match_len(&text[at..])
            }
            _ => None,
        };
        let field_end = match (syntax.field_ends.get(field), &syntax.row_end, syntax.field_ends.last()) {
            (Some(end), ..) | (None, end @ FieldEnd::Width(_), _) | (None, _, Some(end @ FieldEnd::Delimiter(_))) => {
                Some(end)
            }
            _ => None,
        };

        let mut at = start;
        if let Some(&FieldEnd::Width(width)) = field_end {
            let plain =
                text.get(at..at + width as usize).filter(|field| field.is_ascii() && self.row_end_start == u8::MAX);
            at += plain.map_or(0, <[u8]>::len);
            for _ in at - start..width as usize {
                let Some(&byte) = text.get(at) else { return Stop::TextEnd };
                if self.may_start_delimiter[usize::from(byte)]
                    && let Some(len) = row_end_at(at)
                {
                    return Stop::Row(Span::new(at, at + len));
                }
                at += character_len(&text[at..]);
            }
            return if is_last { Stop::Row(Span::new(at, at)) } else { Stop::Field(Span::new(at, at)) };
        }

        let qualifier = &syntax.qualifier[..];
        while syntax.is_qualified(field) && text[at..].starts_with(qualifier) {
            at += qualifier.len();
            let Some(len) = find_qualifier(&text[at..], qualifier) else { return Stop::InQuotes };
            at += len + qualifier.len();
        }
        let next_candidate = |text: &[u8]| match field_end {
            None if self.row_end_start == b'\n' => memchr::memchr2(b'\n', b'\r', text),
            _ => text.iter().position(|&byte| self.may_start_delimiter[usize::from(byte)]),
        };
        while let Some(len) = next_candidate(&text[at..]) {
            at += len;
            let field_len = match field_end {
                Some(FieldEnd::Delimiter(delimiter)) => delimiter.match_len(&text[at..]),
                _ => None,
            };
            // The longer match wins. Of equals, the one that this column is declared with does.
            match (field_len, row_end_at(at)) {
                (Some(len), row_len) if row_len.is_none_or(|row_len| len > row_len || len == row_len && !is_last) => {
                    return Stop::Field(Span::new(at, at + len));
                }
                (_, Some(len)) => return Stop::Row(Span::new(at, at + len)),
                _ => at += 1,
            }
        }
        Stop::TextEnd
    }
}

/// The length of the character that `text` starts with. A byte that is not UTF-8 counts as one character.
fn character_len(text: &[u8]) -> usize {
    let len = text[0].leading_ones() as usize;
    if len >= 2 && text.get(..len).is_some_and(|character| str::from_utf8(character).is_ok()) { len } else { 1 }
}
