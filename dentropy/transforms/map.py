"""An invertible map of rows: a chain of steps, perhaps a split into parts, and a chain for each part."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dentropy.transforms.linear import Linear
from dentropy.transforms.mixture import Mixture
from dentropy.transforms.step import Step

#: Values mapped at a time, so that the steps' temporaries stay in the cache.
_BLOCK_VALUES = 50_000
_FEWEST_BLOCK_ROWS = 4096


class Mapped(NamedTuple):
    points: np.ndarray
    #: With parts, less the log of the chance that the row had of going to its part.
    log_jacobian: np.ndarray
    part: np.ndarray | None


@dataclass(frozen=True)
class Map:
    trunk: Sequence[Step]
    #: Whether the mapped rows of each part are meant to be N(0, I).
    normal_reference: bool
    mixture: Mixture | None = None
    branches: Sequence[Sequence[Step]] = ()
    #: The log of each part's share of the rows, which the map's own density needs.
    log_shares: np.ndarray = field(default_factory=lambda: np.zeros(1))
    #: Rows in the sample that it was fitted to.
    fitted_rows: int = 0
    #: Nats by which the moments of the mapped sample are known to be off N(0, I).
    misfit: float = 0.0
    #: Nats of structure, too fine for moments to show, that the steps may have left.
    doubt: float = 0.0
    #: Nats that the noise of the fit costs a row that was not in the sample.
    overfit: float = 0.0
    #: The same, averaged over all rows; in the sample that cost cancels.
    fit_noise: float = 0.0

    @property
    def parts(self) -> int:
        return max(len(self.branches), 1)

    @property
    def steps(self) -> list[str]:
        """The names of the steps, for people to read."""
        names = [step.name for step in self.trunk]
        if self.branches:
            within = dict.fromkeys(step.name for branch in self.branches for step in branch)
            names += [f"split into {self.parts}", *within]
        return names

    def apply(self, rows: np.ndarray, draws: np.ndarray | None = None) -> Mapped:
        """Map rows (m, d). With parts, ``draws`` holds one uniform number for each row."""
        points, log_jacobian = np.empty(rows.shape), np.empty(len(rows))
        part = None if self.mixture is None else np.empty(len(rows), np.int64)
        size = max(_BLOCK_VALUES // rows.shape[1], _FEWEST_BLOCK_ROWS) * self.parts
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            columns, log_jacobian[block] = run_steps(self.trunk, np.ascontiguousarray(rows[block].T))
            if self.mixture is not None:
                assert part is not None and draws is not None
                part[block], log_chance = self.mixture.deal(columns, draws[block])
                columns, within = self._run_branches(columns, part[block])
                log_jacobian[block] += within - log_chance
            points[block] = columns.T
        return Mapped(points, log_jacobian, part)

    def _run_branches(self, columns: np.ndarray, part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mapped, log_jacobian = np.empty(columns.shape), np.empty(len(part))
        for number, branch in enumerate(self.branches):
            inside = np.flatnonzero(part == number)
            mapped[:, inside], log_jacobian[inside] = run_steps(branch, columns.take(inside, axis=1))
        return mapped, log_jacobian


def run_steps(steps: Sequence[Step], columns: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
    total: np.ndarray | float = 0.0
    for step in steps:
        columns, log_jacobian = step.apply(columns)
        total = total + log_jacobian
    return columns, total


def scaling_map(centre: np.ndarray, scale: np.ndarray) -> Map:
    """The map that only shifts and scales each column."""
    return Map([Linear("standardize", centre, scale)], normal_reference=False)
