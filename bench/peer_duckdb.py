"""The jobs in DuckDB."""

import duckdb

from output import BATCH_ROWS, ingest, sync_csv
from workload import OUTPUT_CSV, QUERIES, TABLES, job_arguments, sales_query


def main() -> None:
    job, postgres_url = job_arguments()
    # Giving up the order of rows, which piton keeps, is DuckDB's advice for large imports and exports.
    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute("SET enable_progress_bar = false")
    # ADBC's SQLite driver takes no decimals, and SQLite stores them as floats in any case.
    query = sales_query("double", "double") if job == "sqlite" else QUERIES[job]
    if job not in TABLES:
        database.execute(f"COPY ({query}) TO '{OUTPUT_CSV}'")
        sync_csv()
    else:
        # `sql` streams, where `execute` would first gather every row.
        ingest(database.sql(query).to_arrow_reader(BATCH_ROWS), job, postgres_url)


if __name__ == "__main__":
    main()
