"""Zarr stores of any size whose entropy is known, for checking an installation or a cluster."""

import math
import os
from numbers import Integral
from typing import Any

import numpy as np

from dentropy.cluster.graph import Graph
from dentropy.cluster.runner import Runner
from dentropy.columns import Columns
from dentropy.errors import OptionError
from dentropy.laws import LAWS
from dentropy.progress import Progress
from dentropy.sources import Source, open_source
from dentropy.sources.writer import Target, Writer

RECORDED_ALPHAS = (0.5, 0.8, 1, 2)
DTYPES = ("float32", "float64")
# Longer runs of chunks per task keep the graph of a huge store small.
MOST_TASKS = 10_000


def simulate(
    target: str | os.PathLike,
    *,
    rows: int = 100_000,
    dimension: int = 3,
    law: str = "banana",
    seed: int = 0,
    dtype: Any = "float64",
    overwrite: bool = False,
    client: Any = None,
    progress: Progress = None,
) -> Source:
    """Write independent samples of a law to a Zarr store, and record the law's entropy in it.

    Parameters
    ----------
    target : path or URL
        Where to write the store.
    rows, dimension : int
        The store's shape. Memory does not grow with ``rows``.
    law : {"banana", "correlated", "cube", "normal", "student"}
        The law to draw from.
    seed : int
        The same seed and shape give the same rows, on any number of workers.
    dtype : {"float64", "float32"}
        The type in which the values are stored.
    overwrite : bool
        Whether to replace a Zarr store at ``target``. Nothing else is ever replaced.
    client : Client, address or scheduler file, optional
        The cluster to draw on, whose workers must reach ``target``.
    progress : bool or callable, optional
        Whether to show progress on stderr; by default only on a terminal.

    Returns
    -------
    Source
        The new store. Its ``known_entropy(alpha)`` is the law's Rényi entropy in nats.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store = simulate(f"{folder}/samples.zarr", rows=1000, dimension=3, law="normal")
    >>> round(store.known_entropy(1), 3)
    4.257
    """
    for name, value, least in (("rows", rows, 1), ("dimension", dimension, 1), ("seed", seed, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise OptionError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if law not in LAWS:
        raise OptionError(f"law must be one of {', '.join(LAWS)}, not {law!r}")
    if dtype not in (*DTYPES, np.float32, np.float64, float):
        raise OptionError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype!r}")
    rows, dimension, seed = int(rows), int(dimension), int(seed)

    entropies = {str(alpha): LAWS[law].entropy(dimension, alpha) for alpha in RECORDED_ALPHAS}
    record = {"law": law, "seed": seed, "entropy": {a: h for a, h in entropies.items() if math.isfinite(h)}}
    place, columns = Target(target, overwrite), Columns.numbered(dimension, dtype)
    with Runner(client, progress) as runner, place.create(rows, columns, np.dtype(dtype), **record) as writer:
        graph = Graph()
        shared = graph.share(writer)
        starts = range(0, rows, writer.chunk_rows)
        run = -(-len(starts) // MOST_TASKS)
        tasks = [
            graph.add(_draw_chunks, shared, starts[i : i + run], (rows, dimension), law, seed)
            for i in range(0, len(starts), run)
        ]
        runner.run(graph, tasks, "Simulating")
    return open_source(place.location)


def _draw_chunks(writer: Writer, starts: range, shape: tuple[int, int], law: str, seed: int) -> None:
    for start in starts:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[start // writer.chunk_rows]))
        writer.write(start, LAWS[law].draw(rng, (min(writer.chunk_rows, shape[0] - start), shape[1])))
