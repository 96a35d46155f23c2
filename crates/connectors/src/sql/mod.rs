//! What piton needs to know of SQL text: where statements end, where the markers are, and what it would do.
//!
//! All of it works on tokens, in one pass and without recursion, so no syntax or nesting depth can defeat it.

mod builtins;
mod classify;
pub(crate) mod lexer;
mod names;
pub(crate) mod partners;
mod procedure;
mod projection;
mod split;
mod tables;
pub(crate) mod tsql;

use piton_expr::DataType;

#[cfg(feature = "odbc")]
pub(crate) use classify::implicit_commit;
pub use classify::{Effect, Kind, classify, classify_in_session};
pub(crate) use names::name_parts;
pub use names::table_key;
pub use procedure::{Argument, call_procedure};
pub use projection::{Projection, projection};
pub use split::{Batch, bind_names, split_batches};
pub(crate) use split::{Bound, Statement, bind, statements};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Sqlite,
    Postgres,
    SqlServer,
    /// A database that only ODBC reaches. Until a session is open, its family is taken to be the standard one.
    Odbc(Family),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Standard,
    /// MariaDB too.
    MySql,
    Sybase,
}

impl Dialect {
    /// Counts rows, however many.
    pub fn count_rows(self) -> &'static str {
        if self == Dialect::SqlServer { "COUNT_BIG(*)" } else { "COUNT(*)" }
    }

    /// How to select `column` so that it arrives without loss.
    pub fn select_exactly(self, column: String, data_type: DataType) -> String {
        // The driver reads `money` as a float.
        if self == Dialect::SqlServer && data_type == DataType::Cy {
            format!("CAST({column} AS decimal(19,4))")
        } else {
            column
        }
    }
}
