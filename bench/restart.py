"""Kills piton near the end of a load, and measures what the resume reads and how long it checks first."""

import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

KILLED_AT = 0.9
RESUMED = re.compile(r"continues after the (\d+) rows")


@dataclass(frozen=True)
class Restart:
    rows_committed: int
    rows_read: int
    # From the start of the process until the flow goes on.
    check_seconds: float


def bytes_read(pid: int, file: Path) -> int:
    """How far the process has come in a file. Only Linux tells."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            if descriptor.readlink() == file:
                return int(Path(f"/proc/{pid}/fdinfo/{descriptor.name}").read_text().split()[1])
    return 0


def kill_and_resume(command: list[str], folder: Path, environment: dict[str, str]) -> Restart | None:
    """None if the load is too short to be killed after a commit."""
    orders = (folder / "orders.csv").resolve()
    limit = KILLED_AT * orders.stat().st_size
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and bytes_read(process.pid, orders) < limit:
            time.sleep(0.005)
        process.kill()
    if process.returncode == 0:
        return None

    resumed, rows_read = None, 0
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--json"], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        events = []
        for event in map(json.loads, process.stdout or []):
            events.append(event)
            if found := RESUMED.search(event.get("message", "")):
                resumed = int(found[1]), time.perf_counter() - start
            rows_read = event.get("rows_read", rows_read)
    if process.returncode != 0:
        sys.exit(f"the resume exited with {process.returncode}: {events[-3:]}")
    return Restart(resumed[0], rows_read, resumed[1]) if resumed else None
