"""One case of bench/wide in DuckDB or Polars: wide_peer.py TOOL CASE POSTGRES_URL."""

import os
import sys
from pathlib import Path

from output import BATCH_ROWS
from wide_cases import CASES, DATABASES, Case
from wide_inputs import Columns, scan_csv
from workload import connect


def in_duckdb(case: Case, postgres_url: str) -> None:
    import duckdb

    database = duckdb.connect(config={"preserve_insertion_order": False})
    database.execute(f"SET enable_progress_bar = false; CREATE VIEW src AS FROM {case.input.scan()}")
    if case.input.reference:
        database.execute(f"CREATE VIEW ref AS FROM {scan_csv('ref.csv', case.input.reference)}")
    if case.output not in DATABASES:
        database.execute(f"COPY ({case.query}) TO 'result.{case.output}'")
        return
    # ADBC converts no types, and its SQLite driver takes no decimals.
    price = "price::double" if case.output == "sqlite" else "price"
    rows = database.sql(f"SELECT id, n::integer AS n, {price} AS price, words FROM src")
    with connect(case.output, postgres_url) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("result", rows.to_arrow_reader(BATCH_ROWS), mode="append")
        connection.commit()


def in_polars(case: Case) -> None:
    import polars as pl

    def scan(file: str, columns: Columns) -> pl.LazyFrame:
        kinds = {"int": pl.Int64(), "decimal(9,2)": pl.Decimal(9, 2), "float": pl.Float64(), "text": pl.String()}
        kinds |= {"date": pl.Date(), "datetime": pl.Datetime()}
        schema = {name: kinds[kind] for name, (kind, _) in columns.items()}
        return pl.scan_parquet(file) if file.endswith(".parquet") else pl.scan_csv(file, schema=schema)

    tables = {"src": scan(case.input.file, case.input.columns)}
    if case.input.reference:
        tables["ref"] = scan("ref.csv", case.input.reference)
    rows = pl.SQLContext(tables).execute(case.query)
    if case.output == "parquet":
        rows.sink_parquet("result.parquet", compression="snappy", maintain_order=False, engine="streaming")
    else:
        rows.sink_csv("result.csv", maintain_order=False, engine="streaming")


def main() -> None:
    tool, name, postgres_url = sys.argv[1:]
    [case] = [case for case in CASES if case.name == name]
    if tool == "duckdb":
        in_duckdb(case, postgres_url)
    else:
        in_polars(case)
    for result in Path().glob("result.*"):
        with result.open("rb+") as file:
            os.fsync(file.fileno())


if __name__ == "__main__":
    main()
