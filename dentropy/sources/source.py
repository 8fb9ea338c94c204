"""The one shape that every input takes: a description, and blocks of rows to read on demand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dentropy.columns import Columns
from dentropy.laws import true_entropy


class Block(NamedTuple):
    """Rows ``start`` to ``stop``, as float64 in C order, which must not be written to.

    ``rows`` is a picklable callable without arguments, or a ``dask.delayed`` for a Dask collection.
    """

    start: int
    stop: int
    rows: Any


def load(rows: Any) -> np.ndarray:
    """A block's rows inside a task, where Dask has already computed those that were delayed."""
    return rows() if callable(rows) else rows


def joined_rows(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Loaded blocks as one array, with no copy of a single one."""
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


@dataclass(frozen=True, eq=False)
class Source:
    """An opened input.

    Attributes
    ----------
    label : str
        Names the input, without credentials.
    blocks : callable
        ``blocks(max_rows)`` lists blocks that cover the rows in order, along chunks where they fit.
    array : ndarray or None
        All the rows, if they are in memory.
    read_bytes : int
        The memory that reading one block needs beyond its result.
    chunk_note : str or None
        What to tell the user if ``read_bytes`` is too much.
    missing_note : str or None
        What to tell the user if values are missing.
    law : str or None
        The law that ``simulate`` drew the rows from.
    """

    label: str
    n_rows: int
    columns: Columns
    blocks: Callable[[int], list[Block]] = field(repr=False)
    array: np.ndarray | None = field(default=None, repr=False)
    read_bytes: int = 0
    chunk_note: str | None = None
    missing_note: str | None = None
    law: str | None = None

    def known_entropy(self, alpha: float) -> float | None:
        """The true Rényi entropy in nats of simulated data, if it is finite."""
        return true_entropy(self.law, len(self.columns), alpha)


def in_memory(label: str, columns: Columns, rows: np.ndarray) -> Source:
    """A source of float64 rows that are already loaded."""
    return Source(label, len(rows), columns, partial(_slices, rows), array=rows)


def _slices(rows: np.ndarray, max_rows: int) -> list[Block]:
    return [Block(a, b, partial(np.asarray, rows[a:b])) for a, b in regular_spans(len(rows), 1, max_rows)]


def spans(chunks: Iterable[int], max_rows: int) -> list[tuple[int, int]]:
    """Row ranges of at most ``max_rows``: small chunks joined, and large ones split evenly."""
    edges, end = [0], 0
    for size in chunks:
        if end + size - edges[-1] > max_rows and end > edges[-1]:
            edges.append(end)
        if size > max_rows:
            parts = -(-size // max_rows)
            edges += [end + size * part // parts for part in range(1, parts + 1)]
        end += size
    return list(pairwise([*edges, end] if end > edges[-1] else edges))


def regular_spans(n_rows: int, chunk_rows: int, max_rows: int) -> list[tuple[int, int]]:
    """``spans`` for chunks of one size, without going through each of them."""
    step = chunk_rows * max(1, max_rows // chunk_rows)
    return spans((min(step, n_rows - start) for start in range(0, n_rows, step)), max_rows)


def regular_blocks(
    read: Callable[[int, int], np.ndarray], n_rows: int, chunk_rows: int, max_rows: int
) -> list[Block]:
    """Blocks for a picklable ``read(start, stop)``."""
    return [Block(a, b, partial(read, a, b)) for a, b in regular_spans(n_rows, chunk_rows, max_rows)]
