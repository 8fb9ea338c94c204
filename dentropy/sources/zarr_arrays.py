"""Rows from Zarr arrays, a few chunks at a time, with NaN where nothing was written."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import zarr

from dentropy.columns import Columns
from dentropy.errors import SourceNotFoundError
from dentropy.sources.faults import is_access_error, reading, retrying
from dentropy.sources.packing import Packing
from dentropy.sources.values import as_rows

TILE_BYTES = 32 * 2**20
# Zarr does not store a chunk that is all fill value. For so few cells that happens by chance.
MOST_CELLS_FILLED_BY_CHANCE = 16
# So many rows of nothing but the fill value at the end of a chunk are where a writer stopped.
FEWEST_UNWRITTEN_ROWS = 32
# A fill value such as -999 or 1e20 was chosen to mean "no data", wherever it stands.
SMALLEST_SENTINEL = 999


def packing_of(array: zarr.Array) -> Packing:
    """How the array's numbers are packed."""
    attributes = dict(array.attrs)
    if array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes:
        attributes.setdefault("_FillValue", array.fill_value)
    if array.dtype.kind in "fiu" and abs(float(array.fill_value or 0)) >= SMALLEST_SENTINEL:
        attributes.setdefault("_FillValue", array.fill_value)
    return Packing.of(attributes, array.dtype)


def _with_marker(array: zarr.Array) -> zarr.Array:
    """A view of the same chunks with another fill value, which data hardly ever holds.

    Zarr gives the fill value for an absent chunk without saying so. The view shows such chunks,
    even inside shards, and costs nothing when there are none.
    """
    if array.dtype.kind in "iu":
        marker: Any = np.iinfo(array.dtype).max - 1
        marker -= int(marker == array.fill_value)
    else:
        marker = np.nan if array.dtype.kind == "f" else not array.fill_value
    metadata = replace(array.metadata, fill_value=array.dtype.type(marker))
    return zarr.Array(zarr.AsyncArray(metadata, array.store_path))


class ArrayReader:
    """Reads some columns of one array. Workers get it pickled, so it holds no data."""

    def __init__(self, array: zarr.Array, positions: list[int], columns: Columns, label: str) -> None:
        self.array, self.columns, self.label = array, columns, label
        self.positions = np.array(positions)
        self.packing = packing_of(array)
        self.shape = (*array.shape, 1)[:2]
        self.chunk_rows, self.chunk_width = (*array.chunks, 1)[:2]
        self.chunk_bytes = self.chunk_rows * self.chunk_width * array.dtype.itemsize
        self.fill = array.fill_value or 0
        self.marked = _with_marker(array)

    @property
    def read_bytes(self) -> int:
        """A tile's stored bytes, its decoded chunks, their assembly and its float64 copy."""
        tile = min(max(TILE_BYTES, self.chunk_bytes), max(self.array.nbytes, self.chunk_bytes))
        return 2 * tile + 2 * min(tile, TILE_BYTES)

    def read_into(self, out: np.ndarray, start: int) -> None:
        """Fill ``out`` with the selected columns of the rows from ``start``."""
        for rows, band in self._tiles(start, start + len(out)):
            places = np.flatnonzero((band.start <= self.positions) & (self.positions < band.stop))
            stored, missing = self._read_tile(rows, band)
            picked = _as_slice(self.positions[places] - band.start)
            values = stored[:, picked].astype(self.packing.dtype, copy=False)
            if missing is not None:
                values = np.ma.array(values, mask=missing[:, picked])
            if values.dtype.kind != "f" or missing is not None:
                values = as_rows(values, self.columns.take(places.tolist()), rows.start)
            out[rows.start - start : rows.stop - start, _as_slice(places)] = values
        if self.packing.changes_values:
            out *= self.packing.scale
            out += self.packing.offset

    def _tiles(self, start: int, stop: int) -> Iterator[tuple[slice, slice]]:
        """Rectangles of whole chunks that cover the wanted cells, each of about TILE_BYTES or one chunk."""
        most = max(1, TILE_BYTES // (self.chunk_rows * self.chunk_width * np.dtype(float).itemsize))
        needed = np.unique(self.positions // self.chunk_width)
        for run in np.split(needed, np.flatnonzero(np.diff(needed) > 1) + 1):
            for chunks in np.array_split(run, -(-len(run) // most)):
                left, right = int(chunks[0]) * self.chunk_width, int(chunks[-1] + 1) * self.chunk_width
                height = self.chunk_rows * (most // len(chunks))
                for top in range(start - start % self.chunk_rows, stop, height):
                    yield (
                        slice(max(top, start), min(top + height, stop)),
                        slice(left, min(right, self.shape[1])),
                    )

    def _read_tile(self, rows: slice, band: slice) -> tuple[np.ndarray, np.ndarray | None]:
        """The stored values, and which of them are missing if any may be."""
        stored = self._fetch(self.marked, rows, band)
        masks = []
        corners = stored[np.ix_(self._chunk_starts(rows, 0), self._chunk_starts(band, 1))]
        if self._is_marker(corners).any():
            self._check_present()
            marked = self._is_marker(stored)
            if not np.isnan(self.fill):
                stored = self._fetch(self.array, rows, band)
                cells = np.outer(self._chunk_extents(rows, 0), self._chunk_extents(band, 1))
                marked &= (stored == self.fill) & (cells > MOST_CELLS_FILLED_BY_CHANCE)
            masks.append(marked)
        if stored.dtype.kind == "f" and 1 < stored.shape[1] == self.shape[1]:
            masks += self._unwritten_ends(stored, rows)
        masks += [stored == mark for mark in self.packing.missing if not np.isnan(mark)]
        return stored, np.logical_or.reduce(masks) if masks else None

    def _unwritten_ends(self, stored: np.ndarray, rows: slice) -> list[np.ndarray]:
        """A mask of the rows that a writer left at the fill value in a chunk that it began, if any."""
        starts = self._chunk_starts(rows, 0)
        stops = np.append(starts[1:], len(stored))
        blank_end = (stored[stops - 1] == self.fill).all(axis=1)
        if not blank_end.any():
            return []
        mask = np.zeros(stored.shape, bool)
        for top, bottom in zip(starts[blank_end], stops[blank_end], strict=True):
            written = np.flatnonzero((stored[top:bottom] != self.fill).any(axis=1))
            first = top + (written[-1] + 1 if len(written) else 0)
            # A whole chunk of the fill value that is stored all the same was written on purpose.
            whole = first == top and (rows.start + top) % self.chunk_rows == 0
            mask[first:bottom] = bottom - first >= FEWEST_UNWRITTEN_ROWS and not whole
        return [mask]

    def _is_marker(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values) if values.dtype.kind == "f" else values == self.marked.fill_value

    def _chunk_starts(self, span: slice, axis: int) -> np.ndarray:
        """Where each chunk begins within a span of rows or columns."""
        size = (self.chunk_rows, self.chunk_width)[axis]
        return np.arange(-(span.start % size), span.stop - span.start, size).clip(0)

    def _chunk_extents(self, span: slice, axis: int) -> np.ndarray:
        """For each row or column, the length of its chunk within the array."""
        size = (self.chunk_rows, self.chunk_width)[axis]
        return np.minimum(size, self.shape[axis] - np.arange(span.start, span.stop) // size * size)

    def _check_present(self) -> None:
        """On a machine that cannot see the store, every chunk would look absent."""
        try:
            retrying(partial(zarr.open_array, self.array.store_path, mode="r"))
        except FileNotFoundError:
            raise SourceNotFoundError(
                f"{self.label} is gone, or this worker cannot see it; every worker must reach it by that path"
            ) from None

    def _fetch(self, array: zarr.Array, rows: slice, band: slice) -> np.ndarray:
        def get(*spans: slice) -> np.ndarray:
            return np.asarray(array[spans[: array.ndim]]).reshape(spans[0].stop - spans[0].start, -1)

        with reading(f"rows {rows.start} to {rows.stop - 1} of {self.label}"):
            try:
                return retrying(partial(get, rows, band))
            except Exception as error:
                if not is_access_error(error):
                    corners = (
                        rows.start + self._chunk_starts(rows, 0),
                        band.start + self._chunk_starts(band, 1),
                    )
                    for row, column in product(*(starts.tolist() for starts in corners)):
                        with reading(f"chunk {self._key(row, column)} of {self.label}"):
                            get(slice(row, row + 1), slice(column, column + 1))
                raise

    def _key(self, *cell: int) -> str:
        """The name of the stored object that holds a cell."""
        sizes = self.array.shards or self.array.chunks
        return self.array.metadata.encode_chunk_key(
            tuple(i // size for i, size in zip(cell, sizes, strict=False))
        )


def _as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Consecutive positions as a slice, which NumPy copies several times faster."""
    consecutive = (np.diff(positions) == 1).all()
    return slice(positions[0], positions[-1] + 1) if consecutive else positions


@dataclass(frozen=True, repr=False)
class RowReader:
    """Reads whole rows from arrays that stand side by side."""

    readers: list[ArrayReader]

    def __call__(self, start: int, stop: int) -> np.ndarray:
        edges = np.cumsum([0, *(len(reader.columns) for reader in self.readers)])
        rows = np.empty((stop - start, edges[-1]))
        for reader, left, right in zip(self.readers, edges, edges[1:], strict=False):
            reader.read_into(rows[:, left:right], start)
        return rows
