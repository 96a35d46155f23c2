//! Parameters. SQLite has no date type and no exact decimal, so these take the form of the column that they meet.

use piton_expr::{Column, DataType, Value};

use super::Sqlite;
use super::catalog::Table;
use super::stored::Stored;
use super::types::{Declared, is_wide_number};
use crate::database::exact::number_range;
use crate::database::{DbError, Dialect};
use crate::sql::lexer::{Class, Token};
use crate::sql::partners::{Partner, partners};
use crate::sql::{Bound, Statement, classify};

/// The column that a value meets.
#[derive(Clone, Copy)]
struct Met {
    declared: Declared,
    is_stored: bool,
}

/// Whether the value's form depends on the column that it meets.
pub fn adapts(value: &Value) -> bool {
    value.data_type.has_date() || has_fraction(value.data_type) || is_wide(value)
}

fn has_fraction(data_type: DataType) -> bool {
    data_type.is_float() || data_type.is_exact() && data_type.scale() > 0
}

fn is_wide(value: &Value) -> bool {
    !value.data_type.is_float()
        && !value.data_type.is_binary()
        && value.to_exact_text().is_some_and(|text| is_wide_number(&text))
}

/// Gives each parameter of one statement its form.
pub struct Binder {
    met: Vec<Option<Met>>,
    writes: bool,
}

impl Binder {
    pub fn cell(&self, index: usize, value: &Value) -> Result<Stored, DbError> {
        cell(value, self.met[index], self.writes)
            .map_err(|cause| DbError::about_data(format!("parameter {}: {cause}", index + 1)))
    }

    /// What [`Self::cell`] gives for each value, unless some need a form of their own or do not fit.
    pub fn column(&self, index: usize, column: &Column) -> Option<Stored> {
        let may_be_wide = match column.data_type {
            text if text.is_text() => column.texts().iter().flatten().any(is_wide_number),
            other => number_range(other).is_some() && Stored::of_numbers(column).is_none(),
        };
        let (form, _) = form(column.data_type, false, self.met[index], self.writes);
        if may_be_wide { None } else { store(form, column).ok() }
    }
}

impl Sqlite {
    pub(super) fn parameter_cells(&self, (statement, params): &Bound, writes: bool) -> Result<Vec<Stored>, DbError> {
        let binder = self.binder(statement, writes, params.iter().any(adapts))?;
        params.iter().enumerate().map(|(index, value)| binder.cell(index, value)).collect()
    }

    /// Looks for the parameters' columns if any `may_adapt`. It also refuses a quoted number that its column would round.
    pub(super) fn binder(&self, statement: &Statement, writes: bool, may_adapt: bool) -> Result<Binder, DbError> {
        let tokens = &statement.tokens[..];
        let places = |class| (0..tokens.len()).filter(move |&at| tokens[at].class == class);
        let wide_strings: Vec<_> =
            places(Class::String).filter(|&at| writes && is_wide_number(tokens[at].text.trim_matches('\''))).collect();
        let (mut found, mut written, mut read) = Default::default();
        if !wide_strings.is_empty() || may_adapt {
            let effect = classify(statement.text(), Dialect::Sqlite);
            let find =
                |names: &[String]| -> Vec<_> { names.iter().filter_map(|name| self.find_table(name).ok()).collect() };
            (found, written, read) = (partners(tokens), find(&effect.writes), find(&effect.reads));
        }
        let met = |at: usize| meet(*found.get(&at)?, &written, &read);
        for at in wide_strings {
            cell(&Value::text(tokens[at].unquoted()), met(at), writes).map_err(DbError::rejected)?;
        }
        Ok(Binder { met: places(Class::Marker).map(met).collect(), writes })
    }
}

/// None if no table has the column, or if those that have one of its name disagree on its type.
fn meet(partner: Partner, written: &[Table], read: &[Table]) -> Option<Met> {
    let named = |name: Token, others: &[Table]| {
        let name = name.unquoted();
        let columns = written.iter().chain(others).flat_map(|table| &table.columns);
        let mut alike = columns.filter(|target| target.column.name.eq_ignore_ascii_case(&name));
        let first = alike.next()?.declared;
        alike.all(|other| other.declared.data_type == first.data_type).then_some(first)
    };
    let declared = match partner {
        Partner::ComparedWith(name) => named(name, read)?,
        Partner::StoredIn(name) => named(name, &[])?,
        Partner::StoredAt(index) => {
            written.first()?.columns.iter().filter(|target| !target.column.generated).nth(index)?.declared
        }
    };
    Some(Met { declared, is_stored: !matches!(partner, Partner::ComparedWith(_)) })
}

fn cell(value: &Value, met: Option<Met>, writes: bool) -> Result<Stored, String> {
    let column = Column::repeat(value, 1);
    let (form, may_stay) = form(value.data_type, is_wide(value), met, writes);
    store(form, &column).or_else(|cause| if may_stay { store(Declared::default(), &column) } else { Err(cause) })
}

fn store(form: Declared, column: &Column) -> Result<Stored, String> {
    let (stored, faults) = form.store(column);
    faults.into_iter().next().map_or(Ok(stored), |fault| Err(fault.message))
}

/// The form that a value takes, and whether it may stay as it is when it does not fit that.
fn form(data_type: DataType, is_wide: bool, met: Option<Met>, writes: bool) -> (Declared, bool) {
    let form = match met {
        Some(Met { declared, is_stored })
            if data_type.has_date() && declared.data_type.is_some_and(DataType::has_date) =>
        {
            return (declared, !is_stored || declared.data_type != Some(DataType::DbDate));
        }
        // SQLite would spell the nearest float.
        Some(Met { declared, .. }) if has_fraction(data_type) && declared.data_type == Some(DataType::STRING) => {
            Declared::parse("text")
        }
        Some(Met { declared, is_stored: true }) if is_wide && declared.has_numeric_affinity => {
            Declared::parse("numeric")
        }
        // A wide decimal travels as text, which a numeric column would round if the statement stored it.
        None if writes && !data_type.is_text() => Declared::parse("numeric"),
        _ => Declared::default(),
    };
    (form, false)
}
