//! A query that is asked about one key at a time, on the session that the flow writes with.

use piton_connectors::database::{Answers, DbError, Repeated};
use piton_expr::{Column, DataType, Value};

use crate::run::Context;

#[derive(Default)]
pub struct Probe {
    pub(super) database: usize,
    pub(super) sql: String,
    /// The values of the markers before the key's.
    pub(super) constants: Vec<Value>,
    pub(super) types: Vec<DataType>,
    /// The place in the result of each column that is wanted.
    pub(super) places: Vec<usize>,
}

impl Probe {
    pub fn database(&self) -> usize {
        self.database
    }

    pub fn ask(&self, keys: Vec<Column>, rows: usize, context: &Context) -> Result<Answers, DbError> {
        let params: Vec<_> = self.constants.iter().map(|value| Column::repeat(value, rows)).chain(keys).collect();
        let job = Repeated { sql: &self.sql, params: &params, first: 0, end: rows, types: &self.types };
        let Answers { columns, found } = context.databases.session(self.database).execute_each(&job)?;
        Ok(Answers { columns: self.places.iter().map(|&place| columns[place].clone()).collect(), found })
    }
}
