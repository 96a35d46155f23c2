//! Finds the whole rows in a window of text, and the delimiters in them.

use std::ops::Range;

use crate::scan::Scanner;
use crate::syntax::{FieldEnd, Padding, Syntax, is_line_end};
use crate::walk::Walker;

/// A range of the window's text, which the limit on a row's length keeps far below 4 GB.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The delimiters between fields, in order. Some may lie outside the rows.
pub enum Delimiters {
    /// A bit for each byte from `first` on.
    Bits {
        first: usize,
        words: Vec<u64>,
    },
    Spans(Vec<Span>),
}

pub struct Cut {
    /// Without their row delimiters.
    pub rows: Vec<Span>,
    pub delimiters: Delimiters,
    /// Where the text that follows the rows and any padding starts.
    pub rest: usize,
    /// Whether that text ends inside a qualified field.
    pub in_quotes: bool,
}

/// Collects rows, leaving out those that are padding.
pub struct RowList<'a> {
    syntax: &'a Syntax,
    text: &'a [u8],
    rows: Vec<Span>,
    /// How many of `rows` are certain: the others are empty lines that may prove to be the file's last.
    certain: usize,
    limit: usize,
    /// A row that starts with none of these bytes is not padding.
    padding_starts: [u8; 4],
}

impl RowList<'_> {
    #[inline]
    pub fn push(&mut self, start: usize, end: usize) {
        let [a, b, c, d] = self.padding_starts;
        let row = &self.text[start..end];
        let maybe_padding = row.first().is_none_or(|&first| (first == a) | (first == b) | (first == c) | (first == d));
        if !(maybe_padding && self.is_padding(row)) {
            self.rows.push(Span::new(start, end));
            self.certain = self.rows.len();
        } else if self.syntax.padding == Padding::LastEmptyLines && self.rows.len() < self.limit {
            self.rows.push(Span::new(start, end));
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.certain >= self.limit
    }

    #[inline(never)]
    fn is_padding(&self, row: &[u8]) -> bool {
        let is_empty = row.iter().copied().all(is_line_end);
        match (self.syntax.padding, self.syntax.field_ends.first()) {
            (Padding::None, _) => false,
            (Padding::EmptyRows, Some(FieldEnd::Delimiter(delimiter))) => {
                let mut rest = row;
                while let Some(len) = delimiter.match_len(rest) {
                    rest = &rest[len..];
                }
                rest.is_empty() || row.iter().all(|&byte| byte == b' ')
            }
            _ => is_empty,
        }
    }

    pub fn finish(mut self, delimiters: Delimiters, rest: usize, in_quotes: bool) -> Cut {
        self.rows.truncate(self.certain.min(self.limit));
        Cut { rows: self.rows, delimiters, rest, in_quotes }
    }
}

pub struct Cutter {
    pub syntax: Syntax,
    /// The fast way, for the files that it can read.
    scanner: Option<Scanner>,
    walker: Walker,
}

impl Cutter {
    pub fn new(syntax: Syntax) -> Cutter {
        Cutter { scanner: Scanner::new(&syntax), walker: Walker::new(&syntax), syntax }
    }

    /// Finds up to `limit` rows from `start`, where one begins. `at_end` says that no more text will follow.
    pub fn cut(&self, text: &[u8], start: usize, at_end: bool, limit: usize) -> Cut {
        let delimiter_start = self.syntax.delimiters().next().map_or(b' ', |delimiter| delimiter.bytes()[0]);
        let rows = RowList {
            syntax: &self.syntax,
            text,
            rows: Vec::with_capacity(limit.min(text.len() / 64)),
            certain: 0,
            limit,
            padding_starts: [b'\n', b'\r', b' ', delimiter_start],
        };
        match &self.scanner {
            Some(scanner) => scanner.cut(text, start, at_end, rows),
            None => self.walker.cut(&self.syntax, text, start, at_end, rows),
        }
    }
}
