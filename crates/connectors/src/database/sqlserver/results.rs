//! Result sets, as columns.

use std::ops::ControlFlow;

use piton_expr::{Batch, Computed, DataType, Datum, Field, Value};
use tiberius::{Column, ColumnType, QueryItem, Row};

use super::link::{Data, Link};
use super::values::{from_data, from_money};
use crate::database::convert::{convert, row_by_row};
use crate::database::{DbError, EachBatch, Rows};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

/// Rows of one result, as they arrive.
pub struct Grid {
    heading: Vec<Column>,
    columns: Vec<Vec<Option<Value>>>,
    rows: usize,
    bytes: usize,
}

impl Grid {
    fn new(heading: &[Column]) -> Self {
        Self { heading: heading.to_vec(), columns: vec![Vec::new(); heading.len()], rows: 0, bytes: 0 }
    }

    fn push(&mut self, row: Row) {
        for (column, data) in self.columns.iter_mut().zip(row) {
            let value = from_data(data);
            self.bytes += size_of::<Option<Value>>();
            self.bytes += match value.as_ref().map(|value| &value.datum) {
                Some(Datum::Text(text)) => text.len(),
                Some(Datum::Bytes(bytes)) => bytes.len(),
                _ => 0,
            };
            column.push(value);
        }
        self.rows += 1;
    }

    /// Takes the rows out, each column in the type that it was sent in.
    fn take(&mut self) -> (Vec<Computed>, usize) {
        let columns = self.columns.iter_mut().zip(&self.heading);
        let columns = columns.map(|(values, column)| to_column(std::mem::take(values), column.column_type())).collect();
        self.bytes = 0;
        (columns, std::mem::take(&mut self.rows))
    }

    pub fn into_batch(mut self) -> Result<Batch, DbError> {
        let (columns, rows) = self.take();
        let mut batch = Batch { rows, ..Batch::default() };
        for (Computed { column, faults }, heading) in columns.into_iter().zip(&self.heading) {
            if let Some(fault) = faults.first() {
                return Err(DbError::other(format!("column `{}`: {}", heading.name(), fault.message)));
            }
            batch.names.push(heading.name().to_owned());
            batch.columns.push(column);
        }
        Ok(batch)
    }
}

/// The driver tells no length, precision or scale of a column, only those of its values.
fn type_of(column_type: ColumnType, values: &[Option<Value>]) -> DataType {
    use ColumnType as C;
    let first = values.iter().flatten().next().map(|value| value.data_type);
    match column_type {
        C::Money | C::Money4 => DataType::Cy,
        C::SSVariant if values.iter().flatten().any(|value| Some(value.data_type) != first) => DataType::STRING,
        _ if let Some(first) = first => first,
        C::Bit | C::Bitn => DataType::Bool,
        C::Int1 => DataType::Ui1,
        C::Int2 => DataType::I2,
        C::Int4 | C::Null => DataType::I4,
        C::Int8 | C::Intn => DataType::I8,
        C::Float4 => DataType::R4,
        C::Float8 | C::Floatn => DataType::R8,
        C::Decimaln | C::Numericn => DataType::Numeric { precision: 38, scale: 0 },
        C::Datetime | C::Datetime4 | C::Datetimen => DataType::DbTimestamp,
        C::Daten => DataType::DbDate,
        C::Timen => DataType::DbTime2 { scale: 7 },
        C::Datetime2 => DataType::DbTimestamp2 { scale: 7 },
        C::DatetimeOffsetn => DataType::DbTimestampOffset { scale: 7 },
        C::Guid => DataType::Guid,
        C::BigVarBin | C::BigBinary | C::Image | C::Udt => DataType::Image,
        C::BigVarChar | C::BigChar | C::NVarchar | C::NChar | C::Text | C::NText | C::Xml | C::SSVariant => {
            DataType::STRING
        }
    }
}

fn to_column(mut values: Vec<Option<Value>>, column_type: ColumnType) -> Computed {
    let to = type_of(column_type, &values);
    row_by_row(values.len(), to, |row| match values[row].take() {
        None => Ok(Datum::Null),
        Some(Value { datum: Datum::Float(amount), .. }) if to == DataType::Cy => from_money(amount),
        Some(value) if value.data_type == to => Ok(value.datum),
        Some(value) if to.is_text() => Ok(value.to_exact_text().map_or(Datum::Null, Datum::Text)),
        Some(value) => Err(format!("{value} is not a value of type {to}")),
    })
}

fn converted(Computed { column, mut faults }: Computed, to: Option<DataType>) -> Computed {
    let converted = convert(&column, to.unwrap_or(column.data_type));
    faults.extend(converted.faults);
    faults.sort_by_key(|fault| fault.row);
    Computed { column: converted.column, faults }
}

/// What is kept of a batch's results.
#[derive(Default)]
pub struct Results {
    /// As much as is wanted.
    pub first: Option<Grid>,
    /// Its first row.
    pub last: Option<Grid>,
    pub count: usize,
}

impl Link {
    pub fn results(&mut self, sql: &str, params: &[Data], want: Rows) -> Result<Results, DbError> {
        let mut results = Results::default();
        self.query(sql, params, &mut |item| {
            match item {
                QueryItem::Metadata(heading) => {
                    results.count += 1;
                    let is_wanted = results.count == 1 && want != Rows::None;
                    *(if is_wanted { &mut results.first } else { &mut results.last }) =
                        Some(Grid::new(heading.columns()));
                }
                QueryItem::Row(row) => match (&mut results.first, &mut results.last) {
                    (_, Some(grid)) | (Some(grid), None) if grid.rows == 0 => grid.push(row),
                    (Some(grid), None) if want == Rows::All => grid.push(row),
                    _ => {}
                },
            }
            ControlFlow::Continue(())
        })?;
        Ok(results)
    }

    /// Adds the first two rows of each result, even if an error follows.
    pub fn first_rows_of_each(&mut self, sql: &str, params: &[Data], results: &mut Vec<Grid>) -> Result<(), DbError> {
        self.query(sql, params, &mut |item| {
            match (item, results.last_mut()) {
                (QueryItem::Metadata(heading), _) => results.push(Grid::new(heading.columns())),
                (QueryItem::Row(row), Some(grid)) if grid.rows < 2 => grid.push(row),
                _ => {}
            }
            ControlFlow::Continue(())
        })
    }

    pub fn batch(&mut self, sql: &str, params: &[Data]) -> Result<Batch, DbError> {
        Ok(self.results(sql, params, Rows::All)?.first.map(Grid::into_batch).transpose()?.unwrap_or_default())
    }

    pub fn rows(&mut self, sql: &str, params: &[Data]) -> Result<Vec<Vec<Value>>, DbError> {
        let batch = self.batch(sql, params)?;
        Ok(batch.to_rows())
    }

    pub fn number(&mut self, sql: &str, params: &[Data]) -> Result<Option<i64>, DbError> {
        Ok(self.rows(sql, params)?.first().and_then(|row| row[0].as_i64()))
    }

    /// Streams the first result. Unless `may_cancel`, a read that is broken off runs to its end.
    pub fn stream(
        &mut self,
        sql: &str,
        params: &[Data],
        types: &[Option<DataType>],
        may_cancel: bool,
        each: &mut EachBatch,
    ) -> Result<Grid, DbError> {
        let mut pass_on = |grid: &mut Grid| {
            let (columns, rows) = grid.take();
            let types = types.iter().copied().chain(std::iter::repeat(None));
            each(columns.into_iter().zip(types).map(|(column, to)| converted(column, to)).collect(), rows)
        };
        let (mut grid, mut stopped) = (None, false);
        self.query(sql, params, &mut |item| {
            match (item, &mut grid) {
                (QueryItem::Metadata(heading), None) => grid = Some(Grid::new(heading.columns())),
                (QueryItem::Row(row), Some(grid)) if row.result_index() == 0 && !stopped => {
                    grid.push(row);
                    stopped = (grid.rows >= BATCH_ROWS || grid.bytes >= BATCH_BYTES) && pass_on(grid).is_break();
                }
                _ => {}
            }
            if stopped && may_cancel { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let mut grid = grid.ok_or_else(DbError::no_result)?;
        if grid.rows > 0 {
            let _ = pass_on(&mut grid);
        }
        Ok(grid)
    }

    /// Runs a query until each of its columns has shown its type.
    pub fn survey(&mut self, sql: &str, params: &[Data], may_cancel: bool) -> Result<Vec<Field>, DbError> {
        let mut seen: Vec<Option<DataType>> = Vec::new();
        let grid = self.stream(sql, params, &[], may_cancel, &mut |columns, rows| {
            seen.resize(columns.len(), None);
            for (seen, Computed { column, .. }) in seen.iter_mut().zip(columns) {
                let has_no_scale =
                    matches!(column.data_type, DataType::Numeric { .. }) && column.array.null_count() == rows;
                *seen = seen.or((!has_no_scale).then_some(column.data_type));
            }
            if seen.contains(&None) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        let field = |(index, column): (usize, &Column)| Field {
            name: column.name().to_owned(),
            data_type: match column.column_type() {
                ColumnType::SSVariant => DataType::STRING,
                other => seen.get(index).copied().flatten().unwrap_or(type_of(other, &[])),
            },
        };
        Ok(grid.heading.iter().enumerate().map(field).collect())
    }
}
