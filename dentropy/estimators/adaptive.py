"""Weights over k with the least expected error, bias included."""

import numpy as np
from scipy import special

from dentropy.estimators.curve import Combination, Curve

_TAUS = np.array([0.03, 0.1, 0.3, 1, 3, 10, 30])


def default_ranks(k: int, alpha: float) -> np.ndarray:
    """About 13 ranks up to k, evenly spaced in log k, among those whose terms have a finite variance."""
    lowest = min(max(int(2 * (alpha - 1)) + 1, 1), k)
    return np.unique(np.round(np.geomspace(lowest, k, 16)).astype(np.int64))


def _models(curve: Curve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    d, k = curve.dimension, curve.ranks + 1 - curve.alpha
    powers = np.arange(1, max(d, 4) + 1)[:, None] / d
    basis = np.exp(special.gammaln(k + powers) - special.gammaln(k) - powers * np.log(curve.searched_rows))
    shared = special.polygamma(1, np.maximum.outer(curve.ranks, curve.ranks)) / curve.total_rows
    extra = shared + _TAUS[:, None, None] ** 2 * (basis.T @ basis)
    total = extra + curve.covariance[:-1, :-1]
    inverse = np.linalg.inv(total)
    variance = 1 / inverse.sum((1, 2))
    weights = inverse.sum(1) * variance[:, None]
    residual = curve.per_k - (weights @ curve.per_k)[:, None]
    fit = np.einsum("ti,tij,tj->t", residual, inverse, residual)
    return special.softmax(-(fit + np.linalg.slogdet(total)[1] - np.log(variance)) / 2), weights, extra


def assess_many(curve: Curve, weights: np.ndarray) -> np.ndarray:
    """The extra variance of each row of ``weights`` (G, K)."""
    belief, best, extra = _models(curve)
    gaps = (weights @ curve.per_k)[:, None] - best @ curve.per_k
    return gaps**2 @ belief + belief @ np.einsum("ti,tij,tj->t", best, extra, best) + curve.misfit**2


def assess(curve: Curve, weights: np.ndarray) -> Combination:
    """The error of any given weights over the curve's ranks."""
    return Combination(weights, float(assess_many(curve, weights[None])[0]))


def adaptive(curve: Curve) -> Combination:
    """The weights with the least expected error."""
    belief, weights, _ = _models(curve)
    return assess(curve, belief @ weights)
