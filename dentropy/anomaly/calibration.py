"""Fixing the scaling and the weights once, from rows and windows drawn across the whole recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dentropy.anomaly.scaling import Scaling, rounding_steps
from dentropy.anomaly.scoring import Scorer
from dentropy.anomaly.search import nearest
from dentropy.anomaly.stream import map_blocks
from dentropy.anomaly.windows import Windows
from dentropy.cluster.runner import Runner
from dentropy.errors import DataError
from dentropy.estimators.adaptive import adaptive
from dentropy.estimators.curve import Curve
from dentropy.estimators.sums import Sums
from dentropy.estimators.terms import rank_offsets, row_terms
from dentropy.estimators.weights import first_order_weights, optimized_weights, uniform_weights
from dentropy.options import Options
from dentropy.randomness import permute
from dentropy.sources import Source

#: Rows that set the scaling: this many or four windows' worth, within a limit on their readings.
_SAMPLE_ROWS, _MOST_SAMPLE_VALUES, _FEWEST_SAMPLE_ROWS = 2048, 2**21, 64
#: Rows that are enough when all sensors share one scale.
_SHARED_SCALE_ROWS = 512
#: Points, in whole windows, that set the weights.
_SAMPLE_POINTS = 2**14
#: Beyond this many ranks the default's scores grow more biased and slower, and hardly steadier.
_UNIFORM_RANKS = 16
_FOLDS = 8


@dataclass(frozen=True)
class Calibration:
    """Rows sampled from the windows that end at ``ends``, and the scorers that follow from them."""

    source: Source
    windows: Windows
    options: Options
    runner: Runner
    ends: np.ndarray | range
    numbers: np.ndarray
    residuals: np.ndarray
    rounding: np.ndarray

    @classmethod
    def sample(
        cls, source: Source, windows: Windows, options: Options, runner: Runner, ends: np.ndarray | range
    ) -> "Calibration":
        """Read the sample, in one pass."""
        most = max(_MOST_SAMPLE_VALUES // len(source.columns), _FEWEST_SAMPLE_ROWS)
        wanted = _SAMPLE_ROWS if _standardizes(windows, options) else _SHARED_SCALE_ROWS
        count = min(max(wanted, 4 * windows.length), most)
        # Each window stands for the rows that the one before did not hold, unless windows are few.
        fresh = min(windows.step, windows.length) if len(ends) >= windows.length else windows.length
        which, back = np.divmod(_draw(len(ends) * fresh, count, options.seed), fresh)
        numbers = np.unique(_take(ends, which) - back)
        rows = map_blocks(partial(_pick, windows), source, numbers, windows.baseline, runner, "sampling")
        rounding = rounding_steps(rows[:, 0], source.columns.steps)
        return cls(source, windows, options, runner, ends, numbers, rows[:, 1], rounding)

    def scorer(self) -> Scorer:
        """The scorer that suits the whole sample."""
        ranks = self.options.ranks(self.windows.shape(len(self.source.columns))[0])
        if self.options.weights == "uniform" and self.options.k is None:
            ranks = ranks[:_UNIFORM_RANKS]
        scaling = self._scaling(self.residuals)
        uniform = Scorer(self.windows, scaling, self.options.alpha, ranks, uniform_weights(ranks))
        return replace(uniform, weights=self._weights(uniform))

    def held_out_scores(self, scorer: Scorer) -> np.ndarray:
        """Each window's score under a scaling fitted to other stretches of time.

        Readings fit a scaling learned from themselves better than fresh ones will, so their own
        scores would put a threshold too low.
        """
        starts = _take(self.ends, np.arange(1, _FOLDS) * len(self.ends) // _FOLDS)
        folds = np.searchsorted(starts, self.numbers, side="right")
        scorers = [
            replace(scorer, scaling=self._scaling(others)) if np.isfinite(others).any() else scorer
            for others in (self.residuals[folds != fold] for fold in range(_FOLDS))
        ]
        score = partial(_score_folds, scorers, starts)
        return map_blocks(
            score, self.source, self.ends, self.windows.history, self.runner, "scoring quiet data"
        )

    def _scaling(self, residuals: np.ndarray) -> Scaling:
        standardize = _standardizes(self.windows, self.options)
        shape = self.windows.shape(len(self.source.columns))
        return Scaling.fit(residuals, self.rounding, shape, standardize, self.options.seed)

    def _weights(self, uniform: Scorer) -> np.ndarray:
        options, ranks = self.options, uniform.ranks
        points, dimension = self.windows.shape(len(self.source.columns))
        if options.weights in ("uniform", "single"):
            return uniform.weights
        if options.weights == "first-order":
            return first_order_weights(ranks, options.alpha, dimension)
        if isinstance(options.weights, tuple):
            return np.array(options.weights)[ranks - 1]

        ends = _take(self.ends, _draw(len(self.ends), max(_SAMPLE_POINTS // points, 1), options.seed))
        samples = map_blocks(
            uniform.samples, self.source, ends, self.windows.history, self.runner, "weighing"
        )
        curve = _typical_curve(samples, ranks, options.alpha)
        if options.weights == "adaptive":
            return adaptive(curve).weights
        return optimized_weights(curve, options.c0)[0]


def _standardizes(windows: Windows, options: Options) -> bool:
    return options.transform == "standardize" or (options.transform == "auto" and windows.sample == "rows")


def _draw(size: int, count: int, seed: int) -> np.ndarray:
    """Ascending random positions. Evenly spaced ones could fall in step with a polling cycle."""
    return np.sort(permute(np.arange(min(count, size)), size, seed, "calibration"))


def _take(ends: np.ndarray | range, positions: np.ndarray) -> np.ndarray:
    return np.array([ends[position] for position in positions])


def _pick(windows: Windows, rows: np.ndarray, start: int, numbers: np.ndarray) -> np.ndarray:
    """The readings and the residuals of the given rows, side by side."""
    return np.stack([rows[numbers - start], windows.residuals(rows)[numbers - start]], axis=1)


def _score_folds(
    scorers: Sequence[Scorer], starts: np.ndarray, rows: np.ndarray, start: int, ends: np.ndarray
) -> np.ndarray:
    folds = np.searchsorted(starts, ends, side="right")
    return np.concatenate([scorers[f].scores(rows, start, ends[folds == f]) for f in np.unique(folds)])


def _typical_curve(samples: np.ndarray, ranks: np.ndarray, alpha: float) -> Curve:
    """The samples' mean per-k entropies, with the noise of one sample."""
    dimension = samples.shape[2]
    sums = []
    for squared, count in zip(*nearest(samples, ranks), strict=True):
        if count > ranks[-1]:
            offsets = rank_offsets(ranks, count - 1, alpha)
            distances = squared[:, :count].T.astype(np.float64)
            terms = row_terms(distances, np.zeros((count, dimension)), np.zeros(count), offsets, False)
            sums.append(Sums.of(terms, alpha))
    if not sums:
        raise DataError(
            f"no window sampled has more than k={ranks[-1]} distinct complete points to choose weights from; "
            'lower k or use weights="uniform"'
        )
    points = round(np.mean([part.count for part in sums]))
    values = np.mean([part.entropies for part in sums], axis=0)
    covariance = np.mean([part.covariance for part in sums], axis=0)
    return Curve(ranks, values, covariance, alpha, dimension, points, points, normal_reference=False)
