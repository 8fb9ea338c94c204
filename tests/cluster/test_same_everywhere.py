"""Where a job runs, and how its data is stored, never change the answer."""

from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from distributed import Client, get_task_stream, get_worker

import dentropy
from dentropy.cluster import pieces
from dentropy.cluster.runner import Runner

TRUTH = 1.5 * np.log(2 * np.pi * np.e)


def assert_same(result, expected):
    assert result.value == pytest.approx(expected.value, abs=1e-6)
    assert result.standard_error == pytest.approx(expected.standard_error, abs=1e-6)
    np.testing.assert_allclose(result.per_k, expected.per_k, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shard_rows": 3500},
        {"shard_rows": 3500, "alpha": 0.8, "transform": "standardize"},
        {"shard_rows": 3500, "tol": 0.03},
    ],
    ids=str,
)
def test_memory_threads_and_workers_agree_for_any_chunking(rows, save, client, options):
    expected = dentropy.entropy(rows, **options)
    for data, where in [
        (save(rows, (777, 1)), None),
        (save(rows, (12_000, 2)), client),
        (da.from_array(rows, chunks=(2500, 2)), None),
        (da.from_array(rows, chunks=(901, 3)), client),
        (rows, client),
    ]:
        assert_same(dentropy.entropy(data, client=where, **options), expected)


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize(
    "options", [{}, {"transform": "standardize"}, {"transform": "none", "weights": "single"}]
)
def test_a_sorted_file_gives_the_shuffled_ones_estimate(rows, d, options):
    shuffled = rows[:, :d]
    ordered = shuffled[shuffled[:, -1].argsort()]
    assert_same(dentropy.entropy(ordered, **options), dentropy.entropy(shuffled, **options))
    sharded, expected = (dentropy.entropy(x, shard_rows=3000, **options) for x in (ordered, shuffled))
    assert abs(sharded.value - expected.value) < 3 * expected.standard_error


@pytest.mark.parametrize(
    "ask",
    [
        lambda rows, **where: dentropy.entropy(rows, alpha=0.8, **where),
        lambda rows, **where: dentropy.entropy(rows[:150], **where),
        lambda rows, **where: dentropy.entropy(np.vstack([rows, rows[:900]]), **where),
        lambda rows, **where: dentropy.mutual_information(rows, columns=0, y_columns=[1, 2], **where),
        lambda rows, **where: dentropy.kl_divergence(rows[:5000], 1.2 * rows[5000:], **where),
    ],
    ids=["renyi", "fewer batches than pieces", "repeats", "mutual information", "divergence"],
)
def test_workers_share_one_long_search(rows, client, monkeypatch, ask):
    monkeypatch.setattr(pieces, "_PIECE_SECONDS", 1e-9)
    expected = ask(rows)
    with get_task_stream(client) as stream:
        result = ask(rows, client=client)
    workers = [task["worker"] for task in stream.data if "search_piece" in str(task["key"])]
    assert sorted(workers) == sorted(client.nthreads())
    assert_same(result, expected)
    assert (result.plan, result.notes) == (expected.plan, expected.notes)


def test_shards_are_searched_in_pieces_if_workers_outnumber_them(rows, cluster, client, monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE_SECONDS", 1e-9)
    # Workers that have left since the plan was made must not hold their pieces up.
    workers = client.nthreads() | {f"tcp://127.0.0.1:{port}": 1 for port in range(1, 6)}
    monkeypatch.setattr(Runner, "worker_threads", lambda runner: workers if runner.client else {"": 1})
    before = set(cluster.started("search_piece"))
    result = dentropy.entropy(rows, shard_rows=6000, client=client)
    assert len(set(cluster.started("search_piece")) - before) == 2 * 3
    assert_same(result, dentropy.entropy(rows, shard_rows=6000))


def test_an_array_in_memory_is_not_spilled(rows, store):
    assert dentropy.dry_run(rows, shard_rows=3000).spill_bytes == 0
    assert dentropy.dry_run(store, shard_rows=3000).spill_bytes == len(rows) * 4 * 8


def test_shards_hold_at_most_shard_rows_and_every_row_is_a_query(store):
    result = dentropy.entropy(store, shard_rows=3500)
    assert (result.plan["shards"], result.plan["searched_together"], result.plan["queries"]) == (
        4,
        3000,
        12_000,
    )
    assert abs(result.value - TRUTH) < 3 * result.standard_error


def test_two_jobs_share_a_cluster_and_leave_it_open(rows, store, client):
    with ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(dentropy.entropy, store, rng=seed, shard_rows=3000, client=client) for seed in (1, 2)
        ]
    for seed, job in zip((1, 2), jobs, strict=True):
        assert_same(job.result(), dentropy.entropy(rows, rng=seed, shard_rows=3000))
    assert client.status == "running"
    assert dask.config.get("scheduler", None) is None


def test_the_ambient_client_is_used_but_not_from_inside_a_task(cluster, store):
    before = len(cluster.started("search_whole"))
    with Client(cluster.address) as ambient:
        outside = dentropy.entropy(store)
        inside = ambient.submit(dentropy.entropy, store).result()
    assert len(cluster.started("search_whole")) == before + 1
    assert_same(inside, outside)


def test_a_data_frame_is_counted_and_read_on_the_given_client(rows, client):
    def on_a_worker(partition):
        get_worker()
        return partition[partition[0] > -1]

    frame = dd.from_pandas(pd.DataFrame(rows), npartitions=5)
    result = dentropy.entropy(frame.map_partitions(on_a_worker, meta=frame), shard_rows=4000, client=client)
    assert_same(result, dentropy.entropy(rows[rows[:, 0] > -1], shard_rows=4000))


def test_a_rewritten_store_gives_a_new_answer(rows, save, client):
    path = save(rows)
    first = dentropy.entropy(path, shard_rows=4000, client=client)
    zarr.open_array(path, mode="r+")[:] = 2 * rows
    second = dentropy.entropy(path, shard_rows=4000, client=client)
    assert second.value == pytest.approx(first.value + 3 * np.log(2), abs=1e-6)
