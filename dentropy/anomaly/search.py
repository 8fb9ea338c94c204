"""Neighbour distances within many samples at once.

A tree does not pay for itself on a few hundred points, so small samples are searched by brute force.
The innermost loops run over the queries, without branches, and compile to vector instructions.
"""

import numba
import numpy as np

from dentropy.compiled import compiled
from dentropy.neighbors.tree import Tree

#: Samples of more points than this are searched with a tree.
MOST_BRUTE_FORCE_POINTS = 1024
#: Candidates offered, and ranks updated, in one pass over the queries. This many fit in registers.
_TILE = 4
#: Coordinates summed in one pass over the queries. Points are padded with zeros to a multiple of this.
_COORDINATES = 3
#: Queries are padded to a multiple of this, so that no loop has a scalar remainder.
_LANES = 32
#: Squared distances are kept within what float32 holds.
_LEAST, _MOST = 1e-37, 1e37


def nearest(samples: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances to the neighbours of the given ranks, within each of the samples (m, n, d).

    Points with a missing value are left out and equal points count once. Returns the distances
    (m, len(ranks), n) and the points left in each sample (m,). Those points come first, in no
    particular order. Entries for other points, or for ranks beyond the points, mean nothing.
    """
    m, n, _ = samples.shape
    if n <= MOST_BRUTE_FORCE_POINTS:
        return _brute_force(np.ascontiguousarray(samples.transpose(0, 2, 1)), ranks)
    squared, counts = np.ones((m, len(ranks), n)), np.empty(m, np.int64)
    for at, sample in enumerate(samples):
        points = np.unique(sample[np.isfinite(sample).all(axis=1)], axis=0)
        counts[at] = len(points)
        found = ranks[ranks < len(points)]
        if len(found):
            tree = Tree(points)
            distances = np.concatenate([tree.search_own(batch, found)[1] for batch in tree.batches()])
            squared[at, : len(found), : len(points)] = distances.T
    return squared, counts


@compiled
def _brute_force(samples: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    m, d, n = samples.shape
    width = _round_up(n, _LANES)
    squared, counts = np.empty((m, len(ranks), n), np.float32), np.empty(m, np.int64)
    points = np.zeros((_round_up(d, _COORDINATES), width))
    offers = np.empty((_TILE, width), np.float32)
    best = np.empty((_round_up(ranks[-1], _TILE), width), np.float32)
    # Distances are never negative, so their bits sort as integers do, and CPUs compare those faster.
    offer_bits, best_bits = offers.view(np.int32), best.view(np.int32)
    for at in range(m):
        count = counts[at] = _keep_distinct(samples[at], points)
        best.fill(_MOST)
        for first in range(0, count, _TILE):
            _measure(points, first, offers)
            for tile in range(_TILE):
                offers[tile, first + tile] = _MOST
                if first + tile >= count:
                    offers[tile, :] = _MOST
            _sort(offer_bits)
            for rank in range(0, len(best), _TILE):
                _merge(offer_bits, best_bits[rank : rank + _TILE])
        for r in range(len(ranks)):
            for i in range(n):
                squared[at, r, i] = max(best[ranks[r] - 1, i], np.float32(_LEAST))
    return squared, counts


@compiled
def _keep_distinct(sample: np.ndarray, points: np.ndarray) -> int:
    """Copy the complete points of a sample (d, n) to the front of ``points``, each once; count them."""
    d, n = sample.shape
    count = 0
    for i in range(n):
        usable = True
        for c in range(d):
            points[c, count] = sample[c, i]
            usable &= np.isfinite(sample[c, i])
        # The first coordinate nearly always settles it, and this loop is vectorized.
        lead, alike = sample[0, i], 0
        for j in range(count):
            alike += points[0, j] == lead
        for j in range(count if alike else 0):
            same = True
            for c in range(d):
                same &= points[c, j] == sample[c, i]
            usable &= not same
        count += usable
    return count


@numba.njit(nogil=True, cache=True, fastmath={"contract"})
def _measure(points: np.ndarray, first: int, offers: np.ndarray) -> None:
    """Squared distances from every point to the tile of points that begins at ``first``.

    Differences are taken in float64, so rounding the result to float32 makes no false ties.
    """
    for tile in range(_TILE):
        for c in range(0, len(points), _COORDINATES):
            x, y, z = points[c, first + tile], points[c + 1, first + tile], points[c + 2, first + tile]
            for i in range(points.shape[1]):
                u, v, w = points[c, i] - x, points[c + 1, i] - y, points[c + 2, i] - z
                squared = np.float32(u * u + v * v + w * w)
                offers[tile, i] = offers[tile, i] + squared if c else squared


@compiled
def _sort(offers: np.ndarray) -> None:
    """Put every query's four offers in order."""
    for i in range(offers.shape[1]):
        a, b = _order(offers[0, i], offers[1, i])
        c, d = _order(offers[2, i], offers[3, i])
        offers[0, i], offers[1, i], offers[2, i], offers[3, i] = _merge_pairs(a, b, c, d)


@compiled
def _merge(offers: np.ndarray, best: np.ndarray) -> None:
    """Batcher's odd-even merge for every query: the least four stay in ``best``, the rest are passed on."""
    for i in range(offers.shape[1]):
        even = _merge_pairs(best[0, i], best[2, i], offers[0, i], offers[2, i])
        odd = _merge_pairs(best[1, i], best[3, i], offers[1, i], offers[3, i])
        best[0, i], offers[3, i] = even[0], odd[3]
        best[1, i], best[2, i] = _order(even[1], odd[0])
        best[3, i], offers[0, i] = _order(even[2], odd[1])
        offers[1, i], offers[2, i] = _order(even[3], odd[2])


@numba.njit
def _merge_pairs(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    """Sort four values, given that a <= b and c <= d."""
    a, c = _order(a, c)
    b, d = _order(b, d)
    b, c = _order(b, c)
    return a, b, c, d


@numba.njit
def _order(a: int, b: int) -> tuple[int, int]:
    return min(a, b), max(a, b)


@numba.njit
def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
