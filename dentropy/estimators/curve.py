"""The per-k estimates of one entropy, with all that is needed to weigh them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

#: The slope compares the first rank with one this many times larger.
_SLOPE_RATIO = 4


@dataclass(frozen=True)
class Curve:
    """Entropy against neighbour rank, in nats.

    ``values`` has one entry per rank and then a last one, the *model* entry: the entropy that the
    map alone implies, from -log q(y) - log Jacobian. Without a normal reference that entry is 0 and
    has no variance.
    """

    ranks: np.ndarray
    values: np.ndarray
    #: Covariance of ``values`` if rows were independent; by the delta method at alpha != 1.
    covariance: np.ndarray
    alpha: float
    dimension: int
    #: Rows among which neighbours were sought: this sets the bias.
    searched_rows: float
    #: Rows averaged: this sets the noise.
    total_rows: int
    #: Whether volumes were measured against N(0, I), after a fitted map.
    normal_reference: bool
    #: What the fit of the map says of the divergence that it left; see the fields of ``Map``.
    misfit: float = 0.0
    doubt: float = 0.0
    fit_noise: float = 0.0
    fitted_rows: float = math.inf

    @property
    def per_k(self) -> np.ndarray:
        return self.values[:-1]

    def first_slope(self, added_variance: float = 0.0) -> tuple[float, float]:
        """The rise over the first ranks per unit of digamma(k), and its standard error; 0 with one rank.

        It is positive if the nearest neighbours are too near. ``added_variance`` is that of the rise.
        """
        ends = [0, min(int(np.searchsorted(self.ranks, _SLOPE_RATIO * self.ranks[0])), len(self.ranks) - 1)]
        contrast = np.array([-1, 1])
        run = contrast @ special.digamma(self.ranks[ends]) or math.inf
        variance = max(contrast @ self.covariance[np.ix_(ends, ends)] @ contrast, 0) + added_variance
        return contrast @ self.per_k[ends] / run, math.sqrt(variance) / run


@dataclass(frozen=True)
class Combination:
    """Weights over a curve's ranks, and the error that the curve's covariance does not hold."""

    weights: np.ndarray
    #: Remaining bias, distances shared between rows, and doubt about the weights, in squared nats.
    extra_variance: float
