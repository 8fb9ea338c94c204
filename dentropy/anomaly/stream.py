"""One pass over a recording, a block of time at a time, each with the rows just before it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from dentropy.cluster.runner import Runner
from dentropy.sources import Source, load

#: Values in one block, 16 MB: with its copies a task stays near 100 MB.
_BLOCK_VALUES = 2**21
#: A short recording is still cut into this many blocks, so that every core has work.
_FEWEST_BLOCKS = 8


def map_blocks(
    function: Callable[[np.ndarray, int, np.ndarray], np.ndarray],
    source: Source,
    targets: np.ndarray | range,
    history: int,
    runner: Runner,
    label: str,
) -> np.ndarray:
    """Join ``function(rows, start, targets)`` over the blocks that hold any of the ascending row numbers.

    ``rows`` begin at row ``start`` and reach ``history`` rows before each target, or back to row 0.
    """
    from dentropy.cluster.graph import Graph

    most_rows = min(_BLOCK_VALUES // len(source.columns), -(-source.n_rows // _FEWEST_BLOCKS))
    blocks = source.blocks(max(most_rows, history, 1))
    graph = Graph()
    shared = graph.share(function)
    reads = [graph.add(load, rows) for rows in graph.include([block.rows for block in blocks])]
    # Passing on only the tail keeps whole blocks from moving between workers or waiting in memory.
    tails = [graph.add(_tail, read, history) for read in reads]
    stops = [block.stop for block in blocks]
    parts = []
    for at, block in enumerate(blocks):
        own = targets[bisect_left(targets, block.start) : bisect_left(targets, block.stop)]
        if len(own):
            earlier = tails[bisect_right(stops, int(own[0]) - history) : at]
            parts.append(graph.add(_apply, shared, block.stop, own, *earlier, reads[at]))
    return np.concatenate(runner.run(graph, parts, label))


def _tail(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[max(len(rows) - count, 0) :].copy()


def _apply(function: Callable, stop: int, targets: Any, *pieces: np.ndarray) -> np.ndarray:
    rows = np.concatenate(pieces)
    return function(rows, stop - len(rows), np.asarray(targets))
