//! Every database test runs against real SQLite and real PostgreSQL, unless it is in the module of one of them.

mod addresses;
mod classify;
mod loading;
mod login;
mod mail;
mod names;
mod postgres;
mod round_trip;
mod scripts;
mod sqlite;
mod statements;
mod support;
mod transactions;
