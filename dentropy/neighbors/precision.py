"""When float32, which searches twice as fast as float64, is precise enough.

The entropy is about ``d * mean(log r)``. Rounding moves each distance r at random, so the errors of
the rows add in quadrature, and they are held to a budget for that sum.
"""

import math
from typing import NamedTuple

import numpy as np

_TOLERANCE = 1e-7  # nats: the standard deviation that rounding the coordinates may add to an entropy
_ROUNDING = 3.5e-8  # of the difference of two float32 numbers, as a share of their size
_REACH = 1e15  # coordinates are clipped here, so that no sum of squares overflows
_FAR, _NEAR = 1e27, 1e-30  # squared distances beyond these may have been clipped, or have underflowed
_SAMPLE_ROWS = 127


class Frame(NamedTuple):
    """The coordinates of a search: ``(x - centre) * scale``, clipped to ``±reach``, as ``dtype``."""

    dtype: np.dtype
    centre: np.ndarray
    scale: float
    reach: float

    @classmethod
    def double(cls, d: int) -> "Frame":
        """The points as they are."""
        return cls(np.dtype(np.float64), np.zeros(d), 1.0, math.inf)

    @classmethod
    def fastest(cls, points: np.ndarray) -> "Frame":
        """Float32, unless most rows would need float64 anyway."""
        n, d = points.shape
        # In few columns neighbours are too close. In many, the sums' error takes many rows to average out.
        if d <= 2 or 100 * n <= d * d:
            return cls.double(d)
        return cls.single(points)

    @classmethod
    def single(cls, points: np.ndarray) -> "Frame":
        """Float32, with the bulk of the points near 1 whatever the outliers do."""
        sample = points[:: -(-len(points) // _SAMPLE_ROWS)]
        centre = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
        offsets = np.sort(np.abs(sample - centre).max(axis=1))
        size = offsets[len(sample) // 2] or offsets[-1]
        return cls(np.dtype(np.float32), centre, 2.0 ** -math.frexp(size)[1], _REACH)

    def place(self, rows: np.ndarray) -> np.ndarray:
        """The rows' coordinates, not yet rounded to ``dtype``."""
        return np.clip((rows - self.centre) * self.scale, -self.reach, self.reach)

    def widen(self, limits: np.ndarray, norms: np.ndarray) -> np.ndarray:
        """Squared radii in this frame that lose no neighbour to rounding, here or in their own making."""
        precision = np.finfo(self.dtype)
        radii = np.sqrt(limits) * (1.01 * self.scale) + 2 * precision.eps * np.sqrt(norms)
        return np.minimum(radii, math.sqrt(precision.max) / 2) ** 2 + precision.tiny

    def box_around(self, rows: np.ndarray, squared_radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners of a box in this frame that holds the rows' balls, whose radii were found in it."""
        placed = self.place(rows)
        norms = np.einsum("ij,ij->i", placed, placed)
        clipped = (norms > _FAR) | (squared_radii * self.scale**2 > _FAR)
        radii = np.where(clipped, np.inf, np.sqrt(self.widen(squared_radii, norms)))[:, None]
        return (placed - radii).min(axis=0), (placed + radii).max(axis=0)


def doubtful_rows(squared: np.ndarray, norms: np.ndarray, scale: float, n: int, d: int) -> np.ndarray:
    """The fewest rows to redo in float64, given their float32 distances among n points. Ties always are."""
    share = (_TOLERANCE / d) ** 2 * n
    budget = share * len(squared)
    nearest, far = squared[:, 0] * scale**2, _FAR / scale**2
    variances = (norms * (_ROUNDING**2 / d) + np.float64(_NEAR)) / (nearest + _NEAR**2)
    if squared[:, -1].max(initial=0) > far or norms.max(initial=0) > _FAR:
        variances[((squared > far) & (squared < np.inf)).any(axis=1) | (norms > _FAR)] = np.inf
    if variances.sum() <= budget:
        return np.empty(0, np.int64)
    order = np.argsort(variances)
    return order[np.cumsum(variances[order]) > budget]
