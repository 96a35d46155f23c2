//! Aggregate. Each batch is reduced to a record for each of its groups, whose value is the measures' states. A hash
//! table merges those of one key until memory is short, and a sorter brings together the rest, in the order of the keys.
//! While few keys come again, the records go straight to the sorter.
//!
//! A value that is counted as distinct is a record too. Its key starts as its group's does, and sorts just after it.

mod census;
mod float_sum;
mod groups;
mod result;
mod state;
mod table;

use std::hash::BuildHasher;
use std::sync::Arc;

use census::Census;
use foldhash::quality::RandomState;
use groups::Grouper;
use parking_lot::Mutex;
use piton_expr::{Column, Computed, DataType, RowFault};
use piton_model::{Diagnostic, Key, Operation};
use piton_system::Cancel;
use result::Outcome;
pub use result::result_type;
use state::{Scratch, State};
use table::Table;

use crate::cells::{self, Cells, Reader};
use crate::keys::{self, KeyWriter};
use crate::rows::{self, RowSource, Shape};
use crate::sorter::{Block, Sorted, Sorter};
use crate::{Drain, Gather, Measure, Memory, Prepared, unpack};

/// One of these follows a group's key, unless nothing else could.
const STATES: u8 = 0;
const DISTINCT: u8 = 1;

pub struct Aggregate {
    plan: Arc<Plan>,
    hasher: RandomState,
    store: Mutex<(Census, Table, Sorter)>,
}

struct Plan {
    types: Vec<DataType>,
    outcomes: Vec<Outcome>,
    keys: Vec<Key<usize>>,
    grouper: Grouper,
    distinct: Vec<(Key<usize>, Grouper)>,
}

/// Records, with the hashes of their keys.
type Hashed = (Block, Vec<u64>);

impl Aggregate {
    pub fn new(types: &[DataType], measures: &[Measure], memory: &Arc<Memory>) -> Result<Aggregate, Diagnostic> {
        let outcomes = measures.iter().map(|measure| Outcome::new(types, measure)).collect::<Result<_, _>>()?;
        let keys_of = |operation| {
            let measures = measures.iter().filter(move |measure| measure.operation == operation);
            measures.filter_map(|measure| Some(keys::ascending(measure.column?, measure.comparison)))
        };
        let keys = keys_of(Operation::GroupBy).collect();
        let distinct = keys_of(Operation::CountDistinct).map(|key| (key, Grouper::default())).collect();
        let plan = Arc::new(Plan { types: types.to_vec(), outcomes, keys, grouper: Grouper::default(), distinct });
        Ok(Aggregate {
            plan,
            hasher: RandomState::default(),
            store: Mutex::new((Census::new(), Table::new(memory), Sorter::new(memory))),
        })
    }
}

impl Plan {
    fn is_marked(&self) -> bool {
        self.keys.is_empty() || !self.distinct.is_empty()
    }

    fn blocks(&self, columns: &[Column], rows: usize) -> Result<Vec<Block>, RowFault> {
        let is_used = |place| self.outcomes.iter().any(|outcome| outcome.column == Some(place));
        let opened: Vec<_> =
            (0..columns.len()).map(|place| is_used(place).then(|| Cells::new(&columns[place]))).collect();
        let cells_of = |key: &Key<usize>| opened[key.column].as_ref().expect("a key is a measure's column");
        let grouping: Vec<&Cells> = self.keys.iter().map(cells_of).collect();
        let (mut keys, mut scratch) = (KeyWriter::new(columns, &self.keys), Scratch::default());
        let groups = self.grouper.groups(&grouping, rows);
        let open = |outcome: &Outcome| (outcome.state, outcome.column.and_then(|column| opened[column].as_ref()));
        let measures: Vec<_> = self.outcomes.iter().map(open).collect();
        let mut members = groups.iter();
        let mut blocks = vec![Block::of(groups.first_rows(), |row, out| {
            keys.write(row, out);
            out.extend(self.is_marked().then_some(STATES));
            let (key_end, rows) = (out.len(), members.next().unwrap_or_default());
            for &(state, column) in &measures {
                match *rows {
                    // This call is compiled without loops.
                    [row] => state.write(column, &[row], &mut scratch, out),
                    _ => state.write(column, rows, &mut scratch, out),
                }
            }
            key_end
        })?];
        for (number, (key, grouper)) in (0_u32..).zip(&self.distinct) {
            let (counted, mut values) = (cells_of(key), KeyWriter::new(columns, std::slice::from_ref(key)));
            let pairs = grouper.groups(&[&grouping[..], &[counted]].concat(), rows);
            blocks.push(Block::of(pairs.first_rows().filter(|&row| !counted.is_null(row)), |row, out| {
                keys.write(row, out);
                out.push(DISTINCT);
                cells::put_int(number.into(), 1, out);
                values.write_unordered(row, out);
                out.len()
            })?);
        }
        Ok(blocks)
    }

    /// Merges into `earlier` if the result is as long, and says so. Otherwise `merged` is the result.
    #[inline]
    fn merge(&self, earlier: &mut [u8], mut later: &[u8], scratch: &mut Scratch, merged: &mut Vec<u8>) -> bool {
        let (mut outcomes, mut done) = (&self.outcomes[..], 0);
        while let [outcome, others @ ..] = outcomes
            && let Some((old, new)) = outcome.state.update(&mut earlier[done..], later)
        {
            (outcomes, done, later) = (others, done + old, &later[new..]);
        }
        if outcomes.is_empty() {
            return true;
        }
        let ((updated, mut rest), mut later) = (earlier.split_at(done), later);
        merged.clear();
        merged.extend_from_slice(updated);
        outcomes.iter().for_each(|outcome| outcome.state.merge(&mut rest, &mut later, scratch, merged));
        let fits = merged.len() == earlier.len();
        if fits {
            earlier.copy_from_slice(merged);
        }
        fits
    }

    /// The states of no rows, so that without a group there is always one row.
    fn empty_group(&self) -> Block {
        let write = |_, out: &mut Vec<u8>| {
            out.push(STATES);
            let key_end = out.len();
            for Outcome { state, column, .. } in &self.outcomes {
                let column = column.map(|column| Column::nulls(self.types[column], 0));
                state.write(column.as_ref().map(Cells::new).as_ref(), &[], &mut Scratch::default(), out);
            }
            key_end
        };
        Block::of(0..1, write).expect("empty states are small")
    }
}

impl Gather for Aggregate {
    fn prepare(&self, _: usize, columns: &[Column], rows: usize) -> Result<Prepared, RowFault> {
        let hash = |block: Block| {
            let hashes = block.iter().map(|(_, record)| self.hasher.hash_one(record.key())).collect();
            (block, hashes)
        };
        Ok(Box::new(self.plan.blocks(columns, rows)?.into_iter().map(hash).collect::<Vec<Hashed>>()))
    }

    fn add(&self, rows: Prepared) -> Result<(), Diagnostic> {
        let ((census, table, sorter), mut scratch) = (&mut *self.store.lock(), Scratch::default());
        unpack::<Vec<Hashed>>(rows).into_iter().try_for_each(|(block, hashes)| {
            census.count(&hashes);
            if !census.has_repeats() {
                // The table has earlier rows, which must stay ahead.
                table.empty_into(sorter);
                return sorter.add(block);
            }
            table.add(&block, &hashes, sorter, |earlier, later, out| self.plan.merge(earlier, later, &mut scratch, out))
        })
    }

    fn finish(&self, cancel: &Cancel) -> Result<Box<dyn Drain>, Diagnostic> {
        let (_, table, sorter) = &mut *self.store.lock();
        table.empty_into(sorter);
        if self.plan.keys.is_empty() {
            sorter.hold(self.plan.empty_group());
        }
        let totals = Totals {
            sorted: sorter.finish(cancel)?,
            plan: self.plan.clone(),
            scratch: Scratch::default(),
            last_key: Vec::new(),
            merged: Vec::new(),
            counts: vec![0; self.plan.distinct.len()],
        };
        Ok(rows::drain(totals, self.plan.clone()))
    }
}

/// Gives each group's states, and then its distinct counts.
struct Totals {
    sorted: Sorted,
    plan: Arc<Plan>,
    scratch: Scratch,
    last_key: Vec<u8>,
    merged: Vec<u8>,
    counts: Vec<i128>,
}

impl RowSource for Totals {
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool, Diagnostic> {
        let Some(first) = self.sorted.current() else { return Ok(false) };
        let (start, group_length) = (out.len(), first.key().len() - usize::from(self.plan.is_marked()));
        first.key().clone_into(&mut self.last_key);
        out.extend_from_slice(first.value());
        self.sorted.advance()?;
        while let Some(record) = self.sorted.current()
            && let Some(after_group) = record.key().strip_prefix(&self.last_key[..group_length])
        {
            if let [DISTINCT, number @ ..] = after_group {
                let count = &mut self.counts[cells::take_int(&mut &*number).unwrap_or(0) as usize];
                *count += i128::from(record.key() != self.last_key);
                record.key().clone_into(&mut self.last_key);
            } else if !self.plan.merge(&mut out[start..], record.value(), &mut self.scratch, &mut self.merged) {
                out.truncate(start);
                out.extend_from_slice(&self.merged);
            }
            self.sorted.advance()?;
        }
        self.counts.iter_mut().for_each(|count| cells::put_int(std::mem::take(count), 1, out));
        Ok(true)
    }
}

impl Shape for Plan {
    fn width(&self) -> usize {
        self.outcomes.len()
    }

    fn columns(&self, cells: &mut Reader) -> Vec<Computed> {
        let is_stored = |outcome: &Outcome| !matches!(outcome.state, State::Distinct);
        let stored: Vec<_> =
            self.outcomes.iter().map(|outcome| is_stored(outcome).then(|| outcome.column(cells))).collect();
        let all = stored.into_iter().zip(&self.outcomes);
        all.map(|(stored, outcome)| stored.unwrap_or_else(|| outcome.column(cells))).collect()
    }
}
