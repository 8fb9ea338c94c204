"""Brute-force oracles. They import nothing from dentropy."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln, logsumexp


def nearest(points, k, queries=None, exclude=None):
    """Squared distances (m, k) from the queries, by default the points themselves, to their k nearest."""
    points = np.asarray(points, np.float64)
    if queries is None:
        queries, exclude = points, np.arange(len(points))
    squared = cdist(np.asarray(queries, np.float64), points, "sqeuclidean")
    if exclude is not None:
        squared[np.asarray(exclude)[:, None] == np.arange(len(points))] = np.inf
    squared = np.pad(squared, [(0, 0), (0, max(0, k - len(points)))], constant_values=np.inf)
    return np.sort(squared, axis=1)[:, :k]


def entropy(points, k, alpha=1.0):
    """The textbook estimate of Kozachenko and Leonenko, or of Leonenko, Pronzato and Savani, in nats."""
    n, d = points.shape
    log_volumes = d / 2 * np.log(np.pi * nearest(points, k)[:, -1]) - gammaln(d / 2 + 1) + np.log(n - 1)
    if alpha == 1:
        return log_volumes.mean() - digamma(k)
    log_mean = logsumexp((1 - alpha) * log_volumes) - np.log(n)
    return (log_mean + gammaln(k) - gammaln(k + 1 - alpha)) / (1 - alpha)
