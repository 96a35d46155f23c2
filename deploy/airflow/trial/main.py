"""Runs the DAG under Airflow, kills a worker in the middle of a load, and checks the table afterwards."""

import os
import shutil
import subprocess
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

import psutil
from installation import kill, throwaway_airflow, wait_until
from postgres import Postgres, throwaway_postgres

DAY, REGIONS, VICTIM = "2026-03-01", ["north", "south", "west"], "south"
ROWS, COMMIT_EVERY, STALLS_AT = 100_000, 10_000, 45_000

# The table has no key, so that a row loaded twice shows. The trigger holds one load at a known row, for the kill.
SCHEMA = [
    "CREATE TABLE sales (day date, region text, sale bigint, amount numeric(9, 2))",
    "CREATE TABLE released ()",
    """CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE NOT EXISTS (SELECT FROM released) LOOP PERFORM pg_sleep(0.1); END LOOP;
           RETURN NEW;
       END $$""",
    f"""CREATE TRIGGER stall BEFORE INSERT ON sales FOR EACH ROW
        WHEN (NEW.region = '{VICTIM}' AND NEW.sale = {STALLS_AT}) EXECUTE FUNCTION stall()""",
]


def lines(server: Postgres, query: str) -> list[str]:
    command = [*server.psql(query), "--tuples-only", "--no-align"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: expected {expected}, found {found}")
    print(f"{what}: {found}", flush=True)


def write_inbox(inbox: Path) -> None:
    (inbox / DAY).mkdir(parents=True)
    for region in REGIONS:
        rows = "".join(f"{sale},{sale}.25\n" for sale in range(1, ROWS + 1))
        (inbox / DAY / f"{region}.csv").write_text(f"sale,amount\n{rows}")


def kill_worker(scheduler: psutil.Process) -> None:
    """As the loss of its machine would: the worker, the task's process and piton all go at once."""
    below = [process for process in scheduler.children(recursive=True) if process.name() == "piton"]
    [piton] = [process for process in below if f"--run-key={DAY}-{VICTIM}" in process.cmdline()]
    doomed = [piton, *takewhile(lambda parent: parent != scheduler, piton.parents())]
    print("killing", ", ".join(process.name() for process in doomed), flush=True)
    kill(doomed[::-1])


def trial(folder: Path, server: Postgres) -> None:
    server.execute(*SCHEMA)
    write_inbox(folder / "inbox")
    # Settings meant for real runs must not lead this one to a real database.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PITON_", "AIRFLOW"))}
    environment |= {
        "WAREHOUSE_URL": server.url,
        "SALES_INBOX": str(folder / "inbox"),
        "PITON_CHECKPOINT": server.url,
        "PITON_STATE_DIR": str(folder / "state"),
        "PITON_COMMIT_EVERY": str(COMMIT_EVERY),
    }
    dags = Path(__file__).resolve().parents[1] / "dags"
    committed = STALLS_AT // COMMIT_EVERY * COMMIT_EVERY
    # xmin is the transaction that wrote a row, so it would change if the rows were loaded anew.
    first_rows = f"SELECT count(*), max(xmin::text::bigint) FROM sales WHERE region = '{VICTIM}' AND sale < {STALLS_AT}"
    with throwaway_airflow(folder / "airflow", dags, environment) as (airflow, scheduler):
        airflow.run("dags", "trigger", "piton_partitions", f"--logical-date={DAY}")
        sleepers = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        wait_until("the load stalls", lambda: bool(lines(server, sleepers)))
        kill_worker(scheduler)
        # The retry must need nothing from the lost machine's disk.
        shutil.rmtree(folder / "state", ignore_errors=True)
        [before] = lines(server, first_rows)
        expect("rows committed at the kill", int(before.split("|")[0]), committed)
        server.execute("INSERT INTO released DEFAULT VALUES")

        wait_until("the DAG run ends", lambda: bool(airflow.rows("SELECT 1 FROM dag_run WHERE end_date IS NOT NULL")))
        expect("the DAG run", airflow.rows("SELECT state FROM dag_run"), [("success",)])
        retried = f"SELECT max(try_number) > 1 FROM task_instance WHERE rendered_map_index = '{VICTIM}'"
        expect("the killed task was retried", airflow.rows(retried), [(1,)])
    expect("its first rows were kept", lines(server, f"{first_rows} AND sale <= {committed}"), [before])
    totals = "SELECT day, region, count(*), count(DISTINCT sale), sum(amount) FROM sales GROUP BY 1, 2 ORDER BY 2"
    total = ROWS * (ROWS + 1) // 2 + ROWS // 4
    expect("the table", lines(server, totals), [f"{DAY}|{region}|{ROWS}|{ROWS}|{total}.00" for region in REGIONS])


def main() -> None:
    folder = Path(tempfile.mkdtemp(prefix="piton-airflow-"))
    print(f"the logs are in {folder}, which stays if the trial fails", flush=True)
    with throwaway_postgres() as server:
        trial(folder, server)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
