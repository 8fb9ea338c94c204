"""Affine steps: scaling and whitening."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dentropy.transforms.step import ROUGH_ROWS, far_norm, first_half

#: Variances below this share of the largest are rounding error.
_LEAST_VARIANCE = 1e-15


@dataclass(frozen=True)
class Linear:
    """``matrix @ ((x - centre) / scale)``. The scale stands apart so that no square of it can overflow."""

    name: str
    centre: np.ndarray
    scale: np.ndarray
    matrix: np.ndarray | None = None
    log_determinant: float = 0.0
    parameters: float = 0.0
    doubt: float = 0.0

    def apply(self, columns: np.ndarray) -> tuple[np.ndarray, float]:
        scaled = columns - self.centre[:, None]
        scaled /= self.scale[:, None]
        mapped = scaled if self.matrix is None else self.matrix @ scaled
        return mapped, self.log_determinant - float(np.log(self.scale).sum())

    def then(self, name: str, matrix: np.ndarray, shift: np.ndarray | None = None) -> "Linear":
        """This step, then subtracting ``shift``, then ``matrix``, as one step."""
        d = len(matrix)
        first = np.eye(d) if self.matrix is None else self.matrix
        centre = self.centre if shift is None else self.centre + self.scale * np.linalg.solve(first, shift)
        log_determinant = self.log_determinant + float(np.linalg.slogdet(matrix)[1])
        return Linear(name, centre, self.scale, matrix @ first, log_determinant, d * (d + 3) / 2)


def robust_scaling(columns: np.ndarray) -> Linear:
    """Centre and scale by quantiles, in such a way that normal columns become about standard."""
    ordered = np.sort(columns, axis=1)
    low, centre, high = ordered[:, (np.array([0.05, 0.5, 0.95]) * columns.shape[1]).astype(np.int64)].T
    width = np.where(high > low, high - low, ordered[:, -1] - ordered[:, 0])
    return Linear("standardize", centre, np.where(width > 0, width, 1.0) / (2 * special.ndtri(0.95)))


def _near_rows(columns: np.ndarray) -> tuple[Linear, np.ndarray]:
    """A robust scaling, and the scaled rows without the few that would swamp a covariance."""
    scaling = robust_scaling(columns[:, :ROUGH_ROWS])
    scaled = scaling.apply(columns)[0]
    # Judged by column, since correlated columns can all be large at once.
    near = np.maximum(scaled.max(0), -scaled.min(0)) < 2 * far_norm(1) ** 0.5
    some_far = len(near) / 2 < np.count_nonzero(near) < len(near)
    return scaling, scaled.compress(near, axis=1) if some_far else scaled


def standardize(columns: np.ndarray) -> Linear:
    """Zero mean and unit variance in each column."""
    scaling, scaled = _near_rows(first_half(columns))
    spread = scaled.std(1)
    centre = scaling.centre + scaling.scale * scaled.mean(1)
    return Linear(
        "standardize", centre, scaling.scale * np.where(spread > 0, spread, 1), None, 0, 2 * len(centre)
    )


def decorrelate(columns: np.ndarray) -> Linear:
    """Zero mean and unit covariance on these very rows, with the axes turned as little as possible."""
    scaling, scaled = _near_rows(columns)
    mean = scaled.mean(1)
    scaled -= mean[:, None]
    variances, axes = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
    variances = np.maximum(variances, _LEAST_VARIANCE * (variances[-1] or 1.0))
    return scaling.then("whiten", (axes / np.sqrt(variances)) @ axes.T, mean)


def whiten(columns: np.ndarray, rng: np.random.Generator) -> Linear:
    """Whiten so that normal rows become independent draws from N(0, I), however few they are.

    Rows whitened by their own moments are too regular: the entropy would be 21 nats too low at 2,000 x
    400. Fitting on half the rows cures that only to first order. So all rows are used, and are then given
    the random mean and covariance that a true sample would have, by Bartlett's decomposition.
    """
    d, rows = columns.shape
    freedom = rows - 1 - np.arange(d)
    noise = np.tril(rng.standard_normal((d, d)), -1)
    shift = rng.standard_normal((d,))
    # The noise is given exactly its expected size, so that it adds nothing to the estimate's variance.
    diagonal = 2 * np.exp(special.digamma(freedom / 2))
    size = np.sqrt((d * rows - diagonal.sum()) / ((noise**2).sum() + shift @ shift))
    factor = (size * noise + np.diag(np.sqrt(diagonal))) / np.sqrt(rows)
    step = decorrelate(columns).then("whiten", factor, np.linalg.solve(factor, size * shift) / np.sqrt(rows))
    return replace(step, parameters=step.parameters * rows / max(rows - d - 2, 1))
