"""The distinct values of a column, and what they show that is not a continuous variable."""

import functools
from dataclasses import dataclass

import numpy as np

from dentropy.sorting import locate

#: A column with no more values than this is a flag or a label.
FEWEST_LEVELS = 4
#: Likewise if ties are as common as among this many equally likely values.
FEWEST_EFFECTIVE_LEVELS = 2.5

#: A counter: this share of its steps lies within this fraction of their median.
COUNTER_SHARE, COUNTER_JITTER = 0.7, 0.25
FEWEST_COUNTER_STEPS = 20
#: A random sample misses at most this many of its mean gaps at the ends of the range.
UNSAMPLED_END_GAPS = 12


@dataclass(frozen=True)
class Levels:
    """Ascending distinct values, and the number of rows at each."""

    values: np.ndarray
    counts: np.ndarray
    rows: int

    @classmethod
    def of(cls, column: np.ndarray) -> "Levels":
        values = np.sort(column)
        new = values[1:] != values[:-1]
        if new.all():
            return cls(values, np.ones(len(values), np.int64), len(values))
        starts = np.flatnonzero(np.append(True, new))
        return cls(values[starts], np.diff(starts, append=len(values)), len(values))

    def __len__(self) -> int:
        return len(self.values)

    @functools.cached_property
    def gaps(self) -> np.ndarray:
        return self.values[1:] - self.values[:-1]

    def find(self, values: np.ndarray) -> np.ndarray:
        """The place of each value among the levels; that of the next level up if it is none of them."""
        edges = np.concatenate([[-np.inf], np.nextafter(self.values, np.inf)])
        return locate(edges, np.ascontiguousarray(values))

    def quantiles(self, *shares: float) -> np.ndarray:
        """Values of the column, without interpolation."""
        places = (np.array(shares) * (self.rows - 1)).round().astype(np.int64)
        if len(self) < self.rows:
            places = np.searchsorted(self.counts.cumsum(), places, side="right")
        return self.values[places]


def is_discrete(levels: Levels) -> bool:
    """Whether a column has too few values to be the rounding of a continuous variable."""
    tied = float(levels.counts @ (levels.counts - 1)) / (levels.rows * (levels.rows - 1))
    return len(levels) <= FEWEST_LEVELS or tied > 1 / FEWEST_EFFECTIVE_LEVELS


def is_regular(steps: np.ndarray) -> bool:
    """Whether steps are as even as a clock's. Those between sorted random values never are."""
    if len(steps) < FEWEST_COUNTER_STEPS:
        return False
    sizes = np.abs(steps[:: 1 + len(steps) // 512])
    usual = np.partition(sizes, len(sizes) // 2)[len(sizes) // 2]
    share = np.count_nonzero(np.abs(sizes - usual) < COUNTER_JITTER * usual) / len(sizes)
    # Of the gaps between random values, under a fifth are so near their median.
    return bool(share >= max(COUNTER_SHARE, 0.2 + 3 / np.sqrt(len(sizes))))


def is_counter(levels: Levels, step: float | None, total_rows: int) -> bool:
    """Whether values, in any order, fill their range more evenly than random ones could.

    ``step`` is that of the lattice on which they lie, if there is one.
    """
    if levels.counts.max() - levels.counts.min() <= 1 and is_regular(levels.gaps):
        return True
    if step is None or len(levels) < levels.rows:
        return False
    # Independent draws from a lattice tie half as often as they fall on adjacent points.
    expected_ties = np.count_nonzero(levels.gaps < 1.5 * step) / 2
    # A sample too sparse for ties still shows a lattice with one point for every row.
    points = (levels.values[-1] - levels.values[0]) / step
    one_each = (
        levels.rows < total_rows / 2 and abs(points / total_rows - 1) < UNSAMPLED_END_GAPS / levels.rows
    )
    return bool(expected_ties > FEWEST_COUNTER_STEPS or one_each)
