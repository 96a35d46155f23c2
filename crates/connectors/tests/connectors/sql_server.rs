//! What only SQL Server has.

use piton_connectors::database::{
    Call, Database, DbErrorKind, Dialect, FastLoad, Holding, LoadOptions, Rows, Savepoint,
};
use piton_connectors::sql::{Argument, bind_names, call_procedure};
use piton_expr::{Column, DataType, Value};

use crate::support::*;

fn fast(fast_load: FastLoad) -> LoadOptions {
    LoadOptions { fast_load: Some(fast_load), ..LoadOptions::default() }
}

/// The first result, then the outputs.
fn call(db: &mut dyn Database, sql: &str, params: &[Value], markers: &[usize], outputs: &[usize]) -> Vec<String> {
    let (rows, values) = db.call(&Call { sql, params, markers, outputs }, Rows::All).unwrap();
    lines(&rows.unwrap_or_default()).into_iter().chain(values.iter().map(Value::to_string)).collect()
}

#[test]
fn a_procedure_gives_its_rows_outputs_and_status_however_it_is_called() {
    let setup = "CREATE PROCEDURE p @n int, @word nvarchar(20) OUTPUT, @part numeric(9,3) OUTPUT AS
        BEGIN SELECT @n * 2; SET @word = N'é' + CAST(@n AS nvarchar(9)); SET @part = 1.125; RETURN 7 END";
    on_sql_server(setup, |_, db| {
        let params = [
            Value::null(DataType::I4),
            21.into(),
            Value::null(DataType::STRING),
            Value::null(DataType::Numeric { precision: 9, scale: 3 }),
        ];
        let expected = ["42", "7", "é21", "1.125"];
        for sql in ["EXEC ? = p ?, ? OUTPUT, ? OUT", "EXEC ?=dbo.p ?,?,?", "{? = call p(?, ?, ?)}"] {
            assert_eq!(call(db, sql, &params, &[0, 1, 2, 3], &[0, 2, 3]), expected, "{sql}");
        }
        let names = ["status", "n", "word", "part"];
        let named = "EXEC @status = p @part = @part OUTPUT, @n = @n, @word = @word OUTPUT";
        let arguments = names.map(|name| Argument { name: Some(name), is_return_value: name == "status" });
        for (sql, markers) in [
            bind_names(named, &names, Dialect::SqlServer),
            call_procedure("[dbo].p", &arguments, Dialect::SqlServer).unwrap(),
        ] {
            assert_eq!(call(db, &sql, &params, &markers, &[0, 2, 3]), expected, "{sql}");
        }
        assert_eq!(call(db, "SET ? = 1.125", &[Value::null(DataType::Decimal { scale: 0 })], &[0], &[0]), ["1.125"]);
        let early = "SELECT ? = 5 SET ? = ? + 1 IF 'a' = 'a' RETURN SET ? = 0";
        assert_eq!(call(db, early, &params[..1], &[0; 4], &[0]), ["6"]);
    });
}

#[test]
fn nulls_and_identities_are_kept_or_left_to_the_database() {
    // The wide column sends the rows as statements.
    for filler in ["nvarchar(9)", "nvarchar(4000)"] {
        let setup =
            format!("CREATE TABLE t (id int IDENTITY, s varchar(9) DEFAULT 'none', f {filler}, twice AS id * 2)");
        on_sql_server(&setup, |oracle, db| {
            let texts = column(DataType::STRING, &["NULL", "given"]);
            let rows = [("id", ints([50, 60])), ("s", texts.clone()), ("f", texts)];
            load_with(db, "t", &rows, LoadOptions { keep_nulls: false, keep_identity: false, fast_load: None })
                .unwrap();
            load(db, "t", &rows).unwrap();
            let expected = ["1|none|NULL|2", "2|given|given|4", "50|NULL|NULL|100", "60|given|given|120"];
            assert_eq!(oracle.lines("SELECT * FROM t ORDER BY id"), expected);
            assert_has(&load(db, "t", &[("twice", ints([1]))]).unwrap_err(), "is computed");
        });
    }
}

#[test]
fn a_null_for_a_required_column_takes_its_default_or_is_refused() {
    on_sql_server("CREATE TABLE t (n int NOT NULL DEFAULT 9)", |oracle, db| {
        let rows = [("n", column(DataType::I4, &["1", "NULL"]))];
        assert_has(&load(db, "t", &rows).unwrap_err(), "column `n`: it cannot be null");
        load_with(db, "t", &rows, LoadOptions { keep_nulls: false, ..LoadOptions::default() }).unwrap();
        assert_eq!(oracle.lines("SELECT n FROM t ORDER BY n"), ["1", "9"]);
    });
}

#[test]
fn constraints_and_triggers_follow_the_fast_load_options() {
    on_sql_server(
        "CREATE TABLE t (id int CHECK (id > 0), wide nvarchar(4000)); CREATE TABLE fired (n int)",
        |oracle, db| {
            assert!(!db.rewrites_rows("t").unwrap());
            oracle
                .execute("CREATE TRIGGER counts ON t AFTER INSERT AS INSERT INTO fired SELECT count(*) FROM inserted");
            assert!(db.rewrites_rows("t").unwrap());
            let checked = FastLoad { check_constraints: true, table_lock: true, fire_triggers: false };
            assert!(load_with(&mut *connect(oracle), "t", &[("id", ints([-1]))], fast(checked)).is_err());
            load_with(db, "t", &[("id", ints([1, 2]))], fast(checked)).unwrap();
            assert_eq!((oracle.count("t"), oracle.count("fired")), (2, 0));
            load(db, "t", &[("id", ints([3, 4]))]).unwrap();
            assert_eq!(oracle.lines("SELECT n FROM fired"), ["1", "1"]);
            let wide = [("wide", column(DataType::STRING, &["a"]))];
            assert_has(&load_with(db, "t", &wide, fast(checked)).unwrap_err(), "would fire the trigger");
            // Babelfish has neither of these two.
            if !oracle.is_babelfish() {
                load_with(
                    db,
                    "t",
                    &[("id", ints([-1, 5, 6]))],
                    fast(FastLoad { fire_triggers: true, ..FastLoad::default() }),
                )
                .unwrap();
                assert_eq!(oracle.lines("SELECT n FROM fired ORDER BY n"), ["1", "1", "3"]);
            }
        },
    );
}

#[test]
fn long_values_and_xml_arrive_whole() {
    on_sql_server("CREATE TABLE t (s nvarchar(max), b varbinary(max), x xml)", |oracle, db| {
        let text = "é".repeat(100_000);
        let bytes = Value { data_type: DataType::Image, datum: piton_expr::Datum::Bytes(vec![7; 100_000]) };
        load(db, "t", &[("s", column(DataType::STRING, &[&text])), ("b", Column::repeat(&bytes, 1))]).unwrap();
        assert_eq!(read(db, "SELECT s FROM t", Some(DataType::STRING)), [Ok(Value::text(text))]);
        assert_eq!(read(db, "SELECT b FROM t", Some(DataType::Image)), [Ok(bytes)]);
        load(db, "t", &[("x", column(DataType::STRING, &["<a>b</a>"]))]).unwrap();
        assert_eq!(oracle.lines("SELECT x FROM t WHERE x IS NOT NULL"), ["<a>b</a>"]);
    });
}

#[test]
fn what_the_server_would_change_silently_is_refused() {
    on_sql_server(
        "CREATE TABLE t (narrow varchar(9), wide nvarchar(2), m smallmoney, d datetime, f float)",
        |_, db| {
            for (name, from, value, cause) in [
                ("narrow", DataType::STRING, "日本", "code page 1252"),
                ("wide", DataType::STRING, "a😀", "longer than the 2"),
                ("m", DataType::I4, "214749", "out of range for smallmoney"),
                ("d", DataType::DbDate, "1752-12-31", "out of range for datetime"),
                ("f", DataType::R8, "NaN", "out of range"),
            ] {
                assert_has(&load(db, "t", &[(name, column(from, &[value]))]).unwrap_err(), cause);
            }
            let amounts = "SELECT CAST(v AS money) FROM (VALUES (199999999999.9999), (922337203685477.5807)) a (v)";
            let amounts = read(db, amounts, Some(DataType::Cy));
            assert_eq!(amounts[0], Ok(typed(DataType::Cy, "199999999999.9999")));
            assert_has(amounts[1].as_ref().unwrap_err(), "decimal(19,4)");
        },
    );
}

#[test]
fn datetimes_round_as_on_the_server_and_a_value_that_was_read_finds_its_row() {
    on_sql_server("CREATE TABLE t (old datetime, small smalldatetime, new datetime2)", |_, db| {
        let times = ["2024-02-28 23:59:59.999", "2024-02-29 08:00:29.002", "2024-02-29 08:00:30.007"];
        let moments = column(DataType::DbTimestamp, &times);
        load(db, "t", &["old", "small", "new"].map(|name| (name, moments.clone()))).unwrap();
        let stored = db.execute("SELECT old, small FROM t ORDER BY old", &[], Rows::All).unwrap().unwrap();
        let expected = [
            ["2024-02-29 00:00:00", "2024-02-29 08:00:29.003", "2024-02-29 08:00:30.007"],
            ["2024-02-29 00:00:00", "2024-02-29 08:00:00", "2024-02-29 08:01:00"],
        ];
        for (row, time) in times.iter().enumerate() {
            let [old, small] = [0, 1].map(|at| stored.columns[at].value(row));
            assert_eq!([&old, &small], expected.map(|texts| typed(DataType::DbTimestamp, texts[row])).each_ref());
            assert_eq!(query(db, "SELECT count(*) FROM t WHERE old = ?", &[old]), ["1"]);
            assert_eq!(query(db, "SELECT count(*) FROM t WHERE t.new = ?", &[typed(DataType::Date, time)]), ["1"]);
            assert_eq!(db.holds("t", 3, &[("old".into(), moments.value(row))]), Ok(Holding::Yes));
        }
    });
}

#[test]
fn describing_changes_nothing() {
    on_sql_server("CREATE TABLE t (name nvarchar(5), price decimal(9,2)); INSERT t VALUES ('a', 1.5)", |oracle, db| {
        let types = |db: &mut dyn Database, sql, params: &[Value]| {
            db.describe(sql, params)
                .unwrap()
                .into_iter()
                .map(|field| (field.name, field.data_type.scale()))
                .collect::<Vec<_>>()
        };
        let expected = [("name".to_owned(), 0), ("price".to_owned(), 2)];
        assert_eq!(types(db, "SELECT * FROM t", &[]), expected);
        assert_eq!(types(db, "WITH w AS (SELECT * FROM t) SELECT * FROM w WHERE price > ?", &[1.into()]), expected);
        assert_has(&db.describe("DELETE FROM t", &[]).unwrap_err().message, "not a query");
        assert_eq!(oracle.count("t"), 1);
    });
}

#[test]
fn a_temporary_table_lasts_and_takes_a_load() {
    on_sql_server("", |_, db| {
        query(db, "CREATE TABLE #w (id int)", &[]);
        load(db, "#w", &[("id", ints([1, 2]))]).unwrap();
        assert_eq!(query(db, "SELECT sum(id) FROM #w WHERE id > ?", &[0.into()]), ["3"]);
    });
}

#[test]
fn a_savepoint_undoes_a_failed_load_and_a_rollback_ends_a_transaction_that_was_given_up() {
    on_sql_server("CREATE TABLE t (id int PRIMARY KEY)", |oracle, db| {
        db.begin().unwrap();
        query(db, "INSERT t VALUES (1)", &[]);
        db.savepoint(Savepoint::Set, "s").unwrap();
        send(db, "t", &[("id", ints([2, 1]))], LoadOptions::default()).unwrap_err();
        db.savepoint(Savepoint::RollBack, "s").unwrap();
        db.commit().unwrap();
        query(db, "SET XACT_ABORT ON BEGIN TRAN INSERT t VALUES (3)", &[]);
        failure(db, "INSERT t VALUES (1)", &[]);
        failure(db, "INSERT t VALUES (4) COMMIT", &[]);
        query(db, "ROLLBACK TRAN", &[]);
        assert_eq!((db.in_transaction(), oracle.lines("SELECT id FROM t")), (false, vec!["1".to_owned()]));
    });
}

#[test]
fn an_interrupted_transaction_leaves_nothing_and_the_session_goes_on() {
    on_sql_server("CREATE TABLE t (id int); INSERT t VALUES (1)", |oracle, db| {
        let mut holder = connect(oracle);
        holder.begin().unwrap();
        query(&mut *holder, "UPDATE t SET id = 2", &[]);
        db.begin().unwrap();
        let error = interrupted(db.interrupter(), || failure(db, "UPDATE t SET id = 3", &[]));
        assert_eq!(error.kind, DbErrorKind::Cancelled);
        db.rollback().unwrap();
        holder.commit().unwrap();
        assert_eq!(query(db, "SELECT id FROM t", &[]), ["2"]);
    });
}

#[test]
fn taking_over_ends_the_sessions_of_that_run_and_no_others() {
    on_sql_server("CREATE TABLE t (id int)", |oracle, db| {
        let [mut dead, mut bystander] = ["run", "other run"].map(|run| {
            let mut db = connect(oracle);
            db.fence(run).unwrap();
            db
        });
        dead.begin().unwrap();
        query(&mut *dead, "INSERT t VALUES (1)", &[]);
        db.end_sessions("run").unwrap();
        db.fence("run").unwrap();
        assert_eq!(dead.commit().unwrap_err().kind, DbErrorKind::ConnectionLost);
        assert_eq!(query(&mut *bystander, "SELECT count(*) FROM t", &[]), ["0"]);
        connect(oracle).fence("run").unwrap();
    });
}
