"""One term of a regression: a smooth curve in a predictor, with as much detail as the rows support."""

import copy
from dataclasses import dataclass

import numpy as np
from scipy import special

from dentropy.transforms.curves import fit_curve, interpolate, place, quantile_knots
from dentropy.transforms.predictors import Features, Predictor

_KNOTS = 41
_KNOT_SCORES = np.linspace(-3.2, 3.2, _KNOTS)
_KNOT_LEVELS = special.ndtr(_KNOT_SCORES)
#: A curve that needs more coefficients than this may have jumps; each must gain this chi-square.
_WIGGLY, _MOST_JUMPS, _JUMP_PRICE = 7, 4, 20.0


def _waves(scores: np.ndarray) -> np.ndarray:
    return np.cos(np.pi * np.outer(np.arange(1, _KNOTS - 8), (scores / _KNOT_SCORES[-1] + 1) / 2))


_WAVES = _waves(_KNOT_SCORES)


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
        curve = interpolate(self.heights, *place(self.knots, self.predictor(features), self.of_spread))
        return curve if self.multiplier is None else curve * self.multiplier(features)


class Smoother:
    """A term while it is being fitted. Its curve is a parabola, any jumps, and as many cosines as pay."""

    def __init__(
        self, predictor: Predictor, multiplier: Predictor | None, of_spread: bool, features: Features
    ) -> None:
        self.predictor, self.multiplier, self.of_spread = predictor, multiplier, of_spread
        self._features, self._values = features, predictor(features)
        self._factor = None if multiplier is None else multiplier(features)
        self._even_knots = quantile_knots(np.sort(self._values), _KNOT_LEVELS)
        self._lay(self._even_knots, _KNOT_SCORES, _WAVES, ())
        self._heights = np.zeros(_KNOTS)
        #: The term at each fitted row, and how many coefficients it has.
        self.fitted, self.size = np.zeros(len(self._values)), 0

    def _lay(self, knots: np.ndarray, scores: np.ndarray, waves: np.ndarray, jumps: tuple[int, ...]) -> None:
        """Take these knots, with their normal scores and cosines, and a jump in each of the given cells."""
        self._knots, self._jumps = knots, jumps
        self._cells, self._shares = place(knots, self._values, self.of_spread)
        low, middle, high = self._even_knots[_KNOTS // 2 - 6 : _KNOTS // 2 + 7 : 6]
        line = scores if self.of_spread else (knots - middle) * 2 / (high - low)
        rises = [np.arange(_KNOTS) > cell for cell in jumps]
        self._basis = np.concatenate([[np.ones(_KNOTS), *rises, line, line * line], waves])

    def _weighted(self, slopes: np.ndarray, curvatures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the least-squares problem for the curve, and its weighted targets."""
        weighted = slopes + curvatures * self.fitted
        if self._factor is None:
            return curvatures, weighted
        return curvatures * self._factor**2, weighted * self._factor

    def solve(self, slopes: np.ndarray, curvatures: np.ndarray) -> float:
        """One Newton step, from each row's derivatives of the log-likelihood. Returns its net chi-square."""
        problem = self._cells, self._shares, *self._weighted(slopes, curvatures)
        self._heights, self.size, gain = fit_curve(self._basis, *problem)
        return gain

    def with_jumps(self, slopes: np.ndarray, curvatures: np.ndarray) -> "Smoother":
        """A solved copy with a jump wherever one pays, as at a switch between regimes."""
        best, gain = self, self.solve(slopes, curvatures)
        while best.size > _WIGGLY + len(best._jumps) and len(best._jumps) < _MOST_JUMPS:
            trial = copy.copy(best)
            trial._add_jump(*self._weighted(slopes, curvatures))
            trial_gain = trial.solve(slopes, curvatures)
            if trial_gain < gain + _JUMP_PRICE:
                break
            best, gain = trial, trial_gain
        return best

    def _add_jump(self, weights: np.ndarray, weighted: np.ndarray) -> None:
        """Move two knots to either side of the best break near the curve's steepest cell."""
        rises = abs(np.diff(self._heights)) * np.bincount(self._cells, weights, _KNOTS - 1) ** 0.5
        rises[list(self._jumps)] = 0
        near = np.flatnonzero(abs(self._cells - rises.argmax()) <= 2)
        near = near[self._values[near].argsort()]
        mass, total = weights[near].cumsum(), weighted[near].cumsum()
        gains = total[:-1] ** 2 / (mass[:-1] + 1e-100) + (total[-1] - total[:-1]) ** 2 / (
            mass[-1] - mass[:-1] + 1e-100
        )
        if not len(gains):
            return
        below, above = near[gains.argmax() :][:2]
        cell, knots = int(self._cells[below]), self._knots.copy()
        knots[cell : cell + 2] = self._values[[below, above]]
        if (
            0 < cell < _KNOTS - 2
            and (np.diff(knots) > 0).all()
            and all(abs(cell - j) > 1 for j in self._jumps)
        ):
            scores = np.interp(knots, self._even_knots, _KNOT_SCORES)
            self._lay(knots, scores, _waves(scores), (*self._jumps, cell))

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
        self._values = self.predictor(self._features)
        self._cells, self._shares = place(self._knots, self._values, self.of_spread)

    def advance(self) -> np.ndarray:
        """Take the step last solved, and return the change at each fitted row."""
        before, self.fitted = self.fitted, interpolate(self._heights, self._cells, self._shares)
        if self._factor is not None:
            self.fitted *= self._factor
        return self.fitted - before

    def term(self) -> Term:
        return Term(self.predictor, self.multiplier, self._knots, self._heights, self.of_spread)
