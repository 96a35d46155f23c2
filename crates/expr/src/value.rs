//! One typed value.

use crate::DataType;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub data_type: DataType,
    pub datum: Datum,
}

/// A value's content, in the units that [`DataType`] describes.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    Null,
    Bool(bool),
    /// Integers, unscaled exact numerics, days and ticks.
    Int(i128),
    Float(f64),
    Text(String),
    /// Binary data and GUIDs.
    Bytes(Vec<u8>),
}
