//! Sort and Merge.

use std::sync::Arc;

use parking_lot::Mutex;
use piton_expr::{Column, DataType, RowFault};
use piton_model::{Diagnostic, Key};
use piton_system::Cancel;

use crate::cells::{self, Cells};
use crate::keys::{self, KeyWriter};
use crate::rows::{self, RowSource};
use crate::sorter::{Block, Sorted, Sorter};
use crate::{Drain, Gather, Memory, Prepared, unpack};

pub struct Sort {
    types: Arc<Vec<DataType>>,
    keys: Vec<Key<usize>>,
    distinct: bool,
    memory: Arc<Memory>,
    /// One for each input.
    sorters: Mutex<Vec<Sorter>>,
}

impl Sort {
    pub fn new(
        types: Vec<DataType>,
        keys: Vec<Key<usize>>,
        distinct: bool,
        memory: &Arc<Memory>,
    ) -> Result<Sort, Diagnostic> {
        keys::check(&types, &keys)?;
        let sorters = Mutex::new(vec![Sorter::new(memory)]);
        Ok(Sort { types: Arc::new(types), keys, distinct, memory: memory.clone(), sorters })
    }
}

impl Gather for Sort {
    fn prepare(&self, input: usize, columns: &[Column], rows: usize) -> Result<Prepared, RowFault> {
        let mut keys = KeyWriter::new(columns, &self.keys);
        let values: Vec<Cells> = columns.iter().map(Cells::new).collect();
        let block = Block::of(0..rows, |row, out| {
            keys.write(row, out);
            let key_end = out.len();
            cells::write_row(&values, row, out);
            key_end
        })?;
        Ok(Box::new((input, block)))
    }

    fn add(&self, rows: Prepared) -> Result<(), Diagnostic> {
        let (input, block): (usize, Block) = unpack(rows);
        let mut sorters = self.sorters.lock();
        while sorters.len() <= input {
            sorters.push(Sorter::new(&self.memory));
        }
        sorters[input].add(block)
    }

    fn finish(&self, cancel: &Cancel) -> Result<Box<dyn Drain>, Diagnostic> {
        let sorted = Sorter::finish_all(&mut self.sorters.lock(), cancel)?;
        Ok(rows::drain(InOrder { sorted, last_key: self.distinct.then(Vec::new) }, self.types.clone()))
    }
}

struct InOrder {
    sorted: Sorted,
    /// Kept only to leave out its repeats.
    last_key: Option<Vec<u8>>,
}

impl RowSource for InOrder {
    #[inline]
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool, Diagnostic> {
        while let Some(record) = self.sorted.current() {
            if let Some(last_key) = &mut self.last_key {
                if last_key == record.key() {
                    self.sorted.advance()?;
                    continue;
                }
                record.key().clone_into(last_key);
            }
            out.extend_from_slice(record.value());
            self.sorted.advance()?;
            return Ok(true);
        }
        Ok(false)
    }
}
