//! Columns in which single rows can fail.

use arrow_buffer::{BooleanBufferBuilder, NullBuffer};

use crate::{Column, ColumnBuilder, DataType, Value};

#[derive(Clone, Debug)]
pub struct Computed {
    pub column: Column,
    /// In ascending order of row, and at most one a row.
    pub faults: Vec<RowFault>,
}

/// Why one row of a column could not be computed.
#[derive(Clone, Debug, PartialEq)]
pub struct RowFault {
    pub row: usize,
    pub kind: FaultKind,
    /// The cause, with the offending value.
    pub message: String,
}

/// The gravest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// The row's date is not in the expected order, so those in other rows may have been misread. It is no fault of a
    /// single value, and comes with an error if the date cannot be read at all.
    DateOrder,
    /// The row holds null.
    Error,
    /// The row holds the value as cut.
    Truncation,
}

impl From<Column> for Computed {
    fn from(column: Column) -> Computed {
        Computed { column, faults: Vec::new() }
    }
}

impl Computed {
    /// The value of a one-row column, or its fault.
    pub(crate) fn into_value(mut self) -> Result<Value, String> {
        self.faults.retain(|fault| fault.kind != FaultKind::DateOrder);
        self.faults.pop().map_or_else(|| Ok(self.column.value(0)), |fault| Err(fault.message))
    }

    /// A column of a type that holds [`crate::Datum::Int`]. A row fails if `compute` gives nothing or a value out of
    /// range. `compute` also sees the null rows, whose content is arbitrary, so that the loop has no test for them.
    #[inline]
    pub(crate) fn of_ints(
        to: DataType,
        rows: usize,
        nulls: Option<NullBuffer>,
        compute: impl Fn(usize) -> Option<i128>,
        why: impl Fn(usize) -> String,
    ) -> Computed {
        let (least, most) = to.range().into_inner();
        let (values, failed) = collect(rows, |row| compute(row).filter(|&value| least <= value && value <= most));
        let (nulls, faults) = fail_rows(rows, nulls, &failed, &why);
        Computed { column: Column::from_ints(to, values, nulls), faults }
    }

    /// Like [`Computed::of_ints`]: a row fails unless its value is finite.
    #[inline]
    pub(crate) fn of_floats(
        to: DataType,
        rows: usize,
        nulls: Option<NullBuffer>,
        compute: impl Fn(usize) -> f64,
        why: impl Fn(usize) -> String,
    ) -> Computed {
        let finite = |value: &f64| if to == DataType::R4 { (*value as f32).is_finite() } else { value.is_finite() };
        let (values, failed) = collect(rows, |row| Some(compute(row)).filter(finite));
        let (nulls, faults) = fail_rows(rows, nulls, &failed, &why);
        Computed { column: Column::from_floats(to, values, nulls), faults }
    }
}

#[inline]
fn collect<T: Default + Copy>(rows: usize, compute: impl Fn(usize) -> Option<T>) -> (Vec<T>, Vec<usize>) {
    let mut failed = Vec::new();
    let value = |row| {
        compute(row).unwrap_or_else(|| {
            failed.push(row);
            T::default()
        })
    };
    ((0..rows).map(value).collect(), failed)
}

/// Makes the failed rows null, with a fault for each that was not null already.
pub(crate) fn fail_rows(
    rows: usize,
    nulls: Option<NullBuffer>,
    failed: &[usize],
    why: &dyn Fn(usize) -> String,
) -> (Option<NullBuffer>, Vec<RowFault>) {
    let faults: Vec<RowFault> = (failed.iter().copied())
        .filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
        .map(|row| RowFault { row, kind: FaultKind::Error, message: why(row) })
        .collect();
    if faults.is_empty() {
        return (nulls, faults);
    }
    let mut valid = BooleanBufferBuilder::new(rows);
    match &nulls {
        Some(nulls) => valid.append_buffer(nulls.inner()),
        None => valid.append_n(rows, true),
    }
    faults.iter().for_each(|fault| valid.set_bit(fault.row, false));
    (Some(NullBuffer::new(valid.finish())), faults)
}

/// Builds a [`Computed`] row by row.
pub(crate) struct Output {
    pub values: ColumnBuilder,
    faults: Vec<RowFault>,
}

impl Output {
    pub fn new(to: DataType, rows: usize) -> Output {
        Output { values: ColumnBuilder::new(to, rows), faults: Vec::new() }
    }

    /// Adds a row that failed.
    #[cold]
    pub fn fail(&mut self, message: String) {
        self.faults.push(RowFault { row: self.values.len(), kind: FaultKind::Error, message });
        self.values.push_null();
    }

    /// Marks the last row as cut.
    #[cold]
    pub fn truncated(&mut self, message: String) {
        self.faults.push(RowFault { row: self.values.len() - 1, kind: FaultKind::Truncation, message });
    }

    pub fn finish(self) -> Computed {
        Computed { column: self.values.finish(), faults: self.faults }
    }
}

/// Text for a message: in quotes, on one line, and short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
