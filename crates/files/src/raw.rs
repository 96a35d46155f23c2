//! Raw files, which hold columns of every type exactly.
//!
//! A file is [`header`] and then any number of [`batch`]es, so appending is adding bytes. It starts with `PITONRAW` and
//! the format's version (32 bits). All the rest is frames: a length and the XXH3 of the content (64 bits each), and the
//! content. Numbers are little-endian. Each frame is an Arrow IPC stream, of which the first has the columns' names and
//! types and no rows.

use std::fs::File;
use std::io::{BufReader, Read, Take};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Field as ArrowField, Schema};
use piton_expr::{Batch, Column, Field};
use piton_model::Diagnostic;
use xxhash_rust::xxh3::xxh3_64;

use crate::cannot_read;

const MAGIC: &[u8; 8] = b"PITONRAW";
const VERSION: u32 = 1;
const TYPE_KEY: &str = "type";
const DAMAGED: &str = "the raw file is damaged or cut short";

/// The bytes that a file starts with.
pub fn header(fields: &[Field]) -> Vec<u8> {
    let described = fields.iter().map(|Field { name, data_type }| {
        let mut field = ArrowField::new(name, data_type.arrow_type(), true);
        field.metadata_mut().insert(TYPE_KEY.to_owned(), data_type.to_string());
        field
    });
    let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    frame(&Schema::new(described.collect::<Vec<_>>()), None, &mut bytes);
    bytes
}

/// The bytes of some rows, whose columns are those of the header.
pub fn batch(columns: &[Column], rows: usize) -> Vec<u8> {
    let fields = columns.iter().map(|column| ArrowField::new("", column.array.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let batch = RecordBatch::try_new_with_options(schema.clone(), columns.iter().map(compact).collect(), &options);
    let mut bytes = Vec::new();
    frame(&schema, Some(&batch.expect("the columns are of one length")), &mut bytes);
    bytes
}

/// A view's buffers may hold much besides its values.
fn compact(column: &Column) -> ArrayRef {
    match (column.array.as_string_view_opt(), column.array.as_binary_view_opt()) {
        (Some(text), _) => Arc::new(text.gc()),
        (_, Some(bytes)) => Arc::new(bytes.gc()),
        _ => column.array.clone(),
    }
}

fn frame(schema: &Schema, batch: Option<&RecordBatch>, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.extend([0; 16]);
    let written = StreamWriter::try_new(&mut *bytes, schema).and_then(|mut writer| {
        batch.map_or(Ok(()), |batch| writer.write(batch))?;
        writer.finish()
    });
    written.expect("every type can be written to memory");
    let (head, content) = bytes[start..].split_at_mut(16);
    head[..8].copy_from_slice(&(content.len() as u64).to_le_bytes());
    head[8..].copy_from_slice(&xxh3_64(content).to_le_bytes());
}

pub struct Reader {
    path: PathBuf,
    file: Take<BufReader<File>>,
    fields: Vec<Field>,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        Self::open_part(path, u64::MAX)
    }

    /// Reads no further than `length` bytes.
    pub fn open_part(path: &Path, length: u64) -> Result<Self, Diagnostic> {
        let failed = |error| cannot_read(path, error);
        let file = File::open(path).map_err(failed)?;
        let length = length.min(file.metadata().map_err(failed)?.len());
        let mut reader = Reader { path: path.to_owned(), file: BufReader::new(file).take(length), fields: Vec::new() };
        let mut start = Vec::new();
        reader.file.by_ref().take(12).read_to_end(&mut start).map_err(failed)?;
        let Some(version) = start.strip_prefix(MAGIC) else {
            return Err(cannot_read(path, "piton did not write it, and the raw format of SSIS is not supported")
                .help("run the package that writes this file with piton too"));
        };
        if version != VERSION.to_le_bytes() {
            return Err(cannot_read(path, format!("its raw format is not version {VERSION}"))
                .help("read it with the piton that wrote it, or a later one"));
        }
        let frame = reader.frame()?.ok_or_else(|| cannot_read(path, DAMAGED))?;
        let schema = StreamReader::try_new(&frame[..], None).map_err(|_| cannot_read(path, DAMAGED))?.schema();
        let fields = schema.fields().iter().map(|field| {
            Some(Field { name: field.name().clone(), data_type: field.metadata().get(TYPE_KEY)?.parse().ok()? })
        });
        reader.fields = fields.collect::<Option<_>>().ok_or_else(|| cannot_read(path, DAMAGED))?;
        Ok(reader)
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(crate) fn bytes_left(&self) -> u64 {
        self.file.limit()
    }

    /// The rows of one [`batch`], or None at the end.
    pub fn next_batch(&mut self) -> Result<Option<Batch>, Diagnostic> {
        let Some(frame) = self.frame()? else { return Ok(None) };
        let batch = StreamReader::try_new(&frame[..], None).ok().and_then(|mut stream| stream.next()?.ok());
        let types = self.fields.iter().map(|field| field.data_type.arrow_type());
        let batch = batch.filter(|batch| types.eq(batch.columns().iter().map(|array| array.data_type().clone())));
        let batch = batch.ok_or_else(|| cannot_read(&self.path, DAMAGED))?;
        let columns = self.fields.iter().zip(batch.columns());
        Ok(Some(Batch {
            names: self.fields.iter().map(|field| field.name.clone()).collect(),
            columns: columns
                .map(|(field, array)| Column { data_type: field.data_type, array: array.clone() })
                .collect(),
            rows: batch.num_rows(),
        }))
    }

    fn frame(&mut self) -> Result<Option<Vec<u8>>, Diagnostic> {
        if self.file.limit() == 0 {
            return Ok(None);
        }
        let damaged = || cannot_read(&self.path, DAMAGED);
        let mut head = [[0; 8]; 2];
        self.file.read_exact(head.as_flattened_mut()).map_err(|_| damaged())?;
        let [length, hash] = head.map(u64::from_le_bytes);
        if length > self.file.limit() {
            return Err(damaged());
        }
        let mut content = vec![0; length as usize];
        self.file.read_exact(&mut content).map_err(|error| cannot_read(&self.path, error))?;
        if xxh3_64(&content) == hash { Ok(Some(content)) } else { Err(damaged()) }
    }
}
