"""The shape of a normal score given one predictor: what is left of rings, crosses and twists."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import special

from dentropy.transforms.predictors import BINS, Catalogue, Predictor, bin_of
from dentropy.transforms.table import locate

#: Standard deviations by which dependence must beat chance.
_EVIDENCE = 5.0
_EM_STEPS = 12
#: Rows' worth of independence in each cell, so that no density is zero.
_PRIOR_ROWS = 0.3


@dataclass(frozen=True)
class Copula:
    """The density of u = Φ(z) given a predictor, bilinear between the nodes of a grid."""

    predictor: Predictor
    knots: np.ndarray
    levels: np.ndarray
    density: np.ndarray
    parameters: float

    def apply(self, z: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The normal score of z given the predictor, and the log slope of that."""
        # Further out Φ rounds to 1, and the row is only moved along with the last that does not.
        near = np.clip(z, -6, 6)
        given = self.predictor(features)
        below, density = _distribution(self.knots, self.levels, self.density, given, special.ndtr(near))
        mapped = special.ndtri(np.clip(below, 1e-15, 1 - 1e-15))
        return mapped + (z - near), np.log(density) + (mapped * mapped - near * near) / 2


@numba.njit(nogil=True, cache=True)
def _distribution(
    knots: np.ndarray, levels: np.ndarray, density: np.ndarray, given: np.ndarray, u: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    mass = np.zeros(density.shape)
    for a in range(len(knots)):
        for b in range(len(levels) - 1):
            mass[a, b + 1] = mass[a, b] + (density[a, b] + density[a, b + 1]) / 2 * (
                levels[b + 1] - levels[b]
            )
    across, up = locate(knots, given), locate(levels, u)
    below, height = np.empty(len(u)), np.empty(len(u))
    for i in range(len(u)):
        a, b = across[i], up[i]
        right = min(max((given[i] - knots[a]) / (knots[a + 1] - knots[a]), 0.0), 1.0)
        low = density[a, b] + right * (density[a + 1, b] - density[a, b])
        high = density[a, b + 1] + right * (density[a + 1, b + 1] - density[a, b + 1])
        rise = u[i] - levels[b]
        height[i] = low + (high - low) * rise / (levels[b + 1] - levels[b])
        below[i] = mass[a, b] + right * (mass[a + 1, b] - mass[a, b]) + rise * (low + height[i]) / 2
    return below, height


def fit_copula(z: np.ndarray, count: int, extra: list[Predictor], catalogue: Catalogue) -> Copula | None:
    """Condition on whichever predictor z depends on most, if it depends on any."""
    predictors, bins = catalogue.fixed(count)
    predictors = predictors + extra
    z_bins = bin_of(z)
    chi_squares = [
        _chi_square(row, z_bins) for row in [*bins, *(bin_of(p(catalogue.features)) for p in extra)]
    ]
    excess = max(chi_squares) - (BINS - 1) ** 2
    if excess < _EVIDENCE * 2**0.5 * (BINS - 1):
        return None
    predictor = predictors[int(np.argmax(chi_squares))]
    given = predictor(catalogue.features)
    # The stronger the dependence, the finer the grid that it pays to fit.
    nodes = int(np.clip(2.4 * excess**0.28, 6, 32))
    even = np.linspace(0, 1, nodes)
    levels = (even + (1 - np.cos(np.pi * even))) / 3
    knots = np.quantile(given, 0.002 + 0.996 * levels)
    knots += 1e-9 * (np.ptp(knots) or 1.0) * even
    return Copula(
        predictor, knots, levels, _fit_density(knots, levels, given, special.ndtr(z)), 0.6 * nodes**2
    )


def _chi_square(first: np.ndarray, second: np.ndarray) -> float:
    counts = np.bincount(first * BINS + second, minlength=BINS * BINS).reshape(BINS, BINS)
    expected = np.outer(counts.sum(1), counts.sum(0)) / len(first)
    return float(((counts - expected) ** 2 / np.maximum(expected, 1)).sum())


def _fit_density(knots: np.ndarray, levels: np.ndarray, given: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Maximum likelihood by EM, taking each node as one component of a mixture."""
    nodes = np.arange(len(levels))
    across, up = (np.interp(*pair, nodes).clip(0, nodes[-1] - 1e-9) for pair in ((given, knots), (u, levels)))
    corners = (across.astype(np.int64) * len(nodes) + up.astype(np.int64)) + np.array(
        [[0], [1], [len(nodes)], [len(nodes) + 1]]
    )
    right, top = across % 1, up % 1
    shares = np.array([(1 - right) * (1 - top), (1 - right) * top, right * (1 - top), right * top])
    widths = np.convolve(np.diff(levels), [0.5, 0.5])
    density = np.ones((len(nodes), len(nodes)))
    for _ in range(_EM_STEPS):
        claims = shares * density.ravel()[corners]
        claims /= claims.sum(0)
        counts = np.bincount(corners.ravel(), claims.ravel(), density.size).reshape(density.shape)
        counts += _PRIOR_ROWS * len(nodes) * widths
        density = counts / counts.sum(1, keepdims=True) / widths
    return density
