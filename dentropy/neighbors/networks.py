"""Sorting networks that keep the nearest distances of eight queries at once, without branches.

A tile is eight vectors of eight distances. Each query has a lane, and its distances ascend from one
vector to the next, so a comparator is one minimum and one maximum for all eight queries.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dentropy.neighbors.jit import intrinsic
from dentropy.neighbors.lanes import Vector, address, shuffle, spread

TILE = 8
_SORT = (
    *((0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7), (0, 1), (2, 3), (4, 5), (6, 7)),
    *((2, 4), (3, 5), (1, 4), (3, 6), (1, 2), (3, 4), (5, 6)),
)
# Batcher's odd-even merge of the sorted runs 0..7 and 8..15.
_MERGE = (
    *((i, i + 8) for i in range(8)),
    *((i, i + 4) for i in range(4, 8)),
    *((i, i + 2) for i in (2, 3, 6, 7, 10, 11)),
    *((i, i + 1) for i in range(1, 15, 2)),
)


def _run(builder: Any, network: tuple, vectors: list) -> list:
    """Apply a network's comparators to vectors of distances."""
    floats = vectors[0].type
    # Distances are never negative, so their bits sort as integers do, and CPUs compare those faster.
    as_integers = floats.element == ir.FloatType()
    compare = builder.icmp_signed if as_integers else builder.fcmp_ordered
    if as_integers:
        vectors = [builder.bitcast(vector, ir.VectorType(ir.IntType(32), TILE)) for vector in vectors]
    for i, j in network:
        a, b = vectors[i], vectors[j]
        vectors[i] = builder.select(compare("<", a, b), a, b)
        vectors[j] = builder.select(compare(">", a, b), a, b)
    return [builder.bitcast(vector, floats) for vector in vectors]


def _transpose(builder: Any, vectors: list) -> list:
    """Swap rows and lanes, with the shuffles that are cheapest on 128-bit halves."""
    for gap, low, high in (
        (1, (0, 8, 2, 10, 4, 12, 6, 14), (1, 9, 3, 11, 5, 13, 7, 15)),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    ):
        vectors = [
            shuffle(builder, vectors[i & ~gap], vectors[i | gap], high if i & gap else low)
            for i in range(TILE)
        ]
    return vectors


def _rows(context: Any, builder: Any, array_type: Any, array: Any, row: Any, column: Any) -> list:
    """Pointers to the eight rows of the square that starts at ``array[row, column]``."""
    rows = (builder.add(row, row.type(i)) for i in range(TILE))
    return [address(context, builder, array_type, array, [row, column], TILE) for row in rows]


@intrinsic
def sorted_tile(typing: Any, pending: Any, counts: Any, query: Any, start: Any) -> Any:
    """Sort ``pending[q, start:start + 8]`` for eight queries q. Places past ``counts[q]`` are infinite."""
    tile = types.UniTuple(Vector(pending.dtype, TILE), TILE)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = _rows(context, builder, pending, args[0], args[2], args[3])
        vectors = _transpose(builder, [builder.load(row, align=4) for row in rows])
        ends = builder.load(address(context, builder, counts, args[1], [args[2]], TILE), align=4)
        left = builder.sub(ends, spread(builder, builder.trunc(args[3], ends.type.element), TILE))
        infinity = vectors[0].type([float("inf")] * TILE)
        vectors = [
            builder.select(builder.icmp_signed(">", left, left.type([i] * TILE)), vector, infinity)
            for i, vector in enumerate(vectors)
        ]
        return context.make_tuple(builder, tile, _run(builder, _SORT, vectors))

    return tile(pending, counts, types.int64, types.int64), lower


@intrinsic
def merge_tile(typing: Any, nearest: Any, rank: Any, query: Any, tile: Any) -> Any:
    """Merge a tile with ``nearest[rank:rank + 8, query:query + 8]``, and return the half pushed out."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = _rows(context, builder, nearest, *args[:3])
        held = [builder.load(row, align=4) for row in rows]
        merged = _run(builder, _MERGE, held + cgutils.unpack_tuple(builder, args[3]))
        for row, vector in zip(rows, merged[:TILE], strict=True):
            builder.store(vector, row, align=4)
        return context.make_tuple(builder, tile, merged[TILE:])

    return tile(nearest, types.int64, types.int64, tile), lower
