"""How far rows still are from N(0, I), judged by their moments up to the fourth.

To second order the divergence is half the sum of the squared means of the Hermite polynomials. Those of
degree 4 in four different columns are left out: they cost most and are rarely alone.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from dentropy.transforms.step import far_norm

#: Wider data is judged in groups of this many columns, since the cost grows with their square and cube.
_PAIR_GROUP, _TRIPLE_GROUP = 128, 24
#: Clipping here changes no moment of normal rows by much, and keeps one far row from deciding.
_CLIP = 4.5
#: Rows far out in many columns at once are only counted, and this many are put down to accident.
_FEW_FAR_ROWS = 4
_MOST_ROWS = 20_000
#: Standard deviations by which the divergence must beat chance.
_EVIDENCE = 2.5


class Leftover:
    """The divergence of columns (d, n) from N(0, I), worked out only as far as it is asked for."""

    def __init__(self, columns: np.ndarray) -> None:
        columns = columns[:, :_MOST_ROWS]
        near = np.einsum("ij,ij->j", columns, columns) < far_norm(len(columns))
        self._far_share = max(len(near) - near.sum() - _FEW_FAR_ROWS, 0) / len(near)
        self._clipped = columns.compress(near, axis=1).clip(-_CLIP, _CLIP).astype(np.float32)

    @cached_property
    def _in_pairs(self) -> tuple[float, float]:
        return self._divergence(_pair_terms, _PAIR_GROUP)

    @cached_property
    def _in_triples(self) -> tuple[float, float]:
        return self._divergence(_triple_terms, _TRIPLE_GROUP)

    def _divergence(
        self, terms: Callable[[np.ndarray], tuple[float, int]], width: int
    ) -> tuple[float, float]:
        """The estimate, and its standard deviation on normal rows."""
        d, rows = len(self._clipped), max(self._clipped.shape[1], 2)
        groups = np.array_split(self._clipped, math.ceil(d / width))
        total, count = np.sum([terms(group) for group in groups], axis=0)
        return total / (2 * rows * (rows - 1)), math.sqrt(count / 2) / rows

    @property
    def significant(self) -> bool:
        return self._far_share > 0 or any(nats > _EVIDENCE * noise for nats, noise in self._both())

    @property
    def nats(self) -> float:
        """The divergence that is clear of the noise."""
        return float(self._far_share + sum(max(nats - 1.5 * noise, 0) for nats, noise in self._both()))

    def _both(self) -> Iterator[tuple[float, float]]:
        """The cheap part first, since it often settles the matter."""
        yield self._in_pairs
        if len(self._clipped) >= 3:  # with no triples the noise is zero, and rounding would pass for evidence
            yield self._in_triples


def _pair_terms(y: np.ndarray) -> tuple[float, int]:
    """Over the polynomials in one or two columns, the sum of products of different rows; and their number."""
    d = len(y)
    square = y * y
    second = (square - 1) / math.sqrt(2)
    third = y * (square - 3) / math.sqrt(6)
    fourth = (square * (square - 6) + 3) / math.sqrt(24)
    total = sum(float((h.sum(1) ** 2).sum() - np.vdot(h, h)) for h in (y, second, third, fourth))
    for left, right, share in ((y, y, 0.5), (second, second, 0.5), (second, y, 1), (third, y, 1)):
        sums = (left @ right.T) ** 2 - (left * left) @ (right * right).T
        total += share * float(sums.sum(where=~np.eye(d, dtype=bool)))
    return total, 4 * d + 3 * d * (d - 1)


def _triple_terms(y: np.ndarray) -> tuple[float, int]:
    """The same over y_i y_j y_k and y_i y_j (y_k² - 1)."""
    d = len(y)
    second = (y * y - 1) / math.sqrt(2)
    both, total = np.vstack([y, second]), 0.0
    for i in range(d - 1):
        squares = ((y[i] * y[i + 1 :]) @ both.T).reshape(-1, 2, d) ** 2
        squares[:, :, i] = squares[np.arange(d - 1 - i), :, np.arange(i + 1, d)] = 0
        total += float(squares[:, 0].sum() / 3 + squares[:, 1].sum())
    # Each row's products with itself, from the elementary symmetric polynomials of its squares.
    own = y * y
    first = own.sum(0)
    others = first - own
    without = (np.einsum("ij,ij->j", own, others) / 2) - own * others
    return total - float(np.vdot(own / 3 + second * second, without)), 4 * math.comb(d, 3)
