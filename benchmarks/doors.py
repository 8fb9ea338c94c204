"""Every feature through the library, a cluster, the command and the operator. `benchmarks.speed` runs it."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

import dentropy
from benchmarks import peers
from benchmarks.inputs import TEXTBOOK, draw
from benchmarks.report import print_header, print_row, show
from benchmarks.timing import Timing, best_seconds, measure
from dentropy.choices import MEASURES

COMMAND = str(Path(sys.executable).with_name("dentropy"))
HAS_AIRFLOW = importlib.util.find_spec("airflow") is not None
SIZES, COLUMNS = (5000, 500_000), 6
STARTUP_ROUNDS = 10
STEPS, SENSORS = (2000, 40_000), 100


class Feature(NamedTuple):
    name: str
    #: As ``--measure`` takes it; None if only the library has the feature.
    measure: str | None
    #: pykdtree's searches for the textbook estimate of the same thing, given the samples.
    peer: Any
    options: dict[str, Any] = {}
    samples: int = 1


def _entropies(*groups):
    return lambda rows: [peers.pykdtree(np.ascontiguousarray(rows[:, group])) for group in groups]


ALL = slice(None)
FEATURES = [
    Feature("textbook entropy", "entropy", peers.pykdtree, TEXTBOOK),
    Feature("entropy", "entropy", peers.pykdtree),
    Feature("entropy, α = 0.8", "entropy", peers.pykdtree, {"alpha": 0.8}),
    Feature("entropy, tol = 0.01", "entropy", peers.pykdtree, {"tol": 0.01}),
    Feature("entropy, optimized", "entropy", peers.pykdtree, {"weights": "optimized"}),
    Feature("Tsallis, α = 2", "tsallis-entropy", peers.pykdtree, {"alpha": 2}),
    Feature("local entropy", None, peers.pykdtree),
    Feature("cross-entropy", "cross-entropy", peers.pykdtree_across, samples=2),
    Feature(
        "KL divergence",
        "kl-divergence",
        lambda p, q: (peers.pykdtree(p), peers.pykdtree_across(p, q)),
        samples=2,
    ),
    Feature(
        "mutual information",
        "mutual-information",
        _entropies(slice(3), slice(3, None), ALL),
        {"columns": [0, 1, 2], "y_columns": [3, 4, 5]},
    ),
    Feature("total correlation", "total-correlation", _entropies(ALL, *([j] for j in range(COLUMNS)))),
]


def process(*command, **environment):
    """A call that runs a command to its end."""
    return partial(subprocess.run, command, check=True, capture_output=True, env=os.environ | environment)


def flags(options):
    return [
        f"--{name.replace('_', '-')}={','.join(map(str, np.ravel(value)))}" for name, value in options.items()
    ]


def warm_time(call):
    call()
    return show(Timing(best_seconds(call)))


def stored(rows, path):
    zarr.create_array(path, data=rows, chunks=(50_000, rows.shape[1]), overwrite=True)
    return path


def _measure_row(feature, samples, paths, client):
    function = getattr(dentropy, MEASURES[feature.measure] if feature.measure else "local_entropy")
    call = partial(function, **feature.options)
    cells = [
        show(measure(feature.peer, *samples)),
        show(measure(call, *samples)),
        warm_time(partial(call, *paths)),
        warm_time(partial(call, *paths, client=client)),
    ]
    if feature.measure:
        arguments = flags({"measure": feature.measure} | feature.options)
        cells.append(warm_time(process(COMMAND, "estimate", *paths, *arguments)))
    if feature.measure and HAS_AIRFLOW:
        from dentropy.airflow import EntropyOperator

        sources = dict(zip(("source", "other"), paths, strict=False))
        task = EntropyOperator(task_id="task", measure=feature.measure, options=feature.options, **sources)
        cells.append(warm_time(partial(task.execute, {})))
    return cells


def _detector_row(readings, path, client):
    def detect(recording, **where):
        return dentropy.EntropyDetector().fit(readings[:1000], **where).detect(recording, **where)

    return [
        show(measure(peers.pykdtree_windows, readings)),
        show(measure(detect, readings)),
        warm_time(partial(detect, path)),
        warm_time(partial(detect, path, client=client)),
        warm_time(process(COMMAND, "detect", path, "--quiet-steps", "0:1000")),
    ]


def doors():
    from tests.cluster_processes import Cluster

    os.environ["AIRFLOW__LOGGING__LOGGING_LEVEL"] = "ERROR"  # or the operator logs between the table's rows
    names = ["feature", "data", "pykdtree", "array", "store", "2 workers", "command", "operator"]

    def print_filled(*cells):
        print_row(*cells, *[""] * (len(names) - len(cells)))

    print_header("Features and doors, on heavy-tailed rows", *names)
    with tempfile.TemporaryDirectory() as folder, Cluster(workers=2) as cluster:
        for n in SIZES:
            samples = [draw("heavy-tailed", n, COLUMNS, seed) * (1 + seed / 5) for seed in (0, 1)]
            paths = [stored(rows, f"{folder}/{name}.zarr") for name, rows in zip("pq", samples, strict=True)]
            for feature in FEATURES:
                cells = _measure_row(
                    feature, samples[: feature.samples], paths[: feature.samples], cluster.client
                )
                print_filled(feature.name, f"{n:,} x {COLUMNS}", *cells)
        for n in STEPS:
            readings = draw("heavy-tailed", n, SENSORS)
            cells = _detector_row(readings, stored(readings, f"{folder}/readings.zarr"), cluster.client)
            print_filled("detector", f"{n:,} x {SENSORS}", *cells)


def startup():
    print_header("Start-up", "process", "time")
    imports = ["numpy", "numpy, numba, scipy.special, scipy.linalg, zarr"]
    imports += ["airflow.sdk", "dentropy.airflow"] * HAS_AIRFLOW
    calls = {f"import {names}": process(sys.executable, "-c", f"import {names}") for names in imports}
    calls["dentropy --help"] = process(COMMAND, "--help")
    with tempfile.TemporaryDirectory() as folder:
        for kind in "normal", "curved":
            name, path = (
                f"dentropy estimate of 5,000 x 5 {kind}",
                stored(draw(kind, 5000, 5), f"{folder}/{kind}.zarr"),
            )
            calls[name] = process(COMMAND, "estimate", path, NUMBA_CACHE_DIR=f"{folder}/{kind}")
            print_row(f"{name}, first run", show(Timing(best_seconds(calls[name]))))
        # In turns, because a shared machine's speed drifts by more than these differ.
        rounds = [[best_seconds(call, 1e-9) for call in calls.values()] for _ in range(STARTUP_ROUNDS)]
    for name, seconds in zip(calls, np.min(rounds, axis=0), strict=True):
        print_row(name, show(Timing(seconds)))
