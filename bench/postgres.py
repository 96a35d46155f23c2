"""A throwaway PostgreSQL server, with the default settings, on a free loopback port."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Postgres:
    programs: Path
    url: str

    def psql(self, *statements: str) -> list[str]:
        command = [str(self.programs / "psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", self.url]
        return command + [f"--command={sql}" for sql in statements]

    def execute(self, *statements: str) -> None:
        subprocess.run(self.psql(*statements), check=True, capture_output=True)


def find_programs() -> Path:
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    if debian := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(debian, key=lambda path: float(path.parts[-3])).parent
    sys.exit("PostgreSQL's initdb was not found: install the server, or choose --jobs without it")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def throwaway_postgres() -> Iterator[Postgres]:
    programs = find_programs()
    # The server refuses to run as root.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    # /tmp may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix="piton-bench-", dir="/var/tmp") as folder:

        def run(program: str, *arguments: str) -> None:
            subprocess.run(
                [str(programs / program), "--pgdata=data", *arguments],
                check=True,
                cwd=folder,
                stdout=subprocess.DEVNULL,
                user=account.pw_uid if account else None,
                group=account.pw_gid if account else None,
                extra_groups=[] if account else None,
            )

        password, port = secrets.token_hex(16), free_port()
        Path(folder, "password").write_text(password)
        if account:
            for path in (Path(folder), Path(folder, "password")):
                os.chown(path, account.pw_uid, account.pw_gid)
        run("initdb", "--username=bench", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield Postgres(programs, f"postgresql://bench:{password}@127.0.0.1:{port}/postgres")
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
