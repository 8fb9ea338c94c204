"""Real Airflow, against a real cluster over TLS and an S3 server."""

import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import zarr
from distributed import get_task_stream

import dentropy
from tests.integration.airflow_home import Airflow
from tests.integration.compose import wait_until

PASSWORD = "word-for-the-web-server"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, environment, compose):
    return Airflow(tmp_path_factory.mktemp("airflow"), environment, compose)


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, columns))


def same(value):
    return pytest.approx(value, abs=1e-9)


def is_idle(client):
    """Whether no task is known to the scheduler, and no worker runs or holds one."""
    held = client.run(lambda dask_worker: len(dask_worker.state.tasks) + len(dask_worker.active_threads))
    return not any(held.values()) and not client.run_on_scheduler(
        lambda dask_scheduler: len(dask_scheduler.tasks)
    )


def test_the_provider_registers_its_connection_type(airflow):
    assert "dentropy.airflow.hook.DaskHook" in airflow.run(
        "airflow", "providers", "hooks", "--output", "json"
    )


def test_a_dag_file_imports_nothing_heavy(environment, tmp_path):
    script = """
import sys
from airflow.sdk import BaseHook, BaseOperator
before = set(sys.modules)
from dentropy.airflow import EntropyOperator
EntropyOperator(task_id="estimate", source="rows.zarr", dask_conn_id="dask_default")
print(*{name.partition(".")[0] for name in set(sys.modules) - before})
"""
    settings = environment | {"AIRFLOW_HOME": str(tmp_path)}
    loaded = set(subprocess.check_output([sys.executable, "-c", script], env=settings, text=True).split())
    assert not loaded & {"numpy", "numba", "scipy", "dask", "distributed", "zarr", "pandas", "fsspec"}


def test_the_output_never_replaces_a_sample(environment, tmp_path):
    script = """
from dentropy.airflow import EntropyOperator
EntropyOperator(
    task_id="estimate", measure="mutual-information", source="x.npy", other="y.npy",
    options={"given": "z.npy"}, output="z.npy",
).execute({})
"""
    columns = dict(zip("xyz", normal(500, 3).T, strict=True))
    for name, values in columns.items():
        np.save(tmp_path / name, values)
    settings = environment | {"AIRFLOW_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=settings, cwd=tmp_path, capture_output=True, text=True
    )
    assert "AirflowFailException" in done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "z.npy"), columns["z"])


def test_the_example_dag_alerts_on_the_shifted_days_only(airflow, s3, tls_client, tmp_path):
    days = {
        "2026-03-01": normal(20_000, 3, 1),
        "2026-03-02": normal(20_000, 3, 2),
        # One change too slight for the divergence, and one that entropy cannot see.
        "2026-03-03": normal(20_000, 3, 3) * [1, 1, 1.15],
        "2026-03-04": normal(20_000, 3, 4) + [1, 0, 0],
    }
    for day, rows in days.items():
        zarr.create_array(tmp_path / day, data=rows, chunks=(5000, 3))
        s3.put(str(tmp_path / day), f"bucket/days/{day}.zarr", recursive=True)
    with get_task_stream(tls_client) as stream:
        log = airflow.run_example(days, drift_root="s3://bucket")

    assert len(stream.data) >= len(days), "the cluster did not do the work"
    for day, rows in days.items():
        stored, expected = json.loads(s3.cat(f"bucket/entropy/{day}.json")), dentropy.entropy(rows)
        assert (stored["value"], stored["standard_error"]) == same((expected.value, expected.standard_error))
    alerts = [airflow.tasks("entropy_drift", day)["alert"][0] for day in days]
    assert alerts == ["skipped", "skipped", "success", "success"]
    assert "Drift on 2026-03-03: the entropy" in log
    assert "Drift on 2026-03-04: the divergence from 2026-03-03" in log
    assert "secret-of-the-store" not in log + json.dumps(stored)


def test_a_killed_task_leaves_nothing_running_and_its_retry_resumes(airflow, tls_client, tmp_path):
    shards, rows = 16, normal(640_000, 8)
    np.save(tmp_path / "rows.npy", rows)

    def saved():
        return sum(len(np.load(file)["done"]) for file in tmp_path.glob("checkpoints/*.npz"))

    def searches(stream):
        return len({task["key"] for task in stream.data if "search_shard" in str(task["key"])})

    with airflow.running("airflow", "dags", "test", "killed", folder=tmp_path) as process:
        wait_until(lambda: saved() >= 2 or process.poll() is not None, seconds=300)
        assert not is_idle(tls_client), airflow.log.read_text()
        with get_task_stream(tls_client) as after_the_kill:
            process.terminate()
            wait_until(lambda: "TaskKilled" in airflow.log.read_text() and is_idle(tls_client), seconds=30)
        kept = saved()
        assert kept + searches(after_the_kill) < shards, "the job ran to its end"

        with get_task_stream(tls_client) as retry:
            (tmp_path / "go").touch()
            assert process.wait(timeout=300) == 0, airflow.log.read_text()

    assert airflow.tasks("killed") == {"estimate": ("success", 2)}
    assert searches(retry) == shards - kept
    assert "Resuming from the checkpoint" in airflow.log.read_text()
    assert not list(tmp_path.glob("checkpoints/*"))
    uninterrupted = dentropy.entropy(rows, shard_rows=40_000, search="exact")
    assert json.loads((tmp_path / "result.json").read_text())["value"] == same(uninterrupted.value)


class TestVarious:
    """One run of the DAG of that name."""

    ROWS = normal(3000, 3).cumsum(axis=1)

    @pytest.fixture(scope="class")
    @classmethod
    def folder(cls, airflow, tls_client, tmp_path_factory):
        folder = tmp_path_factory.mktemp("various")
        np.save(folder / "rows.npy", cls.ROWS)
        np.save(folder / "constant.npy", cls.ROWS * [1, 0, 1])
        np.save(folder / "wide.npy", normal(200_000, 24))
        zarr.create_array(folder / "rows.zarr", data=cls.ROWS)
        with ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
        ) as web:
            threading.Thread(target=web.serve_forever, daemon=True).start()
            variables = {"folder": folder, "web_port": web.server_port, "web_word": PASSWORD}
            with airflow.running("airflow", "dags", "test", "various", **variables) as process:
                wait_until(lambda: "too_slow" in airflow.log.read_text() and not is_idle(tls_client), 300)
                process.wait(timeout=300)
            web.shutdown()
        return folder

    def test_xcom_holds_the_librarys_numbers(self, folder):
        xcoms = json.loads((folder / "xcoms.json").read_text())
        assert {task: xcom["value"] for task, xcom in xcoms.items()} == same(
            {
                "on_worker": dentropy.entropy(self.ROWS, alpha=0.8).value,
                "information": dentropy.mutual_information(*self.ROWS.T[:2], given=self.ROWS[:, 2]).value,
                "with_password": dentropy.entropy(self.ROWS, shard_rows=1000).value,
            }
        )

    def test_templates_render_as_text(self, airflow, folder):
        xcom = json.loads((folder / "xcoms.json").read_text())["on_worker"]
        assert json.loads((airflow.home / "2027_01").read_text()) == xcom
        assert json.loads((folder / "mapped.json").read_text())["value"] == same(
            dentropy.entropy(self.ROWS).value
        )

    def test_only_what_may_pass_is_retried(self, airflow, folder):
        tasks = airflow.tasks("various")
        assert tasks["bad_data"] == tasks["bad_option"] == ("failed", 1)
        assert tasks["late_data"] == ("failed", 2)
        assert "column 1" in airflow.log.read_text()
        assert "alfa" in airflow.log.read_text()

    def test_a_timeout_stops_a_search_of_minutes(self, airflow, folder, tls_client):
        assert airflow.tasks("various")["too_slow"] == ("failed", 1)
        assert "AirflowTaskTimeout" in airflow.log.read_text()
        wait_until(lambda: is_idle(tls_client), seconds=30)

    def test_the_password_is_kept_nowhere(self, airflow, folder, compose):
        files = [path for place in (airflow.home, folder, compose.folder) for path in place.rglob("*")]
        assert [path for path in files if path.is_file() and PASSWORD.encode() in path.read_bytes()] == []
