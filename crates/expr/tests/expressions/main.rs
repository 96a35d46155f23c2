//! The expression language, through its public interface.

mod cases;
mod interface;
mod limits;
mod properties;
mod vectors;

use std::cell::Cell;

use chrono::{DateTime, FixedOffset};
use piton_expr::{
    Column, ColumnName, Computed, DataType, Expr, ExprError, FaultKind, Locale, Scope, Value, VariableName,
};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Variables and columns that are called a, b, c and d, and a clock that stands still.
struct Inputs {
    values: Vec<Value>,
    locale: Locale,
    reads: Cell<usize>,
}

impl Inputs {
    fn new(values: &[Value]) -> Inputs {
        Inputs { values: values.to_vec(), locale: Locale::EN_US, reads: Cell::new(0) }
    }

    fn slot(&self, name: &str) -> Result<usize, String> {
        let found = NAMES[..self.values.len()].iter().position(|known| *known == name);
        found.ok_or_else(|| format!("nothing is called {name}"))
    }
}

impl Scope for Inputs {
    fn variable(&self, name: &VariableName) -> Result<Value, String> {
        self.reads.set(self.reads.get() + 1);
        Ok(self.values[self.slot(&name.to_string())?].clone())
    }

    fn column(&self, name: &ColumnName) -> Result<(usize, DataType), String> {
        self.slot(&name.to_string()).map(|slot| (slot, self.values[slot].data_type))
    }

    fn now(&self) -> DateTime<FixedOffset> {
        self.reads.set(self.reads.get() + 1);
        DateTime::parse_from_rfc3339("2024-03-01T01:02:03.456789+02:00").unwrap()
    }

    fn locale(&self) -> Locale {
        self.locale
    }
}

fn evaluate(text: &str, values: &[Value]) -> Result<Value, ExprError> {
    Expr::parse(text)?.evaluate(&Inputs::new(values))
}

/// Evaluates over the rows. The columns are slices that start inside their arrays, as in a running flow.
fn over_rows(text: &str, rows: &[&[Value]]) -> Result<Computed, ExprError> {
    let nulls: Vec<Value> = rows[0].iter().map(|value| Value::null(value.data_type)).collect();
    let column = |(slot, null): (usize, &Value)| {
        let values: Vec<Value> = [null].into_iter().chain(rows.iter().map(|row| &row[slot])).cloned().collect();
        Some(Column::from_values(null.data_type, &values).slice(1, rows.len()))
    };
    let bound = Expr::parse(text)?.bind(&Inputs::new(rows[0]))?;
    let computed = bound.evaluate(&nulls.iter().enumerate().map(column).collect::<Vec<_>>(), rows.len());
    computed.column.array.to_data().validate_full().unwrap();
    assert_eq!((computed.column.data_type, computed.column.len()), (bound.data_type(), rows.len()), "{text}");
    assert_eq!(*computed.column.array.data_type(), bound.data_type().arrow_type(), "{text}");
    assert!(computed.faults.is_sorted_by(|a, b| a.row < b.row), "{text}");
    Ok(computed)
}

/// The value of a row, and its fault.
fn outcome(computed: &Computed, row: usize) -> (Value, Option<(FaultKind, &str)>) {
    let fault = computed.faults.binary_search_by_key(&row, |fault| fault.row).ok().map(|at| &computed.faults[at]);
    (computed.column.value(row), fault.map(|fault| (fault.kind, fault.message.as_str())))
}
