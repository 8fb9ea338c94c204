"""A column's centre and spread as sparse sums of smooth functions of earlier columns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from dentropy.compiled import compiled_sums
from dentropy.transforms.predictors import Features, Form, Predictor
from dentropy.transforms.score import estimate_score, is_sharp
from dentropy.transforms.screening import Screen
from dentropy.transforms.smoother import Smoother, Term

#: Residuals are weighted as Student's t with these degrees of freedom, so that far rows do not decide.
_FREEDOM = 7.0
_MOST_TERMS = 6
_MOST_SWEEPS = 5
#: Nats a row below which a sweep ends the fit.
_SETTLED = 0.004
#: Chi-square that a new term must gain, beyond the price of its coefficients.
_TERM_PRICE = 12.0
_LARGEST_LOG_SPREAD = 25.0


@dataclass(frozen=True)
class Regression:
    linear: Predictor
    terms: list[Term]
    parameters: float
    #: Whether the residuals have a hard edge, which any error in the fit blurs.
    sharp: bool

    def residuals(self, target: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray | float]:
        """The target less its centre, over its spread; and the log slope of that."""
        centre = sum((term(features) for term in self.terms if not term.of_spread), self.linear(features))
        log_slope = _log_slope(sum(term(features) for term in self.terms if term.of_spread))
        return (target - centre) * np.exp(log_slope), log_slope


def _log_slope(log_spread: np.ndarray | float) -> np.ndarray:
    return np.minimum(np.maximum(-log_spread, -_LARGEST_LOG_SPREAD), _LARGEST_LOG_SPREAD)


@compiled_sums
def _student_derivatives(
    error: np.ndarray, inverse_spread: np.ndarray, of_spread: bool
) -> tuple[np.ndarray, np.ndarray]:
    rows = len(error)
    slopes, curvatures = np.empty(rows), np.empty(rows)
    weights = squared_scores = squared_slopes = 1e-100
    for i in range(rows):
        residual = error[i] * inverse_spread[i]
        weight = (_FREEDOM + 1) / (_FREEDOM + residual * residual)
        score = weight * residual
        slopes[i] = score * residual - 1 if of_spread else score * inverse_spread[i]
        curvatures[i] = 1.0 if of_spread else weight * inverse_spread[i] ** 2
        weights += weight
        squared_scores += score * score
        squared_slopes += slopes[i] ** 2
    curvature = max(2 * _FREEDOM / (_FREEDOM + 1) * squared_scores / rows, 1.0) if of_spread else 1.0
    scale = curvature * rows / squared_slopes if of_spread else weights / squared_scores
    for i in range(rows):
        slopes[i] *= scale
        curvatures[i] *= curvature * scale
    return slopes, curvatures


class _Backfit:
    """The fit of one column by Newton steps, one term at a time."""

    def __init__(self, form: Form, screen: Screen) -> None:
        columns = screen.features[form]
        self.form, self.screen = form, screen
        self.error = columns[screen.count].copy()
        self.design = np.vstack([columns[: screen.count], np.ones(len(self.error))])
        self.coefficients = np.zeros(len(self.design))
        self.smoothers: list[Smoother] = []
        self.log_spread, self.inverse_spread = np.zeros(len(self.error)), np.ones(len(self.error))
        self.sharp = False

    @property
    def linear(self) -> Predictor:
        return Predictor(self.form, weights=self.coefficients[:-1].copy())

    @property
    def parameters(self) -> int:
        return self.screen.count + sum(s.size + s.predictor.parameters for s in self.smoothers)

    def derivatives(self, of_spread: bool) -> tuple[np.ndarray, np.ndarray]:
        """Slope and curvature of each row's log-likelihood, scaled so that a gain is a chi-square."""
        if not self.sharp:
            return _student_derivatives(self.error, self.inverse_spread, of_spread)
        residual = self.error * self.inverse_spread
        score = estimate_score(residual, max(self.parameters, 20))
        slope = score * residual - 1 if of_spread else score
        unit = np.ones(len(residual)) if of_spread else self.inverse_spread
        return slope * unit, slope @ slope / len(residual) * unit**2

    def _solve_linear(self) -> tuple[np.ndarray, float]:
        """One Newton step in the linear coefficients, and its chi-square."""
        slopes, curvatures = self.derivatives(False)
        gram, gradient = (self.design * curvatures) @ self.design.T, self.design @ slopes
        gram.flat[:: len(gram) + 1] *= 1 + 1e-12
        change = lapack.dposv(gram, gradient)[1]
        return change, float(change @ gradient)

    def sweep(self) -> float:
        """Refit every part once. Returns about how many nats a row has gained."""
        gain = 0.0
        for smoother in self.smoothers:
            slopes, curvatures = self.derivatives(smoother.of_spread)
            if smoother is self.smoothers[-1] and smoother.predictor.parameters and smoother.fitted.any():
                smoother.turn(slopes, curvatures)
            smoother.solve(slopes, curvatures)
            change = smoother.advance()
            gain += abs(change @ slopes)
            if smoother.of_spread:
                self.log_spread += change
                self.inverse_spread = np.exp(_log_slope(self.log_spread))
            else:
                self.error -= change
            self._rescale()
        change, linear_gain = self._solve_linear()
        self.coefficients += change
        self.error -= change @ self.design
        self._rescale()
        return float(gain + linear_gain) / (2 * len(self.error))

    def _rescale(self) -> None:
        sizes = np.sort(abs(self.error[:1000] * self.inverse_spread[:1000]))
        # The mean size of the smaller four fifths is 0.56 for normal residuals.
        smaller = sizes[: len(sizes) * 4 // 5]
        self.inverse_spread *= 0.56 * len(smaller) / (smaller.sum() + 1e-50)

    def converge(self) -> None:
        # With many terms, later ones go on correcting the earlier, so fewer sweeps do.
        for _ in range(_MOST_SWEEPS if len(self.smoothers) < 3 else 2):
            if self.sweep() < _SETTLED:
                break

    def add_term(self, to_beat: float = 0.0, kinds: tuple[bool, ...] = (False, True)) -> bool:
        """Screen many candidates, fit the most promising few, and keep the best if it pays."""
        best, best_gain = None, _TERM_PRICE + to_beat
        derivatives = {}
        for of_spread in kinds:
            slopes, curvatures = derivatives[of_spread] = self.derivatives(of_spread)
            signal = slopes / np.sqrt(curvatures)
            signal -= signal.mean()
            signal *= (len(signal) / (signal @ signal + 1e-100)) ** 0.5
            taken = [(s.predictor, s.multiplier) for s in self.smoothers if s.of_spread == of_spread]
            for candidate in self.screen.for_mean(signal, self.linear):
                if candidate not in taken:
                    smoother = Smoother(*candidate, of_spread, self.screen.features)
                    gain = smoother.solve(slopes, curvatures) - 2 * smoother.predictor.parameters
                    if gain > best_gain:
                        best, best_gain = smoother, gain
        if best is not None:
            self.smoothers.append(best.with_jumps(*derivatives[best.of_spread]))
        return best is not None

    def start(self) -> None:
        """Begin with a curve if one beats the linear fit, which would be slow to give way to it."""
        self._rescale()
        linear_gain = self._solve_linear()[1]
        if self.screen.count > 1 and linear_gain > len(self.error) / 10:
            self.add_term(linear_gain, kinds=(False,))

    def grow(self) -> Regression:
        self.converge()
        while len(self.smoothers) < _MOST_TERMS and self.add_term():
            self.converge()
        sharp = is_sharp(self.error * self.inverse_spread)
        return Regression(self.linear, [s.term() for s in self.smoothers], self.parameters, sharp)


def fit_regressions(form: Form, screen: Screen) -> list[Regression]:
    """Regress the screen's next column on those before it; at a hard edge, again by its own score."""
    fit = _Backfit(form, screen)
    fit.start()
    plain = fit.grow()
    fit.sharp = plain.sharp
    return [plain, fit.grow()] if plain.sharp else [plain]
