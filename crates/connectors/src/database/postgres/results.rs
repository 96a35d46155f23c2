//! Running the user's statements, and reading their results.

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use fallible_iterator::FallibleIterator;
use piton_expr::{Batch, Computed, DataType, Field};
use postgres_protocol::message::backend::{DataRowBody, Message, RowDescriptionBody};

use super::params::Prepared;
use super::types::{self, Type};
use super::wire::{Status, Wire};
use crate::database::cells::{Cell, Cells, Grid, Survey};
use crate::database::convert::convert;
use crate::database::{DbError, DbErrorKind, EachBatch, Rows};
use crate::sql::{Bound, Dialect, Kind, classify};

/// A result's columns.
pub type Heading = Vec<(String, Type)>;

pub fn read_heading(body: &RowDescriptionBody) -> io::Result<Heading> {
    body.fields()
        .map(|field| Ok((field.name().to_owned(), Type { oid: field.type_oid(), modifier: field.type_modifier() })))
        .collect()
}

pub fn push_row(grid: &mut Grid, heading: &Heading, row: &DataRowBody) -> Result<(), DbError> {
    push_fields(grid, heading, row.buffer(), 0)
}

/// `fields` has each value after its length, which is negative for a null, and then `spare` bytes of something else.
#[inline]
fn push_fields(grid: &mut Grid, heading: &Heading, mut fields: &[u8], spare: usize) -> Result<(), DbError> {
    let narrow = || DbError::other("a row is narrower than its result");
    for (cells, (_, column_type)) in grid.columns.iter_mut().zip(heading) {
        let (length, rest) = fields.split_first_chunk().ok_or_else(narrow)?;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let text;
        (text, fields) = rest.split_at_checked(length.unwrap_or(0)).ok_or_else(narrow)?;
        match (length.and(Some(text)), column_type.oid) {
            (None, _) => cells.push(Cell::Null),
            (Some(text), types::BOOL) => cells.push(Cell::Text(if text == b"t" { b"true" } else { b"false" })),
            (Some(text), types::BYTEA) => {
                cells.push(Cell::Blob(&from_hex(text).ok_or_else(|| DbError::other("bytea_output is not hex"))?))
            }
            (Some(text), _) => cells.push_start_of(rest, text.len()),
        }
    }
    if fields.len() < spare { Err(narrow()) } else { Ok(()) }
}

fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    text.strip_prefix(b"\\x")?
        .chunks_exact(2)
        .map(|pair| Some((digit(pair[0])? << 4 | digit(pair[1])?) as u8))
        .collect()
}

fn survey_for(column_type: Type) -> Survey {
    if column_type.oid == types::NUMERIC { Survey::of_decimals() } else { Survey::default() }
}

/// Sends the output and reads every answer, keeping what is wanted of the first result set.
pub fn first_result(wire: &mut Wire, want: Rows) -> Result<Option<Batch>, DbError> {
    let mut result: Option<(Heading, Grid)> = None;
    let mut collecting = want != Rows::None;
    wire.exchange(|wire, message| {
        match (message, &mut result) {
            (Message::RowDescription(body), None) if collecting => {
                let heading = read_heading(&body).map_err(|error| wire.lose(error))?;
                result = Some((heading.clone(), Grid::new(heading.len())));
            }
            (Message::DataRow(row), Some((heading, grid))) if collecting => {
                push_row(grid, heading, &row)?;
                collecting = want == Rows::All;
            }
            (Message::CommandComplete(_), Some(_)) => collecting = false,
            _ => {}
        }
        Ok(())
    })?;
    let Some((heading, grid)) = result else { return Ok(None) };
    let mut batch = Batch { rows: grid.rows(), ..Batch::default() };
    for (cells, (name, column_type)) in grid.columns.iter().zip(heading) {
        let column = cells.to_fitting_column(column_type.read_as(), survey_for(column_type));
        batch.columns.push(column.map_err(|cause| DbError::other(format!("column `{name}`: {cause}")))?);
        batch.names.push(name);
    }
    Ok(Some(batch))
}

/// Runs statements one at a time, and as one transaction unless they see to that themselves, just as the server
/// does with a batch that has no parameters.
pub fn run_all(wire: &mut Wire, statements: &[Bound], mut want: Rows) -> Result<Option<Batch>, DbError> {
    let is_opaque =
        |(statement, _): &Bound| matches!(classify(statement.text(), Dialect::Postgres).kind, Kind::Opaque(_));
    let wraps = statements.len() > 1 && wire.status == Status::Idle && !statements.iter().any(is_opaque);
    if wraps {
        wire.run("BEGIN")?;
    }
    let mut first = None;
    let outcome = statements.iter().try_for_each(|(statement, params)| {
        if wire.is_interrupted() {
            return Err(DbError::cancelled());
        }
        if params.is_empty() {
            wire.put_query(statement.text())?
        } else {
            Prepared::new(wire, statement, params)?.put(wire)?
        }
        if let Some(result) = first_result(wire, want)? {
            (first, want) = (Some(result), Rows::None);
        }
        Ok(())
    });
    let ended = match &outcome {
        Ok(()) if wraps => wire.run("COMMIT"),
        Err(_) if wraps => wire.start_call().and_then(|()| wire.run("ROLLBACK")),
        _ => Ok(()),
    };
    outcome.and(ended).map(|()| first)
}

pub struct Query {
    prepared: Prepared,
    only_reads: bool,
}

impl Query {
    pub fn new(wire: &mut Wire, (statement, params): &Bound) -> Result<Self, DbError> {
        let prepared = Some(Prepared::new(wire, statement, params)?).filter(|prepared| !prepared.heading.is_empty());
        let only_reads = classify(statement.text(), Dialect::Postgres).kind == Kind::Read;
        Ok(Self { prepared: prepared.ok_or_else(DbError::no_result)?, only_reads })
    }

    pub fn fields(&self, wire: &mut Wire, types: &[Option<DataType>]) -> Result<Vec<Field>, DbError> {
        let heading = &self.prepared.heading;
        let known = |index: usize| types.get(index).copied().flatten().or(heading[index].1.read_as());
        let mut surveys: Vec<_> = (0..heading.len())
            .map(|index| (known(index).is_none() && self.only_reads).then(Survey::of_decimals))
            .collect();
        if surveys.iter().any(Option::is_some) {
            self.scan(wire, |grid| {
                for (survey, cells) in surveys.iter_mut().zip(&grid.columns) {
                    survey.iter_mut().for_each(|survey| cells.iter().for_each(|cell| survey.see(cell)));
                }
                ControlFlow::Continue(())
            })?;
        }
        let field = |(index, survey): (usize, Option<Survey>)| Field {
            name: heading[index].0.clone(),
            data_type: known(index).unwrap_or(survey.unwrap_or_default().data_type()),
        };
        Ok(surveys.into_iter().enumerate().map(field).collect())
    }

    pub fn stream(&self, wire: &mut Wire, types: &[Option<DataType>], each: &mut EachBatch) -> Result<(), DbError> {
        let fields = self.fields(wire, types)?;
        self.scan(wire, |grid| {
            let sources = grid.columns.iter().zip(&self.prepared.heading);
            let columns =
                sources.zip(&fields).map(|((cells, (_, from)), field)| to_column(cells, *from, field.data_type));
            each(columns.collect(), grid.rows())
        })
    }

    fn scan(&self, wire: &mut Wire, mut each: impl FnMut(&Grid) -> ControlFlow<()>) -> Result<(), DbError> {
        let heading = &self.prepared.heading;
        let mut grid = Grid::new(heading.len());
        let mut stopped = false;
        self.prepared.put(wire)?;
        let scanned = wire.exchange(|wire, message| {
            match message {
                Message::RowDescription(body) if read_heading(&body).ok().as_ref() != Some(heading) => {
                    return Err(DbError::other("another session changed the query's columns as it started"));
                }
                Message::DataRow(row) if !stopped => {
                    let mut take = |fields: &[u8], spare| {
                        push_fields(&mut grid, heading, fields, spare)?;
                        if grid.is_full() {
                            stopped = each(&grid).is_break();
                            grid.clear();
                        }
                        Ok(!stopped)
                    };
                    if take(row.buffer(), 0)? {
                        // The count of the fields comes before them.
                        wire.rows_in_place(|body, spare| take(body.get(2..).unwrap_or_default(), spare))?;
                    }
                    // Cancelling would fail an open transaction, so there the rest is read and dropped.
                    if stopped && self.only_reads && wire.status == Status::Idle {
                        wire.interrupted.store(true, Ordering::SeqCst);
                    }
                }
                _ => {}
            }
            Ok(())
        });
        match scanned {
            Err(error) if stopped && error.kind == DbErrorKind::Cancelled && wire.status == Status::Idle => Ok(()),
            Ok(()) if grid.rows() > 0 => {
                let _ = each(&grid);
                Ok(())
            }
            scanned => scanned,
        }
    }
}

/// Goes by way of the column's own type where its text is not what `to` would read.
pub fn to_column(cells: &Cells, from: Type, to: DataType) -> Computed {
    if from.oid == types::BOOL { convert(&cells.to_column(DataType::Bool).column, to) } else { cells.to_column(to) }
}
