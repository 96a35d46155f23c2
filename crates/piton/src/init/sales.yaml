# Loads sales.csv into the SQLite file sales.db:  piton run sales.yaml
#
# To see a restart, change a quantity near the end of sales.csv to a word, and run it. Then put the number back, and
# type `piton resume sales.yaml`. The finished step and the committed rows are kept.
name: sales

variables:
  loaded: 0
  revenue: 0

connections:
  demo: sqlite:sales.db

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
      - write: { table: sales, columns: [sale, product, quantity, price, total], commit: 4 }

  - name: Add up
    sql: SELECT count(*), coalesce(sum(total), 0) FROM sales
    into: [loaded, revenue]

  - name: Report
    run: [echo, "{{ @loaded }} sales are in the table, worth {{ @revenue }}"]
    repeatable: true
