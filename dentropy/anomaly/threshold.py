"""The alarm threshold for a stated false-alarm rate, from scores that are correlated in time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from dentropy.errors import DataError
from dentropy.options import check_choice, check_number

DIRECTIONS = ("both", "up", "down")
#: Clustering is measured among at least this many of the highest scores, or a quarter of all.
_FEWEST_EXCEEDANCES = 50
#: A short series hides long clusters, but overlap alone makes them about a third as long as a window.
_OVERLAP_PER_CLUSTER = 3


@dataclass(frozen=True)
class Alarm:
    """Goes off where the entropy departs from ``centre`` by more than ``threshold``."""

    rate: float
    direction: str
    centre: float = math.nan
    threshold: float = math.nan

    def __post_init__(self) -> None:
        rate = check_number("false_alarm_rate", self.rate, "between 0 and 0.5", lambda x: 0 < x < 0.5)
        object.__setattr__(self, "rate", rate)
        check_choice("direction", self.direction, DIRECTIONS)

    def fitted(self, quiet: np.ndarray, overlap: int) -> Alarm:
        """Set from the entropies of quiet windows, each sharing readings with ``overlap`` before it."""
        if len(quiet) < 1 / self.rate:
            raise _too_few(len(quiet), self.rate, (overlap + 1) / _OVERLAP_PER_CLUSTER)
        if not np.ptp(quiet):
            raise DataError("the quiet readings never change, so they set no threshold")
        centred = replace(self, centre=float(np.median(quiet)))
        return replace(centred, threshold=threshold_for(centred.departures(quiet), self.rate, overlap))

    def departures(self, entropy: np.ndarray) -> np.ndarray:
        """How far each entropy lies from the quiet one, in the direction that is watched."""
        change = entropy - self.centre
        if self.direction == "both":
            return np.abs(change)
        return change if self.direction == "up" else -change

    @property
    def limits(self) -> tuple[float | None, float | None]:
        """The lowest and the highest entropy that raise no alarm; None on a side that is not watched."""
        low, high = self.centre - self.threshold, self.centre + self.threshold
        return None if self.direction == "up" else low, None if self.direction == "down" else high


def runs(flags: np.ndarray, gap: int = 0) -> np.ndarray:
    """The (first, last) positions of each run of true flags. Runs at most ``gap`` apart are joined."""
    at = np.flatnonzero(flags)
    if not len(at):
        return np.empty((0, 2), np.int64)
    breaks = np.diff(at) > gap + 1
    return np.column_stack([at[np.r_[True, breaks]], at[np.r_[breaks, True]]])


def threshold_for(scores: np.ndarray, rate: float, overlap: int) -> float:
    """The level that a share ``rate`` of fresh scores exceeds, on average over sets of quiet scores.

    Overlapping windows make high scores come in clusters. With clusters of c scores, n scores are
    worth n / c independent ones, and fresh data exceeds the j-th highest of those with probability
    j / (n / c + 1). The plain quantile ignores this, and gives too many alarms after a short fit.
    """
    n = len(scores)
    share = max(rate, min(_FEWEST_EXCEEDANCES / n, 0.25))
    high = scores >= np.quantile(scores, 1 - share)
    # High scores that share readings belong together, unless they are so common that chance joins them.
    cluster = high.sum() / len(runs(high, gap=min(overlap, int(0.25 / share))))
    cluster = max(cluster, (overlap + 1) / _OVERLAP_PER_CLUSTER)
    rank = rate * (n + cluster) - (cluster - 1) / 2
    if rank < 1:
        raise _too_few(n, rate, cluster)
    return float(np.quantile(scores, (n - rank) / (n - 1)))


def _too_few(count: int, rate: float, cluster: float) -> DataError:
    needed = math.ceil((max(cluster, 1) + 1) / (2 * rate))
    return DataError(
        f"{count} quiet windows with a score cannot set a false-alarm rate of {rate:g}: that takes at least "
        f"{needed}, and ten times as many to be precise; give more quiet data or a higher rate"
    )
