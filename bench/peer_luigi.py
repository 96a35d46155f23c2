"""A chain of steps in Luigi. A step's row is its own proof of completion, which is the least that Luigi can do."""

import sys

import luigi

import steps
from workload import INSERT_STEP, STEPS, job_arguments

DATABASE = steps.connect()


class Step(luigi.Task):
    number = luigi.IntParameter()

    def requires(self) -> list["Step"]:
        return [Step(number=self.number - 1)] if self.number else []

    def complete(self) -> bool:
        return DATABASE.execute("SELECT 1 FROM steps WHERE number = ?", [self.number]).fetchone() is not None

    def run(self) -> None:
        DATABASE.execute(INSERT_STEP, [self.number])


if __name__ == "__main__":
    job, _ = job_arguments()
    sys.exit(not luigi.build([Step(number=STEPS[job] - 1)], local_scheduler=True, log_level="ERROR"))
