//! What can be done with gathered rows. Columns are named by their places in an input.

use piton_expr::{DataType, Value};
use piton_model::{Comparison, JoinKind, Key, Operation};

pub enum Job {
    /// Gives the columns that it gets. Ties keep the order of the inputs, and then that of arrival.
    Sort { types: Vec<DataType>, keys: Vec<Key<usize>>, distinct: bool },
    /// Gives the left side's `kept` columns and then the right side's, in the order of the keys.
    Join { kind: JoinKind, nulls_match: bool, sides: [JoinSide; 2] },
    /// Gives a column for each measure.
    Aggregate { types: Vec<DataType>, measures: Vec<Measure> },
    /// Gives the `set` columns, the `passed` ones and the `pivoted` ones.
    Pivot {
        types: Vec<DataType>,
        set: Vec<usize>,
        passed: Vec<usize>,
        key: usize,
        pivoted: Vec<Pivoted>,
        ignore_unlisted: bool,
        adjacent: bool,
    },
    /// Gives every row in its order, with a last Boolean column that is true in `rows` of them.
    Sample { types: Vec<DataType>, rows: u64, seed: u64 },
}

pub struct JoinSide {
    pub types: Vec<DataType>,
    /// Each is of the type of the other side's, but for a text's length.
    pub keys: Vec<Key<usize>>,
    pub kept: Vec<usize>,
}

pub struct Measure {
    pub operation: Operation,
    pub column: Option<usize>,
    pub comparison: Comparison,
    /// Of the result.
    pub data_type: DataType,
}

pub struct Pivoted {
    /// Of the key column's type.
    pub key: Value,
    pub column: usize,
}
