"""Loads each region's sales of a day as a piton run of its own. A retried task continues its run.

Workers need `piton` on their PATH, WAREHOUSE_URL, SALES_INBOX, and a database's URL in PITON_CHECKPOINT.
"""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.sdk import DAG, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

PACKAGE = Path(__file__).with_name("partition.yaml")
REGIONS = ["north", "south", "west"]
# No such package, an invalid one, and a bad command line. 7 is retried, since an earlier try may still hold the run.
HOPELESS_EXIT_CODES = {4, 5, 6}


@task(
    retries=5,
    retry_delay=timedelta(seconds=10),
    retry_exponential_backoff=2.0,
    map_index_template="{{ task.op_kwargs['region'] }}",
)
def load(region: str) -> None:
    dag_run = get_current_context()["dag_run"]
    day = (dag_run.logical_date or dag_run.run_after).date()
    # The key must be the same in every try, and differ between partitions.
    command = ["piton", "run", str(PACKAGE), f"--run-key={day}-{region}"]
    command += [f"--set=day={day}", f"--set=region={region}", f"--set=inbox={os.environ['SALES_INBOX']}"]
    # Airflow would log the progress on standard error as errors.
    ended = subprocess.run(command, stderr=subprocess.STDOUT, check=False)
    if ended.returncode in HOPELESS_EXIT_CODES:
        raise AirflowFailException(f"piton exited with {ended.returncode}, which no retry will change")
    ended.check_returncode()


with DAG("piton_partitions", schedule="@daily", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    load.expand(region=REGIONS)
