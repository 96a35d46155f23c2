//! Row Sampling.

use std::sync::Arc;

use parking_lot::Mutex;
use piton_expr::{Column, DataType, RowFault};
use piton_model::Diagnostic;
use piton_system::Cancel;

use crate::cells::{self, Cells};
use crate::rows::{self, RowSource};
use crate::sorter::{Block, Sorted, Sorter};
use crate::{Drain, Gather, Memory, Prepared, unpack};

pub struct Sample {
    output: Arc<Vec<DataType>>,
    wanted: u64,
    seed: u64,
    /// With how many rows it has.
    sorter: Mutex<(Sorter, u64)>,
}

impl Sample {
    pub fn new(mut types: Vec<DataType>, wanted: u64, seed: u64, memory: &Arc<Memory>) -> Sample {
        types.push(DataType::Bool);
        Sample { output: Arc::new(types), wanted, seed, sorter: Mutex::new((Sorter::new(memory), 0)) }
    }
}

impl Gather for Sample {
    fn prepare(&self, _: usize, columns: &[Column], rows: usize) -> Result<Prepared, RowFault> {
        let values: Vec<Cells> = columns.iter().map(Cells::new).collect();
        Ok(Box::new(Block::of(0..rows, |row, out| {
            // With one key for all, they keep their order.
            out.push(0);
            let key_end = out.len();
            cells::write_row(&values, row, out);
            key_end
        })?))
    }

    fn add(&self, rows: Prepared) -> Result<(), Diagnostic> {
        let block: Block = unpack(rows);
        let (sorter, count) = &mut *self.sorter.lock();
        *count += block.records as u64;
        sorter.add(block)
    }

    fn finish(&self, cancel: &Cancel) -> Result<Box<dyn Drain>, Diagnostic> {
        let (sorter, count) = &mut *self.sorter.lock();
        let choice = Choice { sorted: sorter.finish(cancel)?, left: *count, wanted: self.wanted, state: self.seed };
        Ok(rows::drain(choice, self.output.clone()))
    }
}

/// Takes each row with a chance of `wanted` in `left`, which makes every choice of rows equally likely.
struct Choice {
    sorted: Sorted,
    left: u64,
    wanted: u64,
    state: u64,
}

impl Choice {
    /// SplitMix64. A seed must choose the same rows in every release, which a library's generator does not promise.
    fn random(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }
}

impl RowSource for Choice {
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool, Diagnostic> {
        let Some(record) = self.sorted.current() else { return Ok(false) };
        out.extend_from_slice(record.value());
        let is_chosen = (u128::from(self.random()) * u128::from(self.left)) >> 64 < u128::from(self.wanted);
        cells::put_int(is_chosen.into(), 1, out);
        self.wanted -= u64::from(is_chosen);
        self.left -= 1;
        self.sorted.advance()?;
        Ok(true)
    }
}
