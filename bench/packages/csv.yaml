name: orders

variables:
  loaded: 0

steps:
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
      - write: { csv: result.csv }
