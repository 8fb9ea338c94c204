"""What every step of a map shares: its shape, the rows it is fitted on, and how it is scored.

Steps take data by column, shape (d, n), and most are fitted on half the rows. A fit with p parameters
flatters its own m rows by p/2m nats each and wrongs the others by as much, so the mean over both halves
is unbiased, whatever the kind of step.
"""

import math
from typing import Protocol

import numpy as np

from dentropy.compiled import compiled_sums

#: Up to this many rows, halving would add more noise than it removes bias.
_FEWEST_FITTED = 50
#: The share of a fit's expected loss on fresh rows that it must win back before it is kept.
_PRICE = 0.4
#: The doubt for each parameter that places a hard edge, where an error costs in proportion, not squared.
EDGE_DOUBT = 2.0
#: Rows enough for quantiles that only set a rough scale.
ROUGH_ROWS = 2000


class Step(Protocol):
    """An invertible, row-wise map."""

    @property
    def name(self) -> str: ...

    @property
    def parameters(self) -> float: ...

    @property
    def doubt(self) -> float:
        """Nats of fine structure that the step may have left, times the number of rows.

        A curve fitted as finely as the rows allow misses about as much as its parameters cost.
        """

    def apply(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The mapped columns (d, n), and each row's log-Jacobian."""


def fitted_count(rows: int) -> int:
    return max(rows // 2, min(rows, _FEWEST_FITTED))


def first_half(columns: np.ndarray) -> np.ndarray:
    return columns[..., : fitted_count(columns.shape[-1])]


def middle_half(columns: np.ndarray) -> np.ndarray:
    """For a fit that follows another: these rows are, like the whole, half fitted and half fresh."""
    rows = columns.shape[-1]
    start = (rows - fitted_count(rows)) // 2
    return columns[..., start : start + fitted_count(rows)]


def far_norm(d: int) -> float:
    """A squared norm that about one normal row in a million exceeds."""
    return d + 7 * math.sqrt(d) + 17


def cost(columns: np.ndarray, log_jacobian: np.ndarray | float, parameters: float) -> float:
    """Mean negative log-likelihood under N(0, I), less a constant, plus the price of the parameters."""
    d, rows = columns.shape
    loss = _total_norm(np.ascontiguousarray(columns), far_norm(d)) / (2 * rows)
    return loss + cost_of_steps(log_jacobian, parameters, rows)


def cost_of_steps(log_jacobian: np.ndarray | float, parameters: float, rows: int) -> float:
    """The part of :func:`cost` that does not depend on where the rows end up."""
    mean = log_jacobian if isinstance(log_jacobian, float) else float(log_jacobian.sum()) / rows
    return _PRICE * parameters / rows - mean


@compiled_sums
def _total_norm(columns: np.ndarray, far: float) -> float:
    """The sum of squared norms. A far row adds only its logarithm, as in the neighbour estimate."""
    d, rows = columns.shape
    norms, total = np.zeros(rows), 0.0
    for j in range(d):
        for i in range(rows):
            norms[i] += columns[j, i] ** 2
    for norm in norms:
        total += far + (d + 4) * math.log(norm / far) if norm > far else norm
    return total
