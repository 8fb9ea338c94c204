"""The mean and covariance of a sample that may hold outliers."""

import functools
from dataclasses import dataclass

import numpy as np

#: Rows farther from the median than this many 5%-to-95% ranges are scaled back to that distance.
OUTLIER_RANGES = 2.0


@dataclass(frozen=True)
class Scatter:
    """A mean and covariance that outliers cannot sway, each column in units of its 5%-to-95% range."""

    centre: np.ndarray
    unit: np.ndarray
    covariance: np.ndarray
    rows: int

    @classmethod
    def fit(cls, by_column: np.ndarray, median: np.ndarray, unit: np.ndarray) -> tuple["Scatter", np.ndarray]:
        """The scatter of a (d, n) sample, and the weight of each row in it.

        Weighting a row keeps every linear relation that it obeys, and lets no outlier fake one.
        """
        points = (by_column - median[:, None]) / unit[:, None]
        shrink = OUTLIER_RANGES / np.maximum(np.abs(points).max(axis=0), OUTLIER_RANGES)
        shrink /= np.linalg.norm(shrink)
        mean = points @ shrink**2
        scaled = (points - mean[:, None]) * shrink
        return cls(median + mean * unit, unit, scaled @ scaled.T, len(shrink)), shrink**2

    @functools.cached_property
    def precision(self) -> np.ndarray:
        """The inverse covariance, less its bias."""
        return np.linalg.inv(self.covariance) * (1 - len(self.unit) / self.rows)

    def slopes(self, by_column: np.ndarray, positions: list[int]) -> np.ndarray:
        """The slope of the normal log density along some columns, at each of (d, n) points."""
        points = (self.centre[:, None] - by_column) / self.unit[:, None]
        return self.precision[positions] @ points / self.unit[positions, None]
