# Fails partway through its load: line 10 of sales.csv has a letter O for a zero.
# Correct that line and run it again. The finished steps and the committed rows are kept.
name: sales

variables:
  loaded: 0
  revenue: 0

connections:
  warehouse: sqlite:warehouse.db

steps:
  - name: Prepare
    sql: |
      CREATE TABLE IF NOT EXISTS sales (sale integer, product text, quantity integer, price integer, total integer);
      DELETE FROM sales;

  - name: Load
    flow:
      - read: { csv: sales.csv, types: { sale: int, quantity: int, price: int } }
      - derive: { total: quantity * price }
      # Without `commit`, a load commits about once a second.
      - write: { table: sales, commit: 4 }

  - name: Add up
    sql: SELECT count(*), sum(total) FROM sales
    into: [loaded, revenue]

  - name: Report
    run: [echo, "{{ @loaded }} sales are in the table, worth {{ @revenue }}"]
    repeatable: true
