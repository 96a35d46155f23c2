//! The serial pass over a file.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use piton_expr::{DataType, Field};
use piton_model::{Diagnostic, FileFormat};

use crate::cut::{Cut, Cutter};
use crate::header::{self, Header};
use crate::input::Input;
use crate::syntax::Delimiter;
use crate::{Chunk, Parser, Position, code_page, date_order};

/// With what is parsed from it, a chunk of this size stays in a core's own cache.
pub const CHUNK_BYTES: usize = 256 << 10;
/// A longer row is refused, so that an unclosed quote cannot draw the whole file into memory.
pub const ROW_LIMIT_BYTES: usize = 64 << 20;
/// Bounds a chunk's memory where rows are short and columns are many.
const CELLS_PER_CHUNK: usize = 1 << 20;

#[derive(Debug)]
pub enum ResumeError {
    /// Says how the part that was read has changed.
    Changed(String),
    Failed(Diagnostic),
}

pub struct Reader {
    source: Source,
    header: Header,
    format: FileFormat,
}

impl Reader {
    /// Opens the file and reads past its header.
    pub fn open(path: &Path, format: &FileFormat) -> Result<Reader, Diagnostic> {
        Reader::with_chunk_bytes(path, format, CHUNK_BYTES)
    }

    /// Like [`Reader::open`], reading `chunk_bytes` at a time. The rows and their positions do not depend on it.
    pub fn with_chunk_bytes(path: &Path, format: &FileFormat, chunk_bytes: usize) -> Result<Reader, Diagnostic> {
        let input = Input::open(path, code_page::encoding_of(format)?, format.has_binary_columns())
            .map_err(|error| cannot_read(path, &error))?;
        let chunk_bytes = chunk_bytes.clamp(1, ROW_LIMIT_BYTES);
        let mut source = Source { path: path.to_owned(), input, chunk_bytes, follows_row: false, rows: 0 };
        let header = header::read(&mut source, format)?;
        source.rows = 0;
        Ok(Reader { source, header, format: format.clone() })
    }

    pub fn fields(&self) -> &[Field] {
        &self.header.fields
    }

    pub(crate) fn encoding(&self) -> &'static encoding_rs::Encoding {
        self.source.input.window.encoding
    }

    /// Continues after `position`, if the file up to there is as it was. After an error, drop the reader.
    pub fn resume(&mut self, position: &Position) -> Result<(), ResumeError> {
        if position.rows == 0 {
            return Ok(());
        }
        let Source { path, input, .. } = &mut self.source;
        let failed = |error| ResumeError::Failed(cannot_read(path, &error));
        let syntax = &self.header.cutter.syntax;
        input.go_to(position.offset, position.line).map_err(failed)?;
        input.read_more(4 * syntax.lookahead()).map_err(failed)?;

        let (found, line) = (input.window.position(position.rows), position.line);
        let change = if found.offset < position.offset {
            format!("it now has {} bytes, and {} had been read, up to line {line}", found.offset, position.offset)
        } else if found.hash != position.hash {
            format!("the part that had been read, up to line {line}, is different now")
        } else if syntax.row_end_len(&input.window.text).is_none() {
            format!("line {line}, the last that had been read, has been extended")
        } else {
            (self.source.rows, self.source.follows_row) = (position.rows, true);
            return Ok(());
        };
        Err(ResumeError::Changed(change))
    }

    /// The next rows: at least one, and at most `max_rows`.
    pub fn next_chunk(&mut self, max_rows: Option<u64>) -> Result<Option<Chunk>, Diagnostic> {
        let limit = (CELLS_PER_CHUNK / self.header.fields.len()) as u64;
        self.source.next_chunk(&self.header.cutter, max_rows.unwrap_or(limit).min(limit).max(1) as usize)
    }

    /// A parser for the `wanted` fields, each given by its index and the type to read it as.
    pub fn parser(&self, wanted: &[(usize, DataType)], retain_nulls: bool) -> Result<Parser, Diagnostic> {
        Parser::new(&self.header, &self.format, wanted, retain_nulls)
    }

    /// Has `parser` read day and month against the file's locale, if its dates fit only that order. Returns one such date.
    pub fn settle_date_order(&self, parser: &mut Parser) -> Result<Option<String>, Diagnostic> {
        // A pipe cannot be read twice.
        if parser.local_dates.is_empty() || !self.source.path.is_file() {
            return Ok(None);
        }
        let witness = date_order::other_order(Reader::open(&self.source.path, &self.format)?, parser);
        Ok(witness.inspect(|_| parser.swap_dates()))
    }
}

/// A file, read by lines or by rows.
pub(crate) struct Source {
    pub path: PathBuf,
    input: Input,
    chunk_bytes: usize,
    /// Whether the window starts with the delimiter of the row before.
    follows_row: bool,
    rows: u64,
}

impl Source {
    pub fn next_chunk(&mut self, cutter: &Cutter, limit: usize) -> Result<Option<Chunk>, Diagnostic> {
        let chunk = self.next_cut(cutter, limit)?.map(|Cut { rows, delimiters, .. }| {
            let window = self.input.window.clone();
            self.input.window.advance(rows[rows.len() - 1].end as usize);
            self.follows_row = true;
            self.rows += rows.len() as u64;
            Chunk { window, rows, delimiters, end: self.input.window.position(self.rows), lines: OnceLock::new() }
        });
        Ok(chunk)
    }

    /// Like [`Source::next_chunk`] for one row, but leaves the row to be read again.
    pub fn peek_row(&mut self, cutter: &Cutter) -> Result<Option<Chunk>, Diagnostic> {
        let before = (self.follows_row, self.rows);
        let chunk = self.next_chunk(cutter, 1)?;
        if let Some(chunk) = &chunk {
            self.input.window = chunk.window.clone();
        }
        (self.follows_row, self.rows) = before;
        Ok(chunk)
    }

    pub fn skip_rows(&mut self, cutter: &Cutter, mut rows: u64) -> Result<(), Diagnostic> {
        while rows > 0
            && let Some(chunk) = self.next_chunk(cutter, rows.min(CELLS_PER_CHUNK as u64) as usize)?
        {
            rows -= chunk.rows() as u64;
        }
        Ok(())
    }

    /// Passes over text up to and including `delimiter`, `count` times, taking no notice of quotes.
    pub fn skip_lines(&mut self, delimiter: &Delimiter, count: u64) -> Result<(), Diagnostic> {
        for _ in 0..count {
            let find_end = |text: &[u8]| (0..text.len()).find_map(|at| Some(at + delimiter.match_len(&text[at..])?));
            let end = loop {
                let text = &self.input.window.text;
                match find_end(text) {
                    Some(end) if end < text.len() => break end,
                    _ if self.input.at_end => break text.len(),
                    _ => self.read_more(0, false)?,
                }
            };
            if end == 0 {
                break;
            }
            self.input.window.advance(end);
        }
        Ok(())
    }

    /// The text ahead: at least `len` bytes of it, unless the file ends sooner.
    pub fn ahead(&mut self, len: usize) -> Result<&[u8], Diagnostic> {
        while self.input.window.text.len() < len && !self.input.at_end {
            self.read_more(0, false)?;
        }
        Ok(&self.input.window.text)
    }

    fn next_cut(&mut self, cutter: &Cutter, limit: usize) -> Result<Option<Cut>, Diagnostic> {
        self.ahead(cutter.syntax.lookahead())?;
        loop {
            let text = &self.input.window.text;
            let start = if self.follows_row { cutter.syntax.row_end_len(text).unwrap_or(0) } else { 0 };
            let cut = cutter.cut(text, start, self.input.at_end, limit);
            if !cut.rows.is_empty() {
                return Ok(Some(cut));
            } else if !self.input.at_end {
                self.read_more(cut.rest, cut.in_quotes)?;
            } else if cut.in_quotes {
                return Err(self.unfinished_row(cut.rest, true, "before the end of the file"));
            } else {
                return Ok(None);
            }
        }
    }

    /// Widens the window, for the unfinished row at `row_start`. Doubling keeps the cost of looking again linear.
    fn read_more(&mut self, row_start: usize, in_quotes: bool) -> Result<(), Diagnostic> {
        // The window also holds the delimiters around the row.
        const LIMIT: usize = ROW_LIMIT_BYTES + 1024;
        let held = self.input.window.raw_len();
        if held >= LIMIT {
            let within = format!("within {} MiB, which is the limit for a row", ROW_LIMIT_BYTES >> 20);
            return Err(self.unfinished_row(row_start, in_quotes, &within));
        }
        let bytes = self.chunk_bytes.max(held).min(LIMIT - held);
        self.input.read_more(bytes).map_err(|error| cannot_read(&self.path, &error))
    }

    fn unfinished_row(&self, row_start: usize, in_quotes: bool, when: &str) -> Diagnostic {
        let line = self.input.window.line + self.input.window.lines_in(0..row_start);
        let problem = match in_quotes {
            true => Diagnostic::new(format!("a quote opened in this row is not closed {when}"))
                .help("add the closing quote; a quote inside a quoted field is written twice"),
            false => Diagnostic::new(format!("this row does not end {when}"))
                .help("check that this is the right file, and its row delimiter and encoding"),
        };
        self.at_line(line, problem)
    }

    pub fn at_line(&self, line: u64, problem: Diagnostic) -> Diagnostic {
        problem.context(format_args!("{}, line {line}", self.path.display()))
    }
}

fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {error}", path.display()))
}
