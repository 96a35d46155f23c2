steps:
  - name: Join
    flow:
      - read:
          csv: orders.csv
          types: { order_id: int, customer_id: int, order_date: date, quantity: int, unit_price: "decimal(9,2)" }
      - join:
          with: { csv: shipments.csv, types: { order_id: int, shipped: date } }
          key: order_id
      - write: { csv: result.csv }
