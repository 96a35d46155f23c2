//! The control flow's rarer parts, and packages with the habits of Windows.

mod bulk_insert;
mod date_order;
mod enumerators;
mod errors;
mod ftp;
mod retries;
mod stated_spelling;
mod system_variables;
mod timeouts;
mod windows;
