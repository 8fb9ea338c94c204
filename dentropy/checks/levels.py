"""The distinct values of a column, and what they show that is not a continuous variable."""

import functools
from dataclasses import dataclass

import numpy as np

#: A column with no more values than this is a flag or a label.
FEWEST_LEVELS = 4
#: Likewise if ties are as common as among this many equally likely values.
FEWEST_EFFECTIVE_LEVELS = 2.5

FEWEST_ATOM_ROWS, ATOM_ERRORS = 5, 3.0
#: A peak may hold this many times its neighbour's rows, times the steepness beside it, up to a cap.
PEAK_RATIO, STEEPEST_PEAK_RATIO = 2.0, 6.0
#: More spikes than this are a pattern (repeated rows, mixed precision), not atoms.
MOST_ATOMS = 3
AROUND = 8
#: Levels with less than this fraction of the usual count are strays, and nobody's neighbours.
STRAY_RATIO = 1 / 8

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


def find_atom(levels: Levels, tolerated_share: float) -> int | None:
    """The level that holds far more rows than the levels around it predict, if any.

    A small atom among other values is tolerated. One far from them never is: it is a fill value.
    """
    if levels.counts.max() < FEWEST_ATOM_ROWS:
        return None
    isolated, usual = _isolated(levels), _usual_count(levels.counts)
    compared = np.flatnonzero(isolated | (levels.counts >= STRAY_RATIO * usual))
    counts, isolated = levels.counts[compared], isolated[compared]
    padded = np.pad(counts, 2, constant_values=1)
    next_to = np.where(isolated, 1, np.maximum(padded[1:-3], padded[3:-1]))
    beyond = np.where(isolated, 1, np.maximum(padded[:-4], padded[4:]))
    # A density may rise steeply to a peak, but then its neighbours already show the rise.
    rise = next_to / (beyond + np.sqrt(beyond))
    ratio = np.clip(PEAK_RATIO * rise**2, PEAK_RATIO, STEEPEST_PEAK_RATIO)
    # Where counts are small, four neighbours can all be low by chance.
    around = np.convolve(np.minimum(counts, usual), np.ones(2 * AROUND + 1))[AROUND:-AROUND] / (
        2 * AROUND + 1
    )
    expected = ratio * np.max([next_to, beyond, around * ~isolated], axis=0)
    spikes = np.sort(counts[counts > expected])
    if len(spikes) > MOST_ATOMS:
        expected = np.maximum(expected, PEAK_RATIO * spikes[-1 - MOST_ATOMS])
    least = np.maximum(
        expected + ATOM_ERRORS * np.sqrt(expected * (1 + ratio)), tolerated_share * levels.rows
    )
    atoms = counts >= np.where(isolated, np.maximum(expected, FEWEST_ATOM_ROWS), least)
    return int(compared[np.argmax(counts * atoms)]) if atoms.any() else None


def _usual_count(counts: np.ndarray) -> int:
    """The count at the median row's level, leaving out the levels that may be atoms."""
    others = np.sort(counts)[:-MOST_ATOMS]
    return others[np.searchsorted(others.cumsum(), others.sum() / 2)]


def _isolated(levels: Levels) -> np.ndarray:
    """Levels farther from both their neighbours than the middle nine tenths of levels are wide."""
    low, high = levels.values[[len(levels) // 20 + 1, -2 - len(levels) // 20]]
    far = np.pad(levels.gaps > abs(high - low), 1, constant_values=True)
    return far[:-1] & far[1:]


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
