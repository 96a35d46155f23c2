//! Statements, parameters and results.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use piton_connectors::database::{DbErrorKind, Rows, Spool};
use piton_connectors::sql::split_batches;
use piton_expr::{DataType, Value};

use piton_testkit::TestDatabase;

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id integer PRIMARY KEY, name text, price numeric(9,2), day date);
    INSERT INTO t VALUES (1, 'a', 1.5, '2024-02-29'), (2, NULL, 20, NULL)";

fn counting_on(oracle: &TestDatabase, to: u64) -> String {
    let digit = "(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))";
    let places: Vec<_> = (0..=to.ilog10().min(8))
        .map(|place| (format!("{digit} d{place} (v)"), format!("{} * d{place}.v", 10_u64.pow(place))))
        .collect();
    let (tables, terms): (Vec<_>, Vec<_>) = places.into_iter().unzip();
    let numbers = format!("SELECT 1 + {} FROM {}", terms.join(" + "), tables.join(", "));
    oracle.pick(counting(to), format!("WITH m (i) AS ({numbers}), n (i) AS (SELECT i FROM m WHERE i <= {to})"))
}

fn counting(to: u64) -> String {
    format!("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {to})")
}

#[test]
fn a_batch_gives_as_much_of_its_first_result_as_is_wanted() {
    on_all(TABLE, |oracle, db| {
        let sql = "UPDATE t SET price = price + 1; SELECT * FROM t ORDER BY id; SELECT 'second'";
        let all = db.execute(sql, &[], Rows::All).unwrap().unwrap();
        assert_eq!(all.names, ["id", "name", "price", "day"]);
        assert_eq!(all.columns[2].data_type, DataType::Numeric { precision: oracle.pick(9, 38), scale: 2 });
        assert_eq!(all.columns[3].data_type, DataType::DbDate);
        assert_eq!(lines(&all), ["1|a|2.5|2024-02-29", "2|NULL|21|NULL"]);
        assert_eq!(lines(&db.execute(sql, &[], Rows::First).unwrap().unwrap()), ["1|a|3.5|2024-02-29"]);
        assert_eq!(db.execute(sql, &[], Rows::None).unwrap(), None);
        assert_eq!(oracle.count("t WHERE price = 23"), 1);
    });
}

#[test]
fn an_empty_result_differs_from_none() {
    on_all(TABLE, |_, db| {
        let empty = db.execute("SELECT id FROM t WHERE id = 9; SELECT 1", &[], Rows::All).unwrap().unwrap();
        assert_eq!((empty.names, empty.rows), (vec!["id".to_owned()], 0));
        assert_eq!(db.execute("DELETE FROM t", &[], Rows::All).unwrap(), None);
        assert_eq!(db.execute("-- nothing\n;", &[], Rows::All).unwrap(), None);
    });
}

#[test]
fn an_error_after_the_wanted_row_still_counts() {
    on_all(TABLE, |oracle, db| {
        let late = if oracle.is_mariadb() { "exp(id * 700)" } else { "1 / (2 - id)" };
        for sql in ["SELECT 1; SELECT * FROM missing", &format!("SELECT {late} FROM t ORDER BY id")] {
            assert_eq!(db.execute(sql, &[], Rows::First).unwrap_err().kind, DbErrorKind::Rejected, "{sql}");
        }
        assert_eq!(query(db, "SELECT 7", &[]), ["7"]);
    });
}

#[test]
fn markers_are_numbered_across_statements_and_values_stay_values() {
    on_all(TABLE, |oracle, db| {
        let name = "O'Neil \"?\" \\ ; -- é😀";
        let sql = "INSERT INTO t (id, name) VALUES (?, ?); -- why?\n\
                   UPDATE t SET name = name || '?', price = ? /* ? */ WHERE id = ?; SELECT name AS \"n?\" FROM t WHERE id=?";
        let params = [3.into(), Value::text(name), typed(DataType::Cy, "7.25"), 3.into(), 3.into()];
        let joined = if oracle.is_mariadb() { "concat(name, '?')" } else { oracle.pick("name || '?'", "name + '?'") };
        assert_eq!(query(db, &sql.replace("name || '?'", joined), &params), [format!("{name}?")]);
        assert_eq!(oracle.lines("SELECT name, price FROM t WHERE id = 3"), [format!("{name}?|7.25")]);
    });
}

#[test]
fn parameters_work_wherever_a_value_does() {
    on_all(TABLE, |oracle, db| {
        let cases = [
            ("SELECT ?", vec![5.into()], "5"),
            ("SELECT ? + ?", vec![2.into(), 3.into()], "5"),
            ("SELECT ? / 2", vec![5.0.into()], "2.5"),
            ("SELECT ? / 2", vec![typed(DataType::Cy, "5")], "2.5"),
            ("SELECT id * ? FROM t WHERE id = 1", vec![1.5.into()], "1.5"),
            ("SELECT count(*) FROM t WHERE ? IS NULL", vec![Value::null(DataType::I4)], "2"),
            ("SELECT count(*) FROM t WHERE id = ?", vec![Value::text("2")], "1"),
            ("SELECT count(*) FROM t WHERE id < ?", vec![5_000_000_000_i64.into()], "2"),
            ("SELECT count(*) FROM t WHERE day = ?", vec![typed(DataType::DbDate, "2024-02-29")], "1"),
            ("SELECT count(*) FROM t WHERE day = ?", vec![Value::text("2024-02-29")], "1"),
            ("SELECT count(*) FROM t WHERE day = ?", vec![typed(DataType::Date, "2024-02-29 00:00:00")], "1"),
            ("SELECT count(*) FROM t WHERE day >= ?", vec![typed(DataType::Date, "2024-02-29 00:00:00")], "1"),
            ("SELECT count(*) FROM t WHERE day < ?", vec![typed(DataType::Date, "2024-02-29 08:00:00")], "1"),
            (
                oracle.pick(
                    "SELECT count(*) FROM t WHERE name LIKE ? || '%'",
                    "SELECT count(*) FROM t WHERE name LIKE ? + '%'",
                ),
                vec![Value::text("a")],
                "1",
            ),
            (
                oracle.pick("SELECT id FROM t ORDER BY id LIMIT ?", "SELECT TOP (?) id FROM t ORDER BY id"),
                vec![1.into()],
                "1",
            ),
        ];
        let mut wrong = Vec::new();
        for in_transaction in [false, true] {
            if in_transaction {
                db.begin().unwrap();
            }
            wrong.extend(cases.iter().filter(|(sql, params, expected)| query(db, sql, params) != [*expected]));
        }
        db.commit().unwrap();
        assert!(wrong.is_empty(), "{wrong:?}");
    });
}

#[test]
fn a_date_parameter_takes_the_form_of_the_column_that_it_meets() {
    on_both("CREATE TABLE t (id integer, day date, moment timestamp)", |oracle, db| {
        let (midnight, day) = (typed(DataType::Date, "2024-02-29 00:00:00"), typed(DataType::DbDate, "2024-02-29"));
        let both = [midnight.clone(), day.clone()];
        query(db, "INSERT INTO t VALUES (1, ?, ?), (2, NULL, NULL)", &both);
        query(db, "UPDATE t SET day = ?, moment = ? WHERE id = 2", &both);
        query(db, "INSERT INTO t (moment, day) SELECT ?, ?", &[day.clone(), midnight.clone()]);
        assert_eq!(oracle.lines("SELECT day, moment FROM t"), ["2024-02-29|2024-02-29 00:00:00"; 3]);
        for test in [
            "day = ? AND moment = ?",
            "? <= t.day AND ? >= moment",
            "day BETWEEN ? AND '2025-01-01' AND moment BETWEEN '2020-01-01' AND ?",
            "day IN ('2020-01-01', ?) AND NOT moment > ?",
        ] {
            assert_eq!(
                query(db, &format!("SELECT count(*) FROM (SELECT * FROM t) t WHERE {test}"), &both),
                ["3"],
                "{test}"
            );
        }
        let morning = [typed(DataType::Date, "2024-02-29 08:00:00")];
        assert_has(&failure(db, "UPDATE t SET day = ?", &morning).message, "time of day");
        assert_has(&failure(db, "INSERT INTO t (day) VALUES (?)", &morning).message, "time of day");
        query(db, "DELETE FROM t WHERE day < ?", &morning);
        assert_eq!(oracle.count("t"), 0);
    });
}

#[test]
fn a_marker_without_a_value_is_refused_before_anything_runs() {
    on_all(TABLE, |oracle, db| {
        let sql = "DELETE FROM t; INSERT INTO t (id, name) VALUES (?, ?)";
        assert_has(&failure(db, sql, &[1.into()]).message, "markers in the SQL (2)");
        failure(db, sql, &[]);
        let numbered = if oracle.is_odbc() { "?1" } else { oracle.pick("$1", "?1") };
        failure(db, &format!("DELETE FROM t; INSERT INTO t (id, name) VALUES (5, {numbered})"), &[]);
        assert_has(&failure(db, "DELETE FROM t\0 WHERE id = 1", &[]).message, "NUL");
        assert_eq!(oracle.count("t"), 2);
    });
}

#[test]
fn go_batches_run_in_turn() {
    on_all("", |oracle, db| {
        let script = "CREATE TABLE g (s text)\r\nGO\r\nINSERT INTO g VALUES ('a\nGO\nb')\ngo 3 -- thrice\n";
        for batch in split_batches(script, db.dialect()) {
            (0..batch.repeat).for_each(|_| drop(query(db, &batch.text, &[])));
        }
        assert_eq!(oracle.lines("SELECT s FROM g"), ["a\nGO\nb"; 3]);
    });
}

#[test]
fn describing_changes_nothing_and_finds_a_type_for_every_value() {
    on_both(TABLE, |oracle, db| {
        let fields = db.describe("SELECT name, day, price * 1.25 AS more FROM t WHERE id > ?", &[0.into()]).unwrap();
        assert_eq!(fields.iter().map(|field| &field.name).collect::<Vec<_>>(), ["name", "day", "more"]);
        assert_eq!([fields[0].data_type, fields[1].data_type], [DataType::STRING, DataType::DbDate]);
        assert!(fields[2].data_type.is_number());
        let values = read(db, "SELECT price * 1.25 FROM t ORDER BY id DESC", None);
        assert_eq!(values.into_iter().map(|value| value.unwrap().to_string()).collect::<Vec<_>>(), ["25", "1.875"]);
        db.describe("DELETE FROM t RETURNING price * 2", &[]).unwrap();
        assert_has(&db.describe("DELETE FROM t", &[]).unwrap_err().message, "not a query");
        assert_eq!(oracle.count("t"), 2);
    });
}

#[test]
fn a_value_that_its_type_cannot_hold_is_a_fault_of_its_row() {
    on_all(TABLE, |_, db| {
        let values = read(db, "SELECT price FROM t ORDER BY id", Some(DataType::I4));
        assert_has(values[0].as_ref().unwrap_err(), "would be rounded");
        assert_eq!(values[1], Ok(20.into()));
    });
}

#[test]
fn a_read_streams_and_can_stop_early() {
    on_native("", |oracle, db| {
        let sql = format!("{} SELECT i FROM n ORDER BY i", counting_on(oracle, 30_000));
        let values = read(db, &sql, Some(DataType::I4));
        assert!(values.into_iter().eq((1..=30_000).map(|int| Ok(Value::from(int)))));
        for (in_transaction, rows) in [(false, 2_000_000_000), (true, 30_000)] {
            if in_transaction {
                db.begin().unwrap();
            }
            let mut batches = 0;
            let sql = format!("{} SELECT i FROM n", counting_on(oracle, rows));
            let stopped = db.read(&sql, &[], &[Some(DataType::I4)], &mut |_, _| {
                batches += 1;
                ControlFlow::Break(())
            });
            assert_eq!((stopped, batches), (Ok(()), 1));
            assert_eq!(query(db, "SELECT 7", &[]), ["7"]);
        }
        db.commit().unwrap();
    });
}

#[test]
fn a_spool_larger_than_its_memory_gives_every_row_back() {
    on_both("", |_, db| {
        let pad = "x".repeat(600);
        let sql = format!("{} SELECT nullif(i % 7, 0), i || '{pad}', i % 3 = 0 FROM n", counting(45_000));
        let types = [DataType::I4, DataType::STRING, DataType::Bool].map(Some);
        let mut next = 1;
        for batch in Spool::read(db, &sql, &[], &types).unwrap() {
            let (columns, rows) = batch.unwrap();
            for row in 0..rows {
                assert_eq!(columns[0].column.value(row).as_i64(), Some(next % 7).filter(|rest| *rest != 0));
                assert_eq!(columns[1].column.value(row), Value::text(format!("{next}{pad}")));
                assert_eq!(columns[2].column.value(row), Value::from(next % 3 == 0));
                next += 1;
            }
        }
        assert_eq!(next, 45_001);
    });
}

#[test]
fn an_interrupt_stops_the_running_statement_and_no_later_one() {
    on_native(TABLE, |oracle, db| {
        if oracle.is_babelfish() {
            return println!("skipped: Babelfish cannot stop a statement");
        }
        let endless = format!("{} INSERT INTO t (id) SELECT max(i) FROM n", counting_on(oracle, 2_000_000_000));
        let began = Instant::now();
        let error = interrupted(db.interrupter(), || failure(db, &endless, &[]));
        assert_eq!(error.kind, DbErrorKind::Cancelled);
        assert!(began.elapsed() < Duration::from_secs(10));
        db.interrupter()();
        assert_eq!(query(db, &format!("{} SELECT max(i) FROM n", counting_on(oracle, 50_000)), &[]), ["50000"]);
        assert_eq!(oracle.count("t"), 2);
    });
}

#[test]
fn an_interrupt_ends_a_wait_for_a_lock() {
    on_all(TABLE, |oracle, db| {
        if oracle.is_babelfish() {
            return println!("skipped: Babelfish cannot stop a statement");
        }
        let mut holder = connect(oracle);
        holder.begin().unwrap();
        query(&mut *holder, "UPDATE t SET name = 'held'", &[]);
        let error = interrupted(db.interrupter(), || failure(db, "UPDATE t SET name = 'waiting'", &[]));
        assert_eq!(error.kind, DbErrorKind::Cancelled);
        holder.commit().unwrap();
        assert_eq!(oracle.count("t WHERE name = 'held'"), 2);
    });
}
