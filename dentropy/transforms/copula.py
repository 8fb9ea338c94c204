"""The shape of a normal score given one predictor: what is left of rings, crosses and twists."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dentropy.compiled import compiled
from dentropy.transforms.curves import place, quantile_knots
from dentropy.transforms.predictors import Features, Predictor
from dentropy.transforms.step import cost, cost_of_steps, first_half

_FEWEST_NODES, _MOST_NODES = 5, 64
_EM_STEPS = 12
#: Rows' worth of independence in each cell, so that no density is zero.
_PRIOR_ROWS = 0.08
#: Further out Φ rounds to 1, and a row is only moved along with the last that does not.
_REACH = 6.0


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
        return self._rescore(z, _level(z), self.predictor(features))

    def _rescore(self, z: np.ndarray, u: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = *place(self.knots, given, True), *place(self.levels, u, True)
        below, density = _distribution(self.density, self.levels, *places)
        mapped, near = special.ndtri(below), z.clip(-_REACH, _REACH)
        return mapped + (z - near), np.log(density) + (mapped * mapped - near * near) / 2


def _level(z: np.ndarray) -> np.ndarray:
    return special.ndtr(z.clip(-_REACH, _REACH))


@compiled
def _distribution(
    grid: np.ndarray,
    levels: np.ndarray,
    across: np.ndarray,
    right: np.ndarray,
    up: np.ndarray,
    top: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The mass below each row, given its predictor, and the density there."""
    mass = np.zeros(grid.shape)
    for a in range(len(grid)):
        for b in range(len(levels) - 1):
            mass[a, b + 1] = mass[a, b] + (grid[a, b] + grid[a, b + 1]) / 2 * (levels[b + 1] - levels[b])
    below, density = np.empty(len(up)), np.empty(len(up))
    for i in range(len(up)):
        a, b = across[i], up[i]
        low = grid[a, b] + right[i] * (grid[a + 1, b] - grid[a, b])
        high = grid[a, b + 1] + right[i] * (grid[a + 1, b + 1] - grid[a, b + 1])
        density[i] = low + top[i] * (high - low)
        within = top[i] * (levels[b + 1] - levels[b]) * (low + density[i]) / 2
        below[i] = min(max(mass[a, b] + right[i] * (mass[a + 1, b] - mass[a, b]) + within, 1e-15), 1 - 1e-15)
    return below, density


def fit_copula(z: np.ndarray, predictor: Predictor, features: Features) -> Copula:
    """Double the grid for as long as that pays."""
    given, u = predictor(features), _level(z)
    fitted_given, fitted_u = first_half(given), first_half(u)
    ordered, finest = np.sort(fitted_given), min(int(len(fitted_u) ** 0.5 / 1.5), _MOST_NODES)
    best, best_cost, losses = None, np.inf, []
    for nodes in sorted({max(finest >> halvings, _FEWEST_NODES) for halvings in range(4)}):
        even = np.linspace(0, 1, nodes)
        levels = (even + 1 - np.cos(np.pi * even)) / 3
        knots = quantile_knots(ordered, 0.002 + 0.996 * levels)
        places = *place(knots, fitted_given, True), *place(levels, fitted_u, True)
        density = _fit_density(np.convolve(np.diff(levels), [0.5, 0.5]), *places)
        copula = Copula(predictor, knots, levels, density)
        mapped, log_slope = copula._rescore(z, u, given)
        losses.append(cost(mapped[None], log_slope, 0))
        priced = losses[-1] + cost_of_steps(0.0, copula.parameters, len(z))
        if priced < best_cost:
            best, best_cost = copula, priced
        elif nodes > 2 * _FEWEST_NODES:
            break
    assert best is not None
    # At an edge the error halves with each doubling, so as much is left as the last one gained.
    gains = -np.diff(losses)[::-1]
    left = (gains / 3.0 ** np.arange(len(gains))).max(initial=0)
    return replace(best, doubt=best.parameters / 5 + 0.8 * left * len(z))


@compiled
def _fit_density(
    widths: np.ndarray, across: np.ndarray, right: np.ndarray, up: np.ndarray, top: np.ndarray
) -> np.ndarray:
    """Maximum likelihood by EM, taking each node as one component of a mixture, of its level's width."""
    nodes = len(widths)
    density = np.ones((nodes, nodes))
    for _ in range(_EM_STEPS):
        counts = np.zeros((nodes, nodes))
        for i in range(len(up)):
            a, b = across[i], up[i]
            low_left = (1 - right[i]) * (1 - top[i]) * density[a, b]
            top_left = (1 - right[i]) * top[i] * density[a, b + 1]
            low_right = right[i] * (1 - top[i]) * density[a + 1, b]
            top_right = right[i] * top[i] * density[a + 1, b + 1]
            unit = 1 / (low_left + top_left + low_right + top_right)
            counts[a, b] += low_left * unit
            counts[a, b + 1] += top_left * unit
            counts[a + 1, b] += low_right * unit
            counts[a + 1, b + 1] += top_right * unit
        for a in range(nodes):
            rows = counts[a].sum() + _PRIOR_ROWS * nodes
            for b in range(nodes):
                density[a, b] = (counts[a, b] / widths[b] + _PRIOR_ROWS * nodes) / rows
    return density
