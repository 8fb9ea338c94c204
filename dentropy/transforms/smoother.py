"""One term of a regression: a smooth curve in a predictor, with as much detail as the rows support."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import special
from scipy.linalg import lapack

from dentropy.transforms.predictors import Features, Predictor
from dentropy.transforms.table import locate

#: Chi-square that each coefficient of a curve must gain.
_COEFFICIENT_PRICE = 2.5
_KNOTS = 41
_KNOT_SCORES = np.linspace(-3.2, 3.2, _KNOTS)
_KNOT_LEVELS = special.ndtr(_KNOT_SCORES)
_WAVES = np.cos(np.pi * np.outer(np.linspace(0, 1, _KNOTS), np.arange(1, _KNOTS - 8)))


@dataclass(frozen=True)
class Term:
    """A piecewise-linear curve in a predictor, perhaps times another column."""

    predictor: Predictor
    multiplier: Predictor | None
    knots: np.ndarray
    heights: np.ndarray
    #: Whether it adds to the log spread, and then stays level past its knots, or to the centre.
    of_spread: bool

    def __call__(self, features: Features) -> np.ndarray:
        curve = _interpolate(self.heights, *place(self.knots, self.predictor(features), self.of_spread))
        return curve if self.multiplier is None else curve * self.multiplier(features)


@numba.njit(nogil=True, cache=True)
def place(knots: np.ndarray, values: np.ndarray, level_outside: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each value's interval, and how far along it the value lies."""
    cells, shares = locate(knots, values), np.empty(len(values))
    for i in range(len(values)):
        share = (values[i] - knots[cells[i]]) / (knots[cells[i] + 1] - knots[cells[i]])
        shares[i] = min(max(share, 0.0), 1.0) if level_outside else share
    return cells, shares


def quantile_knots(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles, nudged apart so that none coincide."""
    ordered = np.sort(values)
    ranks = levels * (len(values) - 1)
    below = ranks.astype(np.int64)
    knots = ordered[below] + (ranks - below) * (ordered[below + 1] - ordered[below])
    return knots + 1e-12 * (abs(knots).max() or 1.0) * np.arange(len(knots))


@numba.njit(nogil=True, cache=True)
def _interpolate(heights: np.ndarray, cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
    curve = np.empty(len(cells))
    for i in range(len(cells)):
        curve[i] = heights[cells[i]] + shares[i] * (heights[cells[i] + 1] - heights[cells[i]])
    return curve


@numba.njit(nogil=True, cache=True)
def _normal_equations(
    cells: np.ndarray, shares: np.ndarray, weights: np.ndarray, weighted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gram, moments = np.zeros((_KNOTS, _KNOTS)), np.zeros(_KNOTS)
    for i in range(len(cells)):
        cell, right, left = cells[i], shares[i], 1 - shares[i]
        gram[cell, cell] += weights[i] * left * left
        gram[cell + 1, cell + 1] += weights[i] * right * right
        gram[cell, cell + 1] += weights[i] * left * right
        gram[cell + 1, cell] = gram[cell, cell + 1]
        moments[cell] += weighted[i] * left
        moments[cell + 1] += weighted[i] * right
    return gram, moments


class Smoother:
    """A term while it is being fitted. Its curve is a parabola plus as many cosines as pay."""

    def __init__(
        self, predictor: Predictor, multiplier: Predictor | None, of_spread: bool, features: Features
    ) -> None:
        self.predictor, self.multiplier, self.of_spread = predictor, multiplier, of_spread
        self._features, values = features, predictor(features)
        self._knots = knots = quantile_knots(values, _KNOT_LEVELS)
        self._cells, self._shares = place(knots, values, of_spread)
        self._factor = None if multiplier is None else multiplier(features)
        middle = _KNOTS // 2
        line = (
            _KNOT_SCORES
            if of_spread
            else (knots - knots[middle]) * 2 / (knots[middle + 6] - knots[middle - 6])
        )
        self._basis = np.column_stack([np.ones(_KNOTS), line, line * line, _WAVES])
        self._heights = np.zeros(_KNOTS)
        #: The term at each fitted row, and how many coefficients it has.
        self.fitted, self.size = np.zeros(len(values)), 0

    def solve(self, slopes: np.ndarray, curvatures: np.ndarray) -> float:
        """One Newton step, from each row's derivatives of the log-likelihood. Returns its net chi-square."""
        weighted = slopes + curvatures * self.fitted
        if self._factor is not None:
            curvatures, weighted = curvatures * self._factor**2, weighted * self._factor
        gram, moments = _normal_equations(self._cells, self._shares, curvatures, weighted)
        gram = self._basis.T @ gram @ self._basis
        # A ridge worth a fraction of a row steadies the cosines where the knots hold few rows.
        gram.flat[:: len(gram) + 1] += 0.05 * gram[0, 0] / len(slopes) + 1e-10 * gram.diagonal() + 1e-100
        root = lapack.dpotrf(gram, lower=True)[0]
        projections = lapack.dtrtrs(root, moments @ self._basis, lower=True)[0]
        gains = np.cumsum(projections**2 - _COEFFICIENT_PRICE)
        self.size = int(gains.argmax()) + 1
        projections[self.size :] = 0
        self._heights = self._basis @ lapack.dtrtrs(root, projections, lower=True, trans=1)[0]
        return float(gains.max())

    def turn(self, slopes: np.ndarray, curvatures: np.ndarray) -> None:
        """One Gauss-Newton step in the weights of a fitted sum, with the curve held as it is."""
        form, weights = self.predictor.form, self.predictor.weights
        assert weights is not None
        # Over several knots, since between two close ones the curve's slope is mostly noise.
        ahead, behind = (np.clip(np.arange(_KNOTS - 1) + step, 0, _KNOTS - 1) for step in (3, -2))
        rise = (self._heights[ahead] - self._heights[behind]) / (self._knots[ahead] - self._knots[behind])
        columns = self._features[form][: len(weights)]
        design = np.vstack([columns * rise.take(self._cells), columns, np.ones(len(slopes))])
        change = np.linalg.lstsq((design * curvatures) @ design.T, design @ slopes, rcond=1e-8)[0][
            : len(weights)
        ]
        change -= weights * (change @ weights) / (weights @ weights)
        change /= max(1, 2 * np.linalg.norm(change) / np.linalg.norm(weights))
        self.predictor = Predictor(form, weights=weights + change, parameters=len(weights))
        self._cells, self._shares = place(self._knots, self.predictor(self._features), self.of_spread)

    def advance(self) -> np.ndarray:
        """Take the step last solved, and return the change at each fitted row."""
        before, self.fitted = self.fitted, _interpolate(self._heights, self._cells, self._shares)
        if self._factor is not None:
            self.fitted *= self._factor
        return self.fitted - before

    def term(self) -> Term:
        return Term(self.predictor, self.multiplier, self._knots, self._heights, self.of_spread)
