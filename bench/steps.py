"""The chains of durable steps. Each inserts its number into a SQLite table, with a write-ahead log and full syncs."""

import sqlite3
from contextlib import closing
from pathlib import Path

from workload import INSERT_STEP, OUTPUT_SQLITE


def connect(folder: Path = Path()) -> sqlite3.Connection:
    database = sqlite3.connect(folder / OUTPUT_SQLITE, isolation_level=None, check_same_thread=False)
    database.execute("PRAGMA synchronous = FULL")
    return database


def prepare(folder: Path, steps: int) -> None:
    with closing(connect(folder)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE steps (number integer PRIMARY KEY)")
    lines = [f"  - {{ name: Step {n}, sql: '{INSERT_STEP}', params: [{n}] }}\n" for n in range(steps)]
    package = f"connections: {{ warehouse: 'sqlite:{OUTPUT_SQLITE}' }}\nsteps:\n{''.join(lines)}"
    (folder / "steps.yaml").write_text(package)


def finished(folder: Path) -> list[int]:
    with closing(connect(folder)) as database:
        return [number for (number,) in database.execute("SELECT number FROM steps ORDER BY 1")]
