"""Count, range, mean and standard deviation of the complete rows, mergeable across blocks."""

from dataclasses import dataclass

import numpy as np

from dentropy.compiled import compiled, read_only

#: Squares of deviations outside this range would overflow or vanish.
SAFE_RANGE = (1e-140, 1e140)


@compiled
def _scan(rows: np.ndarray, first: int, lag: int, unit: np.ndarray) -> tuple[int, int, int, np.ndarray]:
    """Rows summed, rows incomplete, the first of those, and five statistics per column.

    Every row is tested for missing values, but only rows ``first::lag`` are summed. Sums are taken
    about the first of them, so that an offset costs no precision.
    """
    totals = np.zeros((5, rows.shape[1]))
    low, high, origin, sums, squares = totals[0], totals[1], totals[2], totals[3], totals[4]
    low[:], high[:] = np.inf, -np.inf
    count, missing, first_missing, wanted = 0, 0, -1, first
    for i in range(len(rows)):
        nan_if_missing = 0.0
        for j in range(rows.shape[1]):
            nan_if_missing += 0.0 * rows[i, j]
        if nan_if_missing != 0:
            first_missing = first_missing if missing else i
            missing += 1
        elif i == wanted:
            for j in range(rows.shape[1]):
                value = rows[i, j]
                if count == 0:
                    origin[j] = value / unit[j]
                deviation = value / unit[j] - origin[j]
                low[j], high[j] = min(low[j], value), max(high[j], value)
                sums[j] += deviation
                squares[j] += deviation * deviation
            count += 1
        if i == wanted:
            wanted += lag
    return count, missing, first_missing, totals


@dataclass(frozen=True)
class Moments:
    """Statistics of the complete rows, and a tally of the others."""

    count: int
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    missing: int
    #: Row, column and value of the first missing entry.
    first_missing: tuple[int, int, float] | None

    @classmethod
    def of(cls, rows: np.ndarray, start: int, lag: int) -> "Moments":
        rows, unit = read_only(rows), np.ones(rows.shape[1])
        count, missing, row, totals = _scan(rows, -start % lag, lag, unit)
        size = np.abs(totals[:2]).max(axis=0)
        if count and not SAFE_RANGE[0] < size.min() <= size.max() < SAFE_RANGE[1]:
            unit = _power_of_two(size)
            totals = _scan(rows, -start % lag, lag, unit)[3]
        low, high, origin = totals[:3]
        shift, square = totals[3:] / max(count, 1)
        scale = np.sqrt(np.maximum(square - shift**2, 0))
        first_missing = None
        if missing:
            column = int(np.isfinite(rows[row]).argmin())
            first_missing = (start + row, column, float(rows[row, column]))
        return cls(count, low, high, (origin + shift) * unit, scale * unit, missing, first_missing)

    def merge(*parts: "Moments") -> "Moments":
        count = sum(part.count for part in parts)
        shares = np.array([part.count for part in parts]) / max(count, 1)
        means, scales = np.array([part.mean for part in parts]), np.array([part.scale for part in parts])
        unit = _power_of_two(np.maximum(np.abs(means), scales).max(axis=0))
        means, scales = means / unit, scales / unit
        mean = shares @ means
        return Moments(
            count,
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
            mean * unit,
            np.sqrt(shares @ (scales**2 + (means - mean) ** 2)) * unit,
            sum(part.missing for part in parts),
            min((part.first_missing for part in parts if part.first_missing), default=None),
        )


def _power_of_two(size: np.ndarray) -> np.ndarray:
    """A unit near each size that divides without rounding."""
    return np.ldexp(1.0, np.frexp(size)[1] - 1)
