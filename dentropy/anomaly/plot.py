"""A detection as a picture: entropy over time, and the ROC curve when there are labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from dentropy.anomaly.threshold import runs
from dentropy.plots import Figure

if TYPE_CHECKING:
    from dentropy.anomaly.detection import Detection

#: A longer recording is drawn as the extremes of this many stretches, which hides no peak.
_MOST_STRETCHES = 4000


def draw(detection: Detection) -> Figure:
    """The whole figure."""
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    if detection.roc:
        over_time, roc = figure.subplots(1, 2, width_ratios=(3, 1))
        _draw_roc(roc, detection)
    else:
        over_time = figure.subplots()
    _draw_entropy(over_time, detection)
    figure.legend(loc="outside lower left", ncols=4, frameon=False)
    return figure


def _draw_entropy(axes: Any, detection: Detection) -> None:
    steps = len(detection.entropy)
    width = -(-steps // _MOST_STRETCHES)
    starts = np.arange(0, steps, width)
    extremes = [extreme.reduceat(detection.entropy, starts) for extreme in (np.fmin, np.fmax)]
    axes.plot(starts.repeat(2), np.column_stack(extremes).ravel(), linewidth=0.7, label="entropy")
    limits = [limit for limit in detection.alarm.limits if limit is not None]
    axes.hlines(limits, 0, steps, color="black", linestyle="dashed", linewidth=0.8, label="threshold")

    def shade(flags: np.ndarray, gap: int, heights: tuple[float, float], **style: Any) -> None:
        spans = runs(np.logical_or.reduceat(flags, starts), gap // width)
        bars = [(first * width, (last + 1 - first) * width) for first, last in spans]
        axes.broken_barh(bars, heights, transform=axes.get_xaxis_transform(), **style)

    # Spans are in axes heights, which must not count towards the entropy's limits.
    low, high = axes.get_ylim()
    axes.set(
        xlim=(0, steps), ylim=(low, high + 0.05 * (high - low)), xlabel="time step", ylabel="entropy (nats)"
    )
    shade(detection.alarms, detection.gap, (0.96, 0.04), color="tab:red", linewidth=0.6, label="event")
    if detection.labels is not None:
        shade(detection.labels, 0, (0, 1), color="0.87", zorder=0, label="labelled anomaly")
    axes.set_title(detection.source, parse_math=False, usetex=False)


def _draw_roc(axes: Any, detection: Detection) -> None:
    assert detection.roc
    axes.plot(detection.roc.false_alarm_rate, detection.roc.detection_rate)
    axes.plot(detection.share_flagged(False), detection.share_flagged(True), "o", color="black", markersize=4)
    axes.set(xlabel="false-alarm rate", ylabel="detection rate", title=f"ROC, AUC {detection.roc.auc:.3f}")
