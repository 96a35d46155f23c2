"""The "orders" job, as the peers and the check of results see it. Paths start at the run's folder."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection

JOBS = ("csv", "sqlite", "postgres")
OUTPUT_CSV = "sales.csv"
OUTPUT_SQLITE = "warehouse.db"

# As in to-table.yaml.
CREATE_TABLE = """
    CREATE TABLE IF NOT EXISTS sales (
        order_id integer, customer_id integer, order_date date, product text, quantity integer,
        unit_price numeric(9,2), country text, note text, segment text, total numeric(18,2))
"""


def duckdb_query(price_type: str, total_type: str) -> str:
    """The rows to load. Without `auto_detect`, DuckDB misjudges the orders' number, and keeps them all in memory."""
    return f"""
        SELECT order_id, customer_id, order_date, product, quantity, unit_price::{price_type} AS unit_price,
            upper(country) AS country, note, segment, (quantity * orders.unit_price)::{total_type} AS total
        FROM read_csv('orders.csv', header = true, columns = {{
            order_id: integer, customer_id: integer, order_date: date, product: text, quantity: integer,
            unit_price: 'decimal(9,2)', country: text, note: text}}) AS orders
        JOIN read_csv('customers.csv', types = {{customer_id: integer}}) USING (customer_id)
        WHERE quantity > 0
    """


def connect(job: str, postgres_url: str) -> "Connection":
    """Imports only the driver that the job needs, since start-up is part of a peer's time."""
    if job == "sqlite":
        import adbc_driver_sqlite.dbapi

        return adbc_driver_sqlite.dbapi.connect(OUTPUT_SQLITE)

    import adbc_driver_postgresql.dbapi

    return adbc_driver_postgresql.dbapi.connect(postgres_url)


def job_arguments(*more_jobs: str) -> tuple[str, str]:
    """The job and the PostgreSQL URL that this process was started with."""
    parser = argparse.ArgumentParser()
    parser.add_argument("job", choices=JOBS + more_jobs)
    parser.add_argument("postgres_url", nargs="?", default="")
    arguments = parser.parse_args()
    return arguments.job, arguments.postgres_url
