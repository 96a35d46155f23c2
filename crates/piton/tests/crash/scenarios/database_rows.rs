//! Flows that ask or change a database row by row.

use super::Known;
use super::flows::load;

/// Puts a row in `sales` before the flow.
fn seeded(known: Known) -> Known {
    known.edit(
        "  - name: Load\n",
        "  - { name: Seed, sql: \"INSERT INTO sales VALUES (2, 'old'), (99, 'old')\" }\n  - name: Load\n",
    )
}

pub fn commands_beside_a_table() -> Known {
    let items = "{ write: { table: sales } }, { execute: { sql: 'INSERT INTO large VALUES (?, ?)', params: [id, note] } }, \
                 { execute: { sql: 'UPDATE sales SET id = id + 100 WHERE id = ?', params: [id - 1] } }";
    load(items, &[("table sales", 10), ("table large", 10)], 10)
}

pub fn upsert() -> Known {
    seeded(load("{ derive: { id: id % 4 } }, { write: { table: sales, key: id } }", &[("table sales", 5)], 10))
}

pub fn replacement() -> Known {
    seeded(load("{ write: { table: sales, replace: true } }", &[("table sales", 10)], 10))
}

pub fn lookup_by_key() -> Known {
    let items = "{ lookup: { table: sales, key: id, cache: partial, missing: [{ write: { table: large } }] } }";
    seeded(load(items, &[("table large", 9)], 10))
}

pub fn dimension() -> Known {
    let items = "{ derive: { id: id % 4 } }, { scd: { table: sales, key: id, historical: note, on_new: [{ write: { table: sales } }], \
                 on_historical: [{ execute: { sql: 'UPDATE sales SET id = id + 100 WHERE id = ?', params: [id] } }, { write: { table: sales } }] } }";
    seeded(load(items, &[("table sales", 12)], 10))
}
