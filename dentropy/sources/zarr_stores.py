"""Finding the table in a Zarr store: an array, a group's lone array, or its one-dimensional variables."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import zarr
from zarr.storage import FsspecStore, LocalStore, MemoryStore, StorePath, ZipStore

from dentropy.columns import Columns, Selection, listing
from dentropy.errors import DataError
from dentropy.sources.faults import reading, retrying
from dentropy.sources.locations import absolute, without_secrets
from dentropy.sources.source import Source, in_memory, regular_blocks
from dentropy.sources.values import select, table_shape
from dentropy.sources.zarr_arrays import ArrayReader, RowReader, packing_of

ATTRIBUTE = "dentropy"
FORMAT_VERSION = 1


def from_zarr(data: Any, selection: Selection, label: str | None = None) -> Source:
    """A source of a Zarr array, group, store or URL."""
    node = data
    if not isinstance(data, zarr.Array | zarr.Group):
        with reading(label or "the Zarr store"):
            node = retrying(partial(zarr.open, data, mode="r"))
    label = label or _label(node)
    with reading(label):
        node = _portable(node)
        if isinstance(node, zarr.Array):
            return _from_array(node, selection, label)
        return _from_group(node, selection, label)


def _label(node: zarr.Array | zarr.Group) -> str:
    store = node.store
    if isinstance(store, FsspecStore):
        root = without_secrets(store.fs.unstrip_protocol(store.path))
    elif isinstance(store, LocalStore | ZipStore):
        root = absolute(str(store.root if isinstance(store, LocalStore) else store.path))
    else:
        return f"the Zarr {type(node).__name__.lower()}"
    return f"{root}/{node.path}".rstrip("/")


def _portable(node: zarr.Array | zarr.Group) -> zarr.Array | zarr.Group:
    """The same node by an absolute path, since workers have their own working directory."""
    store = node.store
    if isinstance(store, LocalStore) and not store.root.is_absolute():
        store = LocalStore(store.root.absolute(), read_only=True)
    elif isinstance(store, ZipStore) and store.read_only and not store.path.is_absolute():
        store = ZipStore(store.path.absolute(), mode="r")
    else:
        return node
    return zarr.open(store, path=node.path, mode="r")


def _dimensions(array: zarr.Array) -> tuple[str, ...]:
    names: Any = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    return tuple(names)


def _variables(group: zarr.Group) -> dict[str, zarr.Array]:
    """The arrays at any depth, less those that xarray wrote as coordinates."""
    members = dict(sorted(retrying(partial(group.members, max_depth=None))))
    arrays = {name: member for name, member in members.items() if isinstance(member, zarr.Array)}
    coordinates = {name for array in arrays.values() for name in _dimensions(array)}
    for node in (group, *members.values()):
        coordinates.update(str(node.attrs.get("coordinates", "")).split())
    return {name: array for name, array in arrays.items() if array.basename not in coordinates}


def _from_group(group: zarr.Group, selection: Selection, label: str) -> Source:
    variables = _variables(group)
    if not variables:
        raise DataError(f"{label} is a Zarr group in which no array can be found; give the array's own path")
    name, first = next(iter(variables.items()))
    if len(variables) == 1 and first.ndim != 1:
        return _from_array(first, selection, f"{label}/{name}")

    arrays = list(variables.values())
    packings = [packing_of(array) for array in arrays]
    available = Columns(
        tuple(variables), tuple(p.precision for p in packings), tuple(p.step for p in packings)
    )
    chosen = (
        [arrays[j] for j in available.positions(selection)] if any(a.ndim == 1 for a in arrays) else arrays
    )
    layouts = {(array.shape, _dimensions(array), array.path.rpartition("/")[0]) for array in chosen}
    if len(layouts) > 1 or chosen[0].ndim != 1:
        shapes = [f"{name} {array.shape}" for name, array in variables.items()]
        raise DataError(
            f"{label} holds several arrays: {listing(shapes)}; add one's name to the path, "
            "or choose one-dimensional ones of equal length with the columns option"
        )
    _, columns = select(available, selection, label)
    readers = [
        ArrayReader(array, [0], columns.take([j]), f"{label}/{columns.names[j]}")
        for j, array in enumerate(chosen)
    ]
    return _from_readers(readers, columns, label)


def _from_array(array: zarr.Array, selection: Selection, label: str) -> Source:
    _, width = table_shape(array.shape, label)
    record: Any = array.attrs.get(ATTRIBUTE, {})
    if record.get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise DataError(f"{label} was written by a newer dentropy, in format {record['format']}; upgrade")
    if len(record.get("names", ())) == width:
        available = Columns(
            tuple(record["names"]), tuple(map(np.dtype, record["dtypes"])), tuple(record["steps"])
        )
    else:
        packing = packing_of(array)
        available = Columns.numbered(width, packing.precision, packing.step)
        available = replace(available, names=_column_labels(array) or available.names)
    positions, columns = select(available, selection, label)
    source = _from_readers([ArrayReader(array, positions, columns, label)], columns, label)
    return replace(source, law=record.get("law") if len(columns) == len(record.get("names", ())) else None)


def _column_labels(array: zarr.Array) -> tuple[str, ...]:
    """The text coordinate that xarray stores beside an array for its second dimension, if any."""
    dimensions = _dimensions(array)
    if len(dimensions) != 2 or not dimensions[1]:
        return ()
    store = array.store
    if array.path:
        parent = StorePath(store, array.path.rpartition("/")[0])
    elif isinstance(store, LocalStore):
        parent = StorePath(LocalStore(store.root.parent, read_only=True))
    elif isinstance(store, FsspecStore):
        parent = StorePath(FsspecStore(store.fs, read_only=True, path=store.path.rpartition("/")[0]))
    else:
        return ()
    try:
        labels = zarr.open_array(parent / dimensions[1], mode="r")
    except (FileNotFoundError, PermissionError):
        return ()
    is_text = labels.dtype.kind in "UTO" and labels.shape == array.shape[1:]
    return tuple(map(str, np.asarray(labels[:]))) if is_text else ()


def _from_readers(readers: list[ArrayReader], columns: Columns, label: str) -> Source:
    read = RowReader(readers)
    largest = max(readers, key=lambda reader: reader.chunk_bytes)
    array, n_rows = largest.array, largest.shape[0]
    store = array.store
    # Pickling would copy a store in memory for every block, and truncate a zip that is open for writing.
    if isinstance(store, MemoryStore) or (isinstance(store, ZipStore) and not store.read_only):
        source = in_memory(label, columns, read(0, n_rows))
    else:
        blocks = partial(regular_blocks, read, n_rows, largest.chunk_rows)
        source = Source(label, n_rows, columns, blocks, read_bytes=largest.read_bytes)
    return replace(source, chunk_note=_chunk_note(largest), missing_note=_missing_note(array))


def _chunk_note(reader: ArrayReader) -> str:
    return (
        f"each chunk of shape {reader.array.chunks} takes {reader.chunk_bytes / 2**20:,.0f} MiB to read; "
        "rewrite the store with `dentropy convert` on a machine with that much memory"
    )


def _missing_note(array: zarr.Array) -> str:
    note = "chunks that were never written count as missing"
    if array.fill_value is None or np.isnan(array.fill_value):
        return note
    return (
        f"{note}, and Zarr does not write those that hold only the fill value {array.fill_value}; "
        "if such values are real, pass dask.array.from_zarr(path), which takes them as they are"
    )
