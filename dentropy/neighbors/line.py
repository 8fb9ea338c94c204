"""Exact nearest neighbours in one dimension, where sorting finds them several times faster than a tree."""

import numpy as np

from dentropy.compiled import compiled
from dentropy.sorting import stable_order

_BATCH_ROWS = 12_000


class Line:
    """The neighbours of each of the finite points (n, 1) among the others, up to rank k."""

    def __init__(self, points: np.ndarray, k: int) -> None:
        self._order, self._k = stable_order(points[:, 0]), k
        ends = np.full(k, np.inf)
        self._padded = np.concatenate([-ends, points.take(self._order), ends])

    def batches(self) -> list[slice]:
        """Pieces of work for `search_own` that cover every point once."""
        n = len(self._order)
        return [slice(start, min(start + _BATCH_ROWS, n)) for start in range(0, n, _BATCH_ROWS)]

    def search_own(self, batch: slice, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A batch's positions among the points (m,), and its squared distances (m, len(ranks))."""
        around = self._padded[batch.start : batch.stop + 2 * self._k]
        return self._order[batch], _squared_distances(around, self._k, np.array(ranks, np.int64))


@compiled
def _squared_distances(ordered: np.ndarray, margin: int, ranks: np.ndarray) -> np.ndarray:
    """A point and its r nearest are a run of r + 1 sorted values: the one that reaches least far from it."""
    count = len(ordered) - 2 * margin
    squared, reach, own = np.empty((count, len(ranks))), np.empty(count), ordered[margin:]
    for column, rank in enumerate(ranks):
        reach[:] = np.inf
        for start in range(margin - rank, margin + 1):
            first, last = ordered[start:], ordered[start + rank :]
            for i in range(count):
                reach[i] = min(reach[i], max(own[i] - first[i], last[i] - own[i]))
        for i in range(count):
            squared[i, column] = reach[i] ** 2
    return squared
