//! Short ways to connect, query and load.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use piton_connectors::database::{Address, Database, DbError, LoadOptions, Rows};
use piton_expr::{Batch, Column, DataType, Field, Value};
use piton_system::Cancel;
use piton_testkit::{Odbc, SqlServer, TestDatabase, databases};

pub fn address(value: &str) -> Address {
    Address::parse(value, &[], Path::new("/base")).unwrap()
}

pub fn try_connect(url: &str) -> Result<Box<dyn Database>, DbError> {
    address(url).connect(&Cancel::default())
}

pub fn connect(oracle: &TestDatabase) -> Box<dyn Database> {
    try_connect(&oracle.url()).unwrap()
}

/// Runs a test on each database, after `setup`. The first argument reaches it through another driver.
pub fn on_both(setup: &str, test: impl Fn(&TestDatabase, &mut dyn Database)) {
    databases().iter().for_each(|oracle| on(oracle, setup, &test));
}

/// Through ODBC too, if piton is built with it.
pub fn on_all(setup: &str, test: impl Fn(&TestDatabase, &mut dyn Database)) {
    on_native(setup, &test);
    on_odbc(setup, test);
}

pub fn through_odbc() -> impl Iterator<Item = TestDatabase> {
    Odbc::databases(cfg!(feature = "odbc"))
}

pub fn on_odbc(setup: &str, test: impl Fn(&TestDatabase, &mut dyn Database)) {
    through_odbc().for_each(|oracle| on(&oracle, setup, &test));
}

/// On SQL Server too, if there is one.
pub fn on_native(setup: &str, test: impl Fn(&TestDatabase, &mut dyn Database)) {
    on_both(setup, &test);
    on_sql_server(setup, test);
}

pub fn on_sql_server(setup: &str, test: impl FnOnce(&TestDatabase, &mut dyn Database)) {
    if let Some(oracle) = SqlServer::database() {
        on(&oracle, setup, test);
    }
}

/// Each server that there is.
pub fn servers() -> impl Iterator<Item = TestDatabase> {
    [piton_testkit::Postgres::database()].into_iter().chain(SqlServer::database()).chain(through_odbc())
}

pub fn on(oracle: &TestDatabase, setup: &str, test: impl FnOnce(&TestDatabase, &mut dyn Database)) {
    println!("on {}{}", oracle.name(), if oracle.is_odbc() { " through ODBC" } else { "" });
    let mut db = connect(oracle);
    oracle.create(setup);
    test(oracle, &mut *db);
}

/// The text `NULL` is null.
pub fn typed(data_type: DataType, text: &str) -> Value {
    if text == "NULL" { Value::null(data_type) } else { Value::from_exact_text(text, data_type).unwrap() }
}

pub fn column(data_type: DataType, texts: &[&str]) -> Column {
    Column::from_values(data_type, &texts.iter().map(|text| typed(data_type, text)).collect::<Vec<_>>())
}

pub fn ints(values: impl IntoIterator<Item = i32>) -> Column {
    Column::from_values(DataType::I4, &values.into_iter().map(Value::from).collect::<Vec<_>>())
}

pub fn lines(batch: &Batch) -> Vec<String> {
    let line = |row| batch.columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.rows).map(line).collect()
}

#[track_caller]
pub fn query(db: &mut dyn Database, sql: &str, params: &[Value]) -> Vec<String> {
    match db.execute(sql, params, Rows::All) {
        Ok(batch) => lines(&batch.unwrap_or_default()),
        Err(error) => panic!("{sql}: {error}"),
    }
}

#[track_caller]
pub fn failure(db: &mut dyn Database, sql: &str, params: &[Value]) -> DbError {
    db.execute(sql, params, Rows::All).expect_err(sql)
}

/// Streams a query's first column, and gives each value or why it has none.
pub fn read(db: &mut dyn Database, sql: &str, to: Option<DataType>) -> Vec<Result<Value, String>> {
    let mut values = Vec::new();
    let outcome = db.read(sql, &[], &[to], &mut |columns, rows| {
        let start = values.len();
        values.extend((0..rows).map(|row| Ok(columns[0].column.value(row))));
        columns[0].faults.iter().for_each(|fault| values[start + fault.row] = Err(fault.message.clone()));
        ControlFlow::Continue(())
    });
    outcome.unwrap();
    values
}

pub type Named<'a> = [(&'a str, Column)];

pub fn fields(columns: &Named) -> Vec<Field> {
    columns.iter().map(|(name, column)| Field { name: name.to_string(), data_type: column.data_type }).collect()
}

pub fn unnamed(columns: &Named) -> Vec<Column> {
    columns.iter().map(|(_, column)| column.clone()).collect()
}

/// Sends one piece in the open transaction.
pub fn send(db: &mut dyn Database, table: &str, columns: &Named, options: LoadOptions) -> Result<(), String> {
    let loader = db.loader(table, &fields(columns), options).map_err(|error| error.message)?;
    let encoded = loader.encode(&unnamed(columns), columns[0].1.len()).map_err(|(_, fault)| fault.message)?;
    db.load(&*loader, encoded).map_err(|error| error.message)
}

/// Loads in a transaction of its own.
pub fn load_with(db: &mut dyn Database, table: &str, columns: &Named, options: LoadOptions) -> Result<(), String> {
    db.begin().unwrap();
    let loaded = send(db, table, columns, options).and_then(|()| db.commit().map_err(|error| error.message));
    db.rollback().unwrap();
    loaded
}

pub fn load(db: &mut dyn Database, table: &str, columns: &Named) -> Result<(), String> {
    load_with(db, table, columns, LoadOptions::default())
}

/// Runs `work` while another thread keeps calling `interrupt`.
pub fn interrupted<T>(interrupt: impl Fn() + Send, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout) {
                interrupt();
            }
        });
        work()
    })
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
