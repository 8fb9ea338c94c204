"""Parquet files and folders of them, read by row groups."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dentropy.columns import Columns, Selection
from dentropy.errors import DataError
from dentropy.sources.faults import reading, retrying
from dentropy.sources.locations import filesystem, without_secrets
from dentropy.sources.source import Block, Source, spans
from dentropy.sources.values import select, stack_columns

BATCH_VALUES = 2**20
BUFFER_BYTES = 2**20
# A column that is being read holds its buffer, a page and its dictionary.
BYTES_PER_COLUMN = 3 * 2**20


class RowGroup(NamedTuple):
    path: str
    number: int
    start: int
    stop: int


def from_parquet(location: str, selection: Selection, label: str) -> Source:
    """A source of the files' columns. An index that pandas stored is not among them."""
    fs, root = filesystem(location)
    paths = [root] if fs.isfile(root) else sorted(_data_files(fs, root), key=_natural_order)
    if not paths:
        raise DataError(f"{label} holds no Parquet files")
    groups: list[RowGroup] = []
    columns, end = select(_describe(_footer(fs, paths[0])[0]), selection, label)[1], 0
    if len(set(columns.names)) < len(columns):
        raise DataError(f"{label} has several columns of one name")
    for path in paths:
        schema, sizes = _footer(fs, path)
        columns = _promoted(columns, _describe(schema), without_secrets(path))
        edges = list(accumulate(sizes, initial=end))
        groups += [RowGroup(path, j, edges[j], edges[j + 1]) for j, size in enumerate(sizes) if size]
        end = edges[-1]
    read_bytes = 3 * 8 * BATCH_VALUES + len(columns) * BYTES_PER_COLUMN
    return Source(label, end, columns, partial(_blocks, fs, groups, columns), read_bytes=read_bytes)


def _data_files(fs: Any, root: str) -> list[str]:
    """The files of a folder, less the hidden ones and side files such as _SUCCESS or README.md."""
    shown = [path for path in fs.find(root) if not re.search(r"/[._]", path.removeprefix(root))]
    return [path for path in shown if re.search(r"(\.parq[^/]*|\.pq|/[^/.]*)$", path, re.IGNORECASE)]


def _natural_order(path: str) -> list[Any]:
    """So that part.10 follows part.9, and a time series stays in order."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path)]


def _footer(fs: Any, path: str) -> tuple[pa.Schema, list[int]]:
    """A file's schema and the sizes of its row groups."""

    def read() -> pq.ParquetFile:
        with fs.open(path) as file:
            return pq.ParquetFile(file)

    with reading(without_secrets(path)):
        parquet = retrying(read)
    sizes = [parquet.metadata.row_group(j).num_rows for j in range(parquet.num_row_groups)]
    return parquet.schema_arrow, sizes


def _describe(schema: pa.Schema) -> Columns:
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    fields = [field for field in schema if field.name not in index]
    steps = (10.0**-field.type.scale if pa.types.is_decimal(field.type) else None for field in fields)
    return Columns(tuple(f.name for f in fields), tuple(_dtype(f.type) for f in fields), tuple(steps))


def _dtype(kind: pa.DataType) -> np.dtype:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return np.dtype(kind.to_pandas_dtype())
    if pa.types.is_decimal(kind):
        return np.dtype(float)
    if pa.types.is_temporal(kind):
        return np.dtype("m8[s]" if pa.types.is_duration(kind) else "M8[s]")
    return np.dtype(str if "string" in str(kind) else object)


def _promoted(columns: Columns, available: Columns, label: str) -> Columns:
    """Files may differ in a column's dtype, as when pandas turns integers with gaps into floats."""
    if absent := [name for name in columns.names if name not in available.names]:
        raise DataError(f"{label} has no column {absent[0]!r}, unlike the first file beside it")
    _, own = select(available, columns.names, label)
    return Columns(columns.names, tuple(map(np.promote_types, columns.dtypes, own.dtypes)), columns.steps)


def _blocks(fs: Any, groups: list[RowGroup], columns: Columns, max_rows: int) -> list[Block]:
    starts = [group.start for group in groups]
    return [
        Block(
            a,
            b,
            partial(_read, fs, groups[bisect_right(starts, a) - 1 : bisect_left(starts, b)], columns, a, b),
        )
        for a, b in spans((group.stop - group.start for group in groups), max_rows)
    ]


def _read(fs: Any, groups: list[RowGroup], columns: Columns, start: int, stop: int) -> np.ndarray:
    rows = np.empty((stop - start, len(columns)))

    def fill(group: RowGroup) -> None:
        top = group.start
        for batch in _batches(fs, group, columns):
            low, high = max(top, start), min(top + len(batch), stop)
            if low < high:
                values = [_masked(batch[name][low - top : high - top]) for name in columns.names]
                rows[low - start : high - start] = stack_columns(values, columns, low)
            top += len(batch)
            if top >= min(stop, group.stop):
                return
        raise ValueError("it has fewer rows than when it was opened")

    for group in groups:
        with reading(f"row group {group.number} of {without_secrets(group.path)}"):
            retrying(partial(fill, group))
    return rows


def _batches(fs: Any, group: RowGroup, columns: Columns) -> Iterator[pa.RecordBatch]:
    with fs.open(group.path) as file:
        parquet = pq.ParquetFile(
            file, buffer_size=BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        size = max(1, BATCH_VALUES // len(columns))
        yield from parquet.iter_batches(size, [group.number], list(columns.names), use_threads=False)


def _masked(column: pa.Array) -> np.ndarray:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if column.null_count == 0 and pa.types.is_floating(column.type):
        return np.from_dlpack(column)  # to_numpy would import pandas
    if column.null_count == 0 or not pa.types.is_integer(column.type):
        return column.to_numpy(zero_copy_only=False)
    return np.ma.array(column.fill_null(0).to_numpy(), mask=column.is_null().to_numpy(zero_copy_only=False))
