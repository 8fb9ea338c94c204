"""Each column to N(0, 1) given the columns before it (Rosenblatt's transformation)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dentropy.threads import SERIAL, Threads
from dentropy.transforms.copula import Copula, fit_copula
from dentropy.transforms.linear import Linear, robust_scaling
from dentropy.transforms.marginal import Marginal, fit_column
from dentropy.transforms.predictors import Features, Form
from dentropy.transforms.regression import Regression, fit_regressions
from dentropy.transforms.screening import Binned, Screen
from dentropy.transforms.step import EDGE_DOUBT, cost, first_half
from dentropy.transforms.table import Table

_MOST_COPULAS = 2


class _Inputs(NamedTuple):
    """The columns in order, and the log slopes of the two forms that can be a target."""

    features: Features
    log_slopes: dict[Form, np.ndarray]


@dataclass(frozen=True)
class Conditional:
    """One column's way to N(0, 1): a regression, a table for its residuals, then perhaps copulas.

    Without a regression the table is the column's marginal, which the inputs have been through already.
    """

    place: int
    table: Table
    regression: Regression | None = None
    copulas: tuple[Copula, ...] = ()

    @property
    def parameters(self) -> float:
        return sum(part.parameters for part in (self.table, self.regression, *self.copulas) if part)

    @property
    def doubt(self) -> float:
        doubt = self.table.doubt + sum(copula.doubt for copula in self.copulas)
        if self.regression is None:
            return doubt
        curved = self.regression.parameters - self.place
        return doubt + (EDGE_DOUBT * self.regression.parameters if self.regression.sharp else curved / 2)

    def apply(self, inputs: _Inputs) -> tuple[np.ndarray, np.ndarray]:
        form = self.regression.linear.form if self.regression else Form.NORMAL_SCORE
        z, log_slope = inputs.features[form][self.place], inputs.log_slopes[form][self.place]
        if self.regression:
            residuals, residual_slope = self.regression.residuals(z, inputs.features)
            z, table_slope = self.table(residuals)
            log_slope = log_slope + residual_slope + table_slope
        for copula in self.copulas:
            z, copula_slope = copula.apply(z, inputs.features)
            log_slope = log_slope + copula_slope
        return z, log_slope


@dataclass(frozen=True)
class Triangular:
    scaling: Linear
    marginal: Marginal
    order: np.ndarray
    conditionals: list[Conditional]
    name: str = "triangular"

    @property
    def parameters(self) -> float:
        return sum(conditional.parameters for conditional in self.conditionals)

    @property
    def doubt(self) -> float:
        return sum(conditional.doubt for conditional in self.conditionals)

    def apply(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = _prepare(columns, self.scaling, self.marginal, self.order)
        mapped, log_jacobian = np.empty(columns.shape), np.zeros(columns.shape[1])
        for column, conditional in zip(self.order, self.conditionals, strict=True):
            mapped[column], log_slope = conditional.apply(inputs)
            log_jacobian += log_slope
        return mapped, log_jacobian


def _prepare(columns: np.ndarray, scaling: Linear, marginal: Marginal, order: np.ndarray) -> _Inputs:
    scores, log_slopes = np.empty(columns.shape), np.empty(columns.shape)
    for place, column in enumerate(order):
        scores[place], log_slopes[place] = marginal.tables[column](columns[column])
    features = Features(scaling.apply(columns)[0][order], scores)
    return _Inputs(features, {Form.VALUE: -np.log(scaling.scale[order]), Form.NORMAL_SCORE: log_slopes})


def fit_triangular(
    columns: np.ndarray, marginal: Marginal, order: np.ndarray, threads: Threads = SERIAL
) -> Triangular:
    """``marginal`` gives the columns' normal scores, which are tried as targets beside their values."""
    scaling = robust_scaling(columns)
    inputs = _prepare(columns, scaling, marginal, order)
    binned = Binned(Features(*(first_half(inputs.features[form]).copy() for form in inputs.log_slopes)))
    first, *later = (Conditional(place, marginal.tables[column]) for place, column in enumerate(order))
    conditionals = [
        first,
        *threads.map(lambda plain: _fit_conditional(plain, inputs, Screen(binned, plain.place)), later),
    ]
    return Triangular(scaling, marginal, order, conditionals)


class _Option(NamedTuple):
    cost: float
    conditional: Conditional
    z: np.ndarray


def _fit_conditional(plain: Conditional, inputs: _Inputs, screen: Screen) -> Conditional:
    def tried(conditional: Conditional) -> _Option:
        z, log_slope = conditional.apply(inputs)
        return _Option(cost(z[None], log_slope, conditional.parameters), conditional, z)

    options = [tried(plain)]
    for form in [Form.VALUE] if plain.table.straight else inputs.log_slopes:
        for fitted in fit_regressions(form, screen):
            residuals = fitted.residuals(inputs.features[form][plain.place], inputs.features)[0]
            options.append(tried(Conditional(plain.place, fit_column(residuals), fitted)))
    best = min(options, key=lambda option: option.cost)
    regression = best.conditional.regression
    terms = regression.terms if regression else []
    extra = [term.predictor for term in terms if len(term.predictor.columns) != 1]
    extra += [regression.linear] if regression and plain.place > 1 else []

    def shaped(option: _Option) -> _Option:
        predictor = screen.for_shape(first_half(option.z), extra)
        if predictor is None:
            return option
        base, copula = option.conditional, fit_copula(option.z, predictor, inputs.features)
        further = tried(Conditional(base.place, base.table, base.regression, (*base.copulas, copula)))
        return further if further.cost < option.cost else option

    for _ in range(_MOST_COPULAS):
        before, best = best, shaped(best)
        if best is before:
            break
    if regression and (best.conditional.copulas or regression.sharp):
        # Where the law has several modes, a regression may only have tangled them.
        best = min(best, shaped(options[0]), key=lambda option: option.cost)
    return best.conditional
