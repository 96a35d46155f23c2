//! The rows that a drain gives.

use std::sync::Arc;

use arrow_buffer::Buffer;
use piton_expr::{Computed, DataType};
use piton_model::Diagnostic;

use crate::cells::Reader;
use crate::{Drain, Part};

const PART_BYTES: usize = 2 << 20;

/// Gives a job's rows as cells.
pub trait RowSource: Send {
    /// Appends the next row, or says that there is none.
    fn write_next(&mut self, out: &mut Vec<u8>) -> Result<bool, Diagnostic>;
}

/// Makes the output columns from those cells.
pub trait Shape: Send + Sync {
    fn width(&self) -> usize;

    fn columns(&self, cells: &mut Reader) -> Vec<Computed>;
}

/// A cell for each column.
impl Shape for Vec<DataType> {
    fn width(&self) -> usize {
        self.len()
    }

    fn columns(&self, cells: &mut Reader) -> Vec<Computed> {
        self.iter().map(|&data_type| cells.column(data_type).into()).collect()
    }
}

pub fn drain(source: impl RowSource + 'static, shape: Arc<dyn Shape>) -> Box<dyn Drain> {
    Box::new(Parts { source: Some(source), shape, last_bytes: 0 })
}

struct Parts<S> {
    /// It is dropped after its last row, to free its memory and files.
    source: Option<S>,
    shape: Arc<dyn Shape>,
    last_bytes: usize,
}

struct Rows {
    cells: Buffer,
    starts: Vec<u32>,
    shape: Arc<dyn Shape>,
}

/// No array takes more than 16 bytes a row, and text stays among the cells.
fn size(cell_bytes: usize, rows: usize, width: usize) -> usize {
    cell_bytes + rows * width * 16
}

impl<S: RowSource> Drain for Parts<S> {
    fn next(&mut self, most_rows: usize) -> Result<Option<Box<dyn Part>>, Diagnostic> {
        let Some(source) = &mut self.source else { return Ok(None) };
        let (mut cells, mut starts) = (Vec::with_capacity(self.last_bytes + self.last_bytes / 8), Vec::new());
        let width = self.shape.width();
        while starts.len() < most_rows.max(1) && size(cells.len(), starts.len(), width) < PART_BYTES {
            let start = cells.len() as u32;
            if !source.write_next(&mut cells)? {
                self.source = None;
                break;
            }
            starts.push(start);
        }
        if u32::try_from(cells.len()).is_err() {
            return Err(Diagnostic::new("a row of the result takes more than 4 GB"));
        }
        self.last_bytes = cells.len().min(PART_BYTES);
        let rows = Rows { cells: Buffer::from_vec(cells), starts, shape: self.shape.clone() };
        Ok(if rows.starts.is_empty() { None } else { Some(Box::new(rows)) })
    }
}

impl Part for Rows {
    fn rows(&self) -> usize {
        self.starts.len()
    }

    fn bytes(&self) -> usize {
        size(self.cells.len(), self.rows(), self.shape.width())
    }

    fn columns(&self) -> Vec<Computed> {
        self.shape.columns(&mut Reader::new(&self.cells, &self.starts))
    }
}
