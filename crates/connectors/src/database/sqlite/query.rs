//! Running the user's statements, and reading their results.

use std::ops::ControlFlow;

use piton_expr::{Batch, DataType, Field, Value};
use rusqlite::ToSql;
use rusqlite::types::{Assign, ValueRef};

use super::Sqlite;
use super::guard::guarded;
use super::types::Declared;
use crate::database::cells::{Cell, Grid, Survey};
use crate::database::{Database, DbError, Dialect, EachBatch, Rows};
use crate::sql::lexer::{Class, Token, Tokens};
use crate::sql::{Bound, Statement};

/// Refuses markers that would get no value, since SQLite takes them as null.
pub fn split<'a>(sql: &'a str, params: &'a [Value]) -> Result<Vec<Bound<'a>>, DbError> {
    let statements = crate::database::bind(sql, params, Dialect::Sqlite)?;
    let mut tokens = statements.iter().flat_map(|(statement, _)| &statement.tokens);
    let is_unbound = |token: &&Token| {
        token.class == Class::Variable || token.class == Class::Marker && (token.text != "?" || params.is_empty())
    };
    match tokens.find(is_unbound) {
        Some(marker) => Err(DbError::rejected(format!("`{}` has no value", marker.text))
            .help("write `?` for each parameter, and give each a value")),
        None => Ok(statements),
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Cell::Null => ValueRef::Null,
            Cell::Int(int) => ValueRef::Integer(int),
            Cell::Float(float) => ValueRef::Real(float),
            Cell::Text(text) => ValueRef::Text(text),
            Cell::Blob(blob) => ValueRef::Blob(blob),
        };
        value.to_sql(assign)
    }
}

fn cell<'a>(row: &'a rusqlite::Row, index: usize) -> Cell<'a> {
    match row.get_ref_unwrap(index) {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(int) => Cell::Int(int),
        ValueRef::Real(float) => Cell::Float(float),
        ValueRef::Text(text) => Cell::Text(text),
        ValueRef::Blob(blob) => Cell::Blob(blob),
    }
}

pub(super) fn push_row(grid: &mut Grid, row: &rusqlite::Row) {
    grid.columns.iter_mut().enumerate().for_each(|(index, cells)| cells.push(cell(row, index)));
}

fn declared_columns(query: &rusqlite::Statement) -> Vec<(String, Option<DataType>)> {
    let describe = |column: rusqlite::Column| {
        (column.name().to_owned(), column.decl_type().and_then(|name| Declared::parse(name).data_type))
    };
    query.columns().map(describe).collect()
}

impl Sqlite {
    pub(super) fn compile(&self, statement: &Statement) -> Result<rusqlite::Statement<'_>, DbError> {
        self.connection.prepare(&guarded(statement)?).map_err(|error| {
            // A mistake is best explained in the words that the user wrote.
            self.error(self.connection.prepare(statement.text()).err().unwrap_or(error))
        })
    }

    fn prepare(&self, bound: &Bound) -> Result<rusqlite::Statement<'_>, DbError> {
        let mut query = self.compile(&bound.0)?;
        self.bind(&mut query, bound)?;
        Ok(query)
    }

    fn bind(&self, query: &mut rusqlite::Statement, bound: &Bound) -> Result<(), DbError> {
        for (index, cells) in self.parameter_cells(bound, !query.readonly())?.iter().enumerate() {
            query.raw_bind_parameter(index + 1, cells.get(0)).map_err(|error| self.error(error))?;
        }
        Ok(())
    }

    pub(super) fn run_all(&mut self, statements: &[Bound], mut want: Rows) -> Result<Option<Batch>, DbError> {
        let mut first_result = None;
        for bound in statements {
            let tokens = &bound.0.tokens;
            let rolls_back = tokens.has(0, "ROLLBACK");
            if self.failed && rolls_back && !tokens.iter().any(|token| token.is("TO")) {
                self.rollback()?;
                continue;
            }
            if rolls_back {
                self.check_interrupt()?
            } else {
                self.check()?
            }
            let was_open = !self.connection.is_autocommit();
            let result = self
                .run_one(bound, want)
                .inspect_err(|_| self.failed |= was_open && self.connection.is_autocommit())?;
            self.failed = false;
            if result.is_some() {
                (first_result, want) = (result, Rows::None);
            }
        }
        Ok(first_result)
    }

    fn run_one(&self, bound: &Bound, want: Rows) -> Result<Option<Batch>, DbError> {
        // Only a statement with parameters is likely to come again, as a commit marker's does.
        let again = (!bound.1.is_empty()).then(|| self.connection.prepare_cached(&guarded(&bound.0).ok()?).ok());
        match again.flatten() {
            Some(mut query) => self.run_compiled(&mut query, bound, want),
            None => self.run_compiled(&mut self.compile(&bound.0)?, bound, want),
        }
    }

    fn run_compiled(
        &self,
        query: &mut rusqlite::Statement,
        bound: &Bound,
        want: Rows,
    ) -> Result<Option<Batch>, DbError> {
        self.bind(query, bound)?;
        let mut grid = Grid::new(query.column_count());
        let mut rows = query.raw_query();
        while let Some(row) = rows.next().map_err(|error| self.error(error))? {
            if grid.rows() == 0 {
                // The first step prepares the statement again if another session has changed the schema.
                grid = Grid::new(row.as_ref().column_count());
            }
            if want == Rows::All || want == Rows::First && grid.rows() == 0 {
                push_row(&mut grid, row);
            }
        }
        drop(rows);
        if want == Rows::None || grid.columns.is_empty() {
            return Ok(None);
        }
        let mut batch = Batch { rows: grid.rows(), ..Batch::default() };
        grid.columns.resize_with(query.column_count(), Default::default);
        for (cells, (name, declared)) in grid.columns.iter().zip(declared_columns(query)) {
            let column = cells.to_fitting_column(declared, Survey::default());
            batch.columns.push(column.map_err(|cause| DbError::other(format!("column `{name}`: {cause}")))?);
            batch.names.push(name);
        }
        Ok(Some(batch))
    }

    /// Prepares a query against the schema as it is now, not as this session last saw it.
    fn prepare_query(&self, bound: &Bound) -> Result<rusqlite::Statement<'_>, DbError> {
        self.check()?;
        self.run("SELECT 1 FROM sqlite_master LIMIT 0")?;
        Some(self.prepare(bound)?).filter(|query| query.column_count() > 0).ok_or_else(DbError::no_result)
    }

    pub(super) fn fields(&self, bound: &Bound, types: &[Option<DataType>]) -> Result<Vec<Field>, DbError> {
        let mut query = self.prepare_query(bound)?;
        let mut columns = declared_columns(&query);
        columns.iter_mut().zip(types).for_each(|((_, declared), wanted)| *declared = wanted.or(*declared));
        let mut surveys = vec![Survey::default(); columns.len()];
        let undeclared: Vec<_> = (0..columns.len()).filter(|&index| columns[index].1.is_none()).collect();
        if !undeclared.is_empty() && query.readonly() {
            let mut rows = query.raw_query();
            while let Some(row) = rows.next().map_err(|error| self.error(error))? {
                check_width(row, columns.len())?;
                undeclared.iter().for_each(|&index| surveys[index].see(cell(row, index)));
            }
        }
        let field = |((name, declared), survey): ((_, Option<_>), Survey)| Field {
            name,
            data_type: declared.unwrap_or(survey.data_type()),
        };
        Ok(columns.into_iter().zip(surveys).map(field).collect())
    }

    pub(super) fn stream(
        &self,
        bound: &Bound,
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError> {
        let fields = self.fields(bound, types)?;
        let mut query = self.prepare(bound)?;
        let mut rows = query.raw_query();
        let mut grid = Grid::new(fields.len());
        loop {
            let row = rows.next().map_err(|error| self.error(error))?;
            if let Some(row) = row {
                check_width(row, fields.len())?;
                push_row(&mut grid, row);
            }
            if grid.is_full() || row.is_none() && grid.rows() > 0 {
                let columns = grid.columns.iter().zip(&fields).map(|(cells, field)| cells.to_column(field.data_type));
                if each(columns.collect(), grid.rows()) == ControlFlow::Break(()) {
                    return Ok(());
                }
                grid.clear();
            }
            if row.is_none() {
                return Ok(());
            }
        }
    }
}

fn check_width(row: &rusqlite::Row, width: usize) -> Result<(), DbError> {
    let changed = || DbError::other("another session changed the query's columns as it started");
    if row.as_ref().column_count() == width { Ok(()) } else { Err(changed()) }
}
