"""Weights over k with the least expected error, and the error of any weights, bias included.

The curve is the entropy plus bias plus noise. For a given size of bias both are normal, so generalized
least squares gives the entropy; the sizes are then averaged by how well each explains the curve.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from dentropy.estimators.bias import prior, renyi_variance, shared_noise
from dentropy.estimators.curve import Combination, Curve

#: Evenly spaced in log k; those that round to one rank count once, which leaves 13 up to k = 32.
_RANK_STEPS = 16
#: Added to each variance, as a share of it, so that nearly equal ranks cannot take wild weights.
_JITTER = 1e-6


class _Posterior(NamedTuple):
    #: The entropy less the last rank's estimate, and its variance.
    offset: float
    variance: float
    #: Of the ranks' errors, bias and noise together; and of the noise from shared distances alone.
    covariance: np.ndarray
    shared: np.ndarray


def default_ranks(k: int, alpha: float) -> np.ndarray:
    """About 13 ranks up to k, among those whose terms have a finite variance."""
    lowest = min(max(int(2 * alpha - 1), 1), k)
    return np.unique(np.round(np.geomspace(lowest, k, _RANK_STEPS)).astype(np.int64))


def adaptive(curve: Curve) -> Combination:
    """The weights with the least expected error."""
    posterior = _posterior(curve)
    weights = np.linalg.solve(posterior.covariance, np.ones(len(curve.ranks)))
    weights /= weights.sum()
    return Combination(weights, float(_extra_variance(curve, posterior, weights[None])[0]))


def assess(curve: Curve, weights: np.ndarray) -> Combination:
    """The error of any given weights over the curve's ranks."""
    return Combination(weights, float(assess_many(curve, weights[None])[0]))


def assess_many(curve: Curve, weights: np.ndarray) -> np.ndarray:
    """``Combination.extra_variance`` for each row of ``weights``."""
    return _extra_variance(curve, _posterior(curve), weights)


def _posterior(curve: Curve) -> _Posterior:
    log_odds, biases = prior(curve)
    used, ranks = slice(biases.shape[1]), slice(len(curve.ranks))
    shared = shared_noise(curve)
    values = curve.values[used] - curve.per_k[-1]
    covariances = biases + (curve.covariance + shared)[used, used]
    covariances *= 1 + _JITTER * np.eye(len(values))
    inverses = np.linalg.inv(covariances)
    variances = 1 / inverses.sum((1, 2))
    offsets = inverses.sum(1) @ values * variances
    residuals = values - offsets[:, None]
    misfits = np.einsum("hi,hij,hj->h", residuals, inverses, residuals)
    belief = special.softmax(log_odds - (misfits + np.linalg.slogdet(covariances)[1] - np.log(variances)) / 2)
    offset = belief @ offsets
    variance = belief @ (variances + (offsets - offset) ** 2)
    return _Posterior(
        offset, variance, np.tensordot(belief, covariances, 1)[ranks, ranks], shared[ranks, ranks]
    )


def _extra_variance(curve: Curve, posterior: _Posterior, weights: np.ndarray) -> np.ndarray:
    def quadratic(matrix: np.ndarray) -> np.ndarray:
        return ((weights @ matrix) * weights).sum(1)

    gaps = weights @ (curve.per_k - curve.per_k[-1]) - posterior.offset
    beyond_noise = posterior.variance + gaps**2 - quadratic(curve.covariance[:-1, :-1])
    return np.maximum(beyond_noise, quadratic(posterior.shared)) + renyi_variance(curve)
