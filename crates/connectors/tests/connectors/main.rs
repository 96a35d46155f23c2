//! Every database test runs against real SQLite and real PostgreSQL, unless it is in the module of one of them. Those
//! that use `on_all` also run on the SQL Server that `PITON_TEST_SQLSERVER` names, and through ODBC if piton is built with it.

mod addresses;
mod classify;
mod loading;
mod login;
mod mail;
mod names;
#[cfg(feature = "odbc")]
mod odbc;
mod postgres;
mod repeated;
mod round_trip;
mod scripts;
mod sql_server;
mod sql_server_login;
mod sqlite;
mod statements;
mod support;
mod transactions;
