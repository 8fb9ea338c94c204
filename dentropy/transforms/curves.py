"""Piecewise-linear curves: their knots, their values, and their fit by least squares."""

import math

import numpy as np

from dentropy.compiled import compiled, compiled_sums
from dentropy.sorting import locate

#: Chi-square that each coefficient of a curve must gain.
_COEFFICIENT_PRICE = 2.5
#: Rows' worth of ridge, which steadies the fit where the knots hold few rows.
_RIDGE_ROWS = 0.05


@compiled
def place(knots: np.ndarray, values: np.ndarray, level_outside: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each value's interval, and how far along it the value lies."""
    cells, shares = locate(knots, values), np.empty(len(values))
    for i in range(len(values)):
        share = (values[i] - knots[cells[i]]) / (knots[cells[i] + 1] - knots[cells[i]])
        shares[i] = min(max(share, 0.0), 1.0) if level_outside else share
    return cells, shares


def quantile_knots(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles of ascending values, nudged apart so that none coincide."""
    ranks = levels * (len(ordered) - 1)
    below = ranks.astype(np.int64)
    knots = ordered[below] + (ranks - below) * (ordered[below + 1] - ordered[below])
    return knots + 1e-12 * (abs(knots).max() or 1.0) * np.arange(len(knots))


@compiled
def interpolate(heights: np.ndarray, cells: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The curve with these heights at its knots, at placed values."""
    curve = np.empty(len(cells))
    for i in range(len(cells)):
        curve[i] = heights[cells[i]] + shares[i] * (heights[cells[i] + 1] - heights[cells[i]])
    return curve


def fit_curve(
    basis: np.ndarray, cells: np.ndarray, shares: np.ndarray, weights: np.ndarray, weighted: np.ndarray
) -> tuple[np.ndarray, int, float]:
    """Fit weighted targets by as many of the leading curves of ``basis`` (curves, knots) as pay.

    Returns the heights at the knots, the number of curves, and the net chi-square that they gain.
    """
    return _select(basis, *_knot_sums(basis.shape[1], cells, shares, weights, weighted), len(cells))


@compiled
def _knot_sums(
    knots: int, cells: np.ndarray, shares: np.ndarray, weights: np.ndarray, weighted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal equations for the heights: the diagonal, the band beside it, and the right-hand side."""
    diagonal, beside, moments = np.zeros(knots), np.zeros(knots), np.zeros(knots)
    for i in range(len(cells)):
        cell, right, left = cells[i], shares[i], 1 - shares[i]
        diagonal[cell] += weights[i] * left * left
        diagonal[cell + 1] += weights[i] * right * right
        beside[cell] += weights[i] * left * right
        moments[cell] += weighted[i] * left
        moments[cell + 1] += weighted[i] * right
    return diagonal, beside, moments


@compiled_sums
def _select(
    basis: np.ndarray, diagonal: np.ndarray, beside: np.ndarray, moments: np.ndarray, rows: int
) -> tuple[np.ndarray, int, float]:
    """Make each curve orthogonal to those before it, so that its gain stands alone (Cholesky's method)."""
    count, knots = basis.shape
    ridge = _RIDGE_ROWS * (diagonal.sum() + 2 * beside.sum()) / rows + 1e-100
    root, scores, pulled = np.zeros((count, count)), np.zeros(count), np.empty(knots)
    size, gain, best = 0, 0.0, -math.inf
    for a in range(count):
        for k in range(knots):
            pulled[k] = diagonal[k] * basis[a, k]
        for k in range(knots - 1):
            pulled[k] += beside[k] * basis[a, k + 1]
            pulled[k + 1] += beside[k] * basis[a, k]
        for b in range(a):
            root[a, b] = (_dot(pulled, basis[b]) - _dot(root[a, :b], root[b, :b])) / root[b, b]
        left = _dot(pulled, basis[a]) * (1 + 1e-10) - _dot(root[a, :a], root[a, :a])
        # Values far beyond the knots can leave no digits for a further curve.
        if a and not left + ridge > 0:
            break
        root[a, a] = math.sqrt(max(left, 0) + ridge)
        scores[a] = (_dot(moments, basis[a]) - _dot(root[a, :a], scores[:a])) / root[a, a]
        gain += scores[a] ** 2 - _COEFFICIENT_PRICE
        if gain > best:
            size, best = a + 1, gain
    heights = np.zeros(knots)
    for a in range(size - 1, -1, -1):
        coefficient = scores[a] / root[a, a]
        for b in range(a):
            scores[b] -= coefficient * root[a, b]
        for k in range(knots):
            heights[k] += coefficient * basis[a, k]
    return heights, size, best


@compiled_sums
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
