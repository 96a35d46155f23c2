//! Row-by-row transforms, and caches.

use super::{Known, sales};

pub fn row_by_row() -> Known {
    let steps = r#"
  - name: Load
    flow:
      - read: { csv: in.csv, types: { id: int } }
      - characters: { loud: { from: note, to: upper } }
      - unpivot: { key: kind, values: { note: [note, loud] } }
      - count: n
      - sample: { percent: 50, seed: 3, others: [{ write: { table: large, columns: [id, note] } }] }
      - write: { table: sales, columns: [id, note] }"#;
    Known::new(steps, &[], Some(20)).file("in.csv", sales(1..=10)).commit_every(3)
}

/// The reference is gone by the time that its rows are looked up.
pub fn cache(place: &str) -> Known {
    let steps = format!(
        r#"
  - {{ name: Seed, sql: "INSERT INTO large VALUES (1, 'a'), (2, 'b'), (4, 'c')" }}
  - {{ name: Fill, flow: [{{ read: {{ table: large }} }}, {{ write: {{ {place} }} }}] }}
  - {{ name: Empty, sql: "DELETE FROM large" }}
  - name: Load
    flow:
      - read: {{ csv: in.csv, types: {{ id: int }} }}
      - lookup: {{ {place}, key: id, add: [note], missing: drop }}
      - count: n
      - write: {{ table: sales }}"#
    );
    Known::new(&steps, &[("table sales", 3)], Some(3)).file("in.csv", sales(1..=6)).commit_every(2)
}
