"""Times piton and its peers, one process at a time, and checks every result."""

import argparse
import os
import signal
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from jobs import JOBS, PITON, UNSAVED, Job
from measure import build_piton
from postgres import throwaway_postgres
from report import Result, print_results
from trial import Trial, generated_input

PEERS = sorted({peer for job in JOBS.values() for peer in job.peers})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description="Times piton against its peers.")
    parser.add_argument("--rows", type=int, default=10_000_000, help="orders to read (default: %(default)s)")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS, help="(default: all)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="(default: all; may be left empty)")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each, for the median (default: %(default)s)")
    parser.add_argument("--times-only", action="store_true", help="no loads without checkpoints, smaller or killed")
    parser.add_argument("--piton", type=Path, metavar="PATH", help="the binary to time (default: a release build)")
    arguments = parser.parse_args()
    if arguments.rows < 1000 or arguments.repeat < 1:
        parser.error("--rows must be at least 1000, and --repeat at least 1")
    if arguments.piton and not os.access(arguments.piton, os.X_OK):
        parser.error(f"{arguments.piton} is not a program")
    return arguments


def run_job(job: Job, piton: Path, arguments: argparse.Namespace) -> Result:
    in_depth = job.is_load and not arguments.times_only
    tools = [PITON, *([UNSAVED] if in_depth else []), *(peer for peer in job.peers if peer in arguments.peers)]
    with throwaway_postgres() if job.needs_postgres else nullcontext() as postgres:
        trial = Trial(job, generated_input(arguments.rows), piton, postgres)
        trial.fill_source_table()
        result = Result(job, {tool: [] for tool in tools})
        # Taking turns, with another tool first each time, spreads any drift in the machine's speed over them all.
        for turn in range(arguments.repeat * job.repeats):
            first = turn % len(tools)
            for tool in tools[first:] + tools[:first]:
                result.runs[tool].append(trial.run(tool))
        if in_depth:
            result.on_a_tenth = replace(trial, inputs=generated_input(arguments.rows // 10)).run(PITON)
        if in_depth and sys.platform == "linux" and (restart := trial.restart()):
            if restart.rows_committed + restart.rows_read != arguments.rows:
                sys.exit(f"{job.name}: a resume did not read exactly the rest: {restart}")
            result.restart = restart
    return result


def main() -> None:
    arguments = parse_arguments()
    # Leave by an exception, so that the server stops and the run's files go.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    piton = (arguments.piton or build_piton()).resolve()
    results = [run_job(JOBS[name], piton, arguments) for name in arguments.jobs]
    megabytes = (generated_input(arguments.rows) / "orders.csv").stat().st_size / 1e6
    print(f"\n{arguments.rows:,} orders ({megabytes:.0f} MB) on {os.cpu_count()} cores. Every result was as expected.")
    print_results(results)


if __name__ == "__main__":
    main()
