import pytest

import dentropy
from dentropy.cluster import checkpoint
from tests.cluster_processes import wait_until

PLANS = {"shards": {"shard_rows": 1500}, "probes": {"shard_rows": 1500, "tol": 0.03}}


@pytest.fixture
def searches(cluster):
    """Counts the shards and blocks that workers have been given since the last count."""
    seen = set()

    def count():
        new = {*cluster.started("search_shard-"), *cluster.started("scan-")} - seen
        seen.update(new)
        return len(new)

    return count


def interrupt_after(count, data, folder, **options):
    record = checkpoint.Ledger.record

    def interrupting(ledger, *arguments):
        record(ledger, *arguments)
        if len(ledger.done) == count:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt) as interruption:
        patch.setattr(checkpoint.Ledger, "record", interrupting)
        dentropy.entropy(data, checkpoint=folder, **options)
    return interruption


@pytest.mark.parametrize("done", [3, 8])
@pytest.mark.parametrize("plan", PLANS)
def test_a_resumed_job_does_only_what_is_left(rows, tmp_path, client, searches, plan, done):
    (tmp_path / "notes.txt").write_text("not ours")
    interrupt_after(done, rows, tmp_path, **PLANS[plan])
    searches()
    resumed = dentropy.entropy(rows, checkpoint=tmp_path, client=client, **PLANS[plan])
    assert searches() == 8 - done
    assert resumed.value == pytest.approx(dentropy.entropy(rows, **PLANS[plan]).value, abs=1e-9)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("plan", PLANS)
def test_an_interrupted_job_leaves_the_clients_other_work_alone(rows, tmp_path, cluster, client, plan):
    other = client.submit(sum, [1, 2], pure=False)
    _kept_as_by_a_notebook = interrupt_after(1, rows, tmp_path, client=client, **PLANS[plan])
    wait_until(lambda: cluster.task_count() <= 1)
    assert other.result() == 3 and cluster.task_count() == 1
    other.release()


@pytest.mark.parametrize("change", ["one value", "an option", "a damaged file"])
def test_work_is_not_reused_after_a_change(rows, tmp_path, client, searches, change):
    options, data = dict(PLANS["shards"]), rows.copy()
    interrupt_after(3, data, tmp_path, **options)
    (saved,) = tmp_path.iterdir()
    if change == "one value":
        data[-1, -1] += 1e-9
    elif change == "an option":
        options["alpha"] = 0.9
    else:
        saved.write_bytes(saved.read_bytes()[:500])
    searches()
    dentropy.entropy(data, checkpoint=tmp_path, client=client, **options)
    assert searches() == 8
    assert saved.exists() == (change != "a damaged file")


def test_a_checkpoint_may_be_a_url(rows, client, searches):
    interrupt_after(5, rows, "memory://checkpoints", **PLANS["shards"])
    searches()
    dentropy.entropy(rows, checkpoint="memory://checkpoints", client=client, **PLANS["shards"])
    assert searches() == 3
