"""Tell copies of a row from rows that rounding has made equal.

Rounding fills the cells of a lattice smoothly, so two rows share a cell about as often as they lie
in adjacent cells. Only the excess are copies.
"""

import math

import numpy as np

from dentropy.checks.adjacency import FLAT, Adjacency, Pairs
from dentropy.checks.hashing import hash_rows
from dentropy.checks.levels import Levels
from dentropy.checks.rounding import Rounding
from dentropy.randomness import uniforms
from dentropy.sorting import order_within, stable_order

#: No density puts more pairs within cells than across by this log ratio.
SHARPEST_PEAK = 2.0
#: A faint excess that would take more copies of each row than this is the density's own shape.
MOST_FAINT_COPIES = 30
#: Nats of doubt if every kept row shared its cell. Uneven copying gave errors up to twice this.
CROWDED_DOUBT = 0.4
#: Counts that share a factor in this many cells do not do so by chance.
FEWEST_CELLS_FOR_FACTOR = 12
#: Counts are weights if this share of distinct rows is repeated, and weighting by them shifts some
#: measure of place by so many standard errors and standard deviations.
WEIGHTED_SHARE, WEIGHT_ERRORS, WEIGHT_SHIFT = 0.1, 4.5, 0.08
#: A row with a count above this quantile is always kept.
WEIGHT_QUANTILE = 0.995


def find_copies(
    rows: np.ndarray, numbers: np.ndarray, seed: int, lattice: tuple[int, Rounding] | None
) -> np.ndarray | None:
    """Mark the rows to drop as copies, or return None if there are none.

    ``lattice`` names a rounded column along which to compare cells. Without one, every repeat is a
    copy. Of equal rows, those with the lowest numbers are kept.
    """
    counts, cells = _count_equal(rows)
    if len(counts) >= len(rows):
        return None
    kept = _original_counts(counts, cells, *lattice) if lattice else np.ones(len(counts))
    if kept.max() == 1 and _are_weights(counts, cells):
        kept = np.minimum(counts / np.quantile(counts, WEIGHT_QUANTILE), 1)
    if (kept >= counts).all():
        return None
    order, starts = order_within(hash_rows(rows), numbers), np.cumsum(counts) - counts
    kept = np.floor(kept + uniforms(numbers[order[starts]], seed, "copies"))
    copies = np.empty(len(rows), bool)
    copies[order] = np.arange(len(rows)) >= np.repeat(starts + kept, counts)
    return copies if copies.any() else None


def _count_equal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each set of equal rows and one row from each. If any repeat, these are in order of hash."""
    hashes = hash_rows(rows)
    ascending = np.sort(hashes)
    starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    cells = rows if len(starts) >= len(rows) else rows.take(stable_order(hashes)[starts], axis=0)
    return np.diff(starts, append=len(rows)), cells


def copy_doubt(rows: np.ndarray, numbers: np.ndarray, seed: int, lattice: tuple[int, Rounding]) -> float:
    """Nats of error that dropping copies may leave, where crowded cells hide which rows they are."""
    copies = find_copies(rows, numbers, seed, lattice)
    if copies is None:
        return 0.0
    kept = len(rows) - np.count_nonzero(copies)
    counts = np.unique(hash_rows(rows), return_counts=True)[1]
    if kept * np.gcd.reduce(counts) == len(rows):
        return 0.0
    return CROWDED_DOUBT * max(1 - len(counts) / kept, 0) * min(1, len(rows) / kept - 1)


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
    excess = counts[some] / counts[some].mean() - 1
    terms = (places - places.mean(axis=0)) * excess[:, None]
    least = np.maximum(
        WEIGHT_ERRORS * np.linalg.norm(terms, axis=0), WEIGHT_SHIFT * len(terms) * places.std(axis=0)
    )
    return bool((np.abs(terms.sum(axis=0)) > least).any())


def _original_counts(counts: np.ndarray, cells: np.ndarray, column: int, rounding: Rounding) -> np.ndarray:
    """The rows in each cell before any were copied, in expectation."""
    sizes = counts / (np.gcd.reduce(counts) if len(counts) >= FEWEST_CELLS_FOR_FACTOR else 1)
    adjacency = Adjacency.of(cells, column, rounding)
    like = _shape_without_copies(sizes, cells[:, column], adjacency, rounding)
    if like is None:
        return sizes
    low, high = 1.0, float(sizes.max())
    while high > 1.001 * low:
        multiplicity = math.sqrt(low * high)
        pairs = adjacency.pairs(np.maximum(sizes / multiplicity, 1))
        low, high = (multiplicity, high) if pairs.within > pairs.expected(like) else (low, multiplicity)
    return np.maximum(sizes / high, 1)


def _shape_without_copies(
    sizes: np.ndarray, values: np.ndarray, adjacency: Adjacency, rounding: Rounding
) -> Pairs | None:
    """The pairs against which copies show, and to which dropping them should lead; None if none show."""
    pairs = adjacency.pairs(sizes)
    if pairs.excess > SHARPEST_PEAK and pairs.shows_copies(FLAT):
        return FLAT
    if pairs.within - pairs.one > MOST_FAINT_COPIES * sizes.sum() / 2:
        return None
    # A sharp peak also has more pairs within cells than across, but only at the column's mode.
    off_peak = adjacency.pairs(sizes * (values != values[sizes.argmax()]))
    if pairs.shows_copies(FLAT) and off_peak.shows_copies(FLAT):
        return FLAT
    # The column alone has much the same shape, but is too crowded for copies to show in it.
    levels = Levels.of(values)
    alone = Adjacency.of(levels.values[:, None], 0, rounding).pairs(np.bincount(levels.find(values), sizes))
    return alone if pairs.shows_copies(alone) else None
