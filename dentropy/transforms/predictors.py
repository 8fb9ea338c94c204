"""One-dimensional summaries of earlier columns, on which a later column may depend."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numba
import numpy as np
from scipy import special

from dentropy.transforms.table import locate

#: Bins in which a predictor is screened; narrower in the tails, where dependence shows most.
BINS = 10
_BIN_LEVELS = special.ndtr(np.linspace(-2.3, 2.3, BINS + 1))
#: Rows enough to place the bins.
_BIN_ROWS = 512


class Form(IntEnum):
    """The forms in which columns are offered: *features* are an array (form, column, row)."""

    VALUE = 0
    NORMAL_SCORE = 1
    MAGNITUDE = 2
    SQUARE = 3


def features_of(values: np.ndarray, normal_scores: np.ndarray) -> np.ndarray:
    return np.stack([values, normal_scores, abs(values), values * values])


@dataclass(frozen=True)
class Predictor:
    """A weighted sum of the leading columns in one form, or without weights a product of some columns."""

    form: Form
    columns: tuple[int, ...] = ()
    weights: np.ndarray | None = None
    #: How many of its numbers were fitted.
    parameters: int = 0

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if self.weights is not None:
            return self.weights @ features[self.form, : len(self.weights)]
        first, *others = (features[self.form, column] for column in self.columns)
        return first * others[0] if others else first


def bin_of(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[:_BIN_ROWS])
    return locate(ordered[(_BIN_LEVELS * len(ordered)).astype(np.int64)], np.ascontiguousarray(values))


@numba.njit(nogil=True, cache=True)
def binned_chi_squares(bins: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """For each row of ``bins``, how much the mean of a standardized signal differs between bins."""
    found = np.zeros(len(bins))
    for candidate in range(len(bins)):
        sums, counts = np.zeros(BINS), np.zeros(BINS)
        for i in range(len(signal)):
            sums[bins[candidate, i]] += signal[i]
            counts[bins[candidate, i]] += 1
        for cell in range(BINS):
            found[candidate] += sums[cell] ** 2 / max(counts[cell], 1)
    return found


class Catalogue:
    """The fitted rows' features, with the bins of the predictors that need no fitting."""

    def __init__(self, features: np.ndarray) -> None:
        self.features = np.ascontiguousarray(features)
        self._single_bins = np.array([bin_of(values) for values in self.features[Form.VALUE]])
        self._fixed: dict[int, tuple[list[Predictor], np.ndarray]] = {}

    @cached_property
    def odd_and_even(self) -> np.ndarray:
        """Two bounded functions (column, 2, row) of each column, for screening products."""
        scores = self.features[Form.NORMAL_SCORE]
        even = np.exp(-scores * scores)
        shapes = np.stack([np.clip(scores, -2, 2), even], axis=1)
        return (shapes - shapes.mean(2, keepdims=True)) / (shapes.std(2, keepdims=True) + 1e-12)

    def fixed(self, count: int) -> tuple[list[Predictor], np.ndarray]:
        """Each of the first ``count`` columns and their plain sums, with the bins of each."""
        if count not in self._fixed:
            singles = [Predictor(Form.VALUE, (column,)) for column in range(count)]
            sums = [Predictor(form, weights=np.ones(count)) for form in Form if count > 1]
            bins = np.vstack([self._single_bins[:count], *(bin_of(p(self.features)) for p in sums)])
            self._fixed = {count: (singles + sums, bins)}
        return self._fixed[count]
