"""Ten laws that played no part in choosing the estimator's steps or constants. Keep it so."""

import math

import numpy as np
from scipy import special

from benchmarks.laws import (
    Law,
    Sample,
    autoregressive_root,
    log_normal_density,
    log_student_density,
    mixture,
    normal,
    rotation,
    student,
)


def gated(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Each column follows a product of functions of the two before it."""
    x, log_density = normal(rng, n, d)
    for j in range(2, d):
        x[:, j] = 0.7 * x[:, j] + 1.2 * np.tanh(x[:, j - 2]) * np.sin(x[:, j - 1])
    return x, log_density - (d - 2) * math.log(0.7)


def maximum(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Every third column is the larger of the two before it, plus Laplace noise."""
    noise = rng.laplace(size=(n, d // 3))
    x = rng.standard_normal((n, d))
    log_density = log_normal_density(x[:, np.arange(d) % 3 < 2]) - (abs(noise) + math.log(0.8)).sum(1)
    x[:, 2::3] = np.maximum(x[:, : d - 2 : 3], x[:, 1 : d - 1 : 3]) + 0.4 * noise
    return x, log_density


def wedges(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Uniform values, sorted within each block of three."""
    x, log_density = rng.random((n, d)), 0.0
    for start in range(0, d, 3):
        x[:, start : start + 3].sort(axis=1)
        log_density += math.lgamma(min(3, d - start) + 1)
    return x, np.full(n, log_density)


def slanted_box(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Uniform and triangular sources, mixed by a matrix that is not orthogonal."""
    sources = rng.random((n, d))
    sources[:, 1::2] **= 0.5
    matrix = rotation(d, 21) @ autoregressive_root(d, 0.5).T
    return sources @ matrix, np.log(2 * sources[:, 1::2]).sum(1) - np.linalg.slogdet(matrix)[1]


def heavy_clusters(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Three overlapping clusters with Student tails."""
    centres = 3 * np.random.default_rng([22, d]).standard_normal((3, d)) / math.sqrt(d)
    matrices = [np.geomspace(0.5, 1.3, d)[:, None] * rotation(d, 23 + k) for k in range(3)]
    return mixture(rng, student(rng, n, d, 6)[0], lambda x: log_student_density(x, 6), centres, matrices)


def skewed(rng: np.random.Generator, n: int, d: int) -> Sample:
    """A normal law thinned by two soft oblique cuts."""
    z, log_density = normal(rng, n, d)
    flip = rng.standard_normal((n, 2)) > 5 * z[:, :2]
    z[:, :2] *= np.where(flip, -1, 1)
    return z @ rotation(d, 27), log_density + (math.log(2) + special.log_ndtr(5 * z[:, :2])).sum(1)


def thresholds(rng: np.random.Generator, n: int, d: int) -> Sample:
    """An autoregression whose slope and noise switch with the sign of the column two back."""
    x, log_density = normal(rng, n, d)
    for j in range(2, d):
        high = x[:, j - 2] > 0
        noise = np.where(high, 0.6, 1.0)
        x[:, j] = np.where(high, 0.7, -0.4) * x[:, j - 1] + noise * x[:, j]
        log_density -= np.log(noise)
    return x, log_density


def volatility(rng: np.random.Generator, n: int, d: int) -> Sample:
    """GARCH(1, 1) along the columns."""
    x, log_density = normal(rng, n, d)
    variance = np.ones(n)
    for j in range(1, d):
        variance = 0.1 + 0.35 * x[:, j - 1] ** 2 + 0.55 * variance
        x[:, j] *= np.sqrt(variance)
        log_density -= np.log(variance) / 2
    return x, log_density


def vortex(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Pairs of a correlated normal row, each turned by an angle that grows with the row's length."""
    z, log_density = normal(rng, n, d)
    root = autoregressive_root(d, 0.6)
    x = z @ root.T
    turn = np.exp(2j * np.linalg.norm(x, axis=1, keepdims=True) / math.sqrt(d))
    pairs = (x[:, : d - 1 : 2] + 1j * x[:, 1::2]) * turn
    x[:, : d - 1 : 2], x[:, 1::2] = pairs.real, pairs.imag
    return x, log_density - np.log(root.diagonal()).sum()


def couplings(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Two affine coupling layers with random weights, as in a small normalizing flow."""
    x, log_density = normal(rng, n, d)
    weights = np.random.default_rng([28, d])
    for given, moved in ((x[:, ::2], x[:, 1::2]), (x[:, 1::2], x[:, ::2])):
        hidden = np.tanh(given @ weights.standard_normal((given.shape[1], 4)) * 1.5 / given.shape[1] ** 0.5)
        log_scale = hidden @ weights.standard_normal((4, moved.shape[1])) * 0.15
        moved *= np.exp(log_scale)
        moved += hidden @ weights.standard_normal((4, moved.shape[1])) * 0.5
        log_density -= log_scale.sum(1)
    return x, log_density


LAWS: list[Law] = [
    *(gated, maximum, wedges, slanted_box, heavy_clusters),
    *(skewed, thresholds, volatility, vortex, couplings),
]
