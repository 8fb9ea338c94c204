"""How a stream of readings is cut into the samples whose entropy is estimated."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dentropy.errors import DataError, OptionError
from dentropy.options import check_choice, check_number

SAMPLES = ("sensors", "rows")
#: With fewer points than this there is hardly a choice of neighbours.
_FEWEST_SENSORS, _FEWEST_ROWS = 3, 4


@dataclass(frozen=True)
class Windows:
    """Window i holds the ``length`` rows from row ``i * step`` on."""

    length: int
    step: int
    #: What a point is: one sensor's readings in the window ("sensors"), or one row ("rows").
    sample: str
    #: Earlier rows whose mean is taken from each reading, or 0.
    baseline: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", check_count("window", self.length, 1))
        object.__setattr__(self, "step", check_count("step", self.step, 1))
        object.__setattr__(self, "baseline", check_count("baseline", self.baseline, 0))
        check_choice("sample", self.sample, SAMPLES)
        if self.sample == "rows" and self.length < _FEWEST_ROWS:
            raise OptionError(f"a window of {self.length} rows is too small a sample; try window=100")

    @property
    def history(self) -> int:
        """Rows before a window's last one that its score depends on."""
        return self.length - 1 + self.baseline

    def check_fit(self, n_rows: int, n_columns: int) -> None:
        """Refuse data that holds no window."""
        if n_rows <= self.history:
            raise DataError(
                f"the data has {n_rows} time steps and one window needs {self.history + 1}; "
                "rows are time steps, so transpose the data or shorten the window"
            )
        if self.sample == "sensors" and n_columns < _FEWEST_SENSORS:
            raise DataError(
                f"{n_columns} sensor(s) are too few to be a sample; "
                "use sample='rows' with a longer window to take the rows of each window as the sample"
            )

    def shape(self, n_columns: int) -> tuple[int, int]:
        """The points in each sample, and their dimension."""
        return (n_columns, self.length) if self.sample == "sensors" else (self.length, n_columns)

    def ends(self, n_rows: int) -> range:
        """The last row of every window."""
        return range(self.length - 1, n_rows, self.step)

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """Each reading less the mean of those present among the ``baseline`` before it."""
        rows = np.where(np.isinf(rows), np.nan, rows)
        if not self.baseline:
            return rows
        residuals = np.full(rows.shape, np.nan)
        current = rows[self.baseline :]
        total, count = np.zeros(current.shape), np.zeros(current.shape)
        # Summing differences, not a running total, gives a stuck sensor exactly 0 in any block.
        with np.errstate(invalid="ignore", over="ignore"):
            for first in range(self.baseline):
                change = current - rows[first : first + len(current)]
                present = np.isfinite(change)
                np.add(total, change, out=total, where=present)
                count += present
            residuals[self.baseline :] = total / count
        return residuals

    def cut(self, rows: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """The samples (len(ends), points, dimension) of the windows that end at these positions."""
        by_sensor = sliding_window_view(rows, self.length, axis=0)[ends - self.length + 1]
        return by_sensor if self.sample == "sensors" else by_sensor.transpose(0, 2, 1)


def check_count(name: str, value: int, least: int) -> int:
    """An option that must be given, as a whole number."""
    return int(
        check_number(name, value, f"that is whole, from {least} up", lambda x: x >= least and x == int(x))
    )
