"""The lag at which the rows of a time series are as good as independent.

That is where they differ as much as rows `FAR` times farther apart. Comparing two lags, not one lag
with the variance, leaves alone rows that are only grouped by class.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

FAR = 8
FEWEST_PAIRS = 16


@dataclass(frozen=True)
class Limits:
    """The closeness that shows dependence: a least size and a least number of standard errors.

    A closeness of 0.03 is about an autocorrelation of 0.15, 0.07 one of 0.35, and 0.2 one of 0.7.
    """

    closeness: float
    pooled_errors: float
    column_errors: float


#: Strict, so that independent rows are left alone; but once thinning, thin enough.
STARTS_THINNING = Limits(0.07, 4.8, 5.3)
KEEPS_THINNING = Limits(0.035, 1.0, 4.0)
TOO_SHORT = Limits(0.2, 3.0, 4.0)
#: Where few rows are left, losing more costs more than a closeness of this over their square root.
SHORT_SERIES_CLOSENESS = 0.6
#: Rejections that outlast thinning are dropped as copies, which adds up to a nat times their
#: share. They may add this many standard errors.
REJECTION_ERRORS = 0.3


def independent_lag(
    steps_at: Callable[[int], np.ndarray], lags: list[int], n_rows: int
) -> tuple[int, int | None]:
    """The first of ``lags`` at which rows are independent, and the column that is too slow, if any.

    ``steps_at(lag)`` gives changes over ``lag`` and ``FAR * lag`` rows as (2, columns, pairs).
    """
    if not lags or _dependent_column(steps_at(lags[0]), STARTS_THINNING) is None:
        return 1, None
    for lag in lags[1:]:
        steps, affordable = steps_at(lag), SHORT_SERIES_CLOSENESS / math.sqrt(n_rows / lag)
        limits = replace(KEEPS_THINNING, closeness=max(KEEPS_THINNING.closeness, affordable))
        if _dependent_column(steps, limits) is None and not _has_rejections(steps, n_rows / lag):
            return lag, None
    return lags[-1], _dependent_column(steps_at(lags[-1]), TOO_SHORT)


def _dependent_column(steps: np.ndarray, limits: Limits) -> int | None:
    """The column in which near rows are closest, if near rows are closer than far ones.

    Closeness is (far - near) / (far + near): free of units, bounded whatever the tails, and
    symmetric about 0 if the order of the rows means nothing.
    """
    near, far = np.abs(steps) / 2  # so that their sum cannot overflow
    if near.shape[1] < FEWEST_PAIRS:
        return None
    closeness = (far - near) / np.maximum(far + near, np.finfo(float).smallest_subnormal)

    def shown(values: np.ndarray, errors: float) -> bool:
        total, noise = values.sum(axis=-1), np.sqrt((values * values).sum(axis=-1))
        return bool((total > np.maximum(limits.closeness * near.shape[1], errors * noise)).any())

    if shown(closeness.mean(axis=0), limits.pooled_errors) or shown(closeness, limits.column_errors):
        return int(closeness.sum(axis=1).argmax())
    return None


def _has_rejections(steps: np.ndarray, kept_rows: float) -> bool:
    near, far = (~steps.any(axis=1)).sum(axis=1)
    return near - far > max(REJECTION_ERRORS * steps.shape[2] / math.sqrt(kept_rows), 3 * math.sqrt(2 * far))
