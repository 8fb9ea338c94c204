"""The entropy of each window, under a scaling and weights that are fixed beforehand."""

from dataclasses import dataclass

import numpy as np

from dentropy.anomaly.scaling import Scaling
from dentropy.anomaly.search import nearest
from dentropy.anomaly.windows import Windows
from dentropy.estimators.sums import box_cox, inverse_box_cox
from dentropy.estimators.terms import rank_offsets
from dentropy.estimators.volumes import log_volumes

#: Distances and coordinates held at once: enough to hide Python's overhead, few enough to stay in cache.
_BATCH_VALUES = 2**18
#: When all points of a window are equal, it scores as if they differed by this share of the usual scale.
_FROZEN_SPREAD = 1e-6


@dataclass(frozen=True)
class Scorer:
    """Everything that decides a window's score."""

    windows: Windows
    scaling: Scaling
    alpha: float
    ranks: np.ndarray
    weights: np.ndarray

    def scaled(self, rows: np.ndarray, start: int) -> np.ndarray:
        """The rows as they are searched."""
        return self.scaling.apply(self.windows.residuals(rows), start)

    def samples(self, rows: np.ndarray, start: int, ends: np.ndarray) -> np.ndarray:
        """The scaled samples of the windows that end at the given row numbers."""
        return self.windows.cut(self.scaled(rows, start), ends - start)

    def scores(self, rows: np.ndarray, start: int, ends: np.ndarray) -> np.ndarray:
        """The entropy, in nats, of the windows that end at the given row numbers."""
        scaled = self.scaled(rows, start)
        ends = ends - start
        scores = np.empty(len(ends))
        outage = self._in_outage(scaled, ends)
        scores[~outage] = self._score_windows(scaled, ends[~outage])
        if outage.any():
            scores[outage] = self._score_windows(self.scaling.fill(scaled, start), ends[outage])
        scores[ends + start < self.windows.history] = np.nan
        dimension = self.windows.shape(rows.shape[1])[1]
        return scores + dimension * np.log(self.scaling.scale).mean()

    def _in_outage(self, scaled: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The windows of rows that would lose most of their points to a missing sensor."""
        if self.windows.sample == "sensors":
            return np.zeros(len(ends), bool)
        incomplete = np.r_[0, np.isnan(scaled).any(axis=1).cumsum()]
        return incomplete[ends + 1] - incomplete[ends + 1 - self.windows.length] > self.windows.length / 2

    def _score_windows(self, scaled: np.ndarray, ends: np.ndarray) -> np.ndarray:
        points, dimension = self.windows.shape(scaled.shape[1])
        batch = max(_BATCH_VALUES // (points * (len(self.ranks) + dimension)), 1)
        scores = np.empty(len(ends))
        for at in range(0, len(ends), batch):
            scores[at : at + batch] = self._score_samples(self.windows.cut(scaled, ends[at : at + batch]))
        return scores

    def _score_samples(self, samples: np.ndarray) -> np.ndarray:
        squared, counts = nearest(samples, self.ranks)
        scores = np.empty(len(samples))
        for count in np.unique(counts):
            alike = counts == count
            if count > self.ranks[-1]:
                per_k = per_k_entropies(squared[alike, :, :count], self.ranks, samples.shape[2], self.alpha)
                scores[alike] = (per_k * self.weights).sum(axis=1)
            else:
                scores[alike] = self._score_depleted(samples[alike], int(count))
        return scores

    def _score_depleted(self, samples: np.ndarray, count: int) -> np.ndarray:
        """Score samples left with ``count`` points, too few for the weights, by the farthest neighbour."""
        dimension = samples.shape[2]
        if count > max(self.alpha, 1):
            rank = np.array([count - 1])
            return per_k_entropies(nearest(samples, rank)[0][..., :count], rank, dimension, self.alpha)[:, 0]
        repeated = np.isfinite(samples).all(axis=2).sum(axis=1) > count
        return np.where(repeated, dimension * np.log(_FROZEN_SPREAD), np.nan)


def per_k_entropies(squared: np.ndarray, ranks: np.ndarray, dimension: int, alpha: float) -> np.ndarray:
    """Leonenko's estimate for each sample and rank, from squared distances (samples, ranks, points)."""
    logs = np.log(squared)
    power = (1 - alpha) * dimension / 2
    if power:
        # As in Sums: measured from the dominant term, nothing overflows.
        origin = logs.max(axis=2) if power > 0 else logs.min(axis=2)
        powers = box_cox(logs - origin[..., None], power)
        means = origin + inverse_box_cox(powers.mean(axis=2).astype(np.float64), power)
    else:
        means = logs.mean(axis=2).astype(np.float64)
    log_unit_ball = log_volumes(np.ones((1, 1)), np.zeros((1, dimension)), False)[0, 0]
    return dimension / 2 * means + log_unit_ball + rank_offsets(ranks, squared.shape[2] - 1, alpha)
