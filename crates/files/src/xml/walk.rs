//! One pass over a document, which holds no more than the rows that are open.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::ops::ControlFlow;

use piton_model::{Diagnostic, XmlLayout};
use quick_xml::XmlVersion;
use quick_xml::encoding::DecodingReader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

use super::MOST_COLUMNS;
use crate::cells::Cell;
use crate::grid::Row;
use crate::table::Origin;

const DEEPEST: usize = 256;
const LARGEST_ROW: usize = 64 << 20;
const LONGEST_NOTED_NAME: usize = 1024;
const SCHEMA: &str = "http://www.w3.org/2001/XMLSchema";
/// The column for a row's own text.
pub const TEXT: &str = "text";

/// Gives the column for a path, if any. It is also told whether a value is there, or only other elements.
type Place<'a> = dyn FnMut(&str, bool) -> Option<u32> + 'a;

/// Names that come before the first row, which are all that a document with no row has.
#[derive(Default)]
pub struct Others {
    pub elements: BTreeSet<String>,
    pub attributes: BTreeSet<String>,
}

impl Others {
    fn note(&mut self, tag: &BytesStart) {
        let add = |names: &mut BTreeSet<String>, name: &str| {
            if names.len() < MOST_COLUMNS && name.len() <= LONGEST_NOTED_NAME && !names.contains(name) {
                names.insert(name.to_owned());
            }
        };
        add(&mut self.elements, tag.local_name().as_ref());
        tag.attributes().flatten().for_each(|found| add(&mut self.attributes, found.key.local_name().as_ref()));
    }
}

/// Counts lines, and keeps one piece of markup or text from growing without limit.
struct Metered<R> {
    inner: R,
    lines: u64,
    piece: usize,
}

impl<R: BufRead> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl<R: BufRead> BufRead for Metered<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece > LARGEST_ROW {
            return Err(io::Error::other("a tag or text is longer than 64 MiB, which is the limit"));
        }
        self.inner.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        if let Ok(bytes) = self.inner.fill_buf() {
            self.lines += bytes.iter().take(length).filter(|&&byte| byte == b'\n').count() as u64;
        }
        self.piece += length;
        self.inner.consume(length);
    }
}

/// An element that has yet to end.
struct Open {
    /// The length of the path before its name.
    start: usize,
    /// Its place among all the document's elements.
    number: u64,
    has_children: bool,
    /// It has text between its children.
    is_mixed: bool,
    has_attributes: bool,
    is_nil: bool,
    is_row: bool,
}

struct Walker<'a, 'p> {
    layout: &'a XmlLayout,
    place: &'a mut Place<'p>,
    /// The names of the open elements, each followed by `/`.
    path: String,
    open: Vec<Open>,
    /// Those that have begun, each with the length of the path up to its content. Rows may be inside rows.
    rows: Vec<(usize, Row)>,
    text: String,
    elements: u64,
    bytes: usize,
    others: Others,
    has_rows: bool,
}

/// Gives each row as it ends, with the values that `place` has a column for.
pub fn walk(
    origin: &Origin,
    layout: &XmlLayout,
    place: &mut Place<'_>,
    each: &mut dyn FnMut(Row) -> Result<ControlFlow<()>, Diagnostic>,
) -> Result<Others, Diagnostic> {
    let bytes: Box<dyn BufRead> = match origin {
        Origin::File(path) => {
            Box::new(BufReader::new(File::open(path).map_err(|error| crate::cannot_read(path, error))?))
        }
        Origin::Text(text) => Box::new(Cursor::new(text.trim_start().as_bytes())),
    };
    let mut reader = quick_xml::Reader::from_reader(Metered { inner: DecodingReader::new(bytes), lines: 0, piece: 0 });
    reader.config_mut().expand_empty_elements = true;
    let (path, open, rows, text, others) = Default::default();
    let mut walker = Walker { layout, place, path, open, rows, text, elements: 0, bytes: 0, others, has_rows: false };
    // How deep it is inside an inline schema.
    let (mut buffer, mut schema) = (Vec::new(), 0);
    loop {
        buffer.clear();
        reader.get_mut().piece = 0;
        let is_first = reader.buffer_position() == 0;
        let line = reader.get_ref().lines + 1;
        let failed = |why: &dyn std::fmt::Display| Diagnostic::new(format!("{}, line {line}: {why}", origin.name()));
        let outcome = match reader.read_event_into(&mut buffer).map_err(|error| failed(&with_causes(&error)))? {
            Event::Eof if walker.elements == 0 => Err("it has no XML element".into()),
            Event::Eof if walker.open.is_empty() => return Ok(walker.others),
            Event::Eof => Err(format!("it ends inside `{}`", walker.path.trim_end_matches('/'))),
            Event::Start(tag) if schema > 0 || is_schema(&tag) => {
                schema += 1;
                Ok(())
            }
            event if schema > 0 => {
                schema -= usize::from(matches!(event, Event::End(_)));
                Ok(())
            }
            Event::Start(tag) => walker.begin(&tag, line),
            Event::End(_) => match walker.end() {
                Some(row) => match each(row)? {
                    ControlFlow::Break(()) => return Ok(walker.others),
                    ControlFlow::Continue(()) => Ok(()),
                },
                None => Ok(()),
            },
            Event::Text(text) => walker.add_text(&text.xml10_content()),
            Event::CData(text) => walker.add_text(&text.xml10_content()),
            Event::GeneralRef(entity) => match (entity.resolve_char_ref(), resolve_predefined_entity(&entity)) {
                (Ok(Some(letter)), _) => walker.add_text(letter.encode_utf8(&mut [0; 4])),
                (_, Some(text)) => walker.add_text(text),
                _ => Err(format!("the entity &{}; is not one of XML's own, and no other is expanded", &*entity)),
            },
            Event::Decl(_) if !is_first => Err("the XML declaration is not at the very start".into()),
            // Text in a variable has already been decoded, and a file is often labelled UTF-16 when it is not.
            Event::Decl(declaration) if matches!(origin, Origin::File(_)) => {
                match (declaration.encoding(), declaration.encoder()) {
                    (Some(Ok(label)), None) => Err(format!("the encoding `{label}` is not known")),
                    (_, encoding) => {
                        let encoding = encoding.filter(|encoding| encoding.is_ascii_compatible());
                        encoding.into_iter().for_each(|encoding| reader.get_mut().inner.set_encoding(encoding));
                        Ok(())
                    }
                }
            }
            _ => Ok(()),
        };
        outcome.map_err(|why| failed(&why))?;
    }
}

/// The parser's own message is only the kind of fault, such as "ill-formed XML".
fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

fn is_schema(tag: &BytesStart) -> bool {
    tag.local_name().as_ref() == "schema" && tag.attributes().flatten().any(|attribute| attribute.value == SCHEMA)
}

impl Walker<'_, '_> {
    fn begin(&mut self, tag: &BytesStart, line: u64) -> Result<(), String> {
        if self.open.len() == DEEPEST {
            return Err(format!("elements are nested more than {DEEPEST} deep, which is the limit"));
        }
        let (name, start) = (tag.local_name(), self.path.len());
        let name: &str = name.as_ref();
        self.elements += 1;
        self.path.extend([name, "/"]);
        if let Some(parent) = self.open.last_mut() {
            parent.has_children = true;
            parent.is_mixed |= !self.text.trim().is_empty();
        }
        self.text.clear();
        // An element inside a row of its own name is a column, if the package lists one so.
        let is_column = self.open.last().is_some_and(|parent| parent.is_row)
            && self.layout.optional.iter().any(|listed| listed == name);
        let is_row = name == self.layout.rows && !is_column;
        self.open.push(Open {
            start,
            number: self.elements,
            has_children: false,
            is_mixed: false,
            has_attributes: false,
            is_nil: false,
            is_row,
        });
        if is_row {
            self.begin_row(line);
        } else if self.rows.is_empty() {
            if !self.has_rows {
                self.others.note(tag);
            }
            return Ok(());
        }
        let depth = self.open.len() - 1;
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| with_causes(&error))?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|error| with_causes(&error))?;
            let (key, local) = (attribute.key.as_ref(), attribute.key.local_name());
            let local: &str = local.as_ref();
            if key.ends_with(":nil") {
                self.open[depth].is_nil = matches!(value.trim(), "true" | "1");
            } else if key != "xmlns" && !key.starts_with("xmlns:") && !key.starts_with("xsi:") {
                self.open[depth].has_attributes = true;
                self.path.push_str(local);
                self.put(Cell::Text(value.into()), true);
                self.path.truncate(start + name.len() + 1);
            }
        }
        Ok(())
    }

    fn begin_row(&mut self, line: u64) {
        let mut row = Row { number: line, cells: Vec::new() };
        for (column, (_, element)) in (0..).zip(&self.layout.keys) {
            let is_named = |open: &&Open| self.path[open.start..].split('/').next() == Some(element);
            let found = self.open.iter().rev().find(is_named);
            row.cells.extend(found.map(|open| (column, Cell::Number(open.number as f64))));
        }
        self.rows.push((self.path.len(), row));
        (self.bytes, self.has_rows) = (0, true);
    }

    fn add_text(&mut self, text: &str) -> Result<(), String> {
        if self.open.is_empty() && !text.trim().is_empty() {
            return Err("there is text outside the root element, so it is not XML".into());
        }
        if !self.rows.is_empty() {
            self.text.push_str(text);
        }
        if self.bytes + self.text.len() > LARGEST_ROW {
            Err("a row is larger than 64 MiB, which is the limit".into())
        } else {
            Ok(())
        }
    }

    fn end(&mut self) -> Option<Row> {
        let open = self.open.pop()?;
        let is_blank = self.text.trim().is_empty();
        let has_text = open.is_mixed || !is_blank;
        if !self.rows.is_empty() && (has_text || !open.is_row && (open.has_children || !open.has_attributes)) {
            if open.is_row {
                self.path.push_str(TEXT);
            } else {
                self.path.pop();
            }
            let cell = match open {
                Open { has_children: true, .. } => Cell::Fault("the element has others inside it".into()),
                Open { is_nil: true, .. } => Cell::Empty,
                _ => Cell::Text(self.text.as_str().into()),
            };
            self.put(cell, has_text || !open.has_children);
        }
        self.text.clear();
        self.path.truncate(open.start);
        if open.is_row { self.rows.pop().map(|(_, row)| row) } else { None }
    }

    /// Gives the innermost row a value, which the path names.
    fn put(&mut self, cell: Cell, is_value: bool) {
        let Some((start, row)) = self.rows.last_mut() else { return };
        let Some(column) = (self.place)(&self.path[*start..], is_value) else { return };
        match row.cells.binary_search_by_key(&column, |(column, _)| *column) {
            Ok(at) => {
                row.cells[at].1 =
                    Cell::Fault("the row has several values for it; read those as rows of their own".into())
            }
            Err(at) => {
                self.bytes += cell.bytes();
                row.cells.insert(at, (column, cell));
            }
        }
    }
}
