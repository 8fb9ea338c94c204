"""A bounded set of rows from which the order of all rows can be judged."""

import functools
from dataclasses import dataclass

import numpy as np

from dentropy.randomness import permute

#: Anchors and stretch rows times columns stay near these, within the limits below.
ANCHOR_VALUES, ANCHOR_LIMITS = 2**16, (128, 2048)
STRETCH_VALUES, STRETCH_LIMITS = 2**18, (512, 2**15)


def ladder(limit: int) -> list[int]:
    """The lags 1, 2, 3, 4, 6, 8, 12, ... below a limit. Twice a lag is a lag too."""
    lags = {base << power for base in (1, 3) for power in range(limit.bit_length())}
    return sorted(lag for lag in lags if lag < limit)


def _rows_within(values: int, limits: tuple[int, int], d: int) -> int:
    return min(max(values // d, limits[0]), limits[1])


@functools.lru_cache(maxsize=8)
def _anchors(n_rows: int, d: int, seed: int) -> np.ndarray:
    count = min(n_rows, _rows_within(ANCHOR_VALUES, ANCHOR_LIMITS, d))
    return np.sort(permute(np.arange(count), n_rows, seed, "anchors"))


def _stretch(n_rows: int, d: int) -> np.ndarray:
    count = min(n_rows, _rows_within(STRETCH_VALUES, STRETCH_LIMITS, d))
    return (n_rows - count) // 2 + np.arange(count)


@functools.lru_cache(maxsize=8)
def traced_numbers(n_rows: int, d: int, seed: int) -> np.ndarray:
    """Random anchors, the rows at every lag after them, and one unbroken stretch, ascending."""
    stretch = _stretch(n_rows, d)
    if len(stretch) == n_rows:
        return stretch
    numbers = np.sort(np.append(np.add.outer([0, *ladder(n_rows)], _anchors(n_rows, d, seed)), stretch))
    return numbers[(numbers < n_rows) & (np.diff(numbers, prepend=-1) > 0)]


@dataclass(frozen=True)
class Trace:
    """The rows at `traced_numbers`, missing values included."""

    rows: np.ndarray
    n_rows: int
    seed: int

    def _at(self, numbers: np.ndarray) -> np.ndarray:
        if len(self.rows) < self.n_rows:
            numbers = np.searchsorted(traced_numbers(self.n_rows, self.rows.shape[1], self.seed), numbers)
        return self.rows.take(numbers, axis=0)

    def steps(self, *lags: int) -> np.ndarray:
        """Changes from each anchor to the rows these lags later, as (lags, columns, anchors)."""
        anchors = _anchors(self.n_rows, self.rows.shape[1], self.seed)
        anchors = anchors[anchors + max(lags) < self.n_rows]
        return changes(self._at(anchors), [self._at(anchors + lag) for lag in lags])

    def stretch(self) -> np.ndarray:
        """Consecutive complete rows."""
        rows = self._at(_stretch(self.n_rows, self.rows.shape[1]))
        return rows if np.isfinite(rows).all() else rows[np.isfinite(rows).all(axis=1)]


def changes(before: np.ndarray, afters: list[np.ndarray]) -> np.ndarray:
    """Each ``after - before`` as (afters, columns, rows), for the rows complete in all."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.array([(after - before).T for after in afters], order="C")
    return steps if np.isfinite(steps).all() else steps[:, :, np.isfinite(steps).all(axis=(0, 1))]
