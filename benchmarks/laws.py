"""Fifteen laws with a known density. ``law(rng, n, d)`` gives n rows and the log-density at each."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special, stats

Sample = tuple[np.ndarray, np.ndarray]
Law = Callable[[np.random.Generator, int, int], Sample]

LOG_2PI = math.log(2 * math.pi)
STUDENT_FREEDOM = 5
MONTE_CARLO_BATCHES, MONTE_CARLO_ROWS = 40, 50_000


def rotation(d: int, seed: int) -> np.ndarray:
    return stats.special_ortho_group.rvs(d, random_state=seed)


def autoregressive_root(d: int, correlation: float) -> np.ndarray:
    return np.linalg.cholesky(correlation ** abs(np.arange(d) - np.arange(d)[:, None]))


def log_normal_density(z: np.ndarray) -> np.ndarray:
    return -((z * z).sum(1) + z.shape[1] * LOG_2PI) / 2


def log_student_density(x: np.ndarray, freedom: float) -> np.ndarray:
    d = x.shape[1]
    power = (freedom + d) / 2
    return -_log_student_integral(d, freedom, power) - power * np.log1p((x * x).sum(1) / freedom)


def _log_student_integral(d: int, freedom: float, power: float) -> float:
    """Of (1 + |x|²/freedom)^-power over all space."""
    return d / 2 * math.log(freedom * math.pi) + math.lgamma(power - d / 2) - math.lgamma(power)


def normal(rng: np.random.Generator, n: int, d: int) -> Sample:
    z = rng.standard_normal((n, d))
    return z, log_normal_density(z)


def correlated(rng: np.random.Generator, n: int, d: int) -> Sample:
    z, log_density = normal(rng, n, d)
    root = autoregressive_root(d, 0.9)
    return z @ root.T, log_density - np.log(root.diagonal()).sum()


def cube(rng: np.random.Generator, n: int, d: int) -> Sample:
    return rng.random((n, d)), np.zeros(n)


def _beta_on_cube(rng: np.random.Generator, n: int, d: int, shape: float) -> Sample:
    x = rng.beta(shape, shape, (n, d))
    uniform = rng.random(n) < 0.2
    x[uniform] = rng.random((uniform.sum(), d))
    log_beta = (shape - 1) * np.log(x * (1 - x)).sum(1) - d * special.betaln(shape, shape)
    return x, np.logaddexp(math.log(0.8) + log_beta, math.log(0.2))


def beta15(rng: np.random.Generator, n: int, d: int) -> Sample:
    return _beta_on_cube(rng, n, d, 1.5)


def beta4(rng: np.random.Generator, n: int, d: int) -> Sample:
    return _beta_on_cube(rng, n, d, 4.0)


def student(rng: np.random.Generator, n: int, d: int, freedom: float = STUDENT_FREEDOM) -> Sample:
    x = rng.standard_normal((n, d)) * np.sqrt(freedom / rng.chisquare(freedom, (n, 1)))
    return x, log_student_density(x, freedom)


def mixture(
    rng: np.random.Generator,
    rows: np.ndarray,
    log_density: Callable[[np.ndarray], np.ndarray],
    centres: np.ndarray,
    matrices: list[np.ndarray],
) -> Sample:
    """Equal shares of ``rows @ matrix + centre``, for rows with the given log-density."""
    chosen, x = rng.integers(len(centres), size=len(rows)), np.empty(rows.shape)
    for k, (centre, matrix) in enumerate(zip(centres, matrices, strict=True)):
        x[chosen == k] = rows[chosen == k] @ matrix + centre
    each = [
        log_density((x - centre) @ np.linalg.inv(matrix)) - np.linalg.slogdet(matrix)[1]
        for centre, matrix in zip(centres, matrices, strict=True)
    ]
    return x, np.logaddexp.reduce(each) - math.log(len(centres))


def clusters(rng: np.random.Generator, n: int, d: int) -> Sample:
    layout = np.random.default_rng(d)
    centres, scales = 2 * layout.standard_normal((5, d)), np.exp(layout.uniform(-0.7, 0.3, (5, d)))
    matrices = [scale[:, None] * rotation(d, 10 + k) for k, scale in enumerate(scales)]
    return mixture(rng, rng.standard_normal((n, d)), log_normal_density, centres, matrices)


def banana(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = normal(rng, n, d)
    x[:, 1::2] = 0.5 * x[:, 1::2] + 0.7 * x[:, : d - 1 : 2] ** 2
    return x, log_density + d // 2 * math.log(2)


def mixed_exp(rng: np.random.Generator, n: int, d: int) -> Sample:
    sources = rng.exponential(size=(n, d))
    return sources @ rotation(d, 3), -sources.sum(1)


def lognormal(rng: np.random.Generator, n: int, d: int) -> Sample:
    z, log_density = normal(rng, n, d)
    root = autoregressive_root(d, 0.6)
    logs = z @ root.T
    return np.exp(logs), log_density - np.log(root.diagonal()).sum() - logs.sum(1)


def dirichlet(rng: np.random.Generator, n: int, d: int) -> Sample:
    shares = rng.dirichlet(np.full(d + 1, 2.0), n)
    return shares[:, :d].copy(), math.lgamma(2 * (d + 1)) + np.log(shares).sum(1)


def funnel(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = normal(rng, n, d)
    x[:, 1:] *= np.exp(x[:, :1] / 2)
    return x, log_density - (d - 1) * x[:, 0] / 2


def ball(rng: np.random.Generator, n: int, d: int) -> Sample:
    z = rng.standard_normal((n, d))
    x = z * rng.random((n, 1)) ** (1 / d) / np.linalg.norm(z, axis=1, keepdims=True)
    return x, np.full(n, math.lgamma(d / 2 + 1) - d / 2 * math.log(math.pi))


def clayton(rng: np.random.Generator, n: int, d: int) -> Sample:
    u = 1 / (1 + rng.exponential(size=(n, d)) / rng.exponential(size=(n, 1)))
    return u, math.lgamma(d + 1) - 2 * np.log(u).sum(1) - (d + 1) * np.log((1 / u).sum(1) - d + 1)


def wave(rng: np.random.Generator, n: int, d: int) -> Sample:
    x, log_density = normal(rng, n, d)
    for j in range(1, d):
        x[:, j] = 0.6 * x[:, j] + np.sin(2 * x[:, j - 1])
    return x, log_density - (d - 1) * math.log(0.6)


LAWS: list[Law] = [
    *(normal, correlated, cube, beta15, beta4, student, clusters, banana),
    *(mixed_exp, lognormal, dirichlet, funnel, ball, clayton, wave),
]


def has_finite_variance(law: Law, d: int, alpha: float) -> bool:
    """Whether the integral of f^(2 alpha - 1) is finite; if not, no estimator has a standard error."""
    power = 2 * alpha - 1
    if law is student:
        return power * (STUDENT_FREEDOM + d) > d
    # Clayton's density grows as r^(1 - d) towards the origin.
    return law is not clayton or power * (d - 1) < d


def _closed_form(law: Law, d: int, alpha: float) -> float | None:
    power = alpha - 1
    gaussian = d / 2 * (LOG_2PI + (math.log(alpha) / power if power else 1))
    if law in (normal, correlated, banana, wave, lognormal, funnel):
        # Each is a map of normal rows z whose log-Jacobian is a constant plus tilt · z.
        constants = {
            correlated: (d - 1) / 2 * math.log(1 - 0.9**2),
            lognormal: (d - 1) / 2 * math.log(1 - 0.6**2),
            banana: d // 2 * math.log(0.5),
            wave: (d - 1) * math.log(0.6),
        }
        tilts = {lognormal: np.linalg.norm(autoregressive_root(d, 0.6).sum(0)), funnel: (d - 1) / 2}
        return gaussian + constants.get(law, 0) - power * float(tilts.get(law, 0)) ** 2 / (2 * alpha)
    if law is mixed_exp:
        return d * (math.log(alpha) / power if power else 1)
    if law in (student, dirichlet) and not power:
        return (true_entropy(law, d, 1 - 1e-4) + true_entropy(law, d, 1 + 1e-4)) / 2
    if law is student:
        exponent = (STUDENT_FREEDOM + d) / 2
        integrals = [_log_student_integral(d, STUDENT_FREEDOM, a * exponent) for a in (1, alpha)]
        return (alpha * integrals[0] - integrals[1]) / power
    if law is dirichlet:
        integral = (d + 1) * math.lgamma(1 + alpha) - math.lgamma((d + 1) * (1 + alpha))
        return -(alpha * math.lgamma(2 * (d + 1)) + integral) / power
    return None


@cache
def true_entropy(law: Law, d: int, alpha: float = 1.0) -> float:
    """In closed form where that matters, else a mean over two million draws of the exact density."""
    exact = _closed_form(law, d, alpha)
    if exact is not None:
        return exact
    draws = [
        law(np.random.default_rng([99, batch]), MONTE_CARLO_ROWS, d)[1]
        for batch in range(MONTE_CARLO_BATCHES)
    ]
    logs = np.concatenate(draws)
    if alpha == 1:
        return -float(logs.mean())
    return float(special.logsumexp((alpha - 1) * logs) - math.log(len(logs))) / (1 - alpha)
