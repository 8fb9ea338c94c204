"""How many rows to keep in each cell, where a cell may hold both copies and distinct rows.

One row for each cell would flatten the density, since crowded cells lose the most. So the same share of
rows is kept everywhere, in such a way that they pair up within cells as often as across.
"""

import math
from typing import NamedTuple

import numpy as np

from dentropy.checks.adjacency import Adjacency

#: The bias that is allowed, in standard errors, and the least standard error that is worth aiming at.
_ALLOWED_BIAS, _LEAST_ERROR = 0.4, 0.003
#: Past this standard error, at 40 rows for each column, dropping more rows costs more than it cures.
_LARGEST_ERROR = 0.11
_DIVISOR_STEP = 1.25
_BISECTIONS = 14


class Quota(NamedTuple):
    """For each cell: its candidate rows, in expectation, and the chance that a candidate is kept."""

    rows: np.ndarray
    chance: np.ndarray | float = 1.0


def even_quota(
    sizes: np.ndarray, adjacency: Adjacency, peaking: float, harm: float, variance: float
) -> Quota:
    """The quota that keeps the most rows, short of a bias that would show.

    ``peaking`` is the ratio of pairs within cells to pairs across that the density alone gives.
    ``harm`` is the bias, in nats, for each share of rows that cells lose beyond the common share.
    ``variance`` is the estimate's, if every row were kept.
    """
    groups, group = _Groups.of(sizes, adjacency, peaking)
    divisor = 1.0
    while True:
        rows, chance = groups.quota(divisor, groups.clumps(divisor))
        kept = groups.cells @ (rows * chance) / (groups.cells @ groups.size)
        bias = harm * (1 - kept * divisor) + groups.piled_share(rows * chance, kept)
        error = math.sqrt(variance / kept)
        if bias <= _ALLOWED_BIAS * max(error, _LEAST_ERROR) or error > _LARGEST_ERROR:
            return Quota(rows[group], chance[group])
        divisor *= _DIVISOR_STEP


class _Groups(NamedTuple):
    """Cells, grouped by their size and by the level of the density around them."""

    size: np.ndarray
    level: np.ndarray
    cells: np.ndarray
    #: The rows that a group's cells would hold in all, going by the cells next to them.
    expected: np.ndarray

    @classmethod
    def of(cls, sizes: np.ndarray, adjacency: Adjacency, peaking: float) -> tuple["_Groups", np.ndarray]:
        """The groups, and each cell's."""
        # Cells two steps away share no noise with the pairs that are compared.
        levels = np.log2(1 + 2 * adjacency.beside(sizes, adjacency.two)).astype(np.int64)
        span = levels.max() + 1
        keys, group, cells = np.unique(
            sizes.astype(np.int64) * span + levels, return_inverse=True, return_counts=True
        )
        expected = peaking * np.bincount(group, adjacency.beside(sizes, adjacency.one))
        return cls(keys // span, keys % span, cells, expected), group

    def quota(self, divisor: float, clumps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row in ``divisor``, but no more than one for each clump, or than one in a smaller cell."""
        rows = np.clip(self.size / np.minimum(divisor, clumps), None, np.maximum(self.size / clumps, 1))
        return rows, np.minimum(clumps / divisor, 1)

    def clumps(self, divisor: float) -> np.ndarray:
        """At each level, how many rows must count as one for the pairs within cells to match those across."""
        low, high = np.ones(len(self.size)), np.full(len(self.size), self.size.max())
        given = self._by_level(self.cells * self.size)
        for _ in range(_BISECTIONS):
            clumps = np.sqrt(low * high)
            rows, chance = self.quota(divisor, clumps)
            whole, kept = np.floor(rows), rows * chance
            within = self._by_level(self.cells * whole * (2 * rows - whole - 1) * chance**2)
            across = self._by_level(self.expected * kept) * self._by_level(self.cells * kept) / given
            low, high = np.where(within > across, (clumps, high), (low, clumps))
        return high

    def piled_share(self, kept_rows: np.ndarray, kept_share: float) -> float:
        """The share of kept rows in piles that chance would not make. Matching pairs misses them."""
        usual = kept_share * self.expected / self.cells
        return (
            self.cells @ np.maximum(kept_rows - usual - 2 * np.sqrt(usual) - 1, 0) / (self.cells @ kept_rows)
        )

    def _by_level(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.level, values)[self.level]
