//! Workbooks: `.xls` and `.xlsx` are read, and `.xlsx` is written.

mod area;
mod book;
mod edit;
mod mask;
mod old_styles;
mod package;
mod read;
mod sheet;
mod sql;
mod tables;
mod values;

pub use edit::{Filling, check_part, check_target, has_stamp, name_in, take_back};
pub(crate) use read::open;
pub use sql::Statement;
pub use tables::{clear_table, create_table};
pub use values::faults;

const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;
/// In UTF-16 units.
const LONGEST_TEXT: usize = 32_767;
