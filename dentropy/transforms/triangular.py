"""Each column to N(0, 1) given the columns before it (Rosenblatt's transformation)."""

from dataclasses import dataclass

import numpy as np

from dentropy.transforms.copula import Copula, fit_copula
from dentropy.transforms.linear import Linear, robust_scaling
from dentropy.transforms.marginal import Marginal, fit_column
from dentropy.transforms.predictors import Catalogue, Form, features_of
from dentropy.transforms.regression import Regression, fit_regression
from dentropy.transforms.step import cost, first_half
from dentropy.transforms.table import Table


@dataclass(frozen=True)
class Conditional:
    """One column's way to N(0, 1): a regression, a table for its residuals, then perhaps copulas."""

    regression: Regression
    table: Table
    copulas: tuple[Copula, ...] = ()

    @property
    def form(self) -> Form:
        return self.regression.linear.form

    @property
    def parameters(self) -> float:
        return self.regression.parameters + self.table.parameters + sum(c.parameters for c in self.copulas)

    def apply(self, column: int, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residuals, log_slope = self.regression.residuals(features[self.form, column], features)
        z, table_slope = self.table(residuals)
        log_slope = log_slope + table_slope
        for copula in self.copulas:
            z, copula_slope = copula.apply(z, features)
            log_slope += copula_slope
        return z, log_slope


@dataclass(frozen=True)
class Triangular:
    scaling: Linear
    marginal: Marginal
    order: np.ndarray
    #: For each place in the order; None where the column's normal score is taken as it is.
    conditionals: list[Conditional | None]
    name: str = "triangular"

    @property
    def parameters(self) -> float:
        tables = (self.marginal.tables[column] for column in self.order)
        return sum(
            (given or table).parameters for given, table in zip(self.conditionals, tables, strict=True)
        )

    def apply(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features, log_slopes = _prepare(columns, self.scaling, self.marginal, self.order)
        mapped, log_jacobian = np.empty(columns.shape), np.zeros(columns.shape[1])
        for place, conditional in enumerate(self.conditionals):
            z, log_slope = _condition(conditional, place, features, log_slopes)
            mapped[self.order[place]] = z
            log_jacobian += log_slope
        return mapped, log_jacobian


def _prepare(
    columns: np.ndarray, scaling: Linear, marginal: Marginal, order: np.ndarray
) -> tuple[np.ndarray, dict[Form, np.ndarray]]:
    """The features in the given order, and the log slopes of the two forms that can be a target."""
    scores, log_slopes = map(np.array, zip(*(marginal.tables[j](columns[j]) for j in order), strict=True))
    features = features_of(scaling.apply(columns)[0][order], scores)
    return features, {Form.VALUE: -np.log(scaling.scale[order]), Form.NORMAL_SCORE: log_slopes}


def _condition(
    conditional: Conditional | None, place: int, features: np.ndarray, log_slopes: dict[Form, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    if conditional is None:
        return features[Form.NORMAL_SCORE, place], log_slopes[Form.NORMAL_SCORE][place]
    z, log_slope = conditional.apply(place, features)
    return z, log_slope + log_slopes[conditional.form][place]


def fit_triangular(columns: np.ndarray, marginal: Marginal, order: np.ndarray) -> Triangular:
    """``marginal`` gives the columns' normal scores, which are tried as targets beside their values."""
    scaling = robust_scaling(columns)
    features, log_slopes = _prepare(columns, scaling, marginal, order)
    catalogue = Catalogue(first_half(features))

    def price(conditional: Conditional | None, place: int) -> float:
        z, log_slope = _condition(conditional, place, features, log_slopes)
        return cost(z[None], log_slope, (conditional or marginal.tables[order[place]]).parameters)

    conditionals: list[Conditional | None] = [None]
    for place in range(1, len(columns)):
        options: list[Conditional | None] = [None]
        straight = len(marginal.tables[order[place]].x) == 2
        for form in (Form.VALUE,) if straight else (Form.VALUE, Form.NORMAL_SCORE):
            regression = fit_regression(form, place, catalogue)
            plain = Conditional(
                regression, fit_column(regression.residuals(features[form, place], features)[0])
            )
            options.append(plain)
            extra = [regression.linear] + [
                t.predictor for t in regression.terms if len(t.predictor.columns) != 1
            ]
            copula = fit_copula(plain.apply(place, catalogue.features)[0], place, extra, catalogue)
            if copula is not None:
                options.append(Conditional(regression, plain.table, (copula,)))
        conditionals.append(min(options, key=lambda option: price(option, place)))
    return Triangular(scaling, marginal, order, conditionals)


def causal_order(scores: np.ndarray) -> np.ndarray:
    """An order that puts each column after those that predict it better than it predicts them."""
    d, rows = scores.shape
    scores = np.clip(scores, -4, 4)
    scores = (scores - scores.mean(1, keepdims=True)) / (scores.std(1, keepdims=True) + 1e-12)
    bends = np.stack([scores, abs(scores), np.tanh(2 * scores), np.exp(-2 * scores**2)], axis=1)
    bends -= bends.mean(2, keepdims=True)
    bends = np.linalg.solve(np.linalg.cholesky(bends @ bends.transpose(0, 2, 1) + 1e-6 * np.eye(4)), bends)
    # gain[i, j]: nats by which a curve in column i narrows column j, in its centre and in its spread.
    gain = np.zeros((d, d))
    for i in range(d):
        projections = scores @ bends[i].T
        sizes = abs(scores - projections @ bends[i])
        spread = sizes - sizes.mean(1, keepdims=True)
        gain[i] = -np.log(np.maximum(1 - (projections**2).sum(1) / rows, 1e-6)) / 2
        gain[i] += ((spread @ bends[i].T) ** 2).sum(1) / ((spread * spread).sum(1) + 1e-12) / 2
    lead = np.where(gain - gain.T > 15 / rows, gain - gain.T, 0)
    order: list[int] = []
    for _ in range(d):
        # Next comes the column least predicted by those still left; ties keep the given order.
        wanting = lead.sum(0)
        wanting[order] = np.inf
        order.append(int(wanting.argmin()))
        lead[order[-1]] = 0
    return np.array(order)
