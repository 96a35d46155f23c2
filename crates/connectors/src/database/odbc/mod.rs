//! Any database that has an ODBC driver.

mod bind;
mod catalog;
mod config;
mod error;
mod handle;
mod load;
mod product;
mod results;
mod session;
mod statements;
mod types;

use std::sync::Arc;

use piton_expr::{Batch, Column, Computed, DataType, Field, Value};

use super::names::match_columns;
use super::{
    Adjustment, Database, DbError, DbErrorKind, Dialect, EachBatch, Encoded, Holding, LoadOptions, Loader, OwnTable,
    Rows, Savepoint, TableColumn, holding, quote_name,
};
pub use config::Config;
use load::{Piece, TableLoader, fit};
use product::Product;
pub use session::Odbc;
use session::Transaction;

impl Database for Odbc {
    fn dialect(&self) -> Dialect {
        self.product.dialect()
    }

    fn execute(&mut self, sql: &str, params: &[Value], want: Rows) -> Result<Option<Batch>, DbError> {
        self.start().run_batch(sql, params, want)
    }

    fn begin(&mut self) -> Result<(), DbError> {
        self.start().begin_transaction()
    }

    fn commit(&mut self) -> Result<(), DbError> {
        self.start().commit_transaction()
    }

    fn rollback(&mut self) -> Result<(), DbError> {
        self.end_transaction(true);
        Ok(())
    }

    fn in_transaction(&mut self) -> bool {
        self.transaction != Transaction::None
    }

    fn savepoint(&mut self, action: Savepoint, name: &str) -> Result<(), DbError> {
        self.start().mark(action, name)
    }

    fn errors_spoil_transactions(&self) -> bool {
        true
    }

    fn interrupter(&self) -> Box<dyn Fn() + Send + Sync> {
        let interrupt = self.interrupt.clone();
        Box::new(move || interrupt.ask())
    }

    /// ODBC has no way to find another session. [`Self::await_writers`] waits for those that could still commit.
    fn fence(&mut self, _run_id: &str) -> Result<(), DbError> {
        Ok(())
    }

    fn await_writers(&mut self, own_table: &str) -> Result<(), DbError> {
        if self.start().product == Product::MySql {
            // For the next transaction only, which then locks no gaps.
            self.work(|link| link.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED"))?;
        }
        self.begin_transaction()?;
        let locked = self.work(|link| link.run(&link.product.lock(own_table)));
        self.end_transaction(true);
        locked
    }

    fn table_name(&mut self, table: &str) -> Result<String, DbError> {
        Ok(self.start().find_table(table)?.quoted)
    }

    fn own_table(&mut self, table: &str) -> Result<OwnTable, DbError> {
        self.start().find_own_table(table)
    }

    fn long_text_type(&mut self) -> Result<String, DbError> {
        self.start().work(|link| link.long_text_type())
    }

    fn table_columns(&mut self, table: &str) -> Result<Vec<TableColumn>, DbError> {
        let table = self.start().find_table(table)?;
        Ok(self.work(|link| link.targets(&table))?.into_iter().map(|target| target.column).collect())
    }

    fn describe(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Field>, DbError> {
        self.start().fields(sql, params)
    }

    fn adjustments(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Option<Adjustment>>, DbError> {
        self.start().find_adjustments(sql, params)
    }

    fn read(
        &mut self,
        sql: &str,
        params: &[Value],
        types: &[Option<DataType>],
        each: &mut EachBatch,
    ) -> Result<(), DbError> {
        self.start().stream(sql, params, types, each)
    }

    fn reads_beside_writes(&mut self) -> bool {
        matches!(self.product, Product::MySql | Product::Oracle | Product::Postgres)
    }

    fn loader(&mut self, table: &str, columns: &[Field], options: LoadOptions) -> Result<Arc<dyn Loader>, DbError> {
        let table = self.start().find_table(table)?;
        self.require_undoable(table.schema.as_deref(), &table.name)?;
        let columns = match_columns(&table.quoted, &self.work(|link| link.targets(&table))?, columns, options)?;
        Ok(Arc::new(TableLoader { table: table.quoted, columns, options, product: self.product }))
    }

    fn load(&mut self, _loader: &dyn Loader, rows: Encoded) -> Result<(), DbError> {
        if !self.start().in_transaction() {
            return Err(DbError::no_transaction());
        }
        let (piece, number): (Box<Piece>, _) = (rows.open()?, self.pieces);
        self.pieces += 1;
        let loaded = self.work(|link| link.load(&piece));
        loaded.map_err(|error| DbError { piece: (error.kind == DbErrorKind::Rejected).then_some(number), ..error })
    }

    fn flush(&mut self) -> Result<(), DbError> {
        self.pieces = 0;
        Ok(())
    }

    fn holds(&mut self, table: &str, at_least: u64, last_row: &[(String, Value)]) -> Result<Holding, DbError> {
        let table = self.start().find_table(table)?;
        self.work(|link| {
            let dialect = link.product.dialect();
            let count = |tests: &str, params: &[Value]| {
                let count =
                    link.text(&format!("SELECT {} FROM {}{tests}", dialect.count_rows(), table.quoted), params)?;
                let count = count.and_then(|count| count.parse::<u64>().ok());
                Ok::<_, error::Failure>(count.ok_or_else(|| DbError::other("the database gave no count of rows"))?)
            };
            if let Some(verdict) = holding::verdict(count("", &[])?, at_least) {
                return Ok(verdict);
            }
            let (targets, mut tests, mut params) = (link.targets(&table)?, " WHERE 1 = 1".to_owned(), Vec::new());
            for (target, value) in holding::comparable(&table.quoted, &targets, last_row)? {
                let Computed { column, faults } = fit(&Column::repeat(value, 1), target);
                let (name, stored) = (quote_name(&target.column.name, dialect), column.value(0));
                if !faults.is_empty() {
                    return Ok(Holding::LastRowMissing);
                } else if stored.is_null() || link.product == Product::Oracle && stored.as_str() == Some("") {
                    tests += &format!(" AND {name} IS NULL");
                } else if target.described.is_comparable(link.product) {
                    tests += &format!(" AND {name} = ?");
                    params.push(stored);
                }
            }
            Ok(if count(&tests, &params)? > 0 { Holding::Yes } else { Holding::LastRowMissing })
        })
    }

    fn rewrites_rows(&mut self, table: &str) -> Result<bool, DbError> {
        let Some(sql) = self.product.trigger_query() else { return Ok(false) };
        let table = self.start().find_table(table)?;
        Ok(self.work(|link| link.text(sql, &[Value::text(&table.name)]))?.is_some())
    }
}
