"""Dask arrays and data frames, whose blocks stay tasks of their own graph."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np

from dentropy.columns import Columns, Selection
from dentropy.errors import DataError
from dentropy.sources.source import Block, Source, spans
from dentropy.sources.tables import frame_values
from dentropy.sources.values import as_rows, infer_objects, select, stack_columns, table_shape

CHUNK_NOTE = "rechunk it to smaller chunks of whole rows"


def from_dask(data: Any, selection: Selection) -> Source:
    """A source of a Dask array, data frame or series."""
    if isinstance(data, da.Array):
        return from_dask_array(data, selection, "the Dask array")
    if hasattr(data, "map_partitions") and hasattr(data, "ndim"):
        return _from_dask_frame(data.to_frame() if data.ndim == 1 else data, selection)
    raise DataError(f"cannot read rows from a Dask {type(data).__name__}; give a Dask array or data frame")


def from_dask_array(
    array: da.Array, selection: Selection, label: str, known: Columns | None = None
) -> Source:
    """A source of a Dask array. Unknown chunk sizes cost one more computation of it."""
    table_shape(array.shape, label)
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    n_rows, width = table_shape(array.shape, label)
    positions, columns = select(known or Columns.numbered(width, array.dtype), selection, label)
    chunk_bytes = int(np.prod(array.chunksize)) * array.itemsize
    if array.ndim == 1:
        array = array[:, None]
    if selection is not None:
        array = array[:, positions]
    blocks = partial(_blocks, array, columns)
    return Source(label, n_rows, columns, blocks, read_bytes=chunk_bytes, chunk_note=CHUNK_NOTE)


def _blocks(array: da.Array, columns: Columns, max_rows: int) -> list[Block]:
    ranges = spans(array.chunks[0], max_rows)
    if not ranges:
        return []
    pieces = array.rechunk((tuple(b - a for a, b in ranges), -1)).to_delayed().ravel()
    convert = dask.delayed(partial(_block_rows, columns))
    return [Block(a, b, convert(piece, a, b)) for (a, b), piece in zip(ranges, pieces, strict=True)]


def _block_rows(columns: Columns, values: Any, start: int, stop: int) -> np.ndarray:
    if len(values) != stop - start:
        raise DataError(
            f"the Dask collection gave {len(values)} rows where it promised {stop - start}; "
            "it must give the same rows each time it is computed, so persist it first"
        )
    return as_rows(values, columns, start)


def from_dask_columns(arrays: list[da.Array], columns: Columns, label: str) -> Source:
    """A source of one Dask array per column. Each becomes float64 by itself, where rounding is noticed."""
    converted = [
        array.map_blocks(partial(_column_rows, columns.take([j])), dtype=float, meta=np.empty(0))
        for j, array in enumerate(arrays)
    ]
    return from_dask_array(da.stack(converted, axis=1), None, label, columns)


def _column_rows(column: Columns, values: np.ndarray, block_info: Any = None) -> np.ndarray:
    return as_rows(values, column, block_info[0]["array-location"][0][0])[:, 0]


def join(pieces: Sequence[Any], lengths: Sequence[int], width: int) -> da.Array:
    """Delayed float64 rows as one Dask array."""
    arrays = [da.from_delayed(p, (n, width), float) for p, n in zip(pieces, lengths, strict=True) if n]
    return da.concatenate(arrays) if arrays else da.empty((0, width))


def _from_dask_frame(frame: Any, selection: Selection) -> Source:
    label = "the Dask data frame"
    dtypes = (column.dtype for column in frame_values(frame._meta))
    positions, columns = select(Columns.named(frame.columns, dtypes), selection, label)
    # Lengths come from the very tasks that give the rows: Dask may partition another query otherwise.
    partitions = frame.iloc[:, positions].to_delayed()
    lengths = dask.compute(*map(dask.delayed(len), partitions))
    convert = dask.delayed(partial(_partition_rows, columns))
    pieces = list(map(convert, partitions, accumulate(lengths, initial=0)))
    return from_dask_array(join(pieces, lengths, len(columns)), None, label, columns)


def _partition_rows(columns: Columns, partition: Any, start: int) -> np.ndarray:
    return stack_columns([infer_objects(column) for column in frame_values(partition)], columns, start)
