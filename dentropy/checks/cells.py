"""The cells that a rounded column's values stand for, and what their counts say of the density."""

import math
from dataclasses import dataclass

import numpy as np

from dentropy.checks.adjacency import column_pairs
from dentropy.checks.levels import Levels
from dentropy.checks.rounding import Rounding

#: With this many rows a level, the counts show the density's slope. The same number shrinks it.
ROWS_PER_LEVEL = 20
FEWEST_EDGE_ROWS = 8
#: An outermost cell is short of rows, or steep, by this log ratio and this many standard errors.
EDGE_RATIO, EDGE_ERRORS = 0.2, 2.0
#: An outermost cell that is fuller than the trend may hide a pole. Each row in it then adds this
#: many nats of doubt per unit of log excess, up to a cap.
POLE_DOUBT, LARGEST_POLE_DOUBT = 4.0, 0.6
LARGEST_UNEVEN_DOUBT = 1.0


@dataclass(frozen=True)
class Cells:
    """How to spread one column."""

    rounding: Rounding
    #: Limits that narrow the cell in which they lie.
    low: float
    high: float
    #: Levels, and what to add there to the slope of a normal log density; or None.
    slopes: tuple[Levels, np.ndarray] | None
    #: Nats that the outermost cells, and uneven ones, may hide.
    doubt: float
    #: A width that is typical of the column, if the rounding is coarse enough to report.
    reported_width: float | None

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        normal_slopes: np.ndarray,
        levels: Levels,
        rounding: Rounding,
        bounds: np.ndarray,
        reported: bool,
        uncopied: Levels,
    ) -> "Cells":
        """Fit to a sample of the column, given the slope that a normal law has at each row.

        ``uncopied`` are the levels that remain once copies are dropped.
        """
        (low, low_doubt), (high, high_doubt) = (_edge(levels, rounding, side) for side in (-1, 1))
        low, high = np.where(np.isfinite(bounds), bounds, (low, high))
        slopes = None
        if levels.rows >= ROWS_PER_LEVEL * len(levels):
            seen, trust = _counted_slopes(levels, *_reach(rounding, low, high, levels.values))
            assumed = np.bincount(levels.find(values), normal_slopes) / levels.counts
            slopes = levels, (seen - assumed) * trust
        width = float(np.median(rounding.widths(levels.quantiles(0.25, 0.5, 0.75)))) if reported else None
        # A pole shows in both, and must not count twice.
        doubt = max(low_doubt + high_doubt, _unevenness(uncopied, rounding) if reported else 0.0)
        return cls(rounding, low, high, slopes, doubt, width)

    def reach(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each value's cell, measured from the value."""
        return _reach(self.rounding, self.low, self.high, values)

    def extra_slope(self, values: np.ndarray) -> np.ndarray | float:
        return self.slopes[1].take(self.slopes[0].find(values)) if self.slopes else 0.0


def _reach(rounding: Rounding, low: float, high: float, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    below, above = rounding.reach(values)
    if math.isfinite(low):
        below = np.where(low - values < above, np.maximum(below, low - values), below)
    if math.isfinite(high):
        above = np.where(high - values > below, np.minimum(above, high - values), above)
    return below, above


def _counted_slopes(levels: Levels, below: np.ndarray, above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope of the log density at each level, and how far from 0 to 1 to trust it."""
    touching = np.abs(levels.gaps - (above[:-1] - below[1:])) < levels.gaps / 4
    between_middles = np.where(touching, levels.gaps + np.diff(below + above) / 2, np.inf)
    slopes = np.pad(np.diff(np.log(levels.counts) - np.log(above - below)) / between_middles, 1, mode="edge")
    fewer = np.pad(touching * np.minimum(levels.counts[:-1], levels.counts[1:]), 1, mode="edge")
    fewest = np.minimum(fewer[:-1], fewer[1:])
    return (slopes[:-1] + slopes[1:]) / 2, fewest / (fewest + ROWS_PER_LEVEL)


def _unevenness(levels: Levels, rounding: Rounding) -> float:
    """Nats by which heaping, a second rounding or unseen copies may lower the entropy of the cells."""
    pairs = column_pairs(levels.values, levels.counts.astype(float), rounding)
    return min(pairs.unevenness(), LARGEST_UNEVEN_DOUBT)


def _edge(levels: Levels, rounding: Rounding, side: int) -> tuple[float, float]:
    """Where the density ends on one side, if abruptly, and the nats that its last cell may hide.

    At an abrupt end, such as 0 for waiting times, the last cell holds fewer rows than the trend of
    the next ones implies, in proportion to the part of it that the density covers.
    """
    values, (last, second, third) = levels.values[::-side][:3], levels.counts[::-side][:3].tolist()
    width = rounding.widths(values[:2]).max()
    if last < FEWEST_EDGE_ROWS or abs(values[1] - values[0]) > 1.5 * width:
        return side * math.inf, 0.0
    rise = math.log(second / third) if second > third + math.sqrt(2 * third) else 0.0
    excess = math.log(last / second) - rise
    error = math.sqrt(1 / last + (4 / second + 1 / third if rise else 1 / second))
    if excess < -max(EDGE_RATIO, EDGE_ERRORS * error):
        # The covered part is the cell's inner one, where a rising density is not yet at its highest.
        covered = math.log1p(math.exp(excess) * math.expm1(rise)) / rise if rise else math.exp(excess)
        # A pole at the cell's own value, as for waiting times at 0, would pack the same rows into half of it.
        hidden = max(math.log(2 * covered), 0) if rise else 0.0
        return values[0] + side * width * (covered - 0.5), hidden * last / levels.rows
    steep = math.log(last / second) > max(EDGE_RATIO, EDGE_ERRORS * math.sqrt(1 / last + 1 / second))
    hidden = min(POLE_DOUBT * (excess + EDGE_ERRORS * error), LARGEST_POLE_DOUBT) if steep else 0.0
    return side * math.inf, max(hidden, 0) * last / levels.rows
