//! An Excel, XML, Parquet or raw file as an input. It resumes by reading the committed rows again, to see that they are
//! the same.

use std::sync::{Arc, OnceLock};

use piton_files::{Origin, Request, Table};
use piton_flat_file::Position;
use piton_model::{Diagnostic, ExcelPart, FileFormat, FileLayout, FileSource, Location, Setting, Structure};

use super::{Chunk, Content, Course, MOST_ROWS, Next, Verdict};
use crate::Host;
use crate::components::Source;
use crate::restart::{Mark, Reached};

pub struct StructuredInput {
    pub name: Arc<str>,
    pub table: Table,
    request: Request,
    windows_name: Option<String>,
    wanted: OnceLock<Vec<usize>>,
    /// Tables that stand at verified positions.
    placed: Vec<(Position, Table)>,
}

/// The format with every setting computed, and with what its connection says of headings.
pub fn fixed_format(format: &FileFormat, file: &Location, host: &dyn Host) -> Result<FileFormat, Diagnostic> {
    let mut format = format.clone();
    if let FileLayout::Structured(layout) = &mut format.layout
        && let Structure::Excel { part, .. } = &mut layout.structure
    {
        let settings = match part {
            ExcelPart::Sheet { name, range } => name.iter_mut().chain(range).collect(),
            ExcelPart::Rowset(text) | ExcelPart::Query(text) => vec![text],
        };
        for setting in settings {
            *setting = Setting::Fixed(host.text(setting)?);
        }
        format.has_names = host.has_headings(file)?.unwrap_or(format.has_names);
    }
    Ok(format)
}

impl StructuredInput {
    pub fn open(model: &FileSource, host: &dyn Host) -> Result<Self, Diagnostic> {
        let (origin, windows_name) = match (model.format.structure(), &model.file) {
            (Some(Structure::Xml(xml)), Location::Path(text)) if xml.is_inline => {
                (Origin::Text(host.document(text)?.into()), None)
            }
            (_, file) => (Origin::File(host.path(file)?), host.windows_spelling(file)),
        };
        let listed = model.columns.as_ref().map(|all| all.iter().map(|column| column.external.clone()).collect());
        let request = Request { origin, format: fixed_format(&model.format, &model.file, host)?, listed };
        let table = Table::open(&request)?;
        let name = table.name.as_str().into();
        Ok(Self { name, table, request, windows_name, wanted: OnceLock::new(), placed: Vec::new() })
    }

    pub fn prepare(&self, source: &mut Source) {
        source.windows_name = Some(self.windows_name.clone().unwrap_or_else(|| self.request.origin.name()));
        self.wanted.get_or_init(|| source.wanted().into_iter().map(|(field, _)| field).collect());
    }

    pub fn verify(&mut self, reached: &Reached) -> Result<Verdict, Diagnostic> {
        let Some(position) = &reached.file else { return Ok(Verdict::Changed("it was a query before".into())) };
        Ok(match self.after_rows(reached.rows)? {
            Some(now) if now.file.as_ref() == Some(position) => Verdict::Same,
            Some(_) => Verdict::Changed("those rows are not the same".into()),
            None => Verdict::Changed("it has fewer rows now".into()),
        })
    }

    /// None if the file has fewer rows.
    pub fn after_rows(&mut self, rows: u64) -> Result<Option<Reached>, Diagnostic> {
        if let Some((_, table)) = self.placed.iter().find(|(position, _)| position.rows == rows) {
            return Ok(Some(reached(table)));
        }
        let mut table = Table::open(&self.request)?;
        if table.fields != self.table.fields {
            return Err(Diagnostic::new(format!("{} changed while it was being read", self.name)));
        }
        let wanted = self.wanted.get().expect("an input is prepared first");
        while table.rows_read() < rows {
            if table.next(wanted, (rows - table.rows_read()).min(MOST_ROWS as u64) as usize)?.is_none() {
                return Ok(None);
            }
        }
        let found = reached(&table);
        self.placed.push((position(&table), table));
        Ok(Some(found))
    }

    pub fn read<T>(&mut self, course: &Course, consume: impl FnOnce(Next) -> T) -> Result<T, Diagnostic> {
        let placed = std::mem::take(&mut self.placed);
        if let Some(from) = course.from.as_ref().and_then(|from| from.file.as_ref()) {
            let verified = placed.into_iter().find(|(position, _)| position == from);
            self.table = verified.expect("a flow resumes only at a position that it has verified").1;
        }
        let (table, name) = (&mut self.table, &self.name);
        let wanted = self.wanted.get().expect("an input is prepared first");
        Ok(consume(&mut || {
            let start = Mark { source: course.source, rows: table.rows_read() };
            let room = course.room(start.rows) as usize;
            let block = if room == 0 { None } else { table.next(wanted, room)? };
            Ok(block.map(|block| Chunk {
                start,
                rows: block.rows,
                bytes: block.bytes,
                input: name.clone(),
                end: reached(table),
                content: Content::Block(block),
            }))
        }))
    }
}

/// Rows here have no offset of their own.
fn position(table: &Table) -> Position {
    Position { offset: 0, line: 0, rows: table.rows_read(), hash: table.digest() }
}

fn reached(table: &Table) -> Reached {
    Reached { input: table.name.clone(), rows: table.rows_read(), file: Some(position(table)), ..Reached::default() }
}
