"""How a k-d tree lies in memory."""

import math
from typing import NamedTuple

import numpy as np

FIRST, COUNT, AXIS, RIGHT = range(4)
LOW, HIGH = range(2)
_CACHE_LINE = 64


class Layout(NamedTuple):
    """A balanced k-d tree in float32 or float64. A *leaf* has 32 rows, and a *branch* 32 leaves.

    Nodes are numbered depth first, so a node's left child is the next one. A row's *slot* is
    ``32 * leaf + lane``. The last leaf and the last branch are padded with places at infinity.
    """

    leaves: np.ndarray
    """(leaves, d + 1, 32): the rows by column. The extra column has each row's position, as an integer."""
    norms: np.ndarray
    """(slots,): each row's squared distance from the origin."""
    nodes: np.ndarray
    """(nodes, 4): the FIRST leaf below a node, their COUNT, the AXIS of its cut and its RIGHT child."""
    cuts: np.ndarray
    """(nodes,): rows to the left are at most this along the axis, and rows to the right at least."""
    boxes: np.ndarray
    """(nodes, d, 2): the LOW and HIGH ends of a node's rows in each column."""
    leaf_boxes: np.ndarray
    """(branches, d, 2, 32): the leaves' boxes again, side by side."""
    rows: int

    def positions(self, leaves: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Where the rows of some leaves stood in the input. Padding is numbered past the last row."""
        numbers = self.leaves[leaves, -1].view(f"i{self.leaves.itemsize}").astype(np.int64).ravel()
        return numbers[numbers < self.rows]

    def positions_near(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The ascending positions of the rows of all leaves that meet a box."""
        boxes = self.leaf_boxes
        meets = ((boxes[:, :, LOW] <= high[:, None]) & (boxes[:, :, HIGH] >= low[:, None])).all(axis=1)
        return np.sort(self.positions(np.flatnonzero(meets.ravel()[: len(self.leaves)])))


def aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)
