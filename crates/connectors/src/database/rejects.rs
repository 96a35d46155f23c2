//! Loading around the rows that a database rejects.

use std::ops::Range;

use arrow_array::UInt32Array;
use piton_expr::{Column, RowFault};

use super::convert::fault;
use super::{Database, DbError, Loader, Savepoint};

const SAVEPOINT: &str = "piton_rows";

/// Tries a window of rows at a time under a savepoint. The window shrinks to find a bad row and grows after good
/// ones, so the work stays in proportion to the rows however many are bad.
pub fn load_each<D: Database + ?Sized>(
    db: &mut D,
    loader: &dyn Loader,
    columns: &[Column],
    rows: usize,
) -> Result<Vec<RowFault>, DbError> {
    db.flush()?;
    if !db.in_transaction() {
        return Err(DbError::no_transaction());
    }
    let mut faults: Vec<_> = loader.faults(columns, rows).into_iter().map(|(_, fault)| fault).collect();
    let fits = |row: &u32| faults.binary_search_by_key(&(*row as usize), |fault| fault.row).is_err();
    let fitting = UInt32Array::from_iter_values((0..rows as u32).filter(fits));
    let columns: Vec<_> =
        columns.iter().map(|column| if faults.is_empty() { column.clone() } else { column.take(&fitting) }).collect();
    let (mut start, mut window) = (0, fitting.len());
    while start < fitting.len() {
        let length = window.min(fitting.len() - start);
        match attempt(db, loader, &columns, start..start + length)? {
            None => (start, window) = (start + length, length * 2),
            Some(error) if length == 1 || error.row == Some(0) => {
                faults.push(fault(fitting.value(start) as usize, error.message));
                (start, window) = (start + 1, length.div_ceil(2));
            }
            Some(error) => window = error.row.filter(|&row| row < length).unwrap_or(length / 2),
        }
    }
    faults.sort_by_key(|fault| fault.row);
    Ok(faults)
}

/// Loads all of the rows, or none of them and says why.
fn attempt<D: Database + ?Sized>(
    db: &mut D,
    loader: &dyn Loader,
    columns: &[Column],
    rows: Range<usize>,
) -> Result<Option<DbError>, DbError> {
    let columns: Vec<_> = columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
    let encoded = loader.encode(&columns, rows.len()).map_err(|(_, fault)| DbError::other(fault.message))?;
    db.savepoint(Savepoint::Set, SAVEPOINT)?;
    let Err(error) = db.load(loader, encoded).and_then(|()| db.flush()) else {
        return db.savepoint(Savepoint::Release, SAVEPOINT).map(|()| None);
    };
    // A conflict clause or trigger can end the whole transaction, and the savepoint with it.
    if error.is_about_data && db.savepoint(Savepoint::RollBack, SAVEPOINT).is_ok() {
        db.flush()?;
        return Ok(Some(error));
    }
    Err(DbError { piece: None, row: None, ..error })
}
