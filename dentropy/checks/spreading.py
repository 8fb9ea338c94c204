"""Undo rounding by drawing each value from the cell that it stands for.

A flat draw would add variance and entropy. Each draw is therefore tilted by the slope that the
density has at the row, which takes both away again to first order.
"""

from dataclasses import dataclass

import numpy as np

from dentropy.checks.cells import Cells
from dentropy.checks.scatter import Scatter
from dentropy.randomness import uniforms
from dentropy.threads import Threads

#: The largest log ratio of the density between a cell's two ends. Outliers would exceed any.
STEEPEST_TILT = 4.0
BATCH_VALUES = 2**16


@dataclass(frozen=True)
class Spreader:
    """Draws for the rounded columns."""

    cells: dict[int, Cells]
    scatter: Scatter
    #: The variance that rounding added to each column, in the scatter's units.
    noise: np.ndarray
    seed: int

    def spread(
        self, rows: np.ndarray, numbers: np.ndarray, origin: np.ndarray, threads: Threads
    ) -> np.ndarray:
        """Rows with rounded values redrawn, less ``origin``."""
        out = rows - origin
        size = max(BATCH_VALUES // rows.shape[1], 256)
        batches = [slice(start, start + size) for start in range(0, len(rows), size)]
        threads.map(lambda batch: self._add_offsets(rows[batch], numbers[batch], out[batch]), batches)
        return out

    def _add_offsets(self, rows: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
        positions, by_column = list(self.cells), np.ascontiguousarray(rows.T)
        slopes = self.scatter.slopes(by_column, positions)
        keys = np.add.outer(positions, numbers * rows.shape[1])
        draws = uniforms(keys.ravel(), self.seed, "spread").reshape(keys.shape)
        for (j, cells), slope, draw in zip(self.cells.items(), slopes, draws, strict=True):
            below, above = cells.reach(by_column[j])
            tilt = (slope + cells.extra_slope(by_column[j])) * (above - below)
            tilt = np.copysign(np.clip(np.abs(tilt), 1e-9, STEEPEST_TILT), tilt)
            out[:, j] += below + (above - below) * (np.log1p(draw * np.expm1(tilt)) / tilt)

    def correction(self, positions: list[int]) -> float:
        """Nats that take away the second-order rest: draws ignore how a cell's columns covary."""
        original = self.scatter.covariance - np.diag(self.noise)
        drawn = original + self.scatter.precision * np.outer(self.noise, self.noise)
        chosen = np.ix_(positions, positions)
        return float(np.linalg.slogdet(original[chosen])[1] - np.linalg.slogdet(drawn[chosen])[1]) / 2

    def doubt(self, positions: list[int]) -> float:
        """Nats that the cells may hide. The correction is exact only for a normal law."""
        hidden = sum(self.cells[j].doubt for j in positions if j in self.cells)
        return hidden + abs(self.correction(positions)) / 2
