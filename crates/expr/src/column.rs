//! Columns and batches of rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray, StringViewArray, UInt32Array, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType as Arrow;

use crate::{ColumnBuilder, DataType, Datum, Value};

#[derive(Clone, Debug)]
pub struct Column {
    pub data_type: DataType,
    pub array: ArrayRef,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
}

/// Named columns of one length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    pub rows: usize,
}

impl Batch {
    pub fn to_rows(&self) -> Vec<Vec<Value>> {
        (0..self.rows).map(|row| self.columns.iter().map(|column| column.value(row)).collect()).collect()
    }
}

/// Runs `$body` with `$T` as the Arrow type that stores a type whose values are [`Datum::Int`].
macro_rules! with_int_type {
    ($data_type:expr, $T:ident => $body:expr) => {
        $crate::column::with_int_type!(@each $data_type, $T, $body,
            Int8 Int8Type, Int16 Int16Type, Int32 Int32Type, Int64 Int64Type, Date32 Date32Type,
            UInt8 UInt8Type, UInt16 UInt16Type, UInt32 UInt32Type, UInt64 UInt64Type)
    };
    (@each $data_type:expr, $T:ident, $body:expr, $($variant:ident $arrow:ident),*) => {
        match $data_type.arrow_type() {
            $(arrow_schema::DataType::$variant => {
                type $T = arrow_array::types::$arrow;
                $body
            })*
            _ => {
                type $T = arrow_array::types::Decimal128Type;
                $body
            }
        }
    };
}
pub(crate) use with_int_type;

type Native<T> = <T as ArrowPrimitiveType>::Native;

impl Column {
    pub fn len(&self) -> usize {
        self.array.len()
    }

    pub fn is_empty(&self) -> bool {
        self.array.is_empty()
    }

    pub fn value(&self, row: usize) -> Value {
        let array = &self.array;
        let datum = match array.data_type() {
            _ if array.is_null(row) => Datum::Null,
            Arrow::Boolean => Datum::Bool(array.as_boolean().value(row)),
            Arrow::Float32 => Datum::Float(array.as_primitive::<Float32Type>().value(row).into()),
            Arrow::Float64 => Datum::Float(array.as_primitive::<Float64Type>().value(row)),
            Arrow::Utf8View => Datum::Text(self.texts().value(row).into()),
            Arrow::BinaryView => Datum::Bytes(array.as_binary_view().value(row).into()),
            _ => Datum::Int(with_int_type!(self.data_type, T => widen(array.as_primitive::<T>().value(row)))),
        };
        Value { data_type: self.data_type, datum }
    }

    /// The values must already be of this type, or null.
    pub fn from_values(data_type: DataType, values: &[Value]) -> Column {
        let mut builder = ColumnBuilder::new(data_type, values.len());
        values.iter().for_each(|value| builder.push(&value.datum));
        builder.finish()
    }

    pub fn repeat(value: &Value, rows: usize) -> Column {
        let data_type = value.data_type;
        match &value.datum {
            Datum::Int(int) => with_int_type!(data_type, T => primitive::<T>(data_type, vec![*int as _; rows], None)),
            // The builder would set aside a block of 8 kB for one value.
            Datum::Text(text) if text.len() > 12 => {
                let mut builder = arrow_array::builder::StringViewBuilder::with_capacity(1).with_fixed_block_size(1);
                builder.append_value(text);
                Column { data_type, array: Arc::new(builder.finish()) }.broadcast(rows)
            }
            _ => Column::from_values(data_type, std::slice::from_ref(value)).broadcast(rows),
        }
    }

    /// The first row, repeated.
    pub(crate) fn broadcast(self, rows: usize) -> Column {
        if rows == 1 && self.len() == 1 { self } else { self.take(&UInt32Array::from(vec![0; rows])) }
    }

    pub fn nulls(data_type: DataType, rows: usize) -> Column {
        Column { data_type, array: new_null_array(&data_type.arrow_type(), rows) }
    }

    pub fn filter(&self, keep: &BooleanArray) -> Column {
        self.with(arrow_select::filter::filter(&self.array, keep).expect("the mask is as long as the column"))
    }

    /// A null index gives a null.
    pub fn take(&self, rows: &UInt32Array) -> Column {
        self.with(arrow_select::take::take(&self.array, rows, None).expect("the rows are in the column"))
    }

    pub fn slice(&self, offset: usize, len: usize) -> Column {
        self.with(self.array.slice(offset, len))
    }

    /// Joins one or more columns of one type.
    pub fn concat(columns: &[Column]) -> Column {
        let arrays: Vec<&dyn Array> = columns.iter().map(|column| &*column.array).collect();
        columns[0].with(arrow_select::concat::concat(&arrays).expect("the columns are of one type"))
    }

    fn with(&self, array: ArrayRef) -> Column {
        Column { data_type: self.data_type, array }
    }

    /// The values of a type that holds [`Datum::Int`]. Those of null rows are arbitrary.
    pub fn ints(&self) -> Cow<'_, [i128]> {
        if let Some(array) = self.array.as_primitive_opt::<Decimal128Type>() {
            return Cow::Borrowed(array.values());
        }
        with_int_type!(self.data_type, T => self.array.as_primitive::<T>().values().iter().copied().map(widen).collect())
    }

    /// Like [`Column::ints`], saturated to 64 bits.
    pub(crate) fn longs(&self) -> Cow<'_, [i64]> {
        if let Some(array) = self.array.as_primitive_opt::<Int64Type>() {
            return Cow::Borrowed(array.values());
        }
        let narrow = |value: i128| value.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        with_int_type!(self.data_type, T => {
            self.array.as_primitive::<T>().values().iter().map(|&value| narrow(widen(value))).collect()
        })
    }

    /// The values of a float column. Those of null rows are arbitrary.
    pub fn floats(&self) -> Cow<'_, [f64]> {
        match self.array.as_primitive_opt::<Float32Type>() {
            Some(array) => array.values().iter().map(|&value| f64::from(value)).collect(),
            None => Cow::Borrowed(self.array.as_primitive::<Float64Type>().values()),
        }
    }

    /// The array of a text column.
    pub fn texts(&self) -> &StringViewArray {
        self.array.as_string_view()
    }

    pub(crate) fn null_buffer(&self) -> Option<NullBuffer> {
        self.array.nulls().cloned()
    }

    pub(crate) fn from_ints(data_type: DataType, values: Vec<i128>, nulls: Option<NullBuffer>) -> Column {
        if matches!(data_type.arrow_type(), Arrow::Decimal128(..)) {
            return primitive::<Decimal128Type>(data_type, values, nulls);
        }
        with_int_type!(data_type, T => primitive::<T>(data_type, values.iter().map(|&v| v as _).collect(), nulls))
    }

    pub(crate) fn from_longs(data_type: DataType, values: Vec<i64>, nulls: Option<NullBuffer>) -> Column {
        if data_type.arrow_type() == Arrow::Int64 {
            return primitive::<Int64Type>(data_type, values, nulls);
        }
        with_int_type!(data_type, T => primitive::<T>(data_type, values.iter().map(|&v| v as _).collect(), nulls))
    }

    pub(crate) fn from_floats(data_type: DataType, values: Vec<f64>, nulls: Option<NullBuffer>) -> Column {
        match data_type {
            DataType::R4 => primitive::<Float32Type>(data_type, values.iter().map(|&v| v as f32).collect(), nulls),
            _ => primitive::<Float64Type>(data_type, values, nulls),
        }
    }
}

#[inline]
fn widen(value: impl Into<i128>) -> i128 {
    value.into()
}

fn primitive<T: ArrowPrimitiveType>(data_type: DataType, values: Vec<Native<T>>, nulls: Option<NullBuffer>) -> Column {
    let array = PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.arrow_type());
    Column { data_type, array: Arc::new(array) }
}

impl PartialEq for Column {
    fn eq(&self, other: &Column) -> bool {
        self.data_type == other.data_type
            && self.len() == other.len()
            && (0..self.len()).all(|row| self.value(row) == other.value(row))
    }
}
