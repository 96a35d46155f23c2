//! Parquet's types as SSIS's.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Float16Type, Float32Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray, StringViewArray, make_array};
use arrow_schema::{DataType as Arrow, Schema, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Compression, LogicalType, Type};
use piton_expr::calendar::{DAYS, TICKS_PER_DAY, pack_offset};
use piton_expr::{Column, ColumnBuilder, Computed, DataType, FaultKind, Field, RowFault};
use piton_model::Diagnostic;

use super::TYPES_KEY;
use crate::cannot_read;
use crate::table::Batches;

const BATCH_BYTES: i64 = 2 << 20;

pub struct Reader {
    pub fields: Vec<Field>,
    /// What each column is by Parquet's types alone. None if piton has no such type.
    natural: Vec<Option<DataType>>,
    path: PathBuf,
    file: File,
    metadata: ArrowReaderMetadata,
    /// With the columns that it gives.
    batches: Option<(ParquetRecordBatchReader, Vec<usize>)>,
}

pub fn metadata(path: &Path) -> Result<(File, ArrowReaderMetadata), Diagnostic> {
    let file = File::open(path).map_err(|error| cannot_read(path, error))?;
    let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new().with_skip_arrow_metadata(true));
    Ok((file, metadata.map_err(|error| cannot_read(path, format!("it is not a whole Parquet file ({error})")))?))
}

pub fn noted<'a>(metadata: &'a ArrowReaderMetadata, key: &str) -> Option<&'a str> {
    metadata.metadata().file_metadata().key_value_metadata()?.iter().find(|pair| pair.key == key)?.value.as_deref()
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Diagnostic> {
        let (file, mut metadata) = metadata(path)?;
        let stored = metadata.parquet_schema().root_schema().get_fields().to_vec();
        let is_int96 = |index: usize| stored[index].is_primitive() && stored[index].get_physical_type() == Type::INT96;
        if (0..stored.len()).any(is_int96) {
            // Nanoseconds would wrap around for dates such as 9999-12-31.
            let fields = metadata.schema().fields().iter().enumerate().map(|(index, field)| match field.data_type() {
                Arrow::Timestamp(..) if is_int96(index) => {
                    field.as_ref().clone().with_data_type(Arrow::Timestamp(TimeUnit::Microsecond, None))
                }
                _ => field.as_ref().clone(),
            });
            let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
            metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options)
                .map_err(|error| cannot_read(path, error))?;
        }
        let columns = metadata.schema().fields().iter().zip(&stored);
        let natural: Vec<_> = columns
            .map(|(field, stored)| match stored.get_basic_info().logical_type_ref() {
                Some(LogicalType::Uuid) => Some(DataType::Guid),
                Some(LogicalType::Enum) => Some(DataType::STRING),
                _ => natural(field.data_type()),
            })
            .collect();
        // A tool may have kept the note while it changed the columns, so each type must be for the column's name.
        let declared = |name: &str| {
            let mut lines = noted(&metadata, TYPES_KEY)?.lines().filter_map(|line| line.split_once('\t'));
            lines.find(|(_, noted)| *noted == name.escape_debug().to_string())?.0.parse().ok()
        };
        let fields = metadata.schema().fields().iter().zip(&natural).map(|(field, natural)| Field {
            name: field.name().clone(),
            data_type: declared(field.name()).or(*natural).unwrap_or(DataType::STRING),
        });
        Ok(Reader { fields: fields.collect(), natural, path: path.to_owned(), file, metadata, batches: None })
    }

    fn begin(&self, wanted: &[usize]) -> Result<(ParquetRecordBatchReader, Vec<usize>), Diagnostic> {
        let (path, mut columns) = (&self.path, wanted.to_vec());
        columns.sort_unstable();
        columns.dedup();
        if let Some(&index) = columns.iter().find(|&&index| self.natural[index].is_none()) {
            let field = self.metadata.schema().field(index);
            let why = format!("the column `{}` is a {}, which is not supported", field.name(), field.data_type());
            return Err(cannot_read(path, why).help("list the other columns under `columns`"));
        }
        let groups = self.metadata.metadata().row_groups();
        if groups.iter().flat_map(|group| group.columns()).any(|column| column.compression() == Compression::LZO) {
            return Err(cannot_read(path, "LZO compression is not supported")
                .help("use Snappy, Zstandard, gzip, Brotli or LZ4"));
        }
        let widest = groups.iter().map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(0);
        let file = self.file.try_clone().map_err(|error| cannot_read(path, error))?;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied()))
            .with_batch_size((BATCH_BYTES / widest.max(1)).clamp(1, 8192) as usize);
        Ok((builder.build().map_err(|error| cannot_read(path, error))?, columns))
    }
}

impl Batches for Reader {
    fn next(&mut self, wanted: &[usize]) -> Result<Option<(Vec<Computed>, usize)>, Diagnostic> {
        let (batches, columns) = match &mut self.batches {
            Some(begun) => begun,
            None => self.batches.insert(self.begin(wanted)?),
        };
        let Some(batch) = batches.next().transpose().map_err(|error| cannot_read(&self.path, error))? else {
            return Ok(None);
        };
        let column = |field: &usize| {
            let array = batch.column(columns.binary_search(field).expect("every wanted column is read"));
            column(array, self.natural[*field].expect("other columns are refused"))
        };
        Ok(Some((wanted.iter().map(column).collect(), batch.num_rows())))
    }
}

fn natural(arrow: &Arrow) -> Option<DataType> {
    use DataType::*;
    let scale = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 7,
    };
    match arrow {
        Arrow::Null | Arrow::Utf8 => Some(DataType::STRING),
        Arrow::Binary | Arrow::FixedSizeBinary(_) => Some(Image),
        Arrow::Float16 => Some(R4),
        Arrow::Decimal128(precision, scale) => {
            Numeric { precision: *precision, scale: u8::try_from(*scale).ok()? }.checked().ok()
        }
        Arrow::Time32(unit) | Arrow::Time64(unit) => Some(DbTime2 { scale: scale(unit) }),
        Arrow::Timestamp(unit, None) => Some(DbTimestamp2 { scale: scale(unit) }),
        Arrow::Timestamp(unit, Some(_)) => Some(DbTimestampOffset { scale: scale(unit) }),
        _ => [Bool, I1, I2, I4, I8, Ui1, Ui2, Ui4, Ui8, R4, R8, DbDate]
            .into_iter()
            .find(|same| same.arrow_type() == *arrow),
    }
}

fn column(array: &ArrayRef, data_type: DataType) -> Computed {
    let retyped = |to: Arrow| {
        make_array(array.to_data().into_builder().data_type(to).build().expect("the two types have one layout"))
    };
    let array: ArrayRef = match array.data_type() {
        Arrow::Null => return Column::nulls(data_type, array.len()).into(),
        Arrow::Utf8 => Arc::new(StringViewArray::from(array.as_string::<i32>())),
        Arrow::Binary if data_type.is_text() => {
            return piton_expr::parse_fields(
                array.as_binary::<i32>().iter(),
                data_type,
                &piton_expr::TextStyle::strict(),
            );
        }
        Arrow::Binary => Arc::new(BinaryViewArray::from(array.as_binary::<i32>())),
        Arrow::FixedSizeBinary(_) => Arc::new(array.as_fixed_size_binary().iter().collect::<BinaryViewArray>()),
        Arrow::Float16 => Arc::new(array.as_primitive::<Float16Type>().unary::<_, Float32Type>(|half| half.to_f32())),
        Arrow::Decimal128(..) => {
            let range = data_type.range();
            return checked(array.as_primitive::<Decimal128Type>().iter(), data_type, |value| {
                range.contains(&value).then_some((value, false))
            });
        }
        Arrow::Date32 => {
            let days = array.as_primitive::<Date32Type>().iter();
            return checked(days, data_type, |days| DAYS.contains(&days).then_some((days.into(), false)));
        }
        Arrow::Time32(unit) => {
            return ticks(
                retyped(Arrow::Int32).as_primitive::<Int32Type>().iter().map(|time| time.map(i64::from)),
                unit,
                data_type,
            );
        }
        Arrow::Time64(unit) | Arrow::Timestamp(unit, _) => {
            return ticks(retyped(Arrow::Int64).as_primitive::<Int64Type>().iter(), unit, data_type);
        }
        _ => array.clone(),
    };
    Column { data_type, array }.into()
}

fn ticks(values: impl ExactSizeIterator<Item = Option<i64>>, unit: &TimeUnit, data_type: DataType) -> Computed {
    let days = if data_type.is_time() { 0..=0 } else { i64::from(*DAYS.start())..=i64::from(*DAYS.end()) };
    checked(values, data_type, |value| {
        let (ticks, is_cut) = match unit {
            TimeUnit::Second => (value.checked_mul(10_000_000)?, false),
            TimeUnit::Millisecond => (value.checked_mul(10_000)?, false),
            TimeUnit::Microsecond => (value.checked_mul(10)?, false),
            TimeUnit::Nanosecond => (value.div_euclid(100), value % 100 != 0),
        };
        let held =
            if matches!(data_type, DataType::DbTimestampOffset { .. }) { pack_offset(ticks, 0) } else { ticks.into() };
        days.contains(&ticks.div_euclid(TICKS_PER_DAY)).then_some((held, is_cut))
    })
}

/// `convert` gives a value that is in range, and whether it was cut.
fn checked<T: Copy + std::fmt::Display>(
    values: impl ExactSizeIterator<Item = Option<T>>,
    data_type: DataType,
    convert: impl Fn(T) -> Option<(i128, bool)>,
) -> Computed {
    let (mut column, mut faults) = (ColumnBuilder::new(data_type, values.len()), Vec::new());
    for (row, value) in values.enumerate() {
        match value.map(|value| (value, convert(value))) {
            None => column.push_null(),
            Some((_, Some((held, is_cut)))) => {
                column.push_int(held);
                let message = || "the time has nanoseconds, and types hold only 7 digits of a second".to_owned();
                faults.extend(is_cut.then(|| RowFault { row, kind: FaultKind::Truncation, message: message() }));
            }
            Some((value, None)) => {
                column.push_null();
                let message = format!("the stored value {value} is out of range for {data_type}");
                faults.push(RowFault { row, kind: FaultKind::Error, message });
            }
        }
    }
    Computed { column: column.finish(), faults }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Int32Array, RecordBatch};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;

    use super::*;

    #[test]
    fn each_compression_is_read() {
        use Compression::{BROTLI, GZIP, LZ4_RAW, SNAPPY, ZSTD};
        let numbers: ArrayRef = Arc::new(Int32Array::from_iter_values(0..100));
        let batch = RecordBatch::try_from_iter([("n", numbers.clone())]).unwrap();
        for codec in [BROTLI(Default::default()), GZIP(Default::default()), ZSTD(Default::default()), LZ4_RAW, SNAPPY] {
            let file = tempfile::NamedTempFile::new().unwrap();
            let properties = WriterProperties::builder().set_compression(codec).build();
            let mut writer = ArrowWriter::try_new(file.as_file(), batch.schema(), Some(properties)).unwrap();
            writer.write(&batch).unwrap();
            writer.close().unwrap();
            let (columns, _) = Reader::open(file.path()).unwrap().next(&[0]).unwrap().unwrap();
            assert_eq!(&columns[0].column.array, &numbers, "{codec}");
        }
    }
}
