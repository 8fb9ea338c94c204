"""One fixed way to scale readings and undo their rounding, learned from a sample of the recording."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from dentropy.checks import find_steps
from dentropy.checks.levels import FEWEST_LEVELS, Levels
from dentropy.errors import DataError
from dentropy.randomness import uniforms

#: Deviations are capped at this quantile, so that a few wild readings do not set a sensor's scale.
_CAP_QUANTILE = 0.99
_NORMAL_MEAN_DEVIATION = math.sqrt(2 / math.pi)
#: Scaled readings are clipped to this, so that their squares fit the search.
_LARGEST = 1e15
#: Rounding is looked for where fewer than this share of the readings are distinct.
_DISTINCT_SHARE = 0.9
#: With fewer rows than this, rounding is judged from all sensors together.
_FEWEST_ROWS_PER_SENSOR = 64
#: A rounding step below this share of the usual distance between points is left as it is.
_NEGLIGIBLE_STEP = 0.1


@dataclass(frozen=True)
class Scaling:
    """Per sensor: (value + noise of one rounding step - centre) / scale."""

    centre: np.ndarray
    scale: np.ndarray
    #: The step to which readings were rounded, or 0.
    rounding: np.ndarray
    seed: int

    @classmethod
    def fit(
        cls, values: np.ndarray, rounding: np.ndarray, shape: tuple[int, int], standardize: bool, seed: int
    ) -> Scaling:
        """Fit to sampled rows, for windows of ``shape`` (points, dimension).

        Unless ``standardize``, all sensors share one scale and none is moved.
        """
        present = np.isfinite(values).sum(axis=0)
        if not present.any():
            raise DataError("every reading sampled is missing; check that the data was written")
        centre = np.nan_to_num(_quantile(values, present, 0.5))
        deviations = np.abs(values - centre)
        capped = np.minimum(deviations, _quantile(deviations, present, _CAP_QUANTILE))
        scale = np.nansum(capped / np.maximum(present, 1), axis=0) / _NORMAL_MEAN_DEVIATION
        # Spreading by a tiny step would turn stuck sensors, which count once, into a dense cluster.
        spacing = scale * shape[0] ** (-1 / shape[1])
        rounding = np.where(rounding > _NEGLIGIBLE_STEP * spacing, rounding, 0)
        scale = np.hypot(scale, rounding / math.sqrt(12))
        typical = float(np.quantile(scale[scale > 0], 0.5, method="lower")) if scale.any() else 1.0
        if standardize:
            return cls(centre, np.where(scale > 0, scale, typical), rounding, seed)
        # Dividing by a power of two changes no digit.
        return cls(np.zeros_like(centre), np.full_like(scale, 2.0 ** math.frexp(typical)[1]), rounding, seed)

    def apply(self, values: np.ndarray, start: int) -> np.ndarray:
        """Scale the rows that begin at row ``start``."""
        values = values - self.centre
        if self.rounding.any():
            values += (self._draws(values, start, "rounding") - 0.5) * self.rounding
        with np.errstate(over="ignore"):
            values /= self.scale
        return np.clip(values, -_LARGEST, _LARGEST, out=values)

    def fill(self, scaled: np.ndarray, start: int) -> np.ndarray:
        """Put typical noise in place of missing readings, in the rows that have any reading."""
        missing = np.isnan(scaled)
        missing &= ~missing.all(axis=1, keepdims=True)
        return np.where(missing, special.ndtri(self._draws(scaled, start, "filling")), scaled)

    def _draws(self, values: np.ndarray, start: int, purpose: str) -> np.ndarray:
        """One uniform draw per reading, keyed on its place in the recording."""
        first = start * values.shape[1]
        return uniforms(np.arange(first, first + values.size), self.seed, purpose).reshape(values.shape)


def rounding_steps(readings: np.ndarray, known: Sequence[float | None]) -> np.ndarray:
    """The step to which each sensor was rounded, as known from its packing or shown by ties; else 0."""
    shared = _rounding_step(readings) if len(readings) < _FEWEST_ROWS_PER_SENSOR else 0.0
    return np.array(
        [step or shared or _rounding_step(own) for step, own in zip(known, readings.T, strict=True)]
    )


def _rounding_step(readings: np.ndarray) -> float:
    present = readings[np.isfinite(readings)]
    levels = Levels.of(present)
    if not 1 < len(levels) < _DISTINCT_SHARE * levels.rows:
        return 0.0
    # A quiet sensor may only flicker between a few values, too few to show a lattice.
    return float(levels.gaps.min() if len(levels) <= FEWEST_LEVELS else find_steps(present[:, None])[0])


def _quantile(values: np.ndarray, present: np.ndarray, level: float) -> np.ndarray:
    """Each column's quantile among its ``present`` values; NaN sorts last. Far quicker than nanquantile."""
    return np.sort(values, axis=0)[((present - 1) * level).astype(int), np.arange(values.shape[1])]
