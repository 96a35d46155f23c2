//! Cuts any kind of file, a field at a time.

use memchr::memmem;

use crate::cut::{Cut, Delimiters, RowList, Span};
use crate::syntax::{FieldEnd, Syntax};

pub struct Walker {
    may_start_delimiter: Box<[bool; 256]>,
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
        Walker { may_start_delimiter }
    }

    pub fn cut(&self, syntax: &Syntax, text: &[u8], mut start: usize, at_end: bool, mut rows: RowList) -> Cut {
        // Near the end of the window, a delimiter may be the beginning of a longer one.
        let horizon = if at_end { text.len() } else { text.len().saturating_sub(syntax.lookahead()) };
        let mut delimiters = Vec::new();
        let (mut field, mut field_start) = (0, start);
        let mut in_quotes = false;
        while start < text.len() && !rows.is_full() {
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
            for _ in 0..width {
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
            let Some(len) = memmem::find(&text[at..], qualifier) else { return Stop::InQuotes };
            at += len + qualifier.len();
        }
        while let Some(len) = text[at..].iter().position(|&byte| self.may_start_delimiter[usize::from(byte)]) {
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
