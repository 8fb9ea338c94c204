"""How often rows share a cell of the rounding lattice, against how often they lie in adjacent ones."""

import math
from dataclasses import dataclass

import numpy as np

from dentropy.checks.hashing import hash_rows
from dentropy.checks.rounding import Rounding
from dentropy.compiled import compiled
from dentropy.sorting import order_within

#: Near its top, a smooth autocorrelation falls a third as much in the first step as in the second.
#: That of a density with edges, or with peaks, may fall by the larger multiples.
SMOOTH_FALL, EDGE_FALL, PEAKED_FALL = 1 / 3, 1.0, 2.5
#: The excess that is put down to the density, without and with a column's shape to go by.
UNKNOWN_EXCESS, KNOWN_EXCESS = 0.1, 0.03
NOISE_ERRORS = 3.0
#: A smaller excess shows copies too, if it is this many times the fall and so many errors beyond that.
FAINT_FALL, FAINT_ERRORS = 4.0, 4.5
#: Added to both counts of a fall, so that a few pairs show none.
PRIOR_PAIRS = 20


@dataclass(frozen=True)
class Pairs:
    """Pairs of rows in one cell, and per direction in cells one and two steps apart."""

    within: float
    one: float
    two: float

    @property
    def excess(self) -> float:
        return math.log((self.within + 1) / (self.one + 1))

    @property
    def fall(self) -> float:
        return math.log((self.one + PRIOR_PAIRS) / (self.two + PRIOR_PAIRS))

    def expected(self, like: "Pairs", multiple: float = SMOOTH_FALL) -> float:
        """The pairs within cells that no copies would give, going by the shape of ``like``."""
        further_fall = max(self.fall - like.fall, 0)
        return self.one * math.exp(like.excess + multiple * further_fall)

    def shows_copies(self, like: "Pairs") -> bool:
        most = self.expected(like, PEAKED_FALL) * math.exp(UNKNOWN_EXCESS if like is FLAT else KNOWN_EXCESS)
        faint = self.one * math.exp(FAINT_FALL * abs(self.fall))
        return self._exceeds(most, NOISE_ERRORS) or (like is FLAT and self._exceeds(faint, FAINT_ERRORS))

    def unevenness(self) -> float:
        """The excess that even an edge of the density would not explain, if it stands out from the noise."""
        edged = self.expected(FLAT, EDGE_FALL)
        return math.log(self.within / (edged + 1)) if self._exceeds(edged, FAINT_ERRORS) else 0.0

    def _exceeds(self, expected: float, errors: float) -> bool:
        # A few pairs across say little of the rate, except that it is not negligible.
        return self.within > expected + errors * math.sqrt(1.5 * expected + 2 * min(self.one + self.two, 1))


FLAT = Pairs(1, 1, 1)


@dataclass(frozen=True)
class Adjacency:
    """The cells one and two steps apart along a column, as pairs of positions."""

    one: np.ndarray
    two: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, column: int, rounding: Rounding) -> "Adjacency":
        lines = hash_rows(cells, column)
        order = order_within(lines, cells[:, column])
        lines, values = lines.take(order), cells[order, column]
        below, above = rounding.reach(values)
        first, second, steps = _near_in_line(lines, values, below, above)
        pairs, widths = order.take([first, second]), np.empty(len(order))
        widths[order] = above - below
        return cls(pairs.compress(steps == 1, axis=1), pairs.compress(steps == 2, axis=1), widths)

    def pairs(self, sizes: np.ndarray) -> Pairs:
        """Count pairs of rows. A fractional size stands for the whole numbers on either side."""
        whole = np.floor(sizes)
        within = float(whole @ (sizes - (whole + 1) / 2))
        return Pairs(within, self._across(sizes, *self.one), self._across(sizes, *self.two))

    def beside(self, sizes: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The rows that each cell would hold at the density of its partners in ``one`` or ``two``."""
        density = (sizes / self.widths)[ends[::-1]]
        return np.bincount(ends.ravel(), density.ravel(), len(sizes)) * self.widths / 2

    def _across(self, sizes: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
        # At one density, cells of unequal widths have this many more pairs within than across.
        ratio = self.widths[first] / self.widths[second]
        return float((sizes[first] * sizes[second]) @ (ratio + 1 / ratio)) / 4


def column_pairs(values: np.ndarray, sizes: np.ndarray, rounding: Rounding) -> Pairs:
    """The pairs in one column, from its distinct values and their numbers of rows."""
    return Adjacency.of(values[:, None], 0, rounding).pairs(sizes)


@compiled
def _near_in_line(
    lines: np.ndarray, values: np.ndarray, below: np.ndarray, above: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Among ordered cells, the places of each two that lie within two steps in one line, and those steps."""
    found, count = np.empty((3, 2 * len(lines)), np.uint32), 0
    for second in range(len(lines)):
        for first in range(max(second - 2, 0), second):
            steps = (values[second] - values[first]) / (above[first] - below[second])
            found[0, count], found[1, count], found[2, count] = first, second, min(steps, 3) + 0.5
            count += (lines[first] == lines[second]) & (steps < 2.5)
    return found[0, :count], found[1, :count], found[2, :count]
