//! A stable sort of records by their keys. When memory is short, the oldest records go to disk as a sorted run.

mod merge;
mod order;
pub mod record;
pub mod spill;

use std::collections::VecDeque;
use std::sync::Arc;

pub use merge::Sorted;
use merge::Source;
use order::Ordered;
use piton_model::Diagnostic;
use piton_system::Cancel;
pub use record::{Block, Record};
use spill::{Run, RunReader, RunWriter};

use crate::Memory;
use crate::memory::Held;

/// Blocks are joined up to this size, so that small batches cost no more than large ones.
const SMALL_BLOCK: usize = 16 << 10;
const LEAST_READ: usize = 8 << 10;
pub const MOST_READ: usize = 128 << 10;

pub struct Sorter {
    blocks: VecDeque<Block>,
    held: Held,
    writer: Option<RunWriter>,
    runs: Vec<Run>,
}

impl Sorter {
    pub fn new(memory: &Arc<Memory>) -> Sorter {
        Sorter { blocks: VecDeque::new(), held: Held::new(memory), writer: None, runs: Vec::new() }
    }

    pub fn add(&mut self, block: Block) -> Result<(), Diagnostic> {
        self.hold(block);
        while self.held.memory.is_short() && self.held.bytes() >= self.held.memory.share() {
            self.spill()?;
        }
        Ok(())
    }

    /// Adds without spilling.
    pub fn hold(&mut self, block: Block) {
        match self.blocks.back_mut() {
            Some(last) if last.bytes.len() + block.bytes.len() <= SMALL_BLOCK => {
                let others = self.held.bytes() - last.memory();
                last.bytes.extend_from_slice(&block.bytes);
                last.records += block.records;
                self.held.set(others + last.memory());
            }
            _ => {
                self.held.set(self.held.bytes() + block.memory());
                self.blocks.push_back(block);
            }
        }
    }

    pub fn holds_any(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// Writes one run.
    pub fn spill(&mut self) -> Result<(), Diagnostic> {
        let (mut oldest, mut freed) = (Vec::new(), 0);
        while freed < self.held.memory.share()
            && let Some(block) = self.blocks.pop_front()
        {
            freed += block.memory();
            oldest.push(block);
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(RunWriter::new(&self.held.memory)?),
        };
        let never = Cancel::default();
        let source = Source::Memory(Ordered::new(oldest, &never)?);
        self.runs.push(write_run(Sorted::new(vec![source], Vec::new(), &never), writer)?);
        self.held.set(self.held.bytes() - freed);
        Ok(())
    }

    /// Leaves it empty.
    pub fn finish(&mut self, cancel: &Cancel) -> Result<Sorted, Diagnostic> {
        Sorter::finish_all(std::slice::from_mut(self), cancel)
    }

    /// Merges one or more. Of records that tie, an earlier sorter's come first.
    pub fn finish_all(sorters: &mut [Sorter], cancel: &Cancel) -> Result<Sorted, Diagnostic> {
        let (mut sources, mut all_held) = (Vec::new(), Vec::new());
        for sorter in sorters {
            let memory = sorter.held.memory.clone();
            let Sorter { blocks, mut held, runs, writer } = std::mem::replace(sorter, Sorter::new(&memory));
            drop(writer);
            let runs = merge_down(runs, &memory, cancel)?;
            held.set(held.bytes() + runs.len() * read_size(&runs, &memory));
            sources.extend(open(&runs, &memory)?);
            sources.push(Source::Memory(Ordered::new(blocks.into(), cancel)?));
            all_held.push(held);
        }
        Ok(Sorted::new(sources, all_held, cancel))
    }
}

fn write_run(mut sorted: Sorted, writer: &mut RunWriter) -> Result<Run, Diagnostic> {
    while let Some(record) = sorted.current() {
        writer.write(record)?;
        sorted.advance()?;
    }
    writer.end_run()
}

fn read_size(runs: &[Run], memory: &Memory) -> usize {
    (memory.share() / runs.len().max(1)).clamp(LEAST_READ, MOST_READ)
}

fn open(runs: &[Run], memory: &Memory) -> Result<Vec<Source>, Diagnostic> {
    runs.iter().map(|run| RunReader::new(run.clone(), read_size(runs, memory)).map(Source::Disk)).collect()
}

/// Merges neighbouring runs into a new file, until a buffer for each fits in a share of the memory.
fn merge_down(mut runs: Vec<Run>, memory: &Arc<Memory>, cancel: &Cancel) -> Result<Vec<Run>, Diagnostic> {
    let buffer = runs.iter().map(|run| run.largest_record).fold(LEAST_READ, usize::max);
    let most_runs = (memory.share() / buffer).max(4);
    while runs.len() > most_runs {
        let mut writer = RunWriter::new(memory)?;
        let merge = |some: &[Run]| write_run(Sorted::new(open(some, memory)?, Vec::new(), cancel), &mut writer);
        runs = runs.chunks(most_runs).map(merge).collect::<Result<_, _>>()?;
    }
    Ok(runs)
}
