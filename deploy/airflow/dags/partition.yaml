# Loads one region's sales of one day, in place of any that the table has. It needs this table:
#   CREATE TABLE sales (day date, region text, sale bigint, amount numeric(9, 2))
name: partition

parameters:
  inbox: inbox
  day: "2026-03-01"
  region: north

connections:
  warehouse: ${WAREHOUSE_URL}

steps:
  - name: Clear
    sql: DELETE FROM sales WHERE day = ? AND region = ?
    params: ["(DT_DBDATE)@day", "@region"]

  - name: Load
    retry: 3
    flow:
      - read: { csv: "{{ @inbox }}/{{ @day }}/{{ @region }}.csv", types: { sale: int, amount: "decimal(9,2)" } }
      - derive: { day: "(DT_DBDATE)@day", region: "@region" }
      - write: { table: sales }
