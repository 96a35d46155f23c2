//! A column in the storage classes that SQLite is given.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, Float64Array, Int64Array, StringViewArray};
use piton_expr::{Column, DataType};

use crate::database::cells::{Cell, Cells};
use crate::database::exact::number_range;

/// A column of one class stays an array, which is less for the one writing thread to read.
#[repr(u8)]
pub enum Stored {
    Ints(Int64Array),
    Floats(Float64Array),
    Texts(StringViewArray),
    Mixed(Cells),
}

/// The nearest float to `unscaled / divisor`, if it keeps every digit. Both operands are then exact.
#[inline]
pub fn quotient(unscaled: i128, divisor: f64) -> Option<f64> {
    (unscaled.unsigned_abs() < 10_u128.pow(15) && divisor <= 1e22).then(|| unscaled as i64 as f64 / divisor)
}

impl Stored {
    /// None unless it has only numbers that SQLite keeps, all in the same class.
    pub fn of_numbers(column: &Column) -> Option<Self> {
        let (array, scale) = (&column.array, column.data_type.scale());
        let nulls = array.nulls().cloned();
        let mut fit = true;
        let numbers = match column.data_type {
            DataType::I8 => Self::Ints(array.as_primitive::<Int64Type>().clone()),
            DataType::I4 => Self::Ints(array.as_primitive::<Int32Type>().unary(i64::from)),
            DataType::R8 => {
                let floats = array.as_primitive::<Float64Type>();
                fit = !floats.values().iter().any(|float| float.is_nan());
                Self::Floats(floats.clone())
            }
            other if number_range(other).is_none() => return None,
            _ if scale == 0 => {
                let int = |&int: &i128| i64::try_from(int).inspect_err(|_| fit = false).unwrap_or(0);
                Self::Ints(Int64Array::new(column.ints().iter().map(int).collect(), nulls))
            }
            _ => {
                let divisor = 10_f64.powi(scale.into());
                let floats: Vec<_> =
                    column.ints().iter().map(|&int| quotient(int, divisor).unwrap_or(f64::NAN)).collect();
                fit = !floats.iter().any(|float| float.is_nan());
                Self::Floats(Float64Array::new(floats.into(), nulls))
            }
        };
        fit.then_some(numbers)
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<'_> {
        match self {
            Self::Ints(ints) if ints.is_valid(row) => Cell::Int(ints.value(row)),
            Self::Floats(floats) if floats.is_valid(row) => Cell::Float(floats.value(row)),
            Self::Texts(texts) if texts.is_valid(row) => Cell::Text(texts.value(row).as_bytes()),
            Self::Mixed(cells) => cells.get(row),
            _ => Cell::Null,
        }
    }
}
