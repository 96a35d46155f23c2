//! SQL Server's way of writing names, on databases that write them differently.

use piton_connectors::database::{LoadOptions, quote_name};
use piton_connectors::sql::table_key;
use piton_testkit::{Postgres, Sqlite};

use crate::support::*;

#[test]
fn a_table_is_found_however_it_is_spelled() {
    on_all("CREATE TABLE sales (\"order id\" integer)", |oracle, db| {
        let spellings = ["[dbo].[Sales]", "dbo.SALES", "\"dbo\".\"Sales\"", " Sales ", "`sales`", "[dbo] . sales"];
        for table in spellings {
            load(db, table, &[("Order ID", ints([1]))]).unwrap();
            let name = db.table_name(table).unwrap();
            let column = quote_name("order id", db.dialect());
            assert_eq!(query(db, &format!("SELECT max({column}) FROM {name}"), &[]), ["1"]);
            assert_eq!(table_key(table), "sales");
        }
        assert_eq!(oracle.count("sales"), spellings.len() as u64);
    });
}

#[test]
fn punctuation_in_a_name_is_part_of_the_name() {
    on_both("CREATE TABLE \"a]\"\"'; b.c?\" (\"x\"\"?, é\" integer)", |oracle, db| {
        load(db, "[a]]\"'; b.c?]", &[("x\"?, É", ints([7]))]).unwrap();
        assert_eq!(oracle.lines("SELECT * FROM \"a]\"\"'; b.c?\""), ["7"]);
    });
}

#[test]
fn an_unknown_name_comes_with_the_nearest() {
    on_all("CREATE TABLE sales (amount integer)", |_, db| {
        let error = db.table_name("[dbo].[sale]").unwrap_err();
        assert_has(&error.message, "no table `sale`");
        assert_has(&error.help.unwrap(), "sales");
        let error = db.loader("sales", &fields(&[("amont", ints([]))]), LoadOptions::default()).err().unwrap();
        assert_has(&error.message, "no column `amont`");
        assert_has(&error.help.unwrap(), "amount");
        assert_has(&load(db, "sales", &[("amount", ints([1])), ("AMOUNT", ints([2]))]).unwrap_err(), "two incoming");
        assert!(db.table_name("stage.sales").is_err());
        for name in ["", "[sales", "a.b.c.d", "sales."] {
            assert_has(&db.table_name(name).unwrap_err().message, "is not a table name");
        }
    });
}

#[test]
fn postgres_prefers_the_exact_case_and_a_real_dbo() {
    let setup =
        "CREATE TABLE \"Ab\" (); CREATE TABLE \"aB\" (); CREATE TABLE t (); CREATE SCHEMA dbo; CREATE TABLE dbo.t ()";
    on(&Postgres::database(), setup, |oracle, db| {
        assert_eq!(db.table_name("aB").unwrap(), "\"public\".\"aB\"");
        assert_has(&db.table_name("ab").unwrap_err().message, "could mean");
        assert_eq!(db.table_name("[DBO].[T]").unwrap(), "\"dbo\".\"t\"");
        assert_eq!(db.table_name(&format!("{}..t", oracle.name())).unwrap(), "\"public\".\"t\"");
        assert_has(&db.table_name("other.dbo.t").unwrap_err().message, "is in database `other`");
    });
}

#[test]
fn sqlite_keeps_the_tables_of_two_schemas_apart() {
    on(&Sqlite::database(), "CREATE TABLE t (id integer); CREATE TABLE \"stage.t\" (id integer)", |oracle, db| {
        load(db, "[stage].[t]", &[("id", ints([1]))]).unwrap();
        assert_eq!((oracle.count("t"), oracle.count("\"stage.t\"")), (0, 1));
    });
}
