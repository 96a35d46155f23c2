//! Puts rows into a sheet's XML, and copies all that is around them.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;

use quick_xml::events::{BytesStart, Event};

use super::area::{Area, corner, letters};
use super::package::Edited;
use super::values::Content;

/// Where things are in a sheet, in bytes and in rows, which count from 1.
#[derive(Default)]
pub struct Outline {
    prefix: String,
    dimension: Option<(Range<u64>, Option<Area>)>,
    /// All of `sheetData`, and the rows in it that stay as they are.
    data: Range<u64>,
    kept: Range<u64>,
    /// The last row that is kept, and the last that had a value at all.
    pub last_kept: u32,
    pub last_filled: u32,
    /// The first and last column that has a value.
    pub filled_columns: Option<(u32, u32)>,
    /// The later rows that have only formats.
    spare: BTreeMap<u32, Spare>,
    column_styles: Vec<(u32, u32, u32)>,
    has_columns: bool,
    /// Something that is tied to the present cells.
    pub fixture: Option<&'static str>,
}

#[derive(Default)]
struct Spare {
    attributes: String,
    styles: BTreeMap<u32, u32>,
}

fn text(tag: &BytesStart, name: &str) -> Option<String> {
    Some(tag.try_get_attribute(name).ok()??.value.into_owned())
}

fn number(tag: &BytesStart, name: &str) -> Option<u32> {
    text(tag, name)?.parse().ok()
}

impl Outline {
    /// The values after row `keep` are given up.
    pub fn scan(sheet: impl BufRead, keep: u32) -> Edited<Self> {
        let (mut reader, mut buffer, mut outline) =
            (quick_xml::Reader::from_reader(sheet), Vec::new(), Outline::default());
        reader.config_mut().expand_empty_elements = true;
        let (mut row, mut column, mut current, mut is_filled, mut depth) = (0_u32, 0_u32, Spare::default(), false, 0);
        loop {
            buffer.clear();
            let start = reader.buffer_position();
            let event = reader.read_event_into(&mut buffer)?;
            let end = reader.buffer_position();
            let is_in_data = outline.data.start > outline.data.end;
            match &event {
                Event::Start(tag) => {
                    depth += 1;
                    match (depth, tag.local_name().as_ref()) {
                        (2, "dimension") => {
                            let used = text(tag, "ref").and_then(|cells| Area::parse(&cells));
                            outline.dimension = Some((start..end, used));
                        }
                        (2, "sheetData") => {
                            outline.prefix = tag.name().as_ref().trim_end_matches("sheetData").to_owned();
                            (outline.data.start, outline.kept) = (start, end..end);
                        }
                        (2, "cols") => outline.has_columns = true,
                        (3, "col") => outline.column_styles.extend(
                            number(tag, "min")
                                .zip(number(tag, "max"))
                                .zip(number(tag, "style"))
                                .map(|((a, b), c)| (a, b, c)),
                        ),
                        (3, "tablePart") => outline.fixture = Some("a table"),
                        (3, "mergeCell") => outline.fixture = Some("merged cells"),
                        (3, "row") if is_in_data => {
                            (row, column, is_filled) = (number(tag, "r").unwrap_or(row.saturating_add(1)), 0, false);
                            current = Spare::default();
                            for found in
                                tag.attributes().flatten().filter(|found| !matches!(found.key.as_ref(), "r" | "spans"))
                            {
                                write!(current.attributes, r#" {}="{}""#, found.key.as_ref(), found.value)?;
                            }
                        }
                        (4, "c") if is_in_data => {
                            column = text(tag, "r").and_then(|cell| corner(&cell)?.1).unwrap_or(column) + 1;
                            current.styles.extend(number(tag, "s").map(|style| (column - 1, style)));
                        }
                        (5, "v" | "f" | "is") if is_in_data => {
                            let at = column.saturating_sub(1);
                            let (left, right) = outline.filled_columns.unwrap_or((at, at));
                            (is_filled, outline.filled_columns) = (true, Some((left.min(at), right.max(at))));
                        }
                        _ => {}
                    }
                }
                Event::End(tag) => {
                    match (depth, tag.local_name().as_ref()) {
                        (2, "dimension") => outline.dimension.iter_mut().for_each(|(range, _)| range.end = end),
                        (2, "sheetData") => outline.data.end = end,
                        (3, "row") if is_in_data => {
                            outline.end_row(row, std::mem::take(&mut current), is_filled, keep, end)
                        }
                        _ => {}
                    }
                    depth -= 1;
                }
                Event::Eof if outline.data.end > 0 => return Ok(outline),
                Event::Eof => return Err("the sheet is damaged".into()),
                _ => {}
            }
        }
    }

    fn end_row(&mut self, row: u32, formats: Spare, is_filled: bool, keep: u32, end: u64) {
        if is_filled && row <= keep {
            (self.kept.end, self.last_kept) = (end, row);
            self.spare.clear();
        } else if !is_filled || self.last_filled == 0 {
            // Of the rows that are given up, only the headings keep their formats.
            self.spare.insert(row, formats);
        }
        if is_filled {
            self.last_filled = row;
        }
    }

    /// `filled` is the area that `add` fills.
    pub fn rewrite(
        self,
        old: &mut dyn BufRead,
        out: &mut dyn Write,
        filled: Option<Area>,
        add: impl FnOnce(&mut RowWriter) -> Edited<()>,
    ) -> Edited<()> {
        let (prefix, mut at) = (self.prefix.clone(), 0);
        let mut copy = |range: Range<u64>, out: &mut dyn Write| {
            io::copy(&mut old.take(range.start - at), &mut io::sink())?;
            at = range.end;
            io::copy(&mut old.take(range.end - range.start), out)
        };
        let mut from = 0;
        if let Some((range, used)) = self.dimension.clone().filter(|(range, _)| range.end <= self.data.start) {
            copy(0..range.start, out)?;
            let kept = used.filter(|_| self.last_kept > 0).map(|used| Area { bottom: self.last_kept - 1, ..used });
            let both = |a: Area, b: Area| Area {
                top: a.top.min(b.top),
                left: a.left.min(b.left),
                bottom: b.bottom,
                right: a.right.max(b.right),
            };
            if let Some(Area { top, left, bottom, right }) = kept.into_iter().chain(filled).reduce(both) {
                write!(
                    out,
                    r#"<{prefix}dimension ref="{}{}:{}{}"/>"#,
                    letters(left),
                    top + 1,
                    letters(right),
                    bottom + 1
                )?;
            }
            from = range.end;
        }
        copy(from..self.data.start, out)?;
        if let Some(filled) = filled.filter(|_| !self.has_columns && self.last_filled == 0) {
            // A date with its time would show as ##### in a column of the usual width.
            let (first, last) = (filled.left + 1, filled.right + 1);
            write!(
                out,
                r#"<{prefix}cols><{prefix}col min="{first}" max="{last}" width="17" customWidth="1"/></{prefix}cols>"#
            )?;
        }
        write!(out, "<{prefix}sheetData>")?;
        copy(self.kept.clone(), out)?;
        let after = self.data.end;
        let mut writer = RowWriter { outline: self, out, text: String::new(), letters: Vec::new() };
        add(&mut writer)?;
        writer.write_spare_before(u32::MAX);
        write!(writer.out, "{}</{prefix}sheetData>", writer.text)?;
        Ok(copy(after..u64::MAX, out).map(drop)?)
    }
}

pub struct RowWriter<'a> {
    outline: Outline,
    out: &'a mut dyn Write,
    text: String,
    letters: Vec<String>,
}

impl RowWriter<'_> {
    /// The cells are in the order of their columns.
    pub fn row<'c>(&mut self, row: u32, cells: impl Iterator<Item = (u32, Content<'c>)>) -> io::Result<()> {
        self.write_spare_before(row);
        let spare = self.outline.spare.remove(&row).unwrap_or_default();
        self.write(row, spare, cells);
        if self.text.len() > 64 << 10 {
            self.out.write_all(self.text.as_bytes())?;
            self.text.clear();
        }
        Ok(())
    }

    fn write_spare_before(&mut self, row: u32) {
        while let Some(entry) = self.outline.spare.first_entry().filter(|entry| *entry.key() < row) {
            let (row, spare) = entry.remove_entry();
            self.write(row, spare, std::iter::empty());
        }
    }

    fn write<'c>(&mut self, row: u32, mut spare: Spare, cells: impl Iterator<Item = (u32, Content<'c>)>) {
        let row = row.to_string();
        self.text.extend(["<", &self.outline.prefix, "row r=\"", &row, "\"", &spare.attributes, ">"]);
        for (column, content) in cells.filter(|(_, content)| !matches!(content, Content::Empty)) {
            while let Some(entry) = spare.styles.first_entry().filter(|entry| *entry.key() < column) {
                let (column, style) = entry.remove_entry();
                self.cell(&row, column, Some(style), Content::Empty);
            }
            let of_column =
                self.outline.column_styles.iter().find(|(first, last, _)| (*first..=*last).contains(&(column + 1)));
            let style = spare.styles.remove(&column).or(of_column.map(|(.., style)| *style));
            self.cell(&row, column, style, content);
        }
        spare.styles.into_iter().for_each(|(column, style)| self.cell(&row, column, Some(style), Content::Empty));
        self.text.extend(["</", &self.outline.prefix, "row>"]);
    }

    fn cell(&mut self, row: &str, column: u32, style: Option<u32>, content: Content) {
        self.letters.extend((self.letters.len() as u32..=column).map(letters));
        self.text.extend(["<", &self.outline.prefix, "c r=\"", &self.letters[column as usize], row, "\""]);
        content.write(&self.outline.prefix, style, &mut self.text);
    }
}
