"""Whether rows are independent, merely sorted, or a time series that must be thinned.

Rows a lag apart count as independent if they differ as much as rows `FAR` times farther apart.
Comparing two lags, not one lag with the variance, leaves alone rows that are grouped by class.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dentropy.checks.trace import Trace, ladder

FAR = 8
FEWEST_PAIRS = 16
#: Share of a column's nonzero steps with one sign, from which it counts as sorted.
SORTED_SHARE = 0.98
#: Thinning stops where it would leave fewer rows than this, or than so many per column.
FEWEST_THINNED_ROWS, THINNED_ROWS_PER_COLUMN = 30, 4


@dataclass(frozen=True)
class Limits:
    """The closeness that shows dependence: a least size and a least number of standard errors.

    A closeness of 0.03 is about an autocorrelation of 0.13, 0.08 one of 0.35, and 0.2 one of 0.8.
    """

    closeness: float
    pooled_errors: float
    column_errors: float


#: Strict, so that independent rows are left alone; but once thinning, thin enough.
STARTS_THINNING = Limits(0.07, 4.8, 5.3)
KEEPS_THINNING = Limits(0.03, 1.0, 3.0)
TOO_SHORT = Limits(0.15, 3.0, 4.0)
#: Rows that tie this much more often at a lag than far apart are a chain's rejections.
REJECTED_SHARE = 0.003


@dataclass(frozen=True)
class Order:
    """What the order of the rows shows."""

    lag: int = 1
    #: A column that only rises or only falls, and its steps from one row to the next.
    key: int | None = None
    key_steps: np.ndarray | None = None
    #: The slowest column of a series that no affordable lag makes independent.
    too_slow: int | None = None


def find_order(trace: Trace) -> Order:
    """Judge the order of the rows from their trace."""
    steps = trace.steps(1)[0]
    monotone = _monotone(steps)
    key = int(np.argmax(monotone * np.count_nonzero(steps, axis=1))) if monotone.any() else None
    key_steps = None if key is None else steps[key]
    if monotone.all() or _sorted(steps, monotone):
        return Order(1, key, key_steps)
    stretch = trace.stretch()
    shortest = _length_of_repeats(stretch) if not steps.any(axis=0).all() else 1
    fewest_rows = max(FEWEST_THINNED_ROWS, THINNED_ROWS_PER_COLUMN * len(steps))
    lags = [lag for lag in ladder(trace.n_rows) if lag >= shortest]
    lag, slowest = _independent_lag(
        lambda lag: trace.steps(lag, FAR * lag)[:, ~monotone], lags, trace.n_rows // fewest_rows
    )
    if slowest is not None:
        return Order(1, key, key_steps, int(np.flatnonzero(~monotone)[slowest]))
    return Order(_next_prime(lag), key, key_steps)


def _monotone(steps: np.ndarray) -> np.ndarray:
    """Columns that, with few exceptions, only rise or only fall."""
    rises, falls = np.count_nonzero(steps > 0, axis=1), np.count_nonzero(steps < 0, axis=1)
    return np.maximum(rises, falls) >= SORTED_SHARE * (rises + falls)


def _sorted(steps: np.ndarray, keys: np.ndarray) -> bool:
    """Whether these columns, and others that break their ties, dictate the order of the rows."""
    moved = steps[:, steps.any(axis=0)]
    tied = moved[:, ~moved[keys].any(axis=0)]
    if 2 * tied.shape[1] < moved.shape[1]:
        return True
    more_keys = keys | (_monotone(tied) & tied.any(axis=1))
    return bool((more_keys != keys).any()) and _sorted(steps, more_keys)


def _length_of_repeats(rows: np.ndarray) -> int:
    """How often rows were copied in place; 1 if their runs vary in length, as rejections do."""
    lengths = np.unique(np.diff(np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))))
    return int(lengths[-1]) if len(lengths) in (1, 2) else 1


def _independent_lag(
    steps_at: Callable[[int], np.ndarray], lags: list[int], longest: int
) -> tuple[int, int | None]:
    """The first lag at which rows are independent, or else the column that is too slow."""
    if not lags or _dependent_column(steps_at(lags[0]), STARTS_THINNING) is None:
        return 1, None
    affordable = [lag for lag in lags if lag <= longest] or lags[:1]
    for lag in affordable[1:]:
        steps = steps_at(lag)
        if _dependent_column(steps, KEEPS_THINNING) is None and not _has_rejections(steps):
            return lag, None
    return affordable[-1], _dependent_column(steps_at(affordable[-1]), TOO_SHORT)


def _dependent_column(steps: np.ndarray, limits: Limits) -> int | None:
    """The column in which near rows are closest, if near rows are closer than far ones.

    Closeness is (far - near) / (far + near): free of units, bounded whatever the tails, and
    symmetric about 0 if the order of the rows means nothing.
    """
    near, far = np.abs(steps)
    if near.shape[1] < FEWEST_PAIRS:
        return None
    closeness = (far - near) / np.maximum(far + near, np.finfo(float).smallest_subnormal)

    def shown(values: np.ndarray, errors: float) -> bool:
        total, noise = values.sum(axis=-1), np.sqrt((values * values).sum(axis=-1))
        return bool((total > np.maximum(limits.closeness * near.shape[1], errors * noise)).any())

    if shown(closeness.mean(axis=0), limits.pooled_errors) or shown(closeness, limits.column_errors):
        return int(closeness.sum(axis=1).argmax())
    return None


def _has_rejections(steps: np.ndarray) -> bool:
    near, far = (~steps.any(axis=1)).sum(axis=1)
    return near - far > max(REJECTED_SHARE * steps.shape[2], 3 * math.sqrt(2 * far))


def _next_prime(lag: int) -> int:
    """A prime lag visits every phase of a daily or weekly cycle."""
    return next(n for n in itertools.count(lag) if all(n % p for p in range(2, math.isqrt(n) + 1)))
