//! SSIS's types as Parquet's, with nothing lost.

use std::io::Write;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, make_array};
use arrow_schema::{DataType as Arrow, Field as ArrowField, Schema, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowWriterOptions, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use piton_expr::calendar::unpack_offset;
use piton_expr::{Batch, Column, DataType, Field, cast_exact};
use piton_model::Diagnostic;

use super::read::{metadata, noted};
use super::{STAMP_KEY, TYPES_KEY};
use crate::{cannot_write, raw};

const ROW_GROUP_BYTES: usize = 64 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
const PARCEL_BYTES: u64 = 4 << 20;

/// What a column of times needs, from the most widely readable form to the least.
#[derive(Clone, Copy, Default)]
struct Needs {
    nanoseconds: bool,
    /// Some value is outside the years 1678 to 2261, which are all that nanoseconds reach.
    far_years: bool,
    offsets: bool,
}

/// Converts the first `length` bytes of a raw file.
pub fn write(rows: &Path, length: u64, stamp: &str, target: &Path, out: impl Write + Send) -> Result<(), Diagnostic> {
    let failed = |error: &dyn std::fmt::Display| cannot_write(target, error);
    let mut reader = raw::Reader::open_part(rows, length)?;
    let fields = reader.fields().to_vec();
    let needs = survey(raw::Reader::open_part(rows, length)?)?;
    let columns = fields
        .iter()
        .zip(needs)
        .map(|(field, needs)| ArrowField::new(&field.name, stored(field.data_type, needs), true));
    let schema = Arc::new(Schema::new(columns.collect::<Vec<_>>()));
    let types: String =
        fields.iter().map(|Field { name, data_type }| format!("{data_type}\t{}\n", name.escape_debug())).collect();
    let notes =
        [(TYPES_KEY, types), (STAMP_KEY, stamp.to_owned())].map(|(key, value)| KeyValue::new(key.to_owned(), value));
    let properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_key_value_metadata(Some(notes.into()));
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let writer = ArrowWriter::try_new_with_options(out, schema.clone(), options);
    let (mut file, factory) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(|error| failed(&error))?;
    let mut parcel = next_parcel(&mut reader)?;
    while !parcel.is_empty() {
        let mut columns =
            factory.create_column_writers(file.flushed_row_groups().len()).map_err(|error| failed(&error))?;
        let (mut rows, mut bytes) = (0, 0);
        while !parcel.is_empty() && rows < ROW_GROUP_ROWS && bytes < ROW_GROUP_BYTES {
            let next = encode(&parcel, &schema, &mut columns, || next_parcel(&mut reader));
            rows += parcel.iter().map(|batch| batch.rows).sum::<usize>();
            bytes = columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum();
            parcel = next.map_err(|error| failed(&error))??;
        }
        let written = file.next_row_group().and_then(|mut group| {
            columns.into_iter().try_for_each(|column| column.close()?.append_to_row_group(&mut group))?;
            group.close()
        });
        written.map_err(|error| failed(&error))?;
    }
    file.close().map(drop).map_err(|error| failed(&error))
}

/// Enough batches to be worth starting threads for, or none at the end.
fn next_parcel(reader: &mut raw::Reader) -> Result<Vec<Batch>, Diagnostic> {
    let (mut parcel, left) = (Vec::new(), reader.bytes_left());
    while left - reader.bytes_left() < PARCEL_BYTES
        && let Some(batch) = reader.next_batch()?
    {
        parcel.push(batch);
    }
    Ok(parcel)
}

/// Shares the columns among the cores. This thread first does what it has to do `meanwhile`.
fn encode<T>(
    parcel: &[Batch],
    schema: &Schema,
    columns: &mut [ArrowColumnWriter],
    meanwhile: impl FnOnce() -> T,
) -> Result<T, ParquetError> {
    let helpers = thread::available_parallelism().map_or(0, |cores| cores.get() - 1).min(columns.len());
    let jobs = Mutex::new(columns.iter_mut().zip(schema.fields()).enumerate());
    let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        while let Some((index, (writer, field))) = next_job() {
            for batch in parcel {
                let leaves = compute_leaves(field, &array(&batch.columns[index], field.data_type()))?;
                leaves.iter().try_for_each(|leaf| writer.write(leaf))?;
            }
        }
        Ok::<_, ParquetError>(())
    };
    thread::scope(|scope| {
        let helpers = (0..helpers).map(|_| thread::Builder::new().spawn_scoped(scope, work));
        let helpers = helpers.collect::<Result<Vec<_>, _>>()?;
        let outcome = meanwhile();
        work()?;
        helpers.into_iter().try_for_each(|helper| helper.join().unwrap_or_else(|panic| resume_unwind(panic)))?;
        Ok(outcome)
    })
}

pub fn has_stamp(path: &Path, stamp: &str) -> bool {
    metadata(path).is_ok_and(|(_, metadata)| noted(&metadata, STAMP_KEY) == Some(stamp))
}

fn has_offset(data_type: DataType) -> bool {
    matches!(data_type, DataType::DbTimestampOffset { .. })
}

/// Each value's ticks and offset.
fn moments(column: &Column) -> Vec<(i64, i16)> {
    let has_offset = has_offset(column.data_type);
    column.ints().iter().map(|&value| if has_offset { unpack_offset(value) } else { (value as i64, 0) }).collect()
}

fn survey(mut reader: raw::Reader) -> Result<Vec<Needs>, Diagnostic> {
    let varies = |data_type: DataType| data_type.has_date() && data_type.scale() == 7 || has_offset(data_type);
    let mut all = vec![Needs::default(); reader.fields().len()];
    while reader.fields().iter().any(|field| varies(field.data_type))
        && let Some(batch) = reader.next_batch()?
    {
        for (column, needs) in batch.columns.iter().zip(&mut all).filter(|(column, _)| varies(column.data_type)) {
            for (_, (ticks, offset)) in
                moments(column).into_iter().enumerate().filter(|(row, _)| column.array.is_valid(*row))
            {
                needs.nanoseconds |= ticks % 10 != 0;
                needs.far_years |= ticks.checked_mul(100).is_none();
                needs.offsets |= offset != 0;
            }
        }
    }
    Ok(all)
}

fn stored(data_type: DataType, needs: Needs) -> Arrow {
    let unit = |is_fine| if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
    match data_type {
        DataType::DbDate => Arrow::Date32,
        _ if data_type == DataType::Guid || needs.offsets || needs.nanoseconds && needs.far_years => Arrow::Utf8View,
        _ if data_type.is_time() => Arrow::Time64(unit(data_type.scale() == 7)),
        _ if data_type.has_date() => {
            Arrow::Timestamp(unit(needs.nanoseconds), has_offset(data_type).then(|| "UTC".into()))
        }
        _ => data_type.arrow_type(),
    }
}

fn array(column: &Column, stored: &Arrow) -> ArrayRef {
    match stored {
        Arrow::Utf8View if column.array.as_string_view_opt().is_none() => {
            cast_exact(column, DataType::STRING).column.array
        }
        Arrow::Time64(unit) | Arrow::Timestamp(unit, _) => {
            let count = |(ticks, _): (i64, i16)| {
                if *unit == TimeUnit::Nanosecond { ticks.wrapping_mul(100) } else { ticks / 10 }
            };
            let counts =
                Int64Array::new(moments(column).into_iter().map(count).collect(), column.array.nulls().cloned());
            make_array(
                counts.into_data().into_builder().data_type(stored.clone()).build().expect("times are 64-bit integers"),
            )
        }
        _ => column.array.clone(),
    }
}
