"""How a peer stores its result: durably, as piton does."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from workload import CREATE_TABLE, OUTPUT_CSV, connect

if TYPE_CHECKING:
    import pyarrow

BATCH_ROWS = 122_880


def sync_csv() -> None:
    with Path(OUTPUT_CSV).open("rb+") as file:
        os.fsync(file.fileno())


def ingest(batches: "pyarrow.RecordBatchReader", job: str, postgres_url: str) -> None:
    """Streams into the table in one transaction, by ADBC's bulk path: binary COPY on PostgreSQL."""
    with connect(job, postgres_url) as connection, connection.cursor() as cursor:
        cursor.execute(CREATE_TABLE)
        cursor.adbc_ingest("sales", batches, mode="append")
        connection.commit()
