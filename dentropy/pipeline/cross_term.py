"""What sets a cross-entropy apart from an entropy: its neighbours and its map come from a second sample."""

from dataclasses import replace

import numpy as np
from scipy import special

from dentropy.estimators.curve import Curve
from dentropy.pipeline.job import Job
from dentropy.pipeline.tally import Tally

#: The share of the correction for q's overfit that is in doubt: it is exact only for a whitening.
_OVERFIT_DOUBT = 0.2


def cross_curve(job: Job, tally: Tally, curve: Curve) -> Curve:
    """The curve without the overfit of q's map, and with the noise of q's distances in its covariance."""
    values, covariance = curve.values.copy(), curve.covariance.copy()
    if job.comparison:
        values -= job.comparison.overfit * np.append(_unseen_shares(curve), 1)
    # The weights allow for distances shared among as many rows as there are queries; q may have fewer.
    scarcity = max(1 / _rows_met(job, tally, curve) - 1 / curve.total_rows, 0)
    covariance[:-1, :-1] += scarcity * special.polygamma(1, np.maximum.outer(curve.ranks, curve.ranks))
    return replace(curve, values=values, covariance=covariance)


def cross_variance(job: Job, tally: Tally, curve: Curve, weights: np.ndarray) -> float:
    """The variance that comes from q being a sample, and from how little of p it may reach."""
    rows, laws = _rows_met(job, tally, curve), job.comparison
    if laws is None:
        # With no fitted densities to compare, the spread of the rows' own terms stands in for their ratio's.
        sums = tally.combined or tally.terms[0].cheap
        return float(np.diag(sums.covariance)[:-1].min(initial=sums.covariance[0, 0])) * sums.count / rows
    unseen = float(np.clip(weights @ _unseen_shares(curve), _unseen_shares(curve)[0], 1))
    # Broad differences between the laws weigh q's noise in full, and that of its fit where balls miss it.
    broad = laws.ratio_variance * (1 / rows + unseen**2 * max(2 / laws.fitted_rows - 1 / rows, 0))
    # The rest of the chi-squared divergence is finer, and large balls smooth it away.
    fine = (1 - unseen) ** 4 * max(laws.chi_squared - laws.ratio_variance, 0) / rows
    fit = (_OVERFIT_DOUBT * laws.overfit) ** 2 + abs(laws.overfit) / laws.fitted_rows + laws.gap**2
    return broad + fine + unseen**2 * fit + laws.beyond**2


def _rows_met(job: Job, tally: Tally, curve: Curve) -> float:
    """The rows of q that were searched: each shard of p meets one of its shards."""
    return curve.searched_rows * (1 if tally.probes else min(job.shards(0), job.shards(1)))


def _unseen_shares(curve: Curve) -> np.ndarray:
    """How much of an error in the map's covariance a ball of each rank is too large to see."""
    return (curve.ranks / curve.searched_rows) ** (2 / curve.dimension)
