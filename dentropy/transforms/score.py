"""The score -f'/f of a sample, from its quantiles alone.

Fitting by the data's own score is as good as maximum likelihood: it is robust in heavy tails, and it
places a hard edge far more exactly than least squares can.
"""

import numpy as np
from scipy import special

from dentropy.transforms.table import locate

_BINS = 12
#: Fisher information times variance: 1 for a normal law, 2 for Laplace's, and without limit at an edge.
_SHARP_INFORMATION = 4.0


def estimate_score(values: np.ndarray, fewest: int) -> np.ndarray:
    """The score at each value, as a step function whose outer steps hold about ``fewest`` rows."""
    ordered, rows = np.sort(values), len(values)
    reach = -special.ndtri(min(2 * fewest / rows, 0.15))
    inner = special.ndtr(np.linspace(-reach, reach, min(_BINS, int(rows ** (1 / 3))) - 1))
    ranks = np.concatenate([[1], inner * rows, [rows - 2]]).astype(np.int64)
    widths = np.maximum(np.diff(ordered[ranks]), 1e-9)
    density = np.concatenate([[0], np.diff(ranks) / widths, [0]])
    # As a function of rank, the score is minus the slope of the density.
    middles = np.concatenate([[0], (ranks[1:] + ranks[:-1]) // 2, [rows - 1]])
    steps = -np.diff(density) / np.maximum(np.diff(middles), 1)
    return steps[locate(ordered[middles], np.ascontiguousarray(values))]


def is_sharp(values: np.ndarray) -> bool:
    """Whether the law has a hard edge: its score then places it several times better than its mean does."""
    score = estimate_score(values, max(len(values) // 100, 20))
    low, high = np.sort(values)[[len(values) // 6, -1 - len(values) // 6]]
    return bool(score @ score / len(score) * ((high - low) / 2) ** 2 > _SHARP_INFORMATION)
