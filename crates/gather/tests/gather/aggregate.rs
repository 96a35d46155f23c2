use piton_expr::DataType::{self, *};
use piton_expr::Datum;
use piton_gather::{Job, Measure, result_type};
use piton_model::Comparison;
use piton_model::Operation::{self, *};

use crate::data::{KEY_TYPES, Random, Row, TYPES, Table, query, text};
use crate::{PLENTY, assert_gives, memory, outcome, run};

const CENTS: DataType = Numeric { precision: 9, scale: 2 };
const WIDEST: DataType = Numeric { precision: 38, scale: 0 };

pub fn aggregate(table: &Table, measures: &[(Operation, usize)], comparison: Comparison) -> Job {
    let measure = |&(operation, column): &(Operation, usize)| {
        let data_type = result_type(operation, Some(table.types[column])).unwrap();
        Measure { operation, column: Some(column), comparison, data_type }
    };
    Job::Aggregate { types: table.types.clone(), measures: measures.iter().map(measure).collect() }
}

fn single(operation: Operation, table: &Table, data_type: DataType) -> Job {
    let measures = vec![Measure { operation, column: Some(0), comparison: Comparison::default(), data_type }];
    Job::Aggregate { types: table.types.clone(), measures }
}

fn of_ints(operation: Operation, from: DataType, values: &[i128], to: DataType) -> Result<Datum, String> {
    let table = Table::of(from, values.iter().map(|&value| Datum::Int(value)));
    outcome(single(operation, &table, to), &[&table]).map(|rows| rows[0][0].clone())
}

#[test]
fn aggregates_as_sqlite_does() {
    for (seed, &first) in TYPES[..KEY_TYPES].iter().enumerate() {
        for keys in 0..3 {
            let random = &mut Random((seed * 3 + keys) as u64);
            let types =
                [first, random.pick(&TYPES[..KEY_TYPES]), TYPES[(seed + keys) % KEY_TYPES], I4, random.pick(&TYPES)];
            let table = Table::random(&types, random.pick(&[0, 5, 80, 80, 80]), random).with(R8, |_| {
                if random.below(4) == 0 { Datum::Null } else { Datum::Float(random.below(999) as f64 / 8.0 - 60.0) }
            });
            let mut measures: Vec<_> = (0..keys).map(|column| (GroupBy, column)).collect();
            measures.extend([(CountAll, 0), (Count, 4), (Sum, 3), (Sum, 5), (Average, 5), (Minimum, 3), (Maximum, 5)]);
            let mut terms = "count(*), count(c4), sum(c3), sum(c5), avg(c5), min(c3), max(c5)".to_owned();
            if seed % 2 == 0 || keys == 0 {
                measures.insert(keys, (CountDistinct, 2));
                measures.push((CountDistinct, 3));
                terms = format!("count(DISTINCT c2), {terms}, count(DISTINCT c3)");
            }
            let by = ["", "GROUP BY c0 ORDER BY c0", "GROUP BY c0, c1 ORDER BY c0, c1"][keys];
            let rows = query(&[&table], &format!("SELECT min(id), {terms} FROM t0 {by}"));
            let expected: Vec<Row> = rows.iter().map(|row| [&table.row(&row[0])[..keys], &row[1..]].concat()).collect();
            let job = || aggregate(&table, &measures, Comparison::default());
            assert_gives(job, &[&table], &expected, &format!("{types:?} {by}"));
        }
    }
}

/// The hash table grows, and sums outgrow their places in it.
#[test]
fn aggregates_many_groups_as_sqlite_does() {
    let random = &mut Random(7);
    let table = Table::of(I4, (0..15_000).map(|_| Datum::Int(random.below(4000) as i128)))
        .with(I8, |_| Datum::Int((random.below(1000) as i128 - 500) << random.below(48)));
    let expected = query(&[&table], "SELECT c0, sum(c1), max(c1), count(DISTINCT c1) FROM t0 GROUP BY c0 ORDER BY c0");
    for limit in [PLENTY, 200_000] {
        let job = aggregate(&table, &[(GroupBy, 0), (Sum, 1), (Maximum, 1), (CountDistinct, 1)], Comparison::default());
        let memory = memory(limit);
        assert!(run(job, &[&table], 500, &memory).unwrap() == expected, "{limit} bytes");
        assert_eq!(memory.spilled() > 0, limit != PLENTY);
    }
}

#[test]
fn finds_the_least_and_greatest_as_sqlite_does() {
    for (seed, &data_type) in TYPES.iter().enumerate() {
        if result_type(Minimum, Some(data_type)).is_err() {
            assert!(data_type.is_blob() || matches!(data_type, Bool | Guid | Bytes { .. }));
            continue;
        }
        let mut table = Table::random(&[I2, data_type], 50, &mut Random(seed as u64));
        // SQLite leaves open which of two equal values it gives.
        table.rows.retain(|row| match row[1] {
            Datum::Float(value) => value != 0.0,
            Datum::Int(value) => value as u16 == 0 || !matches!(data_type, DbTimestampOffset { .. }),
            _ => true,
        });
        let best = |name| query(&[&table], &format!("SELECT id, {name}(c1) FROM t0 GROUP BY c0 ORDER BY c0"));
        let both = |(least, most): (Row, Row)| [&table.row(&least[0])[..], &table.row(&most[0])[1..]].concat();
        let expected: Vec<Row> = best("min").into_iter().zip(best("max")).map(both).collect();
        let job = || aggregate(&table, &[(GroupBy, 0), (Minimum, 1), (Maximum, 1)], Comparison::default());
        assert_gives(job, &[&table], &expected, &data_type.to_string());
    }
}

#[test]
fn texts_that_compare_as_equal_are_one_group_spelled_as_the_first() {
    let table = Table::of(DataType::STRING, ["Bo", "al", "BO", "AL", "bo"].map(text));
    let measures = [(GroupBy, 0), (CountAll, 0), (CountDistinct, 0), (Minimum, 0), (Maximum, 0)];
    let row = |first, count, least, most| vec![text(first), Datum::Int(count), Datum::Int(1), text(least), text(most)];
    let job = || aggregate(&table, &measures, Comparison { ignore_case: true, ..Comparison::default() });
    assert_gives(job, &[&table], &[row("al", 2, "al", "AL"), row("Bo", 3, "bo", "BO")], "");
}

#[test]
fn the_first_spelling_stays_when_keys_stop_repeating() {
    let others: Vec<Datum> = (10..40).map(|number| text(&format!("c{number}"))).collect();
    let table = Table::of(DataType::STRING, [&["a", "a", "a", "B"].map(text)[..], &others, &[text("b")]].concat());
    let expected = Table::of(DataType::STRING, [&["a", "B"].map(text)[..], &others].concat());
    let job = || aggregate(&table, &[(GroupBy, 0)], Comparison { ignore_case: true, ..Comparison::default() });
    assert_gives(job, &[&table], &expected.rows, "");
}

#[test]
fn a_sum_of_floats_is_the_float_nearest_to_the_true_sum() {
    let (step, tiny) = (f64::EPSILON, f64::from_bits(1));
    let mut cases = vec![
        (vec![1e300, 1.0, -1e300], 1.0),
        (vec![0.1; 10], 1.0),
        (vec![f64::MAX, f64::MAX, -f64::MAX], f64::MAX),
        (vec![1.0, step / 2.0], 1.0),
        (vec![1.0, step / 2.0, tiny], 1.0 + step),
        (vec![-1.0, -step / 2.0, -tiny], -1.0 - step),
        (vec![tiny, tiny, -0.0], f64::from_bits(2)),
        (vec![2.5, -2.5], 0.0),
        (vec![1.0, f64::NEG_INFINITY], f64::NEG_INFINITY),
        (vec![f64::INFINITY, f64::NEG_INFINITY], f64::NAN),
    ];
    let random = &mut Random(3);
    for _ in 0..30 {
        let unit = 2_f64.powi(random.below(1700) as i32 - 900);
        let terms: Vec<i128> =
            (0..40).map(|_| (random.below(1 << 30) as i128 - (1 << 29)) << random.below(85)).collect();
        cases.push((terms.iter().map(|&term| term as f64 * unit).collect(), terms.iter().sum::<i128>() as f64 * unit));
    }
    for (values, sum) in cases {
        let table = Table::of(R8, values.iter().copied().map(Datum::Float));
        assert_gives(|| single(Sum, &table, R8), &[&table], &[vec![Datum::Float(sum)]], &format!("{values:?}"));
    }
    let table = Table::of(R8, [Datum::Float(f64::MAX), Datum::Float(f64::MAX)]);
    assert_eq!(outcome(single(Average, &table, R8), &[&table]).unwrap(), table.rows[..1]);
    assert_eq!(outcome(single(Sum, &table, R8), &[&table]).unwrap_err(), "row 0: the sum does not fit in DT_R8");
    assert!(outcome(single(Average, &table, R4), &[&table]).unwrap_err().ends_with("does not fit in DT_R4"));
}

#[test]
fn exact_results_fit_their_types_or_fail() {
    let most = *WIDEST.range().end();
    assert_eq!(of_ints(Sum, WIDEST, &[most, most, most, -most, -most, -7], WIDEST), Ok(Datum::Int(most - 7)));
    assert_eq!(of_ints(Average, WIDEST, &[-most, -most, -most], WIDEST), Ok(Datum::Int(-most)));
    assert_eq!(of_ints(Average, CENTS, &[1, 2], CENTS), Ok(Datum::Int(2)));
    assert_eq!(of_ints(Average, CENTS, &[-1, -2], CENTS), Ok(Datum::Int(-2)));
    assert_eq!(of_ints(Average, I4, &[0, 0, 2], result_type(Average, Some(I4)).unwrap()), Ok(Datum::Int(666_667)));
    assert_eq!(of_ints(Average, I4, &[-1, -2], I4), Ok(Datum::Int(-1)));
    assert_eq!(of_ints(Average, CENTS, &[10, 50], R8), Ok(Datum::Float(0.3)));
    assert_eq!(of_ints(Sum, WIDEST, &[most, 1], R8), Ok(Datum::Float(1e38)));
    assert_eq!(of_ints(Sum, CENTS, &[150, 50], I4), Ok(Datum::Int(2)));
    assert_eq!(of_ints(Sum, CENTS, &[150, 51], Cy), Ok(Datum::Int(20_100)));
    assert_eq!(of_ints(Sum, CENTS, &[-150, -51], I4).unwrap_err(), "row 0: the sum -2.01 does not fit in DT_I4");
    assert_eq!(of_ints(Sum, I1, &[100, 28], I1).unwrap_err(), "row 0: the sum 128 does not fit in DT_I1");
    assert!(of_ints(Sum, WIDEST, &[most; 4], WIDEST).unwrap_err().contains("399999999999999999999999999999999999996"));
    assert!(of_ints(Count, I1, &[0; 256], Ui1).unwrap_err().contains("256"));
    assert!(of_ints(Maximum, I4, &[300], Ui1).unwrap_err().contains("300"));
}

#[test]
fn impossible_measures_are_refused() {
    let refusal = |operation, from, to| of_ints(operation, from, &[], to).unwrap_err();
    assert!(refusal(Sum, DataType::STRING, I8).contains("it needs numbers"));
    assert!(refusal(CountDistinct, Image, I8).contains("cannot be a key"));
    assert_eq!(refusal(Sum, R8, I8), "the sum of a DT_R8 column cannot be a DT_I8");
    assert_eq!(result_type(Sum, None).unwrap_err().message, "the sum needs a column");
}
