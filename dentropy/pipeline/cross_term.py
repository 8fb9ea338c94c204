"""What sets a cross-entropy apart from an entropy: its neighbours and its map come from a second sample."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from dentropy.errors import DataError
from dentropy.estimators.curve import Curve
from dentropy.pipeline.job import Job
from dentropy.pipeline.tally import Tally

#: The share of the correction for q's overfit that is in doubt: it is exact only for a whitening.
_OVERFIT_DOUBT = 0.2
#: The rise of the curve per unit of digamma(k) that independent samples stay under, beyond their noise.
_PAIRED_SLOPE, _PAIRED_ERRORS = 0.1, 5
PAIRED = (
    "rows of p lie closer to rows of q than independent samples would, so the two share rounded rows or one "
    "was made from the other: compare samples with no rows in common, such as different days"
)


def cross_curve(job: Job, tally: Tally, curve: Curve) -> Curve:
    """The curve without the overfit of q's map, and with the noise of q's rows in place of p's."""
    laws = job.comparison
    # Each shard of p meets one shard of q.
    rows = round(curve.searched_rows * (1 if tally.probes else min(job.shards(0), job.shards(1))))
    if laws is None:
        return replace(curve, total_rows=rows)
    unseen = _unseen_shares(curve)
    # Where p is denser than q, many queries share one ball: chi-squared over the rows of q, but at most
    # one ball's noise. Large balls smooth most of it away, and its broad part is in cross_variance.
    crowding = (1 - unseen[-1]) ** 4 * np.expm1(laws.log_ratios.clip(max=2 * math.log(rows)))
    capped = np.minimum(crowding, curve.searched_rows * special.polygamma(1, curve.ranks[:, None]))
    noise = np.append((capped.mean(axis=1) - laws.log_ratios.var()).clip(0) / rows, 0)
    return replace(
        curve,
        values=curve.values - laws.overfit * np.append(unseen, 1),
        covariance=curve.covariance + np.minimum.outer(noise, noise),
        total_rows=rows,
    )


def check_independence(curve: Curve) -> None:
    """Refuse a cross-entropy whose first neighbours are far too near for the fourth."""
    slope, error = curve.first_slope(1 / curve.total_rows)
    if curve.normal_reference and slope > _PAIRED_SLOPE + _PAIRED_ERRORS * error:
        raise DataError(PAIRED)


def cross_variance(job: Job, tally: Tally, curve: Curve, weights: np.ndarray) -> float:
    """The variance that q's being a sample adds to all ranks alike."""
    rows, laws = curve.total_rows, job.comparison
    if laws is None:
        # With no fitted densities to compare, the spread of the rows' own terms stands in for their ratio's.
        sums = tally.combined or tally.terms[0].cheap
        return sums.covariance[-2:, -2:][0, 0] * sums.count / rows
    shares = _unseen_shares(curve)
    unseen = float(np.clip(weights @ shares, shares[0], 1))
    # Broad differences between the laws weigh q's noise in full, and that of its fit where balls miss it.
    broad = laws.log_ratios.var() * (1 / rows + unseen**2 * max(2 / laws.fitted_rows - 1 / rows, 0))
    fit = (_OVERFIT_DOUBT * laws.overfit) ** 2 + abs(laws.overfit) / laws.fitted_rows + laws.gap**2
    return broad + unseen**2 * fit


def _unseen_shares(curve: Curve) -> np.ndarray:
    """How much of an error in the map's covariance a ball of each rank is too large to see."""
    return (curve.ranks / curve.searched_rows) ** (2 / curve.dimension)
