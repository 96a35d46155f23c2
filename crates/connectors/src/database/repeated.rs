//! One statement, run once for each of many rows.

use std::ops::Range;

use piton_expr::{Column, Computed, DataType, RowFault, Value};

use super::convert::{convert, fault};
use super::{Database, DbError, Rows};

#[derive(Clone, Copy)]
pub struct Repeated<'a> {
    pub sql: &'a str,
    /// One for each `?`.
    pub params: &'a [Column],
    /// The rows of `params` to run it for, in order.
    pub first: usize,
    pub end: usize,
    /// The types to read a query's columns as. A command has none.
    pub types: &'a [DataType],
}

/// The first result row of each run that had one.
#[derive(Default)]
pub struct Answers {
    pub columns: Vec<Computed>,
    /// For each run, how many rows it found, counting no further than two.
    pub found: Vec<u8>,
}

impl Repeated<'_> {
    pub fn rows(&self) -> Range<usize> {
        self.first..self.end
    }

    pub fn only(&self, rows: Range<usize>) -> Self {
        Self { first: rows.start, end: rows.end, ..*self }
    }

    pub fn values(&self, row: usize) -> Vec<Value> {
        self.params.iter().map(|column| column.value(row)).collect()
    }

    pub(super) fn check_width(&self, width: usize) -> Result<(), DbError> {
        match self.types.len() {
            wanted if wanted == 0 || wanted == width => Ok(()),
            wanted => Err(DbError::other(format!("the query gives {width} columns, and {wanted} were expected"))),
        }
    }
}

/// What every database can do.
pub fn one_by_one<D: Database + ?Sized>(db: &mut D, job: &Repeated) -> Result<Answers, DbError> {
    let want = if job.types.is_empty() { Rows::None } else { Rows::All };
    let mut found = Vec::new();
    let mut kept: Vec<(Vec<Value>, Vec<RowFault>)> = vec![Default::default(); job.types.len()];
    for row in job.rows() {
        let result = db.execute(job.sql, &job.values(row), want).map_err(|error| error.at_row(row))?;
        let result = result.filter(|batch| batch.rows > 0);
        found.push(result.as_ref().map_or(0, |batch| batch.rows.min(2) as u8));
        let Some(batch) = result else { continue };
        job.check_width(batch.columns.len())?;
        for ((column, &to), (values, faults)) in batch.columns.iter().zip(job.types).zip(&mut kept) {
            let converted = convert(&column.slice(0, 1), to);
            faults.extend(converted.faults.into_iter().map(|each| fault(values.len(), each.message)));
            values.push(converted.column.value(0));
        }
    }
    let column =
        |((values, faults), &to): ((Vec<Value>, _), _)| Computed { column: Column::from_values(to, &values), faults };
    Ok(Answers { columns: kept.into_iter().zip(job.types).map(column).collect(), found })
}
