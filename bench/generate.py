"""Writes orders.csv, customers.csv and shipments.csv in the current folder. The same number gives the same bytes."""

import sys

import duckdb

SEED = 20_240_101
CUSTOMERS = 100_000

SEGMENTS = ["consumer", "corporate", "home office", "public", "reseller"]
KINDS = ["Steel", "Oak", "Compact", "Deluxe", "Café", "Spare", "Garden", "Travel"]
THINGS = ["lamp", "kettle", "desk", "cable", "backpack", "monitor", "chair", "drill", "notebook", "fan"]
CARRIERS = ["post", "courier", "freight", "collected"]
COUNTRIES = ["us", "germany", "France", "uk", "Japan", "brazil", "India", "canada", "Italy", "España"]
PLAIN_NOTES = [
    "",
    "gift wrap",
    "standard delivery",
    "call before arrival",
    "repeat order",
    "collect from the depot",
    "invoice by mail",
    "für Frau Müller",
]
QUOTED_NOTES = ["fragile, keep upright", 'marked "urgent"', "ring twice, then wait", 'the 27" model, boxed']


def main() -> None:
    rows = int(sys.argv[1])
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    # DuckDB's version is pinned, and with it the hash function.
    database.execute(f"CREATE MACRO draw(id, salt, n) AS (hash(id * 16 + salt + {SEED}) % n::ubigint)::bigint")
    database.execute("CREATE MACRO pick(id, salt, items) AS items[1 + draw(id, salt, len(items))]")
    database.execute(
        f"""
        COPY (
            SELECT id AS customer_id, 'Customer ' || id AS name, pick(id, 0, {SEGMENTS}) AS segment
            FROM range(1, {CUSTOMERS} + 1) AS ids(id)
        ) TO 'customers.csv';
        COPY (
            SELECT id AS order_id,
                1 + draw(id, 1, {CUSTOMERS}) AS customer_id,
                DATE '2020-01-01' + draw(id, 2, 1827)::integer AS order_date,
                pick(id, 3, {KINDS}) || ' ' || pick(id, 4, {THINGS}) AS product,
                draw(id, 5, 20) AS quantity,
                ((99 + draw(id, 6, 99_900)) * 0.01)::decimal(9,2) AS unit_price,
                pick(id, 7, {COUNTRIES}) AS country,
                CASE draw(id, 8, 5)
                    WHEN 0 THEN pick(id, 9, {QUOTED_NOTES}) || ' ' || draw(id, 10, 1000)
                    ELSE nullif(pick(id, 9, {PLAIN_NOTES}), '') || ' ' || draw(id, 10, 1000)
                END AS note
            FROM range(1, {rows} + 1) AS ids(id)
        ) TO 'orders.csv';
        COPY (
            SELECT id AS order_id,
                DATE '2020-01-03' + draw(id, 11, 1827)::integer AS shipped,
                pick(id, 12, {CARRIERS}) AS carrier
            FROM range(1, {rows} + 1) AS ids(id) ORDER BY hash(id), id
        ) TO 'shipments.csv'
        """
    )


if __name__ == "__main__":
    main()
