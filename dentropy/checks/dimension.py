"""Data with fewer dimensions than columns, whose entropy is -inf."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from dentropy.checks.levels import Levels
from dentropy.checks.refusals import AS_THEY_ARE, LEAVE_OUT
from dentropy.columns import Columns, listing
from dentropy.errors import DataError
from dentropy.estimators.curve import Curve

#: Rows farther from the median than this many 5%-to-95% ranges are scaled back to that distance.
OUTLIER_RANGES = 2.0
#: A direction is lost if its variance is below this multiple of what rounding alone puts there.
ROUNDING_MARGIN = 2.0
#: A covariance cannot resolve less than this fraction of a standard deviation.
FINEST_RESIDUAL = 1e-7
#: Arithmetic errs by a few last bits. That is allowed for up to this fraction of a deviation.
ARITHMETIC_BITS, COARSEST_ARITHMETIC = 4.0, 1e-3

#: On m of d dimensions the per-k entropy rises by d/m - 1 per unit of digamma(k).
STEEPEST_CURVE = 0.1
CURVE_RANK, CURVE_ERRORS = 4, 5.0


@dataclass(frozen=True)
class Scatter:
    """A mean and covariance that outliers cannot sway, each column in its own ``unit``."""

    centre: np.ndarray
    unit: np.ndarray
    covariance: np.ndarray
    rows: int

    @classmethod
    def fit(cls, by_column: np.ndarray, levels: list[Levels]) -> tuple["Scatter", np.ndarray]:
        """The scatter of a (d, n) sample, and the weight of each row in it.

        Weighting a row keeps every linear relation that it obeys, and lets no outlier fake one.
        """
        low, median, high = np.array([column.quantiles(0.05, 0.5, 0.95) for column in levels]).T
        unit = high - low
        points = (by_column - median[:, None]) / unit[:, None]
        shrink = OUTLIER_RANGES / np.maximum(np.abs(points).max(axis=0), OUTLIER_RANGES)
        shrink /= np.linalg.norm(shrink)
        mean = points @ shrink**2
        scaled = (points - mean[:, None]) * shrink
        return cls(median + mean * unit, unit, scaled @ scaled.T, len(shrink)), shrink**2

    @functools.cached_property
    def precision(self) -> np.ndarray:
        """The inverse covariance, less its bias."""
        return np.linalg.inv(self.covariance) * (1 - len(self.unit) / self.rows)

    def slopes(self, by_column: np.ndarray, positions: list[int]) -> np.ndarray:
        """The slope of the normal log density along some columns, at each of (d, n) points."""
        points = (self.centre[:, None] - by_column) / self.unit[:, None]
        return self.precision[positions] @ points / self.unit[positions, None]


def check_rank(covariance: np.ndarray, steps: np.ndarray, last_bit: np.ndarray, columns: Columns) -> None:
    """Refuse columns that a linear relation ties together, to within their rounding ``steps``."""
    variances = np.diag(covariance)
    arithmetic = np.minimum(
        (ARITHMETIC_BITS * steps * last_bit) ** 2 / 12, COARSEST_ARITHMETIC**2 * variances
    )
    noise = steps**2 / 12 + arithmetic + FINEST_RESIDUAL**2 * variances
    excess = covariance - ROUNDING_MARGIN * np.diag(noise)
    try:
        np.linalg.cholesky(excess)
    except np.linalg.LinAlgError:
        # Columns are taken in order, so the one named is the first that adds nothing new.
        last = _first_dependent(excess)
        slopes = np.linalg.solve(covariance[:last, :last], covariance[:last, last])
        shares = np.abs(slopes) * np.sqrt(variances[:last])
        if last == 0 or covariance[last, last] <= ROUNDING_MARGIN * noise[last]:
            raise DataError(
                f"{columns.describe(last)} is rounded so coarsely that it is discrete and has no density; "
                f"{LEAVE_OUT}"
            ) from None
        others = [columns.describe(j) for j in np.flatnonzero(shares > 0.02 * shares.max()).tolist()]
        raise DataError(
            f"{columns.describe(last)} is a linear combination of {listing(others)}, to within rounding, so "
            f"the data has fewer dimensions than columns and its entropy is -inf; {LEAVE_OUT}"
        ) from None


def _first_dependent(matrix: np.ndarray) -> int:
    """The column at which a Cholesky factorization fails."""
    from scipy.linalg.lapack import dpotrf

    return (dpotrf(matrix, lower=True)[1] or len(matrix)) - 1


def check_curve(curve: Curve, columns: Columns) -> None:
    """Refuse data whose entropy keeps falling as the neighbourhoods shrink."""
    if len(curve.ranks) < 2:
        return
    last = min(max(int(np.searchsorted(curve.ranks, CURVE_RANK * curve.ranks[0])), 1), len(curve.ranks) - 1)
    contrast = np.zeros(len(curve.values))
    contrast[[0, last]] = np.array([-1, 1]) / (digamma(curve.ranks[last]) - digamma(curve.ranks[0]))
    slope = float(curve.per_k[[0, last]] @ contrast[[0, last]])
    # Rows share their distances, which about doubles the variance.
    error = np.sqrt(2 * max(contrast @ curve.covariance @ contrast, 0))
    if slope > STEEPEST_CURVE + CURVE_ERRORS * error:
        raise DataError(
            f"the data has fewer dimensions than its {len(columns)} columns, about "
            f"{curve.dimension / (1 + slope):.1f} between neighbours: rows lie on a curve or surface, or are "
            f"near-copies; leave out columns that others determine with columns=, or {AS_THEY_ARE}"
        )
