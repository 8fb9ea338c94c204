"""Several sources of equally many rows as one, side by side."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from dentropy.columns import Columns
from dentropy.errors import DataError
from dentropy.sources.source import Block, Source, in_memory, load


def side_by_side(named: Mapping[str, Source]) -> Source:
    """The columns of all the sources, each named ``source.column``."""
    sources = list(named.values())
    if len({source.n_rows for source in sources}) > 1:
        sizes = ", ".join(f"{name} has {source.n_rows:,}" for name, source in named.items())
        raise DataError(f"the samples must be paired row by row, but their numbers of rows differ: {sizes}")
    columns = Columns(
        tuple(f"{name}.{column}" for name, source in named.items() for column in source.columns.names),
        tuple(dtype for source in sources for dtype in source.columns.dtypes),
        tuple(step for source in sources for step in source.columns.steps),
    )
    label = " and ".join(dict.fromkeys(source.label for source in sources))
    arrays = [source.array for source in sources if source.array is not None]
    if len(arrays) == len(sources):
        return in_memory(label, columns, np.hstack(arrays))
    largest = max(sources, key=lambda source: source.read_bytes)
    return Source(
        label,
        sources[0].n_rows,
        columns,
        partial(_blocks, sources),
        read_bytes=largest.read_bytes,
        chunk_note=largest.chunk_note,
        missing_note=next((source.missing_note for source in sources if source.missing_note), None),
    )


def _blocks(sources: Sequence[Source], max_rows: int) -> list[Block]:
    """Blocks along those of the first source, cut from the blocks of each that overlap them."""
    each = [source.blocks(max_rows) for source in sources]
    joined = []
    for start, stop, _ in each[0]:
        cuts = [
            [
                (block.rows, max(start - block.start, 0), stop - block.start)
                for block in _overlapping(blocks, start, stop)
            ]
            for blocks in each
        ]
        if any(hasattr(rows, "dask") for source_cuts in cuts for rows, _, _ in source_cuts):
            import dask

            joined.append(Block(start, stop, dask.delayed(_join)(cuts)))
        else:
            joined.append(Block(start, stop, partial(_join, cuts)))
    return joined


def _overlapping(blocks: list[Block], start: int, stop: int) -> list[Block]:
    first = bisect_right(blocks, start, key=lambda block: block.stop)
    return blocks[first : bisect_left(blocks, stop, key=lambda block: block.start)]


def _join(cuts: list[list[tuple[Any, int, int]]]) -> np.ndarray:
    return np.hstack(
        [np.concatenate([load(rows)[a:b] for rows, a, b in source_cuts]) for source_cuts in cuts]
    )
