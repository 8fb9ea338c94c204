"""One fixed way to scale readings and undo their rounding, learned from a sample of the recording."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from dentropy.checks.lattice import find_step
from dentropy.checks.levels import FEWEST_LEVELS, Levels
from dentropy.errors import DataError
from dentropy.randomness import uniforms

#: Deviations are capped at this quantile, so that a few wild readings do not set a sensor's scale.
_CAP_QUANTILE = 0.99
_NORMAL_MEAN_DEVIATION = math.sqrt(2 / math.pi)
#: Scaled readings are clipped to this, so that their squares fit the search.
_LARGEST = 1e15


@dataclass(frozen=True)
class Scaling:
    """Per sensor: (value + noise of one rounding step - centre) / scale."""

    centre: np.ndarray
    scale: np.ndarray
    #: The step to which readings were rounded, or 0.
    rounding: np.ndarray
    seed: int

    @classmethod
    def fit(cls, values: np.ndarray, rounding: np.ndarray, standardize: bool, seed: int) -> Scaling:
        """Fit to sampled rows. Unless ``standardize``, all sensors share one scale and none is moved."""
        present = np.isfinite(values).sum(axis=0)
        if not present.any():
            raise DataError("every reading sampled is missing; check that the data was written")
        centre = np.nan_to_num(_quantile(values, present, 0.5))
        deviations = np.abs(values - centre)
        capped = np.minimum(deviations, _quantile(deviations, present, _CAP_QUANTILE))
        scale = np.nansum(capped, axis=0) / np.maximum(present, 1) / _NORMAL_MEAN_DEVIATION
        scale = np.hypot(scale, rounding / math.sqrt(12))
        typical = float(np.median(scale[scale > 0])) if scale.any() else 1.0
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


def rounding_step(readings: np.ndarray) -> float:
    """The step to which one sensor's readings were rounded, or 0 if it is too fine to make ties."""
    levels = Levels.of(readings[np.isfinite(readings)])
    if len(levels) in (1, levels.rows):
        return 0.0
    # A quiet sensor may only flicker between a few values, too few to show a lattice.
    if len(levels) <= FEWEST_LEVELS:
        return float(levels.gaps.min())
    return find_step(levels, finest=0.0) or 0.0


def _quantile(values: np.ndarray, present: np.ndarray, level: float) -> np.ndarray:
    """Each column's quantile among its ``present`` values; NaN sorts last. Far quicker than nanquantile."""
    return np.sort(values, axis=0)[((present - 1) * level).astype(int), np.arange(values.shape[1])]
