"""Runs one whole process in a folder of its own, and measures it.

A child's peak memory, as the kernel reports it, is at least its parent's. So the parent imports no data library.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
WORK = PROJECT / "target" / "bench"


@dataclass(frozen=True)
class Measure:
    seconds: float
    # Without a database server's.
    cpu_seconds: float
    peak_bytes: int


def build_piton() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--bin=piton", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=PROJECT, check=True, stdout=subprocess.PIPE).stdout
    [executable] = filter(None, (json.loads(line).get("executable") for line in output.splitlines()))
    return Path(executable)


@contextmanager
def run_folder(inputs: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="run-", dir=WORK) as folder:
        for file in inputs.iterdir():
            Path(folder, file.name).hardlink_to(file)
        yield Path(folder)


def environment(folder: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PITON_")}
    return inherited | {"PITON_STATE_DIR": str(folder / "state"), "TMPDIR": str(folder)}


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
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measure(seconds, usage.ru_utime + usage.ru_stime, peak_bytes)
