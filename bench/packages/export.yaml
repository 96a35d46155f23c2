connections:
  warehouse: postgres://localhost/warehouse

steps:
  - name: Export
    flow:
      - read: { table: source.orders }
      - write: { csv: result.csv }
