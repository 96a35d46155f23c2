"""A throwaway Airflow: its API server and its scheduler with local workers, on the loopback interface."""

import secrets
import sqlite3
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from postgres import free_port

PATIENCE_SECONDS = 600


def wait_until(state: str, is_reached: Callable[[], bool]) -> None:
    print(f"waiting until {state}", flush=True)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_reached():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain until {state}")
        time.sleep(0.5)


def answers(url: str) -> bool:
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
        return True
    return False


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@dataclass
class Airflow:
    home: Path
    environment: dict[str, str]

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        with (self.home / f"{arguments[0]}.log").open("ab") as log:
            return subprocess.Popen(["airflow", *arguments], env=self.environment, stdout=log, stderr=log)

    def run(self, *arguments: str) -> None:
        if self.start(*arguments).wait() != 0:
            sys.exit(f"airflow {' '.join(arguments)} failed; its log is in {self.home}")

    @contextmanager
    def service(self, *arguments: str) -> Iterator[psutil.Process]:
        started = self.start(*arguments)
        process = psutil.Process(started.pid)
        try:
            yield process
        finally:
            kill([process, *process.children(recursive=True)])
            started.wait()

    def rows(self, query: str) -> list[tuple[object, ...]]:
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return database.execute(query).fetchall()


@contextmanager
def throwaway_airflow(home: Path, dags: Path, environment: dict[str, str]) -> Iterator[tuple[Airflow, psutil.Process]]:
    """Also gives the scheduler, whose children are the workers."""
    home.mkdir()
    port = free_port()
    settings = {
        "API__BASE_URL": f"http://127.0.0.1:{port}",
        "API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "CORE__DAGS_FOLDER": str(dags),
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__PARALLELISM": "3",
        "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
        "SCHEDULER__USE_JOB_SCHEDULE": "False",
    }
    own = {f"AIRFLOW__{name}": value for name, value in settings.items()}
    airflow = Airflow(home, environment | own | {"AIRFLOW_HOME": str(home), "no_proxy": "127.0.0.1"})
    airflow.run("db", "migrate")
    with ExitStack() as services:
        services.enter_context(airflow.service("api-server", "--host=127.0.0.1", f"--port={port}", "--apps=execution"))
        airflow.run("dags", "reserialize")
        wait_until("Airflow answers", lambda: answers(f"http://127.0.0.1:{port}/execution/health"))
        yield airflow, services.enter_context(airflow.service("scheduler", "--skip-serve-logs"))
