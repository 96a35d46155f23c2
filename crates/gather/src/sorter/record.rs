//! A record is the lengths of its key and its value, in four bytes each, and then those two.

use piton_expr::{FaultKind, RowFault};

pub const HEADER: usize = 8;
const LARGEST: usize = 2_000_000_000;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// All of it.
    pub bytes: &'a [u8],
    key_length: usize,
}

#[inline]
fn lengths(bytes: &[u8]) -> (usize, usize) {
    let header = u64::from_le_bytes(*bytes.first_chunk().expect("a record has a header"));
    (header as u32 as usize, (header >> 32) as usize)
}

#[inline]
pub fn header(key_length: usize, value_length: usize) -> [u8; HEADER] {
    (key_length as u64 | (value_length as u64) << 32).to_le_bytes()
}

/// Of the record whose header starts `bytes`.
#[inline]
pub fn length(bytes: &[u8]) -> usize {
    let (key, value) = lengths(bytes);
    HEADER + key + value
}

/// Takes away the key of the record that starts `bytes`, so that it is passed over.
pub fn erase(bytes: &mut [u8]) {
    let erased = header(0, length(bytes) - HEADER);
    bytes[..HEADER].copy_from_slice(&erased);
}

/// Brings records of about `length` into the cache. The loads of so short a loop wait for memory together.
#[inline]
pub fn touch<'a>(records: impl Iterator<Item = &'a [u8]>, length: usize) {
    let lines = |bytes: &[u8]| {
        let last = length.clamp(1, 128).min(bytes.len()) - 1;
        bytes[0] ^ bytes[last / 2] ^ bytes[last]
    };
    std::hint::black_box(records.fold(0, |all, bytes| all ^ lines(bytes)));
}

impl<'a> Record<'a> {
    /// The one that starts `bytes`.
    #[inline]
    pub fn at(bytes: &'a [u8]) -> Record<'a> {
        Record { bytes: &bytes[..length(bytes)], key_length: lengths(bytes).0 }
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        &self.bytes[HEADER..HEADER + self.key_length]
    }

    #[inline]
    pub fn value(self) -> &'a [u8] {
        &self.bytes[HEADER + self.key_length..]
    }

    /// Eight bytes of the key from `depth` on, with zeros past its end.
    #[inline]
    pub fn key_word(self, depth: usize) -> u64 {
        let left = self.key_length.saturating_sub(depth);
        // Reading back from the key's end stays within the record, thanks to the header.
        let end = HEADER + self.key_length.min(depth + 8);
        let word = u64::from_be_bytes(*self.bytes[..end].last_chunk().expect("a record has a header"));
        word.checked_shl(64 - 8 * left.min(8) as u32).unwrap_or(0)
    }
}

/// Records, one after another.
#[derive(Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub records: usize,
}

impl Block {
    /// A record for each of `rows`. `write` appends a key, which is not empty, and a value, and gives where it starts.
    #[inline]
    pub fn of(
        rows: impl Iterator<Item = usize>,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> usize,
    ) -> Result<Block, RowFault> {
        let mut bytes = Vec::with_capacity(rows.size_hint().0 * 96);
        let mut records = 0;
        for row in rows {
            let start = bytes.len();
            bytes.extend_from_slice(&[0; HEADER]);
            let key_end = write(row, &mut bytes);
            if bytes.len() - start > LARGEST {
                return Err(RowFault { row, kind: FaultKind::Error, message: "the row takes more than 2 GB".into() });
            }
            let header = header(key_end - start - HEADER, bytes.len() - key_end);
            bytes[start..start + HEADER].copy_from_slice(&header);
            records += 1;
        }
        // An allocator may keep the spare room of a vector that is only shrunk.
        Ok(Block { bytes: bytes.as_slice().to_vec(), records })
    }

    /// Each record that is not erased, with its offset.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, Record<'_>)> {
        let mut next = 0;
        let records = std::iter::from_fn(move || {
            let offset = next;
            let record = (offset < self.bytes.len()).then(|| Record::at(&self.bytes[offset..]))?;
            next += record.bytes.len();
            Some((offset, record))
        });
        records.filter(|(_, record)| record.key_length > 0)
    }

    /// With what it takes to sort it.
    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.records * size_of::<u128>()
    }
}
