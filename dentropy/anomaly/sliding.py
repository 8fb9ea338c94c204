"""The entropy of a recording, window by window."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dentropy.anomaly.calibration import Calibration
from dentropy.anomaly.stream import map_blocks
from dentropy.anomaly.windows import Windows
from dentropy.cluster.runner import Runner
from dentropy.columns import Selection
from dentropy.options import Options
from dentropy.progress import Progress
from dentropy.sources import counting_on, open_source


def sliding_entropy(
    data: Any,
    alpha: float = 1.0,
    *,
    window: int = 3,
    step: int = 1,
    sample: str = "sensors",
    weights: str | Sequence[float] = "uniform",
    k: int | None = None,
    c0: float | None = None,
    transform: str = "auto",
    columns: Selection = None,
    base: float | None = None,
    rng: Any = None,
    client: Any = None,
    progress: Progress = None,
) -> np.ndarray:
    """Estimate the Rényi entropy of each window of a recording.

    The scaling and the weights are fixed once and nothing is fitted per window, so scores can be
    compared over time. Rounded readings are spread across their rounding step, points with a missing
    reading are left out of their window, and equal points count once.

    Parameters
    ----------
    data : array, Zarr array, Dask collection, path or URL, shape (time, sensors)
        It is read a block of time at a time, and need not fit in memory.
    alpha : float
        The order of the entropy; 1 is Shannon's.
    window, step : int
        Window ``i`` holds rows ``i * step`` up to ``i * step + window``.
    sample : {"sensors", "rows"}
        With "sensors", each sensor's ``window`` successive readings are one point. With "rows", each
        row of the window is one point.
    weights : {"uniform", "single", "first-order", "optimized", "adaptive"} or sequence of float
        Weights over neighbour ranks. Uniform ones give the steadiest scores. The last three trade
        some of that for less bias.
    k : int, optional
        The largest rank. Uniform weights use 16, or a quarter of the points if that is less.
    c0 : float, optional
        The constant of the optimized weights; chosen from the data if not given.
    transform : {"auto", "standardize", "none"}
        Whether to give every sensor the same centre and scale before the search. "auto" does so
        only when the sample is "rows".
    columns, base, rng, client, progress
        As for :func:`dentropy.entropy`.

    Returns
    -------
    ndarray, shape ((time - window) // step + 1,)
        In nats, unless ``base`` is given. NaN only where a window has fewer than two points.

    Examples
    --------
    Where the noise of 200 sensors doubles, the entropy of three readings rises by 3 log 2 = 2.08.

    >>> readings = np.random.default_rng(0).standard_normal((400, 200))
    >>> readings[200:] *= 2
    >>> scores = sliding_entropy(readings)
    >>> scores.shape
    (398,)
    >>> round(float(scores[200:].mean() - scores[:198].mean()), 1)
    2.1
    """
    options = Options(alpha, weights, k, c0, transform, base=base, rng=rng)
    windows = Windows(window, step, sample)
    with counting_on(client, data):
        source = open_source(data, columns)
    windows.check_fit(source.n_rows, len(source.columns))
    ends = windows.ends(source.n_rows)
    with Runner(client, progress) as runner:
        scorer = Calibration.sample(source, windows, options, runner, ends).scorer()
        scores = map_blocks(scorer.scores, source, ends, windows.history, runner, "scoring")
    return scores / math.log(options.base) if options.base else scores
