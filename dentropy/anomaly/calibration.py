"""Fixing the scaling and the weights once, from rows and windows drawn across the whole recording."""

from dataclasses import replace
from functools import partial

import numpy as np

from dentropy.anomaly.scaling import Scaling, rounding_step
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

#: Rows that set the scaling, and the most readings among them.
_SAMPLE_ROWS, _SAMPLE_VALUES = 2048, 2**21
#: Points, in whole windows, that set the weights.
_SAMPLE_POINTS = 2**14
#: Beyond this many ranks the default's scores grow more biased and slower, and hardly steadier.
_UNIFORM_RANKS = 16


def calibrate(
    source: Source, windows: Windows, options: Options, runner: Runner, ends: np.ndarray | range
) -> Scorer:
    """The scorer that suits the windows ending at the rows ``ends``."""
    n_columns = len(source.columns)
    points, dimension = windows.shape(n_columns)
    ranks = options.ranks(points)
    if options.weights == "uniform" and options.k is None:
        ranks = ranks[:_UNIFORM_RANKS]
    scaling = _fit_scaling(source, windows, options, runner, ends)
    scorer = Scorer(windows, scaling, options.alpha, ranks, uniform_weights(ranks))
    if options.weights in ("uniform", "single"):
        return scorer
    if options.weights == "first-order":
        return replace(scorer, weights=first_order_weights(ranks, options.alpha, dimension))
    if isinstance(options.weights, tuple):
        return replace(scorer, weights=np.array(options.weights)[ranks - 1])

    drawn = np.asarray([ends[i] for i in _draw(len(ends), max(_SAMPLE_POINTS // points, 1), options.seed)])
    samples = map_blocks(scorer.samples, source, drawn, windows.history, runner, "choosing weights")
    curve = _typical_curve(samples, ranks, options.alpha)
    weights = (
        adaptive(curve).weights if options.weights == "adaptive" else optimized_weights(curve, options.c0)[0]
    )
    return replace(scorer, weights=weights)


def _draw(size: int, count: int, seed: int) -> np.ndarray:
    """Ascending random positions. Evenly spaced ones could fall in step with a polling cycle."""
    return np.sort(permute(np.arange(min(count, size)), size, seed, "calibration"))


def _fit_scaling(
    source: Source, windows: Windows, options: Options, runner: Runner, ends: np.ndarray | range
) -> Scaling:
    # Each window stands for its rows that the window before did not hold.
    fresh = min(windows.step, windows.length) if len(ends) >= windows.length else windows.length
    count = min(_SAMPLE_ROWS, max(_SAMPLE_VALUES // len(source.columns), 64))
    which, back = np.divmod(_draw(len(ends) * fresh, count, options.seed), fresh)
    numbers = np.unique(np.array([ends[i] for i in which]) - back)
    sample = map_blocks(partial(_pick, windows), source, numbers, windows.baseline, runner, "sampling")
    readings, residuals = sample[:, 0], sample[:, 1]
    rounding = np.array(
        [
            known or rounding_step(column)
            for known, column in zip(source.columns.steps, readings.T, strict=True)
        ]
    )
    standardize = options.transform == "standardize" or (
        options.transform == "auto" and windows.sample == "rows"
    )
    return Scaling.fit(residuals, rounding, standardize, options.seed)


def _pick(windows: Windows, rows: np.ndarray, start: int, numbers: np.ndarray) -> np.ndarray:
    """The readings and the residuals of the given rows, side by side."""
    return np.stack([rows[numbers - start], windows.residuals(rows)[numbers - start]], axis=1)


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
