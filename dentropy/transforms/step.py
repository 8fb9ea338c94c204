"""What every step of a map shares: its shape, the rows it is fitted on, and how it is scored.

Steps take data by column, shape (d, n), and most are fitted on half the rows. A fit with p parameters
flatters its own m rows by p/2m nats each and wrongs the others by as much, so the mean over both halves
is unbiased, whatever the kind of step.
"""

import math
from typing import Protocol

import numpy as np

#: Up to this many rows, halving would add more noise than it removes bias.
_FEWEST_FITTED = 50
#: The share of a fit's expected loss on fresh rows that it must win back before it is kept.
_PRICE = 0.4
#: The doubt for each parameter that places a hard edge, where an error costs in proportion, not squared.
EDGE_DOUBT = 2.0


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
    """Mean negative log-likelihood under N(0, I), less a constant, plus the price of the parameters.

    A far row costs only the logarithm of its distance, as it does in the neighbour estimate.
    """
    d, rows = columns.shape
    norms, far = np.einsum("ij,ij->j", columns, columns), far_norm(d)
    beyond = np.log(norms[norms > far] / far).sum() * (d + 4) / rows
    loss = (np.minimum(norms, far).mean() + beyond) / 2 - np.mean(log_jacobian)
    return float(loss) + _PRICE * parameters / rows
