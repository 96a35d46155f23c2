"""Times piton and its peers on the "orders" job, one process at a time, and checks every result.

A child's peak memory, as the kernel reports it, is at least its parent's. So this process imports no data library.
"""

import argparse
import hashlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from postgres import Postgres, throwaway_postgres
from restart import KILLED_AT, Restart, kill_and_resume
from workload import JOBS, OUTPUT_SQLITE

BENCH = Path(__file__).resolve().parent
WORK = BENCH.parent / "target" / "bench"
PEERS = ("duckdb", "polars")


@dataclass(frozen=True)
class Measure:
    seconds: float
    # Without a database server's.
    cpu_seconds: float
    peak_bytes: int


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description="Times piton against DuckDB and Polars.")
    parser.add_argument("--rows", type=int, default=10_000_000, help="orders to read (default: %(default)s)")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="destinations (default: all)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="(default: all; may be left empty)")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each, for the median (default: %(default)s)")
    binary = parser.add_mutually_exclusive_group()
    binary.add_argument("--piton", type=Path, metavar="PATH", help="the binary to time (default: a release build)")
    binary.add_argument("--no-piton", action="store_true", help="time only the peers")
    arguments = parser.parse_args()
    if arguments.rows < 100 or arguments.repeat < 1:
        parser.error("--rows must be at least 100, and --repeat at least 1")
    if arguments.piton and not os.access(arguments.piton, os.X_OK):
        parser.error(f"{arguments.piton} is not a program")
    return arguments


def build_piton() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--bin=piton", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=BENCH.parent, check=True, stdout=subprocess.PIPE).stdout
    [executable] = filter(None, (json.loads(line).get("executable") for line in output.splitlines()))
    return Path(executable)


def script(name: str, *arguments: str) -> list[str]:
    return [sys.executable, str(BENCH / f"{name}.py"), *arguments]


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


@contextmanager
def run_folder(inputs: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="run-", dir=WORK) as folder:
        for file in inputs.iterdir():
            Path(folder, file.name).hardlink_to(file)
        for package in BENCH.glob("*.yaml"):
            shutil.copy(package, folder)
        yield Path(folder)


def digest(job: str, folder: Path, postgres_url: str = "") -> dict[str, int]:
    output = subprocess.run(script("digest", job, postgres_url), cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(output))


def piton_command(piton: Path, job: str, postgres_url: str) -> list[str]:
    """Checkpoints are on, as they are by default for a YAML package."""
    if job == "csv":
        return [str(piton), "run", "to-csv.yaml"]
    url = postgres_url if job == "postgres" else f"sqlite:{OUTPUT_SQLITE}"
    return [str(piton), "run", "to-table.yaml", "--connection", f"warehouse={url}"]


def environment(folder: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PITON_")}
    return inherited | {"PITON_STATE_DIR": str(folder / "state")}


def measure(command: list[str], folder: Path) -> Measure:
    os.sync()
    with (folder / "log").open("wb") as log:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=environment(folder), stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command[:3])} exited with {process.returncode}:\n{(folder / 'log').read_text()}")
    return Measure(
        seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    )


@dataclass(frozen=True)
class Bench:
    inputs: Path
    expected: dict[str, int]
    piton: Path | None
    postgres: Postgres | None

    def empty_database(self) -> str:
        if not self.postgres:
            return ""
        self.postgres.reset()
        return self.postgres.url

    def check(self, tool: str, job: str, folder: Path, url: str) -> None:
        found = digest(job, folder, url)
        if wrong := [name for name, value in self.expected.items() if found[name] != value]:
            sys.exit(f"{tool} to {job} gave a wrong result: {found['rows']:,} rows, differing in {', '.join(wrong)}")

    def run(self, tool: str, job: str) -> Measure:
        url = self.empty_database()
        if self.piton and tool == "piton":
            command = piton_command(self.piton, job, url)
        else:
            command = script(f"peer_{tool}", job, url)
        with run_folder(self.inputs) as folder:
            result = measure(command, folder)
            self.check(tool, job, folder, url)
        print(f"{job}: {tool} took {result.seconds:.2f} s, and {result.cpu_seconds:.2f} s of CPU", file=sys.stderr)
        return result

    def restart(self, piton: Path, job: str) -> Restart | None:
        url = self.empty_database()
        with run_folder(self.inputs) as folder:
            os.sync()
            result = kill_and_resume(piton_command(piton, job, url), folder, environment(folder))
            self.check("a resume of piton", job, folder, url)
        return result


def print_job(job: str, results: dict[str, list[Measure]]) -> None:
    seconds = {tool: statistics.median(run.seconds for run in runs) for tool, runs in results.items()}
    peaks = {tool: max(run.peak_bytes for run in runs) for tool, runs in results.items()}
    for tool, runs in results.items():
        spread = f"{min(run.seconds for run in runs):.2f} to {max(run.seconds for run in runs):.2f}"
        time_ratio, memory_ratio = "", ""
        if tool != "piton" and "piton" in results:
            time_ratio, memory_ratio = f"{seconds[tool] / seconds['piton']:.2f}", f"{peaks[tool] / peaks['piton']:.1f}"
        cells = [job, tool, f"{seconds[tool]:.2f}", spread, f"{peaks[tool] / 1e6:.0f}", time_ratio, memory_ratio]
        print(f"| {' | '.join(cells)} |")


def print_restarts(restarts: dict[str, list[Restart]], results: dict[str, dict[str, list[Measure]]]) -> None:
    print(
        f"\npiton, killed with {KILLED_AT:.0%} of the input read, and run again. Each row is the median by seconds.\n"
    )
    print("| Job | Rows committed | Rows that the resume read | Seconds of checks | Share of a full run |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for job, runs in restarts.items():
        if not runs:
            print(f"| {job} | too quick to kill after a commit | | | |")
            continue
        run = sorted(runs, key=lambda run: run.check_seconds)[len(runs) // 2]
        share = run.check_seconds / statistics.median(full.seconds for full in results[job]["piton"])
        print(f"| {job} | {run.rows_committed:,} | {run.rows_read:,} | {run.check_seconds:.2f} | {share:.1%} |")


def main() -> None:
    arguments = parse_arguments()
    # Leave by an exception, so that the server stops and the run's files go.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    piton = None if arguments.no_piton else (arguments.piton or build_piton()).resolve()
    tools = (["piton"] if piton else []) + list(arguments.peers)
    inputs = generated_input(arguments.rows)
    expected = digest("expected", inputs)

    results: dict[str, dict[str, list[Measure]]] = {}
    restarts: dict[str, list[Restart]] = {}
    for job in arguments.jobs:
        with throwaway_postgres() if job == "postgres" else nullcontext() as postgres:
            bench = Bench(inputs, expected, piton, postgres)
            # Taking turns spreads any drift in the machine's speed over all the tools.
            rounds = [{tool: bench.run(tool, job) for tool in tools} for _ in range(arguments.repeat)]
            if piton and sys.platform == "linux":
                restarts[job] = [run for _ in range(arguments.repeat) if (run := bench.restart(piton, job))]
                if any(run.rows_committed + run.rows_read != arguments.rows for run in restarts[job]):
                    sys.exit(f"a resume to {job} did not read exactly the rest: {restarts[job]}")
        results[job] = {tool: [measures[tool] for measures in rounds] for tool in tools}

    megabytes = (inputs / "orders.csv").stat().st_size / 1e6
    print(f"\n{arguments.rows:,} orders ({megabytes:.0f} MB) on {os.cpu_count()} cores, {arguments.repeat} runs each.")
    print(f"Every result has the expected {expected['rows']:,} rows and values.\n")
    print("| Job | Tool | Median seconds | Range | Peak MB | Time / piton's | Memory / piton's |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for job, by_tool in results.items():
        print_job(job, by_tool)
    if restarts:
        print_restarts(restarts, results)


if __name__ == "__main__":
    main()
