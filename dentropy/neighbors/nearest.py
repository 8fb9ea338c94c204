"""The least distances found so far by each of a group of 32 queries."""

from typing import Any, NamedTuple

import numpy as np

from dentropy.neighbors.jit import step
from dentropy.neighbors.lanes import LANES, append, filled, load, store
from dentropy.neighbors.layout import aligned
from dentropy.neighbors.networks import TILE, merge_tile, sorted_tile

_PATIENCE = 16  # pending distances that make a merge worth while, unless k is smaller


class Nearest(NamedTuple):
    """Distances wait until there are enough to merge in bulk, which is far cheaper than one by one."""

    k: int
    held: np.ndarray
    """(k in whole tiles, 32): the least distances merged so far, ascending."""
    limits: np.ndarray
    """(32,): how far each query may look."""
    bounds: np.ndarray
    """(32,): only a distance below this can still matter."""
    pending: np.ndarray
    """(32, room): distances below the bound that are not yet merged."""
    counts: np.ndarray
    """(32,): how many are pending."""

    @classmethod
    def empty(cls, k: int, dtype: np.dtype) -> "Nearest":
        """Room for k distances a query."""
        floats = aligned((2 + -(-k // TILE) * TILE, LANES), dtype)
        pending = aligned((LANES, _PATIENCE + LANES + 2 * TILE), dtype)
        return cls(k, floats[2:], floats[0], floats[1], pending, np.zeros(LANES, np.uint32))


@step
def reset(nearest: Nearest, limits: np.ndarray, start: int, size: int) -> None:
    """Forget all distances, and take on ``size`` new queries."""
    for rank in range(len(nearest.held)):
        store(nearest.held, (rank, 0), filled(nearest.held, np.inf))
    for query in range(size):
        nearest.bounds[query] = nearest.limits[query] = limits[start + query]


@step
def offer(nearest: Nearest, query: int, distances: Any, ignored: int) -> int:
    """Keep those of 32 distances that matter. Return the query's bit if it is due for a merge, else 0."""
    within = (distances < nearest.bounds[query]) & ~ignored
    count = append(nearest.pending, query, nearest.counts[query], distances, within)
    nearest.counts[query] = count
    return (count >= min(nearest.k, _PATIENCE)) << query


@step
def merge(nearest: Nearest, mask: int) -> None:
    """Merge the masked queries' pending distances, and tighten their bounds."""
    for query in range(0, LANES, TILE):
        if mask >> query & (1 << TILE) - 1:
            most = 0
            for i in range(TILE):
                most = max(most, nearest.counts[query + i])
            for start in range(0, most, TILE):
                tile = sorted_tile(nearest.pending, nearest.counts, query, start)
                for rank in range(0, nearest.k, TILE):
                    tile = merge_tile(nearest.held, rank, query, tile)
            for i in range(TILE):
                nearest.counts[query + i] = 0
    store(nearest.bounds, (0,), min(load(nearest.limits, (0,)), load(nearest.held, (nearest.k - 1, 0))))
