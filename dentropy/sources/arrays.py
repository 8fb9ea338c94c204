"""NumPy arrays, in memory or memory-mapped, and whatever NumPy can turn into one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dentropy.columns import Columns, Selection
from dentropy.errors import DataError
from dentropy.sources.source import Block, Source, in_memory, regular_blocks, regular_spans
from dentropy.sources.values import as_rows, infer_objects, select, stack_columns, table_shape


def as_array(data: Any, label: str) -> np.ndarray:
    """Lists and other array-likes as an array."""
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise DataError(f"the rows of {label} differ in length") from None
    if array.ndim == 0:
        raise DataError(f"cannot read rows from a {type(data).__name__}; give an array, a table or a path")
    return array


def from_array(data: Any, selection: Selection, label: str = "the array") -> Source:
    """A source of an array, whose fields are its columns if it has any."""
    array = as_array(data, label)
    n_rows, width = table_shape(array.shape, label)
    if array.dtype == object:
        from dentropy.sources.tables import from_columns

        values = np.ma.where(np.ma.getmaskarray(array), None, array).data.reshape(n_rows, width)
        return from_columns(range(width), list(values.T), selection, label)
    positions, columns = select(_describe(array, width, label), selection, label)
    wanted = None if selection is None else positions
    if isinstance(array, np.memmap):
        return Source(label, n_rows, columns, partial(_mapped_blocks, array, wanted, columns))
    return in_memory(label, columns, _rows(array, wanted, columns, 0))


def from_npy(path: str, selection: Selection) -> Source:
    """A source of a local .npy file, which each read maps anew so that no pages stay resident."""
    array = np.lib.format.open_memmap(path, "r")
    source = from_array(array, selection, path)
    wanted = None if selection is None else _describe(array, array[:1].size, path).positions(selection)
    read = partial(_read_npy, path, wanted, source.columns)
    return replace(source, blocks=partial(regular_blocks, read, source.n_rows, 1))


def _describe(array: np.ndarray, width: int, label: str) -> Columns:
    names = array.dtype.names
    if names is None:
        return Columns.numbered(width, array.dtype)
    if array.ndim > 1:
        raise DataError(f"{label} has named fields in two dimensions; flatten it to one record per sample")
    return Columns.named(names, (array.dtype[name] for name in names))


def _rows(array: np.ndarray, wanted: list[int] | None, columns: Columns, start: int) -> np.ndarray:
    if array.dtype.names:
        return stack_columns([infer_objects(array[name]) for name in columns.names], columns, start)
    return as_rows(array if wanted is None or array.ndim == 1 else array[:, wanted], columns, start)


def _mapped_blocks(
    array: np.ndarray, wanted: list[int] | None, columns: Columns, max_rows: int
) -> list[Block]:
    spans = regular_spans(len(array), 1, max_rows)
    return [Block(a, b, partial(_rows, array[a:b], wanted, columns, a)) for a, b in spans]


def _read_npy(path: str, wanted: list[int] | None, columns: Columns, start: int, stop: int) -> np.ndarray:
    rows = _rows(np.lib.format.open_memmap(path, "r")[start:stop], wanted, columns, start)
    return np.require(rows, requirements="O")
