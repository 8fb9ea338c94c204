"""Tell copies of a row from rows that rounding has made equal.

Rounding fills the cells of a lattice smoothly, so two rows share a cell about as often as they lie
in adjacent cells. Only the excess are copies.
"""

import math
from dataclasses import dataclass

import numba
import numpy as np

from dentropy.checks.rounding import Rounding
from dentropy.randomness import uniforms

#: Pairs within cells may exceed those across by this log ratio, plus a multiple of the log ratio
#: from one step to two, which allows for densities with sharp peaks.
SMOOTH_EXCESS, PEAK_EXCESS = 0.1, 2.5
NOISE_ERRORS = 3.0
#: Counts that share a factor in this many cells do not do so by chance.
FEWEST_CELLS_FOR_FACTOR = 12


@numba.njit(nogil=True, cache=True)
def _hashes(rows: np.ndarray, skip: int) -> np.ndarray:
    """A 64-bit hash of each row without one column. Zeros of either sign hash alike."""
    out = np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        state = np.uint64(0)
        for j in range(rows.shape[1]):
            if j != skip:
                state ^= np.float64(rows[i, j] + 0.0).view(np.uint64)
                state = (state ^ (state >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
                state = (state ^ (state >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
        out[i] = state
    return out


def _hash_rows(rows: np.ndarray, skip: int = -1) -> np.ndarray:
    rows = np.ascontiguousarray(rows).view()
    rows.flags.writeable = False  # numba would compile once more for writeable arrays
    return _hashes(rows, skip)


@dataclass(frozen=True)
class _Adjacency:
    """The cells one and two steps apart along a column, as pairs of positions."""

    one: np.ndarray
    two: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, column: int, rounding: Rounding) -> "_Adjacency":
        lines = _hash_rows(cells, column)
        order = np.lexsort((cells[:, column], lines))
        lines, values = lines[order], cells[order, column]
        widths = rounding.widths(values)
        one, two = [], []
        for reach in (1, 2):
            near = np.flatnonzero(lines[reach:] == lines[:-reach])
            apart = 2 * (values[near + reach] - values[near]) / (widths[near] + widths[near + reach])
            pairs = order[np.array([near, near + reach])]
            one.append(pairs[:, apart.round() == 1])
            two.append(pairs[:, apart.round() == 2])
        return cls(np.hstack(one), np.hstack(two))

    def pairs(self, sizes: np.ndarray) -> tuple[float, float, float]:
        """Pairs of rows in one cell, and per direction in cells one and two steps apart.

        A fractional size stands for the whole numbers on either side of it.
        """
        whole = np.floor(sizes)
        within = float(whole @ (sizes - (whole + 1) / 2))
        one, two = (float(sizes[a] @ sizes[b]) / 2 for a, b in (self.one, self.two))
        return within, one, two


def find_copies(
    rows: np.ndarray, numbers: np.ndarray, seed: int, lattice: tuple[int, Rounding] | None
) -> np.ndarray | None:
    """Mark the rows to drop as copies, or return None if there are none.

    ``lattice`` names a rounded column along which to compare cells. Without one, every repeat is a
    copy. Of equal rows, those with the lowest numbers are kept.
    """
    hashes = _hash_rows(rows)
    ascending = np.sort(hashes)
    starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    if len(starts) >= len(rows):
        return None
    order, counts = np.argsort(hashes), np.diff(starts, append=len(rows))
    kept = np.ones(len(counts))
    if lattice is not None:
        kept = _original_counts(counts, _Adjacency.of(rows.take(order[starts], axis=0), *lattice))
        kept = np.floor(kept + uniforms(np.minimum.reduceat(numbers[order], starts), seed, "copies"))
    if (kept >= counts).all():
        return None
    order = np.lexsort((numbers, hashes))
    copies = np.empty(len(rows), bool)
    copies[order] = np.arange(len(rows)) >= np.repeat(starts + kept, counts)
    return copies


def _original_counts(counts: np.ndarray, adjacency: _Adjacency) -> np.ndarray:
    """The rows in each cell before any were copied, in expectation."""
    factor = np.gcd.reduce(counts) if len(counts) >= FEWEST_CELLS_FOR_FACTOR else 1
    sizes = counts / factor
    within, one, two = adjacency.pairs(sizes)
    smooth = one * math.exp(SMOOTH_EXCESS + PEAK_EXCESS * _fall(one, two))
    if within <= smooth + NOISE_ERRORS * math.sqrt(1.5 * smooth):
        return sizes
    low, high = 1.0, float(sizes.max())
    while high > 1.001 * low:
        multiplicity = math.sqrt(low * high)
        within, one, two = adjacency.pairs(np.maximum(sizes / multiplicity, 1))
        # Near its top a smooth autocorrelation falls a third as much in the first step as in the second.
        if within > one * math.exp(_fall(one, two) / 3):
            low = multiplicity
        else:
            high = multiplicity
    return np.maximum(sizes / high, 1)


def _fall(one: float, two: float) -> float:
    """The log ratio of pairs one step apart to pairs two steps apart, less its noise."""
    return max(math.log((one + 1) / (two + 1)) - 1 / math.sqrt(two + 1), 0)
