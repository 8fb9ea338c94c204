"""Undo rounding by drawing each value from the cell that it stands for.

A flat draw would add variance and entropy. Each draw is therefore tilted by the slope that a normal
density has at the row, which takes both away again to first order.
"""

from dataclasses import dataclass

import numpy as np

from dentropy.checks.levels import Levels
from dentropy.checks.rounding import Rounding
from dentropy.randomness import uniforms

#: The largest log ratio of the density between a cell's two ends. Outliers would exceed any.
STEEPEST_TILT = 4.0
BATCH_VALUES = 2**16
#: An outermost cell is narrowed only if it is this many standard errors short of rows.
EDGE_ERRORS = 2.0
FEWEST_EDGE_ROWS = 8


@dataclass(frozen=True)
class Cells:
    """The cells of one column, and the limits that no drawn value may pass."""

    rounding: Rounding
    low: float
    high: float
    #: A width that is typical of the column, for reports.
    width: float
    #: Whether the rounding is coarse enough to tell the user.
    reported: bool


def find_edges(levels: Levels, rounding: Rounding) -> tuple[float, float]:
    """Where a density that ends abruptly does so, as that of waiting times does at 0.

    The outermost cell then holds fewer rows than the trend of the next ones implies, in proportion
    to the part of it that the density covers.
    """
    edges = []
    for side, outer in ((-1, slice(0, 3)), (1, slice(None, -4, -1))):
        values, counts = levels.values[outer], levels.counts[outer]
        edge = side * np.inf
        if counts[0] >= FEWEST_EDGE_ROWS and abs(values[1] - values[0]) < 1.5 * rounding.widths(values)[0]:
            full = counts[1] ** 2 / counts[2] if counts[1] > counts[2] + np.sqrt(2 * counts[2]) else counts[1]
            if counts[0] < full - EDGE_ERRORS * np.sqrt(full + counts[0]):
                edge = values[0] + side * rounding.widths(values)[0] * (counts[0] / full - 0.5)
        edges.append(float(edge))
    return edges[0], edges[1]


@dataclass(frozen=True)
class Spreader:
    """Draws for the rounded columns. Mean and covariance are in ``unit``s from ``centre``."""

    cells: dict[int, Cells]
    centre: np.ndarray
    unit: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray
    #: The variance that rounding added to each column.
    noise: np.ndarray
    seed: int

    def spread(self, rows: np.ndarray, numbers: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """Rows with rounded values redrawn, less ``origin``."""
        out = rows - origin
        size = max(BATCH_VALUES // rows.shape[1], 256)
        for start in range(0, len(rows), size):
            batch = slice(start, start + size)
            self._add_offsets(rows[batch], numbers[batch], out[batch])
        return out

    def _add_offsets(self, rows: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
        positions = list(self.cells)
        slopes = self.precision[positions] @ ((self.centre - rows) / self.unit).T
        keys = np.add.outer(positions, numbers * rows.shape[1])
        draws = uniforms(keys.ravel(), self.seed, "spread").reshape(keys.shape)
        for (j, cells), slope, draw in zip(self.cells.items(), slopes, draws, strict=True):
            values = rows[:, j]
            half = cells.rounding.widths(values) / 2
            # A limit narrows the cell that it lies in, and leaves any beyond it alone.
            low = np.where(np.abs(cells.low - values) < half, cells.low - values, -half)
            high = np.where(np.abs(cells.high - values) < half, cells.high - values, half)
            tilt = np.clip(slope * ((high - low) / self.unit[j]), -STEEPEST_TILT, STEEPEST_TILT)
            tilt[np.abs(tilt) < 1e-9] = 1e-9
            out[:, j] += low + (high - low) * (np.log1p(draw * np.expm1(tilt)) / tilt)

    def correction(self, positions: list[int]) -> float:
        """Nats that take away the second-order rest: draws ignore how a cell's columns covary."""
        original = self.covariance - np.diag(self.noise)
        drawn = original + self.precision * np.outer(self.noise, self.noise)
        chosen = np.ix_(positions, positions)
        return float(np.linalg.slogdet(original[chosen])[1] - np.linalg.slogdet(drawn[chosen])[1]) / 2
