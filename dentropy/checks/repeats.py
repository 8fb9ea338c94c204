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
#: No density puts more than this many times the pairs within cells as across.
SHARPEST_PEAK = 8.0
#: Counts that share a factor in this many cells do not do so by chance.
FEWEST_CELLS_FOR_FACTOR = 12
#: Counts are weights if this share of distinct rows is repeated, and they vary with place by this
#: many standard errors. A row with a count above this quantile is always kept.
WEIGHTED_SHARE, WEIGHT_ERRORS, WEIGHT_QUANTILE = 0.1, 4.5, 0.995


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
    #: Each cell's value in that column.
    values: np.ndarray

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
        return cls(np.hstack(one), np.hstack(two), cells[:, column])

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
    cells = rows.take(order[starts], axis=0)
    kept = _original_counts(counts, _Adjacency.of(cells, *lattice)) if lattice else np.ones(len(counts))
    if kept.max() == 1 and _are_weights(counts, cells):
        kept = np.minimum(counts / np.quantile(counts, WEIGHT_QUANTILE), 1)
    draws = uniforms(np.minimum.reduceat(numbers[order], starts), seed, "copies")
    kept = np.floor(kept + draws)
    if (kept >= counts).all():
        return None
    order = np.lexsort((numbers, hashes))
    copies = np.empty(len(rows), bool)
    copies[order] = np.arange(len(rows)) >= np.repeat(starts + kept, counts)
    return copies


def _are_weights(counts: np.ndarray, cells: np.ndarray) -> bool:
    """Whether how often a row is repeated depends on where it lies.

    So it does in a shuffled Metropolis chain or after importance resampling. One of each row would
    then follow another law, so rows are kept with a chance in proportion to their counts.
    """
    if np.count_nonzero(counts > 1) < WEIGHTED_SHARE * len(counts) or counts.min() == counts.max():
        return False
    some = slice(None, None, 1 + cells.size // 2**20)
    low, median, high = np.quantile(cells[some], [0.05, 0.5, 0.95], axis=0)
    places = np.clip((cells[some] - median) / np.where(high > low, high - low, np.inf), -1, 1)
    places = np.column_stack([places, np.abs(places), np.abs(places).mean(axis=1)])
    terms = (places - places.mean(axis=0)) * np.log(counts[some] / np.exp(np.log(counts[some]).mean()))[
        :, None
    ]
    return bool((terms.sum(axis=0) ** 2 > WEIGHT_ERRORS**2 * (terms**2).sum(axis=0)).any())


def _original_counts(counts: np.ndarray, adjacency: _Adjacency) -> np.ndarray:
    """The rows in each cell before any were copied, in expectation."""
    factor = np.gcd.reduce(counts) if len(counts) >= FEWEST_CELLS_FOR_FACTOR else 1
    sizes = counts / factor
    within, one, two = adjacency.pairs(sizes)
    if not _has_excess(within, one, two):
        return sizes
    # A sharp peak also has more pairs within cells than across, but only at the column's mode.
    off_peak = adjacency.values != adjacency.values[sizes.argmax()]
    if within < SHARPEST_PEAK * one and not _has_excess(*adjacency.pairs(sizes * off_peak)):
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


def _has_excess(within: float, one: float, two: float) -> bool:
    smooth = one * math.exp(SMOOTH_EXCESS + PEAK_EXCESS * _fall(one, two))
    return within > smooth + NOISE_ERRORS * math.sqrt(1.5 * smooth)


def _fall(one: float, two: float) -> float:
    """The log ratio of pairs one step apart to pairs two steps apart, less its noise."""
    return max(math.log((one + 1) / (two + 1)) - 1 / math.sqrt(two + 1), 0)


def shards_per_row(dropped_share: float, shards: int) -> float:
    """In how many random shards a repeated row survives, given the share dropped within shards.

    Each shard is unbiased, but together they hold this many times fewer independent rows.
    """
    if shards == 1 or dropped_share == 0:
        return 1.0
    multiplicities = np.geomspace(1, 1e9, 2000)
    survivors = -shards * np.expm1(multiplicities * math.log1p(-1 / shards))
    return float(np.interp(dropped_share, 1 - survivors / multiplicities, survivors))
