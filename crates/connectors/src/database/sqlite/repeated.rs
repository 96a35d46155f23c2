//! A statement that is prepared once, and run for many rows.

use piton_expr::Column;

use super::Sqlite;
use super::params::adapts;
use super::query::push_row;
use crate::database::cells::Grid;
use crate::database::{Answers, DbError, Repeated};
use crate::sql::Bound;

impl Sqlite {
    /// `bound` is the statement with the values of the first row.
    pub(super) fn repeat(&self, bound: &Bound, job: &Repeated) -> Result<Answers, DbError> {
        self.check()?;
        let mut query = self.compile(&bound.0)?;
        job.check_width(query.column_count())?;
        let may_adapt = job.rows().len() > 1 || bound.1.iter().any(adapts);
        let binder = self.binder(&bound.0, !query.readonly(), may_adapt)?;
        let (mut grid, mut found) = (Grid::new(job.types.len()), Vec::new());
        let whole = |(index, column): (_, &Column)| binder.column(index, &column.slice(job.first, job.rows().len()));
        let wholes: Vec<_> = job.params.iter().enumerate().map(whole).collect();
        // Each run would otherwise lock the file and unlock it.
        let is_unlocked =
            job.rows().len() > 1 && query.readonly() && !job.types.is_empty() && self.connection.is_autocommit();
        let reading = is_unlocked.then(|| self.connection.unchecked_transaction()).transpose();
        let _reading = reading.map_err(|error| self.error(error))?;
        let mut run = |row: usize| {
            self.check_interrupt()?;
            for (index, column) in job.params.iter().enumerate() {
                let bound = match &wholes[index] {
                    Some(whole) => query.raw_bind_parameter(index + 1, whole.get(row - job.first)),
                    None => query.raw_bind_parameter(index + 1, binder.cell(index, &column.value(row))?.get(0)),
                };
                bound.map_err(|error| self.error(error))?;
            }
            let (mut results, mut count) = (query.raw_query(), 0_u8);
            // A command runs to its end, whatever it returns.
            while (count < 2 || job.types.is_empty())
                && let Some(result) = results.next().map_err(|error| self.error(error))?
            {
                if count == 0 {
                    push_row(&mut grid, result);
                }
                count = (count + 1).min(2);
            }
            found.push(count);
            Ok(())
        };
        job.rows().try_for_each(|row| run(row).map_err(|error: DbError| error.at_row(row)))?;
        let columns = grid.columns.iter().zip(job.types).map(|(cells, &to)| cells.to_column(to));
        Ok(Answers { columns: columns.collect(), found })
    }
}
