"""Tables in memory: named columns, and pandas."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from dentropy.columns import Columns, Selection
from dentropy.errors import DataError
from dentropy.sources.source import Source, in_memory
from dentropy.sources.values import infer_objects, select, stack_columns


def from_columns(
    names: Iterable[object], values: list[np.ndarray], selection: Selection, label: str
) -> Source:
    """A source of one array per column."""
    values = [infer_objects(column) for column in values]
    positions, columns = select(Columns.named(names, (column.dtype for column in values)), selection, label)
    values = [values[j] for j in positions]
    for position, column in enumerate(values):
        if column.ndim != 1:
            raise DataError(
                f"{columns.describe(position)} of {label} has shape {column.shape}, not one value per row; "
                "leave it out with the columns option"
            )
        if len(column) != len(values[0]):
            raise DataError(
                f"{columns.describe(position)} of {label} has {len(column)} values, "
                f"but {columns.describe(0)} has {len(values[0])}"
            )
    return in_memory(label, columns, stack_columns(values, columns))


def from_mapping(table: Mapping, selection: Selection, label: str = "the table") -> Source:
    """A source of a dictionary of columns."""
    values = [np.array(v, object) if isinstance(v, list) else np.asanyarray(v) for v in table.values()]
    return from_columns(table, values, selection, label)


def from_pandas(data: Any, selection: Selection, label: str = "the data frame") -> Source:
    """A source of a DataFrame or a Series. The index is not a column."""
    frame = data.to_frame() if data.ndim == 1 else data
    return from_columns(frame.columns, frame_values(frame), selection, label)


def frame_values(frame: Any) -> list[np.ndarray]:
    """The columns of a DataFrame as NumPy arrays, masked where pandas marks a missing value."""
    return [_series_values(series) for _, series in frame.items()]


def _series_values(series: Any) -> np.ndarray:
    dtype = series.dtype
    if dtype.name == "category":
        return np.empty(len(series), "V0")
    if dtype.kind == "O":
        is_text = dtype.type is str
        return np.empty(len(series), "U1") if is_text else series.to_numpy(object, na_value=None)
    if dtype.kind in "Mm":
        return np.empty(len(series), f"{dtype.kind}8[s]")
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "fiub":
        return np.ma.array(series.to_numpy(dtype.numpy_dtype, na_value=0), mask=series.isna().to_numpy())
    return series.to_numpy()
