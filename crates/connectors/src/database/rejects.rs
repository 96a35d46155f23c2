//! Working around the rows that a database rejects.

use std::ops::Range;

use arrow_array::UInt32Array;
use piton_expr::{Column, RowFault};

use super::convert::fault;
use super::{Database, DbError, Loader, Repeated, Savepoint};

const SAVEPOINT: &str = "piton_rows";

pub fn load_each<D: Database + ?Sized>(
    db: &mut D,
    loader: &dyn Loader,
    columns: &[Column],
    rows: usize,
) -> Result<Vec<RowFault>, DbError> {
    fitting_rows(loader.faults(columns, rows), columns, rows, |columns, rows| {
        around_rejects(db, rows, |db, rows| {
            let columns: Vec<_> = columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
            let encoded = loader.encode(&columns, rows.len()).map_err(|(_, fault)| DbError::other(fault.message))?;
            db.load(loader, encoded).and_then(|()| db.flush())
        })
    })
}

/// Runs a command for the rows that the database accepts, inside the open transaction, and names each of the others.
pub fn execute_around_rejects(db: &mut dyn Database, job: &Repeated) -> Result<Vec<RowFault>, DbError> {
    let faults = around_rejects(db, job.rows().len(), |db, rows| {
        let first = job.first + rows.start;
        let outcome = db.execute_each(&job.only(first..job.first + rows.end));
        outcome.map(drop).map_err(|error| DbError { row: error.row.map(|row| row - first), ..error })
    })?;
    Ok(faults.into_iter().map(|each| RowFault { row: job.first + each.row, ..each }).collect())
}

/// Gives `store` the rows other than the `misfits`. Returns those and the rows that it rejects, in order.
pub fn fitting_rows(
    misfits: Vec<(usize, RowFault)>,
    columns: &[Column],
    rows: usize,
    store: impl FnOnce(&[Column], usize) -> Result<Vec<RowFault>, DbError>,
) -> Result<Vec<RowFault>, DbError> {
    let mut faults: Vec<_> = misfits.into_iter().map(|(_, fault)| fault).collect();
    let fits = |row: &u32| faults.binary_search_by_key(&(*row as usize), |fault| fault.row).is_err();
    let fitting = UInt32Array::from_iter_values((0..rows as u32).filter(fits));
    let columns: Vec<_> =
        columns.iter().map(|column| if faults.is_empty() { column.clone() } else { column.take(&fitting) }).collect();
    let rejected = store(&columns, fitting.len())?;
    faults.extend(rejected.into_iter().map(|each| RowFault { row: fitting.value(each.row) as usize, ..each }));
    faults.sort_by_key(|fault| fault.row);
    Ok(faults)
}

/// Tries a window of rows at a time under a savepoint. The window shrinks to find a bad row and grows after good
/// ones, so the work stays in proportion to the rows however many are bad. An error counts rows from its window's start.
pub fn around_rejects<D: Database + ?Sized>(
    db: &mut D,
    rows: usize,
    mut work: impl FnMut(&mut D, Range<usize>) -> Result<(), DbError>,
) -> Result<Vec<RowFault>, DbError> {
    db.flush()?;
    if !db.in_transaction() {
        return Err(DbError::no_transaction());
    }
    let (mut faults, mut start, mut window) = (Vec::new(), 0, rows);
    // The error for the row after the window, which stands if the database takes all the rows before it.
    let mut blamed = None;
    while start < rows {
        let length = window.min(rows - start);
        match (attempt(db, |db| work(db, start..start + length))?, blamed.take()) {
            (None, None) => (start, window) = (start + length, length * 2),
            (None, Some(message)) => {
                faults.push(fault(start + length, message));
                (start, window) = (start + length + 1, length * 2 + 2);
            }
            (Some(error), _) if length == 1 || error.row == Some(0) => {
                faults.push(fault(start, error.message));
                (start, window) = (start + 1, length.div_ceil(2));
            }
            (Some(DbError { row: Some(row), message, .. }), _) if row < length => {
                (window, blamed) = (row, Some(message))
            }
            (Some(_), _) => window = length / 2,
        }
    }
    Ok(faults)
}

/// Does all of the work, or none of it and says why.
fn attempt<D: Database + ?Sized>(
    db: &mut D,
    work: impl FnOnce(&mut D) -> Result<(), DbError>,
) -> Result<Option<DbError>, DbError> {
    db.savepoint(Savepoint::Set, SAVEPOINT)?;
    let Err(error) = work(db) else {
        return db.savepoint(Savepoint::Release, SAVEPOINT).map(|()| None);
    };
    // A conflict clause or trigger can end the whole transaction, and the savepoint with it.
    if error.is_about_data && db.savepoint(Savepoint::RollBack, SAVEPOINT).is_ok() {
        db.flush()?;
        return Ok(Some(error));
    }
    Err(DbError { piece: None, row: None, ..error })
}
