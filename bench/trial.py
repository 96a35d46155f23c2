"""One job on one input: sets each run up, and checks its result."""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import steps
from jobs import BENCH, PITON, UNSAVED, Job, peer_command, piton_command, script
from measure import WORK, Measure, environment, measure, run_folder
from postgres import Postgres
from restart import Restart, kill_and_resume
from workload import ORDERS_DDL, STEPS


def generated_input(rows: int) -> Path:
    """The folder of input files, which is kept for as long as its generator is unchanged."""
    recipe = (BENCH / "generate.py").read_bytes() + (BENCH / "requirements.txt").read_bytes()
    folder = WORK / f"orders-{rows}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    if not folder.exists():
        print(f"generating {rows:,} orders", file=sys.stderr)
        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        subprocess.run(script("generate", str(rows)), cwd=partial, check=True)
        partial.rename(folder)
    return folder


def digest(job: Job, folder: Path, source: str) -> dict[str, int]:
    output = subprocess.run(script("digest", job.name, source), cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(output))


@cache
def expected(job: Job, inputs: Path) -> dict[str, int]:
    return digest(job, inputs, "expected")


@dataclass(frozen=True)
class Trial:
    job: Job
    inputs: Path
    piton: Path
    postgres: Postgres | None

    def fill_source_table(self) -> None:
        if self.postgres and not self.job.is_load and self.job.name not in STEPS:
            load = f"\\copy source.orders FROM '{self.inputs / 'orders.csv'}' (FORMAT csv, HEADER)"
            create = f"CREATE SCHEMA source; CREATE TABLE source.orders ({ORDERS_DDL})"
            self.postgres.execute(create, load, "VACUUM (FREEZE, ANALYZE) source.orders")

    @contextmanager
    def checked_folder(self, tool: str) -> Iterator[Path]:
        job = self.job
        if self.postgres:
            # No table, and no unwritten pages, are left for this run to pay for.
            empty = "DROP SCHEMA IF EXISTS public, dbos CASCADE; CREATE SCHEMA public"
            self.postgres.execute(empty, f"CREATE TABLE copied ({ORDERS_DDL})", "CHECKPOINT")
        with run_folder(self.inputs) as folder:
            if job.name in STEPS:
                steps.prepare(folder, STEPS[job.name])
            else:
                saving = "save: false\n" if tool == UNSAVED else ""
                (folder / job.package).write_text(saving + (BENCH / "packages" / job.package).read_text())
            yield folder
            if wrong := self.differences(folder):
                sys.exit(f"{job.name}: {tool} gave a wrong result, differing in {', '.join(wrong)}")

    def differences(self, folder: Path) -> list[str]:
        if self.job.name in STEPS:
            return [] if steps.finished(folder) == list(range(STEPS[self.job.name])) else ["rows"]
        found = digest(self.job, folder, self.postgres.url if self.postgres else "")
        return [name for name, value in expected(self.job, self.inputs).items() if found[name] != value]

    def run(self, tool: str) -> Measure:
        if tool in (PITON, UNSAVED):
            command = piton_command(self.piton, self.job, self.postgres)
        else:
            command = peer_command(tool, self.job, self.postgres)
        with self.checked_folder(tool) as folder:
            result = measure(command, folder)
        took = f"{result.seconds:.3f} s, and {result.cpu_seconds:.2f} s of CPU"
        print(f"{self.job.name}: {tool} took {took}", file=sys.stderr)
        return result

    def restart(self) -> Restart | None:
        with self.checked_folder("a resume of piton") as folder:
            os.sync()
            return kill_and_resume(piton_command(self.piton, self.job, self.postgres), folder, environment(folder))
