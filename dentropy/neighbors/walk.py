"""Walk a k-d tree with a group of 32 queries at a time.

The queries are the leaves of a tree too, so those of a group lie close together and want much the same
nodes. A mask with one bit per query says which of them still do. Each query first searches its *home*,
the branch that it lies in, which leaves it with a tight bound for the rest of the tree.
"""

from typing import NamedTuple

import numpy as np

from dentropy.neighbors.distances import group_to_box, minus_products, pair_to_leaf, query_to_boxes
from dentropy.neighbors.jit import kernel, step
from dentropy.neighbors.lanes import ALL_LANES, LANES, any_below, filled, first_lane, load, store
from dentropy.neighbors.layout import AXIS, COUNT, FIRST, RIGHT, Layout
from dentropy.neighbors.nearest import Nearest, merge, offer, reset

_MAX_DEPTH = 32
_SIEVE_COLUMNS = 8  # in fewer, measuring a leaf costs no more than ruling it out


class Queries(NamedTuple):
    """The m rows whose neighbours are sought."""

    leaves: np.ndarray
    """(groups, d + 1, 32): laid out like the tree's leaves, and in its precision."""
    norms: np.ndarray
    """(m,): squared distances from the origin."""
    limits: np.ndarray
    """(m,): only squared distances below these count."""
    excluded: np.ndarray
    """(m,): the slot that each must not find, or -1."""


class _Group(NamedTuple):
    """The queries under way."""

    rows: np.ndarray  # (d + 1, 32)
    norms: np.ndarray  # (32,)
    excluded: np.ndarray  # (32,)
    nearest: Nearest
    homes: np.ndarray  # (32,): each query's home, as a node
    wanted: np.ndarray  # (32,): the leaves of one branch that each query wants, as a mask
    stack: np.ndarray  # (depth, 2): nodes to come back to, and the queries that may want each


def walk(tree: Layout, queries: Queries, ranks: np.ndarray, unit: float) -> np.ndarray:
    """Squared distances (m, len(ranks)) times ``unit``. A missing neighbour is infinitely far."""
    nearest = Nearest.empty(int(ranks.max()), tree.leaves.dtype)
    homes, wanted = np.empty((2, LANES), np.uint32)
    stack = np.empty((_MAX_DEPTH, 2), np.uint32)
    squared = np.empty((len(queries.limits), len(ranks)))
    _walk(tree, queries, nearest, homes, wanted, stack, np.array(ranks, np.int64), unit, squared)
    return squared


@kernel
def _walk(
    tree: Layout,
    queries: Queries,
    nearest: Nearest,
    homes: np.ndarray,
    wanted: np.ndarray,
    stack: np.ndarray,
    ranks: np.ndarray,
    unit: float,
    squared: np.ndarray,
) -> None:
    for start in range(0, len(squared), LANES):
        size = min(LANES, len(squared) - start)
        group = _Group(
            queries.leaves[start // LANES],
            queries.norms[start:],
            queries.excluded[start:],
            nearest,
            homes,
            wanted,
            stack,
        )
        reset(nearest, queries.limits, start, size)
        homeless = everyone = (1 << size) - 1
        while homeless:
            home, tenants = _find_home(tree, group, homeless)
            _search_home(tree, group, home, tenants)
            homeless ^= tenants
        _search_abroad(tree, group, everyone)
        merge(nearest, ALL_LANES)
        for query in range(size):
            for i in range(len(ranks)):
                squared[start + query, i] = nearest.held[ranks[i] - 1, query] * unit


@step
def _find_home(tree: Layout, group: _Group, mask: int) -> tuple[int, int]:
    """The home of the first masked query, and the mask of those that share it."""
    node, leader = 0, first_lane(mask)
    while tree.nodes[node, COUNT] > LANES:
        left = load(group.rows, (tree.nodes[node, AXIS], 0)) < tree.cuts[node]
        if left >> leader & 1:
            node, mask = node + 1, mask & left
        else:
            node, mask = tree.nodes[node, RIGHT], mask & ~left
    for query in range(LANES):
        if mask >> query & 1:
            group.homes[query] = node
    return node, mask


@step
def _search_home(tree: Layout, group: _Group, home: int, mask: int) -> None:
    """Scan a branch's leaves from the nearest outwards, so that each is judged by the latest bounds."""
    group.stack[0, 0], group.stack[0, 1], top = home, mask, 1
    while top:
        node, mask, top = _descend(tree, group, top, 1)
        if mask:
            _scan_leaf(tree, group, tree.nodes[node, FIRST], mask)


@step
def _search_abroad(tree: Layout, group: _Group, mask: int) -> None:
    """Visit every other branch within bounds. Bounds now change little, so its leaves are judged at once."""
    group.stack[0, 0], group.stack[0, 1], top = 0, mask, 1
    while top:
        node, mask, top = _descend(tree, group, top, LANES)
        if not mask:
            continue
        first = tree.nodes[node, FIRST]
        at_home = load(group.homes, (0,)) == np.uint32(node)
        leaves = _choose_leaves(tree, group, first // LANES, mask & ~at_home)
        while leaves:
            leaf = first_lane(leaves)
            leaves &= leaves - 1
            bit = np.uint32(1 << leaf)
            mask = (load(group.wanted, (0,)) & bit) == bit
            if tree.boxes.shape[1] >= _SIEVE_COLUMNS:
                mask = _sieve_leaf(tree, group, first + leaf, mask)
            _scan_leaf(tree, group, first + leaf, mask)


@step
def _descend(tree: Layout, group: _Group, top: int, leaves: int) -> tuple[int, int, int]:
    """Pop a node and follow its nearer children, stacking the others, until it has at most so many leaves.

    Return that node, the queries whose bounds reach its box (often none), and the stack's new height.
    """
    nodes, stack = tree.nodes, group.stack
    top -= 1
    node, mask = stack[top, 0], stack[top, 1]
    while True:
        mask &= group_to_box(group.rows, tree.boxes, node) < load(group.nearest.bounds, (0,))
        if not mask or nodes[node, COUNT] <= leaves:
            return node, mask, top
        near, far = node + 1, nodes[node, RIGHT]
        if group.rows[nodes[node, AXIS], first_lane(mask)] >= tree.cuts[node]:
            near, far = far, near
        stack[top, 0], stack[top, 1] = far, mask
        node, top = near, top + 1


@step
def _choose_leaves(tree: Layout, group: _Group, branch: int, mask: int) -> int:
    """Note which of a branch's leaves each masked query wants, and return those that any does."""
    store(group.wanted, (0,), filled(group.wanted, 0))
    leaves = 0
    while mask:
        query = first_lane(mask)
        mask &= mask - 1
        wanted = query_to_boxes(group.rows, query, tree.leaf_boxes, branch) < group.nearest.bounds[query]
        group.wanted[query] = wanted
        leaves |= wanted
    return leaves


@step
def _sieve_leaf(tree: Layout, group: _Group, leaf: int, mask: int) -> int:
    """Drop the queries for which a leaf surely has nothing, two at a time.

    ``|p|² - 2 p·q + |q|²`` takes half the operations of ``|p - q|²`` but can lose all its digits, so it
    only rules out, with the norms shrunk by the most that rounding can add.
    """
    real, bounds = tree.norms.dtype.type, group.nearest.bounds
    half = real(0.5 - (tree.boxes.shape[1] + 4) * np.finfo(tree.norms.dtype).eps)
    start, kept = load(tree.norms, (leaf * LANES,)) * half, 0
    while mask:
        a, mask = _next_query(mask, 0)
        b, mask = _next_query(mask, a)
        with_a, with_b = minus_products(start, group.rows, a, b, tree.leaves, leaf)
        kept |= any_below(with_a, real(0.5) * bounds[a] - half * group.norms[a]) << a
        kept |= any_below(with_b, real(0.5) * bounds[b] - half * group.norms[b]) << b
    return kept


@step
def _next_query(mask: int, otherwise: int) -> tuple[int, int]:
    """The first masked query, if any is left, and the mask without it."""
    return first_lane(mask) if mask else otherwise, mask & (mask - 1)


@step
def _scan_leaf(tree: Layout, group: _Group, leaf: int, mask: int) -> None:
    """Offer a leaf's rows to the masked queries, two at a time. An odd one is paired with itself."""
    nearest, due = group.nearest, 0
    while mask:
        a, mask = _next_query(mask, 0)
        b, mask = _next_query(mask, a)
        from_a, from_b = pair_to_leaf(group.rows, a, b, tree.leaves, leaf)
        if any_below(from_a, nearest.bounds[a]):
            due |= offer(nearest, a, from_a, _slot_mask(group.excluded[a], leaf))
        if any_below(from_b, nearest.bounds[b]) and a != b:
            due |= offer(nearest, b, from_b, _slot_mask(group.excluded[b], leaf))
    if due:
        merge(nearest, due)


@step
def _slot_mask(slot: int, leaf: int) -> int:
    """The slot's bit if it is in this leaf, else 0."""
    return (slot // LANES == leaf) << slot % LANES
