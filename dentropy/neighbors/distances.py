"""Squared distances, 32 at a time. ``rows`` is a group of 32 queries, (d + 1, 32), laid out like a leaf."""

from typing import Any

import numpy as np

from dentropy.neighbors.jit import step
from dentropy.neighbors.lanes import filled, load
from dentropy.neighbors.layout import HIGH, LOW

_COLUMNS_PER_SUM = 64  # a longer running sum would lose digits in float32


@step
def group_to_box(rows: np.ndarray, boxes: np.ndarray, node: int) -> Any:
    """From each query to the nearest point of a node's box."""
    distances = filled(rows, 0)
    for j in range(boxes.shape[1]):
        values = load(rows, (j, 0))
        gap = values - min(max(values, boxes[node, j, LOW]), boxes[node, j, HIGH])
        distances += gap * gap
    return distances


@step
def query_to_boxes(rows: np.ndarray, query: int, leaf_boxes: np.ndarray, branch: int) -> Any:
    """From one query to the nearest point of the box of each of a branch's leaves."""
    distances = filled(rows, 0)
    for j in range(leaf_boxes.shape[1]):
        low, high = load(leaf_boxes, (branch, j, LOW, 0)), load(leaf_boxes, (branch, j, HIGH, 0))
        gap = min(max(rows[j, query], low), high) - rows[j, query]
        distances += gap * gap
    return distances


@step
def pair_to_leaf(rows: np.ndarray, a: int, b: int, leaves: np.ndarray, leaf: int) -> Any:
    """From two queries to each of a leaf's rows."""
    d = leaves.shape[1] - 1
    from_a, from_b = _partial_sums(rows, a, b, leaves, leaf, 0, min(d, _COLUMNS_PER_SUM))
    for start in range(_COLUMNS_PER_SUM, d, _COLUMNS_PER_SUM):
        more_a, more_b = _partial_sums(rows, a, b, leaves, leaf, start, min(d, start + _COLUMNS_PER_SUM))
        from_a, from_b = from_a + more_a, from_b + more_b
    return from_a, from_b


@step
def _partial_sums(
    rows: np.ndarray, a: int, b: int, leaves: np.ndarray, leaf: int, start: int, stop: int
) -> Any:
    # Two queries share each load, and have enough sums under way to keep the multipliers busy.
    from_a = from_b = filled(rows, 0)
    for j in range(start, stop):
        values = load(leaves, (leaf, j, 0))
        gap = values - rows[j, a]
        from_a += gap * gap
        gap = values - rows[j, b]
        from_b += gap * gap
    return from_a, from_b


@step
def minus_products(start: Any, rows: np.ndarray, a: int, b: int, leaves: np.ndarray, leaf: int) -> Any:
    """``start`` less the dot products of two queries with each of a leaf's rows."""
    with_a = with_b = start
    for j in range(leaves.shape[1] - 1):
        values = load(leaves, (leaf, j, 0))
        with_a -= values * rows[j, a]
        with_b -= values * rows[j, b]
    return with_a, with_b
