"""Exact nearest neighbours."""

import threading
from functools import cached_property

import numpy as np

from dentropy.neighbors.build import build
from dentropy.neighbors.costs import batches
from dentropy.neighbors.lanes import LANES
from dentropy.neighbors.precision import Frame, doubtful_rows
from dentropy.neighbors.walk import Queries, walk

#: Small float64 trees may hold this share of the points in all, before one of all points is built.
_LOCAL_SHARE = 1 / 4
#: Finding the points for one costs about as much as building it with this share of them.
_LOOKUP_SHARE = 1 / 256


class Tree:
    """A k-d tree that gives exact squared Euclidean distances. Its searches are thread-safe.

    It works in float32 where that cannot move an entropy, and redoes the other rows in float64.

    Parameters
    ----------
    points : ndarray of shape (n, d)
        Finite float64 rows, of magnitudes within about 1e±100. They are not copied, and must not change.
    threads : int
        For building. The tree does not depend on it.

    Examples
    --------
    >>> Tree(np.array([[0.0], [1.0], [3.0]])).search(np.array([[1.0]]), k=2, exclude=np.array([1]))
    array([[1., 4.]])
    """

    def __init__(self, points: np.ndarray, threads: int = 1, *, frame: Frame | None = None) -> None:
        self._points, self._threads = points, threads
        self._frame = frame or Frame.fastest(points)
        self._layout = build(points, self._frame, threads)
        self._double: Tree | None = None
        self._rows_to_spare = _LOCAL_SHARE * len(points)
        self._lock = threading.Lock()

    def batches(self) -> list[slice]:
        """Pieces of work for `search_own` that cover every point once. They depend on n and d alone."""
        return batches(len(self._points), self._points.shape[1], LANES)

    def search_own(self, batch: slice, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A batch's positions among the points (m,), and its distances to the others (m, len(ranks))."""
        leaves = slice(batch.start // LANES, -(-batch.stop // LANES))
        positions = self._layout.positions(leaves)
        slots = np.arange(batch.start, batch.stop)
        queries = Queries(
            self._layout.leaves[leaves], self._layout.norms[batch], np.full(len(slots), np.inf), slots
        )
        squared, doubtful = self._walk(queries, ranks)
        if len(doubtful):
            again = positions[doubtful]
            squared[doubtful] = self._redo_own(again, squared[doubtful, -1], ranks)
        return positions, squared

    def search(
        self, queries: np.ndarray, k: int, exclude: np.ndarray | None = None, limit: np.ndarray | None = None
    ) -> np.ndarray:
        """The distances (m, k) from any rows to their nearest points; infinite where fewer than k are found.

        Parameters
        ----------
        queries : ndarray of shape (m, d)
        k : int
        exclude : ndarray of shape (m,), optional
            The position of a point that each query must not find, or -1.
        limit : ndarray of shape (m,), optional
            Squared radii. Neighbours beyond them may be left out, which saves time.
        """
        return self._search(queries, np.arange(1, k + 1), exclude, limit)

    def _search(
        self, rows: np.ndarray, ranks: np.ndarray, exclude: np.ndarray | None, limit: np.ndarray | None
    ) -> np.ndarray:
        grouped = build(rows, self._frame)
        order, m = grouped.positions(), len(rows)
        norms, limits = grouped.norms[:m], np.full(m, np.inf)
        if limit is not None:
            limits = self._frame.widen(limit[order], norms)
        excluded = np.full(m, -1) if exclude is None else self._slots[exclude[order]]
        squared = np.empty((m, len(ranks)))
        squared[order], doubtful = self._walk(Queries(grouped.leaves, norms, limits, excluded), ranks)
        if len(doubtful):
            again = order[doubtful]
            exclude, limit = (None if given is None else given[again] for given in (exclude, limit))
            squared[again] = self._in_double()._search(rows[again], ranks, exclude, limit)
        return squared

    def _walk(self, queries: Queries, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The queries' distances in the points' units, and which rows of them rounding may have spoilt."""
        scale = self._frame.scale
        squared = walk(self._layout, queries, ranks, scale**-2)
        if self._frame.dtype == np.float64:
            return squared, np.empty(0, np.int64)
        return squared, doubtful_rows(squared, queries.norms, scale, *self._points.shape)

    def _redo_own(self, positions: np.ndarray, squared_radii: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Float64 distances for a few points of one batch, among the points around them if those are few."""
        rows = self._points[positions]
        if self._rows_to_spare > 0:
            near = self._layout.positions_near(*self._frame.box_around(rows, squared_radii))
            self._rows_to_spare -= len(near) + _LOOKUP_SHARE * len(self._points)
            if self._rows_to_spare > 0:
                local = Tree(self._points[near], frame=Frame.double(rows.shape[1]))
                return local._search(rows, ranks, near.searchsorted(positions), None)
        return self._in_double()._search(rows, ranks, positions, None)

    @cached_property
    def _slots(self) -> np.ndarray:
        """The slot of each position, and -1 for position -1."""
        slots = np.full(len(self._points) + 1, -1)
        slots[self._layout.positions()] = np.arange(len(self._points))
        return slots

    def _in_double(self) -> "Tree":
        """The float64 tree, which most data never needs."""
        with self._lock:
            if self._double is None:
                self._double = Tree(self._points, self._threads, frame=Frame.double(self._points.shape[1]))
        return self._double
