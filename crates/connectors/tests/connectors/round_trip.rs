//! Every SSIS type, into each database and back. Another driver checks what was stored.

use std::cell::RefCell;

use piton_connectors::database::{Database, Dialect, Rows};
use piton_expr::DataType::*;
use piton_expr::calendar::{DAYS, TICKS_PER_DAY, pack_offset, unpack_offset};
use piton_expr::{Column, DataType, Datum, Value};
use piton_testkit::{Postgres, SqlServer, Sqlite, TestDatabase};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::*;

/// Each type, with a column that holds all of its values on PostgreSQL and on SQLite.
const COLUMNS: &[(DataType, &str, &str)] = &[
    (Bool, "boolean", "boolean"),
    (I1, "smallint", "tinyint"),
    (I2, "smallint", "smallint"),
    (I4, "integer", "int"),
    (I8, "bigint", "bigint"),
    (Ui1, "smallint", "tinyint"),
    (Ui2, "integer", "int"),
    (Ui4, "bigint", "bigint"),
    (Ui8, "numeric(20)", "text"),
    (R4, "real", "real"),
    (R4, "double precision", "text"),
    (R8, "double precision", "double"),
    (Cy, "numeric(19,4)", "text"),
    (Decimal { scale: 7 }, "numeric", ""),
    (Numeric { precision: 9, scale: 2 }, "numeric(9,2)", "numeric(9,2)"),
    (Numeric { precision: 15, scale: 5 }, "numeric(60,9)", "numeric"),
    (Numeric { precision: 38, scale: 0 }, "numeric(38)", "text"),
    (Numeric { precision: 38, scale: 13 }, "numeric(38,13)", "text"),
    (Numeric { precision: 38, scale: 38 }, "numeric(38,38)", "text"),
    (Str { length: 20, code_page: 1252 }, "varchar(20)", "varchar(20)"),
    (WStr { length: 40 }, "varchar(40)", "nvarchar(40)"),
    (Text { code_page: 1252 }, "text", "text"),
    (NText, "text", "text"),
    (Bytes { length: 20 }, "bytea", "varbinary(20)"),
    (Image, "bytea", "blob"),
    (Guid, "uuid", "uniqueidentifier"),
    (DbDate, "date", "date"),
    (DbTime, "time(0)", "time"),
    (DbTime2 { scale: 6 }, "time", "time(6)"),
    (DbTime2 { scale: 7 }, "text", "time"),
    (DbTimestamp, "timestamp(3)", "datetime"),
    (DbTimestamp2 { scale: 6 }, "timestamp", "timestamp"),
    (DbTimestamp2 { scale: 7 }, "text", "datetime2"),
    (Date, "text", "datetime"),
    (FileTime, "text", "datetime"),
    (DbTimestampOffset { scale: 6 }, "timestamptz", "datetimeoffset"),
    (DbTimestampOffset { scale: 7 }, "text", "datetimeoffset"),
];

const SQL_SERVER_COLUMNS: &[(DataType, &str)] = &[
    (Bool, "bit"),
    (I1, "smallint"),
    (I2, "smallint"),
    (I4, "int"),
    (I8, "bigint"),
    (Ui1, "tinyint"),
    (Ui2, "int"),
    (Ui4, "bigint"),
    (Ui8, "decimal(20)"),
    (R4, "real"),
    (R8, "float"),
    (Cy, "money"),
    (Decimal { scale: 7 }, "decimal(29,7)"),
    (Numeric { precision: 9, scale: 2 }, "numeric(9,2)"),
    (Numeric { precision: 38, scale: 0 }, "numeric(38)"),
    (Numeric { precision: 38, scale: 13 }, "numeric(38,13)"),
    (Numeric { precision: 38, scale: 38 }, "numeric(38,38)"),
    (Str { length: 20, code_page: 1252 }, "varchar(20)"),
    (WStr { length: 40 }, "nvarchar(40)"),
    (WStr { length: 40 }, "nvarchar(4000)"),
    (Text { code_page: 1252 }, "varchar(max)"),
    (NText, "nvarchar(max)"),
    (Bytes { length: 20 }, "varbinary(20)"),
    (Image, "varbinary(max)"),
    (Image, "image"),
    (Guid, "uniqueidentifier"),
    (DbDate, "date"),
    (DbTime, "time(0)"),
    (DbTimestamp2 { scale: 6 }, "datetime2"),
    (DbTimestampOffset { scale: 6 }, "datetimeoffset"),
    (DbTimestampOffset { scale: 3 }, "datetimeoffset(3)"),
];

/// Babelfish loads an empty `text` as null, and loses the last digits of a second.
const BEYOND_BABELFISH: &[(DataType, &str)] = &[
    (Text { code_page: 1252 }, "text"),
    (NText, "ntext"),
    (DbTime2 { scale: 6 }, "time"),
    (DbTimestamp, "datetime2(3)"),
    (DbTime2 { scale: 7 }, "time"),
    (DbTimestamp2 { scale: 7 }, "datetime2"),
    (Date, "datetime2"),
    (FileTime, "datetime2"),
    (DbTimestampOffset { scale: 7 }, "datetimeoffset"),
];

fn datums(of: DataType) -> BoxedStrategy<Datum> {
    let step = 10_i64.pow(7_u32.saturating_sub(of.scale().into()));
    let time = (0..TICKS_PER_DAY).prop_map(move |ticks| ticks - ticks % step);
    let moment = |days| (days, time.clone()).prop_map(|(day, time): (i32, i64)| i64::from(day) * TICKS_PER_DAY + time);
    let int = |ticks: i64| Datum::Int(ticks.into());
    match of {
        Bool => any::<bool>().prop_map(Datum::Bool).boxed(),
        R4 => any::<f32>().prop_map(|float| Datum::Float(float.into())).boxed(),
        R8 => prop_oneof![any::<f64>(), -1e6..1e6].prop_map(Datum::Float).boxed(),
        Str { .. } | Text { .. } => "[ -~é€\t\r\n]{0,20}".prop_map(Datum::Text).boxed(),
        WStr { .. } | NText => "[^\0]{0,20}|\\\\[.N]| ?[0-9]{1,3} ?".prop_map(Datum::Text).boxed(),
        Guid => vec(any::<u8>(), 16).prop_map(Datum::Bytes).boxed(),
        Bytes { .. } | Image => vec(any::<u8>(), 0..=20).prop_map(Datum::Bytes).boxed(),
        DbDate => {
            prop_oneof![DAYS, Just(*DAYS.start()), Just(*DAYS.end())].prop_map(|day| Datum::Int(day.into())).boxed()
        }
        DbTime | DbTime2 { .. } => time.prop_map(int).boxed(),
        DbTimestampOffset { .. } => (moment(DAYS.start() + 1..=DAYS.end() - 1), -840..=840_i16)
            .prop_map(|(ticks, minutes)| Datum::Int(pack_offset(ticks, minutes)))
            .boxed(),
        Date | FileTime => moment(-134_000..=*DAYS.end()).prop_map(int).boxed(),
        DbTimestamp | DbTimestamp2 { .. } => moment(DAYS).prop_map(int).boxed(),
        _ => {
            let (least, most) = of.range().into_inner();
            let any_size = (least..=most, 0..u32::from(of.precision())).prop_map(|(int, cut)| int / 10_i128.pow(cut));
            prop_oneof![5 => any_size, 1 => Just(least), 1 => Just(most), 1 => Just(0)].prop_map(Datum::Int).boxed()
        }
    }
}

fn selected(oracle: &TestDatabase, data_type: DataType) -> String {
    oracle.pick(Dialect::Postgres, Dialect::SqlServer).select_exactly("v".to_owned(), data_type)
}

/// Whether the database, asked through the other driver, says that it has this value.
fn is_stored(oracle: &TestDatabase, id: usize, value: &Value, declared: &str) -> bool {
    let stored = oracle
        .rows(&format!("SELECT {} FROM t WHERE id = {id}", selected(oracle, value.data_type)))
        .remove(0)
        .remove(0);
    let (Some(stored), Some(text)) = (&stored, value.to_exact_text()) else {
        return stored.is_none() && value.is_null();
    };
    let digits = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text.to_owned() }
    };
    match &value.datum {
        Datum::Text(text) => stored == text,
        Datum::Bool(flag) => ["t", "1"].contains(&stored.as_str()) == *flag,
        Datum::Bytes(bytes) => {
            let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            stored.replace(['\\', 'x', '-', '{', '}'], "").to_lowercase() == hex
        }
        Datum::Float(float) if value.data_type == R4 => stored.parse() == Ok(*float as f32),
        Datum::Float(float) => stored.parse() == Ok(*float),
        _ if declared == "timestamptz" || oracle.is_sql_server() && value.data_type.is_temporal() => {
            oracle.count(&format!("t WHERE id = {id} AND v = '{text}'")) == 1
        }
        _ => digits(stored) == digits(&text),
    }
}

fn check(oracle: &TestDatabase, db: &mut dyn Database, values: &[Value], declared: &str) {
    let (data_type, rows) = (values[0].data_type, values.len() as i32);
    let column = Column::from_values(data_type, values);
    query(db, "DELETE FROM t", &[]);
    load(db, "t", &[("id", ints(0..rows)), ("v", column.clone())]).unwrap();
    // This column has no binary form, so PostgreSQL gets these rows as text, and SQL Server as statements.
    let json = Column::repeat(&Value::text("{}"), values.len());
    load(db, "t", &[("id", ints(rows..2 * rows)), ("v", column), ("j", json)]).unwrap();
    db.begin().unwrap();
    for (id, value) in (2 * rows..).zip(values) {
        db.execute("INSERT INTO t (id, v) VALUES (?, ?)", &[id.into(), value.clone()], Rows::None).unwrap();
    }
    db.commit().unwrap();
    let back = read(db, &format!("SELECT {} FROM t ORDER BY id", selected(oracle, data_type)), Some(data_type));
    assert_eq!(back.len(), 3 * values.len());
    for (id, (back, value)) in back.into_iter().zip(values.iter().cycle()).enumerate() {
        let mut expected = value.clone();
        if let (Datum::Int(packed), "timestamptz") = (&mut expected.datum, declared) {
            // That type keeps the instant, and not the offset.
            *packed = pack_offset(unpack_offset(*packed).0, 0);
        }
        assert_eq!(back, Ok(expected), "row {id}: {value}");
        assert!(is_stored(oracle, id, value, declared), "row {id}: {value} is {:?}", oracle.lines("SELECT v FROM t"));
    }
}

fn round_trip(oracle: &TestDatabase, columns: impl Iterator<Item = (DataType, &'static str)>) {
    let db = RefCell::new(connect(oracle));
    let mut failures = Vec::new();
    for (data_type, declared) in columns {
        let json = oracle.pick("json", "nvarchar(3000)");
        oracle.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id integer, v {declared}, j {json})"));
        let value =
            prop_oneof![9 => datums(data_type), 1 => Just(Datum::Null)].prop_map(|datum| Value { data_type, datum });
        let config = Config {
            cases: oracle.pick(3, 1),
            max_shrink_iters: 0,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&vec(value, 25), |values| {
            db.borrow_mut().rollback().unwrap();
            check(oracle, &mut **db.borrow_mut(), &values, declared);
            Ok(())
        });
        db.borrow_mut().rollback().unwrap();
        failures.extend(outcome.err().map(|_| format!("{data_type} in {declared}")));
    }
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
fn every_type_survives_postgres() {
    round_trip(&Postgres::database(), COLUMNS.iter().map(|&(data_type, declared, _)| (data_type, declared)));
}

#[test]
fn every_type_survives_sqlite() {
    round_trip(&Sqlite::database(), COLUMNS.iter().map(|&(data_type, _, declared)| (data_type, declared)));
}

#[test]
fn every_type_survives_sql_server() {
    let Some(oracle) = SqlServer::database() else { return };
    let more = if oracle.is_babelfish() { &[] } else { BEYOND_BABELFISH };
    round_trip(&oracle, SQL_SERVER_COLUMNS.iter().chain(more).copied());
}
