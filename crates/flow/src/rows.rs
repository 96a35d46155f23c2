//! The rows of one chunk, as they stand on one link.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, BooleanArray, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::FilterBuilder;
use piton_expr::Column;

#[derive(Clone)]
pub struct Rows {
    /// By slot. Only those that a later component needs are sure to be there.
    pub columns: Vec<Option<Column>>,
    pub len: usize,
    /// Each row's place in its chunk, once some have been left out. It ascends.
    origins: Option<UInt32Array>,
}

impl Rows {
    pub fn new(slots: usize, len: usize) -> Self {
        Self { columns: vec![None; slots], len, origins: None }
    }

    pub fn column(&self, slot: usize) -> &Column {
        self.columns[slot].as_ref().expect("the plan keeps every column that is read")
    }

    pub fn gather(&self, slots: &[usize]) -> Vec<Column> {
        slots.iter().map(|&slot| self.column(slot).clone()).collect()
    }

    pub fn origin(&self, row: usize) -> usize {
        self.origins.as_ref().map_or(row, |origins| origins.value(row) as usize)
    }

    /// Rows that have no columns yet, each of which comes of the row that `from` gives. That ascends.
    pub fn offspring(&self, from: &UInt32Array) -> Rows {
        let origins = from.values().iter().map(|&row| self.origin(row as usize) as u32).collect();
        Rows { origins: Some(origins), ..Rows::new(self.columns.len(), from.len()) }
    }

    /// How many rows come from places before `origin`.
    pub fn count_before(&self, origin: usize) -> usize {
        let count = |origins: &UInt32Array| origins.values().partition_point(|&own| (own as usize) < origin);
        self.origins.as_ref().map_or(origin.min(self.len), count)
    }

    pub fn slice(&self, offset: usize, len: usize) -> Rows {
        let columns = self.columns.iter().map(|column| Some(column.as_ref()?.slice(offset, len))).collect();
        let origins = match &self.origins {
            Some(origins) => origins.slice(offset, len),
            None => UInt32Array::from_iter_values(offset as u32..(offset + len) as u32),
        };
        Rows { columns, len, origins: Some(origins) }
    }

    /// Pieces of one chunk that came by one link, in the order of their origins. There is at least one.
    pub fn in_order(pieces: &[Rows]) -> Rows {
        if let [only] = pieces {
            return only.clone();
        }
        let origins =
            Vec::from_iter(pieces.iter().flat_map(|piece| (0..piece.len).map(|row| piece.origin(row) as u32)));
        let mut order = Vec::from_iter(0..origins.len() as u32);
        order.sort_by_key(|&row| origins[row as usize]);
        let origins = order.iter().map(|&row| origins[row as usize]).collect();
        let order = UInt32Array::from(order);
        let column = |slot: usize| {
            let parts: Option<Vec<_>> = pieces.iter().map(|piece| piece.columns[slot].clone()).collect();
            Some(Column::concat(&parts?).take(&order))
        };
        Rows { columns: (0..pieces[0].columns.len()).map(column).collect(), len: order.len(), origins: Some(origins) }
    }

    /// The rows in `keep`, or all of them, with only the columns in `slots`.
    pub fn select(&self, keep: Option<&BooleanBuffer>, slots: &[usize]) -> Rows {
        let mut selected = Rows::new(self.columns.len(), keep.map_or(self.len, BooleanBuffer::count_set_bits));
        let Some(keep) = keep.filter(|_| selected.len < self.len) else {
            slots.iter().for_each(|&slot| selected.columns[slot] = self.columns[slot].clone());
            return Rows { origins: self.origins.clone(), ..selected };
        };
        let predicate = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).optimize().build();
        let filter = |array: &dyn Array| predicate.filter(array).expect("a mask is as long as its rows");
        for &slot in slots {
            selected.columns[slot] = self.columns[slot]
                .as_ref()
                .map(|column| Column { data_type: column.data_type, array: filter(&column.array) });
        }
        selected.origins = Some(match &self.origins {
            Some(origins) => filter(origins).as_primitive::<UInt32Type>().clone(),
            None => {
                let mut origins = Vec::with_capacity(selected.len);
                keep.set_slices().for_each(|(start, end)| origins.extend(start as u32..end as u32));
                origins.into()
            }
        });
        selected
    }
}

/// The rows that are in both masks, where None means all.
pub fn both(a: Option<BooleanBuffer>, b: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
    match (a, b) {
        (Some(a), Some(b)) => Some(&a & &b),
        (a, b) => a.or(b),
    }
}

/// A copy that does not keep a chunk's whole read buffer alive, for a column that outlasts its chunk.
pub fn detach(column: &Column) -> Column {
    let array = if let Some(text) = column.array.as_string_view_opt() {
        std::sync::Arc::new(text.gc())
    } else if let Some(bytes) = column.array.as_binary_view_opt() {
        std::sync::Arc::new(bytes.gc()) as _
    } else {
        column.array.clone()
    };
    Column { data_type: column.data_type, array }
}

/// In bytes, for text and binary. Other values count as nothing.
pub fn longest_value(column: &Column) -> usize {
    let longest = match (column.array.as_string_view_opt(), column.array.as_binary_view_opt()) {
        (Some(text), _) => text.lengths().max(),
        (_, Some(bytes)) => bytes.lengths().max(),
        _ => None,
    };
    longest.unwrap_or(0) as usize
}

/// Joins the pieces of a column, of which there may be none.
pub fn join(data_type: piton_expr::DataType, pieces: &[Column]) -> Column {
    if pieces.is_empty() { Column::nulls(data_type, 0) } else { Column::concat(pieces) }
}

/// A value for a message, cut to a length that can be read.
pub fn show(column: &Column, row: usize) -> String {
    const LONGEST: usize = 60;
    let value = column.value(row);
    let mut text = value.to_string();
    if let Some((cut, _)) = text.char_indices().nth(LONGEST) {
        text.replace_range(cut.., "...");
    }
    if column.data_type.is_text() && !value.is_null() { format!("{text:?}") } else { text }
}
