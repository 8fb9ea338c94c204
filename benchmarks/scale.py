"""Stores larger than the workers' memory, on real worker processes.

    python -m benchmarks.scale FOLDER [SECTION ...]

Stores are simulated into FOLDER once and kept. Each run gets a new cluster, warmed on a small job.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import zarr

import dentropy
from dentropy.simulate import simulate
from dentropy.sources import open_source
from tests.cluster_processes import Cluster, wait_until

TEXTBOOK = {"weights": "single", "transform": "none", "k": 4}


def store(folder, rows, dimension=6, law="banana"):
    path = folder / f"{law}-{rows}x{dimension}.zarr"
    if not path.exists():
        simulate(path, rows=rows, dimension=dimension, law=law)
    return path


def peak_mib(run_remotely):
    """The highest resident memory of the processes that ``run_remotely`` reaches. Linux only."""
    statuses = run_remotely(lambda: Path("/proc/self/status").read_text())
    return max(map(int, re.findall(r"VmHWM:\D*(\d+)", str(statuses)))) // 1024


def run(path, workers=2, memory="1GiB", **options):
    """Estimate on a new cluster, print a line, and return the seconds and the workers' peak MiB."""
    source = open_source(path)
    small = store(path.parent, 40_000, len(source.columns))
    with Cluster(workers, memory, nanny=True) as cluster:
        client = cluster.client
        search = dentropy.dry_run(path, client=client, **options).search
        dentropy.entropy(small, shard_rows=5000, search=search, client=client, **options)
        projection, pids = dentropy.dry_run(path, client=client, **options), client.run(os.getpid)
        start = time.perf_counter()
        result = dentropy.entropy(path, client=client, **options)
        seconds = time.perf_counter() - start
        peak, restarted = peak_mib(client.run), client.run(os.getpid) != pids
        scheduler = peak_mib(client.run_on_scheduler)
    error = result.value - source.known_entropy(1)
    projected = projection.probe_seconds if projection.plan == "probes" else projection.shard_seconds
    print(
        f"{path.stem} {options or ''} on {workers} x {memory}: {seconds:.1f} s (projected {projected:.0f}), "
        f"worker peak {peak} MiB (projected {projection.worker_bytes >> 20}), scheduler {scheduler} MiB, "
        f"restarted: {restarted}, error {error:+.5f} ± {result.standard_error:.5f}, "
        f"{result.terms[0].search}, {result.plan}",
        flush=True,
    )
    return seconds, peak


def growth(folder):
    """Ten times the rows in both plans, beside 1,000,000 rows in memory."""
    rows = zarr.open_array(store(folder, 10**6), mode="r")[:]
    dentropy.entropy(rows[:50_000])
    start = time.perf_counter()
    dentropy.entropy(rows)
    in_memory = time.perf_counter() - start
    print(f"1,000,000 x 6 in memory: {in_memory:.2f} s", flush=True)
    seconds = []
    for options in ({}, {"tol": 0.005}):
        (small, small_peak), (large, large_peak) = (run(store(folder, n), **options) for n in (10**7, 10**8))
        print(
            f"  ten times the rows: {large / small:.1f}x the time, {large_peak / small_peak:.2f}x the memory"
        )
        seconds.append(large)
    print(f"time per row against memory: {seconds[0] / 100 / in_memory:.2f}x")
    print(f"time with tol=0.005 against without: {seconds[1] / seconds[0]:.2f}x")


def workers(folder):
    one, two = (run(store(folder, 2 * 10**7), workers=count)[0] for count in (1, 2))
    print(f"two workers against one: {one / two:.2f}x as fast")


def tolerance(folder):
    """The spread over seeds beside what tol promises, and tol=0 beside one search of all rows."""
    path, tol = store(folder, 400_000), 0.01
    with Cluster() as cluster:
        options = {"shard_rows": 20_000, "client": cluster.client}
        values = [dentropy.entropy(path, tol=tol, rng=seed, **options).value for seed in range(20)]
        every = dentropy.entropy(path, tol=0, **options, **TEXTBOOK).value
    print(f"tol={tol}, 20 blocks, 20 seeds: 3 sd = {3 * np.std(values, ddof=1):.4f}")
    print(
        f"tol=0 less the textbook estimate in memory: {every - dentropy.entropy(path, **TEXTBOOK).value:.1e}"
    )


def wide(folder):
    run(store(folder, 5 * 10**6, 32), memory="2GiB")


def searches_saved(checkpoint):
    return sum(len(np.load(file)["done"]) for file in Path(checkpoint).glob("*.npz"))


def failures(folder):
    """The change in the result when a worker dies in each stage, or joins, or the client is killed."""
    path, shards = store(folder, 10**6), {"shard_rows": 50_000}
    stages = {
        None: [
            "survey_block",
            "fit-",
            "deal-",
            "shuffle-transfer",
            "shuffle-barrier",
            "p2pshuffle",
            "search_shard",
        ],
        0.01: ["gather-", "make_probes", "scan-", "tally_probes", "finish-"],
    }
    for tol, names in stages.items():
        expected = dentropy.entropy(path, tol=tol, **shards).value
        with Cluster(nanny=True) as cluster:
            for name in names:
                cluster.client.wait_for_workers(2)
                crashed = cluster.crash_once_at(name)
                change = dentropy.entropy(path, tol=tol, client=cluster.client, **shards).value - expected
                print(
                    f"tol={tol}, a worker dies in {name}: died {crashed.exists()}, change {change:.1e}",
                    flush=True,
                )

        search = "scan-" if tol else "search_shard"
        with Cluster(workers=1) as cluster, tempfile.TemporaryDirectory() as checkpoint:
            flags = ["--shard-rows", "50000", "--scheduler", cluster.address, "--checkpoint", checkpoint]
            command = [
                sys.executable,
                "-m",
                "dentropy",
                "estimate",
                path,
                *flags,
                *(["--tol", str(tol)] if tol else []),
            ]
            with subprocess.Popen(command) as client:
                wait_until(lambda folder=checkpoint: searches_saved(folder) >= 8)
                client.kill()
            wait_until(lambda: cluster.task_count() == 0)
            before, saved = set(cluster.started(search)), searches_saved(checkpoint)
            cluster.add_worker()
            result = dentropy.entropy(path, tol=tol, client=cluster.client, checkpoint=checkpoint, **shards)
            print(
                f"tol={tol}, client killed, then resumed as a second worker joins: "
                f"{len(set(cluster.started(search)) - before)} searches left after {saved} saved, "
                f"{len(cluster.client.nthreads())} workers at the end, change {result.value - expected:.1e}"
            )


def beyond(folder):
    """A store a tenth larger than this machine's memory."""
    run(store(folder, round(psutil.virtual_memory().total * 11 // 480, -7)), tol=0.005)


def graph(folder):
    """Build, without running, the task graph that searches 10,000,000,000 x 6."""
    import dataclasses
    import pickle

    from dentropy import questions
    from dentropy.cluster import shard_plan, surveying
    from dentropy.cluster.graph import Graph
    from dentropy.cluster.inputs import Inputs
    from dentropy.cluster.runner import Runner

    rows, path = 10**10, folder / "empty.zarr"
    zarr.create_array(path, shape=(rows, 6), chunks=(174_762, 6), dtype="f8", overwrite=True)
    with Cluster() as cluster, Runner(cluster.client) as runner:
        request, sources = questions.entropy(store(folder, 10**6))
        job = surveying.plan_job(request, Inputs(request, sources, runner), runner, fingerprint=False).job
        start = time.perf_counter()
        request, sources = questions.entropy(path)
        job = dataclasses.replace(
            job, request=request, sides=(dataclasses.replace(job.sides[0], count=rows),)
        )
        built = Graph()
        result, _ = shard_plan.add_plan(built, job, Inputs(request, sources, runner), runner, None)
        tasks = built.needed_for([result])
        seconds = time.perf_counter() - start
        print(f"{len(tasks):,} tasks, {len(pickle.dumps(tasks)) / 1e6:.1f} MB, built in {seconds:.1f} s")
        print(dentropy.dry_run(path, client=cluster.client))


SECTIONS = {
    section.__name__: section for section in (growth, workers, tolerance, wide, failures, beyond, graph)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments.folder.resolve())
