//! Values as arrays of parameters. Decimals and times travel as text, in which every digit is kept.

use std::ops::Range;

use arrow_array::Array as _;
use arrow_array::cast::AsArray;
use odbc_api::sys::{CDataType, NULL_DATA, SqlDataType as Sql};
use piton_expr::{Column, DataType, Datum, RowFault, Value};

use super::product::Product;
use crate::database::DbError;
use crate::database::convert::{convert, fault, for_each_float, for_each_int};
use crate::database::exact::shorten;

/// One parameter's values, each in a slot of `width` bytes.
pub struct Array {
    pub c_type: CDataType,
    pub sql_type: Sql,
    pub size: usize,
    pub scale: i16,
    pub width: usize,
    /// Words, so that every type is aligned.
    pub words: Vec<u64>,
    pub lengths: Vec<isize>,
}

/// A column's values as the driver takes them, end to end.
pub struct Packed {
    data_type: DataType,
    c_type: CDataType,
    product: Product,
    bytes: Vec<u8>,
    places: Vec<Option<Range<usize>>>,
}

impl Packed {
    /// The faults are the values that a driver would change.
    pub fn of(column: &Column, product: Product) -> (Self, Vec<RowFault>) {
        let data_type = column.data_type;
        let (mut bytes, mut places, mut faults) = (Vec::new(), Vec::with_capacity(column.len()), Vec::new());
        let mut push = |value: Option<&[u8]>| {
            places.push(value.map(|value| bytes.len()..bytes.len() + value.len()));
            bytes.extend_from_slice(value.unwrap_or_default());
        };
        let c_type = match data_type {
            DataType::Bool => {
                let flags = column.array.as_boolean().iter();
                flags.for_each(|flag| push(flag.map(|flag| [u8::from(flag)]).as_ref().map(|byte| &byte[..])));
                CDataType::Bit
            }
            _ if data_type.is_integer() && data_type != DataType::Ui8 => {
                for_each_int(column, |_, int| {
                    push(int.map(|int| (int as i64).to_ne_bytes()).as_ref().map(|all| &all[..]))
                });
                CDataType::SBigInt
            }
            _ if data_type.is_float() => {
                for_each_float(column, |row, float| {
                    if let Some(float) = float.filter(|float| !float.is_finite() && product != Product::Postgres) {
                        faults.push(fault(row, format!("`{float}` cannot be sent through ODBC")));
                    }
                    push(float.map(f64::to_ne_bytes).as_ref().map(|all| &all[..]));
                });
                CDataType::Double
            }
            DataType::Bytes { .. } | DataType::Image => {
                for row in 0..column.len() {
                    let value = column.value(row);
                    push(if let Datum::Bytes(value) = &value.datum { Some(value) } else { None });
                }
                CDataType::Binary
            }
            _ if data_type.is_text() => {
                let mut units = Vec::new();
                for (row, text) in column.array.as_string_view().iter().enumerate() {
                    if let Some(text) = text.filter(|text| text.contains('\0')) {
                        faults.push(fault(
                            row,
                            format!("{} has a NUL character, at which drivers cut it", shorten(text)),
                        ));
                    }
                    units.clear();
                    units.extend(text.unwrap_or_default().encode_utf16().flat_map(u16::to_ne_bytes));
                    push(text.map(|_| &units[..]));
                }
                CDataType::WChar
            }
            _ => {
                let texts = convert(column, DataType::STRING).column;
                let texts = texts.array.as_string_view();
                (0..texts.len()).for_each(|row| {
                    push(texts.is_valid(row).then(|| texts.value(row).trim_matches(['{', '}']).as_bytes()))
                });
                CDataType::Char
            }
        };
        (Self { data_type, c_type, product, bytes, places }, faults)
    }

    /// In bytes, or None for a null.
    pub fn length(&self, row: usize) -> Option<usize> {
        self.places[row].as_ref().map(Range::len)
    }

    pub fn array(&self, rows: Range<usize>) -> Array {
        let longest = rows.clone().filter_map(|row| self.length(row)).max().unwrap_or(0);
        let width = match self.c_type {
            CDataType::Bit => 1,
            CDataType::SBigInt | CDataType::Double => 8,
            // Some drivers look for a terminator whatever the length says.
            _ => (longest + 2).next_multiple_of(2),
        };
        let mut slots = vec![0; (width * rows.len()).next_multiple_of(8)];
        let places = &self.places[rows];
        for (slot, place) in slots.chunks_mut(width).zip(places) {
            place.iter().for_each(|place| slot[..place.len()].copy_from_slice(&self.bytes[place.clone()]));
        }
        let (sql_type, size, scale) = self.declared(longest);
        Array {
            c_type: self.c_type,
            sql_type,
            size,
            scale,
            width,
            words: slots.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect(),
            lengths: places
                .iter()
                .map(|place| place.as_ref().map_or(NULL_DATA, |place| place.len() as isize))
                .collect(),
        }
    }

    /// The type, size and scale that the driver is told.
    fn declared(&self, longest: usize) -> (Sql, usize, i16) {
        let (data_type, scale) = (self.data_type, self.data_type.scale());
        let by_length = |short, long, length: usize| (if longest > 2000 { long } else { short }, length.max(1), 0);
        // These read ISO text themselves, and their drivers would drop a fraction of a second.
        let reads_iso = matches!(self.product, Product::MySql | Product::Postgres);
        match (self.c_type, data_type) {
            (CDataType::Bit, _) => (Sql::EXT_BIT, 1, 0),
            (CDataType::SBigInt, _) if self.product == Product::Oracle => (Sql::DECIMAL, 19, 0),
            (CDataType::SBigInt, DataType::I8 | DataType::Ui4) => (Sql::EXT_BIG_INT, 19, 0),
            (CDataType::SBigInt, _) => (Sql::INTEGER, 10, 0),
            (CDataType::Double, _) => (Sql::DOUBLE, 15, 0),
            (CDataType::Binary, _) => by_length(Sql::EXT_VAR_BINARY, Sql::EXT_LONG_VAR_BINARY, longest),
            (CDataType::WChar, _) => by_length(Sql::EXT_W_VARCHAR, Sql::EXT_W_LONG_VARCHAR, longest / 2),
            _ if data_type.is_number() => (Sql::DECIMAL, data_type.precision().max(scale).into(), scale.into()),
            (_, DataType::Guid | DataType::DbTimestampOffset { .. }) => (Sql::VARCHAR, longest.max(1), 0),
            _ if reads_iso || data_type.is_time() && scale > 0 => (Sql::VARCHAR, longest.max(1), 0),
            (_, DataType::DbDate) => (Sql::DATE, 10, 0),
            _ if data_type.is_time() => (Sql::TIME, 8, 0),
            _ => (Sql::TIMESTAMP, longest.max(19), longest.saturating_sub(20) as i16),
        }
    }
}

/// The parameters of one statement.
pub fn parameters(values: &[Value], product: Product) -> Result<Vec<Array>, DbError> {
    let array = |value: &Value| {
        let (packed, faults) = Packed::of(&Column::repeat(value, 1), product);
        match faults.into_iter().next() {
            Some(fault) => Err(DbError { is_about_data: true, ..DbError::rejected(fault.message) }),
            None => Ok(packed.array(0..1)),
        }
    };
    values.iter().map(array).collect()
}
