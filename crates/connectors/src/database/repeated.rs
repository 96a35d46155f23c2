//! One statement, run once for each of many rows.

use std::ops::Range;

use piton_expr::{Batch, Column, Computed, DataType, RowFault, Value};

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
    let mut gathered = Gathered::new(job);
    gathered.ask_singly(db, job)?;
    Ok(gathered.finish(job))
}

/// The answers so far.
pub struct Gathered {
    found: Vec<u8>,
    kept: Vec<(Vec<Value>, Vec<RowFault>)>,
}

impl Gathered {
    pub fn new(job: &Repeated) -> Self {
        Self { found: Vec::new(), kept: vec![Default::default(); job.types.len()] }
    }

    pub fn ask_singly<D: Database + ?Sized>(&mut self, db: &mut D, job: &Repeated) -> Result<(), DbError> {
        let want = if job.types.is_empty() { Rows::None } else { Rows::All };
        job.rows().try_for_each(|row| {
            self.add(job, db.execute(job.sql, &job.values(row), want).map_err(|error| error.at_row(row))?)
        })
    }

    /// Takes the next run's result.
    pub fn add(&mut self, job: &Repeated, result: Option<Batch>) -> Result<(), DbError> {
        let result = result.filter(|batch| batch.rows > 0);
        self.found.push(result.as_ref().map_or(0, |batch| batch.rows.min(2) as u8));
        let Some(batch) = result else { return Ok(()) };
        job.check_width(batch.columns.len())?;
        for ((column, &to), (values, faults)) in batch.columns.iter().zip(job.types).zip(&mut self.kept) {
            let converted = convert(&column.slice(0, 1), to);
            faults.extend(converted.faults.into_iter().map(|each| fault(values.len(), each.message)));
            values.push(converted.column.value(0));
        }
        Ok(())
    }

    pub fn finish(self, job: &Repeated) -> Answers {
        let column = |((values, faults), &to): ((Vec<Value>, _), _)| Computed {
            column: Column::from_values(to, &values),
            faults,
        };
        Answers { columns: self.kept.into_iter().zip(job.types).map(column).collect(), found: self.found }
    }
}
