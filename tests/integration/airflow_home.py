"""A real Airflow on SQLite."""

import itertools
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from tests.integration.compose import PATH, kill_with_descendants

EXAMPLES = Path(__file__).parents[2] / "examples/airflow"
TEST_DAGS = Path(__file__).with_name("dags")
_RUN_EXAMPLE = """
import sys, pendulum
from dags.entropy_drift import entropy_drift
for day in sys.argv[1:]:
    assert entropy_drift().test(logical_date=pendulum.parse(day)).state == "success"
"""


class Airflow:
    def __init__(self, home, environment, compose):
        self.home, self._commands = home, itertools.count()
        files = {"tls_ca_file": "ca.crt", "tls_cert": "tls.crt", "tls_key": "tls.key"}
        connection = {
            "conn_type": "dask",
            "host": "127.0.0.1",
            "port": compose.port,
            "extra": {field: str(compose.tls / name) for field, name in files.items()},
        }
        self._environment = environment | {
            "PATH": PATH,
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "0",
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW_CONN_DASK_DEFAULT": json.dumps(connection),
        }
        for folder in (EXAMPLES, TEST_DAGS):
            shutil.copytree(folder, home / "dags", dirs_exist_ok=True)
        self.run("airflow", "db", "migrate")

    @contextmanager
    def running(self, *command, **variables):
        """The command's process, with these Airflow Variables. Its output goes to a new :attr:`log`."""
        settings = {f"AIRFLOW_VAR_{name.upper()}": str(value) for name, value in variables.items()}
        self.log = self.home / f"command-{next(self._commands)}.log"
        with self.log.open("w") as log:
            process = subprocess.Popen(
                command, env=self._environment | settings, cwd=self.home, stdout=log, stderr=log
            )
        try:
            yield process
        finally:
            kill_with_descendants(process)

    def run(self, *command, **variables):
        with self.running(*command, **variables) as process:
            assert process.wait(timeout=600) == 0, self.log.read_text()
        return self.log.read_text()

    def run_example(self, days, **variables):
        """What `airflow dags test` does, for several days at the price of one start."""
        return self.run(sys.executable, "-c", _RUN_EXAMPLE, *days, **variables)

    def tasks(self, dag_id, day=""):
        """The state and the number of the last try of each task."""
        query = """
            SELECT task_id, task_instance.state, try_number
            FROM task_instance JOIN dag_run USING (dag_id, run_id)
            WHERE dag_id = ? AND logical_date LIKE ? ORDER BY try_number
        """
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return {
                task: (state, tries) for task, state, tries in database.execute(query, (dag_id, f"{day}%"))
            }
