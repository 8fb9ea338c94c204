"""The score -f'/f of a sample, from its quantiles alone.

Fitting by the data's own score is as good as maximum likelihood: it is robust in heavy tails, and it
places a hard edge far more exactly than least squares can.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from dentropy.sorting import locate

_BINS = 12
#: Fisher information times variance: 1 for a normal law, 2 for Laplace's, and without limit at an edge.
_SHARP_INFORMATION = 4.0


def estimate_score(values: np.ndarray, fewest: int) -> np.ndarray:
    """The score at each value, as a step function whose outer steps hold about ``fewest`` rows."""
    return _score_from(np.sort(values), values, fewest)


def _score_from(ordered: np.ndarray, values: np.ndarray, fewest: int) -> np.ndarray:
    ranks, middles = _bin_ranks(len(values), fewest)
    edges, density = ordered[ranks], np.zeros(len(middles))
    density[1:-1] = (ranks[1:] - ranks[:-1]) / np.maximum(edges[1:] - edges[:-1], 1e-9)
    # As a function of rank, the score is minus the slope of the density.
    steps = (density[:-1] - density[1:]) / np.maximum(middles[1:] - middles[:-1], 1)
    return steps.take(locate(ordered[middles], np.ascontiguousarray(values)))


@lru_cache(maxsize=256)
def _bin_ranks(rows: int, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """The ranks at the ends of the bins; and at their middles, between the lowest and the highest."""
    reach = -special.ndtri(min(2 * fewest / rows, 0.15))
    inner = special.ndtr(np.linspace(-reach, reach, min(_BINS, int(rows ** (1 / 3))) - 1))
    ranks = np.concatenate([[1], inner * rows, [rows - 2]]).astype(np.int64)
    return ranks, np.concatenate([[0], (ranks[1:] + ranks[:-1]) // 2, [rows - 1]])


def is_sharp(values: np.ndarray) -> bool:
    """Whether the law has a hard edge: its score then places it several times better than its mean does."""
    ordered = np.sort(values)
    score = _score_from(ordered, values, max(len(values) // 100, 20))
    low, high = ordered[len(values) // 6], ordered[-1 - len(values) // 6]
    return bool(score @ score / len(score) * ((high - low) / 2) ** 2 > _SHARP_INFORMATION)
