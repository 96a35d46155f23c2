"""The jobs, each with its peers and its target, and the command by which each tool does it."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from postgres import Postgres
from workload import OUTPUT_CSV, OUTPUT_SQLITE, STEPS

BENCH = Path(__file__).resolve().parent
PITON = "piton"
# The same package with `save: false`.
UNSAVED = "piton-unsaved"


@dataclass(frozen=True)
class Job:
    name: str
    package: str
    peers: tuple[str, ...]
    # How many times piton's time the fastest peer should take.
    target: float
    needs_postgres: bool = False
    # One of the loads that are also run without checkpoints, on fewer rows, and killed.
    is_load: bool = False
    # A short job is run this many times as often.
    repeats: int = 1


JOBS = {
    job.name: job
    for job in [
        Job("csv", "csv.yaml", ("duckdb", "polars"), 2, is_load=True),
        Job("sqlite", "table.yaml", ("duckdb", "polars"), 2, is_load=True),
        Job("postgres", "table.yaml", ("duckdb", "polars"), 1.5, needs_postgres=True, is_load=True),
        Job("export", "export.yaml", ("psql",), 1, needs_postgres=True),
        Job("copy", "copy.yaml", ("psql",), 1, needs_postgres=True),
        Job("sort", "sort.yaml", ("duckdb",), 1),
        Job("aggregate", "aggregate.yaml", ("duckdb",), 1),
        Job("aggregate-many", "aggregate-many.yaml", ("duckdb",), 1),
        Job("join", "join.yaml", ("duckdb",), 1),
        Job("chain", "steps.yaml", ("luigi", "dbos"), 5, repeats=2),
        Job("chain-postgres", "steps.yaml", ("dbos",), 2, needs_postgres=True),
        Job("three-steps", "steps.yaml", ("luigi",), 10, repeats=5),
    ]
}


def script(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(BENCH / f"{name}.py"), *arguments]


def piton_command(piton: Path, job: Job, postgres: Postgres | None) -> list[str]:
    """Checkpoints are on, as they are by default for a YAML package."""
    command = [str(piton), "run", job.package]
    if postgres and job.name in STEPS:
        return [*command, "--checkpoint", postgres.url]
    if postgres:
        return [*command, "--connection", f"warehouse={postgres.url}"]
    return [*command, "--connection", f"warehouse=sqlite:{OUTPUT_SQLITE}"] if job.name == "sqlite" else command


def psql_command(job: Job, postgres: Postgres) -> list[str]:
    def psql(sql: str) -> str:
        return shlex.join(postgres.psql(sql))

    if job.name == "export":
        export = psql("COPY source.orders TO STDOUT (FORMAT csv, HEADER)")
        return ["sh", "-c", f"{export} > {OUTPUT_CSV} && sync {OUTPUT_CSV}"]
    # The binary format is the quicker one.
    read, write = psql("COPY source.orders TO STDOUT (FORMAT binary)"), psql("COPY copied FROM STDIN (FORMAT binary)")
    return ["sh", "-c", f"{read} | {write}"]


def peer_command(peer: str, job: Job, postgres: Postgres | None) -> list[str]:
    if postgres and peer == "psql":
        return psql_command(job, postgres)
    return script(f"peer_{peer}", job.name, postgres.url if postgres else "")
