//! Data flows.

use super::{Known, sales};

pub(super) fn load(items: &str, counts: &[(&'static str, usize)], rows: usize) -> Known {
    let steps = format!(
        "\n  - name: Load\n    flow: [{{ read: {{ csv: in.csv, types: {{ id: int }} }} }}, {{ count: n }}, {items}]"
    );
    Known::new(&steps, counts, Some(rows as i64)).file("in.csv", sales(1..=rows)).commit_every(rows.div_ceil(40).max(3))
}

pub fn into_table(rows: usize) -> Known {
    load("{ write: { table: sales } }", &[("table sales", rows)], rows)
}

pub fn into_file(rows: usize) -> Known {
    load("{ write: { csv: out.csv } }", &[("out.csv", 1 + rows + rows / 5)], rows).file("out.csv", "last night's\n")
}

pub fn into_appended_file() -> Known {
    load("{ write: { csv: out.csv, append: true } }", &[("out.csv", 15)], 10).file("out.csv", sales(98..100))
}

pub fn into_tables_and_file(rows: usize) -> Known {
    let items = "{ tee: [{ filter: id > 6 }, { write: { table: large } }] }, { write: { table: sales } }, { write: { csv: out.csv } }";
    load(items, &[("table large", rows - 6), ("table sales", rows), ("out.csv", 1 + rows + rows / 5)], rows)
}

/// Only the last row shows that the day comes first. A date that is misread is not in December, and its row is missed.
pub fn with_day_first_dates() -> Known {
    let steps = r#"
  - name: Load
    flow:
      - read:
          csv: in.csv
          header: false
          layout: [{ name: id, type: int, delimiter: "," }, { name: note, type: date, delimiter: "\n" }]
      - filter: MONTH(note) == 12
      - count: n
      - write: { table: sales }"#;
    let input: String = (1..=9).chain([20]).map(|day| format!("{day},{day}/12/2020\n")).collect();
    Known::new(steps, &[("table sales", 10)], Some(10)).file("in.csv", input).commit_every(3)
}

pub fn with_rejects() -> Known {
    let steps = r#"
  - name: Load
    flow:
      - read: { csv: in.csv, types: { id: int }, rejects: [{ count: i }, { write: { csv: rejects.csv } }] }
      - count: n
      - write: { table: sales }
  - { name: Add, set: { n: "@n * 10 + @i" } }"#;
    let input = "id,note\n1,a\nx,b\n3,c\n4,d\ny,e\n6,f\n7,g\n8,h\nz,i\n10,j\n";
    Known::new(steps, &[("table sales", 7), ("rejects.csv", 4)], Some(73)).file("in.csv", input).commit_every(3)
}

/// The first file fails for good after two rows, of which one is rejected, and the loop goes on.
pub fn loop_past_a_failed_load() -> Known {
    let steps = r#"
  - name: Each file
    foreach: { files: inbox/*.csv, as: file }
    steps:
      - name: Load
        on_error: { propagate: false, steps: [{ name: Count, set: { n: "@n + 1" } }] }
        flow:
          - read: { csv: "{{ @file }}", types: { id: int }, rejects: [{ write: { csv: rejects.csv, append: true } }] }
          - derive: { note: "(DT_WSTR,9)(DT_I4)note" }
          - write: { table: sales }"#;
    Known { handles_any_error: true, ..Known::new(steps, &[("table sales", 2), ("rejects.csv", 3)], Some(1)) }
        .file("inbox/a.csv", "id,note\nx,1\n1,1\n2,bad\n")
        .file("inbox/b.csv", "id,note\ny,1\n3,4\n")
        .commit_every(1)
}

pub fn from_keyed_query() -> Known {
    let steps = r#"
  - { name: Seed, sql: "INSERT INTO large VALUES (1, 'a'), (2, 'b'), (4, 'c'), (5, 'd'), (7, 'e'), (8, 'f'), (9, 'g')" }
  - name: Load
    flow:
      - read: { sql: "SELECT id, note FROM large", key: id }
      - count: n
      - write: { table: sales }"#;
    Known::new(steps, &[("table sales", 7)], Some(7)).commit_every(3)
}

/// The second database is read back by a query with no key, which commits only at its end.
pub fn into_two_databases() -> Known {
    let steps = r#"
  - { name: Create, connection: other, sql: "CREATE TABLE copy (id bigint, note text)" }
  - name: Load
    flow:
      - read: { csv: in.csv, types: { id: int } }
      - write: { table: sales, connection: db }
      - write: { table: copy, connection: other }
  - name: Fetch
    flow: [{ read: { table: copy, connection: other } }, { count: n }, { write: { table: large, connection: db } }]"#;
    Known::new(steps, &[("table sales", 7), ("table large", 7)], Some(7))
        .edit("{ db:", "{ other: 'sqlite:data.db2', db:")
        .edit("name: Total,", "name: Total, connection: db,")
        .file("in.csv", sales(1..8))
        .commit_every(3)
}

pub fn appends_in_a_loop() -> Known {
    let steps = r#"
  - name: Twice
    for: { init: "@i = 1", while: "@i <= 2", next: "@i = @i + 1" }
    steps:
      - name: Load
        flow: [{ read: { csv: in.csv } }, { write: { csv: out.csv, append: true } }]"#;
    Known::new(steps, &[("out.csv", 15)], None).file("in.csv", sales(1..7)).commit_every(4)
}

pub fn into_table_and_recordset() -> Known {
    let steps = r#"
  - name: Load
    flow: [{ read: { csv: in.csv, types: { id: int } } }, { write: { table: sales } }, { write: { variable: rows } }]
  - name: Each row
    foreach: { rows: rows, as: [i] }
    steps: [{ name: Add, set: { n: "@n * 10 + @i" } }]"#;
    Known::new(steps, &[("table sales", 5)], Some(12345)).file("in.csv", sales(1..6)).commit_every(2)
}
