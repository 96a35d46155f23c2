//! Which numbers of an `.xls` sheet are padded. The library that reads its values does not tell their formats.

use std::collections::HashMap;
use std::io::{self, Read, Seek};

use super::mask::Mask;
use crate::cells::Cell;

const BEGIN: u16 = 0x0809;
const END: u16 = 0x000A;
const SHEET: u16 = 0x0085;
const FORMAT: u16 = 0x041E;
const STYLE: u16 = 0x00E0;
const NUMBER: u16 = 0x0203;
const SHORT_NUMBER: u16 = 0x027E;
const SHORT_NUMBERS: u16 = 0x00BD;
const FORMULA: u16 = 0x0006;
/// The version of Excel 97, from which on text is Unicode.
const UNICODE_VERSION: u16 = 0x0600;

#[derive(Default)]
pub struct OldStyles {
    masks: HashMap<u16, Mask>,
    /// The format of each cell that has one of `masks`.
    formats: HashMap<(u32, u32), u16>,
}

impl OldStyles {
    /// `sheet` is its place among all the workbook's sheets.
    pub fn read(file: impl Read + Seek, sheet: usize) -> io::Result<Self> {
        let (mut file, mut stream) = (cfb::CompoundFile::open(file)?, Vec::new());
        file.open_stream("Workbook").or_else(|_| file.open_stream("Book"))?.read_to_end(&mut stream)?;
        let (mut found, mut styles, mut starts) = (OldStyles::default(), Vec::new(), Vec::new());
        let is_unicode = word(&stream, 4) == Some(UNICODE_VERSION);
        for (kind, data) in records(&stream) {
            match kind {
                FORMAT => found.masks.extend(mask(data, is_unicode)),
                STYLE => styles.push(word(data, 2)),
                SHEET => starts.push(data.first_chunk().map(|start| u32::from_le_bytes(*start) as usize)),
                _ => {}
            }
        }
        let cells = starts.get(sheet).and_then(|start| stream.get((*start)?..)).filter(|_| !found.masks.is_empty());
        for (kind, data) in records(cells.unwrap_or_default()) {
            let count = match kind {
                NUMBER | SHORT_NUMBER | FORMULA => 1,
                SHORT_NUMBERS => data.len().saturating_sub(6) / 6,
                _ => 0,
            };
            found.formats.extend((0..count).filter_map(|index| {
                let format = (*styles.get(usize::from(word(data, 4 + 6 * index)?))?)?;
                let place = (word(data, 0)?.into(), u32::from(word(data, 2)?) + index as u32);
                found.masks.contains_key(&format).then_some((place, format))
            }));
        }
        Ok(found)
    }

    pub fn apply(&self, place: (u32, u32), cell: Cell) -> Cell {
        match self.formats.get(&place) {
            Some(format) => self.masks[format].apply(cell),
            None => cell,
        }
    }
}

fn word(data: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*data.get(at..)?.first_chunk()?))
}

/// Those of the part that the bytes start with, but not of the charts inside it.
fn records(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        loop {
            let (kind, length) = (word(rest, 0)?, word(rest, 2)?);
            let data;
            (data, rest) = rest[4..].split_at_checked(length.into())?;
            match kind {
                BEGIN => depth += 1,
                END if depth <= 1 => return None,
                END => depth -= 1,
                _ if depth <= 1 => return Some((kind, data)),
                _ => {}
            }
        }
    })
}

fn mask(data: &[u8], is_unicode: bool) -> Option<(u16, Mask)> {
    let letters = data.get(if is_unicode { 5 } else { 3 }..)?;
    let units: Vec<u16> = if is_unicode && data[4] & 1 == 1 {
        letters.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect()
    } else {
        letters.iter().copied().map(u16::from).collect()
    };
    Some((word(data, 0)?, Mask::parse(&String::from_utf16_lossy(&units))?))
}
