//! A record for each key, found by its hash.

use std::hint::black_box;
use std::sync::Arc;

use piton_model::Diagnostic;

use crate::Memory;
use crate::memory::Held;
use crate::sorter::record::{self, HEADER};
use crate::sorter::{Block, Record, Sorter};

/// A slot is the high bits of a hash, a block's number from 1, and an offset in it. Zero is an empty one.
const HASH_BITS: u32 = 26;
const BLOCK_BITS: u32 = 18;
const OFFSET_BITS: u32 = 20;
const ADDRESS: u64 = u64::MAX >> HASH_BITS;
const FEWEST_SLOTS: usize = 16;
const READ_AHEAD: usize = 64;

/// Hashbrown cannot look ahead, and with millions of keys the wait for memory is most of the cost.
pub struct Table {
    slots: Vec<u64>,
    keys: usize,
    blocks: Vec<Block>,
    block_bytes: usize,
    held: Held,
    merged: Vec<u8>,
}

impl Table {
    pub fn new(memory: &Arc<Memory>) -> Table {
        let slots = vec![0; FEWEST_SLOTS];
        Table { slots, keys: 0, blocks: Vec::new(), block_bytes: 0, held: Held::new(memory), merged: Vec::new() }
    }

    /// For a key that is there already, `merge` updates the old value from the new, or else writes a whole one and says no.
    pub fn add(
        &mut self,
        block: &Block,
        hashes: &[u64],
        sorter: &mut Sorter,
        mut merge: impl FnMut(&mut [u8], &[u8], &mut Vec<u8>) -> bool,
    ) -> Result<(), Diagnostic> {
        let mut records = block.iter();
        for hashes in hashes.chunks(READ_AHEAD) {
            self.make_room(sorter)?;
            self.touch(hashes, block.bytes.len() / block.records);
            for (&hash, (_, record)) in hashes.iter().zip(&mut records) {
                self.add_record(hash & !ADDRESS, record, &mut merge)?;
            }
        }
        self.make_room(sorter)
    }

    /// Gives the records to the sorter, in which a key can then be more than once.
    pub fn empty_into(&mut self, sorter: &mut Sorter) {
        let blocks = std::mem::replace(self, Table::new(&self.held.memory.clone())).blocks;
        blocks.into_iter().for_each(|block| sorter.hold(block));
    }

    fn make_room(&mut self, sorter: &mut Sorter) -> Result<(), Diagnostic> {
        let is_crowded = |table: &Table| (table.keys + READ_AHEAD) * 8 > table.slots.len() * 5;
        if is_crowded(self) && self.slots.len() == 1 << HASH_BITS || self.blocks.len() + READ_AHEAD >= 1 << BLOCK_BITS {
            self.empty_into(sorter);
        }
        // The slots are counted before they double.
        let slots = self.slots.len() * if is_crowded(self) { 3 } else { 1 };
        self.held.set(self.block_bytes + self.keys * size_of::<u128>() + slots * size_of::<u64>());
        while self.held.memory.is_short() {
            if sorter.holds_any() {
                sorter.spill()?;
            } else if self.keys > 0 && self.held.bytes() >= self.held.memory.share() {
                self.empty_into(sorter);
            } else {
                break;
            }
        }
        while is_crowded(self) {
            self.double();
        }
        Ok(())
    }

    fn double(&mut self) {
        let doubled = vec![0; self.slots.len() * 2];
        for slot in std::mem::replace(&mut self.slots, doubled).into_iter().filter(|&slot| slot != 0) {
            let place = self.find(slot, |_| false);
            self.slots[place] = slot;
        }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash >> (64 - self.slots.len().trailing_zeros())) as usize
    }

    /// The first slot from the hash's home that is empty, or has that hash and `is_it`.
    #[inline]
    fn find(&self, hash: u64, is_it: impl Fn(u64) -> bool) -> usize {
        let mut place = self.home(hash);
        loop {
            let slot = self.slots[place];
            if slot == 0 || (slot ^ hash) & !ADDRESS == 0 && is_it(slot) {
                return place;
            }
            place = (place + 1) & (self.slots.len() - 1);
        }
    }

    #[inline]
    fn from(&self, slot: u64) -> &[u8] {
        let (block, offset) = address(slot);
        &self.blocks[block].bytes[offset..]
    }

    /// Brings the slots and then the records into the cache.
    fn touch(&self, hashes: &[u64], length: usize) {
        black_box(hashes.iter().fold(0, |all, &hash| all ^ self.slots[self.home(hash)]));
        let (mut found, mut count) = ([0; READ_AHEAD], 0);
        for &hash in hashes {
            found[count] = self.slots[self.find(hash, |_| true)];
            count += usize::from(found[count] != 0);
        }
        record::touch(found[..count].iter().map(|&slot| self.from(slot)), length);
    }

    #[inline]
    fn add_record(
        &mut self,
        hash: u64,
        new: Record,
        merge: &mut impl FnMut(&mut [u8], &[u8], &mut Vec<u8>) -> bool,
    ) -> Result<(), Diagnostic> {
        let place = self.find(hash, |slot| Record::at(self.from(slot)).key() == new.key());
        let slot = self.slots[place];
        if slot == 0 {
            self.slots[place] = hash | self.append(&[new.bytes]);
            self.keys += 1;
            return Ok(());
        }
        if new.value().is_empty() {
            return Ok(());
        }
        let (key, (block, offset)) = (new.key(), address(slot));
        let old = &mut self.blocks[block].bytes[offset..];
        let end = record::length(old);
        if merge(&mut old[HEADER + key.len()..end], new.value(), &mut self.merged) {
            return Ok(());
        }
        let merged = std::mem::take(&mut self.merged);
        if u32::try_from(key.len() + merged.len()).is_ok() {
            record::erase(&mut self.blocks[block].bytes[offset..]);
            self.blocks[block].records -= 1;
            self.slots[place] = hash | self.append(&[&record::header(key.len(), merged.len()), key, &merged]);
        } else {
            return Err(Diagnostic::new("a group's values take more than 4 GB"));
        }
        self.merged = merged;
        Ok(())
    }

    /// Stores the pieces of a record, and gives its address.
    #[inline]
    fn append(&mut self, pieces: &[&[u8]]) -> u64 {
        let length = pieces.iter().map(|piece| piece.len()).sum();
        let has_room = |last: &Block| last.bytes.len() + length <= last.bytes.capacity().min(1 << OFFSET_BITS);
        if !self.blocks.last().is_some_and(has_room) {
            let size = (self.held.memory.share() / 4).min(1 << OFFSET_BITS).max(length);
            self.blocks.push(Block { bytes: Vec::with_capacity(size), records: 0 });
            self.block_bytes += size;
        }
        let number = self.blocks.len();
        let block = &mut self.blocks[number - 1];
        let address = (number << OFFSET_BITS | block.bytes.len()) as u64;
        pieces.iter().for_each(|piece| block.bytes.extend_from_slice(piece));
        block.records += 1;
        address
    }
}

#[inline]
fn address(slot: u64) -> (usize, usize) {
    (((slot & ADDRESS) >> OFFSET_BITS) as usize - 1, slot as usize & ((1 << OFFSET_BITS) - 1))
}
