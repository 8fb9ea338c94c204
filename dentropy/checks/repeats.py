"""Tell copies of a row from rows that rounding has made equal.

Rounding fills the cells of a lattice smoothly, so two rows share a cell about as often as they lie
in adjacent cells. Only the excess are copies.
"""

from typing import NamedTuple

import numpy as np

from dentropy.checks.adjacency import FLAT, Adjacency, Pairs, column_pairs
from dentropy.checks.crowding import Quota, even_quota
from dentropy.checks.hashing import hash_rows
from dentropy.checks.levels import Levels
from dentropy.checks.rounding import Rounding
from dentropy.randomness import uniforms
from dentropy.sorting import order_within, stable_order

#: No density puts more pairs within cells than across by this log ratio.
SHARPEST_PEAK = 2.0
#: A faint excess that would take more copies of each row than this is the density's own shape.
MOST_FAINT_COPIES = 30
#: An excess is a pole, heaping or gaps in the column if the column alone shows this share of it.
SHARE_FROM_COLUMN = 0.7
#: A few large piles make the counts of pairs too noisy to show copies, so cells are also cut to these sizes.
SIZE_CAPS = 3, 10, 30, 100
#: Counts that share a factor in this many cells do not do so by chance.
FEWEST_CELLS_FOR_FACTOR = 12
#: Counts are weights if this share of distinct rows is repeated, and weighting by them shifts some
#: measure of place by so many standard errors and standard deviations.
WEIGHTED_SHARE, WEIGHT_ERRORS, WEIGHT_SHIFT = 0.1, 4.5, 0.08
#: A row with a count above this quantile is always kept.
WEIGHT_QUANTILE = 0.995


class Lattice(NamedTuple):
    """A rounded column along which to compare cells."""

    column: int
    rounding: Rounding
    #: Whether copies are known to exist. A small shard may hold too few to show them.
    copied: bool = False


def find_copies(
    rows: np.ndarray, numbers: np.ndarray, seed: int, lattice: Lattice | None
) -> np.ndarray | None:
    """Mark the rows to drop as copies, or return None if there are none.

    Without a ``lattice``, every repeat is a copy. Of equal rows, those with the lowest numbers are kept.
    """
    if (rows[1:, 0] > rows[:-1, 0]).all():  # as most shards are, once they are sorted
        return None
    counts, cells = _count_equal(rows)
    if len(counts) >= len(rows):
        return None
    kept, chance = _lattice_quota(counts, cells, lattice) if lattice else _exact_quota(counts, cells)
    if np.all(kept * chance >= counts):
        return None
    order, starts = order_within(hash_rows(rows), numbers), np.cumsum(counts) - counts
    kept = np.floor(kept + uniforms(numbers[order[starts]], seed, "copies"))
    dropped = np.arange(len(rows)) >= np.repeat(starts + kept, counts)
    if np.any(chance < 1):
        dropped |= uniforms(numbers[order], seed, "quota") >= np.repeat(chance, counts)
    copies = np.empty(len(rows), bool)
    copies[order] = dropped
    return copies if copies.any() else None


def _count_equal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The size of each set of equal rows and one row from each. If any repeat, these are in order of hash."""
    hashes = hash_rows(rows)
    ascending = np.sort(hashes)
    starts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    cells = rows if len(starts) >= len(rows) else rows.take(stable_order(hashes)[starts], axis=0)
    return np.diff(starts, append=len(rows)), cells


def _exact_quota(counts: np.ndarray, cells: np.ndarray) -> Quota:
    if _are_weights(counts, cells):
        return Quota(np.minimum(counts / np.quantile(counts, WEIGHT_QUANTILE), 1))
    return Quota(np.ones(len(counts)))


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


def _lattice_quota(counts: np.ndarray, cells: np.ndarray, lattice: Lattice) -> Quota:
    """The rows to keep in each cell, so that they lie as if none had been copied."""
    factor = np.gcd.reduce(counts) if len(counts) >= FEWEST_CELLS_FOR_FACTOR else 1
    sizes, adjacency = counts / factor, Adjacency.of(cells, lattice.column, lattice.rounding)
    like = _shape_without_copies(sizes, cells[:, lattice.column], adjacency, lattice.rounding)
    if like is None and (factor > 1 or not lattice.copied):
        return Quota(sizes)
    pairs = adjacency.pairs(sizes)
    peaking = pairs.expected(like or FLAT) / pairs.one if pairs.one else 1.0
    # Uneven losses distort the density as far as cells are crowded, unless the counts themselves carry it.
    harm = 1.0 if _are_weights(sizes, cells) else adjacency.one.shape[1] / len(sizes)
    return even_quota(sizes, adjacency, peaking, harm, cells.shape[1] / 2 / sizes.sum())


def _shape_without_copies(
    sizes: np.ndarray, values: np.ndarray, adjacency: Adjacency, rounding: Rounding
) -> Pairs | None:
    """The pairs against which copies show, and to which dropping them should lead; None if none show."""
    pairs = adjacency.pairs(sizes)
    if pairs.excess > SHARPEST_PEAK and pairs.shows_copies(FLAT):
        return FLAT
    # The column alone has much the same shape, but is too crowded for copies to show in it.
    levels = Levels.of(values)
    alone = column_pairs(levels.values, np.bincount(levels.find(values), sizes), rounding)
    from_column = len(levels) < len(sizes) and alone.excess > SHARE_FROM_COLUMN * pairs.excess > 0
    # A sharp peak also has more pairs within cells than across, but only at the column's mode.
    off_peak = values != values[sizes.argmax()]

    def shows_copies(sizes: np.ndarray, pairs: Pairs) -> bool:
        return pairs.shows_copies(FLAT) and adjacency.pairs(sizes * off_peak).shows_copies(FLAT)

    capped = (np.minimum(sizes, cap) for cap in SIZE_CAPS if cap < sizes.max())
    if not from_column and any(shows_copies(each, adjacency.pairs(each)) for each in capped):
        return FLAT
    if pairs.within - pairs.one > MOST_FAINT_COPIES * sizes.sum() / 2:
        return None
    if not from_column and shows_copies(sizes, pairs):
        return FLAT
    return alone if pairs.shows_copies(alone) else None
