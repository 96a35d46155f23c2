//! Lays a chunk's fields out as a table, taking off their quotes and setting aside rows that do not fit.

use std::borrow::Cow;
use std::iter::repeat_n;

use piton_expr::{FaultKind, RowFault};

use crate::cut::{Delimiters, Span};
use crate::syntax::{Delimiter, FieldEnd, SHORT_FIELD, Syntax, find_qualifier, leading_line_end};
use crate::{Chunk, scan};

/// How many fields a row may have.
#[derive(Clone, Copy)]
pub enum FieldCount {
    /// As in SSIS, missing fields are null and surplus ones belong to the last column.
    Any,
    /// One for each column; or `padded_to`, if the surplus ones are empty.
    Exact { padded_to: usize },
}

/// Where a field's text is.
#[derive(Clone, Copy)]
pub struct Cell {
    pub start: u32,
    len_and_flags: u32,
}

impl Cell {
    const QUOTED: u32 = 1 << 31;
    const COPIED: u32 = 1 << 30;
    const ABSENT: u32 = 1 << 29;
    const MISSING: Cell = Cell { start: 0, len_and_flags: Cell::ABSENT };

    fn new(start: usize, len: usize, flags: u32) -> Cell {
        Cell { start: start as u32, len_and_flags: len as u32 | flags }
    }

    pub fn len(self) -> u32 {
        self.len_and_flags & (Cell::ABSENT - 1)
    }

    pub fn is_missing(self) -> bool {
        self.len_and_flags == Cell::ABSENT
    }

    pub fn is_quoted(self) -> bool {
        self.len_and_flags & Cell::QUOTED != 0
    }

    /// Whether the text is in [`Cells::copies`] rather than in the chunk.
    pub fn is_copied(self) -> bool {
        self.len_and_flags & Cell::COPIED != 0
    }
}

/// Each cell is valid UTF-8. Those of a faulty row are all missing.
pub struct Cells<'a> {
    pub text: &'a [u8],
    /// The fields that had doubled quotes.
    pub copies: Vec<u8>,
    /// Row by row.
    pub cells: Vec<Cell>,
    pub faults: Vec<RowFault>,
}

impl Cells<'_> {
    #[inline]
    pub fn bytes(&self, cell: Cell) -> &[u8] {
        &self.bytes_from(cell)[..cell.len() as usize]
    }

    /// The cell's text and whatever follows it in memory.
    #[inline]
    pub fn bytes_from(&self, cell: Cell) -> &[u8] {
        let buffer = if cell.is_copied() { &self.copies[..] } else { self.text };
        &buffer[cell.start as usize..]
    }
}

trait Gap: Copy {
    fn span(self) -> Span;
}

impl Gap for u32 {
    fn span(self) -> Span {
        Span { start: self, end: self + 1 }
    }
}

impl Gap for Span {
    fn span(self) -> Span {
        self
    }
}

/// The number of fields in the first row.
pub fn count_fields(chunk: &Chunk) -> usize {
    fn count(gaps: &[impl Gap], row: Span) -> usize {
        1 + gaps.iter().filter(|gap| (row.start..=row.end).contains(&gap.span().start)).count()
    }
    match &chunk.delimiters {
        Delimiters::Bits { first, words } => count(&scan::offsets(*first, words), chunk.rows[0]),
        Delimiters::Spans(spans) => count(spans, chunk.rows[0]),
    }
}

pub fn split<'a>(chunk: &'a Chunk, syntax: &Syntax, columns: usize, field_count: FieldCount) -> Cells<'a> {
    let splitter = Splitter { chunk, text: &chunk.window.text, syntax, columns, field_count, copies: Vec::new() };
    match &chunk.delimiters {
        Delimiters::Bits { first, words } => splitter.split(&scan::offsets(*first, words)),
        Delimiters::Spans(spans) => splitter.split(spans),
    }
}

struct Splitter<'a, 's> {
    chunk: &'a Chunk,
    text: &'a [u8],
    syntax: &'s Syntax,
    columns: usize,
    field_count: FieldCount,
    copies: Vec<u8>,
}

impl<'a> Splitter<'a, '_> {
    fn split<G: Gap>(mut self, mut gaps: &[G]) -> Cells<'a> {
        let rows = &self.chunk.rows;
        let is_text = simdutf8::basic::from_utf8(&self.text[..rows[rows.len() - 1].end as usize]).is_ok();
        let is_fixed = matches!(self.syntax.row_end, FieldEnd::Width(_));
        let mut cells = vec![Cell::MISSING; rows.len() * self.columns];
        let mut faults = Vec::new();
        let expected = self.columns - 1;
        for (index, (&row, cells)) in rows.iter().zip(cells.chunks_exact_mut(self.columns)).enumerate() {
            while gaps.first().is_some_and(|gap| gap.span().start < row.start) {
                gaps = &gaps[1..];
            }
            let in_row = |index: usize| gaps.get(index).is_some_and(|gap| gap.span().start <= row.end);
            let is_regular = !in_row(expected) && (expected == 0 || in_row(expected - 1));
            let count = if is_regular { expected } else { (0..).take_while(|&index| in_row(index)).count() };
            let own;
            (own, gaps) = gaps.split_at(count);

            let placed = if is_text && is_regular && !is_fixed {
                self.place(row, own, cells)
            } else {
                self.check(index, own).and_then(|row| self.place(row, &own[..count.min(expected)], cells))
            };
            if let Err(message) = placed {
                cells.fill(Cell::MISSING);
                faults.push(RowFault { row: index, kind: FaultKind::Error, message });
            }
        }
        Cells { text: self.text, copies: self.copies, cells, faults }
    }

    /// Fills one more cell than there are `gaps`.
    #[inline(always)]
    fn place(&mut self, row: Span, gaps: &[impl Gap], cells: &mut [Cell]) -> Result<(), String> {
        let text = self.text;
        // No valid text starts with this byte.
        let quote = self.syntax.qualifier.first().map_or(0xff, |&quote| quote);
        let mut cell_at = |field: usize, start: u32, end: u32| match text.get(start as usize) {
            Some(&first) if first == quote => self.unquote(field, Span { start, end }),
            _ => Ok(Cell { start, len_and_flags: end - start }),
        };
        let mut start = row.start;
        for (field, (gap, cell)) in gaps.iter().zip(&mut *cells).enumerate() {
            *cell = cell_at(field, start, gap.span().start)?;
            start = gap.span().end;
        }
        cells[gaps.len()] = cell_at(gaps.len(), start, row.end)?;
        Ok(())
    }

    #[inline(never)]
    fn unquote(&mut self, field: usize, span: Span) -> Result<Cell, String> {
        match self.syntax.qualifier[..] {
            // Known to be one byte, it is compared without a call.
            [quote] => self.unquote_by(field, span, &[quote]),
            ref qualifier => self.unquote_by(field, span, qualifier),
        }
    }

    #[inline(always)]
    fn unquote_by(&mut self, field: usize, span: Span, qualifier: &[u8]) -> Result<Cell, String> {
        let whole = &self.text[span.range()];
        if !self.syntax.is_qualified(field) || qualifier.len() > 1 && !whole.starts_with(qualifier) {
            return Ok(Cell::new(span.start as usize, whole.len(), 0));
        }
        let copy_start = self.copies.len();
        let mut rest = &whole[qualifier.len()..];
        while let Some(len) = find_qualifier(rest, qualifier) {
            let (piece, after) = rest.split_at(len + qualifier.len());
            if after.is_empty() && self.copies.len() == copy_start {
                return Ok(Cell::new(span.start as usize + qualifier.len(), len, Cell::QUOTED));
            } else if after.is_empty() {
                self.copies.extend_from_slice(&piece[..len]);
                return Ok(Cell::new(copy_start, self.copies.len() - copy_start, Cell::QUOTED | Cell::COPIED));
            }
            if let (&[quote], [inner @ .., last]) = (qualifier, rest)
                && *last == quote
                && push_undoubled(inner, quote, &mut self.copies)
            {
                return Ok(Cell::new(copy_start, self.copies.len() - copy_start, Cell::QUOTED | Cell::COPIED));
            }
            let Some(after) = after.strip_prefix(qualifier) else { break };
            self.copies.extend_from_slice(piece);
            rest = after;
        }
        let shown = String::from_utf8_lossy(whole).replace(['\r', '\n'], " ");
        Err(format!(
            "field {} has text after its closing quote: `{shown:.60}`; a quote is missing, or one inside is not doubled",
            field + 1
        ))
    }

    /// Judges a row that is out of the ordinary, and gives the part of it that the columns take.
    #[inline(never)]
    fn check(&self, index: usize, gaps: &[impl Gap]) -> Result<Span, String> {
        let (row, fields, columns) = (self.chunk.rows[index], gaps.len() + 1, self.columns);
        let bytes = &self.text[row.range()];
        let Ok(text) = str::from_utf8(bytes) else {
            let (line, encoding) = (self.chunk.line_of(index), self.chunk.window.encoding.name());
            let setting = match self.field_count {
                FieldCount::Any => "the connection's `CodePage` to the file's encoding, such as 1252",
                FieldCount::Exact { .. } => "`encoding` to the file's own, such as windows-1252",
            };
            return Err(format!("line {line} has bytes that are not {encoding} text; set {setting}"));
        };
        let has = || format!("the row has {}", counted(fields, "field"));
        match self.field_count {
            FieldCount::Any if matches!(self.syntax.row_end, FieldEnd::Width(_)) => self.check_fixed(index, text),
            _ if fields == columns => Ok(()),
            FieldCount::Any if fields > columns => Ok(()),
            FieldCount::Any if self.syntax.rows_span_lines => Err(format!("{} of {columns} when the file ends", has())),
            FieldCount::Any => {
                let before = &self.text[..row.start as usize];
                let before = &before[before.len().saturating_sub(if before.ends_with(b"\r\n") { 2 } else { 1 })..];
                let (before, after) = (leading_line_end(before), leading_line_end(&self.text[row.end as usize..]));
                // SSIS takes a line end of another kind as data. Reading it as two short rows would go unnoticed.
                match before == after || before.is_empty() || after.is_empty() {
                    true => Ok(()),
                    false => Err(format!(
                        "{} of {columns} and ends unlike the line before; a field with a line break must be qualified",
                        has()
                    )),
                }
            }
            FieldCount::Exact { padded_to } => {
                if fields == padded_to && self.are_empty(&gaps[columns - 1..], row.end) {
                    return Ok(Span { start: row.start, end: gaps[columns - 1].span().start });
                }
                // A title and the notes under it take a few rows.
                let is_early = self.chunk.end.rows - ((self.chunk.rows.len() - index) as u64) < 10;
                let advice = match (fields > columns, is_early) {
                    (true, true) => "; quote a field that holds the delimiter, or set `skip` to pass over a title",
                    (true, false) => "; quote a field that holds the delimiter",
                    (false, true) => "; check `delimiter`, or set `skip` to pass over a title",
                    (false, false) => "",
                };
                let delimiter = String::from_utf8_lossy(self.syntax.delimiters().next().map_or(&[], Delimiter::bytes));
                Err(format!(
                    "{} split by {delimiter:?}, but the file has {}{advice}",
                    has(),
                    counted(columns, "column")
                ))
            }
        }
        .map(|()| row)
    }

    /// Whether the field after each of `gaps` is empty.
    fn are_empty(&self, gaps: &[impl Gap], row_end: u32) -> bool {
        let ends = gaps[1..].iter().map(|gap| gap.span().start).chain([row_end]);
        let two_qualifiers = self.syntax.qualifier.repeat(2);
        gaps.iter().zip(ends).all(|(gap, end)| {
            let field = &self.text[gap.span().end as usize..end as usize];
            field.trim_ascii().is_empty() || field == two_qualifiers
        })
    }

    /// With only widths to go by, one line of the wrong length would shift every row after it.
    fn check_fixed(&self, index: usize, row: &str) -> Result<(), String> {
        let widths = self.syntax.ends().map(|end| if let FieldEnd::Width(width) = end { *width as usize } else { 0 });
        let (width, len) = (widths.clone().sum::<usize>(), row.chars().count());
        let binary = &self.syntax.binary;
        let is_binary = widths.enumerate().flat_map(|(at, width)| repeat_n(binary.contains(&at), width));
        let masked =
            || row.chars().zip(is_binary).map(|(letter, is_binary)| if is_binary { ' ' } else { letter }).collect();
        let row = if binary.is_empty() { Cow::Borrowed(row) } else { Cow::Owned(masked()) };
        let content = row.trim_end_matches(['\r', '\n']);
        let lacks_only_line_end = || len + 2 >= width && content.len() == row.len() && self.chunk.line_of(index) > 1;
        if memchr::memchr2(b'\r', b'\n', content.as_bytes()).is_some() {
            Err(format!("a line ends inside this row of {width} characters; the widths must include the line end"))
        } else if len < width && !(binary.is_empty() && lacks_only_line_end()) {
            Err(format!("the row has {len} of {width} characters when the file ends"))
        } else {
            Ok(())
        }
    }
}

/// Appends `text` with one quote for each two, if it is short and all its quotes are in pairs.
#[inline]
fn push_undoubled(text: &[u8], quote: u8, out: &mut Vec<u8>) -> bool {
    if text.len() > SHORT_FIELD {
        return false;
    }
    let (start, mut end, mut is_open, mut is_sound) = (out.len(), out.len(), false, true);
    out.extend_from_slice(&[0; SHORT_FIELD]);
    for &byte in text {
        is_sound &= !is_open | (byte == quote);
        is_open = !is_open & (byte == quote);
        out[end] = byte;
        end += usize::from(!is_open);
    }
    is_sound &= !is_open;
    out.truncate(if is_sound { end } else { start });
    is_sound
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
