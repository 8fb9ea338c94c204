"""Data with fewer dimensions than columns, whose entropy is -inf."""

import numpy as np
from scipy.special import digamma

from dentropy.checks.refusals import AS_THEY_ARE, LEAVE_OUT
from dentropy.columns import Columns, listing
from dentropy.errors import DataError
from dentropy.estimators.curve import Curve

#: Rows farther from the median than this many 5%-to-95% ranges are scaled back to that distance.
OUTLIER_RANGES = 2.0
#: A direction is lost if its variance is below this multiple of what rounding alone puts there.
ROUNDING_MARGIN = 2.0

#: On m of d dimensions the per-k entropy rises by d/m - 1 per unit of digamma(k).
STEEPEST_CURVE = 0.1
CURVE_RANK, CURVE_ERRORS = 4, 5.0


def robust_covariance(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mean, covariance and row weights of (d, n) points in units of their 5%-to-95% ranges.

    Weighting a row keeps every linear relation that it obeys, and lets no outlier fake one.
    """
    shrink = OUTLIER_RANGES / np.maximum(np.abs(points).max(axis=0), OUTLIER_RANGES)
    weights = shrink**2 / (shrink @ shrink)
    mean = points @ weights
    scaled = (points - mean[:, None]) * np.sqrt(weights)
    return mean, scaled @ scaled.T, weights


def check_rank(covariance: np.ndarray, noise: np.ndarray, columns: Columns) -> None:
    """Refuse columns that a linear relation ties together to within the variances ``noise``."""
    excess = covariance - ROUNDING_MARGIN * np.diag(noise)
    try:
        np.linalg.cholesky(excess)
    except np.linalg.LinAlgError:
        # Columns are taken in order, so the one named is the first that adds nothing new.
        last = _first_dependent(excess)
        slopes = np.linalg.solve(covariance[:last, :last], covariance[:last, last])
        shares = np.abs(slopes) * np.sqrt(np.diag(covariance)[:last])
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
