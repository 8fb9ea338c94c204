"""How far rows still are from N(0, I), judged by their moments up to the fourth."""

import math
from typing import NamedTuple

import numpy as np

#: Wider data is judged in groups of this many columns, since the cost grows with the cube of it.
_GROUP = 24
#: Clipping here changes no moment of normal rows by much, and keeps one far row from deciding.
_CLIP = 4.5
_MOST_ROWS = 20_000


class Leftover(NamedTuple):
    """An unbiased estimate of part of the divergence from N(0, I), in nats, and its noise on normal rows."""

    nats: float
    noise: float

    @property
    def significant(self) -> bool:
        return self.nats > 2.5 * self.noise


def leftover(columns: np.ndarray) -> Leftover:
    """Half the sum of the squared means of Hermite polynomials: the divergence, to second order."""
    clipped = np.clip(columns[:, :_MOST_ROWS], -_CLIP, _CLIP)
    groups = np.array_split(clipped, math.ceil(len(columns) / _GROUP))
    squared_means = np.concatenate([part for group in groups for part in _squared_means(group)])
    return Leftover(float(squared_means.sum()) / 2, math.sqrt(len(squared_means) / 2) / clipped.shape[1])


def _squared_means(y: np.ndarray) -> list[np.ndarray]:
    """For the polynomials of degree 2 and 3, and those of degree 4 in at most three columns."""
    d, rows = y.shape
    square = y * y
    second = (square - 1) / math.sqrt(2)
    third = y * (square - 3) / math.sqrt(6)
    fourth = (square * (square - 6) + 3) / math.sqrt(24)

    def pairs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        # Leaving out each row's product with itself removes the bias of a squared mean.
        return ((left @ right.T) ** 2 - (left * left) @ (right * right).T) / (rows * (rows - 1))

    above, apart = np.triu(np.ones((d, d), bool), 1), ~np.eye(d, dtype=bool)
    found = [pairs(np.vstack([y, second, third, fourth]), np.ones((1, rows))).ravel()]
    found += [
        pairs(y, y)[above],
        pairs(second, second)[above],
        pairs(second, y)[apart],
        pairs(third, y)[apart],
    ]
    both = np.vstack([y, second])
    both_squared = both * both
    for i in range(d - 1):
        products = y[i] * y[i + 1 :]
        triples = ((products @ both.T) ** 2 - (products * products) @ both_squared.T) / (rows * (rows - 1))
        found += [triples[:, :d][above[i + 1 :]], triples[:, d:][apart[i + 1 :] & apart[i]]]
    return found
