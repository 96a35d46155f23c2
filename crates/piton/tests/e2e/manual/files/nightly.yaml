parameters: { fetch: "true" }
connections: { warehouse: "sqlite:warehouse.db" }
steps:
  - { name: Clear, sql: DELETE FROM staging }
  - { name: Fetch, run: ["{{ @fetch }}"] }
  - { name: Load, bulk_insert: { file: staging.txt, table: staging } }
