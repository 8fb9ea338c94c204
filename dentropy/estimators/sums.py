"""Mergeable sums of per-row terms, from which the per-k entropies and their covariance follow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

_LOWEST_ORIGIN = -1e300


def box_cox(logs: np.ndarray, power: float) -> np.ndarray:
    """(exp(power * logs) - 1) / power, which is ``logs`` at power 0."""
    return np.expm1(power * logs) / power if power else logs


def inverse_box_cox(values: np.ndarray, power: float) -> np.ndarray:
    return np.log1p(power * values) / power if power else values


@dataclass(frozen=True)
class Sums:
    """The count, mean and scatter matrix of ``box_cox(terms - origin, 1 - alpha)``.

    The origin is each column's dominant term, so nothing overflows at any alpha or dimension, and
    the Box-Cox form keeps the entropy smooth through alpha = 1.
    """

    power: float
    count: int
    origin: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, terms: np.ndarray, alpha: float) -> Sums:
        """Sum the rows of ``terms``, each column an estimate of -log f."""
        count, width = terms.shape
        power = 1 - alpha
        origin = np.zeros(width)
        if count == 0:
            return cls(power, 0, origin, origin, np.zeros((width, width)))
        if power:
            origin = np.maximum(terms.max(0) if power > 0 else terms.min(0), _LOWEST_ORIGIN)
            terms = box_cox(terms - origin, power)
        mean = np.ones(count) @ terms / count
        centred = terms - mean
        return cls(power, count, origin, mean, centred.T @ centred)

    @classmethod
    def merge(cls, sums: Iterable[Sums]) -> Sums:
        """The sums of all the rows behind ``sums``."""
        parts = list(sums)
        parts = [part for part in parts if part.count] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        power = parts[0].power
        counts = np.array([part.count for part in parts])
        origins = np.array([part.origin for part in parts])
        origin = origins.max(0) if power > 0 else origins.min(0)
        factors = np.exp(power * (origins - origin))
        means = factors * [part.mean for part in parts] + box_cox(origins - origin, power)
        mean = counts @ means / counts.sum()
        within = np.einsum("pi,pj,pij->ij", factors, factors, [part.scatter for part in parts])
        between = (counts * (means - mean).T) @ (means - mean)
        return cls(power, int(counts.sum()), origin, mean, within + between)

    @property
    def entropies(self) -> np.ndarray:
        """Each column's Rényi entropy."""
        return self.origin + inverse_box_cox(self.mean, self.power)

    @property
    def covariance(self) -> np.ndarray:
        """The covariance of :attr:`entropies` for independent rows, by the delta method."""
        slope = 1 / (1 + self.power * self.mean)
        return self.scatter * np.outer(slope, slope) / (self.count * max(self.count - 1, 1))
