//! Every SSIS type, into each database and back. Another driver checks what was stored.

use std::cell::RefCell;
use std::collections::HashSet;
use std::mem::discriminant;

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

/// MariaDB has no offsets, and keeps six digits of a second.
const MARIADB_COLUMNS: &[(DataType, &str)] = &[
    (Bool, "boolean"),
    (I1, "tinyint"),
    (I2, "smallint"),
    (I4, "int"),
    (I8, "bigint"),
    (Ui1, "tinyint unsigned"),
    (Ui2, "smallint unsigned"),
    (Ui4, "int unsigned"),
    (Ui8, "bigint unsigned"),
    (R4, "float"),
    (R8, "double"),
    (Cy, "decimal(19,4)"),
    (Decimal { scale: 7 }, "decimal(29,7)"),
    (Numeric { precision: 15, scale: 5 }, "decimal(60,9)"),
    (Numeric { precision: 38, scale: 0 }, "decimal(38)"),
    (Numeric { precision: 38, scale: 13 }, "decimal(38,13)"),
    (Numeric { precision: 38, scale: 38 }, "decimal(38,38)"),
    (Str { length: 20, code_page: 1252 }, "varchar(20) CHARACTER SET latin1"),
    (WStr { length: 40 }, "varchar(40)"),
    (Text { code_page: 1252 }, "mediumtext"),
    (NText, "longtext"),
    (Bytes { length: 20 }, "varbinary(20)"),
    (Image, "longblob"),
    (Guid, "char(38)"),
    (DbDate, "date"),
    (DbTime, "time"),
    (DbTime2 { scale: 6 }, "time(6)"),
    (DbTime2 { scale: 7 }, "text"),
    (DbTimestamp, "datetime(3)"),
    (DbTimestamp2 { scale: 6 }, "datetime(6)"),
    (DbTimestamp2 { scale: 7 }, "text"),
    (Date, "text"),
    (FileTime, "text"),
    (DbTimestampOffset { scale: 7 }, "text"),
];

/// The ends of a type's range, its empty value and null. A long value is longer than any driver's buffer.
fn extremes(of: DataType) -> Vec<Value> {
    let step = 10_i64.pow(7_u32.saturating_sub(of.scale().into()));
    let (first, last) = (i64::from(*DAYS.start()) * TICKS_PER_DAY, (i64::from(*DAYS.end()) + 1) * TICKS_PER_DAY - step);
    let ints = |all: &[i64]| all.iter().map(|&int| Datum::Int(int.into())).collect();
    let floats =
        |all: [f64; 3]| all.into_iter().flat_map(|float| [float, -float]).chain([0.0]).map(Datum::Float).collect();
    let texts = |unit: &str, count| ["".into(), " ".into(), unit.repeat(count)].map(Datum::Text).to_vec();
    let bytes = |all: &[Vec<u8>]| all.iter().cloned().map(Datum::Bytes).collect();
    let all: Vec<Datum> = match of {
        Bool => vec![Datum::Bool(false), Datum::Bool(true)],
        R4 => floats([f32::MAX, f32::MIN_POSITIVE, 16_777_215.0].map(f64::from)),
        R8 => floats([f64::MAX, f64::MIN_POSITIVE, 0.1 + 0.2]),
        Str { length, .. } => texts("€", length as usize),
        WStr { length } => texts("😀", length as usize / 2),
        Text { .. } => texts("é€ ", 30_000),
        NText => texts("é😀", 30_000),
        Bytes { length } => bytes(&[vec![], vec![0], vec![0xFF; length as usize]]),
        Image => bytes(&[vec![], vec![0], (0..=255).cycle().take(100_000).collect()]),
        Guid => bytes(&[vec![0; 16], vec![0xFF; 16]]),
        DbDate => ints(&[(*DAYS.start()).into(), 0, (*DAYS.end()).into()]),
        DbTime | DbTime2 { .. } => ints(&[0, step, TICKS_PER_DAY - step]),
        Date | FileTime => ints(&[-134_000 * TICKS_PER_DAY, -step, last]),
        DbTimestamp | DbTimestamp2 { .. } => ints(&[first, -step, last]),
        DbTimestampOffset { .. } => [(first, 0), (last, 0), (0, 840), (0, -840)]
            .map(|(ticks, minutes)| Datum::Int(pack_offset(ticks, minutes)))
            .to_vec(),
        _ => [*of.range().start(), 0, 1, *of.range().end()].map(Datum::Int).to_vec(),
    };
    all.into_iter().chain([Datum::Null]).map(|datum| Value { data_type: of, datum }).collect()
}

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
fn is_stored(oracle: &TestDatabase, id: usize, stored: &Option<String>, value: &Value, declared: &str) -> bool {
    let (Some(stored), Some(text)) = (stored, value.to_exact_text()) else {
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
    // MariaDB's client shows six digits of a float, and null bytes as empty ones.
    let shown = match data_type {
        R4 if oracle.is_mariadb() => "v + 0e0".to_owned(),
        Bytes { .. } | Image if oracle.is_mariadb() => "HEX(v)".to_owned(),
        _ => selected(oracle, data_type),
    };
    let stored = oracle.rows(&format!("SELECT {shown} FROM t ORDER BY id"));
    for (id, (back, value)) in back.into_iter().zip(values.iter().cycle()).enumerate() {
        let mut expected = value.clone();
        if let (Datum::Int(packed), "timestamptz") = (&mut expected.datum, declared) {
            // That type keeps the instant, and not the offset.
            *packed = pack_offset(unpack_offset(*packed).0, 0);
        }
        assert_eq!(back, Ok(expected), "row {id}: {value}");
        let stored = &stored[id][0];
        assert!(is_stored(oracle, id, stored, value, declared), "row {id}: {value} is {stored:?}");
    }
}

fn round_trip(oracle: &TestDatabase, columns: impl Iterator<Item = (DataType, &'static str)>) {
    let db = RefCell::new(connect(oracle));
    let (mut failures, mut kinds) = (Vec::new(), HashSet::new());
    for (data_type, declared) in columns {
        kinds.insert(discriminant(&data_type));
        let json = oracle.pick("json", "nvarchar(3000)");
        oracle.execute(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id integer, v {declared}, j {json})"));
        let value =
            prop_oneof![9 => datums(data_type), 1 => Just(Datum::Null)].prop_map(|datum| Value { data_type, datum });
        let config = Config {
            cases: if oracle.is_odbc() { 1 } else { oracle.pick(3, 1) },
            max_shrink_iters: 0,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&vec(value, 25), |values| {
            db.borrow_mut().rollback().unwrap();
            check(oracle, &mut **db.borrow_mut(), &[values, extremes(data_type)].concat(), declared);
            Ok(())
        });
        db.borrow_mut().rollback().unwrap();
        failures.extend(outcome.err().map(|_| format!("{data_type} in {declared}")));
    }
    assert!(failures.is_empty(), "{failures:?}");
    // Four types of time are beyond Babelfish.
    assert_eq!(kinds.len(), if oracle.is_babelfish() { 25 } else { 29 }, "a type of SSIS's has no column");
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

#[test]
fn every_type_survives_odbc() {
    for oracle in through_odbc() {
        // PostgreSQL's driver gives no offsets, and piton refuses to read one from it.
        let on_postgres =
            COLUMNS.iter().map(|&(of, declared, _)| (of, declared)).filter(|(_, name)| *name != "timestamptz");
        let columns = if oracle.is_mariadb() { MARIADB_COLUMNS.to_vec() } else { on_postgres.collect() };
        round_trip(&oracle, columns.into_iter());
    }
}
