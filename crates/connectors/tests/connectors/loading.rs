//! Bulk loads, and the rows that do not get in.

use piton_connectors::database::{DbErrorKind, Holding, LoadOptions};
use piton_expr::{DataType, Value};

use crate::support::*;

const KEYED: &str = "CREATE TABLE t (id integer PRIMARY KEY)";

#[test]
fn pieces_for_two_tables_share_a_transaction() {
    on_all("CREATE TABLE a (id integer); CREATE TABLE b (id integer)", |oracle, db| {
        let fields = fields(&[("id", ints([]))]);
        let loaders = ["a", "b"].map(|table| db.loader(table, &fields, LoadOptions::default()).unwrap());
        assert!(db.load(&*loaders[0], loaders[0].encode(&[ints([1])], 1).unwrap()).is_err());
        for commits in [false, true] {
            db.begin().unwrap();
            for (table, rows) in [(0, 0..20_000), (0, 0..0), (0, 20_000..40_000), (1, 0..5), (0, 40_000..40_001)] {
                let encoded = loaders[table].encode(&[ints(rows.clone())], rows.len()).unwrap();
                db.load(&*loaders[table], encoded).unwrap();
            }
            if commits { db.commit() } else { db.rollback() }.unwrap();
        }
        assert_eq!(oracle.lines("SELECT count(*), sum(id) FROM a"), ["40001|800020000"]);
        assert_eq!(oracle.count("b"), 5);
    });
}

#[test]
fn a_session_that_ends_in_mid_load_leaves_nothing() {
    on_all(KEYED, |oracle, db| {
        let mut dying = connect(oracle);
        dying.begin().unwrap();
        send(&mut *dying, "t", &[("id", ints(0..20_000))], LoadOptions::default()).unwrap();
        drop(dying);
        load(db, "t", &[("id", ints(0..3))]).unwrap();
        assert_eq!(oracle.count("t"), 3);
    });
}

#[test]
fn a_rejected_row_is_named_by_its_piece_and_place() {
    on_all("CREATE TABLE t (id integer PRIMARY KEY CHECK (id <> 2777))", |oracle, db| {
        let loader = db.loader("t", &fields(&[("id", ints([]))]), LoadOptions::default()).unwrap();
        let duplicate = [ints(0..1000), ints((1000..1400).chain([5]).chain(1400..1500)), ints(1500..1600)];
        let unchecked = [ints(0..1000), ints(1000..2000), ints(2000..3000)];
        for (pieces, place) in [(duplicate, (1, 400)), (unchecked, (2, 777))] {
            let mut db = connect(oracle);
            db.begin().unwrap();
            let mut encoded = pieces.iter().map(|ids| loader.encode(std::slice::from_ref(ids), ids.len()).unwrap());
            let error = encoded.try_for_each(|piece| db.load(&*loader, piece)).and_then(|()| db.flush()).unwrap_err();
            assert_eq!((error.kind, error.is_about_data), (DbErrorKind::Rejected, true));
            // SQL Server and ODBC do not say which row it was.
            let row = Some(place.1).filter(|_| !oracle.is_sql_server() && !oracle.is_odbc());
            assert_eq!((error.piece, error.row), (Some(place.0), row), "{error}");
            assert!(db.commit().is_err());
            assert_eq!(oracle.count("t"), 0);
        }
    });
}

#[test]
fn loading_around_bad_rows_names_each_and_keeps_the_rest() {
    let setup = "CREATE TABLE parent (id integer PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE t (id integer PRIMARY KEY CHECK (id % 50 <> 49), parent integer NOT NULL REFERENCES parent (id))";
    on_all(setup, |oracle, db| {
        let parent = |row| match row {
            0 | 1 => "2",
            20 => "NULL",
            21 => "one",
            _ => "1",
        };
        let ids = ints((0..200).map(|row| if row == 120 { 119 } else { row }));
        let columns = [("id", ids), ("parent", column(DataType::STRING, &(0..200).map(parent).collect::<Vec<_>>()))];
        let loader = db.loader("t", &fields(&columns), LoadOptions::default()).unwrap();
        db.begin().unwrap();
        let faults = db.load_each(&*loader, &unnamed(&columns), 200).unwrap();
        db.commit().unwrap();
        let bad = [0, 1, 20, 21, 49, 99, 120, 149, 199];
        assert_eq!(faults.iter().map(|fault| fault.row).collect::<Vec<_>>(), bad);
        for (fault, cause) in faults.iter().zip(["foreign key", "foreign key", "null", "`one`", "constraint"]) {
            assert_has(&fault.message.to_lowercase(), cause);
        }
        let kept: Vec<_> = (0..200).filter(|row| !bad.contains(row)).map(|row| row.to_string()).collect();
        assert_eq!(oracle.lines("SELECT id FROM t ORDER BY id"), kept);
    });
}

#[test]
fn a_value_is_never_changed_to_fit_its_column() {
    let setup = "CREATE TABLE t (whole integer, small smallint, price numeric(5,2), code varchar(3), day date,
        moment timestamp(3), flag boolean, ratio double precision)";
    on_all(setup, |oracle, db| {
        let (text, time) = (DataType::STRING, DataType::DbTimestamp2 { scale: 7 });
        let cases = [
            ("whole", DataType::R8, "1.5", "rounded"),
            ("whole", text, "1.5", "rounded"),
            ("whole", text, "", "not a value"),
            ("whole", text, "1,000", "not a value"),
            ("small", DataType::I4, "32768", "out of range"),
            ("price", DataType::Cy, "1.005", "rounded"),
            ("price", text, "1.005", "rounded"),
            ("price", DataType::R8, "1.005", "rounded"),
            ("price", DataType::I4, "1000", "out of range"),
            ("code", text, "abcd", "longer than the 3"),
            ("code", text, "abc ", "longer than the 3"),
            ("code", DataType::I4, "1234", "longer than the 3"),
            ("day", time, "2024-01-02 03:04:05", "time of day"),
            ("day", text, "2024-01-02 03:04:05", "time of day"),
            ("day", text, "2023-02-29", "2023-02-29"),
            ("day", text, "01/02/2024", "01/02/2024"),
            ("day", text, "today", "today"),
            ("moment", time, "2024-01-02 03:04:05.0001", "rounded"),
            ("moment", DataType::DbTimestampOffset { scale: 0 }, "2024-01-02 03:04:05+02:00", "offset"),
            ("flag", DataType::I4, "2", "`2`"),
            ("ratio", DataType::I8, "9007199254740993", "rounded"),
        ];
        let mut wrong = Vec::new();
        // MariaDB's `boolean` is an integer.
        for (name, from, value, cause) in cases.into_iter().filter(|case| case.0 != "flag" || !oracle.is_mariadb()) {
            match load(db, "t", &[(name, column(from, &["NULL", value]))]) {
                Err(message) if message.contains(&format!("column `{name}`")) && message.contains(cause) => {}
                outcome => wrong.push(format!("{value} into {name}: {outcome:?}")),
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
        assert_eq!(oracle.count("t"), 0);
    });
}

#[test]
fn a_value_that_fits_a_column_of_another_type_is_converted() {
    on_both("CREATE TABLE t (whole integer, price numeric(5,2), code varchar(3), day date, s text)", |oracle, db| {
        let row = [
            ("whole", column(DataType::STRING, &["-12"])),
            ("price", column(DataType::R8, &["0.35000000000000003"])),
            ("code", column(DataType::STRING, &["é😀ü"])),
            ("day", column(DataType::DbTimestamp, &["2024-01-02 00:00:00"])),
            ("s", column(DataType::Ui8, &["18446744073709551615"])),
        ];
        load(db, "t", &row).unwrap();
        assert_eq!(oracle.lines("SELECT * FROM t"), ["-12|0.35|é😀ü|2024-01-02|18446744073709551615"]);
        oracle.execute("CREATE TABLE u (moment timestamp)");
        load(db, "u", &[("moment", column(DataType::STRING, &["2024-01-02 03:04:05+02:00"]))]).unwrap();
        assert_eq!(oracle.lines("SELECT * FROM u"), ["2024-01-02 01:04:05"]);
    });
}

#[test]
fn nulls_and_identities_are_kept_or_left_to_the_database() {
    on_both("", |oracle, db| {
        let key = if oracle.is_postgres() { "GENERATED BY DEFAULT AS IDENTITY" } else { "PRIMARY KEY AUTOINCREMENT" };
        oracle.execute(&format!(
            "CREATE TABLE t (id integer {key}, s text DEFAULT 'it''s', day date DEFAULT CURRENT_DATE, n integer,
             twice integer GENERATED ALWAYS AS (n * 2) STORED)"
        ));
        let facts =
            |column: &piton_connectors::database::TableColumn| (column.identity, column.has_default, column.generated);
        let known: Vec<_> = db.table_columns("t").unwrap().iter().map(facts).collect();
        assert_eq!(
            known[..4],
            [(true, true, false), (false, true, false), (false, true, false), (false, false, false)]
        );
        let rows = [
            ("id", ints([50, 60])),
            ("s", column(DataType::STRING, &["NULL", "given"])),
            ("day", column(DataType::DbDate, &["2001-01-01", "NULL"])),
            ("n", column(DataType::I4, &["NULL", "4"])),
        ];
        let loaded =
            || oracle.lines("SELECT id, s, CASE WHEN day > '2020-01-01' THEN 'now' ELSE '' || day END, twice FROM t");
        load_with(db, "t", &rows, LoadOptions { keep_nulls: false, keep_identity: false, fast_load: None }).unwrap();
        assert_eq!(loaded(), ["1|it's|2001-01-01|NULL", "2|given|now|8"]);
        load(db, "t", &rows).unwrap();
        assert_eq!(loaded()[2..], ["50|NULL|2001-01-01|NULL", "60|given|NULL|8"]);
        assert_has(&load(db, "t", &[("twice", ints([1]))]).unwrap_err(), "is computed");
    });
}

#[test]
fn a_table_says_whether_it_still_holds_a_load() {
    on_all("CREATE TABLE t (id integer, price numeric(9,2), note text, ratio real)", |oracle, db| {
        let rows = [
            ("id", ints([1, 2])),
            ("price", column(DataType::Cy, &["1", "0.1"])),
            ("note", column(DataType::STRING, &["a", "NULL"])),
            ("ratio", column(DataType::R4, &["1", "0.1"])),
        ];
        let last: Vec<(String, Value)> =
            rows.iter().map(|(name, column)| (name.to_string(), column.value(1))).collect();
        assert_eq!(db.holds("t", 2, &last), Ok(Holding::Empty));
        load(db, "t", &rows).unwrap();
        assert_eq!(db.holds("t", 2, &last), Ok(Holding::Yes));
        assert_eq!(db.holds("t", 3, &last), Ok(Holding::Fewer(2)));
        oracle.execute("UPDATE t SET note = ''");
        assert_eq!(db.holds("t", 2, &last), Ok(Holding::LastRowMissing));
    });
}

#[test]
fn a_row_is_found_at_either_end_of_a_large_table_and_through_a_view() {
    on_both("CREATE TABLE t (id integer, filler text); CREATE VIEW v AS SELECT * FROM t", |oracle, db| {
        let numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 18000)";
        oracle.execute(&format!("INSERT INTO t {numbers} SELECT i, '{}' FROM n", "x".repeat(1900)));
        for (table, at_least) in [("t", 1), ("t", 18_000), ("v", 18_000)] {
            let mut holds = |id: i32| db.holds(table, at_least, &[("id".into(), id.into())]).unwrap();
            assert_eq!([1, 9000, 18_000].map(&mut holds), [Holding::Yes; 3]);
            assert_eq!(holds(0), Holding::LastRowMissing);
        }
    });
}
