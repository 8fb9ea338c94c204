"""Workers that die, join or do not fit, and clients that are interrupted."""

import os
import signal
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import zarr

import dentropy
from dentropy.simulate import simulate
from tests.cluster_processes import Cluster, wait_until


@pytest.fixture(scope="module")
def supervised():
    """Nannies replace its dead workers, which then join in the middle of the job."""
    with Cluster(workers=2, nanny=True) as running:
        yield running


@pytest.mark.parametrize(
    ("stage", "tol"),
    [("survey_block", None), ("shuffle-transfer", None), ("search_shard", None), ("scan", 0.03)],
)
def test_a_dead_worker_changes_nothing(supervised, store, stage, tol):
    crashed = supervised.crash_once_at(stage)
    result = dentropy.entropy(store, shard_rows=2000, tol=tol, client=supervised.client)
    assert crashed.exists()
    assert result.value == pytest.approx(dentropy.entropy(store, shard_rows=2000, tol=tol).value, abs=1e-9)


def test_rows_sent_from_memory_are_sent_again(supervised, rows):
    supervised.client.wait_for_workers(2)
    crashed = supervised.crash_once_at("survey_block")
    result = dentropy.entropy(rows, shard_rows=2000, client=supervised.client)
    assert crashed.exists()
    assert result.value == pytest.approx(dentropy.entropy(rows, shard_rows=2000).value, abs=1e-9)


def test_a_local_job_leaves_no_spill(rows, tmp_path):
    with dask.config.set(temporary_directory=str(tmp_path)):
        dentropy.entropy(rows, shard_rows=4000)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_run_local_jobs_after_its_parent():
    code = """
import os, signal, numpy, dentropy
rows = numpy.random.default_rng(0).normal(size=(3000, 2))
value = dentropy.entropy(rows, shard_rows=1000).value
if os.fork() == 0:
    signal.alarm(60)
    os._exit(dentropy.entropy(rows, shard_rows=1000).value != value)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_ctrl_c_stops_the_running_search_and_frees_the_cluster(cluster, tmp_path):
    simulate(tmp_path / "slow.zarr", rows=400_000, dimension=24, law="normal")
    wait_until(lambda: cluster.task_count() == 0)
    before = len(cluster.started("search_shard"))
    flags = [
        "--shard-rows",
        "2e5",
        "--search",
        "exact",
        "--transform",
        "none",
        "--scheduler",
        cluster.address,
    ]
    command = [sys.executable, "-m", "dentropy", "estimate", tmp_path / "slow.zarr", *flags]
    # A test run started in the background would pass on an ignored SIGINT.
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        wait_until(lambda: len(cluster.started("search_shard")) > before)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    wait_until(lambda: cluster.task_count() == 0)
    wait_until(lambda: not any(cluster.client.run(lambda dask_worker: len(dask_worker.state.tasks)).values()))


def test_a_job_that_cannot_fit_is_refused_before_any_read(client):
    unreadable = da.zeros((10**9, 6), chunks=(10**6, 6)).map_blocks(
        lambda block: 1 / 0, meta=np.empty((0, 6))
    )
    with pytest.raises(dentropy.ClusterError, match=r"needs .* GiB .* only 3.20 GiB .* lower shard_rows"):
        dentropy.entropy(unreadable, shard_rows=10**8, client=client)


def test_chunks_too_large_to_read_are_refused(client, tmp_path):
    zarr.create_array(tmp_path / "one-chunk.zarr", shape=(10**9, 2), chunks=(10**9, 2), dtype="f8")
    with pytest.raises(dentropy.ClusterError, match="chunk"):
        dentropy.entropy(tmp_path / "one-chunk.zarr", client=client)


def test_a_worker_with_another_version_is_named(store, tmp_path):
    (installed := tmp_path / "dentropy-0.0.1.dist-info").mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: dentropy\nVersion: 0.0.1\n")
    with Cluster(workers=0) as other:
        other.add_worker({"PYTHONPATH": str(tmp_path)})
        with pytest.raises(dentropy.ClusterError, match=r"worker tcp://\S+ has dentropy 0.0.1: install"):
            dentropy.entropy(store, client=other.client)


def test_bad_data_on_a_worker_is_the_same_error_as_in_memory(rows, save, client):
    holed = rows.copy()
    holed[7654, 2] = np.nan
    with pytest.raises(dentropy.DataError, match=r"row 7,?654.*column 2|column 2.*row 7,?654"):
        dentropy.entropy(save(holed), shard_rows=3000, client=client)
