"""Prints a job's result as a row count and, for each column, an exact sum of hashes that ignores the rows' order."""

import json

import duckdb

from workload import OUTPUT_CSV, connect, duckdb_query, job_arguments

INTEGERS = ["order_id", "customer_id", "quantity"]
TEXTS = ["order_date", "product", "country", "note", "segment"]
DECIMALS = ["unit_price", "total"]

# Every engine reads this alike. Millionths show an error far below a cent, and are exact in SQLite's floats.
COMPARABLE = ", ".join(
    [f"CAST({name} AS bigint) AS {name}" for name in INTEGERS]
    + [f"CAST({name} AS text) AS {name}" for name in TEXTS]
    + [f"CAST(round(CAST({name} AS decimal(18,6)) * 1000000) AS bigint) AS {name}" for name in DECIMALS]
)


def digest(database: duckdb.DuckDBPyConnection, query: str) -> dict[str, int]:
    names = INTEGERS + TEXTS + DECIMALS
    # Hashing a value with its order's number ties it to its row.
    sums = ", ".join(f"sum(hash(order_id, {name}))" for name in names)
    [values] = database.execute(f"SELECT count(*), {sums} FROM ({query})").fetchall()
    return dict(zip(["rows", *names], values, strict=True))


def main() -> None:
    job, postgres_url = job_arguments("expected")
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    if job == "expected":
        result = digest(database, f"SELECT {COMPARABLE} FROM ({duckdb_query('decimal(9,2)', 'decimal(18,2)')})")
    elif job == "csv":
        file = f"read_csv('{OUTPUT_CSV}', header = true, all_varchar = true, allow_quoted_nulls = false)"
        result = digest(database, f"SELECT {COMPARABLE} FROM {file}")
    else:
        with connect(job, postgres_url) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT {COMPARABLE} FROM sales")
            database.register("loaded", cursor.fetch_record_batch())
            result = digest(database, "FROM loaded")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
