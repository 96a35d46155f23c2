//! Loading rows. Workers turn them into cells, and the writer runs one `INSERT ... SELECT` over those.

use std::ops::Range;
use std::sync::Arc;

use piton_expr::{Column, RowFault};

use super::Sqlite;
use super::catalog::{Target, quote};
use super::rows_table::{self, Piece};
use super::stored::Stored;
use crate::database::convert::Faults;
use crate::database::{DbError, Encoded, LoadOptions, Loader};

pub struct TableLoader {
    /// Each with the index of its incoming column.
    targets: Vec<(usize, Target)>,
    insert: Arc<str>,
}

impl TableLoader {
    pub fn new(table: &str, targets: Vec<(usize, Target)>, options: LoadOptions) -> Self {
        let value = |(index, (_, target)): (usize, &(usize, Target))| match &target.default {
            Some(default) if !options.keep_nulls => format!("coalesce(c{index}, {default})"),
            _ => format!("c{index}"),
        };
        let mut names: Vec<_> = targets.iter().map(|(_, target)| quote(&target.column.name)).collect();
        let mut values: Vec<_> = targets.iter().enumerate().map(value).collect();
        if targets.is_empty() {
            (names, values) = (vec!["rowid".into()], vec!["NULL".into()]);
        }
        let source = rows_table::NAME;
        let insert = format!("INSERT INTO {table} ({}) SELECT {} FROM {source}", names.join(", "), values.join(", "));
        Self { targets, insert: insert.into() }
    }

    fn store(&self, columns: &[Column]) -> (Vec<Stored>, Faults) {
        let mut all = Faults::default();
        let store = |(input, target): &(usize, Target)| {
            let (cells, faults) = target.declared.store(&columns[*input]);
            all.add(*input, &target.column.name, faults);
            cells
        };
        (self.targets.iter().map(store).collect(), all)
    }
}

impl Loader for TableLoader {
    fn encode(&self, columns: &[Column], rows: usize) -> Result<Encoded, (usize, RowFault)> {
        let (columns, faults) = self.store(columns);
        faults.check()?;
        Ok(Encoded { rows, content: Box::new(Piece { insert: self.insert.clone(), columns, rows }) })
    }

    fn faults(&self, columns: &[Column], _rows: usize) -> Vec<(usize, RowFault)> {
        self.store(columns).1.by_row()
    }
}

impl Sqlite {
    pub(super) fn insert(&self, piece: &Piece) -> Result<(), DbError> {
        self.run("SAVEPOINT piton_piece")?;
        let inserted =
            self.insert_rows(piece, 0..piece.rows).map_err(|error| DbError { row: self.blame(piece, &error), ..error });
        inserted.and_then(|()| self.run("RELEASE piton_piece"))
    }

    fn insert_rows(&self, piece: &Piece, rows: Range<usize>) -> Result<(), DbError> {
        rows_table::insert(&self.connection, piece, rows).map_err(|(error, row)| DbError { row, ..self.error(error) })
    }

    /// Finds the row behind an error, by halving if need be: SQLite checks foreign keys only at the end, and reads all
    /// the rows first if the table has a trigger.
    fn blame(&self, piece: &Piece, error: &DbError) -> Option<usize> {
        let mut suspects = Some(0..piece.rows).filter(|_| error.is_about_data)?;
        if error.row.is_some() {
            return error.row;
        }
        while suspects.len() > 1 {
            self.run("ROLLBACK TO piton_piece").ok()?;
            let middle = suspects.start + suspects.len() / 2;
            match self.insert_rows(piece, 0..middle) {
                Err(again) if again.message == error.message => suspects.end = middle,
                Err(again) if !again.is_about_data => return None,
                _ => suspects.start = middle,
            }
        }
        Some(suspects.start)
    }
}
