//! Columns and batches of rows.

use arrow_array::ArrayRef;

use crate::DataType;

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
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    pub rows: usize,
}

/// Why one row of a column could not be computed.
#[derive(Clone, Debug, PartialEq)]
pub struct RowFault {
    pub row: usize,
    pub kind: FaultKind,
    /// The cause, with the offending value.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The row holds null.
    Error,
    /// The row holds the value as cut.
    Truncation,
}
