//! What only PostgreSQL has.

use piton_connectors::database::{DbErrorKind, Dialect, LoadOptions};
use piton_connectors::sql::{Argument, call_procedure};
use piton_expr::{DataType, Value};
use piton_testkit::Postgres;

use crate::support::*;

#[test]
fn types_without_a_twin_travel_as_text() {
    let setup = "CREATE TYPE mood AS ENUM ('good'); CREATE DOMAIN code AS varchar(2);
        CREATE TABLE t (j jsonb, m mood, a integer[], i interval, c code)";
    on(&Postgres::database(), setup, |oracle, db| {
        let values = ["{\"a\": \"\\t\"}", "good", "{1,2}", "1 day", "ab"];
        let row: Vec<_> =
            ["j", "m", "a", "i", "c"].into_iter().zip(values.map(|text| column(DataType::STRING, &[text]))).collect();
        load(db, "t", &row).unwrap();
        assert_eq!(oracle.lines("SELECT * FROM t"), [values.join("|")]);
        assert_eq!(query(db, "SELECT * FROM t WHERE j ? 'a'", &[]), [values.join("|")]);
        assert_has(&load(db, "t", &[("m", column(DataType::STRING, &["bad"]))]).unwrap_err(), "column `m`");
        assert_has(&load(db, "t", &[("c", column(DataType::STRING, &["ab "]))]).unwrap_err(), "longer than the 2");
        assert_has(&load(db, "t", &[("c", column(DataType::STRING, &["\0"]))]).unwrap_err(), "NUL");
    });
}

#[test]
fn values_beyond_the_ssis_types_are_not_bent() {
    on(&Postgres::database(), "", |_, db| {
        let wide = "1234567890123456789012345678901234567890.5";
        let sql =
            format!("SELECT {wide}, 'infinity'::date, 'NaN'::numeric(9,2), '24:00:00'::time, '0044-03-15 BC'::date");
        assert_eq!(query(db, &sql, &[]), [format!("{wide}|infinity|NaN|24:00:00|0044-03-15 BC")]);
        for value in ["'infinity'::timestamp", "'0044-03-15 BC'::date", "'NaN'::numeric(9,2)", "'10000-01-01'::date"] {
            assert!(read(db, &format!("SELECT {value}"), None)[0].is_err(), "{value}");
        }
        for float in ["Infinity", "-Infinity"] {
            let expected = Value::from(float.parse::<f64>().unwrap());
            assert_eq!(read(db, &format!("SELECT '{float}'::float8"), None), [Ok(expected)]);
        }
    });
}

#[test]
fn the_databases_own_output_settings_change_no_value() {
    let oracle = Postgres::database();
    for setting in
        ["DateStyle = 'SQL, DMY'", "extra_float_digits = -5", "bytea_output = escape", "TimeZone = 'Asia/Kolkata'"]
    {
        oracle.execute(&format!("ALTER DATABASE {} SET {setting}", oracle.name()));
    }
    let sql =
        "SELECT date '2024-01-02', 0.1::float8 + 0.2::float8, '\\x00ff'::bytea, '2024-01-02 00:00Z'::timestamptz(0)";
    let expected = ["2024-01-02|0.30000000000000004|00FF|2024-01-02 05:30:00+05:30"];
    let mut db = connect(&oracle);
    assert_eq!(query(&mut *db, sql, &[]), expected);
    query(&mut *db, "RESET ALL", &[]);
    assert_eq!(query(&mut *db, sql, &[]), expected);
}

#[test]
fn a_parameter_is_not_rounded_into_an_integer_column() {
    on(&Postgres::database(), "CREATE TABLE t (n integer)", |oracle, db| {
        assert_has(&failure(db, "INSERT INTO t (n) VALUES (?)", &[1.5.into()]).message, "parameter 1");
        failure(
            db,
            "MERGE INTO t USING (SELECT 1) s ON true WHEN MATCHED THEN UPDATE SET n = ? WHEN NOT MATCHED THEN DO NOTHING",
            &[1.5.into()],
        );
        assert_eq!(oracle.count("t"), 0);
    });
}

#[test]
fn a_batch_is_atomic_with_parameters_as_it_is_without() {
    on(&Postgres::database(), "CREATE TABLE t (id integer PRIMARY KEY)", |oracle, db| {
        failure(db, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)", &[]);
        failure(db, "INSERT INTO t VALUES (?); INSERT INTO t VALUES (1)", &[1.into()]);
        failure(db, "COPY t FROM STDIN", &[]);
        assert_eq!((db.in_transaction(), oracle.count("t")), (false, 0));
    });
}

#[test]
fn a_procedure_is_called_by_its_sql_server_name() {
    let setup = "CREATE TABLE t (s text);
        CREATE PROCEDURE AddRow(first text, second integer) LANGUAGE sql AS $$ INSERT INTO t VALUES (first || second) $$";
    on(&Postgres::database(), setup, |oracle, db| {
        let call = |procedure, names: [Option<&str>; 2]| {
            let arguments = names.map(|name| Argument { name, is_return_value: false });
            call_procedure(procedure, &arguments, Dialect::Postgres).unwrap().0
        };
        let named = call("[dbo].[AddRow]", [Some("@Second"), Some("First")]);
        query(db, &named, &[1.into(), Value::text("a")]);
        let in_order = call(" public.AddRow;\n", [None; 2]);
        query(db, &in_order, &[Value::text("b"), 2.into()]);
        assert_eq!(oracle.lines("SELECT s FROM t"), ["a1", "b2"]);
        assert_eq!(call_procedure("S.\"Exact\"", &[], Dialect::Postgres).unwrap().0, "CALL \"s\".\"Exact\"()");
        assert_has(&call_procedure("p", &[], Dialect::Sqlite).unwrap_err().message, "no stored procedures");
    });
}

#[test]
fn a_load_survives_a_flood_of_notices_and_can_be_interrupted() {
    let setup = "CREATE TABLE t (id integer, s text);
        CREATE FUNCTION talk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
          RAISE NOTICE '%', NEW.s; IF NEW.id < 0 THEN PERFORM pg_sleep(60); END IF; RETURN NEW; END $$;
        CREATE TRIGGER talk BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION talk()";
    on(&Postgres::database(), setup, |oracle, db| {
        let texts = piton_expr::Column::repeat(&Value::text("x".repeat(4000)), 5000);
        load(db, "t", &[("id", ints(0..5000)), ("s", texts)]).unwrap();
        db.begin().unwrap();
        send(db, "t", &[("id", ints([-1]))], LoadOptions::default()).unwrap();
        assert_eq!(interrupted(db.interrupter(), || db.flush()).unwrap_err().kind, DbErrorKind::Cancelled);
        db.rollback().unwrap();
        assert_eq!(oracle.count("t"), 5000);
    });
}

#[test]
fn a_commit_is_durable_even_where_the_server_would_not_wait() {
    let oracle = Postgres::database();
    oracle.execute(&format!("ALTER DATABASE {} SET synchronous_commit = off", oracle.name()));
    assert_eq!(query(&mut *connect(&oracle), "SHOW synchronous_commit", &[]), ["on"]);
}
