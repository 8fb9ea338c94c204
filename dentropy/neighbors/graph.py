"""Approximate nearest neighbours, from pynndescent's k-NN graph."""

import logging
import subprocess
import sys
import threading
import warnings
import zlib
from contextlib import nullcontext
from functools import cache, cached_property
from importlib.metadata import version

import numba
import numpy as np
from numba.core.registry import cpu_target

from dentropy.errors import DentropyError
from dentropy.neighbors.costs import batches, graph_width
from dentropy.neighbors.jit import cache_folder
from dentropy.neighbors.precision import Frame, doubtful_rows
from dentropy.neighbors.tree import Tree

# The last rounds of descent mend less than an audit does in the same time, so it stops early.
# A progressive build would need a second compile.
_SETTINGS = {"n_trees": 8, "delta": 0.05, "progressive_build": False}
_WARM_UP = f"""
import numpy, pynndescent
rows = numpy.random.default_rng(0).random((5000, 128), numpy.float32)  # big enough to take every path
pynndescent.NNDescent(rows, n_neighbors=10, random_state=0, n_jobs=1, **{_SETTINGS})
"""
_one_at_a_time = threading.Lock()


class Graph:
    """The k nearest neighbours of each point, as far as NN-descent finds them.

    A missed neighbour makes a distance too long, never too short, and so raises an entropy: audit the
    result against `Tree.search`. The graph repeats for the same points, seed and threads.

    Parameters
    ----------
    points : ndarray of shape (n, d)
        Finite float64 rows, more than k of them. They are not copied, and must not change.
    k : int
        The largest rank that will be asked for.
    seed : int
    threads : int
    """

    def __init__(self, points: np.ndarray, k: int, seed: int, threads: int = 1) -> None:
        n, d = points.shape
        self._points, self._frame = points, Frame.single(points)
        rows = np.empty((n, d), np.float32)
        for batch in self.batches():
            rows[batch] = self._frame.place(points[batch])
        self._norms = np.einsum("ij,ij->i", rows, rows)
        self._distances = _descend(rows, min(graph_width(d, k), n), seed, threads)[:, 1 : k + 1]

    def batches(self) -> list[slice]:
        """Pieces of work for `search_own` that cover every point once."""
        return batches(*self._points.shape)

    def search_own(self, batch: slice, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A batch's positions among the points (m,), and its squared distances (m, len(ranks))."""
        positions, scale = np.arange(batch.start, batch.stop), self._frame.scale
        squared = (self._distances[batch, ranks - 1].astype(np.float64) / scale) ** 2
        doubtful = doubtful_rows(squared, self._norms[batch], scale, *self._points.shape)
        redo = np.union1d(doubtful, np.flatnonzero(np.isinf(squared[:, -1])))  # neighbours may be missing
        if len(redo):
            again = positions[redo]
            squared[redo] = self._tree.search(self._points[again], int(ranks[-1]), again)[:, ranks - 1]
        return positions, squared

    @cached_property
    def _tree(self) -> Tree:
        return Tree(self._points)


def _descend(rows: np.ndarray, width: int, seed: int, threads: int) -> np.ndarray:
    """The float32 distances (n, width) of pynndescent's graph. Column 0 is the row itself."""
    warm()
    import pynndescent

    threads = min(threads, numba.get_num_threads())
    state = np.random.RandomState(np.random.MT19937(seed))
    # Under numba's plainest threading layer, two graphs at once abort the process.
    with _one_at_a_time if numba.threading_layer() == "workqueue" else nullcontext():
        warnings.filterwarnings("ignore", "Failed to correctly find n_neighbors", module="pynndescent")
        index = pynndescent.NNDescent(
            rows, n_neighbors=width, random_state=state, n_jobs=threads, **_SETTINGS
        )
    return index.neighbor_graph[1]


@cache
def warm() -> None:
    """Compile pynndescent into numba's cache, unless this installation already has for this CPU.

    Compiling takes over a gigabyte that is never given back, so another process does it. Processes
    that call this together wait for the first.
    """
    import locket

    cpu = cpu_target.target_context.codegen().magic_tuple()
    build = (sys.prefix, sys.version, version("numba"), version("pynndescent"), cpu, _WARM_UP)
    done = cache_folder() / f"pynndescent-{zlib.crc32(repr(build).encode()):08x}.done"
    if done.exists():
        return
    logging.getLogger("dentropy").warning(
        "Compiling pynndescent, which can take two minutes. It is kept for later runs."
    )
    with locket.lock_file(str(done.with_suffix(".lock"))):
        if done.exists():
            return
        child = subprocess.run([sys.executable, "-P", "-c", _WARM_UP], capture_output=True, text=True)
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
            raise DentropyError(
                f"pynndescent could not be compiled ({cause}). "
                'Compiling needs 1.4 GB of memory; search="exact" needs no such step.'
            )
        done.touch()
