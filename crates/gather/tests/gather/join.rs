use piton_expr::{DataType, Datum};
use piton_gather::{Job, JoinSide};
use piton_model::{JoinKind, Key};

use crate::data::{KEY_TYPES, Random, Row, TYPES, Table, direction, query};
use crate::{assert_gives, key, outcome};

pub fn join(kind: JoinKind, nulls_match: bool, tables: [&Table; 2], keys: &[Key<usize>]) -> Job {
    let side = |table: &Table| JoinSide {
        types: table.types.clone(),
        keys: keys.into(),
        kept: (0..table.types.len()).collect(),
    };
    Job::Join { kind, nulls_match, sides: tables.map(side) }
}

#[test]
fn joins_as_sqlite_does() {
    for (seed, &first) in TYPES[..KEY_TYPES].iter().enumerate() {
        let random = &mut Random(seed as u64);
        for (kind, word) in [(JoinKind::Inner, "INNER"), (JoinKind::Left, "LEFT"), (JoinKind::Full, "FULL")] {
            let types = [first, DataType::Bool, random.pick(&TYPES)];
            let [left, right] =
                [(); 2].map(|()| Table::random(&types, random.pick(&[0, 4, 12, 25, 25]), random).numbered());
            let [nulls_match, descending] = [(); 2].map(|()| random.pick(&[true, false]));
            let keys = [Key { descending, ..key(0) }, key(1)];
            let keys = &keys[..1 + random.below(2)];
            let equals = if nulls_match { "IS" } else { "=" };
            let on: Vec<_> = keys.iter().map(|key| format!("t0.c{0} {equals} t1.c{0}", key.column)).collect();
            let by =
                |key: &Key<usize>| format!("coalesce(t0.c{0}, t1.c{0}) {1}, ", key.column, direction(key.descending));
            let sql = format!(
                "SELECT t0.id, t1.id FROM t0 {word} JOIN t1 ON {} ORDER BY {} t0.id NULLS LAST, t1.id",
                on.join(" AND "),
                keys.iter().map(by).collect::<String>(),
            );
            let pair = |ids: &Row| [left.row(&ids[0]), right.row(&ids[1])].concat();
            let expected: Vec<Row> = query(&[&left, &right], &sql).iter().map(pair).collect();
            let job = || join(kind, nulls_match, [&left, &right], keys);
            assert_gives(job, &[&left, &right], &expected, &format!("{types:?}: {sql}"));
        }
    }
}

#[test]
fn keys_whose_equal_values_would_not_meet_are_refused() {
    let of = |data_type| Table::of(data_type, [Datum::Int(5)]);
    let joined = |a, b| outcome(join(JoinKind::Inner, true, [&of(a), &of(b)], &[key(0)]), &[&of(a), &of(b)]);
    assert_eq!(joined(DataType::I2, DataType::Ui8).unwrap().len(), 1);
    for (a, b) in [(DataType::Decimal { scale: 1 }, DataType::Decimal { scale: 2 }), (DataType::DbDate, DataType::Date)]
    {
        assert!(joined(a, b).unwrap_err().contains("cannot be joined"));
    }
}
