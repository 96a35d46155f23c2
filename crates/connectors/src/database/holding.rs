//! The parts of [`Database::holds`] that every database shares.

use piton_expr::Value;

use super::names::find_column;
use super::{Database, DbError, Holding, Rows, TableColumn};

/// The verdict, if the number of rows settles it. `guess` is about how many the table has, if that is known.
pub fn by_count(
    db: &mut dyn Database,
    table: &str,
    at_least: u64,
    guess: Option<i64>,
) -> Result<Option<Holding>, DbError> {
    let limit = at_least.clamp(1, i64::MAX as u64) as i64;
    // A database counts a whole table several times faster, row for row, than a part of one.
    let sql = match guess {
        Some(guess) if guess / 2 <= limit => format!("SELECT count(*) FROM {table}"),
        _ => format!("SELECT count(*) FROM (SELECT 1 FROM {table} LIMIT {limit}) AS t"),
    };
    let counted = db.execute(&sql, &[], Rows::First)?;
    Ok(verdict(counted.and_then(|batch| batch.columns[0].value(0).as_i64()).unwrap_or(0) as u64, at_least))
}

pub fn verdict(count: u64, at_least: u64) -> Option<Holding> {
    match count {
        0 => Some(Holding::Empty),
        count if count < at_least => Some(Holding::Fewer(count)),
        _ => None,
    }
}

/// The values that a load stores as they are whatever its options, each with its column.
pub fn comparable<'a, C: AsRef<TableColumn>>(
    table: &str,
    known: &'a [C],
    row: &'a [(String, Value)],
) -> Result<Vec<(&'a C, &'a Value)>, DbError> {
    let mut comparable = Vec::new();
    for (name, value) in row {
        let column = &known[find_column(table, known, name)?];
        let TableColumn { identity, has_default, .. } = *column.as_ref();
        if !(identity || has_default && value.is_null()) {
            comparable.push((column, value));
        }
    }
    Ok(comparable)
}

/// `more` goes after the tests.
pub fn search(table: &str, tests: &[String], more: &str) -> String {
    let tests: String = tests.iter().map(|test| format!(" AND {test}")).collect();
    format!("SELECT 1 FROM {table} WHERE 1 = 1{tests} {more} LIMIT 1")
}
