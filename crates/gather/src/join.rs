//! Merge Join. It sorts both sides itself, which costs little when they arrive in order.

use std::cmp::Ordering;
use std::sync::Arc;

use parking_lot::Mutex;
use piton_expr::{Column, DataType, RowFault};
use piton_model::{Diagnostic, JoinKind};
use piton_system::Cancel;

use crate::cells::{self, Cells};
use crate::keys::{self, KeyWriter};
use crate::rows::{self, RowSource};
use crate::sorter::spill::{Run, RunReader, RunWriter};
use crate::sorter::{Block, MOST_READ, Record, Sorted, Sorter};
use crate::{Drain, Gather, JoinSide, Memory, Prepared, unpack};

/// Ends a key that equals none, not even the same one.
const UNMATCHABLE: u8 = 1;

pub struct Join {
    /// For each side, whether its rows without a match come out.
    keeps_unmatched: [bool; 2],
    nulls_match: bool,
    sides: [JoinSide; 2],
    memory: Arc<Memory>,
    sorters: Mutex<[Sorter; 2]>,
}

impl Join {
    pub fn new(
        kind: JoinKind,
        nulls_match: bool,
        mut sides: [JoinSide; 2],
        memory: &Arc<Memory>,
    ) -> Result<Join, Diagnostic> {
        sides.iter().try_for_each(|side| keys::check(&side.types, &side.keys))?;
        let [left, right] = &mut sides;
        if left.keys.len() != right.keys.len() {
            return Err(Diagnostic::new("the two sides of the join have different numbers of keys"));
        }
        for (key, other) in left.keys.iter().zip(&mut right.keys) {
            let (a, b) = (left.types[key.column], right.types[other.column]);
            if !have_same_keys(a, b) {
                return Err(Diagnostic::new(format!("a {a} key cannot be joined to a {b} key"))
                    .help("convert one to the other's type first"));
            }
            (other.descending, other.comparison) = (key.descending, key.comparison);
        }
        let keeps_unmatched = [kind != JoinKind::Inner, kind == JoinKind::Full];
        let sorters = Mutex::new([Sorter::new(memory), Sorter::new(memory)]);
        Ok(Join { keeps_unmatched, nulls_match, sides, memory: memory.clone(), sorters })
    }
}

/// Whether equal values of two types have equal keys.
fn have_same_keys(a: DataType, b: DataType) -> bool {
    let both = |is: fn(DataType) -> bool| is(a) && is(b);
    let is_unscaled = both(|side| side.is_integer() || side.is_exact()) && a.scale() == b.scale();
    let is_same_kind = std::mem::discriminant(&a) == std::mem::discriminant(&b) && !a.is_exact();
    is_same_kind || is_unscaled || both(DataType::is_text)
}

impl Gather for Join {
    fn prepare(&self, input: usize, columns: &[Column], rows: usize) -> Result<Prepared, RowFault> {
        let side = &self.sides[input];
        let (mut keys, kept) = (KeyWriter::new(columns, &side.keys), Cells::of(columns, &side.kept));
        let block = Block::of(0..rows, |row, out| {
            keys.write(row, out);
            if !self.nulls_match {
                out.push(if keys.has_null(row) { UNMATCHABLE } else { 0 });
            }
            let key_end = out.len();
            cells::write_row(&kept, row, out);
            key_end
        })?;
        Ok(Box::new((input, block)))
    }

    fn add(&self, rows: Prepared) -> Result<(), Diagnostic> {
        let (input, block): (usize, Block) = unpack(rows);
        self.sorters.lock()[input].add(block)
    }

    fn finish(&self, cancel: &Cancel) -> Result<Box<dyn Drain>, Diagnostic> {
        let [left, right] = &mut *self.sorters.lock();
        let pairs = Pairs {
            left: left.finish(cancel)?,
            right: right.finish(cancel)?,
            matches: Matches::new(&self.memory),
            is_pairing: false,
            keeps_unmatched: self.keeps_unmatched,
            nulls_match: self.nulls_match,
            nulls: self.sides.each_ref().map(|side| vec![cells::NULL; side.kept.len()]),
            cancel: cancel.clone(),
        };
        let types = self.sides.iter().flat_map(|side| side.kept.iter().map(|&column| side.types[column]));
        Ok(rows::drain(pairs, Arc::new(types.collect::<Vec<_>>())))
    }
}

struct Pairs {
    left: Sorted,
    right: Sorted,
    matches: Matches,
    /// The current left row is being paired with `matches`.
    is_pairing: bool,
    keeps_unmatched: [bool; 2],
    nulls_match: bool,
    /// A missing row of each side.
    nulls: [Vec<u8>; 2],
    cancel: Cancel,
}

fn write_pair(left: &[u8], right: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(left);
    out.extend_from_slice(right);
}

impl RowSource for Pairs {
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool, Diagnostic> {
        loop {
            if self.is_pairing {
                return self.pair(out).map(|()| true);
            }
            let [keeps_left, keeps_right] = self.keeps_unmatched;
            let (left, right) = (self.left.current(), self.right.current());
            let order = match (left, right) {
                (Some(left), Some(right)) if !self.nulls_match && left.key().ends_with(&[UNMATCHABLE]) => {
                    left.key().cmp(right.key()).then(Ordering::Less)
                }
                (Some(left), Some(right)) => left.key().cmp(right.key()),
                (Some(_), None) if keeps_left => Ordering::Less,
                (None, Some(_)) if keeps_right => Ordering::Greater,
                _ => return Ok(false),
            };
            let [no_left, no_right] = &self.nulls;
            let (is_kept, pair) = match order {
                Ordering::Less => (keeps_left, (left.map_or(&no_left[..], Record::value), &no_right[..])),
                Ordering::Greater => (keeps_right, (&no_left[..], right.map_or(&no_right[..], Record::value))),
                Ordering::Equal => {
                    self.matches.fill(&mut self.right)?;
                    self.is_pairing = true;
                    continue;
                }
            };
            if is_kept {
                write_pair(pair.0, pair.1, out);
            }
            if order.is_lt() { self.left.advance() } else { self.right.advance() }?;
            if is_kept {
                return Ok(true);
            }
        }
    }
}

impl Pairs {
    fn pair(&mut self, out: &mut Vec<u8>) -> Result<(), Diagnostic> {
        let left = self.left.current().expect("a left row is being paired");
        write_pair(left.value(), self.matches.current().value(), out);
        if !self.matches.advance()? {
            self.left.advance()?;
            self.is_pairing = self.left.current().is_some_and(|next| next.key() == self.matches.key());
        }
        crate::check(&self.cancel)
    }
}

/// The right side's rows with one key, which are read round and round. Those past a share of the memory are on disk.
struct Matches {
    memory: Arc<Memory>,
    first: Vec<u8>,
    place: usize,
    others: Option<Run>,
    /// While the current row is among the others.
    reader: Option<RunReader>,
}

impl Matches {
    fn new(memory: &Arc<Memory>) -> Matches {
        Matches { memory: memory.clone(), first: Vec::new(), place: 0, others: None, reader: None }
    }

    /// Takes the current record, and those after it with its key.
    fn fill(&mut self, right: &mut Sorted) -> Result<(), Diagnostic> {
        self.first.clear();
        let mut writer = None;
        while let Some(record) = right.current().filter(|record| self.first.is_empty() || record.key() == self.key()) {
            match &mut writer {
                _ if self.first.len() < self.memory.share() => self.first.extend_from_slice(record.bytes),
                Some(writer) => RunWriter::write(writer, record)?,
                none => none.insert(RunWriter::new(&self.memory)?).write(record)?,
            }
            right.advance()?;
        }
        self.others = writer.as_mut().map(RunWriter::end_run).transpose()?;
        Ok(())
    }

    fn key(&self) -> &[u8] {
        Record::at(&self.first).key()
    }

    fn current(&self) -> Record<'_> {
        self.reader.as_ref().and_then(RunReader::current).unwrap_or_else(|| Record::at(&self.first[self.place..]))
    }

    /// False when it has gone back to the first.
    fn advance(&mut self) -> Result<bool, Diagnostic> {
        if let Some(reader) = &mut self.reader {
            reader.advance()?;
            self.reader.take_if(|reader| reader.current().is_none());
            return Ok(self.reader.is_some());
        }
        self.place += self.current().bytes.len();
        if self.place < self.first.len() {
            return Ok(true);
        }
        self.place = 0;
        let Some(others) = &self.others else { return Ok(false) };
        self.reader = Some(RunReader::new(others.clone(), MOST_READ)?);
        Ok(true)
    }
}
