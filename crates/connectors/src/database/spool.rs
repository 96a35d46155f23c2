//! A query's result, put aside so that its session is free for other work.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::ControlFlow;

use arrow_array::{Array, make_array, new_empty_array};
use arrow_buffer::{Buffer, MutableBuffer};
use piton_expr::{Column, Computed, DataType, RowFault, Value};

use super::{Database, DbError, EachBatch};

/// The batches of a result, in order. The first are in memory, and the rest in a temporary file that has no name.
#[derive(Default)]
pub struct Spool {
    held: VecDeque<(Vec<Computed>, usize)>,
    held_bytes: usize,
    file: Option<File>,
    filed: VecDeque<(Vec<Filed>, usize)>,
}

/// What it takes to read a column back.
struct Filed {
    data_type: DataType,
    faults: Vec<RowFault>,
    null_bytes: Option<usize>,
    buffer_bytes: Vec<usize>,
}

const MEMORY: usize = 16 << 20;

impl Spool {
    /// Reads the whole result, as [`Database::read`] does.
    pub fn read(
        db: &mut dyn Database,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
    ) -> Result<Self, DbError> {
        Self::fill(|each| db.read(sql, params, types, each))
    }

    /// Keeps the batches that `read` gives to its argument.
    pub fn fill(read: impl FnOnce(&mut EachBatch) -> Result<(), DbError>) -> Result<Self, DbError> {
        let mut spool = Self::default();
        let mut stored = Ok(());
        read(&mut |columns, rows| {
            stored = spool.push(columns, rows);
            if stored.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        stored.and_then(|()| spool.file.as_mut().map_or(Ok(()), Seek::rewind)).map_err(failed)?;
        Ok(spool)
    }

    fn push(&mut self, columns: Vec<Computed>, rows: usize) -> io::Result<()> {
        if self.held_bytes < MEMORY {
            self.held_bytes += columns.iter().map(|each| each.column.array.get_buffer_memory_size()).sum::<usize>();
            self.held.push_back((columns, rows));
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let filed = columns.into_iter().map(|Computed { column, faults }| {
            let data = column.array.to_data();
            let mut write = |buffer: &Buffer| file.write_all(buffer).map(|()| buffer.len());
            let null_bytes = data.nulls().map(|nulls| write(&nulls.inner().sliced())).transpose()?;
            let buffer_bytes = data.buffers().iter().map(write).collect::<io::Result<_>>()?;
            Ok(Filed { data_type: column.data_type, faults, null_bytes, buffer_bytes })
        });
        self.filed.push_back((filed.collect::<io::Result<_>>()?, rows));
        Ok(())
    }
}

impl Filed {
    fn load(self, file: &mut File, rows: usize) -> io::Result<Computed> {
        let mut read = |bytes| {
            let mut buffer = MutableBuffer::from_len_zeroed(bytes);
            file.read_exact(&mut buffer).map(|()| Buffer::from(buffer))
        };
        let nulls = self.null_bytes.map(&mut read).transpose()?;
        let buffers = self.buffer_bytes.into_iter().map(read).collect::<io::Result<_>>()?;
        let builder = new_empty_array(&self.data_type.arrow_type()).to_data().into_builder();
        let data = builder.len(rows).null_bit_buffer(nulls).buffers(buffers).build().map_err(io::Error::other)?;
        Ok(Computed { column: Column { data_type: self.data_type, array: make_array(data) }, faults: self.faults })
    }
}

impl Iterator for Spool {
    /// Some rows' columns, and how many they are.
    type Item = Result<(Vec<Computed>, usize), DbError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(batch) = self.held.pop_front() {
            return Some(Ok(batch));
        }
        let (file, (filed, rows)) = self.file.as_mut().zip(self.filed.pop_front())?;
        let columns: io::Result<_> = filed.into_iter().map(|column| column.load(file, rows)).collect();
        Some(columns.map(|columns| (columns, rows)).map_err(failed))
    }
}

fn failed(error: io::Error) -> DbError {
    DbError::other(format!("the query's rows cannot be kept in {}: {error}", std::env::temp_dir().display()))
        .help("free some space there, or set TMPDIR to another folder")
}
