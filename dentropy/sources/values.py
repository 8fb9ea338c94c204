"""Which stored values count as real numbers, and how they become float64."""

from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from dentropy.columns import Columns, Selection, listing
from dentropy.errors import DataError

LARGEST_EXACT_INTEGER = 2**53
NUMERIC_KINDS = "fiub"
OTHER_KINDS = {"c": "complex numbers", "M": "dates", "m": "durations", **dict.fromkeys("UST", "text")}


def table_shape(shape: tuple[int, ...], label: str) -> tuple[int, int]:
    """The rows and columns of an array of one or two dimensions."""
    if len(shape) not in (1, 2):
        raise DataError(
            f"{label} has {len(shape)} dimensions, shape {tuple(shape)}; "
            "reshape it to two, with one row per sample"
        )
    return shape[0], shape[1] if len(shape) == 2 else 1


def select(available: Columns, selection: Selection, label: str) -> tuple[list[int], Columns]:
    """The positions and description of the selected columns, all of which must hold real numbers."""
    positions = available.positions(selection)
    columns = available if selection is None else available.take(positions)
    if not positions:
        raise DataError(f"{label} has no columns")
    for position, dtype in enumerate(columns.dtypes):
        if dtype.kind not in NUMERIC_KINDS:
            kept = columns.take([j for j, t in enumerate(columns.dtypes) if t.kind in NUMERIC_KINDS])
            content = OTHER_KINDS.get(dtype.kind, "categories or other objects")
            refuse_column(f"{columns.describe(position)} of {label} holds {content}", kept.names)
    return positions, columns


def refuse_column(fault: str, numeric: tuple[str, ...]) -> NoReturn:
    """Refuse a column that does not hold numbers, and offer those that do."""
    remedy = f"; choose among {listing(numeric)} with the columns option" if numeric else ""
    raise DataError(f"{fault}, not real numbers{remedy}")


def refuse_integer(value: object, place: str) -> NoReturn:
    """Refuse an integer that float64 would round, since its neighbours would become ties."""
    raise DataError(
        f"{place} holds {value}, an integer too large for float64 to keep exactly; subtract a "
        "reference value from the column, or leave it out with the columns option"
    )


def infer_objects(values: np.ndarray) -> np.ndarray:
    """An array of Python objects as numbers, with None masked, or else as what it holds."""
    if values.dtype != object:
        return values
    missing = np.array([value is None for value in values.flat], bool).reshape(values.shape)
    kinds = set(map(type, values[~missing]))
    if any(issubclass(kind, str) for kind in kinds):
        return values.astype(str)
    if not all(issubclass(kind, Real | Decimal) for kind in kinds):
        return values
    filled = np.where(missing, 0, values)
    if all(issubclass(kind, Integral) for kind in kinds):
        largest = max(filled.flat, key=abs, default=0)
        if abs(largest) > np.iinfo(np.int64).max:
            refuse_integer(largest, "the data")
        return np.ma.array(filled.astype(np.int64), mask=missing)
    return np.ma.array(filled.astype(float), mask=missing)


def as_rows(values: Any, columns: Columns, start: int = 0) -> np.ndarray:
    """Numbers as float64 rows in C order, with NaN where masked. ``start`` numbers the first row."""
    # getattr spares plain arrays the import of numpy.ma.
    mask = getattr(values, "mask", None)
    stored = np.asarray(values if mask is None else values.filled(0)).reshape(len(values), len(columns))
    rows = np.ascontiguousarray(stored, np.float64)
    if stored.dtype.kind in "iu" and stored.itemsize == 8 and stored.size:
        _check_exact(stored, rows, columns, start)
    if mask is not None and mask.any():
        rows[mask.reshape(rows.shape)] = np.nan
    return rows


def _check_exact(stored: np.ndarray, rows: np.ndarray, columns: Columns, start: int) -> None:
    if max(rows.max(), -rows.min()) < LARGEST_EXACT_INTEGER:
        return
    with np.errstate(invalid="ignore"):
        rounded = rows.astype(stored.dtype) != stored
    if rounded.any():
        row, column = np.unravel_index(rounded.argmax(), rounded.shape)
        refuse_integer(stored[row, column], f"row {start + row} of {columns.describe(int(column))}")


def stack_columns(values: list[Any], columns: Columns, start: int = 0) -> np.ndarray:
    """``as_rows`` for one array per column, each with its own dtype."""
    rows = np.empty((len(values[0]), len(values)))
    for position, column in enumerate(values):
        rows[:, position] = as_rows(column, columns.take([position]), start)[:, 0]
    return rows
