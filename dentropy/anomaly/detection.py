"""What a detector found in one recording."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dentropy import __version__
from dentropy.anomaly.threshold import Alarm, runs
from dentropy.columns import Columns

_MOST_EVENTS_LISTED = 20
#: Points of the ROC curve that are reported; its area is always that of the whole curve.
_MOST_ROC_POINTS = 1000


class Event(NamedTuple):
    """Flagged steps from ``start`` to ``end`` inclusive, with the highest score at step ``peak``."""

    start: int
    end: int
    peak: int
    peak_score: float
    peak_entropy: float


class Roc(NamedTuple):
    """The share of quiet and of anomalous steps flagged as the threshold falls, and the curve's area."""

    false_alarm_rate: np.ndarray
    detection_rate: np.ndarray
    auc: float


@dataclass(frozen=True, eq=False)
class Detection:
    """The result of :meth:`EntropyDetector.detect`. Its arrays have one entry per time step."""

    #: In nats. NaN before the first whole window, and where readings are missing from all sensors.
    entropy: np.ndarray = field(repr=False)
    alarm: Alarm
    #: Alarms at most this many steps apart rest on some of the same readings, and make one event.
    gap: int
    labels: np.ndarray | None = field(repr=False)
    source: str
    settings: dict[str, Any] = field(repr=False)

    @cached_property
    def scores(self) -> np.ndarray:
        """The departure from the quiet entropy in nats, so higher is more abnormal; 0 if unscored."""
        return np.nan_to_num(self.alarm.departures(self.entropy), copy=False)

    @cached_property
    def alarms(self) -> np.ndarray:
        """Whether each step is flagged."""
        return (self.scores > self.alarm.threshold) & self.scored

    @property
    def scored(self) -> np.ndarray:
        """Whether each step has an entropy."""
        return ~np.isnan(self.entropy)

    @cached_property
    def events(self) -> list[Event]:
        """The runs of flagged steps, in order of time."""
        events = []
        for start, end in runs(self.alarms, self.gap).tolist():
            peak = start + int(self.scores[start : end + 1].argmax())
            events.append(Event(start, end, peak, float(self.scores[peak]), float(self.entropy[peak])))
        return events

    @cached_property
    def roc(self) -> Roc | None:
        """Over the scored steps. None unless labels were given, and mark steps of both kinds."""
        if self.labels is None:
            return None
        labels = self.labels[self.scored]
        if labels.all() or not labels.any():
            return None
        from sklearn.metrics import auc, roc_curve

        false_alarms, detections, _ = roc_curve(labels, self.scores[self.scored])
        travelled = false_alarms + detections
        kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_ROC_POINTS)))
        return Roc(false_alarms[kept], detections[kept], float(auc(false_alarms, detections)))

    def share_flagged(self, anomalous: bool) -> float | None:
        """The share flagged of the scored steps with that label, or None if there are none."""
        if self.labels is None:
            return None
        alarms = self.alarms[self.scored & (self.labels == anomalous)]
        return float(alarms.mean()) if len(alarms) else None

    def summary(self) -> dict[str, Any]:
        """Everything but the scores, the events and the ROC curve, as strict JSON."""
        summary = {
            "dentropy": __version__,
            "source": self.source,
            "settings": self.settings,
            "quiet_entropy": self.alarm.centre,
            "threshold": self.alarm.threshold,
            "steps": len(self.entropy),
            "unscored_steps": int((~self.scored).sum()),
            "flagged_steps": int(self.alarms.sum()),
        }
        if self.labels is not None:
            summary["against_labels"] = {
                "auc": self.roc.auc if self.roc else None,
                "false_alarm_rate": self.share_flagged(False),
                "detection_rate": self.share_flagged(True),
            }
        return summary

    def to_dict(self, scores: bool = True) -> dict[str, Any]:
        """The result as strict JSON, with null for unscored steps. ``scores=False`` omits the steps."""
        report = self.summary() | {"events": [event._asdict() for event in self.events]}
        if self.roc:
            report["roc"] = {
                "false_alarm_rate": self.roc.false_alarm_rate.tolist(),
                "detection_rate": self.roc.detection_rate.tolist(),
            }
        if scores:
            for name, values in ("scores", self.scores), ("entropy", self.entropy):
                report[name] = np.where(self.scored, values, np.array(None)).tolist()
        return report

    def to_zarr(self, target: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write a Zarr array of entropy, score and alarm by step, with the events in its attributes."""
        from dentropy.sources.writer import Target

        table = {"entropy": self.entropy, "score": self.scores, "alarm": self.alarms}
        columns = Columns.named(table, (values.dtype for values in table.values()))
        steps, report = len(self.entropy), self.to_dict(scores=False)
        with Target(target, overwrite, self.source).create(
            steps, columns, np.dtype(float), detection=report
        ) as writer:
            for start in range(0, steps, writer.chunk_rows):
                chunk = slice(start, start + writer.chunk_rows)
                writer.write(start, np.column_stack([values[chunk] for values in table.values()]))

    def plot(self, target: str | os.PathLike[str] | None = None) -> Any:
        """Draw the entropy, the events and any ROC curve. Returns the figure, and saves it if asked."""
        from dentropy.anomaly.plot import draw
        from dentropy.plots import save

        figure = draw(self)
        if target is not None:
            save(figure, target)
        return figure

    def __str__(self) -> str:
        lines = [
            f"events: {len(self.events):,}, with {self.alarms.sum():,} of {len(self.entropy):,} steps "
            f"flagged and {(~self.scored).sum():,} unscored",
            f"quiet entropy {self.alarm.centre:.3f} nats; threshold {self.alarm.threshold:.3f} nats from it, "
            f"for a false-alarm rate of {self.alarm.rate:g}",
        ]
        if self.roc:
            lines.append(
                f"against the labels: AUC {self.roc.auc:.4f}; flagged {self.share_flagged(True):.1%} of "
                f"anomalous and {self.share_flagged(False):.1%} of quiet steps"
            )
        elif self.labels is not None:
            lines.append("no ROC curve: the labels mark steps of one kind only")
        listed = sorted(sorted(self.events, key=lambda event: -event.peak_score)[:_MOST_EVENTS_LISTED])
        if len(listed) < len(self.events):
            lines.append(f"the {len(listed)} strongest:")
        if listed:
            lines.append(f"{'start':>10} {'end':>10} {'peak':>10} {'score':>8} {'entropy':>8}")
        lines += ["{:>10} {:>10} {:>10} {:>8.3f} {:>8.3f}".format(*event) for event in listed]
        return "\n".join(lines)
