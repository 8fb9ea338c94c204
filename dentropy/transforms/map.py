"""An invertible map as a chain of steps, each with its log-Jacobian."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Mapped(NamedTuple):
    points: np.ndarray
    log_jacobian: np.ndarray
    part: np.ndarray | None


@dataclass(frozen=True)
class Map:
    centre: np.ndarray
    scale: np.ndarray
    matrix: np.ndarray | None
    normal_reference: bool
    steps: list[str]
    parts: int = 1
    misfit: float = 0.0
    correction: float = 0.0
    overfit: float = 0.0

    def apply(self, rows: np.ndarray, draws: np.ndarray | None = None) -> Mapped:
        points, log_jacobian = (rows - self.centre) / self.scale, -np.log(self.scale).sum()
        if self.matrix is not None:
            points, log_jacobian = points @ self.matrix, log_jacobian + np.linalg.slogdet(self.matrix)[1]
        return Mapped(points, np.full(len(rows), log_jacobian), None)


def scaling_map(centre: np.ndarray, scale: np.ndarray, bounds: np.ndarray | None = None) -> Map:
    return Map(centre, scale, None, False, [])


def sample_rows(d: int) -> int:
    return min(20_000, 2_000_000 // d)


def fit_map(
    sample: np.ndarray,
    *,
    total_rows: int,
    bounds: np.ndarray | None = None,
    smallest_part: float = 0.0,
    seed: int,
) -> Map:
    centre, scale = sample.mean(0), np.ptp(sample, axis=0)
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(((sample - centre) / scale).T)))
    return Map(centre, scale, vectors / np.sqrt(values), True, ["whiten"])
