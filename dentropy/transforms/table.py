"""Increasing functions of one variable as fine piecewise-linear tables."""

import math

import numpy as np

from dentropy.compiled import compiled
from dentropy.sorting import locate

#: Past its ends a table grows as log(1 + RATE·t) / RATE, which gives about a Cauchy tail.
_TAIL_RATE = 3.0


@compiled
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
        distinct = np.concatenate([[True], x[1:] > x[:-1]])
        self.x, self.y, self.parameters = x[distinct], y[distinct], parameters
        assert len(self.x) > 1, "the kernel needs a cell, and checks no bounds"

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
