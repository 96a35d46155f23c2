name: orders

variables:
  loaded: 0

connections:
  warehouse: sqlite:warehouse.db

steps:
  - name: Create table
    sql: >
      CREATE TABLE IF NOT EXISTS sales (
        order_id integer, customer_id integer, order_date date, product text, quantity integer,
        unit_price numeric(9,2), country text, note text, segment text, total numeric(18,2))

  - name: Load
    flow:
      - read:
          csv: orders.csv
          types: { order_id: int, customer_id: int, order_date: date, quantity: int, unit_price: "decimal(9,2)" }
      - filter: quantity > 0
      - lookup:
          csv: customers.csv
          types: { customer_id: int }
          key: customer_id
          add: [segment]
      - derive:
          country: UPPER(country)
          total: (DT_NUMERIC,18,2)(quantity * unit_price)
      - count: loaded
      - write: { table: sales }
