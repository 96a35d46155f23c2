//! Steps that fail at first, and are retried.

use super::{Known, sales};

/// `Stuck` fails on every try, after its first commits. The others are retried when a fault strikes them.
pub fn retries() -> Known {
    let steps = r#"
  - name: Stage
    retry: { times: 2, delay: 0 }
    timeout: 1h
    steps:
      - name: Together
        transaction: required
        steps:
          - { name: Add, set: { n: "@n + 1" } }
          - { name: Log, sql: "INSERT INTO log VALUES ('together', ?)", params: ["@n"] }
      - name: Load
        timeout: 1h
        flow:
          - read: { csv: in.csv, types: { id: int } }
          - write: { table: sales }
      - name: Stuck
        force_result: success
        on_error: { propagate: false, steps: [{ name: Tell, sql: "INSERT INTO log VALUES ('error', 0)" }] }
        flow:
          - read: { csv: bad.csv, types: { id: int } }
          - write: { table: large }"#;
    let known = Known::new(steps, &[("table sales", 5), ("table large", 4), ("table log", 3)], Some(1));
    let known = known.file("in.csv", sales(1..=5)).file("bad.csv", sales(1..=4) + "five,x\n").commit_every(2);
    Known { handles_any_error: true, ..known }
}
