"""The weightings over neighbour ranks of Sricharan and Hero, and how they combine per-k entropies."""

import warnings
from collections.abc import Iterable

import numpy as np

from dentropy.errors import DataError, OptionError
from dentropy.estimators.adaptive import assess_many
from dentropy.estimators.curve import Curve
from dentropy.estimators.sums import box_cox, inverse_box_cox
from dentropy.estimators.terms import mean_digamma

#: Bounds on the bias terms tried for the default c0, as multiples of the leading term at the first rank.
_BOUND_GRID = (1.5, 1.2, 1.0, 0.97, 0.93, 0.88, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.12, 0.06, 0.03, 0.01)
_RESIDUAL_TOLERANCE = 1e-5


def usable_ranks(k: int, alpha: float) -> np.ndarray:
    """Every rank up to k at which Leonenko's estimator exists."""
    return np.arange(max(int(alpha), 1), k + 1)


def uniform_weights(ranks: np.ndarray) -> np.ndarray:
    return np.full(len(ranks), 1 / len(ranks))


def first_order_weights(ranks: np.ndarray, alpha: float, dimension: int) -> np.ndarray:
    """The weights of least 2-norm that cancel the bias term of order n^(-1/d)."""
    bias = np.exp(mean_digamma(ranks + 1 - alpha, 1 / dimension) / dimension)
    centred = bias - bias.mean()
    return uniform_weights(ranks) - bias.mean() * centred / (centred @ centred)


def solve_programme(
    ranks: np.ndarray, rows: float, dimension: int, c0s: Iterable[float]
) -> dict[float, np.ndarray]:
    """For each c0 that allows it: least ‖w‖₁ with Σw = 1 and |Σ w (k/n)^(i/d)| ≤ √(c0/n), i = 1..⌈d/2⌉."""
    import cvxpy

    orders = np.arange(1, (dimension + 1) // 2 + 1)
    bias = (ranks / rows) ** (orders[:, None] / dimension)
    # In units of the largest term the solver's tolerances mean the same at every n.
    unit = bias.max()
    weights, bound = cvxpy.Variable(len(ranks)), cvxpy.Parameter(nonneg=True)
    constraints = [cvxpy.sum(weights) == 1, cvxpy.abs((bias / unit) @ weights) <= bound]
    programme = cvxpy.Problem(cvxpy.Minimize(cvxpy.norm1(weights)), constraints)
    solutions = {}
    for c0 in c0s:
        limit = np.sqrt(c0 / rows)
        bound.value = limit / unit
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                programme.solve(solver=cvxpy.CLARABEL)
        except cvxpy.SolverError:
            continue
        if programme.status != cvxpy.OPTIMAL:
            continue
        solution = np.asarray(weights.value) / np.sum(np.asarray(weights.value))
        # An ill-conditioned programme can be called solved when it is not.
        if np.abs(bias @ solution).max() <= limit * (1 + _RESIDUAL_TOLERANCE):
            solutions[float(c0)] = solution
    return solutions


def optimized_weights(curve: Curve, c0: float | None) -> tuple[np.ndarray, float]:
    """The programme's weights and their c0: as given, or the one with the least expected error."""
    rows = curve.searched_rows
    leading = (curve.ranks[0] / rows) ** (1 / curve.dimension)
    grid = [c0] if c0 is not None else [rows * (leading * factor) ** 2 for factor in _BOUND_GRID]
    solutions = solve_programme(curve.ranks, rows, curve.dimension, grid)
    if not solutions:
        raise OptionError(
            f"no weights meet the bias constraints at c0={grid[0]:g} with {curve.dimension} columns and "
            f"k={curve.ranks[-1]}: raise c0 or k, or leave c0 out to have it chosen from the data"
        )
    candidates = np.array(list(solutions.values()))
    noise = np.einsum("gi,ij,gj->g", candidates, curve.covariance[:-1, :-1], candidates)
    error = noise + assess_many(curve, candidates)
    error[candidates @ _relative_integrals(curve) <= 0] = np.inf
    best = int(error.argmin())
    return candidates[best], list(solutions)[best]


def _relative_integrals(curve: Curve) -> np.ndarray:
    """Each rank's estimate of ∫f^α, over the largest."""
    logs = (1 - curve.alpha) * curve.per_k
    return np.exp(logs - logs.max())


def weigh_integrals(curve: Curve, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The entropy log(Σ w I_k) / (1 - α), and its gradient in the per-k entropies."""
    power = 1 - curve.alpha
    shares = weights * _relative_integrals(curve)
    if shares.sum() <= 0:
        raise DataError(
            "these weights make the estimate of the integral of f^alpha negative, so it has no logarithm: "
            'use weights="adaptive", or weights that are not negative'
        )
    origin = curve.per_k[np.argmax(power * curve.per_k)]
    value = origin + inverse_box_cox(weights @ box_cox(curve.per_k - origin, power), power)
    return float(value), shares / shares.sum()
