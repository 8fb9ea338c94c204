"""Ordering and looking up many values, several times faster than argsort, lexsort and searchsorted."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np

from dentropy.compiled import compiled
from dentropy.threads import Threads

#: Rows whose ties are broken at a time, so that they stay in the cache.
_PIECE_ROWS = 2**15


def stable_order(values: np.ndarray) -> np.ndarray:
    """The stable argsort of finite float64 values, or of non-negative 64-bit integers."""
    keys = _float_keys(values) if values.dtype.kind == "f" else values.view(np.uint64)
    if len(keys) < 2:
        return np.arange(len(keys))
    # NumPy sorts values far faster than it sorts positions, so positions ride in the keys' last bits.
    keys = keys - keys.min()
    keys <<= np.uint64(min(64 - int(keys.max()).bit_length(), 63))
    last_bits = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~last_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    order = (packed & last_bits).view(np.int64)
    if _ascend_where_tied(packed, last_bits, keys):
        return order
    # The keys are now so nearly in order that this sort takes about one pass.
    return order.take(keys.take(order).argsort(kind="stable"))


def _float_keys(values: np.ndarray) -> np.ndarray:
    """Integers in the order of the floats. Zeros of either sign are equal."""
    bits = (values + 0.0).view(np.int64)
    bits ^= (bits >> 63) | np.iinfo(np.int64).min
    return bits.view(np.uint64)


@compiled
def _ascend_where_tied(packed: np.ndarray, last_bits: np.uint64, keys: np.ndarray) -> bool:
    for i in range(1, len(packed)):
        tied = packed[i] ^ packed[i - 1] <= last_bits
        if tied and keys[packed[i] & last_bits] < keys[packed[i - 1] & last_bits]:
            return False
    return True


def order_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The stable order by groups, and by value within each."""
    order = stable_order(values)
    return order.take(stable_order(groups.take(order)))


def sort_rows(rows: np.ndarray, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
    """Finite rows in lexicographic order, and where each stood."""
    order = stable_order(rows[:, 0])
    rows = rows.take(order, axis=0)

    def break_ties(piece: slice) -> None:
        """Look at each further column only in the rows that are still tied."""
        values, places = rows[piece], order[piece]
        same = values[1:, 0] == values[:-1, 0]
        for column in values.T[1:]:
            if not same.any():
                break
            tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
            moved = tied.take(order_within(np.append(0, np.cumsum(~same[tied[:-1]])), column[tied]))
            values[tied], places[tied] = values.take(moved, axis=0), places.take(moved)
            same &= column[1:] == column[:-1]

    # Each piece starts where the first column changes.
    starts = [bisect_left(rows[:, 0], first) for first in rows[::_PIECE_ROWS, 0]]
    threads.map(break_ties, [slice(*ends) for ends in pairwise([*starts, len(rows)])])
    return rows, order


@compiled
def locate(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The interval of ``knots`` that holds each value; the first or last for values outside.

    All values are bisected in step and without branches.
    """
    cells = np.zeros(len(values), np.uint32)
    size = len(knots) - 1
    while size > 1:
        half = np.uint32(size // 2)
        for i in range(len(values)):
            cells[i] += half * (knots[cells[i] + half] <= values[i])
        size -= size // 2
    return cells
