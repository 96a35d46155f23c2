//! One statement for many rows.

use piton_connectors::database::Repeated;
use piton_expr::{Column, DataType};

use crate::support::*;

fn job<'a>(sql: &'a str, params: &'a [Column], types: &'a [DataType]) -> Repeated<'a> {
    Repeated { sql, params, first: 0, end: params[0].len(), types }
}

#[test]
fn each_key_gets_its_own_answer() {
    on_native("CREATE TABLE t (id integer, twice integer)", |_, db| {
        let ids: Vec<_> = (0..100).filter(|id| id % 3 != 0).chain([50, 50]).collect();
        load(db, "t", &[("id", ints(ids.clone())), ("twice", ints(ids.iter().map(|id| id * 2)))]).unwrap();
        let (sql, keys) = ("SELECT twice FROM t WHERE id = ? -- by key", [ints(0..100)]);
        let answers = db.execute_each(&job(sql, &keys, &[DataType::I4]).only(5..100)).unwrap();
        let found: Vec<_> = (5..100).map(|id| if id == 50 { 2 } else { u8::from(id % 3 != 0) }).collect();
        assert_eq!(answers.found, found);
        assert_eq!(answers.columns[0].column, ints((5..100).filter(|id| id % 3 != 0).map(|id| id * 2)));
    });
}

#[test]
fn a_key_whose_query_fails_is_named() {
    on_native("CREATE TABLE t (id integer); INSERT INTO t VALUES (41)", |oracle, db| {
        let mut cases = vec![("SELECT 10 / (id - ?) FROM t", ints(0..100))];
        if oracle.is_sql_server() {
            // A failed conversion ends the batch and the transaction.
            let texts: Vec<_> = (0..100).map(|row| if row == 41 { "x" } else { "1" }).collect();
            cases.push(("SELECT id FROM t WHERE id = CAST(? AS int)", column(DataType::STRING, &texts)));
        }
        for ((sql, keys), in_transaction) in cases.iter().flat_map(|case| [(case, false), (case, true)]) {
            if in_transaction {
                db.begin().unwrap();
            }
            let error = db.execute_each(&job(sql, std::slice::from_ref(keys), &[DataType::I4])).err().unwrap();
            assert_eq!(error.row, Some(41), "{error}");
            db.rollback().unwrap();
        }
    });
}

#[test]
fn one_odd_value_changes_the_form_of_no_other() {
    on_both("CREATE TABLE t (id integer, day date, amount numeric(38,2))", |oracle, db| {
        let days = column(DataType::DbTimestamp, &["2024-01-02 00:00:00", "NULL", "2024-01-02 03:04:05"]);
        let amounts = column(DataType::Numeric { precision: 38, scale: 2 }, &["1.25", "NULL", "2.50"]);
        let rows = [ints(0..3), days, amounts];
        db.begin().unwrap();
        let insert = job("INSERT INTO t (id, day, amount) VALUES (?, ?, ?)", &rows, &[]);
        assert_eq!(db.execute_each(&insert).err().unwrap().row, Some(2));
        db.rollback().unwrap();
        db.begin().unwrap();
        db.execute_each(&insert.only(1..2)).unwrap();
        db.execute_each(&insert.only(0..1)).unwrap();
        db.commit().unwrap();
        assert_eq!(oracle.lines("SELECT * FROM t ORDER BY id"), ["0|2024-01-02|1.25", "1|NULL|NULL"]);
        let answers = db.execute_each(&job("SELECT id FROM t WHERE day = ?", &rows[1..2], &[DataType::I4])).unwrap();
        assert_eq!(answers.found, [1, 0, 0]);
    });
}
