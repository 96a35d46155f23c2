//! Some rows of a file, before they have their columns' types.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType as Arrow;
use piton_expr::{Computed, DataType, RowFault, cast_exact};
use xxhash_rust::xxh3::Xxh3;

use crate::cells::{Cell, Spelling, convert};

pub struct Block {
    pub rows: usize,
    /// About how much memory it takes.
    pub bytes: usize,
    pub(crate) columns: Vec<Values>,
    pub(crate) places: Places,
}

pub(crate) enum Values {
    Cells(Vec<Cell>),
    Typed(Computed),
}

pub(crate) enum Places {
    /// The rows before the first.
    After(u64),
    /// What the file has, such as lines, and the number of each.
    Listed(&'static str, Vec<u64>),
}

impl Block {
    pub(crate) fn of_columns(columns: Vec<Computed>, rows: usize, before: u64) -> Self {
        let bytes = columns.iter().map(|computed| computed.column.array.get_buffer_memory_size()).sum();
        Block { rows, bytes, columns: columns.into_iter().map(Values::Typed).collect(), places: Places::After(before) }
    }

    /// For a block of columns.
    pub(crate) fn take_front(&mut self, most: usize) -> Block {
        let Places::After(before) = self.places else { unreachable!("a grid makes blocks of the right length") };
        let rows = most.min(self.rows);
        let split = |values: &mut Values| {
            let Values::Typed(Computed { column, faults }) = values else { unreachable!("its columns are typed") };
            let later = faults.split_off(faults.partition_point(|fault| fault.row < rows));
            let later = later.into_iter().map(|fault| RowFault { row: fault.row - rows, ..fault }).collect();
            let front = Computed { column: column.slice(0, rows), faults: std::mem::replace(faults, later) };
            *column = column.slice(rows, column.len() - rows);
            Values::Typed(front)
        };
        let bytes = self.bytes / self.rows * rows;
        let columns = self.columns.iter_mut().map(split).collect();
        (self.rows, self.bytes) = (self.rows - rows, self.bytes - bytes);
        let places = std::mem::replace(&mut self.places, Places::After(before + rows as u64));
        Block { rows, bytes, columns, places }
    }

    /// Such as `row 7`.
    pub fn place(&self, row: usize) -> String {
        match &self.places {
            Places::After(before) => format!("row {}", before + row as u64 + 1),
            Places::Listed(unit, numbers) => format!("{unit} {}", numbers[row]),
        }
    }

    /// One of the wanted columns. A value that the type cannot hold is a fault of its row.
    pub fn column(&self, index: usize, to: DataType, spelling: &Spelling) -> Computed {
        match &self.columns[index] {
            Values::Cells(cells) => convert(cells, to, spelling),
            Values::Typed(Computed { column, faults }) => {
                let is_text = column.data_type.is_text() && !to.is_text();
                let converted =
                    if is_text { spelling.parse(column.texts().iter(), to) } else { cast_exact(column, to) };
                Computed { column: converted.column, faults: merged(faults.clone(), converted.faults) }
            }
        }
    }

    /// The wanted values of a row, as a line of CSV.
    pub fn row_text(&self, row: usize) -> String {
        let text = |values: &Values| match values {
            Values::Cells(cells) => cells[row].shown(),
            Values::Typed(computed) => computed.column.value(row).to_exact_text().unwrap_or_default(),
        };
        let quoted = |text: String| {
            if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
        };
        self.columns.iter().map(text).map(quoted).collect::<Vec<_>>().join(",")
    }
}

/// In the order of their rows, with the first of each row.
pub(crate) fn merged(mut faults: Vec<RowFault>, more: Vec<RowFault>) -> Vec<RowFault> {
    faults.extend(more);
    faults.sort_by_key(|fault| fault.row);
    faults.dedup_by_key(|fault| fault.row);
    faults
}

impl Values {
    /// Checkpoints hold the result, so the bytes for a value never change.
    pub(crate) fn hash(&self, hasher: &mut Xxh3) {
        let mut bytes = Vec::new();
        match self {
            Values::Cells(cells) => cells.iter().for_each(|cell| cell.canonical(&mut bytes)),
            Values::Typed(Computed { column, .. }) => {
                let array = &column.array;
                let mut each = |value: &dyn Fn(usize, &mut Vec<u8>)| {
                    for row in 0..array.len() {
                        let is_valid = array.is_valid(row);
                        bytes.push(is_valid.into());
                        if is_valid {
                            value(row, &mut bytes);
                        }
                    }
                };
                match array.data_type() {
                    Arrow::Boolean => each(&|row, out| out.push(array.as_boolean().value(row).into())),
                    Arrow::Utf8View => {
                        let texts = column.texts();
                        each(&|row, out| with_length(texts.value(row).as_bytes(), out));
                    }
                    Arrow::BinaryView => each(&|row, out| with_length(array.as_binary_view().value(row), out)),
                    Arrow::Float32 | Arrow::Float64 => {
                        let floats = column.floats();
                        each(&|row, out| out.extend(floats[row].to_le_bytes()));
                    }
                    _ => {
                        let ints = column.ints();
                        each(&|row, out| out.extend(ints[row].to_le_bytes()));
                    }
                }
            }
        }
        hasher.update(&bytes);
    }
}

pub(crate) fn with_length(value: &[u8], out: &mut Vec<u8>) {
    out.extend((value.len() as u32).to_le_bytes());
    out.extend(value);
}
