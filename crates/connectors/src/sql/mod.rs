//! What piton needs to know of SQL text: where statements end, where the markers are, and what it would do.
//!
//! All of it works on tokens, in one pass and without recursion, so no syntax or nesting depth can defeat it.

mod builtins;
mod classify;
pub(crate) mod lexer;
mod names;
pub(crate) mod partners;
mod procedure;
mod split;
mod tables;

pub use classify::{Effect, Kind, classify, classify_in_session};
pub(crate) use names::name_parts;
pub use names::table_key;
pub use procedure::call_procedure;
pub use split::{Batch, bind_names, split_batches};
pub(crate) use split::{Bound, Statement, bind, statements};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Sqlite,
    Postgres,
}
