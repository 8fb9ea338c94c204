"""A detector that learns the entropy of quiet readings and flags departures from it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dentropy.anomaly.calibration import Calibration
from dentropy.anomaly.detection import Detection
from dentropy.anomaly.stream import map_blocks
from dentropy.anomaly.threshold import Alarm
from dentropy.anomaly.windows import Windows, check_count
from dentropy.cluster.runner import Runner
from dentropy.columns import Selection
from dentropy.errors import DataError
from dentropy.options import Options
from dentropy.progress import Progress
from dentropy.sources import Source, counting_on, open_source

#: The share of the windows in an average that must have a score.
_LEAST_SCORED_SHARE = 0.9


class EntropyDetector(OutlierMixin, BaseEstimator):
    """Flag the time steps at which the entropy of a sensor network departs from its quiet level.

    Each reading, less the mean of the ``baseline`` before it, is divided by its sensor's quiet spread.
    A step's entropy is that of the latest window of these, so it depends on no later reading.

    Parameters
    ----------
    false_alarm_rate : float
        The share of quiet steps to flag, below 0.5.
    direction : {"both", "up", "down"}
        The changes of entropy to flag.
    baseline : int
        The earlier readings whose mean is removed. With 0, each sensor's quiet median is removed
        instead, and a lasting shift stays in alarm.
    smooth : int
        The latest windows whose entropies are averaged. More find a slight but lasting change, later.
    window, step, sample, alpha, weights, k, c0, columns, rng
        As for :func:`sliding_entropy`.

    Attributes
    ----------
    quiet_entropy_ : float
        The median entropy of the quiet windows, in nats.
    threshold_ : float
        The departure from it, in nats, beyond which a step is flagged.
    offset_ : float
        ``-threshold_``, so that ``decision_function = score_samples - offset_``.
    k_values_, weights_ : ndarray
        The neighbour ranks and their weights.
    n_features_in_ : int
        The number of sensors.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> quiet, readings = rng.normal(60, 2, (2, 3000, 100))
    >>> readings[500:520] += rng.normal(0, 4, (20, 100))
    >>> detection = EntropyDetector(false_alarm_rate=0.001).fit(quiet).detect(readings)
    >>> max(detection.events, key=lambda event: event.end - event.start).start
    500
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        *,
        direction: str = "both",
        baseline: int = 4,
        smooth: int = 1,
        window: int = 3,
        step: int = 1,
        sample: str = "sensors",
        alpha: float = 0.8,
        weights: str | Sequence[float] = "uniform",
        k: int | None = None,
        c0: float | None = None,
        columns: Selection = None,
        rng: Any = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.direction = direction
        self.baseline = baseline
        self.smooth = smooth
        self.window = window
        self.step = step
        self.sample = sample
        self.alpha = alpha
        self.weights = weights
        self.k = k
        self.c0 = c0
        self.columns = columns
        self.rng = rng

    def fit(
        self, X: Any, y: Any = None, *, quiet: Any = None, client: Any = None, progress: Progress = None
    ) -> EntropyDetector:
        """Fix the scaling, the weights and the threshold on readings without anomalies.

        Parameters
        ----------
        X : array, Zarr array, Dask collection, path or URL, shape (time, sensors)
        y : ignored
        quiet : boolean array of shape (time,), optional
            The steps of ``X`` to learn from; all of them by default.
        client, progress
            As for :func:`dentropy.entropy`.
        """
        options = Options(self.alpha, self.weights, self.k, self.c0, "standardize", rng=self.rng)
        windows = Windows(self.window, self.step, self.sample, self.baseline)
        smooth = check_count("smooth", self.smooth, 1)
        alarm = Alarm(self.false_alarm_rate, self.direction)
        with counting_on(client, X):
            source = open_source(X, self.columns)
        windows.check_fit(source.n_rows, len(source.columns))
        ends = windows.ends(source.n_rows) if quiet is None else _quiet_ends(windows, source, quiet)
        with Runner(client, progress) as runner:
            calibration = Calibration.sample(source, windows, options, runner, ends)
            scorer = calibration.scorer()
            held_out = calibration.held_out_scores(scorer)
        scores = np.full(len(windows.ends(source.n_rows)), np.nan)
        scores[(np.asarray(ends) + 1 - windows.length) // windows.step] = held_out
        scores = _trailing_mean(scores, smooth)
        alarm = alarm.fitted(scores[np.isfinite(scores)], windows.history // windows.step + smooth - 1)

        self._scorer, self._smooth, self._alarm, self._names = scorer, smooth, alarm, source.columns.names
        self._settings = {
            "false_alarm_rate": alarm.rate,
            "direction": alarm.direction,
            "baseline": windows.baseline,
            "smooth": smooth,
            "window": windows.length,
            "step": windows.step,
            "sample": windows.sample,
            "alpha": options.alpha,
            "k_values": scorer.ranks.tolist(),
            "weights": scorer.weights.tolist(),
            "seed": options.seed,
        }
        self.quiet_entropy_, self.threshold_, self.offset_ = alarm.centre, alarm.threshold, -alarm.threshold
        self.k_values_, self.weights_ = scorer.ranks, scorer.weights
        self.n_features_in_ = len(source.columns)
        return self

    def detect(
        self, X: Any, labels: Any = None, *, client: Any = None, progress: Progress = None
    ) -> Detection:
        """Score every step of a recording, and gather the flagged steps into events.

        Parameters
        ----------
        X : array, Zarr array, Dask collection, path or URL, shape (time, sensors)
        labels : array, path or URL, shape (time,), optional
            True or above 0 during an anomaly. With them the result has a ROC curve.
        client, progress
            As for :func:`dentropy.entropy`.
        """
        check_is_fitted(self)
        windows = self._scorer.windows
        with counting_on(client, X):
            source = open_source(X, self.columns)
        self._check_sensors(source)
        windows.check_fit(source.n_rows, len(source.columns))
        ends = windows.ends(source.n_rows)
        with Runner(client, progress) as runner:
            truth = None if labels is None else _read_labels(labels, source.n_rows, runner)
            scores = map_blocks(self._scorer.scores, source, ends, windows.history, runner, "scoring")
        entropy = np.full(source.n_rows, np.nan)
        entropy[ends.start :] = _trailing_mean(scores, self._smooth).repeat(
            np.diff(ends, append=source.n_rows)
        )
        gap = windows.history + (self._smooth - 1) * windows.step
        return Detection(entropy, self._alarm, gap, truth, source.label, self._settings)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus each step's departure from the quiet entropy, so lower is more abnormal; 0 if unscored."""
        return -self.detect(X).scores

    def decision_function(self, X: Any) -> np.ndarray:
        """``score_samples`` shifted so that flagged steps are negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """-1 for each flagged step and 1 for the others."""
        return np.where(self.detect(X).alarms, -1, 1)

    def _check_sensors(self, source: Source) -> None:
        if len(source.columns) != self.n_features_in_:
            raise DataError(
                f"the data has {len(source.columns)} sensors but the detector was fitted on "
                f"{self.n_features_in_}; rows are time steps and columns are the same sensors"
            )
        for position, (name, fitted) in enumerate(zip(source.columns.names, self._names, strict=True)):
            if name != fitted and not (name.isdigit() or fitted.isdigit()):
                raise DataError(
                    f"sensor {position} is {name!r} but was {fitted!r} in the quiet data; "
                    "name the sensors in order with the columns option"
                )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _trailing_mean(scores: np.ndarray, count: int) -> np.ndarray:
    """The mean of each score and the ``count - 1`` before it, or NaN if too many are missing."""
    if count == 1:
        return scores

    def trailing_sum(values: np.ndarray) -> np.ndarray:
        sums = np.nancumsum(values)
        sums[count:] -= sums[:-count]
        return sums

    present = trailing_sum(np.isfinite(scores))
    return trailing_sum(scores) / np.where(present >= _LEAST_SCORED_SHARE * count, present, np.nan)


def _quiet_ends(windows: Windows, source: Source, quiet: Any) -> np.ndarray:
    """The ends of the windows that depend on quiet steps alone."""
    quiet = np.asarray(quiet)
    if quiet.dtype != bool or quiet.shape != (source.n_rows,):
        raise DataError(
            f"quiet must hold True or False for each of the {source.n_rows} steps, "
            f"not {quiet.dtype} of shape {quiet.shape}"
        )
    ends = np.asarray(windows.ends(source.n_rows))
    disturbed = np.r_[0, np.cumsum(~quiet)]
    ends = ends[disturbed[ends + 1] == disturbed[np.maximum(ends - windows.history, 0)]]
    if not (ends >= windows.history).any():
        raise DataError(
            f"one window needs {windows.history + 1} quiet steps in a row; mark more steps as quiet"
        )
    return ends


def _read_labels(labels: Any, n_rows: int, runner: Runner) -> np.ndarray:
    with counting_on(runner.client, labels):
        source = open_source(labels)
    if (source.n_rows, len(source.columns)) != (n_rows, 1):
        raise DataError(
            f"labels must be one column with a value for each of the {n_rows} steps, "
            f"not {source.n_rows} by {len(source.columns)}"
        )
    return map_blocks(_is_anomalous, source, range(n_rows), 0, runner, "reading labels")


def _is_anomalous(rows: np.ndarray, start: int, numbers: np.ndarray) -> np.ndarray:
    if (bad := np.flatnonzero(~(rows[:, 0] >= 0))).size:
        raise DataError(
            f"the label of step {start + bad[0]} is {rows[bad[0], 0]:g}; "
            "labels are 0 when quiet and above 0 during an anomaly"
        )
    return rows[:, 0] > 0
