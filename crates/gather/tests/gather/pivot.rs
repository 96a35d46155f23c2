use piton_expr::{DataType, Datum, Value};
use piton_gather::{Job, Pivoted};

use crate::data::{KEY_TYPES, Random, Row, TYPES, Table, query, text};
use crate::{assert_gives, outcome};

/// Of the columns set, key and value, and the row's number.
fn pivot(table: &Table, keys: &[(Datum, usize)], ignore_unlisted: bool, adjacent: bool) -> Job {
    let listed = |(datum, column): &(Datum, usize)| Pivoted {
        key: Value { data_type: table.types[1], datum: datum.clone() },
        column: *column,
    };
    let (types, pivoted) = (table.types.clone(), keys.iter().map(listed).collect());
    Job::Pivot { types, set: vec![0], passed: vec![3], key: 1, pivoted, ignore_unlisted, adjacent }
}

#[test]
fn pivots_as_sqlite_does() {
    for (seed, &set) in TYPES[..KEY_TYPES].iter().enumerate() {
        let all = Table::random(&[set, DataType::Ui1, TYPES[TYPES.len() - 1 - seed]], 60, &mut Random(seed as u64));
        let firsts = query(&[&all], "SELECT min(id) FROM t0 GROUP BY c0, c1 ORDER BY 1");
        let table = Table { rows: firsts.iter().map(|id| all.row(&id[0])).collect(), ..all }.numbered();
        let sql = "SELECT min(id), min(id) FILTER (WHERE c1 = 255), min(id) FILTER (WHERE c1 IS NULL),
                   min(id) FILTER (WHERE c1 = 0) FROM t0 WHERE c1 IN (0, 255) OR c1 IS NULL GROUP BY c0 ORDER BY c0";
        let row = |ids: &Row| {
            [(0, 0), (0, 3), (1, 2), (2, 2), (3, 2), (1, 3)].map(|(id, at)| table.row(&ids[id])[at].clone())
        };
        let expected: Vec<Row> = query(&[&table], sql).iter().map(row).map(Row::from).collect();
        let keys = [(Datum::Int(255), 2), (Datum::Null, 2), (Datum::Int(0), 2), (Datum::Int(255), 3)];
        assert_gives(|| pivot(&table, &keys, true, false), &[&table], &expected, &set.to_string());
    }
}

fn sales(rows: &[(&str, &str)]) -> Table {
    Table::of(DataType::STRING, rows.iter().map(|row| text(row.0)))
        .with(DataType::STRING, |place| text(rows[place].1))
        .with(DataType::I4, |place| Datum::Int(10 * place as i128))
        .numbered()
}

#[test]
fn adjacent_sets_end_at_the_first_row_of_another() {
    let table = sales(&[("Bo", "ham"), ("Bo", "tea"), ("Al", "tea"), ("Bo", "ham")]);
    let row = |set, first, ham: Option<i128>, tea: Option<i128>| {
        vec![text(set), Datum::Int(first), ham.map_or(Datum::Null, Datum::Int), tea.map_or(Datum::Null, Datum::Int)]
    };
    let expected = [row("Bo", 0, Some(0), Some(10)), row("Al", 2, None, Some(20)), row("Bo", 3, Some(30), None)];
    assert_gives(|| pivot(&table, &[(text("ham"), 2), (text("tea"), 2)], false, true), &[&table], &expected, "");
}

#[test]
fn a_repeated_or_unlisted_key_is_named() {
    let table = sales(&[("Bo", "ham"), ("Al", "tea"), ("Bo", "ham")]);
    let problem =
        |ignore_unlisted| outcome(pivot(&table, &[(text("ham"), 2)], ignore_unlisted, false), &[&table]).unwrap_err();
    assert_eq!(problem(false), "row 1: no column is listed for the pivot key \"tea\"");
    assert_eq!(problem(true), "more than one row has the pivot key \"ham\" in the set \"Bo\"");
}
