//! Parameters. SQLite has no date type and no exact decimal, so these take the form of the column that they meet.

use piton_expr::{Column, DataType, Value};

use super::Sqlite;
use super::catalog::Table;
use super::types::{Declared, is_wide_number};
use crate::database::cells::Cells;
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
    value.data_type.has_date() || has_fraction(value) || is_wide(value)
}

fn has_fraction(value: &Value) -> bool {
    value.data_type.is_float() || value.data_type.is_exact() && value.data_type.scale() > 0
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
    pub fn cell(&self, index: usize, value: &Value) -> Result<Cells, DbError> {
        cell(value, self.met[index], self.writes)
            .map_err(|cause| DbError::about_data(format!("parameter {}: {cause}", index + 1)))
    }
}

impl Sqlite {
    pub(super) fn parameter_cells(&self, (statement, params): &Bound, writes: bool) -> Result<Vec<Cells>, DbError> {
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

fn cell(value: &Value, met: Option<Met>, writes: bool) -> Result<Cells, String> {
    let store = |declared: Declared| {
        let (cells, faults) = declared.store(&Column::repeat(value, 1));
        faults.into_iter().next().map_or(Ok(cells), |fault| Err(fault.message))
    };
    let (as_it_is, as_number) = (Declared::default(), Declared::parse("numeric"));
    match met {
        Some(Met { declared, is_stored })
            if value.data_type.has_date() && declared.data_type.is_some_and(DataType::has_date) =>
        {
            let must_fit = is_stored && declared.data_type == Some(DataType::DbDate);
            store(declared).or_else(|cause| if must_fit { Err(cause) } else { store(as_it_is) })
        }
        // SQLite would spell the nearest float.
        Some(Met { declared, .. }) if has_fraction(value) && declared.data_type == Some(DataType::STRING) => {
            store(Declared::parse("text"))
        }
        Some(Met { declared, is_stored: true }) if is_wide(value) => {
            store(if declared.has_numeric_affinity { as_number } else { as_it_is })
        }
        // A wide decimal travels as text, which a numeric column would round if the statement stored it.
        None if writes && !value.data_type.is_text() => store(as_number),
        _ => store(as_it_is),
    }
}
