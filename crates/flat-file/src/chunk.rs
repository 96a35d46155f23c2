//! Whole rows of a file, not yet parsed.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::cut::{Delimiters, Span};
use crate::input::Window;

/// The place just after a row's last field. Its line end is not included, as it may not have been written yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    /// The line that the row ends on, counting from 1.
    pub line: u64,
    /// The data rows so far.
    pub rows: u64,
    /// Of the bytes before `offset`, as `xxh3-128:` and 32 hexadecimal digits.
    pub hash: String,
}

pub struct Chunk {
    /// Starts at the end of the row before, and may reach beyond the last row.
    pub(crate) window: Window,
    pub(crate) rows: Vec<Span>,
    pub(crate) delimiters: Delimiters,
    pub(crate) end: Position,
    pub(crate) lines: OnceLock<Vec<u64>>,
}

impl Chunk {
    pub fn end(&self) -> &Position {
        &self.end
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// About the memory that it keeps in use. A window that grew for a long row is up to twice that row's length,
    /// and what is written from it is as long again.
    pub fn bytes(&self) -> usize {
        let len = self.rows.last().map_or(0, |row| row.end as usize);
        if self.window.text.len() > 2 * crate::CHUNK_BYTES { self.window.text.len() + 2 * len } else { len }
    }

    /// The line of the file on which `row` begins, counting from 1.
    pub fn line_of(&self, row: usize) -> u64 {
        let count_lines = || {
            let (mut line, mut counted) = (self.window.line, 0);
            let line_of = |row: &Span| {
                line += self.window.lines_in(counted..row.start as usize);
                counted = row.start as usize;
                line
            };
            self.rows.iter().map(line_of).collect()
        };
        self.lines.get_or_init(count_lines)[row]
    }

    /// The row as the file has it, without its line end. Invalid bytes become U+FFFD.
    pub fn raw_row(&self, row: usize) -> String {
        String::from_utf8_lossy(self.row_text(row)).into_owned()
    }

    /// The position after the chunk's first `rows` rows.
    pub fn position_after(&self, rows: usize) -> Position {
        let mut window = self.window.clone();
        window.advance(self.rows[..rows].last().map_or(0, |row| row.end as usize));
        window.position(self.end.rows - (self.rows.len() - rows) as u64)
    }

    pub(crate) fn row_text(&self, row: usize) -> &[u8] {
        &self.window.text[self.rows[row].range()]
    }
}
