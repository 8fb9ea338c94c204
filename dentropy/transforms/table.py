"""Increasing functions of one variable as fine piecewise-linear tables, and their fit to N(0, 1)."""

import math

import numba
import numpy as np
from scipy import special

#: Past its ends a table grows as log(1 + RATE·t) / RATE, which gives about a Cauchy tail.
_TAIL_RATE = 3.0
#: Linear cells between two fitted knots.
_CELLS = 16
_CELL_EDGES = np.linspace(0, 1, _CELLS + 1)
#: Log-likelihood that a further knot must gain; chance rarely gives this much.
_KNOT_GAIN = 6.0
_REFINEMENTS = 6


@numba.njit(nogil=True, cache=True)
def locate(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The interval of ``knots`` that holds each value; the first or last for values outside.

    All values are bisected in step and without branches, several times faster than searchsorted.
    """
    cells = np.zeros(len(values), np.uint32)
    size = len(knots) - 1
    while size > 1:
        half = np.uint32(size // 2)
        for i in range(len(values)):
            cells[i] += half * (knots[cells[i] + half] <= values[i])
        size -= size // 2
    return cells


@numba.njit(nogil=True, cache=True)
def _evaluate(x: np.ndarray, y: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slopes, log_slopes = np.empty(len(x) - 1), np.empty(len(x) - 1)
    for cell in range(len(slopes)):
        slopes[cell] = (y[cell + 1] - y[cell]) / (x[cell + 1] - x[cell])
        log_slopes[cell] = math.log(slopes[cell])
    cells = locate(x, values)
    mapped, log_slope = np.empty(len(values)), np.empty(len(values))
    for i in range(len(values)):
        cell, inside = cells[i], min(max(values[i], x[0]), x[-1])
        mapped[i] = y[cell] + slopes[cell] * (inside - x[cell])
        log_slope[i] = log_slopes[cell]
        if inside != values[i]:
            growth = math.log1p(_TAIL_RATE * slopes[cell] * abs(values[i] - inside))
            mapped[i] += math.copysign(growth / _TAIL_RATE, values[i] - inside)
            log_slope[i] -= growth
    return mapped, log_slope


class Table:
    """The increasing function through the points (x, y), with logarithmic tails."""

    def __init__(self, x: np.ndarray, y: np.ndarray, parameters: int = 0) -> None:
        # Rounding can leave neighbouring points level, or a last bit out of order.
        x = np.maximum.accumulate(x)
        distinct = np.append(True, x[1:] > x[:-1])
        self.x, self.y, self.parameters = x[distinct], y[distinct], parameters

    @property
    def straight(self) -> bool:
        return len(self.x) == 2

    @property
    def doubt(self) -> float:
        """See ``Step.doubt``."""
        return 0.0 if self.straight else self.parameters / 3

    def __call__(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function and the logarithm of its slope."""
        return _evaluate(self.x, self.y, np.ascontiguousarray(values))


def fit_table(values: np.ndarray) -> Table:
    """The table that takes ``values`` to N(0, 1).

    It passes through order statistics evenly spaced in z, and through more wherever they fit badly.
    """
    ordered, rows = np.sort(values), len(values)
    reach = -special.ndtri(1 / (rows + 1))
    levels = special.ndtr(np.linspace(-1, 1, int(min(0.9 * rows ** (1 / 3), 22)) + 1) * reach)
    ranks = np.clip(np.round(levels * (rows + 1)).astype(np.int64) - 1, 0, rows - 1)
    # An interval of one or two rows would have a wild slope.
    ranks = np.append(ranks[(ranks >= 4) & (ranks < rows - 4)], [0, rows - 1])
    for _ in range(_REFINEMENTS):
        ranks = np.sort(ranks)
        ranks = ranks[np.append(True, np.diff(ordered[ranks]) > 0)]
        if len(ranks) < 2:
            return Table(ordered[0] + np.array([-1.0, 1.0]), np.array([-1.0, 1.0]))
        x, z = _interpolate(ordered[ranks], special.ndtri((ranks + 1) / (rows + 1)))
        further = _further_ranks(ordered, ranks, x, z)
        if not len(further):
            break
        ranks = np.append(ranks, further)
    return Table(np.append(x[:, :-1], x[-1, -1]), np.append(z[:, :-1], z[-1, -1]), len(x) + 1)


def _interpolate(x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (intervals, cells + 1) between the knots, on which log dx/dz is linear in z.

    That logarithm is close to a parabola at hard edges, at spikes and in heavy tails alike.
    """
    dx, dz = x[1:] - x[:-1], z[1:] - z[:-1]
    trend = np.zeros(len(dx))
    if len(dx) > 1:
        between = np.diff(np.log(dx / dz)) / ((dz[1:] + dz[:-1]) / 2)
        left, right = np.append(between[0], between), np.append(between, between[-1])
        # Limited, so that a gap between two modes does not bend the intervals beside it.
        limit = 2 * np.minimum(abs(left), abs(right)) * (left * right > 0)
        trend = np.clip((left + right) / 2, -limit, limit)
    shares = np.zeros((len(dx), _CELLS + 1))
    shares[:, 1:] = np.exp(np.clip(trend * dz, -12, 12)[:, None] * _CELL_EDGES[1:]).cumsum(1)
    return x[:-1, None] + dx[:, None] * (shares / shares[:, -1:]), z[:-1, None] + dz[:, None] * _CELL_EDGES


def _further_ranks(ordered: np.ndarray, ranks: np.ndarray, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """In each interval that the table divides wrongly, the rank at which a knot would help most."""
    mass = special.ndtr(z)
    expected = (mass[:, 1:-1] - mass[:, :1]) / (mass[:, -1:] - mass[:, :1])
    inner = np.maximum(np.diff(ranks) - 1, 1)[:, None]
    below = np.clip(np.searchsorted(ordered, x[:, 1:-1]) - ranks[:-1, None] - 1, 0, inner)
    share = below / inner
    gain = inner * (special.rel_entr(share, expected) + special.rel_entr(1 - share, 1 - expected))
    best = np.arange(len(x)), gain.argmax(1)
    return (ranks[:-1] + below[best] + (share[best] < expected[best]))[gain[best] > _KNOT_GAIN]
