"""Prints the results as Markdown tables."""

import statistics
from dataclasses import dataclass

from jobs import PITON, UNSAVED, Job
from measure import Measure
from restart import KILLED_AT, Restart


@dataclass
class Result:
    job: Job
    runs: dict[str, list[Measure]]
    on_a_tenth: Measure | None = None
    restart: Restart | None = None

    def seconds(self, tool: str) -> float:
        return statistics.median(run.seconds for run in self.runs[tool])

    def megabytes(self, tool: str) -> float:
        return max(run.peak_bytes for run in self.runs[tool]) / 1e6


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    if rows:
        print()
        for cells in [heading, ["---", *["---:"] * (len(heading) - 1)], *rows]:
            print(f"| {' | '.join(cells)} |")


def times(result: Result, tool: str) -> list[str]:
    seconds = [run.seconds for run in result.runs[tool]]
    spread = f"{min(seconds):.3f} to {max(seconds):.3f}"
    ratio = f"{result.seconds(tool) / result.seconds(PITON):.2f}"
    return [result.job.name, tool, f"{result.seconds(tool):.3f}", spread, f"{result.megabytes(tool):.0f}", ratio]


def verdict(result: Result) -> list[list[str]]:
    peers = [peer for peer in result.job.peers if peer in result.runs]
    if not peers:
        return []
    best = min(peers, key=result.seconds)
    ratio, target = result.seconds(best) / result.seconds(PITON), result.job.target
    return [[result.job.name, best, f"{ratio:.2f}", f"{target:g}", "met" if ratio >= target else "missed"]]


def cost(result: Result, on_a_tenth: Measure) -> list[str]:
    slower = result.seconds(PITON) / result.seconds(UNSAVED) - 1
    return [result.job.name, f"{slower:+.1%}", f"{result.megabytes(PITON):.0f}", f"{on_a_tenth.peak_bytes / 1e6:.0f}"]


def resume(result: Result, run: Restart) -> list[str]:
    share = f"{run.check_seconds / result.seconds(PITON):.1%}"
    return [result.job.name, f"{run.rows_committed:,}", f"{run.rows_read:,}", f"{run.check_seconds:.2f}", share]


def print_results(results: list[Result]) -> None:
    print_table(
        ["Job", "Tool", "Median seconds", "Range", "Peak MB", "Time / piton's"],
        [times(result, tool) for result in results for tool in result.runs],
    )
    print_table(
        ["Job", "Fastest peer", "Its time / piton's", "Target", ""],
        [row for result in results for row in verdict(result)],
    )
    print_table(
        ["Load", "Time that checkpoints add", "Peak MB", "On a tenth of the rows"],
        [cost(result, result.on_a_tenth) for result in results if result.on_a_tenth],
    )
    print_table(
        [f"Killed at {KILLED_AT:.0%}", "Rows committed", "Rows that the resume read", "Seconds of checks", "Of a run"],
        [resume(result, result.restart) for result in results if result.restart],
    )
