"""Laws that can be drawn from quickly and whose Rényi entropy has a closed form."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

CORRELATION = 0.8
DEGREES_OF_FREEDOM = 5
BEND = 0.5


class Law(NamedTuple):
    """``draw(rng, (rows, dimension))`` gives samples; ``entropy(dimension, alpha)`` is in nats."""

    draw: Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
    entropy: Callable[[int, float], float]


def _draw_normal(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape)


def _normal_entropy(dimension: int, alpha: float) -> float:
    return dimension / 2 * (math.log(2 * math.pi) + (1 if alpha == 1 else math.log(alpha) / (alpha - 1)))


def _draw_correlated(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    rows = rng.standard_normal(shape)
    for j in range(1, shape[1]):
        rows[:, j] = CORRELATION * rows[:, j - 1] + math.sqrt(1 - CORRELATION**2) * rows[:, j]
    return rows


def _correlated_entropy(dimension: int, alpha: float) -> float:
    return _normal_entropy(dimension, alpha) + (dimension - 1) / 2 * math.log(1 - CORRELATION**2)


def _draw_cube(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.random(shape)


def _draw_student(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    rows = rng.standard_normal(shape)
    rows *= np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (shape[0], 1)))
    return rows


def _student_entropy(dimension: int, alpha: float) -> float:
    from scipy.special import digamma

    half = dimension / 2
    power = DEGREES_OF_FREEDOM / 2 + half

    def log_integral(p: float) -> float:
        """Of (1 + |x|²/ν)^-p over all space."""
        return half * math.log(DEGREES_OF_FREEDOM * math.pi) + math.lgamma(p - half) - math.lgamma(p)

    if alpha == 1:
        return log_integral(power) + power * float(digamma(power) - digamma(power - half))
    if alpha * power <= half:
        return math.inf
    return (log_integral(alpha * power) - alpha * log_integral(power)) / (1 - alpha)


def _draw_banana(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """The bend keeps volumes, so every Rényi entropy is the normal's."""
    rows = rng.standard_normal(shape)
    rows[:, 1::2] += BEND * (rows[:, :-1:2] ** 2 - 1)
    return rows


LAWS = {
    "banana": Law(_draw_banana, _normal_entropy),
    "correlated": Law(_draw_correlated, _correlated_entropy),
    "cube": Law(_draw_cube, lambda dimension, alpha: 0.0),
    "normal": Law(_draw_normal, _normal_entropy),
    "student": Law(_draw_student, _student_entropy),
}


def true_entropy(law: str | None, dimension: int, alpha: float) -> float | None:
    """The Rényi entropy in nats of the law that a store names, if the law is known and that is finite."""
    if law is None or law not in LAWS:
        return None
    entropy = LAWS[law].entropy(dimension, alpha)
    return entropy if math.isfinite(entropy) else None
