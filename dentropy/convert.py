"""Streaming any input into a Zarr store that is quick to read."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from dentropy.cluster.graph import Graph
from dentropy.cluster.runner import Runner
from dentropy.columns import Selection
from dentropy.errors import DataError
from dentropy.progress import Progress, stage
from dentropy.sources import Source, counting_on, load, open_source
from dentropy.sources.delimited import TextTable
from dentropy.sources.files import open_text
from dentropy.sources.writer import Target, Writer, chunk_rows

# A source's chunk is decoded once for every block that overlaps it, so blocks are large,
# and grow to half of what reading takes anyway.
BLOCK_VALUES = 2**23


def convert(
    source: Any,
    target: str | os.PathLike,
    *,
    columns: Selection = None,
    overwrite: bool = False,
    client: Any = None,
    progress: Progress = None,
) -> Source:
    """Copy a table into a Zarr store in chunks of whole rows, in bounded memory.

    The store keeps the columns' names, and the precision in which they were stored. Missing
    values become NaN. An interrupted run leaves nothing that opens as a store.

    Parameters
    ----------
    source : array, table, path or URL
        Anything that ``dentropy.entropy`` takes, or a CSV file of any size.
    target : path or URL
        Where to write the store.
    columns : sequence of names or numbers, optional
        The columns to keep, in this order.
    overwrite : bool
        Whether to replace a Zarr store at ``target``. Nothing else is ever replaced.
    client : Client, address or scheduler file, optional
        The cluster to copy on, whose workers must reach both places. Text is read by the caller.
    progress : bool or callable, optional
        Whether to show progress on stderr; by default only on a terminal.

    Returns
    -------
    Source
        The new store, which every function that takes data accepts.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     store = convert({"x": [0.1, 0.7], "y": [2, 3]}, f"{folder}/table.zarr")
    >>> store.n_rows, store.columns.names
    (2, ('x', 'y'))
    """
    is_path = isinstance(source, str | os.PathLike)
    table = open_text(os.fspath(source), columns) if is_path else None
    if table is not None:
        place = Target(target, overwrite, table.label)
        _stream(table, place, progress)
    else:
        with counting_on(client, source):
            opened = open_source(source, columns)
        place = Target(target, overwrite, opened.label)
        _copy(opened, place, client, progress)
    return open_source(place.location)


def _copy(source: Source, target: Target, client: Any, progress: Progress) -> None:
    if source.n_rows == 0:
        raise DataError(f"{source.label} has no rows")
    columns = source.columns
    is_single = all(np.can_cast(dtype, np.float32) for dtype in columns.dtypes) and not any(columns.steps)
    dtype = np.dtype(np.float32 if is_single else np.float64)
    record = {"law": source.law} if source.law else {}
    with Runner(client, progress) as runner, target.create(source.n_rows, columns, dtype, **record) as writer:
        graph = Graph()
        shared, size = graph.share(writer), writer.chunk_rows
        blocks = source.blocks(max(1, max(BLOCK_VALUES, source.read_bytes // 16) // len(columns)))
        # A block writes the chunks that lie inside it, and hands its two ends to the chunks that it shares.
        ends: dict[int, list[Any]] = {}
        tasks = []
        for block, rows in zip(blocks, graph.include([block.rows for block in blocks]), strict=True):
            tasks.append(graph.add(_write_inner_chunks, shared, block.start, rows))
            for start in _shared_chunks(block.start, block.stop, size, source.n_rows):
                ends.setdefault(start, []).append(tasks[-1])
        writes = [graph.add(_write_shared_chunk, shared, start, *parts) for start, parts in ends.items()]
        runner.run(graph, [graph.add(_release, task) for task in tasks] + writes, "Converting")


def _shared_chunks(start: int, stop: int, size: int, n_rows: int) -> set[int]:
    """The first rows of the chunks that these rows fill only in part."""
    outer = {start - start % size, stop - 1 - (stop - 1) % size}
    return {top for top in outer if top < start or min(top + size, n_rows) > stop}


def _write_inner_chunks(writer: Writer, start: int, block: Any) -> dict[int, np.ndarray]:
    rows, size = load(block), writer.chunk_rows
    assert writer.n_rows is not None
    shared = _shared_chunks(start, start + len(rows), size, writer.n_rows)
    ends = {}
    for top in range(start - start % size, start + len(rows), size):
        part = rows[max(top - start, 0) : top + size - start]
        if top in shared:
            ends[top] = part.copy()
        else:
            writer.write(top, part)
    return ends


def _write_shared_chunk(writer: Writer, start: int, *ends: dict[int, np.ndarray]) -> None:
    writer.write(start, np.concatenate([parts[start] for parts in ends]))


def _release(ends: object) -> None:
    """Stands in for a block among the job's results, so that its ends are not kept."""


def _stream(table: TextTable, target: Target, progress: Progress) -> None:
    size = chunk_rows(None, len(table.columns))
    chunks = _regroup(table.batches(), size)
    first = next(chunks)
    n_rows = len(first) if len(first) < size else None
    with (
        target.create(n_rows, table.columns, np.dtype(np.float64)) as writer,
        stage("Converting", table.file_bytes, progress) as advance,
    ):
        written = shown = 0
        for chunk in chain([first], chunks):
            writer.write(written, chunk)
            written += len(chunk)
            advance(table.bytes_read - shown)
            shown = table.bytes_read
        writer.n_rows = written


def _regroup(batches: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """The same rows in arrays of ``size`` rows, and a last one with the rest."""
    held: list[np.ndarray] = []
    for batch in batches:
        held.append(batch)
        while sum(map(len, held)) >= size:
            rows = np.concatenate(held)
            yield rows[:size]
            held = [rows[size:]]
    if sum(map(len, held)):
        yield np.concatenate(held)
