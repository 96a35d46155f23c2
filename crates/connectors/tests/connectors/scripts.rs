//! Splitting scripts, and finding their markers.

use piton_connectors::sql::Dialect::{Postgres, Sqlite};
use piton_connectors::sql::{bind_names, classify, split_batches};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::*;

#[test]
fn only_a_go_with_a_line_to_itself_ends_a_batch() {
    let cases: &[(&str, &[_])] = &[
        ("a\nGO\nb", &[("a", 1, 1), ("b", 3, 1)]),
        ("\u{feff}a\r\n  go 2 -- twice\r\n\r\nb\r\nGo;\r\n", &[("a", 1, 2), ("b", 4, 1)]),
        ("GO\n-- nothing\nGO\n", &[]),
        ("SELECT 1 go\nb", &[("SELECT 1 go\nb", 1, 1)]),
        ("SELECT\ngo FROM t", &[("SELECT\ngo FROM t", 1, 1)]),
        ("a '\nGO\n' /*\nGO\n*/ \"\nGO\n\"", &[("a '\nGO\n' /*\nGO\n*/ \"\nGO\n\"", 1, 1)]),
    ];
    for dialect in [Sqlite, Postgres] {
        for (script, expected) in cases {
            let batches = split_batches(script, dialect);
            let found: Vec<_> =
                batches.iter().map(|batch| (batch.text.as_str(), batch.first_line, batch.repeat)).collect();
            assert_eq!(found, *expected, "{script}");
        }
    }
}

#[test]
fn markers_in_quotes_and_comments_do_not_count() {
    for (sql, dialect) in [
        ("SELECT ?, '?''?', \"?\", [?], `?` -- ?\n, ? /* ? */", Sqlite),
        ("SELECT a[?], E'\\'?', $$?$$, $x$ $$ ? $x$ /* /* ? */ ? */, '\\', ?", Postgres),
    ] {
        assert_eq!(split_batches(sql, dialect)[0].markers, 2, "{sql}");
    }
}

#[test]
fn named_parameters_become_markers() {
    let (sql, order) = bind_names("SELECT @B, '@a', @a, @ab, @@a, @b -- @a", &["@a", "b"], Postgres);
    assert_eq!((sql.as_str(), order), ("SELECT ?, '@a', ?, @ab, @@a, ? -- @a", vec![1, 0, 1]));
}

#[test]
fn a_body_with_semicolons_stays_in_one_statement() {
    on_both("CREATE TABLE t (n integer); CREATE TABLE log (n integer)", |oracle, db| {
        let body = "INSERT INTO log VALUES (CASE WHEN 1 = 1 THEN 1 END); INSERT INTO log VALUES (2); END";
        let sql = match db.dialect() {
            Sqlite => format!("CREATE TRIGGER g AFTER INSERT ON t BEGIN {body}; INSERT INTO t VALUES (?)"),
            _ => format!("CREATE PROCEDURE p(n integer) BEGIN ATOMIC {body}; CALL p(?)"),
        };
        query(db, &sql, &[1.into()]);
        assert_eq!(oracle.lines("SELECT n FROM log"), ["1", "2"]);
    });
}

#[test]
fn no_text_makes_the_analysis_panic() {
    let words = "SELECT WITH CREATE DROP ALTER INSERT UPDATE DELETE INTO FROM TABLE INDEX TEMP AS ON OR BEGIN END GO CASE \
                 OVER RETURNING ( ) , . ; / % ? ' \" [ $$ $ e' \\ -- /* @ é t 0 \n";
    let word = prop::sample::select(words.split(' ').collect::<Vec<_>>());
    let config =
        ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let oracle = piton_testkit::Sqlite::database();
    let db = std::cell::RefCell::new(connect(&oracle));
    proptest!(config, |(words in prop::collection::vec((word, any::<bool>()), 0..9))| {
        let sql: String = words.iter().flat_map(|(word, joined)| [*word, if *joined { "" } else { " " }]).collect();
        for text in [format!("SELECT {}", words.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" ")), sql] {
            for dialect in [Sqlite, Postgres] {
                let effect = classify(&text, dialect);
                prop_assert!(effect.alters.iter().all(|table| effect.writes.contains(table)), "{effect:?}");
            }
            let _ = db.borrow_mut().describe(&text, &[]);
        }
    });
}
