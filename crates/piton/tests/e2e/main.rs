//! The real binary, driven as a user drives it.

mod articles;
mod cluster;
mod control;
mod convert;
mod corpus;
mod database_rows;
mod dtexec;
mod examples;
mod features;
mod first_steps;
mod logs;
mod manual;
mod odbc;
mod operating;
mod projects;
mod rejected_rows;
mod resume;
mod rules;
mod sql_server;
// Each test file takes what it needs of this.
#[allow(dead_code, unused_imports)]
mod support;
