//! Flows that bring rows together.

use super::{Known, sales};

/// It resumes in the middle of either file.
pub fn union_of_files() -> Known {
    let steps = r#"
  - name: Load
    flow:
      - read: { csv: a.csv, types: { id: int } }
      - union: { csv: b.csv, types: { id: int } }
      - count: n
      - write: { table: sales }
      - write: { csv: out.csv }"#;
    Known::new(steps, &[("table sales", 9), ("out.csv", 11)], Some(9))
        .file("a.csv", sales(1..5))
        .file("b.csv", sales(5..10))
        .commit_every(3)
}

/// Every component that gathers, all spilling, with a table that gets its rows before they do.
pub fn gathered_rows() -> Known {
    let steps = r#"
  - name: Load
    flow:
      - read: { csv: a.csv, types: { id: int } }
      - write: { table: large }
      - union: { with: { csv: b.csv, types: { id: int } }, by: id }
      - as: all
      - aggregate: { by: id, columns: { copies: count } }
      - join: { with: [{ from: all }, { sort: { by: id, distinct: true } }], key: id }
      - tee: [{ pivot: { by: id, key: copies, value: note, columns: { once: 1, twice: 2 } } }, { write: { csv: out.csv } }]
      - sample: { rows: 4, seed: 7 }
      - count: n
      - write: { table: sales, columns: [id, note] }"#;
    let mut known = Known::new(steps, &[("table large", 4), ("table sales", 4), ("out.csv", 9)], Some(4))
        .file("a.csv", sales(1..5))
        .file("b.csv", sales(3..8))
        .commit_every(2);
    known.scenario.arguments.extend(["--memory".into(), "1B".into()]);
    known
}
