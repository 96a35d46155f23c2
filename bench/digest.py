"""Prints a job's result as a row count and, for each column, an exact sum of hashes.

With `expected` in place of a database's URL, it prints what the result must be.
"""

import json

import duckdb

from workload import OUTPUT_CSV, QUERIES, TABLES, connect, job_arguments


def comparable(name: str, kind: str) -> str:
    """Every engine reads this alike. Millionths show an error far below a cent, and are exact in SQLite's floats."""
    if kind.startswith("DECIMAL"):
        return f"CAST(round(CAST({name} AS decimal(18,6)) * 1000000) AS bigint) AS {name}"
    return f"CAST({name} AS {'bigint' if 'INT' in kind else 'text'}) AS {name}"


def digest(database: duckdb.DuckDBPyConnection, job: str, rows: str, names: list[str]) -> dict[str, int]:
    # Hashing a value with its row's first columns ties it to its row.
    sums = {name: f"sum(hash({names[0]}, {names[2]}, {name}))" for name in names}
    if job == "sort":
        rows = f"SELECT *, row_number() OVER () AS place FROM ({rows})"
        sums["order"] = "sum(hash(place, order_date, unit_price))"
    [values] = database.execute(f"SELECT count(*), {', '.join(sums.values())} FROM ({rows})").fetchall()
    return dict(zip(["rows", *sums], values, strict=True))


def main() -> None:
    job, postgres_url = job_arguments()
    database = duckdb.connect()
    database.execute("SET enable_progress_bar = false")
    kinds = {name: kind for name, kind, *_ in database.execute(f"DESCRIBE {QUERIES[job]}").fetchall()}
    select = f"SELECT {', '.join(comparable(name, kind) for name, kind in kinds.items())} FROM"
    if postgres_url == "expected":
        result = digest(database, job, f"{select} ({QUERIES[job]})", list(kinds))
    elif job in TABLES:
        with connect(job, postgres_url) as connection, connection.cursor() as cursor:
            cursor.execute(f"{select} {TABLES[job]}")
            database.register("loaded", cursor.fetch_record_batch())
            result = digest(database, job, "FROM loaded", list(kinds))
    else:
        file = f"read_csv('{OUTPUT_CSV}', header = true, all_varchar = true, allow_quoted_nulls = false)"
        result = digest(database, job, f"{select} {file}", list(kinds))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
