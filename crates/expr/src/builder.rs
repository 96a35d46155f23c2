//! Building a column row by row.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_array::builder::{BinaryViewBuilder, StringViewBuilder};
use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder};
use arrow_schema::DataType as Arrow;

use crate::{Column, DataType, Datum};

/// Takes values in the units that [`DataType`] describes. It converts nothing: the caller checks ranges
/// ([`DataType::range`]) and lengths, and pushing the wrong kind of value is a bug that panics.
pub struct ColumnBuilder {
    data_type: DataType,
    values: Values,
    /// Text and bytes keep their own nulls; for them this only counts rows.
    nulls: NullBufferBuilder,
}

enum Values {
    Bool(BooleanBufferBuilder),
    Narrow(Vec<i64>),
    Wide(Vec<i128>),
    Float(Vec<f64>),
    Text(StringViewBuilder),
    Bytes(BinaryViewBuilder),
}

impl ColumnBuilder {
    pub fn new(data_type: DataType, capacity: usize) -> ColumnBuilder {
        let values = match data_type.arrow_type() {
            Arrow::Boolean => Values::Bool(BooleanBufferBuilder::new(capacity)),
            Arrow::Decimal128(..) | Arrow::UInt64 => Values::Wide(Vec::with_capacity(capacity)),
            Arrow::Float32 | Arrow::Float64 => Values::Float(Vec::with_capacity(capacity)),
            Arrow::Utf8View => Values::Text(StringViewBuilder::with_capacity(capacity)),
            Arrow::BinaryView => Values::Bytes(BinaryViewBuilder::with_capacity(capacity)),
            _ => Values::Narrow(Vec::with_capacity(capacity)),
        };
        ColumnBuilder { data_type, values, nulls: NullBufferBuilder::new(capacity) }
    }

    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Bool(values) => values.append(false),
            Values::Narrow(values) => values.push(0),
            Values::Wide(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Text(values) => values.append_null(),
            Values::Bytes(values) => values.append_null(),
        }
        self.nulls.append_null();
    }

    #[inline]
    pub fn push_bool(&mut self, value: bool) {
        let Values::Bool(values) = &mut self.values else { self.mismatch("a boolean") };
        values.append(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_int(&mut self, value: i128) {
        debug_assert!(self.data_type.range().contains(&value), "{value} is out of range for {}", self.data_type);
        match &mut self.values {
            Values::Narrow(values) => values.push(value as i64),
            Values::Wide(values) => values.push(value),
            _ => self.mismatch("an integer"),
        }
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_float(&mut self, value: f64) {
        let Values::Float(values) = &mut self.values else { self.mismatch("a float") };
        values.push(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_text(&mut self, value: &str) {
        let Values::Text(values) = &mut self.values else { self.mismatch("text") };
        values.append_value(value);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_bytes(&mut self, value: &[u8]) {
        let Values::Bytes(values) = &mut self.values else { self.mismatch("bytes") };
        values.append_value(value);
        self.nulls.append_non_null();
    }

    pub fn push(&mut self, datum: &Datum) {
        match datum {
            Datum::Null => self.push_null(),
            Datum::Bool(value) => self.push_bool(*value),
            Datum::Int(value) => self.push_int(*value),
            Datum::Float(value) => self.push_float(*value),
            Datum::Text(value) => self.push_text(value),
            Datum::Bytes(value) => self.push_bytes(value),
        }
    }

    pub fn finish(mut self) -> Column {
        let (data_type, nulls) = (self.data_type, self.nulls.finish());
        match self.values {
            Values::Bool(mut values) => {
                Column { data_type, array: Arc::new(BooleanArray::new(values.finish(), nulls)) }
            }
            Values::Narrow(values) => Column::from_longs(data_type, values, nulls),
            Values::Wide(values) => Column::from_ints(data_type, values, nulls),
            Values::Float(values) => Column::from_floats(data_type, values, nulls),
            Values::Text(mut values) => Column { data_type, array: Arc::new(values.finish()) },
            Values::Bytes(mut values) => Column { data_type, array: Arc::new(values.finish()) },
        }
    }

    #[cold]
    fn mismatch(&self, what: &str) -> ! {
        panic!("a {} column was given {what}", self.data_type)
    }
}
