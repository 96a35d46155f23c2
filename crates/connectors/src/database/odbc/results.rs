//! Reading results. Each value is fetched whole, since the sizes that drivers declare are not to be trusted.

use std::ops::ControlFlow;

use odbc_api::sys::CDataType;
use piton_expr::{Batch, DataType, Value};

use super::bind::parameters;
use super::error::Failure;
use super::handle::{Connection, Listing, Statement};
use super::product::Product;
use super::types::Described;
use crate::database::cells::{Cell, Cells, Grid, Survey};
use crate::database::{DbError, Rows};

/// The rows of a statement's current result.
pub struct Cursor<'s, 'a> {
    statement: &'s mut Statement<'a>,
    pub columns: Vec<Described>,
    pub types: Vec<Option<DataType>>,
    may_block: bool,
    has_ended: bool,
    part: Vec<u64>,
    bytes: Vec<u8>,
}

impl Cursor<'_, '_> {
    /// Adds the next row, if there is one.
    pub fn read_row(&mut self, grid: &mut Grid) -> Result<bool, Failure> {
        self.has_ended = !self.statement.next_row(self.may_block)?;
        if self.has_ended {
            return Ok(false);
        }
        for (at, cells) in grid.columns.iter_mut().enumerate() {
            let c_type = match self.types[at] {
                Some(DataType::Bool) => CDataType::Bit,
                Some(DataType::R4) => CDataType::Float,
                Some(DataType::R8) => CDataType::Double,
                Some(DataType::Image) => CDataType::Binary,
                Some(DataType::STRING) => CDataType::WChar,
                _ => CDataType::Char,
            };
            self.bytes.clear();
            if !self.statement.value(at, c_type, &mut self.part, &mut self.bytes)? {
                cells.push(Cell::Null);
                continue;
            }
            match (c_type, &self.bytes[..]) {
                (CDataType::Bit, &[flag]) => cells.push(Cell::Int(flag.into())),
                // As its shortest text, which gives neither a double nor a decimal digits that it never had.
                (CDataType::Float, bytes) if let Ok(bytes) = bytes.try_into() => {
                    let float = f32::from_ne_bytes(bytes);
                    cells.push(Cell::Float(float.to_string().parse().unwrap_or(float.into())));
                }
                (CDataType::Double, bytes) if let Ok(bytes) = bytes.try_into() => {
                    cells.push(Cell::Float(f64::from_ne_bytes(bytes)))
                }
                (CDataType::Binary, bytes) => cells.push(Cell::Blob(bytes)),
                (CDataType::WChar, bytes) => cells.push_written(|text| append_utf8(bytes, text)),
                (CDataType::Char, bytes) => cells.push(Cell::Text(bytes)),
                _ => return Err(DbError::other("the ODBC driver gave a number of the wrong size").into()),
            }
        }
        Ok(true)
    }

    /// Passes the rows on, some at a time, until `each` has had enough.
    pub fn stream(&mut self, mut each: impl FnMut(&Grid) -> ControlFlow<()>) -> Result<ControlFlow<()>, Failure> {
        let mut grid = Grid::new(self.columns.len());
        loop {
            let has_more = self.read_row(&mut grid)?;
            if grid.is_full() || !has_more && grid.rows() > 0 {
                if each(&grid).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                grid.clear();
            }
            if !has_more {
                return Ok(ControlFlow::Continue(()));
            }
        }
    }

    fn batch(&mut self, want: Rows) -> Result<Batch, Failure> {
        let mut grid = Grid::new(self.columns.len());
        while self.read_row(&mut grid)? && want == Rows::All {}
        let fit = |(cells, declared): (&Cells, &Option<DataType>)| {
            let survey =
                if declared.is_none_or(DataType::is_exact) { Survey::of_decimals() } else { Survey::default() };
            cells.to_fitting_column(*declared, survey).map_err(DbError::rejected)
        };
        let columns = grid.columns.iter().zip(&self.types).map(fit).collect::<Result<_, _>>()?;
        Ok(Batch { names: self.columns.iter().map(|column| column.name.clone()).collect(), columns, rows: grid.rows() })
    }
}

/// Half a surrogate pair becomes a byte that is not UTF-8, and so a fault of its row.
fn append_utf8(utf16: &[u8], text: &mut Vec<u8>) {
    for decoded in char::decode_utf16(utf16.as_chunks().0.iter().copied().map(u16::from_ne_bytes)) {
        match decoded {
            Ok(char) => text.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(_) => text.push(0xFF),
        }
    }
}

/// A connection, and the database at its other end.
pub struct Link {
    pub connection: Connection,
    pub product: Product,
}

impl Link {
    fn cursor<'s, 'a>(&self, statement: &'s mut Statement<'a>) -> Result<Option<Cursor<'s, 'a>>, Failure> {
        let columns = statement.columns()?;
        let types = columns.iter().map(|column| column.result_type(self.product)).collect();
        let may_block = self.product != Product::MySql;
        let is_query = !columns.is_empty();
        Ok(is_query.then(|| Cursor {
            statement,
            columns,
            types,
            may_block,
            has_ended: false,
            part: vec![0; 4096],
            bytes: Vec::new(),
        }))
    }

    /// Gives the first result to `read`, and then goes through the rest, so that a late error counts, unless `read`
    /// says to stop. False if there was no result.
    pub fn send(
        &self,
        sql: &str,
        params: &[Value],
        read: impl FnOnce(&mut Cursor) -> Result<ControlFlow<()>, Failure>,
    ) -> Result<bool, Failure> {
        let arrays = parameters(params, self.product)?;
        let mut statement = self.connection.statement()?;
        statement.bind(&arrays, 1)?;
        statement.execute(sql)?;
        let mut read = Some(read);
        loop {
            if let Some(mut cursor) = self.cursor(&mut statement)? {
                if read.take().map(|read| read(&mut cursor)).transpose()?.is_some_and(|flow| flow.is_break()) {
                    return Ok(true);
                }
                while !cursor.has_ended && cursor.statement.next_row(cursor.may_block)? {}
            }
            if !statement.next_result()? {
                return Ok(read.is_none());
            }
        }
    }

    pub fn query(&self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, Failure> {
        let mut batch = None;
        self.send(sql, params, |cursor| {
            batch = (want != Rows::None).then(|| cursor.batch(want)).transpose()?;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(batch)
    }

    pub fn run(&self, sql: &str) -> Result<(), Failure> {
        self.query(sql, &[], Rows::None).map(drop)
    }

    /// The first value of a query, as text.
    pub fn text(&self, sql: &str, params: &[Value]) -> Result<Option<String>, Failure> {
        let batch = self.query(sql, params, Rows::First)?.filter(|batch| batch.rows > 0);
        Ok(batch.and_then(|batch| batch.columns[0].value(0).to_exact_text()))
    }

    pub fn list(&self, listing: Listing) -> Result<Batch, Failure> {
        let mut statement = self.connection.statement()?;
        statement.list(listing)?;
        self.cursor(&mut statement)?.map_or_else(|| Ok(Batch::default()), |mut cursor| cursor.batch(Rows::All))
    }

    /// The columns that a statement would give. It is not run.
    pub fn describe(&self, sql: &str, params: &[Value]) -> Result<Vec<Described>, Failure> {
        let arrays = parameters(params, self.product)?;
        let mut statement = self.connection.statement()?;
        statement.bind(&arrays, 1)?;
        statement.prepare(sql)?;
        statement.columns()
    }
}
