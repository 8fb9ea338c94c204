"""Hard laws on which, with those of ``benchmarks.laws``, the estimator's steps and constants were chosen."""

import math

import numpy as np
from scipy import special, stats

from benchmarks.laws import (
    LOG_2PI,
    Law,
    Sample,
    autoregressive_root,
    banana,
    log_normal_density,
    mixture,
    normal,
    rotation,
    student,
    wave,
)


def octahedron(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Uniform on the L1 ball."""
    x = rng.dirichlet(np.ones(d + 1), n)[:, :d] * rng.choice([-1, 1], (n, d))
    return x, np.full(n, math.lgamma(d + 1) - d * math.log(2))


def simplex(rng: np.random.Generator, n: int, d: int) -> Sample:
    return rng.dirichlet(np.ones(d + 1), n)[:, :d].copy(), np.full(n, math.lgamma(d + 1))


def turned_cube(rng: np.random.Generator, n: int, d: int) -> Sample:
    return rng.random((n, d)) @ rotation(d, 4), np.zeros(n)


def bent_tube(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Each column is uniform about a curve in the one before."""
    x = rng.random((n, d))
    for j in range(1, d):
        x[:, j] += 0.5 * np.cos(3 * x[:, j - 1])
    return x, np.zeros(n)


def products(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = normal(rng, n, d)
    x[:, 2::3] = x[:, : d - 2 : 3] * x[:, 1 : d - 1 : 3] + 0.5 * x[:, 2::3]
    return x, log_density + d // 3 * math.log(2)


def parity(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Any two columns are independent, but the signs of each three multiply to +1."""
    x, log_density = normal(rng, n, d)
    x[:, 2::3] = np.copysign(x[:, 2::3], x[:, : d - 2 : 3] * x[:, 1 : d - 1 : 3])
    return x, log_density + d // 3 * math.log(2)


def _in_pairs(rng: np.random.Generator, pairs: np.ndarray, log_density: np.ndarray, d: int) -> Sample:
    """Rows made of independent pairs, given as complex numbers, and a normal column if d is odd."""
    rest, log_rest = normal(rng, len(pairs), d % 2)
    return np.hstack([pairs.view(np.float64), rest]), log_density.sum(1) + log_rest


def rings(rng: np.random.Generator, n: int, d: int) -> Sample:
    z = rng.standard_normal((n, d // 2))
    pairs = np.exp(0.2 * z + 2j * math.pi * rng.random(z.shape))
    return _in_pairs(rng, pairs, -z * z / 2 - 0.4 * z - 1.5 * LOG_2PI - math.log(0.2), d)


def crosses(rng: np.random.Generator, n: int, d: int) -> Sample:
    a, b = rng.standard_normal((2, n, d // 2))
    b = 0.9 * a * rng.choice([-1, 1], a.shape) + 0.4 * b
    either = np.logaddexp(-((b - 0.9 * a) ** 2) / 0.32, -((b + 0.9 * a) ** 2) / 0.32)
    return _in_pairs(rng, a + 1j * b, either - a * a / 2 - LOG_2PI - math.log(0.8), d)


def swirls(rng: np.random.Generator, n: int, d: int) -> Sample:
    a, b = rng.standard_normal((2, n, d // 2))
    pairs = a + 0.35j * b
    return _in_pairs(
        rng, pairs * np.exp(1.5j * abs(pairs)), -(a * a + b * b) / 2 - LOG_2PI - math.log(0.35), d
    )


def helix(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Flat pairs, all turned by an angle that is the first column."""
    x, log_density = normal(rng, n, d)
    pairs = (x[:, 1 : d - 1 : 2] + 0.4j * x[:, 2::2]) * np.exp(1j * x[:, :1])
    x[:, 1 : d - 1 : 2], x[:, 2::2] = pairs.real, pairs.imag
    return x, log_density - pairs.shape[1] * math.log(0.4)


def arch(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = normal(rng, n, d)
    for j in range(1, d):
        spread = np.sqrt(0.3 + 0.7 * x[:, j - 1] ** 2)
        x[:, j] *= spread
        log_density -= np.log(spread)
    return x, log_density


def two_regimes(rng: np.random.Generator, n: int, d: int) -> Sample:
    matrices = [autoregressive_root(d, correlation).T for correlation in (0.8, -0.5)]
    return mixture(rng, rng.standard_normal((n, d)), log_normal_density, np.zeros((2, d)), matrices)


def two_boxes(rng: np.random.Generator, n: int, d: int) -> Sample:
    def log_density(x: np.ndarray) -> np.ndarray:
        return np.where((abs(x - 0.5) <= 0.5 + 1e-12).all(1), 0, -np.inf)

    centres = np.outer([0, 0.6], np.ones(d))
    return mixture(rng, rng.random((n, d)), log_density, centres, [np.eye(d), 0.7 * np.eye(d)])


def many_clusters(rng: np.random.Generator, n: int, d: int) -> Sample:
    centres = 2 * np.random.default_rng([5, d]).standard_normal((16, d))
    return mixture(rng, rng.standard_normal((n, d)), log_normal_density, centres, [np.eye(d)] * 16)


def cauchy(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = student(rng, n, d, 1)
    root = autoregressive_root(d, 0.5)
    return x @ root.T, log_density - np.log(root.diagonal()).sum()


def student_copula(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = student(rng, n, d, 2)
    return stats.t.cdf(x, 2), log_density - stats.t.logpdf(x, 2).sum(1)


def turned_banana(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = banana(rng, n, d)
    return x @ rotation(d, 6), log_density


def shuffled_wave(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = wave(rng, n, d)
    return x[:, np.random.default_rng(d).permutation(d)], log_density


def ridges(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Each column bends with a random direction among all those before it."""
    x, log_density = normal(rng, n, d)
    directions = np.random.default_rng([7, d]).standard_normal((d, d))
    for j in range(1, d):
        along = x[:, :j] @ directions[j, :j] / np.linalg.norm(directions[j, :j])
        x[:, j] = 0.7 * x[:, j] + np.logaddexp(0, 3 * along) / 3 - 0.5
    return x, log_density - (d - 1) * math.log(0.7)


def shared_rate(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Exponential columns with a common, gamma-distributed rate."""
    x = rng.exponential(size=(n, d)) / rng.gamma(3, size=(n, 1))
    return x, special.gammaln(3 + d) - special.gammaln(3) - (3 + d) * np.log1p(x.sum(1))


def steps(rng: np.random.Generator, n: int, d: int) -> Sample:
    """Each column's centre jumps as the one before crosses a level."""
    x, log_density = normal(rng, n, d)
    for j in range(1, d):
        x[:, j] = 0.6 * x[:, j] + np.sign(x[:, j - 1] - 0.3)
    return x, log_density - (d - 1) * math.log(0.6)


def switch(rng: np.random.Generator, n: int, d: int) -> Sample:
    """An autoregression whose slope has the sign of the first column."""
    x, log_density = normal(rng, n, d)
    for j in range(2, d):
        x[:, j] = 0.6 * x[:, j] + 0.8 * np.sign(x[:, 0]) * x[:, j - 1]
    return x, log_density - (d - 2) * math.log(0.6)


def checkerboards(rng: np.random.Generator, n: int, d: int) -> Sample:
    x = rng.random((n, d))
    squares = 2 * rng.integers(2, size=(n, d // 2)) + np.floor(4 * x[:, : d - 1 : 2]) % 2
    x[:, 1::2] = (squares + x[:, 1::2]) / 4
    return x, np.full(n, d // 2 * math.log(2))


LAWS: list[Law] = [
    *(octahedron, simplex, turned_cube, bent_tube, products, parity, rings, crosses, swirls, helix, arch),
    *(two_regimes, two_boxes, many_clusters, cauchy, student_copula, turned_banana, shuffled_wave),
    *(ridges, shared_rate, steps, switch, checkerboards),
]
