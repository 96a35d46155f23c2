//! Files and queries, cut into chunks that end wherever a commit may.

pub mod extent;
mod feed;
mod file;
mod gathered;
mod probe;
mod query;
mod recordset;
mod structured;

use std::sync::Arc;

pub use file::FileInput;
pub use gathered::GatheredInput;
use piton_expr::{Computed, Field, RowFault};
use piton_model::{Component, ComponentKind, Diagnostic, FileSource, Reference, TableSource};
pub use probe::Probe;
pub use query::QueryInput;
use recordset::RecordsetInput;
pub use structured::{StructuredInput, fixed_format};

use crate::components::Source;
use crate::restart::{Mark, Reached};
use crate::run::Context;

/// Bounds what a chunk of short rows can grow to, as columns are added.
const MOST_ROWS: usize = 8192;
/// Chunks are cut shorter where lookups could add more than this to one.
const MOST_ADDED_BYTES: usize = 2 << 20;

pub struct Chunk {
    /// Where its first row stands.
    pub start: Mark,
    pub rows: usize,
    /// About how much memory its input takes.
    pub bytes: usize,
    /// The file's path, or what to call the query.
    pub input: Arc<str>,
    pub end: Reached,
    pub content: Content,
}

pub enum Content {
    File(Box<piton_flat_file::Chunk>),
    Block(piton_files::Block),
    /// One column for each that the source wants.
    Query {
        columns: Vec<Computed>,
        bad_key: Option<RowFault>,
    },
    Gathered(Box<dyn piton_gather::Part>),
}

impl Chunk {
    pub fn place(&self, row: usize) -> String {
        match &self.content {
            Content::File(text) => format!("{}, line {}", self.input, text.line_of(row)),
            Content::Block(block) => format!("{}, {}", self.input, block.place(row)),
            _ => format!("row {} of {}", self.start.rows + row as u64 + 1, self.input),
        }
    }

    pub fn problem(&self, row: usize, column: Option<&str>, cause: &str) -> Diagnostic {
        let column = column.map(|column| format!(", column `{column}`")).unwrap_or_default();
        Diagnostic::new(format!("{}{column}: {cause}", self.place(row)))
    }

    pub fn raw_row(&self, row: usize) -> String {
        match &self.content {
            Content::File(text) => text.raw_row(row),
            Content::Block(block) => block.row_text(row),
            _ => String::new(),
        }
    }
}

/// Which rows of a source to read, and where chunks must end.
#[derive(Default)]
pub struct Course {
    /// The source's place among the flow's sources.
    pub source: usize,
    pub from: Option<Reached>,
    /// A chunk ends at every multiple of each of these.
    pub every: Vec<u64>,
    /// And at each place that a destination has already committed.
    pub stops: Vec<Reached>,
    /// An earlier attempt found the source's end here.
    pub last: Option<u64>,
    /// The most that lookups can add to one row.
    pub added_bytes: usize,
}

impl Course {
    fn first(&self) -> u64 {
        self.from.as_ref().map_or(0, |from| from.rows)
    }

    /// The most rows that a chunk may take after `rows`. Zero ends the source.
    fn room(&self, rows: u64) -> u64 {
        let most = (MOST_ADDED_BYTES / self.added_bytes.max(1)).clamp(1, MOST_ROWS) as u64;
        let multiples = self.every.iter().map(|every| every - rows % every);
        let stops = self.stops.iter().filter(|stop| stop.rows > rows).map(|stop| stop.rows - rows);
        multiples.chain(stops).chain(self.last.map(|last| last.saturating_sub(rows))).fold(most, u64::min)
    }
}

pub type Next<'a> = &'a mut (dyn FnMut() -> Result<Option<Chunk>, Diagnostic> + Send);

/// Whether the part of an input that was committed is as it was.
pub enum Verdict {
    Same,
    /// With how it differs.
    Changed(String),
}

pub enum Input<'a> {
    File(Box<FileInput<'a>>),
    Structured(Box<StructuredInput>),
    Query(QueryInput<'a>),
    Recordset(RecordsetInput),
    Gathered(GatheredInput),
}

impl<'a> Input<'a> {
    /// What a source or lookup reads.
    pub fn open(component: &'a Component, context: &Context) -> Result<Option<Self>, Diagnostic> {
        if let ComponentKind::Lookup(piton_model::Lookup { reference: Reference::Variable(name), .. }) = &component.kind
        {
            return Ok(Some(Input::Recordset(RecordsetInput::open(name, context)?)));
        }
        Ok(match (file_of(component), query_of(component)) {
            (Some(file), _) if file.format.structured().is_some() => {
                Some(Input::Structured(Box::new(StructuredInput::open(file, context.host)?)))
            }
            (Some(file), _) => Some(Input::File(Box::new(FileInput::open(file, context)?))),
            (_, Some(query)) => Some(Input::Query(QueryInput::open(query, context)?)),
            _ => None,
        })
    }

    pub fn fields(&self) -> &[Field] {
        match self {
            Input::File(file) => file.reader.fields(),
            Input::Structured(file) => &file.table.fields,
            Input::Query(query) => &query.fields,
            Input::Recordset(recordset) => &recordset.fields,
            Input::Gathered(_) => &[],
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Input::File(file) => &file.name,
            Input::Structured(file) => &file.name,
            Input::Query(query) => &query.name,
            Input::Recordset(recordset) => &recordset.name,
            Input::Gathered(gathered) => &gathered.name,
        }
    }

    /// The place before its first row.
    pub fn beginning(&self) -> Reached {
        let input = match self {
            Input::Query(query) => query.identity(),
            _ => self.name().to_owned(),
        };
        Reached { input, gathered: matches!(self, Input::Gathered(_)), ..Reached::default() }
    }

    pub fn prepare(&mut self, source: &mut Source, context: &Context) -> Result<(), Diagnostic> {
        if let Input::Structured(file) = self {
            file.prepare(source);
        }
        if let Input::File(file) = self {
            file.prepare(source, context)?;
        }
        Ok(())
    }

    pub fn verify(&mut self, reached: &Reached, context: &Context) -> Result<Verdict, Diagnostic> {
        match self {
            _ if reached.rows == 0 => Ok(Verdict::Same),
            Input::File(file) => file.verify(reached),
            Input::Structured(file) => file.verify(reached),
            Input::Query(query) => query.verify(reached, context),
            Input::Gathered(_) | Input::Recordset(_) => Ok(Verdict::Changed("it was a file or query before".into())),
        }
    }

    /// The place in a changed input from which to go on regardless, if there is one.
    pub fn equivalent(&mut self, reached: &Reached) -> Result<Option<Reached>, Diagnostic> {
        match self {
            Input::File(file) => file.after_rows(reached.rows),
            Input::Structured(file) => file.after_rows(reached.rows),
            Input::Query(_) => Ok(reached.key.is_some().then(|| reached.clone())),
            Input::Gathered(_) | Input::Recordset(_) => Ok(None),
        }
    }

    /// Gives `consume` a function for the next chunk, and one that makes it return if it is blocked. Tables may be
    /// written meanwhile only if `while_writing`.
    pub fn read<T>(
        &mut self,
        wanted: &[(usize, piton_expr::DataType)],
        course: &Course,
        while_writing: bool,
        context: &Context,
        consume: impl FnOnce(Next, &dyn Fn()) -> T,
    ) -> Result<T, Diagnostic> {
        match self {
            Input::File(file) => file.read(course, |next| consume(next, &|| ())),
            Input::Structured(file) => file.read(course, |next| consume(next, &|| ())),
            Input::Recordset(recordset) => Ok(recordset.read(wanted, |next| consume(next, &|| ()))),
            Input::Query(query) => query.read(wanted, course, while_writing, context, consume),
            Input::Gathered(gathered) => gathered.read(course, context, |next| consume(next, &|| ())),
        }
    }
}

pub fn file_of(component: &Component) -> Option<&FileSource> {
    match &component.kind {
        ComponentKind::FileSource(file) => Some(file),
        ComponentKind::Lookup(piton_model::Lookup { reference: Reference::File(file), .. }) => Some(file),
        _ => None,
    }
}

pub fn query_of(component: &Component) -> Option<&TableSource> {
    match &component.kind {
        ComponentKind::TableSource(table) => Some(table),
        ComponentKind::Dimension(dimension) => Some(&dimension.table),
        ComponentKind::Lookup(piton_model::Lookup { reference: Reference::Table(table), .. }) => Some(table),
        _ => None,
    }
}
