"""One pass over the data that leaves a bounded summary, the same however the rows are chunked."""

import functools
from dataclasses import dataclass

import numpy as np

from dentropy.checks.moments import Moments
from dentropy.checks.order import Order, find_order
from dentropy.checks.trace import Trace, traced_numbers
from dentropy.randomness import permute

MOST_CHECKED_VALUES = 2_000_000


def checked_rows(d: int) -> int:
    """The sample that the checks read. Rounding shows soonest in few columns, so those get more."""
    return max(3 * d, min(max(2**14, 2**16 // d), MOST_CHECKED_VALUES // d))


@dataclass(frozen=True)
class SurveyPlan:
    """Which rows a survey keeps.

    Only rows whose number is a multiple of ``lag`` are summed and sampled. With ``sample_rows=0``
    the survey keeps moments alone.
    """

    n_rows: int
    sample_rows: int
    seed: int
    lag: int = 1


@functools.lru_cache(maxsize=8)
def _sampled_numbers(plan: SurveyPlan, d: int) -> np.ndarray:
    seen = -(-plan.n_rows // plan.lag)
    size = min(seen, max(plan.sample_rows, checked_rows(d)))
    return plan.lag * permute(np.arange(size), seen, plan.seed, "sample", inverse=True)


@dataclass(frozen=True)
class _Picked:
    """Rows, ascending by their places in some list of row numbers."""

    places: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, start: int, numbers: np.ndarray) -> "_Picked":
        places = np.flatnonzero((numbers >= start) & (numbers < start + len(rows)))
        return cls(places, rows.take(numbers[places] - start, axis=0))

    def merge(*parts: "_Picked") -> "_Picked":
        places = np.concatenate([part.places for part in parts])
        order = np.argsort(places, kind="stable")
        return _Picked(places[order], np.concatenate([part.rows for part in parts]).take(order, axis=0))


@dataclass(frozen=True)
class Survey:
    """Moments, a random sample and a trace of the order, for one block or for all rows."""

    plan: SurveyPlan
    moments: Moments
    _sampled: _Picked
    _traced: _Picked

    @classmethod
    def of(cls, rows: np.ndarray, start: int, plan: SurveyPlan) -> "Survey":
        """Survey a block of float64 rows, the first of which has the number ``start``."""
        moments, d = Moments.of(rows, start, plan.lag), rows.shape[1]
        if not plan.sample_rows:
            nothing = _Picked(np.empty(0, np.int64), np.empty((0, d)))
            return cls(plan, moments, nothing, nothing)
        sampled = _Picked.of(rows, start, _sampled_numbers(plan, d))
        return cls(plan, moments, sampled, _Picked.of(rows, start, traced_numbers(plan.n_rows, d, plan.seed)))

    def merge(*surveys: "Survey") -> "Survey":
        """The survey of disjoint blocks together, given in any order."""
        if len(surveys) == 1:
            return surveys[0]
        return Survey(
            surveys[0].plan,
            Moments.merge(*(survey.moments for survey in surveys)),
            _Picked.merge(*(survey._sampled for survey in surveys)),
            _Picked.merge(*(survey._traced for survey in surveys)),
        )

    def _complete_sample(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        rows, places = self._sampled.rows, self._sampled.places
        if self.missing:
            complete = np.isfinite(rows).all(axis=1)
            rows, places = rows[complete], places[complete]
        numbers = _sampled_numbers(self.plan, rows.shape[1])[places[:size]] if size else places[:0]
        return rows[:size], numbers

    @property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Up to ``plan.sample_rows`` complete rows in random order, and their numbers."""
        return self._complete_sample(self.plan.sample_rows)

    @property
    def checked_sample(self) -> tuple[np.ndarray, np.ndarray]:
        """As `sample`, at the size that the checks need."""
        return self._complete_sample(checked_rows(len(self.mean)))

    @property
    def every_row(self) -> np.ndarray | None:
        """All complete rows, whatever the lag, if the data is so small that the trace holds them."""
        rows = self._traced.rows
        return rows[np.isfinite(rows).all(axis=1)] if len(rows) == self.plan.n_rows else None

    @functools.cached_property
    def order(self) -> Order:
        return find_order(Trace(self._traced.rows, self.plan.n_rows, self.plan.seed))

    @property
    def count(self) -> int:
        return self.moments.count

    @property
    def missing(self) -> int:
        """Rows with NaN or an infinity, among all rows whatever the lag."""
        return self.moments.missing

    @property
    def mean(self) -> np.ndarray:
        return self.moments.mean

    @property
    def scale(self) -> np.ndarray:
        return self.moments.scale

    @property
    def low(self) -> np.ndarray:
        return self.moments.low

    @property
    def high(self) -> np.ndarray:
        return self.moments.high
