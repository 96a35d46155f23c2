steps:
  - name: Aggregate
    flow:
      - read:
          csv: orders.csv
          types: { order_id: int, customer_id: int, order_date: date, quantity: int, unit_price: "decimal(9,2)" }
      - aggregate:
          by: customer_id
          columns: { orders: count, items: { sum: quantity }, prices: { sum: unit_price }, last: { max: order_id } }
      - write: { csv: result.csv }
