//! Excel, XML, Parquet and raw files. Each is read back into a table, since its bytes differ from run to run.

use super::{Known, sales};

pub fn through_parquet_and_raw_files() -> Known {
    let steps = r#"
  - name: Save
    flow: [{ read: { xml: in.xml, rows: sale, types: { id: int } } }, { write: { parquet: a.parquet } }, { write: { raw: a.raw, append: true } }]
  - { name: Parquet, flow: [{ read: { parquet: a.parquet } }, { write: { table: sales } }] }
  - { name: Raw, flow: [{ read: { raw: a.raw } }, { count: n }, { write: { table: large } }] }
  - { name: Tidy, delete: a.parquet }
  - { name: Tidy more, delete: a.raw }"#;
    let rows: String = (1..6).map(|id| format!("<sale id='{id}'><note>n{id}</note></sale>")).collect();
    Known::new(steps, &[("table sales", 5), ("table large", 5)], Some(5))
        .file("in.xml", format!("<all>{rows}</all>"))
        .commit_every(3)
}

/// The second sheet's rows are rejected ones, which a failure publishes too.
pub fn through_a_workbook() -> Known {
    let steps = r#"
  - { name: Make, workbook: { excel: a.xlsx, sql: "CREATE TABLE Good (id long, note text)" } }
  - name: Twice
    for: { init: "@i = 1", while: "@i <= 2", next: "@i = @i + 1" }
    steps:
      - name: Save
        flow:
          - read: { csv: in.csv, types: { id: int }, rejects: [{ write: { excel: a.xlsx, sheet: Bad, append: true } }] }
          - write: { excel: a.xlsx, sheet: Good, append: true }
  - name: Load
    flow:
      - read: { excel: a.xlsx, sheet: Good, types: { id: int } }
      - write: { table: sales }
      - read: { excel: a.xlsx, sheet: Bad }
      - count: n
  - { name: Tidy, delete: a.xlsx }"#;
    Known::new(steps, &[("table sales", 6)], Some(2)).file("in.csv", sales(1..3) + "x,bad\n3,c\n").commit_every(4)
}
