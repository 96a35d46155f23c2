//! SSIS data types, casts and expressions, evaluated over Arrow arrays.

mod column;
mod types;
mod value;

pub use column::{Batch, Column, FaultKind, Field, RowFault};
pub use types::{DataType, Locale};
pub use value::{Datum, Value};
