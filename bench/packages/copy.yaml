connections:
  warehouse: postgres://localhost/warehouse

steps:
  - name: Copy
    flow:
      - read: { table: source.orders }
      - write: { table: copied }
