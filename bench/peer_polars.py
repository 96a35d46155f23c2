"""The job in Polars, on its streaming engine."""

import polars as pl

from output import BATCH_ROWS, ingest, sync_csv
from workload import OUTPUT_CSV, job_arguments

ORDERS = pl.Schema(
    {
        "order_id": pl.Int32(),
        "customer_id": pl.Int32(),
        "order_date": pl.Date(),
        "product": pl.String(),
        "quantity": pl.Int32(),
        "unit_price": pl.Decimal(9, 2),
        "country": pl.String(),
        "note": pl.String(),
    }
)


def sales() -> pl.LazyFrame:
    customers = pl.scan_csv("customers.csv", schema_overrides={"customer_id": pl.Int32()})
    return (
        pl.scan_csv("orders.csv", schema=ORDERS)
        .filter(pl.col("quantity") > 0)
        .join(customers.select("customer_id", "segment"), on="customer_id")
        .with_columns(
            pl.col("country").str.to_uppercase(),
            total=(pl.col("quantity") * pl.col("unit_price")).cast(pl.Decimal(18, 2)),
        )
    )


def load(rows: pl.LazyFrame, job: str, postgres_url: str) -> None:
    import pyarrow

    if job == "sqlite":
        # ADBC's SQLite driver takes no decimals, and SQLite stores them as floats in any case.
        rows = rows.cast({"unit_price": pl.Float64, "total": pl.Float64})
    frames = rows.collect_batches(chunk_size=BATCH_ROWS, maintain_order=False, engine="streaming")
    batches = (batch for frame in frames for batch in frame.to_arrow().to_batches())
    schema = pl.DataFrame(schema=rows.collect_schema()).to_arrow().schema
    ingest(pyarrow.RecordBatchReader.from_batches(schema, batches), job, postgres_url)


def main() -> None:
    job, postgres_url = job_arguments()
    if job == "csv":
        sales().sink_csv(OUTPUT_CSV, maintain_order=False, engine="streaming")
        sync_csv()
    else:
        load(sales(), job, postgres_url)


if __name__ == "__main__":
    main()
