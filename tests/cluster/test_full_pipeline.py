"""Zarr on real workers, in shards, through pynndescent and the convex programme."""

import json
import subprocess
import sys

import numpy as np

import dentropy
from dentropy.simulate import simulate


def test_the_command_runs_the_whole_method_on_workers(cluster, tmp_path):
    source = simulate(tmp_path / "wide.zarr", rows=12_000, dimension=48, law="normal")
    flags = "--shard-rows 6000 --search nndescent --weights optimized --json --scheduler".split()  # noqa: SIM905
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "dentropy",
        "estimate",
        "wide.zarr",
        *flags,
        cluster.address,
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    result = json.loads(run.stdout)

    assert (result["plan"]["shards"], result["terms"][0]["search"]) == (2, "nndescent")
    assert result["terms"][0]["audited_rows"] >= 2000
    assert abs(result["value"] - source.known_entropy(1)) < 3 * result["standard_error"]
    exact = dentropy.entropy(tmp_path / "wide.zarr", shard_rows=6000, search="exact", weights="uniform")
    np.testing.assert_allclose(result["per_k"], exact.per_k, rtol=0, atol=0.02)

    on_client = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "distributed" in on_client
    assert not on_client & {"cvxpy", "pynndescent"}
    assert any(cluster.client.run(lambda: "cvxpy" in sys.modules).values())
