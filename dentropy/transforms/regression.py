"""A column's centre and spread as sparse sums of smooth functions of earlier columns."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import special
from scipy.linalg import lapack

from dentropy.transforms.predictors import BINS, Catalogue, Form, Predictor, bin_of, binned_chi_squares
from dentropy.transforms.table import locate

#: Residuals are weighted as Student's t with these degrees of freedom, so that far rows do not decide.
_FREEDOM = 7.0
_MOST_TERMS = 8
_MOST_SWEEPS = 8
#: Standard deviations by which a candidate term must beat chance.
_EVIDENCE = 4.0
#: Chi-square that each coefficient of a curve must gain.
_COEFFICIENT_PRICE = 2.5
_KNOTS = 41
_KNOT_SCORES = np.linspace(-3.2, 3.2, _KNOTS)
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

    def __call__(self, features: np.ndarray) -> np.ndarray:
        cells, shares = _place(self.knots, self.predictor(features), self.of_spread)
        curve = _interpolate(self.heights, cells, shares)
        return curve if self.multiplier is None else curve * self.multiplier(features)


@dataclass(frozen=True)
class Regression:
    linear: Predictor
    terms: list[Term]
    parameters: float

    def residuals(self, target: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The target less its centre, over its spread; and the log slope of that."""
        centre = sum((term(features) for term in self.terms if not term.of_spread), self.linear(features))
        log_spread = _limit(sum(term(features) for term in self.terms if term.of_spread))
        return (target - centre) * np.exp(-log_spread), -log_spread


def _limit(log_spread: np.ndarray | float) -> np.ndarray:
    return np.clip(log_spread, -25, 25)


@numba.njit(nogil=True, cache=True)
def _place(knots: np.ndarray, values: np.ndarray, level_outside: bool) -> tuple[np.ndarray, np.ndarray]:
    cells, shares = locate(knots, values), np.empty(len(values))
    for i in range(len(values)):
        share = (values[i] - knots[cells[i]]) / (knots[cells[i] + 1] - knots[cells[i]])
        shares[i] = min(max(share, 0.0), 1.0) if level_outside else share
    return cells, shares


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


class _Smoother:
    """A term while it is being fitted. Its curve is a parabola plus as many cosines as pay."""

    def __init__(
        self, predictor: Predictor, multiplier: Predictor | None, of_spread: bool, features: np.ndarray
    ) -> None:
        self.predictor, self.multiplier, self.of_spread = predictor, multiplier, of_spread
        values = predictor(features)
        ordered, ranks = np.sort(values), special.ndtr(_KNOT_SCORES) * (len(values) - 1)
        width = ordered[-len(values) // 8] - ordered[len(values) // 8] or 1.0
        self.knots = np.interp(ranks, np.arange(len(values)), ordered) + 1e-9 * width * _KNOT_SCORES
        self.cells, self.shares = _place(self.knots, values, of_spread)
        self.factor = 1.0 if multiplier is None else multiplier(features)
        line = _KNOT_SCORES if of_spread else (self.knots - self.knots[_KNOTS // 2]) * 2 / width
        self.basis = np.column_stack([np.ones(_KNOTS), line, line * line, _WAVES])
        self.heights, self.fitted, self.size = np.zeros(_KNOTS), np.zeros(len(values)), 0

    def refit(self, slopes: np.ndarray, curvatures: np.ndarray) -> float:
        """One Newton step, given each row's derivatives of the log-likelihood. Returns its chi-square."""
        weights, weighted = curvatures * self.factor**2, (slopes + curvatures * self.fitted) * self.factor
        gram, moments = _normal_equations(self.cells, self.shares, weights, weighted)
        gram = self.basis.T @ gram @ self.basis
        # A ridge worth a fraction of a row steadies the cosines where the knots hold few rows.
        gram.flat[:: len(gram) + 1] += 0.05 * np.trace(gram[:1]) / len(weights) + 1e-10 * gram.diagonal()
        root = lapack.dpotrf(gram, lower=True)[0]
        projections = lapack.dtrtrs(root, moments @ self.basis, lower=True)[0]
        gains = np.cumsum(projections**2 - _COEFFICIENT_PRICE)
        self.size = int(gains.argmax()) + 1
        projections[self.size :] = 0
        self.heights = self.basis @ lapack.dtrtrs(root, projections, lower=True, trans=1)[0]
        self.fitted = _interpolate(self.heights, self.cells, self.shares) * self.factor
        return float(gains.max())

    def term(self) -> Term:
        return Term(self.predictor, self.multiplier, self.knots, self.heights, self.of_spread)


class _Backfit:
    """The fit of one column, one term at a time."""

    def __init__(self, target: np.ndarray, form: Form, count: int, catalogue: Catalogue) -> None:
        self.form, self.count, self.catalogue = form, count, catalogue
        self.design = np.vstack([catalogue.features[form, :count], np.ones(len(target))])
        self.coefficients = np.zeros(count + 1)
        self.smoothers: list[_Smoother] = []
        self.error = target.copy()
        self.log_spread = np.zeros(len(target))
        self.inverse_spread = np.ones(len(target))

    def derivatives(self, of_spread: bool) -> tuple[np.ndarray, np.ndarray]:
        """Slope and curvature of each row's log-likelihood, scaled so that a gain is a chi-square."""
        residual = self.error * self.inverse_spread
        square = residual * residual
        weight = (_FREEDOM + 1) / (_FREEDOM + square)
        rows = len(weight)
        if not of_spread:
            weight *= weight.sum() / (weight @ (weight * square) + 1e-300)
            return weight * residual * self.inverse_spread, weight * self.inverse_spread**2
        slope = weight * square
        curvature = max(2 * _FREEDOM / (_FREEDOM + 1) * (slope @ weight) / rows, 1.0)
        slope -= 1
        scale = curvature * rows / (slope @ slope + 1e-300)
        return slope * scale, np.full(rows, curvature * scale)

    def sweep(self) -> float:
        """Refit every part once. Returns the cost per row."""
        slopes, curvatures = self.derivatives(False)
        gram = (self.design * curvatures) @ self.design.T
        gram.flat[:: len(gram) + 1] *= 1 + 1e-12
        change = lapack.dposv(gram, self.design @ slopes)[1]
        self.coefficients += change
        self.error -= change @ self.design
        self._respread(0.0)
        for smoother in self.smoothers:
            before = smoother.fitted
            smoother.refit(*self.derivatives(smoother.of_spread))
            if smoother.of_spread:
                self._respread(smoother.fitted - before)
            else:
                self.error -= smoother.fitted - before
        square = (self.error * self.inverse_spread) ** 2
        return float((np.log1p(square / _FREEDOM) * (_FREEDOM + 1) / 2 - np.log(self.inverse_spread)).mean())

    def _respread(self, change: np.ndarray | float) -> None:
        self.log_spread += change
        inverse = np.exp(-_limit(self.log_spread))
        sizes = np.sort(abs(self.error * inverse))
        # The mean size of the smaller four fifths is 0.56 for normal residuals.
        self.inverse_spread = inverse * (0.56 / (sizes[: len(sizes) * 4 // 5].mean() + 1e-100))

    def converge(self) -> None:
        previous = np.inf
        for _ in range(_MOST_SWEEPS):
            previous, last = self.sweep(), previous
            if abs(last - previous) < 3e-3 * (1 + len(self.smoothers)) ** 0.5:
                break

    def best_new_term(self) -> _Smoother | None:
        """Screen many candidates cheaply, then fit the most promising few."""
        features, best, best_gain = self.catalogue.features, None, 0.0
        for of_spread in (False, True):
            slopes, curvatures = self.derivatives(of_spread)
            signal = slopes / np.sqrt(curvatures)
            signal = (signal - signal.mean()) / (signal.std() + 1e-300)
            for predictor, multiplier in self._candidates(signal, of_spread):
                if any(s.predictor is predictor and s.of_spread == of_spread for s in self.smoothers):
                    continue
                smoother = _Smoother(predictor, multiplier, of_spread, features)
                gain = smoother.refit(slopes, curvatures) - 2 * predictor.parameters - 3 * _EVIDENCE
                if gain > best_gain:
                    best, best_gain = smoother, gain
        if best is not None:
            best.fitted = np.zeros(len(self.error))
        return best

    def _candidates(self, signal: np.ndarray, of_spread: bool) -> list[tuple[Predictor, Predictor | None]]:
        count, features = self.count, self.catalogue.features
        predictors, bins = self.catalogue.fixed(count)
        chi_squares = binned_chi_squares(bins, signal)
        found: list[tuple[Predictor, Predictor | None]] = []
        if chi_squares.max() > BINS + _EVIDENCE * (2 * BINS) ** 0.5:
            found.append((predictors[int(chi_squares.argmax())], None))
        if count == 1:
            return found
        shapes = self.catalogue.odd_and_even[:count]
        products = (shapes.reshape(2 * count, -1) @ (shapes[:, 0] * signal).T / len(signal) ** 0.5).reshape(
            count, 2, count
        )
        odd = products[:, 0].copy()
        products[np.arange(count), :, np.arange(count)] = 0
        first, even, second = map(int, np.unravel_index(abs(products).argmax(), products.shape))
        if abs(products[first, even, second]) > _EVIDENCE + 0.3:
            one, other = Predictor(Form.VALUE, (first,)), Predictor(Form.VALUE, (second,))
            found.append((one, other))
            if not even:
                found += [(other, one), (Predictor(Form.VALUE, (first, second)), None)]
        # Directions fitted to the signal: its slope, its strongest curvature, and its slope in |x|.
        bends, axes = np.linalg.eigh(odd)
        trends = shapes.reshape(2 * count, -1) @ signal / len(signal) ** 0.5
        fitted = [Predictor(self.form, weights=self.coefficients[:count].copy())]
        if abs(bends).max() > 2 * count**0.5 + 2.5:
            fitted.append(Predictor(Form.VALUE, weights=axes[:, abs(bends).argmax()], parameters=count))
        for form, trend in ((self.form, trends[::2]), (Form.MAGNITUDE, trends[1::2])):
            if trend @ trend > count + _EVIDENCE * (2 * count) ** 0.5:
                centred = features[form, :count] - features[form, :count].mean(1, keepdims=True)
                weights = np.linalg.lstsq(centred @ centred.T, centred @ signal)[0]
                fitted.append(Predictor(form, weights=weights, parameters=count))
        chi_squares = binned_chi_squares(np.array([bin_of(p(features)) for p in fitted]), signal)
        if chi_squares.max() > BINS + _EVIDENCE * (2 * BINS) ** 0.5:
            found.append((fitted[int(chi_squares.argmax())], None))
        return found


def fit_regression(form: Form, column: int, catalogue: Catalogue) -> Regression:
    """Regress a column, in the given form, on the columns before it."""
    fit = _Backfit(catalogue.features[form, column], form, column, catalogue)
    fit.converge()
    while len(fit.smoothers) < _MOST_TERMS and (smoother := fit.best_new_term()) is not None:
        fit.smoothers.append(smoother)
        fit.converge()
    parameters = column + sum(s.size + s.predictor.parameters for s in fit.smoothers)
    return Regression(
        Predictor(form, weights=fit.coefficients[:-1]), [s.term() for s in fit.smoothers], parameters
    )
