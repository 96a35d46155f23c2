//! What only a connection through ODBC has to guard against. The common suites run through it too.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use piton_connectors::database::{Address, DbErrorKind, LoadOptions, Rows, Savepoint};
use piton_connectors::markers::{Marker, MarkerTable};
use piton_connectors::redact;
use piton_expr::{DataType, Value};
use piton_testkit::{Odbc, Postgres};

use crate::support::*;

#[test]
fn each_spelling_of_a_data_source_is_one_database_and_hides_its_password() {
    let identity = address("odbc:DSN=erp;UID=etl;PWD=other").identity();
    for value in [
        "Dsn=erp;uid=etl;pwd=s3cret",
        "ODBC:PWD={s3cret;}}}; UID = etl ;DSN=erp;",
        "Provider=MSDASQL.1;Persist Security Info=True;Data Source=erp;User ID=etl;Password=s3cret",
        "Provider=MSDASQL;Extended Properties=\"DSN=erp;UID=etl;PWD=s3cret\"",
    ] {
        assert_eq!(address(value).identity(), identity, "{value}");
        assert!(address(value).secrets()[0].starts_with("s3cret"));
        assert!(!redact(value).contains("s3cret"));
    }
    // On Oracle another user has other tables.
    assert_ne!(address("odbc:DSN=erp;UID=other").identity(), identity);
    for value in ["odbc:Driver={None};DBQ=etl/s3cret@erp", "odbc:Driver={None};PWD=s3cret"] {
        let error = try_connect(value).err().unwrap();
        assert_eq!(error.kind, DbErrorKind::Unreachable);
        assert_has(error.help.as_ref().unwrap(), "odbcinst");
        assert!(!format!("{error} {}", redact(value)).contains("s3cret"), "{error}");
    }
}

#[test]
fn a_password_property_replaces_that_of_the_string() {
    for oracle in through_odbc() {
        let wrong = oracle.url().replace(Postgres::PASSWORD, "mistaken");
        let error = try_connect(&wrong).err().unwrap();
        assert!(error.kind == DbErrorKind::Unreachable && !error.message.contains("mistaken"), "{error}");
        let given = Address::parse(&wrong, &[("Password".into(), Postgres::PASSWORD.into())], Path::new("/")).unwrap();
        assert_eq!(query(&mut *given.connect(&Default::default()).unwrap(), "SELECT 7", &[]), ["7"]);
    }
}

#[test]
fn a_table_that_cannot_roll_back_is_refused_before_it_changes() {
    on(&Odbc::mariadb(), "CREATE TABLE Old (id integer) ENGINE = MyISAM", |oracle, db| {
        assert_has(&load(db, "old", &[("id", ints([1]))]).unwrap_err(), "engine MyISAM");
        db.begin().unwrap();
        assert_has(&failure(db, "INSERT INTO `Old` VALUES (1)", &[]).message, "engine MyISAM");
        db.rollback().unwrap();
        assert_eq!(oracle.count("Old"), 0);
        query(db, "INSERT INTO Old VALUES (1); COMMIT", &[]);
        assert_eq!(oracle.count("Old"), 1);
    });
}

#[test]
fn such_a_table_behind_a_trigger_fails_the_commit() {
    on(&Odbc::mariadb(), "CREATE TABLE t (id integer); CREATE TABLE old (id integer) ENGINE = MyISAM", |oracle, db| {
        query(db, "CREATE TRIGGER copy AFTER INSERT ON t FOR EACH ROW BEGIN INSERT INTO old VALUES (1); END;", &[]);
        assert_has(&load(db, "t", &[("id", ints([1]))]).unwrap_err(), "cannot roll back");
        assert_eq!((oracle.count("t"), db.rewrites_rows("t")), (0, Ok(true)));
    });
}

#[test]
fn a_temporary_table_is_not_taken_for_one() {
    on(&Odbc::mariadb(), "CREATE TABLE t (id integer)", |oracle, db| {
        db.begin().unwrap();
        query(db, "CREATE TEMPORARY TABLE v ENGINE = MEMORY SELECT 1 AS n; INSERT INTO t SELECT n FROM v", &[]);
        db.commit().unwrap();
        assert_eq!(oracle.count("t"), 1);
    });
}

#[test]
fn a_statement_that_would_commit_is_refused_inside_a_transaction() {
    on(&Odbc::mariadb(), "CREATE TABLE t (id integer); CREATE TABLE u (id integer)", |oracle, db| {
        for sql in [
            "TRUNCATE u",
            "SELECT 'it\\'s'; DROP TABLE u",
            "# it's\nCREATE INDEX i ON u (id)",
            "/*!50000 ALTER TABLE u ADD n integer */",
            "LOCK TABLES u WRITE",
            "SET autocommit = 1",
            "START TRANSACTION READ WRITE",
            "COMMIT AND CHAIN",
        ] {
            db.begin().unwrap();
            query(db, "INSERT INTO t VALUES (TRUNCATE(1.5, 0)); CREATE TEMPORARY TABLE IF NOT EXISTS v (n int)", &[]);
            assert_has(&failure(db, sql, &[]).message, "transaction");
            db.rollback().unwrap();
            assert_eq!(oracle.count("t"), 0, "{sql}");
        }
    });
}

#[test]
fn a_deadlock_leaves_nothing_to_commit() {
    on_odbc("CREATE TABLE t (id integer PRIMARY KEY, n integer); INSERT INTO t VALUES (1, 0), (2, 0)", |oracle, _| {
        let mut sessions = [1, 2].map(|id| {
            let mut db = connect(oracle);
            db.begin().unwrap();
            query(&mut *db, "UPDATE t SET n = n + 1 WHERE id = ?", &[id.into()]);
            db
        });
        thread::scope(|scope| {
            for (db, id) in sessions.iter_mut().zip([2, 1]) {
                scope.spawn(move || {
                    let updated = db.execute("UPDATE t SET n = n + 1 WHERE id = ?", &[id.into()], Rows::None);
                    let inserted = db.execute("INSERT INTO t VALUES (?, 1)", &[(id + 2).into()], Rows::None);
                    assert_eq!([inserted.is_ok(), db.commit().is_ok()], [updated.is_ok(); 2]);
                });
            }
        });
        assert_eq!(oracle.lines("SELECT n FROM t"), ["1"; 3]);
    });
}

#[test]
fn a_savepoint_undoes_only_what_followed_it() {
    on_odbc("CREATE TABLE t (id integer PRIMARY KEY)", |oracle, db| {
        db.begin().unwrap();
        db.savepoint(Savepoint::Set, "outer_one").unwrap();
        query(db, "INSERT INTO t VALUES (1)", &[]);
        db.savepoint(Savepoint::Set, "inner_one").unwrap();
        failure(db, "INSERT INTO t VALUES (2); INSERT INTO t VALUES (1)", &[]);
        db.savepoint(Savepoint::RollBack, "inner_one").unwrap();
        query(db, "INSERT INTO t VALUES (3)", &[]);
        db.savepoint(Savepoint::Release, "outer_one").unwrap();
        db.commit().unwrap();
        assert_eq!(oracle.lines("SELECT id FROM t ORDER BY id"), ["1", "3"]);
    });
}

#[test]
fn a_lax_server_cuts_and_replaces_nothing() {
    let setup = "CREATE TABLE t (code varchar(3), note tinytext, latin varchar(9) CHARACTER SET latin1,
        kind enum('a', 'bb'), data tinyblob, wide decimal(60,2))";
    on(&Odbc::mariadb(), setup, |oracle, db| {
        let long = "é".repeat(200);
        let cases =
            [("note", &*long), ("latin", "Ω"), ("kind", "c"), ("data", &long), ("wide", "1.005"), ("code", "a\0b")];
        for (name, value) in cases {
            let rows = [(name, column(DataType::STRING, &["NULL", value, "NULL"]))];
            let loader = db.loader("t", &fields(&rows), LoadOptions::default()).unwrap();
            db.begin().unwrap();
            let faults = db.load_each(&*loader, &unnamed(&rows), 3).unwrap();
            db.rollback().unwrap();
            assert_eq!(faults.iter().map(|fault| fault.row).collect::<Vec<_>>(), [1], "{name}");
        }
        assert_has(&failure(db, "INSERT INTO t (code) VALUES (?)", &[Value::text("abcd")]).message, "too long");
        assert_eq!(oracle.count("t"), 0);
    });
}

#[test]
fn a_value_that_only_mysql_has_is_a_fault_of_its_row() {
    let setup = "CREATE TABLE t (day date, at datetime, span time); \
        INSERT INTO t VALUES ('0000-00-00', '2024-00-00 01:02:03', '100:00:00'), ('2024-01-00', '0000-00-00', '-01:00:00')";
    on(&Odbc::mariadb(), setup, |_, db| {
        for name in ["day", "at", "span"] {
            let values = read(db, &format!("SELECT {name} FROM t"), None);
            assert!(values.len() == 2 && values.iter().all(Result::is_err), "{name}: {values:?}");
        }
    });
}

#[test]
fn a_size_that_the_driver_makes_up_limits_nothing() {
    on(&Odbc::postgres(), "CREATE TABLE t (s varchar, n numeric, at timestamptz, long varchar(300))", |_, db| {
        let (text, number) = ("x".repeat(9000), "0.1234567890123");
        let at = column(DataType::DbTimestampOffset { scale: 0 }, &["2024-01-02 03:04:05+02:00"]);
        load(
            db,
            "t",
            &[("s", column(DataType::STRING, &[&text])), ("n", column(DataType::STRING, &[number])), ("at", at)],
        )
        .unwrap();
        for (name, value) in [("s", &*text), ("n", number), ("at", "2024-01-02 01:04:05")] {
            assert_eq!(read(db, &format!("SELECT {name} FROM t"), None).remove(0).unwrap().to_string(), value);
        }
        assert_has(&load(db, "t", &[("long", column(DataType::STRING, &[&" ".repeat(301)]))]).unwrap_err(), "300");
        let zoned = [Some(DataType::DbTimestampOffset { scale: 6 })];
        let refusal = db.read("SELECT at FROM t", &[], &zoned, &mut |_, _| unreachable!()).unwrap_err();
        assert_has(&refusal.message, "time zone");
    });
}

#[test]
fn nulls_and_identities_are_kept_or_left_to_the_database() {
    on_odbc("", |oracle, db| {
        let key = if oracle.is_postgres() { "GENERATED ALWAYS AS IDENTITY" } else { "AUTO_INCREMENT PRIMARY KEY" };
        oracle.execute(&format!("CREATE TABLE t (id integer {key}, s varchar(9) DEFAULT 'it''s', n integer)"));
        let rows = [
            ("ID", ints([0, 60])),
            ("s", column(DataType::STRING, &["NULL", "given"])),
            ("n", column(DataType::I4, &["NULL", "4"])),
        ];
        load_with(db, "[dbo].[T]", &rows, LoadOptions { keep_nulls: false, keep_identity: false, fast_load: None })
            .unwrap();
        load(db, "t", &rows).unwrap();
        assert_eq!(
            oracle.lines("SELECT * FROM t ORDER BY id"),
            ["0|NULL|NULL", "1|it's|NULL", "2|given|4", "60|given|4"]
        );
        assert_has(&load(db, "nothing", &rows).unwrap_err(), "no table `nothing`");
    });
}

#[test]
fn a_resume_waits_for_the_commit_that_a_dead_run_had_sent() {
    on_odbc("", |oracle, db| {
        let (table, text) = (MarkerTable::new(MarkerTable::DEFAULT_NAME), |text: &str| text.to_owned());
        let marker = Marker {
            checkpoint: text("c"),
            step: text("s"),
            run: text("r"),
            ticket: 1,
            complete: true,
            payload: "é".repeat(70_000),
        };
        let mut dead = connect(oracle);
        table.ensure(&mut *dead).unwrap();
        dead.begin().unwrap();
        table.write(&mut *dead, &marker).unwrap();
        thread::scope(|scope| {
            scope.spawn(move || {
                thread::sleep(Duration::from_millis(300));
                dead.commit().unwrap();
            });
            assert!(table.read(db, "c", "s").unwrap() == [marker]);
        });
    });
}

#[test]
fn an_interrupt_stops_the_running_statement_and_no_later_one() {
    on_odbc("", |oracle, db| {
        let began = Instant::now();
        let sql = if oracle.is_postgres() { "SELECT pg_sleep(60)" } else { "SELECT SLEEP(60)" };
        assert_eq!(interrupted(db.interrupter(), || failure(db, sql, &[])).kind, DbErrorKind::Cancelled);
        assert!(began.elapsed() < Duration::from_secs(10));
        db.interrupter()();
        assert_eq!(query(db, "SELECT 7", &[]), ["7"]);
    });
}

#[test]
fn a_read_gives_every_row_or_stops_early_and_describing_runs_nothing() {
    on_odbc("CREATE TABLE t (id integer)", |oracle, db| {
        load(db, "t", &[("id", ints(0..20_000))]).unwrap();
        assert!(
            read(db, "SELECT id FROM t ORDER BY id", None).into_iter().eq((0..20_000).map(|id| Ok(Value::from(id))))
        );
        let mut batches = 0;
        let stopped = db.read("SELECT id FROM t", &[], &[], &mut |_, _| {
            batches += 1;
            std::ops::ControlFlow::Break(())
        });
        assert_eq!((stopped, batches), (Ok(()), 1));
        assert_has(&db.describe("DELETE FROM t WHERE id > ?", &[0.into()]).unwrap_err().message, "not a query");
        assert_eq!(oracle.count("t"), 20_000);
    });
}

#[test]
fn a_rejected_row_is_found_among_thousands() {
    on_odbc("CREATE TABLE t (id integer PRIMARY KEY CHECK (id <> 2499))", |oracle, db| {
        let rows = [("id", ints((0..2600).map(|id| if id == 1499 { 7 } else { id })))];
        let complaint = load(db, "t", &rows).unwrap_err();
        let loader = db.loader("t", &fields(&rows), LoadOptions::default()).unwrap();
        db.begin().unwrap();
        let faults = db.load_each(&*loader, &unnamed(&rows), 2600).unwrap();
        db.commit().unwrap();
        assert_eq!(faults[0].message, complaint);
        assert_eq!(
            (faults.iter().map(|fault| fault.row).collect::<Vec<_>>(), oracle.count("t")),
            (vec![1499, 2499], 2598)
        );
    });
}
