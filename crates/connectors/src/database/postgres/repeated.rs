//! A statement for many rows, which are sent without waiting for each answer.

use std::collections::HashMap;
use std::ops::Range;

use piton_expr::{DataType, Value};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::params::Prepared;
use super::results::{Heading, push_row, to_column};
use super::wire::Wire;
use crate::database::cells::Grid;
use crate::database::{Answers, DbError, Repeated};
use crate::sql::Statement;

/// Bounds the messages that wait to be sent, and the answers that wait to be read.
const ROWS_IN_FLIGHT: usize = 1024;

/// The statements that were repeated since any other ran, by their text and their values' types. A statement has a
/// form for each way in which values fit the types that the server infers.
#[derive(Default)]
pub struct Remembered(HashMap<(String, Vec<DataType>), Vec<Prepared>>);

pub fn repeat(
    wire: &mut Wire,
    remembered: &mut Remembered,
    statement: &Statement,
    job: &Repeated,
) -> Result<Answers, DbError> {
    let types = job.params.iter().map(|column| column.data_type).collect();
    let forms = remembered.0.entry((job.sql.to_owned(), types)).or_default();
    let mut run = Run { job, grid: Grid::new(job.types.len()), found: Vec::new(), heading: Heading::new() };
    let (mut waiting, mut parsed) = (job.first..job.first, None);
    for row in job.rows() {
        let values = job.values(row);
        let known = find(forms, &values);
        if known.is_none() || waiting.len() == ROWS_IN_FLIGHT {
            run.collect(wire, std::mem::replace(&mut waiting, row..row))?;
            parsed = None;
        }
        let (form, spelled) = match known {
            Some(known) => known,
            None => {
                let prepared = Prepared::new(wire, statement, &values).map_err(|error| error.at_row(row))?;
                job.check_width(prepared.heading.len())?;
                let spelled = prepared.values.clone();
                forms.retain(|form| form.fits != prepared.fits);
                forms.push(prepared);
                (forms.len() - 1, spelled)
            }
        };
        if parsed.replace(form) != Some(form) {
            run.heading.clone_from(&forms[form].heading);
            forms[form].put_parse(wire)?;
        }
        Prepared::put_bind(wire, &spelled)?;
        wire.put(|output| frontend::execute("", if job.types.is_empty() { 0 } else { 2 }, output))?;
        waiting.end = row + 1;
    }
    run.collect(wire, waiting)?;
    let columns = run.grid.columns.iter().zip(&run.heading).zip(job.types);
    let columns = columns.map(|((cells, (_, from)), &to)| to_column(cells, *from, to)).collect();
    Ok(Answers { columns, found: run.found })
}

/// The form that these values take, and their spellings in it.
fn find(forms: &[Prepared], values: &[Value]) -> Option<(usize, Vec<Option<Vec<u8>>>)> {
    forms.iter().enumerate().find_map(|(index, form)| Some((index, form.respell(values)?)))
}

struct Run<'a> {
    job: &'a Repeated<'a>,
    heading: Heading,
    grid: Grid,
    found: Vec<u8>,
}

impl Run<'_> {
    /// Sends the rows that wait, and reads their answers.
    fn collect(&mut self, wire: &mut Wire, rows: Range<usize>) -> Result<(), DbError> {
        if rows.is_empty() {
            return Ok(());
        }
        frontend::sync(&mut wire.output);
        let mut count = 0;
        let outcome = wire.exchange(|_, message| {
            match message {
                Message::DataRow(row) if count == 0 => {
                    count = 1;
                    push_row(&mut self.grid, &self.heading, &row)?;
                }
                Message::DataRow(_) => count = 2,
                Message::CommandComplete(_) | Message::PortalSuspended => self.found.push(std::mem::take(&mut count)),
                _ => {}
            }
            Ok(())
        });
        outcome.map_err(|error| error.at_row((self.job.first + self.found.len()).min(rows.end - 1)))?;
        if wire.is_interrupted() { Err(DbError::cancelled()) } else { Ok(()) }
    }
}
