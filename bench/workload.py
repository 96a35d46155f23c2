"""The jobs' queries, as the peers and the check of results see them. Paths start at the run's folder."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection

OUTPUT_CSV = "result.csv"
OUTPUT_SQLITE = "warehouse.db"
STEPS = {"chain": 1000, "chain-postgres": 1000, "three-steps": 3}
INSERT_STEP = "INSERT INTO steps VALUES (?)"

ORDER_COLUMNS = {
    "order_id": "integer",
    "customer_id": "integer",
    "order_date": "date",
    "product": "text",
    "quantity": "integer",
    "unit_price": "numeric(9,2)",
    "country": "text",
    "note": "text",
}
ORDERS_DDL = ", ".join(f"{name} {kind}" for name, kind in ORDER_COLUMNS.items())
# As in packages/table.yaml.
CREATE_TABLE = f"CREATE TABLE IF NOT EXISTS sales ({ORDERS_DDL}, segment text, total numeric(18,2))"

# Without `auto_detect`, DuckDB misjudges the orders' number, and keeps them all in memory.
ORDERS = f"read_csv('orders.csv', header = true, columns = {ORDER_COLUMNS}) AS orders"
SORT_KEYS = "order_date, unit_price DESC"
MEASURES = "count(*) AS orders, sum(quantity) AS items, sum(unit_price) AS prices, max(order_id) AS last"


def sales_query(price_type: str = "decimal(9,2)", total_type: str = "decimal(18,2)") -> str:
    return f"""
        SELECT order_id, customer_id, order_date, product, quantity, unit_price::{price_type} AS unit_price,
            upper(country) AS country, note, segment, (quantity * orders.unit_price)::{total_type} AS total
        FROM {ORDERS} JOIN read_csv('customers.csv', types = {{customer_id: integer}}) USING (customer_id)
        WHERE quantity > 0
    """


# What each job that moves rows must give, in DuckDB's SQL.
QUERIES = {
    "csv": sales_query(),
    "sqlite": sales_query(),
    "postgres": sales_query(),
    "export": f"FROM {ORDERS}",
    "copy": f"FROM {ORDERS}",
    "sort": f"FROM {ORDERS} ORDER BY {SORT_KEYS}",
    "aggregate": f"SELECT customer_id, {MEASURES} FROM {ORDERS} GROUP BY ALL",
    "aggregate-many": f"SELECT customer_id, order_date, {MEASURES} FROM {ORDERS} GROUP BY ALL",
    "join": f"FROM {ORDERS} JOIN read_csv('shipments.csv', types = {{order_id: integer}}) USING (order_id)",
}
# The other jobs write OUTPUT_CSV.
TABLES = {"sqlite": "sales", "postgres": "sales", "copy": "copied"}


def connect(job: str, postgres_url: str) -> "Connection":
    """Imports only the driver that the job needs, since start-up is part of a peer's time."""
    if job == "sqlite":
        import adbc_driver_sqlite.dbapi

        return adbc_driver_sqlite.dbapi.connect(OUTPUT_SQLITE)

    import adbc_driver_postgresql.dbapi

    return adbc_driver_postgresql.dbapi.connect(postgres_url)


def job_arguments() -> tuple[str, str]:
    """The job and the PostgreSQL URL that this process was started with."""
    parser = argparse.ArgumentParser()
    parser.add_argument("job", choices=[*QUERIES, *STEPS])
    parser.add_argument("postgres_url", nargs="?", default="")
    arguments = parser.parse_args()
    return arguments.job, arguments.postgres_url
