# It loads, and is never run.
id: a
max_concurrent: 2
locale: 1031
checkpoint: { file: a, usage: never, save: true, table: a, restart_points: marked }
system: { CreatorName: a, VersionBuild: 1 }
configurations: [{ name: a, table: a, indirect: true }, { parent: a, sets: a }]
parameters: { p: { type: int, value: 1, sensitive: true, description: a } }
variables: { v: { type: object, read_only: true, description: a }, w: { value: 1 } }
connections:
  db: { url: "sqlite:a", kind: database, retain: true, id: a, server: a, password: a, provider: a, description: a }
  mail: { url: "smtp://localhost", tls: a }
  ftp: { url: "ftp://localhost", port: 21, timeout: 1 }
  book: { url: a, kind: excel, workbook: a, header: true }
steps:
  - { name: a, steps: [], id: a, if: a, always: true, repeatable: true, transaction: none, max_errors: 2, timeout: 1m }
  - { name: b, steps: [], force_result: success, fail_package: true, fail_parent: true, disabled: true, join: any }
  - { name: c, steps: [], retry: { times: 1, delay: 1s, max_delay: 1h }, log: { events: [OnError], tables: [db] } }
  - { name: d, steps: [], retry: 1, disable_handlers: true, on_end: { steps: [], propagate: false, timeout: 1 } }
  - name: e
    steps: [{ name: a, steps: [] }, { name: b, steps: [], after: { step: a, "on": failure, or_if: a, suffices: true } }]
  - { name: f, steps: [], foreach: { files: a, folder: a, recurse: true, name: stem, windows_wildcards: true } }
  - { name: g, steps: [], foreach: { items: [1], types: [int] } }
  - { name: h, sql: a, procedure: true, params: [{ value: a, type: int }, { output: a }, { return: a }] }
  - { name: i, run: { program: a, command_line: a }, folder: a, input: a, output: a, errors: a, success_code: any }
  - { name: j, mail: { from: a, to: a, cc: [a], subject: a, body: a, attach: a, priority: low } }
  - { name: k, move: { from: a, to: a, overwrite: true, create_folders: true, into_folder: true } }
  - { name: l, attributes: { path: a, read_only: true } }
  - { name: m, ftp: { receive: a, to: a, overwrite: true, ascii: true, ignore_errors: true } }
  - { name: o, bulk_insert: { file: a, table: a, delimiter: a, encoding: utf-8, skip: 1, commit: all, keep_nulls: true } }
  - name: p
    flow:
      - read: { csv: a, quote: a, header: true, decimal: ",", null: a, dates: day-first, skip: 1, skip_data: 1 }
        truncate: true
      - write: { csv: a, append: true, preamble: a, escape_quote: true, encoding: utf-8 }
  - name: q
    flow:
      - read: { csv: a, rows_span_lines: true, layout: [{ name: a, type: int, width: 1, quoted: true, parse: fast }] }
      - write: { raw: a, existing: fail, overwrite: true }
  - name: r
    flow:
      - read: { excel: a, sheet: a, range: a, locale_text: true, locale: 1031 }
      - write: { excel: a, rowset: a, headings: [a], rejects: ignore }
  - name: s
    flow:
      - read: { xml_text: a, rows: a, optional: a }
      - write: { table: a, commit: 1, timeout: 1, keep_identity: true, fast_load: { table_lock: true } }
  - name: t
    flow:
      - read: { sql: a, timeout: 1, key: a }
      - lookup: { table: a, key: a, missing: drop, duplicates: first, cache: partial, cache_size: 1, query: { sql: a, params: a } }
  - name: u
    flow:
      - read: { parquet: a }
      - { convert: { a: int, b: { from: a, type: int, parse: fast } }, faults: { error: ignore, truncation: fail } }
      - { derive: { c: { expression: a, type: int } }, together: true }
      - characters: { d: upper, e: { from: a, to: [lower], type: text } }
  - name: v
    flow:
      - read: { raw: a }
      - split: [{ when: a, then: [], name: a, null: error }]
      - execute: { sql: a, procedure: true, commit: all, timeout: 1, params: [{ value: a, type: int, output: a }] }
      - scd: { table: a, key: a, current: a, fail_on_new: true, fail_on_fixed: true, all_new: true, update_history: true }
  - name: w
    flow:
      - read: { raw: a }
      - sort: { by: { column: a, descending: true, ignore: case }, distinct: true }
      - aggregate: { by: a, ignore: [kana], columns: { f: count, g: { sum: a, type: int } } }
      - join: { with: { raw: a }, key: a, kind: left, nulls_match: true }
  - name: x
    flow:
      - read: { raw: a }
      - pivot: { key: a, value: a, columns: { h: { key: a, value: a } }, unlisted: ignore, adjacent: true }
      - unpivot: { key: i, values: { j: a }, types: { i: text }, nulls: keep }
      - sample: { rows: 1, seed: 1 }
      - sample: { percent: 1 }
