"""Leonenko's per-row terms: each row's estimate of -log f, one per neighbour rank."""

import numpy as np
from scipy import special

from dentropy.estimators.volumes import log_volumes


def mean_digamma(x: np.ndarray | float, power: float) -> np.ndarray:
    """log(Γ(x + power) / Γ(x)) / power, which is ψ(x) at power 0 and smooth through it."""
    x = np.asarray(x, np.float64)
    midpoint = special.digamma(x + power / 2)
    if power == 0:
        return midpoint
    # The difference of log-gammas cancels just where the midpoint rule is exact to rounding.
    return np.where(
        abs(power) < 1e-4 * x, midpoint, (special.gammaln(x + power) - special.gammaln(x)) / power
    )


def rank_offsets(ranks: np.ndarray, others: int, alpha: float, normal_reference: bool = False) -> np.ndarray:
    """What to add to the log volume of each rank's ball, with neighbours among ``others`` rows."""
    # Against N(0, I) a ball's mass is exactly Beta(k, others + 1 - k); Leonenko's form is its limit.
    size = mean_digamma(others + 1, 1 - alpha) if normal_reference else np.log(others)
    return size - mean_digamma(ranks, 1 - alpha)


def row_terms(
    squared: np.ndarray,
    points: np.ndarray,
    log_jacobian: np.ndarray,
    offsets: np.ndarray,
    normal_reference: bool,
) -> np.ndarray:
    """One column per rank and a last for the map alone, from squared distances in mapped space."""
    terms = log_volumes(squared, points, normal_reference)
    terms -= log_jacobian[:, None]
    terms += np.append(offsets, 0.0)
    if not normal_reference:
        terms[:, -1] = 0
    return terms
