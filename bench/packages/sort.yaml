steps:
  - name: Sort
    flow:
      - read:
          csv: orders.csv
          types: { order_id: int, customer_id: int, order_date: date, quantity: int, unit_price: "decimal(9,2)" }
      - sort: [order_date, { column: unit_price, descending: true }]
      - write: { csv: result.csv }
