use piton_expr::{DataType, Datum};
use piton_gather::Job;
use piton_model::{Comparison, Key};

use crate::data::{KEY_TYPES, Random, Row, TYPES, Table, direction, query, text};
use crate::{PLENTY, assert_gives, key, memory, outcome, run};

#[test]
fn sorts_and_merges_as_sqlite_does() {
    for (seed, &first) in TYPES[..KEY_TYPES].iter().enumerate() {
        let random = &mut Random(seed as u64);
        let types = [first, random.pick(&TYPES[..KEY_TYPES]), TYPES[TYPES.len() - 1 - seed]];
        let [a, b] = [90, random.pick(&[0, 40])].map(|rows| Table::random(&types, rows, random).numbered());
        for (descending, distinct) in [(false, seed % 2 == 0), (true, seed % 2 == 1)] {
            let keys = [Key { descending, ..key(0) }, Key { descending: random.pick(&[true, false]), ..key(1) }];
            let keys = &keys[..1 + random.below(2)];
            let list = |term: &dyn Fn(&Key<usize>) -> String| keys.iter().map(term).collect::<Vec<_>>().join(", ");
            let sql = format!(
                "SELECT input, id FROM (SELECT *, row_number() OVER (PARTITION BY {} ORDER BY input, id) AS n
                 FROM (SELECT 0 AS input, * FROM t0 UNION ALL SELECT 1, * FROM t1))
                 WHERE n = 1 OR NOT {distinct} ORDER BY {}, input, id",
                list(&|key| format!("c{}", key.column)),
                list(&|key| format!("c{} {}", key.column, direction(key.descending))),
            );
            let row = |found: &Row| if found[0] == Datum::Int(0) { &a } else { &b }.row(&found[1]);
            let expected: Vec<Row> = query(&[&a, &b], &sql).iter().map(row).collect();
            let job = || Job::Sort { types: a.types.clone(), keys: keys.into(), distinct };
            assert_gives(job, &[&a, &b], &expected, &format!("{types:?} by {keys:?}"));
        }
    }
}

/// Enough rows for threads, and ties that outlast the first bytes of a key.
#[test]
fn sorts_many_rows_stably() {
    let random = &mut Random(1);
    for distinct_keys in [1, 3, 20_000] {
        let mut value = |_| Datum::Int(((1 + random.below(distinct_keys) as i128) << 70) + random.below(2) as i128);
        let table = Table::of(DataType::Numeric { precision: 38, scale: 0 }, (0..40_000).map(&mut value)).numbered();
        let mut expected = table.rows.clone();
        expected.sort_by_key(|row| if let Datum::Int(value) = row[0] { value } else { 0 });
        let job = Job::Sort { types: table.types.clone(), keys: vec![key(0)], distinct: false };
        assert!(run(job, &[&table], 5000, &memory(PLENTY)).unwrap() == expected, "{distinct_keys} keys");
    }
}

/// Stretches that all keys share, between more places where they differ than are sorted a word at a time.
#[test]
fn sorts_texts_that_tie_for_long() {
    let random = &mut Random(2);
    let mut long =
        || (0..24).map(|_| if random.below(12) == 0 { "b" } else { "a" }).collect::<Vec<_>>().join("0123456789");
    let mut texts: Vec<(String, i128)> = (0..3000).map(|row| (long(), row)).collect();
    let table = Table::of(DataType::STRING, texts.iter().map(|(value, _)| text(value))).numbered();
    texts.sort();
    let expected: Vec<Row> = texts.iter().map(|&(_, row)| table.rows[row as usize].clone()).collect();
    for limit in [PLENTY, 200_000] {
        let job = Job::Sort { types: table.types.clone(), keys: vec![key(0)], distinct: false };
        assert!(run(job, &[&table], 100, &memory(limit)).unwrap() == expected, "{limit} bytes");
    }
}

#[test]
fn nans_are_equal_and_last() {
    let table = Table::of(DataType::R8, [-f64::NAN, f64::INFINITY, f64::NAN, -0.0, 0.0, -1.0].map(Datum::Float));
    let expected = Table::of(DataType::R8, [-1.0, -0.0, f64::INFINITY, f64::NAN].map(Datum::Float)).rows;
    assert_gives(
        || Job::Sort { types: table.types.clone(), keys: vec![key(0)], distinct: true },
        &[&table],
        &expected,
        "",
    );
}

#[test]
fn each_comparison_flag_ignores_its_own_difference() {
    let none = Comparison::default();
    let cases = [
        (Comparison { ignore_case: true, ..none }, vec![["abc", "ABC"], ["émile", "ÉMILE"], ["οδος", "ΟΔΟΣ"]]),
        (Comparison { ignore_accents: true, ..none }, vec![["Lodz", "Łódź"], ["creme", "cre\u{300}me"]]),
        (Comparison { ignore_symbols: true, ..none }, vec![["AT&T", "A T-T."], ["é€", "é"]]),
        (Comparison { ignore_kana: true, ..none }, vec![["がな", "ガナ"]]),
        (Comparison { ignore_width: true, ..none }, vec![["A 1", "Ａ\u{3000}１"], ["ガ", "ｶﾞ"]]),
    ];
    for comparison in cases.iter().map(|case| case.0).chain([none]) {
        for (flag, pairs) in &cases {
            for pair in pairs {
                let table = Table::of(DataType::STRING, pair.map(text));
                let keys = vec![Key { comparison, ..key(0) }];
                let rows = outcome(Job::Sort { types: table.types.clone(), keys, distinct: true }, &[&table]).unwrap();
                assert_eq!(rows == table.rows[..1], comparison == *flag, "{pair:?} with {comparison:?}");
            }
        }
    }
}

#[test]
fn a_blob_is_no_key() {
    let table = Table::of(DataType::NText, []);
    let problem = outcome(Job::Sort { types: table.types.clone(), keys: vec![key(0)], distinct: false }, &[&table]);
    assert!(problem.unwrap_err().contains("DT_NTEXT column cannot be a key"));
}
