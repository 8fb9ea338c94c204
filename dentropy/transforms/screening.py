"""Cheap chi-square tests that pick, from many predictors, the few that are worth fitting."""

import numpy as np
from scipy import special

from dentropy.compiled import compiled
from dentropy.sorting import locate
from dentropy.transforms.predictors import Features, Form, Predictor

#: Bins in which a predictor is screened; narrower in the tails, where dependence shows most.
_BINS = 10
_BIN_LEVELS = special.ndtr(np.linspace(-2.3, 2.3, _BINS + 1))
#: Rows enough to place the bins.
_BIN_ROWS = 512
#: Standard deviations by which a test must beat chance.
_EVIDENCE = 4.0

#: A predictor, and perhaps a column that multiplies the curve in it.
Candidate = tuple[Predictor, Predictor | None]


def _excess(chi_square: np.ndarray | float, freedom: int) -> np.ndarray | float:
    """Positive where a chi-square is beyond chance."""
    return chi_square - freedom - _EVIDENCE * (2 * freedom) ** 0.5


def _bin(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[:_BIN_ROWS])
    return locate(ordered[(_BIN_LEVELS * len(ordered)).astype(np.int64)], values)


@compiled
def _tabulate(bins: np.ndarray, other: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of ``bins``, the sums of ``weights`` by that bin and the ``other``."""
    tables = np.zeros((len(bins), _BINS, _BINS))
    for candidate in range(len(bins)):
        for i in range(len(other)):
            tables[candidate, bins[candidate, i], other[i]] += weights[i]
    return tables


def _independence_chi_squares(tables: np.ndarray) -> np.ndarray:
    expected = tables.sum(2, keepdims=True) * tables.sum(1, keepdims=True) / tables[0].sum()
    return ((tables - expected) ** 2 / np.maximum(expected, 1)).sum((1, 2))


class Binned:
    """What the screens of all columns share: the fitted rows, and each column's bins and shapes."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self.singles = [Predictor(Form.VALUE, (column,)) for column in range(len(features[Form.VALUE]))]
        self.bins = np.array([_bin(values) for values in features[Form.VALUE]])
        scores = features[Form.NORMAL_SCORE]
        shapes = np.stack([scores.clip(-2, 2), np.exp(-scores * scores)], axis=1)
        #: An odd and an even bounded function of each column, standardized. Tests need few digits.
        self.shapes = (
            (shapes - shapes.mean(2, keepdims=True)) / (shapes.std(2, keepdims=True) + 1e-12)
        ).astype(np.float32)


class Screen:
    """Tests of predictors made from the first ``count`` columns: each, and their plain sums in every form."""

    def __init__(self, binned: Binned, count: int) -> None:
        self.features, self.count = binned.features, count
        self._singles, self._shapes = binned.singles[:count], binned.shapes[:count]
        sums = [Predictor(form, weights=np.ones(count)) for form in Form if count > 1]
        self._fixed = self._singles + sums
        self._bins = np.vstack([binned.bins[:count], *(_bin(p(self.features)) for p in sums)])
        rows = self._bins.shape[1]
        # Sums are spread over several cells, since adding to one cell again and again is slow.
        self._lanes, self._ones = np.arange(rows, dtype=np.uint32) % np.uint32(_BINS), np.ones(rows)
        self._counts = self._sums(self._bins, self._ones)

    def _sums(self, bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return _tabulate(bins, self._lanes, weights).sum(2)

    def for_mean(self, signal: np.ndarray, linear: Predictor) -> list[Candidate]:
        """The best few candidates for explaining the mean of a standardized signal."""
        found = self._best(self._fixed, self._sums(self._bins, signal), self._counts)
        if self.count == 1:
            return found
        flat, scaled = (
            self._shapes.reshape(2 * self.count, -1),
            signal.astype(np.float32) / len(signal) ** 0.5,
        )
        products = (
            (flat @ (self._shapes[:, 0] * scaled).T).reshape(self.count, 2, self.count).astype(np.float64)
        )
        directions = [linear, *self._directions(signal, linear.form, flat @ scaled, products[:, 0])]
        bins = np.array([_bin(direction(self.features)) for direction in directions])
        found += self._best(directions, self._sums(bins, signal), self._sums(bins, self._ones))
        return found + self._products(products)

    @staticmethod
    def _best(predictors: list[Predictor], sums: np.ndarray, counts: np.ndarray) -> list[Candidate]:
        chi_squares = (sums * sums / np.maximum(counts, 1)).sum(1)
        return (
            [(predictors[int(chi_squares.argmax())], None)] if _excess(chi_squares.max(), _BINS) > 0 else []
        )

    def _products(self, products: np.ndarray) -> list[Candidate]:
        """Ways to use the strongest product of a column with an odd or even function of another."""
        sizes = abs(products) * (1 - np.eye(self.count))[:, None]
        first, even, second = map(int, np.unravel_index(sizes.argmax(), sizes.shape))
        if sizes.max() < _EVIDENCE:
            return []
        one, other = self._singles[first], self._singles[second]
        return (
            [(one, other)]
            if even
            else [(one, other), (other, one), (Predictor(Form.VALUE, (first, second)), None)]
        )

    def _directions(
        self, signal: np.ndarray, form: Form, trends: np.ndarray, hessian: np.ndarray
    ) -> list[Predictor]:
        """Sums fitted to the signal: along its strongest curvature, its slope, and its slope in |x|."""
        count, found = self.count, []
        bends, axes = np.linalg.eigh(hessian)
        # The eigenvalues of noise reach twice the root of the matrix's size.
        if abs(bends).max() > 2 * count**0.5 + _EVIDENCE / 2:
            found.append(Predictor(form, weights=axes[:, abs(bends).argmax()], parameters=count))
        for summed, trend in ((form, trends[::2]), (Form.MAGNITUDE, trends[1::2])):
            if _excess(trend @ trend, count) > 0:
                columns = self.features[summed][:count]
                centred = columns - columns.mean(1, keepdims=True)
                weights = np.linalg.lstsq(centred @ centred.T, centred @ signal)[0]
                found.append(Predictor(summed, weights=weights, parameters=count))
        return found

    def for_shape(self, z: np.ndarray, extra: list[Predictor]) -> Predictor | None:
        """The predictor that the law of z depends on most, if it depends on any."""
        bins = np.vstack([self._bins, *(_bin(predictor(self.features)) for predictor in extra)])
        fine = _tabulate(bins, _bin(z), self._ones)
        # Weak, smooth dependence shows better in fewer cells.
        half = _BINS // 2
        coarse = fine.reshape(-1, half, 2, half, 2).sum((2, 4))
        excess = np.maximum(
            _excess(_independence_chi_squares(fine), (_BINS - 1) ** 2),
            _excess(_independence_chi_squares(coarse), (half - 1) ** 2),
        )
        return (self._fixed + extra)[int(excess.argmax())] if excess.max() > 0 else None
