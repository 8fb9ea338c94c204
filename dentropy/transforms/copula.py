"""The shape of a normal score given one predictor: what is left of rings, crosses and twists."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dentropy.transforms.predictors import Features, Predictor
from dentropy.transforms.smoother import place, quantile_knots
from dentropy.transforms.step import cost, first_half

_FEWEST_NODES, _MOST_NODES = 5, 64
_EM_STEPS = 12
#: Rows' worth of independence in each cell, so that no density is zero.
_PRIOR_ROWS = 0.08


@dataclass(frozen=True)
class Copula:
    """The density of u = Φ(z) given a predictor, bilinear between the nodes of a grid."""

    predictor: Predictor
    knots: np.ndarray
    levels: np.ndarray
    density: np.ndarray
    #: See ``Step.doubt``.
    doubt: float = 0.0

    @property
    def parameters(self) -> float:
        # EM stops early and many nodes hold no rows, so not all of them are free.
        return 0.4 * self.density.size

    def apply(self, z: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The normal score of z given the predictor, and the log slope of that."""
        # Further out Φ rounds to 1, and the row is only moved along with the last that does not.
        near = np.clip(z, -6, 6)
        across, right = place(self.knots, self.predictor(features), True)
        up, top = place(self.levels, special.ndtr(near), True)
        widths = np.diff(self.levels)
        mass = np.zeros(self.density.shape)
        mass[:, 1:] = ((self.density[:, 1:] + self.density[:, :-1]) / 2 * widths).cumsum(1)
        corner = across.astype(np.int64) * len(self.levels) + up

        def blend(grid: np.ndarray, at: np.ndarray) -> np.ndarray:
            left = grid.take(at)
            return left + right * (grid.take(at + len(self.levels)) - left)

        low = blend(self.density, corner)
        density = low + top * (blend(self.density, corner + 1) - low)
        below = blend(mass, corner) + top * widths.take(up) * (low + density) / 2
        mapped = special.ndtri(np.clip(below, 1e-15, 1 - 1e-15))
        return mapped + (z - near), np.log(density) + (mapped * mapped - near * near) / 2


def fit_copula(z: np.ndarray, predictor: Predictor, features: Features) -> Copula:
    """Double the grid for as long as that pays."""
    given, u = first_half(predictor(features)), special.ndtr(first_half(z))
    finest = min(int(len(u) ** 0.5 / 1.5), _MOST_NODES)
    best, best_cost, losses = None, np.inf, []
    for nodes in np.unique(np.maximum(finest >> np.arange(4), _FEWEST_NODES)):
        even = np.linspace(0, 1, nodes)
        levels = (even + 1 - np.cos(np.pi * even)) / 3
        knots = quantile_knots(given, 0.002 + 0.996 * levels)
        copula = Copula(predictor, knots, levels, _fit_density(knots, levels, given, u))
        mapped, log_slope = copula.apply(z, features)
        losses.append(cost(mapped[None], log_slope, 0))
        priced = cost(mapped[None], log_slope, copula.parameters)
        if priced < best_cost:
            best, best_cost = copula, priced
        elif nodes > 2 * _FEWEST_NODES:
            break
    assert best is not None
    # At an edge the error halves with each doubling, so as much is left as the last one gained.
    gains = -np.diff(losses)[::-1]
    left = (gains / 3.0 ** np.arange(len(gains))).max(initial=0)
    return replace(best, doubt=best.parameters / 5 + 0.8 * left * len(z))


def _fit_density(knots: np.ndarray, levels: np.ndarray, given: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Maximum likelihood by EM, taking each node as one component of a mixture."""
    nodes = len(levels)
    (across, right), (up, top) = place(knots, given, True), place(levels, u, True)
    corners = across * nodes + up + np.array([[0], [1], [nodes], [nodes + 1]])
    shares = np.array([(1 - right) * (1 - top), (1 - right) * top, right * (1 - top), right * top])
    widths = np.convolve(np.diff(levels), [0.5, 0.5])
    density = np.ones((nodes, nodes))
    for _ in range(_EM_STEPS):
        claims = shares * density.take(corners)
        claims /= claims.sum(0)
        counts = np.bincount(corners.ravel(), claims.ravel(), density.size).reshape(density.shape)
        counts += _PRIOR_ROWS * nodes * widths
        density = counts / counts.sum(1, keepdims=True) / widths
    return density
