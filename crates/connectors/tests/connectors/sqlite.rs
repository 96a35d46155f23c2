//! What SQLite would get silently wrong on its own.

use piton_connectors::database::{DbErrorKind, Rows};
use piton_expr::{DataType, Value};
use piton_testkit::Sqlite;

use crate::support::*;

const NUMBERS: &str = "CREATE TABLE t (a integer, b integer, zero integer); INSERT INTO t VALUES (7, 2, 0)";
const WIDE: DataType = DataType::Numeric { precision: 30, scale: 10 };

#[test]
fn division_by_zero_is_an_error() {
    on(&Sqlite::database(), NUMBERS, |oracle, db| {
        for sql in [
            "SELECT 1/0",
            "SELECT 1 % 0",
            "SELECT 1 % 0.5",
            "SELECT 1.0 / -0.0",
            "SELECT 1 / '0'",
            "SELECT a / t.zero FROM t",
            "SELECT a / b / zero FROM t",
            "SELECT a / (b - 2) AS x FROM t",
            "SELECT a / sum(zero) OVER () FROM t",
            "SELECT a / CASE WHEN a > 0 THEN 0 END FROM t",
            "SELECT a / (SELECT zero / b FROM t) FROM t",
            "SELECT * FROM t WHERE a / CAST(zero AS real) > 1",
            "WITH w AS (SELECT a / zero AS x FROM t) SELECT x FROM w",
            "UPDATE t SET a = a / zero",
            "INSERT INTO t (a) VALUES (1 / 0)",
            "DELETE FROM t WHERE a / zero IS NULL",
            "CREATE TABLE u AS SELECT a / zero FROM t",
        ] {
            assert_has(&failure(db, sql, &[]).message, "division by zero");
        }
        assert_has(&failure(db, "SELECT 1 / ?", &[0.into()]).message, "division by zero");
        assert_eq!(oracle.lines("SELECT * FROM t"), ["7|2|0"]);
    });
}

#[test]
fn guarding_a_division_changes_neither_its_result_nor_its_name() {
    on(&Sqlite::database(), NUMBERS, |oracle, db| {
        for (expression, name) in [
            ("a / b", None),
            ("a/b*b", None),
            ("a / -b + 1", None),
            ("a % b", None),
            ("a / b || 1", None),
            ("a * 1.0 / t.b", None),
            ("a / nullif(zero, 0)", None),
            ("CASE WHEN zero = 0 THEN 0 ELSE a / zero END", None),
            ("a / count(*) FILTER (WHERE b > 0)", None),
            ("'1/0'", None),
            ("a / b half", Some("half")),
            ("a / b AS \"x/0\"", Some("x/0")),
        ] {
            let sql = format!("SELECT {expression} FROM t");
            let result = db.execute(&sql, &[], Rows::All).unwrap_or_else(|error| panic!("{sql}: {error}")).unwrap();
            assert_eq!(lines(&result), oracle.lines(&sql), "{sql}");
            assert_eq!(result.names, [name.unwrap_or(expression)]);
        }
        query(db, "CREATE VIEW v AS SELECT a / b FROM t", &[]);
        assert_eq!(oracle.lines("SELECT * FROM v"), ["3"]);
    });
}

#[test]
fn a_wide_decimal_never_becomes_a_float() {
    let setup = "CREATE TABLE t (n numeric(30,10), loose numeric, r real, odd string, s text)";
    on(&Sqlite::database(), setup, |oracle, db| {
        let digits = "12345678901234567890.0123456789";
        for name in ["n", "loose", "r", "odd"] {
            let insert = |value: &str| format!("INSERT INTO t ({name}) VALUES ({value})");
            // Text for a float column is read as a float, as on any database.
            for from in [WIDE, DataType::STRING].into_iter().filter(|from| name != "r" || *from == WIDE) {
                let loaded = load(db, "t", &[(name, column(from, &[digits]))]);
                assert_has(&loaded.expect_err(&format!("{from} into {name}")), digits);
            }
            assert_has(&failure(db, &insert("?"), &[typed(WIDE, digits)]).message, digits);
            assert_has(&failure(db, &insert("?"), &[Value::text(digits)]).message, digits);
            assert_has(&failure(db, &insert("(?)"), &[typed(WIDE, digits)]).message, digits);
            assert_has(&failure(db, &insert(&format!("1), ('{digits}'")), &[]).message, digits);
            assert_has(&failure(db, &format!("UPDATE t SET s = s, {name} = '{digits}' WHERE 1"), &[]).message, digits);
            assert_has(&failure(db, &insert(digits), &[]).message, "would round");
        }
        assert_eq!(oracle.count("t"), 0);
        load(db, "t", &[("s", column(WIDE, &[digits])), ("n", column(WIDE, &["12345.0123456789"]))]).unwrap();
        assert_eq!(oracle.lines("SELECT s, n FROM t"), [format!("{digits}|12345.0123456789")]);
        query(db, "INSERT INTO t VALUES (1, 1, 1, 1, ?)", &[typed(WIDE, digits)]);
        query(db, &format!("INSERT INTO t (s) SELECT '{digits}'"), &[]);
        assert_eq!(oracle.lines("SELECT s FROM t"), [digits; 3]);
    });
}

#[test]
fn text_and_nan_are_not_changed_on_the_way_in() {
    on(&Sqlite::database(), "CREATE TABLE t (zip string, r real)", |_, db| {
        assert_has(&load(db, "t", &[("zip", column(DataType::STRING, &["00123"]))]).unwrap_err(), "into a number");
        assert_has(&load(db, "t", &[("r", column(DataType::R8, &["NaN"]))]).unwrap_err(), "NaN");
    });
}

#[test]
fn a_misspelled_quoted_column_is_not_a_string() {
    on(&Sqlite::database(), NUMBERS, |_, db| {
        assert_has(&failure(db, "SELECT \"aa\" FROM t", &[]).message, "no such column");
    });
}

#[test]
fn a_column_of_mixed_values_loses_none() {
    let setup = "CREATE TABLE t (n integer); INSERT INTO t VALUES (1), (2.5), ('three')";
    on(&Sqlite::database(), setup, |_, db| {
        assert_eq!(query(db, "SELECT n FROM t", &[]), ["1", "2.5", "three"]);
        let values = read(db, "SELECT n FROM t", None);
        assert_eq!(values[0], Ok(Value::from(1_i64)));
        assert!(values[1].is_err() && values[2].is_err());
    });
}

#[test]
fn an_existing_file_keeps_its_journal_mode_and_can_be_written_during_a_read() {
    let oracle = Sqlite::database();
    oracle.execute(
        "CREATE TABLE u (i integer); CREATE TABLE t AS
         WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i FROM n",
    );
    let (mut reader, mut writer) = (connect(&oracle), connect(&oracle));
    assert!(!reader.reads_beside_writes());
    let copied = reader.read("SELECT i FROM t", &[], &[], &mut |columns, _| {
        load(&mut *writer, "u", &[("i", columns[0].column.clone())]).unwrap();
        std::ops::ControlFlow::Continue(())
    });
    assert_eq!((copied, oracle.count("u")), (Ok(()), 20_000));
    assert_eq!(oracle.lines("PRAGMA journal_mode"), ["delete"]);
}

#[test]
fn a_file_that_cannot_be_opened_says_why() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("text.db"), "id,name\n".repeat(100)).unwrap();
    for (file, cause) in [("", "is a folder"), ("no/a.db", "folder does not exist"), ("text.db", "not a database")] {
        let error = try_connect(&format!("sqlite:{}", folder.path().join(file).display())).err().unwrap();
        assert_eq!(error.kind, DbErrorKind::Unreachable);
        assert_has(&error.message, cause);
    }
}

#[test]
fn a_statement_in_a_transaction_can_change_more_than_its_undo_log_keeps_in_memory() {
    let rows = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)";
    let schema = format!("CREATE TABLE t (a integer NOT NULL, b); {rows} INSERT INTO t SELECT i, zeroblob(900) FROM n");
    on(&Sqlite::database(), &schema, |oracle, db| {
        db.begin().unwrap();
        db.execute("UPDATE t SET a = a + 1; UPDATE t SET a = a + 1", &[], Rows::None).unwrap();
        db.commit().unwrap();
        assert_eq!(oracle.lines("SELECT min(a), count(*) FROM t"), ["3|5000"]);
    });
}
