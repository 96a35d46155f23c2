//! The components that take in all their rows before they give any. `C` names a column: a package does so by
//! [`ColumnRef`], and a running flow by its place.

use serde::Serialize;

use crate::{ColumnRef, NewColumn};

/// SSIS's comparison flags. With none, only the same text is equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Comparison {
    pub ignore_case: bool,
    pub ignore_accents: bool,
    /// Spaces, punctuation and signs.
    pub ignore_symbols: bool,
    pub ignore_kana: bool,
    pub ignore_width: bool,
}

/// Nulls are the least values.
#[derive(Clone, Debug, Serialize)]
pub struct Key<C = ColumnRef> {
    pub column: C,
    pub descending: bool,
    pub comparison: Comparison,
}

impl<C> Key<C> {
    /// The same order, of another column.
    pub fn of<D>(&self, column: D) -> Key<D> {
        Key { column, descending: self.descending, comparison: self.comparison }
    }
}

/// A new column that holds an incoming one's values.
#[derive(Clone, Debug, Serialize)]
pub struct Carried {
    pub from: ColumnRef,
    pub column: NewColumn,
}

/// Rows with equal keys keep their order.
#[derive(Clone, Debug, Serialize)]
pub struct Sort {
    pub keys: Vec<Key>,
    /// Only the first row with each key is kept.
    pub distinct: bool,
    /// None passes every column on as it is.
    pub columns: Option<Vec<Carried>>,
}

/// Union All, or with keys Merge.
#[derive(Clone, Debug, Serialize)]
pub struct Union {
    /// Each with the column that fills it in each input; without one it is null. None matches all columns by name.
    pub columns: Option<Vec<(NewColumn, Vec<Option<ColumnRef>>)>>,
    /// Among its own columns. The rows come in this order, and those of an earlier input first where it ties.
    pub keys: Vec<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum JoinKind {
    Inner,
    Left,
    Full,
}

/// The rows come in the order of the keys, whatever order they arrived in.
#[derive(Clone, Debug, Serialize)]
pub struct Join {
    pub kind: JoinKind,
    /// Each key of the left input, with the right one's column that it must equal.
    pub keys: Vec<(Key, ColumnRef)>,
    pub nulls_match: bool,
    /// None takes every column, and fills a key from whichever side has the row.
    pub left: Option<Vec<Carried>>,
    /// None takes those that are not keys.
    pub right: Option<Vec<Carried>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    GroupBy,
    Count,
    /// Of rows, so it needs no column.
    CountAll,
    CountDistinct,
    Sum,
    Average,
    Minimum,
    Maximum,
}

#[derive(Clone, Debug, Serialize)]
pub struct Aggregated {
    pub operation: Operation,
    pub from: Option<ColumnRef>,
    pub comparison: Comparison,
    pub column: NewColumn,
}

/// Turns the rows of each set into one row, with a column for each listed value of `key`.
#[derive(Clone, Debug, Serialize)]
pub struct Pivot {
    /// The columns that tell the sets apart.
    pub set: Vec<Carried>,
    /// These have the values of a set's first row.
    pub passed: Vec<Carried>,
    pub key: ColumnRef,
    /// Each takes its value from the set's row whose key is that text, read as the key's type.
    pub pivoted: Vec<(String, Carried)>,
    /// A row whose key is not listed is left out; otherwise it is an error.
    pub ignore_unlisted: bool,
    /// A set ends at the first row of another, as in SSIS; otherwise its rows may stand anywhere.
    pub adjacent: bool,
}

/// So many rows, chosen at random, go to the main output and the others to [`crate::Output::NoMatch`].
#[derive(Clone, Debug, Serialize)]
pub struct RowSample {
    pub rows: crate::Setting<i64>,
    /// Zero gives another choice in each run.
    pub seed: crate::Setting<i64>,
    /// None passes every column on as it is.
    pub selected: Option<Vec<Carried>>,
    pub unselected: Option<Vec<Carried>>,
}
