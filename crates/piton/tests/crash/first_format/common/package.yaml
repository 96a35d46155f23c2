name: First format
checkpoint: { file: checkpoint.xml }
parameters: { region: north }
variables:
  base: 0
  total: 0
  loaded: 0
  item: 0
  file: ""
  said: ""
  price: { type: "decimal(10,2)", value: 0 }
  day: { type: date, value: 2000-01-01 }
  items: { type: object }
connections: { db: "sqlite:data.db" }
steps:
  - { name: Open, sql: "INSERT INTO log VALUES (?, 40) RETURNING value", params: ["@region"], into: [base] }
  - { name: Fetch, sql: "SELECT value + 1 FROM log UNION ALL SELECT value + 2 FROM log", into: items }
  - name: Compute
    set: { total: "@base + 2", price: "(DT_NUMERIC,10,2)12.5", day: '(DT_DBDATE)"2024-02-29"' }
  - { name: Program, run: [sh, -c, "printf 'a <b> & é'; echo ran >> ran.txt"], output: said }
  - { name: Disabled, disabled: true, sql: "INSERT INTO log VALUES ('disabled', 0)" }
  - { name: Child, package: child.yaml, with: { given: "@base" } }
  - name: Together
    transaction: required
    steps:
      - { name: Raise, sql: "UPDATE log SET value = value + 100" }
  - name: Doomed
    sql: SELECT 1 / 0
    on_error:
      propagate: false
      steps: [{ name: Report, sql: "INSERT INTO log VALUES ('handled', 1)" }]
  - { name: Not taken, sql: "INSERT INTO log VALUES ('not taken', 0)" }
  - name: Each file
    after: [{ step: Doomed, on: failure }]
    foreach: { files: inbox/*.csv, as: file }
    steps:
      - { name: Note, sql: "INSERT INTO log VALUES ('file', ?)", params: ["@total"] }
      - name: Load
        flow:
          - read: { csv: "{{ @file }}", types: { id: int } }
          - count: loaded
          - write: { table: sales, commit: 2 }
      - { name: Add, set: { total: "@total * 10 + @loaded" } }
  - name: Each item
    foreach: { rows: items, as: [item] }
    steps:
      - { name: Copy, sql: "INSERT INTO log VALUES ('item', ?)", params: ["@item"] }
  - name: Close
    sql: INSERT INTO log VALUES (?, ?)
    params: ['@said + " " + (DT_WSTR,20)@price + " " + (DT_WSTR,20)@day', "@total"]
