//! Rows of cells, from a parser that runs ahead on a thread of its own.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use piton_model::Diagnostic;

use crate::block::{Block, Places, Values};
use crate::cells::Cell;

const PARCEL_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = 2 << 20;

pub(crate) struct Row {
    /// Where the file has it.
    pub number: u64,
    /// Those that are not empty, in the order of their columns.
    pub cells: Vec<(u32, Cell)>,
}

impl Row {
    pub fn find(&self, column: u32) -> Option<usize> {
        self.cells.binary_search_by_key(&column, |(column, _)| *column).ok()
    }
}

/// An empty one is the end.
type Parcel = Result<Vec<Row>, Diagnostic>;

pub(crate) struct Outbox {
    sender: SyncSender<Parcel>,
    rows: Vec<Row>,
    bytes: usize,
}

impl Outbox {
    /// Fails once nobody is reading.
    pub fn send(&mut self, row: Row) -> Result<(), Diagnostic> {
        self.bytes += size_of::<Row>() + row.cells.iter().map(|(_, cell)| cell.bytes()).sum::<usize>();
        self.rows.push(row);
        if self.bytes < PARCEL_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), Diagnostic> {
        self.bytes = 0;
        if self.rows.is_empty() {
            return Ok(());
        }
        self.sender.send(Ok(std::mem::take(&mut self.rows))).map_err(|_| Diagnostic::new("reading has stopped"))
    }
}

/// Whether to take a row.
pub(crate) type Sieve = Box<dyn FnMut(&Row) -> Result<bool, Diagnostic> + Send>;

pub(crate) struct Grid {
    /// For each field, the column that holds it.
    pub columns: Vec<u32>,
    pub sieve: Sieve,
    /// What the rows' numbers count.
    unit: &'static str,
    parcels: Option<Receiver<Parcel>>,
    waiting: VecDeque<Row>,
    /// It is told after the rows before it, which can then be committed.
    failure: Option<Diagnostic>,
}

impl Grid {
    pub fn spawn(
        unit: &'static str,
        parse: impl FnOnce(&mut Outbox) -> Result<(), Diagnostic> + Send + 'static,
    ) -> Result<Self, Diagnostic> {
        let (sender, parcels) = sync_channel(4);
        let run = move || {
            let mut outbox = Outbox { sender, rows: Vec::new(), bytes: 0 };
            let outcome = parse(&mut outbox);
            // Nobody is listening only if no more rows are needed.
            let _ = outbox.flush();
            let _ = outbox.sender.send(outcome.map(|()| Vec::new()));
        };
        let started = std::thread::Builder::new().name("file parser".into()).spawn(run);
        started.map_err(|error| Diagnostic::new(format!("cannot start a thread: {error}")))?;
        let (sieve, waiting) = (Box::new(|_: &Row| Ok(true)), VecDeque::new());
        Ok(Grid { columns: Vec::new(), sieve, unit, parcels: Some(parcels), waiting, failure: None })
    }

    /// A row that is yet to be taken, before any sieve.
    pub fn peek(&mut self, ahead: usize) -> Result<Option<&Row>, Diagnostic> {
        while let Some(parcels) = self.parcels.as_ref().filter(|_| self.waiting.len() <= ahead) {
            match parcels.recv().unwrap_or_else(|_| Err(Diagnostic::new("the file is damaged, and its parser gave up")))
            {
                Ok(rows) if !rows.is_empty() => self.waiting.extend(rows),
                end => (self.parcels, self.failure) = (None, end.err()),
            }
        }
        match (self.waiting.get(ahead), &self.failure) {
            (None, Some(failure)) => Err(failure.clone()),
            (row, _) => Ok(row),
        }
    }

    pub fn pop(&mut self) -> Result<Option<Row>, Diagnostic> {
        self.peek(0)?;
        Ok(self.waiting.pop_front())
    }

    fn sifted(&mut self) -> Result<Option<Row>, Diagnostic> {
        while let Some(row) = self.pop()? {
            if (self.sieve)(&row)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    pub fn next(&mut self, wanted: &[usize], most: usize) -> Result<Option<Block>, Diagnostic> {
        let places: Vec<_> = wanted.iter().map(|&field| self.columns[field]).collect();
        let is_shared = places.iter().collect::<std::collections::HashSet<_>>().len() < places.len();
        let (mut columns, mut numbers, mut bytes) = (vec![Vec::new(); wanted.len()], Vec::new(), 0);
        while numbers.len() < most && bytes < BLOCK_BYTES {
            let mut row = match self.sifted() {
                Ok(Some(row)) => row,
                Ok(None) => break,
                Err(failure) if numbers.is_empty() => return Err(failure),
                Err(failure) => {
                    (self.parcels, self.waiting, self.failure) = (None, VecDeque::new(), Some(failure));
                    break;
                }
            };
            for (column, &place) in columns.iter_mut().zip(&places) {
                let found = row.find(place).map(|at| &mut row.cells[at].1);
                let cell =
                    found.map_or(Cell::Empty, |cell| if is_shared { cell.clone() } else { std::mem::take(cell) });
                bytes += cell.bytes();
                column.push(cell);
            }
            numbers.push(row.number);
        }
        let (rows, columns) = (numbers.len(), columns.into_iter().map(Values::Cells).collect());
        Ok((rows > 0).then_some(Block { rows, bytes, columns, places: Places::Listed(self.unit, numbers) }))
    }
}
