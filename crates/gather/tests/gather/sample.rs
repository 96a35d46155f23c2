use std::collections::HashMap;

use piton_expr::Datum;
use piton_gather::Job;

use crate::data::{Random, TYPES, Table};
use crate::{assert_gives, outcome};

fn chosen(table: &Table, rows: u64, seed: u64) -> Vec<bool> {
    let rows = outcome(Job::Sample { types: table.types.clone(), rows, seed }, &[table]).unwrap();
    rows.iter().map(|row| row.last() == Some(&Datum::Bool(true))).collect()
}

#[test]
fn every_row_comes_out_and_the_seed_alone_decides_which_are_chosen() {
    let table = Table::random(&TYPES, 60, &mut Random(1));
    for wanted in [0, 1, 17, 60, 61] {
        let chosen = chosen(&table, wanted, 5);
        assert_eq!(chosen.iter().filter(|&&is_chosen| is_chosen).count() as u64, wanted.min(60));
        let expected =
            table.rows.iter().zip(chosen).map(|(row, is_chosen)| [&row[..], &[Datum::Bool(is_chosen)]].concat());
        let job = || Job::Sample { types: table.types.clone(), rows: wanted, seed: 5 };
        assert_gives(job, &[&table], &expected.collect::<Vec<_>>(), "");
    }
}

/// SplitMix64 from zero starts with about 0.88, 0.43 and 0.03 of its range.
#[test]
fn a_seed_keeps_its_choice() {
    assert_eq!(chosen(&Table::random(&[], 5, &mut Random(1)), 2, 0), [false, true, true, false, false]);
}

#[test]
fn every_choice_is_equally_likely() {
    let (table, mut counts) = (Table::random(&[], 5, &mut Random(1)), HashMap::new());
    (0..3000).for_each(|seed| *counts.entry(chosen(&table, 2, seed)).or_insert(0.0) += 1.0);
    assert_eq!(counts.len(), 10);
    // With nine degrees of freedom, chance passes 27.9 once in a thousand times.
    let chi_squared: f64 = counts.values().map(|count| (count - 300.0) * (count - 300.0) / 300.0).sum();
    assert!(chi_squared < 27.9, "{counts:?}");
}
