"""A chain of steps in DBOS, which keeps its own state in PostgreSQL or a second SQLite file."""

from dbos import DBOS

import steps
from workload import INSERT_STEP, STEPS, job_arguments

DATABASE = steps.connect()


@DBOS.step()
def step(number: int) -> None:
    DATABASE.execute(INSERT_STEP, [number])


@DBOS.workflow()
def chain(length: int) -> None:
    for number in range(length):
        step(number)


if __name__ == "__main__":
    job, postgres_url = job_arguments()
    DBOS(config={"name": "chain", "system_database_url": postgres_url or "sqlite:///dbos.db", "log_level": "ERROR"})
    DBOS.launch()
    chain(STEPS[job])
