//! Tasks, containers and transactions.

use super::{Known, sales};

pub fn sql_chain() -> Known {
    let steps = r#"
  - { name: First, sql: "INSERT INTO log VALUES ('first', 3) RETURNING value", into: [n] }
  - { name: Double, set: { n: "@n * 2" } }
  - { name: Second, sql: "INSERT INTO log VALUES ('second', ?); UPDATE log SET value = value + 1", params: ["@n"] }
  - { name: Sum, sql: "SELECT CAST(sum(value) AS bigint) FROM log", into: [i] }
  - { name: Add, set: { n: "@n + @i" } }"#;
    Known::new(steps, &[("table log", 3)], Some(17))
}

pub fn parallel_branches() -> Known {
    let steps = r#"
  - { name: Left, sql: "INSERT INTO log VALUES ('left', 2) RETURNING value", into: [n] }
  - { name: Left again, sql: "INSERT INTO log VALUES ('left again', ?)", params: ["@n"] }
  - { name: Right, after: [], sql: "INSERT INTO log VALUES ('right', 5) RETURNING value", into: [i] }
  - { name: Taken, after: [{ step: Right, if: "@i == 5" }], set: { i: "@i + 1" } }
  - { name: Not taken, after: [{ step: Right, if: "@i != 5" }], sql: "INSERT INTO log VALUES ('not taken', 0)" }
  - { name: Join, after: [Left again, Taken], set: { n: "@n * @i" } }"#;
    Known::new(steps, &[("table log", 4)], Some(12))
}

pub fn for_loop() -> Known {
    let steps = r#"
  - name: Count
    for: { init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1" }
    steps:
      - { name: Add, set: { n: "@n * 10 + @i" } }
      - { name: Log, sql: "INSERT INTO log VALUES ('turn', ?)", params: ["@n"] }"#;
    Known::new(steps, &[("table log", 4)], Some(123))
}

pub fn recordset_loop() -> Known {
    let steps = r#"
  - { name: Seed, sql: "INSERT INTO sales VALUES (1, 'a'), (2, 'b'), (3, 'c')" }
  - { name: Fetch, sql: "SELECT id FROM sales ORDER BY id", into: rows }
  - name: Each row
    foreach: { rows: rows, as: [i] }
    steps:
      - { name: Copy, sql: "INSERT INTO sales VALUES (?, 'copy')", params: ["@i"] }
      - { name: Add, set: { n: "@n * 10 + @i" } }"#;
    Known::new(steps, &[("table sales", 6)], Some(123))
}

pub fn file_loop() -> Known {
    let steps = r#"
  - name: Each file
    foreach: { files: inbox/*.csv, as: file }
    steps:
      - name: Load
        flow:
          - read: { csv: "{{ @file }}", types: { id: int } }
          - count: i
          - write: { table: sales }
      - { name: Add, set: { n: "@n * 10 + @i" } }
      - { name: Archive, move: { from: "{{ @file }}", to: archive/ } }"#;
    Known::new(steps, &[("table sales", 7), ("archive/a.csv", 5), ("inbox/b.csv", 0)], Some(43))
        .file("inbox/a.csv", sales(1..5))
        .file("inbox/b.csv", sales(5..8))
        .commit_every(2)
}

pub fn file_tasks() -> Known {
    let steps = r#"
  - { name: Make, mkdir: stage/deep }
  - { name: Copy, copy: { from: in.csv, to: stage/deep/copy.csv } }
  - { name: Rename, rename: { from: in.csv, to: old.csv } }
  - { name: Copy folder, copy_folder: { from: stage, to: backup } }
  - { name: Replace, copy: { from: other.csv, to: stage/deep/copy.csv, overwrite: true } }
  - { name: Move folder, move_folder: { from: stage, to: done } }
  - { name: Delete, delete: old.csv }
  - { name: Empty, empty_folder: junk }"#;
    let counts = [("backup/deep/copy.csv", 4), ("done/deep/copy.csv", 2), ("old.csv", 0), ("junk/a", 0)];
    Known::new(steps, &counts, None)
        .file("in.csv", sales(1..4))
        .file("other.csv", sales(1..2))
        .file("junk/a", "a")
        .file("junk/sub/b", "b")
}

pub fn child_package() -> Known {
    let steps = r#"
  - name: Twice
    for: { init: "@i = 1", while: "@i <= 2", next: "@i = @i + 1" }
    steps:
      - { name: Call, package: child.yaml, with: { turn: "@i" } }
      - { name: Add, set: { n: "@n + @i" } }"#;
    let child = r#"
parameters: { turn: 0 }
variables: { own: 100 }
connections: { db: "${DATABASE}" }
steps:
  - { name: Raise, set: { own: "@own + @turn" } }
  - { name: One, sql: "INSERT INTO log VALUES ('one', ?)", params: ["@own"] }
  - { name: Two, sql: "INSERT INTO log VALUES ('two', ?)", params: ["@own"] }"#;
    Known::new(steps, &[("table log", 5)], Some(3)).file("child.yaml", child)
}

pub fn transaction() -> Known {
    let steps = r#"
  - { name: Before, sql: "INSERT INTO log VALUES ('before', 1)" }
  - name: Together
    transaction: required
    steps:
      - { name: Open, sql: "INSERT INTO log VALUES ('open', 4) RETURNING value", into: [i] }
      - { name: Add, set: { n: "@n + @i" } }
      - name: Load
        flow:
          - read: { csv: in.csv, types: { id: int } }
          - write: { table: sales }
      - { name: Close, sql: "UPDATE log SET value = value + 10" }"#;
    Known::new(steps, &[("table log", 3), ("table sales", 6)], Some(4)).file("in.csv", sales(1..7)).commit_every(2)
}

pub fn handwritten_transaction() -> Known {
    let steps = r#"
  - { name: Before, sql: "INSERT INTO log VALUES ('before', 1)" }
  - { name: Begin, sql: BEGIN }
  - { name: Open, sql: "INSERT INTO log VALUES ('open', 4) RETURNING value", into: [i] }
  - { name: Add, set: { n: "@n + @i" } }
  - { name: Close, sql: "UPDATE log SET value = value + 10" }
  - { name: Commit, sql: COMMIT }"#;
    Known::new(steps, &[("table log", 3)], Some(4)).retained()
}

pub fn handlers() -> Known {
    let steps = r#"
  - name: Stage
    on_start: [{ name: Opening, sql: "INSERT INTO log VALUES ('opening', ?)", params: ["@n"] }]
    on_end: [{ name: Closing, sql: "INSERT INTO log VALUES ('closing', ?)", params: ["@n"] }]
    steps:
      - name: Doomed
        sql: "INSERT INTO log VALUES ('undone', 0); SELECT 1 / 0"
        on_error:
          propagate: false
          steps:
            - { name: Report, sql: "INSERT INTO log VALUES ('report', 5) RETURNING value", into: [i] }
            - { name: Count, set: { n: "@n + @i" } }
      - { name: Mend, after: [{ step: Doomed, on: failure }], sql: "INSERT INTO log VALUES ('mend', ?)", params: ["@n"] }"#;
    // The container's handlers also hear of its two steps' starts and ends.
    Known::new(steps, &[("table log", 9)], Some(5))
}

/// Without its checkpoint properties it gets no markers.
pub fn dtsx(asks_for_checkpoints: bool) -> Known {
    let properties = r#"DTS:CheckpointFileName="checkpoint.xml" DTS:CheckpointUsage="1" DTS:SaveCheckpoints="True""#;
    let text = include_str!("../package.dtsx").replace(properties, if asks_for_checkpoints { properties } else { "" });
    let mut known = Known::new("", &[("table log", 3)], Some(7));
    known.scenario.files = vec![("package.dtsx".into(), text)];
    known
}

pub fn file_in_a_transaction() -> Known {
    let steps = r#"
  - name: Together
    transaction: required
    for: { init: "@i = 1", while: "@i <= 2", next: "@i = @i + 1" }
    steps:
      - name: Load
        flow:
          - read: { csv: in.csv, types: { id: int } }
          - count: n
          - write: { table: sales }
          - write: { csv: out.csv, append: true }
      - { name: Close, sql: "INSERT INTO log VALUES ('close', 1)" }"#;
    Known::new(steps, &[("table sales", 8), ("out.csv", 9)], Some(4)).file("in.csv", sales(1..5))
}

/// A rollback does not bring back the files that it has archived.
pub fn file_loop_in_a_transaction() -> Known {
    file_loop().edit("    foreach:", "    transaction: required\n    foreach:")
}

pub fn append_in_a_handwritten_transaction() -> Known {
    let load = "  - { name: Load, flow: [{ read: { csv: in.csv, types: { id: int } } }, { write: { table: sales } }, { write: { csv: out.csv, append: true } }] }";
    handwritten_transaction()
        .edit("  - { name: Add,", &format!("{load}\n  - {{ name: Add,"))
        .file("in.csv", sales(1..4))
}

pub fn temporary_table() -> Known {
    let steps = r#"
  - { name: Create, sql: "CREATE TEMPORARY TABLE stage (id bigint, note text)" }
  - name: Load
    flow: [{ read: { csv: in.csv, types: { id: int } } }, { count: n }, { write: { table: stage } }]
  - { name: Keep, sql: "INSERT INTO sales SELECT * FROM stage" }
  - { name: Keep large, sql: "INSERT INTO large SELECT * FROM stage WHERE id > 3" }"#;
    Known::new(steps, &[("table sales", 5), ("table large", 2)], Some(5))
        .retained()
        .file("in.csv", sales(1..6))
        .commit_every(2)
}

/// Its entries outgrow the snapshot, which is then replaced during the run.
pub fn long_journal() -> Known {
    let steps = r#"
  - name: Count
    for: { init: "@i = 1", while: "@i <= 3", next: "@i = @i + 1" }
    steps:
      - { name: Fetch, sql: "SELECT hex(zeroblob(200000))", into: [file] }
      - { name: Log, sql: "INSERT INTO log VALUES ('turn', ?) RETURNING value", params: ["@n + LEN(@file)"], into: [n] }"#;
    Known::new(steps, &[("table log", 4)], Some(1_200_000))
}

/// Its step `Program` leaves no marker, so a kill can leave its outcome unknown.
pub fn program() -> Known {
    let steps = r#"
  - { name: Before, sql: "INSERT INTO log VALUES ('before', 1) RETURNING value", into: [n] }
  - { name: Program, run: [sh, -c, "echo ran >> ran.txt"] }"#;
    Known::new(steps, &[("table log", 2), ("ran.txt", 1)], Some(1))
}
