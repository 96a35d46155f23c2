//! Pivot.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::Buffer;
use hashbrown::HashMap;
use parking_lot::Mutex;
use piton_expr::{Column, DataType, FaultKind, RowFault, Value};
use piton_model::{Comparison, Diagnostic, Key};
use piton_system::Cancel;

use crate::cells::{self, Cells, Reader};
use crate::keys::{self, KeyWriter};
use crate::rows::{self, RowSource};
use crate::sorter::{Block, Sorted, Sorter};
use crate::{Drain, Gather, Memory, Pivoted, Prepared, unpack};

pub struct Layout {
    set: Vec<Key<usize>>,
    /// The set's columns and the passed ones.
    leading: Vec<usize>,
    key: [Key<usize>; 1],
    listed: Vec<Listed>,
    /// The place in `listed` of each key's bytes.
    places: HashMap<Vec<u8>, usize>,
    output: Arc<Vec<DataType>>,
}

/// A value of the key, and the pivoted columns that its row fills.
struct Listed {
    key: Value,
    from: Vec<usize>,
    to: Vec<usize>,
}

impl Layout {
    pub fn new(
        types: &[DataType],
        set: Vec<usize>,
        passed: Vec<usize>,
        key: usize,
        pivoted: Vec<Pivoted>,
    ) -> Result<Layout, Diagnostic> {
        set.iter().chain([&key]).try_for_each(|&column| keys::check_type(types[column]))?;
        let exact = |column| keys::ascending(column, Comparison::default());
        let leading = [&set[..], &passed].concat();
        let output = leading.iter().chain(pivoted.iter().map(|pivoted| &pivoted.column)).map(|&column| types[column]);
        let output = Arc::new(output.collect());
        let (mut listed, mut places) = (Vec::new(), HashMap::new());
        for (to, Pivoted { key, column }) in pivoted.into_iter().enumerate() {
            let mut bytes = Vec::new();
            KeyWriter::new(&[Column::repeat(&key, 1)], &[exact(0)]).write(0, &mut bytes);
            let place = *places.entry(bytes).or_insert_with(|| {
                listed.push(Listed { key, from: Vec::new(), to: Vec::new() });
                listed.len() - 1
            });
            listed[place].from.push(column);
            listed[place].to.push(to);
        }
        Ok(Layout { set: set.into_iter().map(exact).collect(), leading, key: [exact(key)], listed, places, output })
    }
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| format!("{:?}", text.chars().take(60).collect::<String>()))
}

pub struct Pivot {
    layout: Arc<Layout>,
    ignore_unlisted: bool,
    adjacent: bool,
    sorter: Mutex<Sorter>,
}

impl Pivot {
    pub fn new(layout: Layout, ignore_unlisted: bool, adjacent: bool, memory: &Arc<Memory>) -> Pivot {
        Pivot { layout: Arc::new(layout), ignore_unlisted, adjacent, sorter: Mutex::new(Sorter::new(memory)) }
    }

    /// For each row, the place of its key in the list.
    fn places(&self, columns: &[Column], rows: usize) -> Result<Vec<Option<usize>>, RowFault> {
        let (mut keys, mut bytes) = (KeyWriter::new(columns, &self.layout.key), Vec::new());
        let place = |row| {
            bytes.clear();
            keys.write(row, &mut bytes);
            let place = self.layout.places.get(&bytes).copied();
            if place.is_some() || self.ignore_unlisted {
                return Ok(place);
            }
            let key = shown(&columns[self.layout.key[0].column].value(row));
            Err(RowFault {
                row,
                kind: FaultKind::Error,
                message: format!("no column is listed for the pivot key {key}"),
            })
        };
        (0..rows).map(place).collect()
    }
}

impl Gather for Pivot {
    /// A record's value is its set's key, the place of its pivot key, the leading cells and those that it fills.
    fn prepare(&self, _: usize, columns: &[Column], rows: usize) -> Result<Prepared, RowFault> {
        let places = self.places(columns, rows)?;
        let values: Vec<Cells> = columns.iter().map(Cells::new).collect();
        let (mut sets, mut set) = (KeyWriter::new(columns, &self.layout.set), Vec::new());
        Ok(Box::new(Block::of((0..rows).filter(|&row| places[row].is_some()), |row, out| {
            set.clear();
            sets.write(row, &mut set);
            // With one key for all, they keep their order.
            out.extend_from_slice(if self.adjacent || set.is_empty() { &[0] } else { &set });
            let key_end = out.len();
            let place = places[row].unwrap_or_default();
            cells::put(&set, out);
            cells::put_int(place as i128, 1, out);
            for &column in self.layout.leading.iter().chain(&self.layout.listed[place].from) {
                values[column].write(row, out);
            }
            key_end
        })?))
    }

    fn add(&self, rows: Prepared) -> Result<(), Diagnostic> {
        self.sorter.lock().add(unpack(rows))
    }

    fn finish(&self, cancel: &Cancel) -> Result<Box<dyn Drain>, Diagnostic> {
        let (sorted, layout) = (self.sorter.lock().finish(cancel)?, self.layout.clone());
        let sets = Sets { sorted, layout, set: Vec::new(), cells: Vec::new(), filled: Vec::new() };
        Ok(rows::drain(sets, self.layout.output.clone()))
    }
}

struct Sets {
    sorted: Sorted,
    layout: Arc<Layout>,
    set: Vec<u8>,
    cells: Vec<u8>,
    /// Where in `cells` each pivoted column's value is.
    filled: Vec<Option<Range<usize>>>,
}

impl RowSource for Sets {
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool, Diagnostic> {
        let Some(first) = self.sorted.current() else { return Ok(false) };
        let (layout, mut rest) = (&self.layout, first.value());
        cells::take_whole(&mut rest, 1).clone_into(&mut self.set);
        cells::take(&mut rest);
        out.extend_from_slice(cells::take_whole(&mut rest, layout.leading.len()));
        self.cells.clear();
        self.filled.clear();
        self.filled.resize(layout.output.len() - layout.leading.len(), None);
        while let Some(mut rest) = self.sorted.current().and_then(|record| record.value().strip_prefix(&self.set[..])) {
            let listed = &layout.listed[cells::take_int(&mut rest).unwrap_or_default() as usize];
            let leading = cells::take_whole(&mut rest, layout.leading.len());
            for &column in &listed.to {
                let start = self.cells.len();
                self.cells.extend_from_slice(cells::take_whole(&mut rest, 1));
                if self.filled[column].replace(start..self.cells.len()).is_some() {
                    return Err(repeated(layout, &listed.key, leading));
                }
            }
            self.sorted.advance()?;
        }
        for cell in &self.filled {
            out.extend_from_slice(cell.clone().map_or(&[cells::NULL], |cell| &self.cells[cell]));
        }
        Ok(true)
    }
}

fn repeated(layout: &Layout, key: &Value, leading: &[u8]) -> Diagnostic {
    let buffer = Buffer::from(leading);
    let mut reader = Reader::new(&buffer, &[0]);
    let set = layout.output[..layout.set.len()].iter().map(|&data_type| shown(&reader.column(data_type).value(0)));
    let set = set.collect::<Vec<_>>().join(", ");
    let place = if set.is_empty() { set } else { format!(" in the set {set}") };
    Diagnostic::new(format!("more than one row has the pivot key {}{place}", shown(key)))
        .help("aggregate the rows by the set and the key first")
}
