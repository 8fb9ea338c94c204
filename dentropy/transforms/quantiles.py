"""The table that takes a sample to N(0, 1), through as many of its quantiles as it needs."""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from dentropy.compiled import compiled
from dentropy.transforms.table import Table

#: Linear cells between two fitted knots.
_CELLS = 16
#: Log-likelihood that a further knot must gain; chance rarely gives this much.
_KNOT_GAIN = 6.0
_REFINEMENTS = 6


def fit_table(values: np.ndarray) -> Table:
    """The table through order statistics evenly spaced in z, and through more wherever they fit badly."""
    ordered, rows = np.sort(values), len(values)
    ranks = _first_ranks(rows)
    for _ in range(_REFINEMENTS):
        ranks = ranks[np.concatenate([[True], ordered[ranks[1:]] > ordered[ranks[:-1]]])]
        knots = len(ranks)
        if knots < 2:
            return Table(ordered[0] + np.array([-1.0, 1.0]), np.array([-1.0, 1.0]))
        x, z = _interpolate(ordered[ranks], special.ndtri((ranks + 1) / (rows + 1)))
        further = _further_ranks(ordered, ranks, x, z)
        if not len(further):
            break
        ranks = np.sort(np.concatenate([ranks, further]))
    return Table(x, z, knots)


@lru_cache(maxsize=256)
def _first_ranks(rows: int) -> np.ndarray:
    reach = -special.ndtri(1 / (rows + 1))
    levels = special.ndtr(np.linspace(-1, 1, int(min(0.9 * rows ** (1 / 3), 22)) + 1) * reach)
    ranks = np.round(levels * (rows + 1)).astype(np.int64) - 1
    # An interval of one or two rows would have a wild slope.
    return np.concatenate([[0], ranks[(ranks >= 4) & (ranks < rows - 4)], [rows - 1]])


@compiled
def _interpolate(x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knots, and the edges of the cells between them, on which log dx/dz is linear in z.

    That logarithm is close to a parabola at hard edges, at spikes and in heavy tails alike.
    """
    intervals = len(x) - 1
    bends = np.zeros(intervals + 1)
    for i in range(1, intervals):
        before, after = (x[i] - x[i - 1]) / (z[i] - z[i - 1]), (x[i + 1] - x[i]) / (z[i + 1] - z[i])
        bends[i] = 2 * (math.log(after) - math.log(before)) / (z[i + 1] - z[i - 1])
    bends[0], bends[-1] = bends[1], bends[-2]
    fine_x, fine_z = np.full(intervals * _CELLS + 1, x[-1]), np.full(intervals * _CELLS + 1, z[-1])
    for i in range(intervals):
        left, right, rise = bends[i], bends[i + 1], z[i + 1] - z[i]
        # Limited, so that a gap between two modes does not bend the intervals beside it.
        limit = min(2 * min(abs(left), abs(right)) * (left * right > 0), 12 / rise)
        growth = min(max((left + right) / 2, -limit), limit) * rise
        for cell in range(_CELLS):
            along = cell / _CELLS
            share = math.expm1(growth * along) / math.expm1(growth) if growth else along
            fine_x[i * _CELLS + cell] = x[i] + (x[i + 1] - x[i]) * share
            fine_z[i * _CELLS + cell] = z[i] + rise * along
    return fine_x, fine_z


@compiled
def _further_ranks(ordered: np.ndarray, ranks: np.ndarray, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """In each interval that the table divides wrongly, the rank at which a knot would help most."""
    further, found = np.empty(len(ranks), np.int64), 0
    for i in range(len(ranks) - 1):
        first, inner, below, best = ranks[i] + 1, ranks[i + 1] - ranks[i] - 1, 0, _KNOT_GAIN
        # Twice the mass below each end of the interval.
        low, high = math.erfc(-z[i * _CELLS] / 2**0.5), math.erfc(-z[(i + 1) * _CELLS] / 2**0.5)
        for edge in range(i * _CELLS + 1, (i + 1) * _CELLS):
            while below < inner and ordered[first + below] < x[edge]:
                below += 1
            expected = inner * (math.erfc(-z[edge] / 2**0.5) - low) / (high - low)
            gain = below * math.log(below / expected) if below else 0.0
            gain += (inner - below) * math.log((inner - below) / (inner - expected)) if below < inner else 0.0
            if gain > best:
                best, further[found] = gain, ranks[i] + below + (below < expected)
        found += best > _KNOT_GAIN
    return further[:found]
