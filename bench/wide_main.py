"""Times each feature once on a small input and once on a large one, beside the peers, and checks every result."""

import argparse
import hashlib
import json
import shlex
import signal
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from fnmatch import fnmatch
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from jobs import BENCH, PITON, script
from measure import PROJECT, WORK, Measure, build_piton, measure, run_folder
from postgres import Postgres, throwaway_postgres
from report import print_table
from wide_cases import CASES, CREATE_TABLE, DATABASES, Case
from wide_data import digest, generate
from wide_inputs import Input
from wide_packages import dtsx_package, yaml_package
from workload import OUTPUT_SQLITE

SMALL_ROWS = 100
CORPUS = PROJECT.parent / "shared" / "corpus"
HEADING = ["Case", "Small, ms", "Rows", "Seconds", "CPU seconds", "Rows a second", "Peak MB"]
HEADING += ["DuckDB, seconds", "Polars, seconds", "Faster peer / piton"]


@dataclass(frozen=True)
class Bench:
    piton: Path
    # Another process, since the memory of this one counts towards each that it starts.
    data: Executor
    postgres: Postgres | None

    @property
    def postgres_url(self) -> str:
        return self.postgres.url if self.postgres else ""

    def generated(self, source: Input, rows: int) -> Path:
        recipe = repr(source).encode() + (BENCH / "wide_data.py").read_bytes()
        folder = WORK / f"wide-{rows}-{hashlib.sha256(recipe).hexdigest()[:8]}"
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            partial.mkdir(exist_ok=True)
            self.data.submit(generate, source, rows, partial).result()
            partial.rename(folder)
        return folder

    def prepare(self, case: Case, tool: str, folder: Path) -> list[str]:
        """Makes the table and the package, and gives the command to time."""
        database = self.postgres_url if case.output == "postgres" else f"sqlite:{OUTPUT_SQLITE}"
        if self.postgres and case.output == "postgres":
            self.postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public", "CHECKPOINT")
        if case.output in DATABASES:
            (folder / "first.yaml").write_text(yaml_package(case, database, case.first, CREATE_TABLE))
            measure([str(self.piton), "run", "first.yaml"], folder)
        if tool != PITON:
            return script("wide_peer", tool, case.name, self.postgres_url)
        if case.through == "yaml":
            (folder / "wide.yaml").write_text(yaml_package(case, database, case.flow))
            return [str(self.piton), "run", "wide.yaml"]
        (folder / "wide.dtsx").write_text(dtsx_package(case, database))
        return [str(self.piton), *(["dtexec", "/FILE"] if case.through == "dtexec" else ["run"]), "wide.dtsx"]

    def run(self, case: Case, rows: int, tools: list[str]) -> dict[str, Measure]:
        inputs, runs = self.generated(case.input, rows), {}
        expected = self.data.submit(digest, case, rows, None, "").result()
        for tool in tools:
            with run_folder(inputs) as folder:
                runs[tool] = measure(self.prepare(case, tool, folder), folder)
                if self.data.submit(digest, case, rows, folder, self.postgres_url).result() != expected:
                    sys.exit(f"{case.name}: {tool} gave a wrong result for {rows:,} rows")
        return runs

    def check(self, packages: Path) -> tuple[int, Measure]:
        with TemporaryDirectory(prefix="run-", dir=WORK) as folder:
            # Exit code 5 says that some package cannot run here.
            command = f"{shlex.join([str(self.piton), 'check', '--json', str(packages)])} >report || test $? = 5"
            run = measure(["sh", "-c", command], Path(folder))
            reports = [json.loads(line) for line in Path(folder, "report").read_text().splitlines()]
        paths = {Path(report["path"]) for report in reports if "path" in report}
        if not paths or (set(packages.rglob("*.dtsx")) | set(packages.rglob("*.yaml"))) - paths:
            sys.exit(f"check: piton left out a package of {packages}")
        return len(paths), run


def table_row(name: str, small: Measure, rows: int, runs: dict[str, Measure]) -> list[str]:
    own = runs[PITON]
    peers = {tool: run.seconds for tool, run in runs.items() if tool != PITON}
    cells = [name, f"{small.seconds * 1000:.0f}", f"{rows:,}", f"{own.seconds:.3f}", f"{own.cpu_seconds:.2f}"]
    cells += [f"{rows / own.seconds:,.0f}", f"{own.peak_bytes / 1e6:.0f}"]
    cells += [f"{peers[tool]:.3f}" if tool in peers else "" for tool in ("duckdb", "polars")]
    cells.append(f"{min(peers.values()) / own.seconds:.2f}" if peers else "")
    print(" | ".join(cells), file=sys.stderr)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/wide", description="Times each feature, small and large.")
    names = [*(case.name for case in CASES), "check"]
    parser.epilog = f"Cases: {', '.join(names)}."
    parser.add_argument("--cases", nargs="+", default=["*"], metavar="NAME", help="with * as a wildcard (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large inputs' rows (default: 1)")
    parser.add_argument("--no-peers", action="store_true", help="time only piton")
    parser.add_argument("--piton", type=Path, metavar="PATH", help="the binary to time (default: a release build)")
    arguments = parser.parse_args()
    if unknown := [pattern for pattern in arguments.cases if not any(fnmatch(name, pattern) for name in names)]:
        parser.error(f"there is no case {unknown[0]}")
    chosen = {name for name in names if any(fnmatch(name, pattern) for pattern in arguments.cases)}
    cases = [case for case in CASES if case.name in chosen]
    # Leave by an exception, so that the server stops and the run's files go.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    piton, table = (arguments.piton or build_piton()).resolve(), []
    WORK.mkdir(parents=True, exist_ok=True)
    server = throwaway_postgres() if any(case.output == "postgres" for case in cases) else nullcontext()
    with server as postgres, ProcessPoolExecutor(1, get_context("spawn")) as data:
        bench = Bench(piton, data, postgres)
        for case in cases:
            rows = max(1, round(case.input.rows * arguments.scale))
            small = bench.run(case, max(1, min(SMALL_ROWS, rows // 100)), [PITON])[PITON]
            runs = bench.run(case, rows, [PITON, *(() if arguments.no_peers else case.peers)])
            table.append(table_row(case.name, small, rows, runs))
        if "check" in chosen and CORPUS.is_dir():
            (_, small), (packages, run) = bench.check(PROJECT / "examples"), bench.check(CORPUS.resolve())
            table.append(table_row("check (a row is a package)", small, packages, {PITON: run}))
        elif "check" in chosen:
            print(f"check: skipped, as there is no {CORPUS}", file=sys.stderr)
    print(f"\nEvery result was as expected. A small input has up to {SMALL_ROWS} rows.")
    print_table(HEADING, table)


if __name__ == "__main__":
    main()
