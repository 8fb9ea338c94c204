"""Build a k-d tree by cutting each node at the median of its widest column, 32 rows at a time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dentropy.compiled import read_only
from dentropy.neighbors.jit import kernel, step
from dentropy.neighbors.lanes import ALL_LANES, LANES, append, filled, largest, load, smallest, store, total
from dentropy.neighbors.layout import AXIS, COUNT, FIRST, HIGH, LOW, RIGHT, Layout, aligned
from dentropy.neighbors.precision import Frame

_SAMPLED_LEAVES = 8  # enough rows to tell which column is the widest
_LEAVES_PER_THREAD = 512  # fewer are cut sooner than a thread starts


def build(points: np.ndarray, frame: Frame, threads: int = 1) -> Layout:
    """The tree of the points in a frame's coordinates. Threads do not change it."""
    n, d = points.shape
    dtype, centre, scale, reach = frame
    count = max(1, -(-n // LANES))
    tree = Layout(
        leaves=aligned((count, d + 1, LANES), dtype),
        norms=aligned((count * LANES,), dtype),
        nodes=np.empty((2 * count - 1, 4), np.uint32),
        cuts=np.empty(2 * count - 1, dtype),
        boxes=np.empty((2 * count - 1, d, 2), dtype),
        leaf_boxes=aligned((-(-count // LANES), d, 2, LANES), dtype),
        rows=n,
    )
    tree.leaf_boxes[-1] = np.inf
    tree.nodes[0] = 0, count, 0, 0
    points, integers = read_only(points), tree.leaves.view(f"i{dtype.itemsize}")

    def fill(first: int, stop: int) -> None:
        _fill(tree.leaves, integers, first, stop, points, centre, scale, reach)

    def cut(root: int, whole: bool = True) -> None:
        below = int(tree.nodes[root, COUNT])
        scratch = aligned((2, (below + 1) * LANES), dtype)
        stop = root + (2 * below - 1 if whole else 1)
        _cut_nodes(tree, root, stop, scratch, np.empty(below, np.int64))
        if whole:
            _enclose(tree, root, stop)

    threads = min(threads, count // _LEAVES_PER_THREAD)
    if threads <= 1:
        fill(0, count)
        cut(0)
        return tree
    with ThreadPoolExecutor(threads) as pool:
        ends = [count * thread // threads for thread in range(threads + 1)]
        list(pool.map(fill, ends[:-1], ends[1:]))
        above, roots = [], [0]
        while len(roots) < threads:
            list(pool.map(cut, roots, [False] * len(roots)))
            above += roots
            roots = [child for root in roots for child in (root + 1, int(tree.nodes[root, RIGHT]))]
        list(pool.map(cut, roots))
    for node in reversed(above):
        _enclose(tree, node, node + 1)
    return tree


@kernel
def _fill(
    leaves: np.ndarray,
    integers: np.ndarray,
    first: int,
    stop: int,
    points: np.ndarray,
    centre: np.ndarray,
    scale: float,
    reach: float,
) -> None:
    """Deal the points into a run of leaves in their given order."""
    n, d = points.shape
    for slot in range(first * LANES, stop * LANES):
        leaf, lane = slot // LANES, slot % LANES
        integers[leaf, d, lane] = slot
        for j in range(d):
            value = min(max((points[slot, j] - centre[j]) * scale, -reach), reach) if slot < n else np.inf
            leaves[leaf, j, lane] = value


@kernel
def _cut_nodes(tree: Layout, start: int, stop: int, scratch: np.ndarray, masks: np.ndarray) -> None:
    """Cut a run of nodes, each of which gives half of its leaves to either child."""
    leaves, nodes = tree.leaves, tree.nodes
    for node in range(start, stop):
        first, count = np.int64(nodes[node, FIRST]), np.int64(nodes[node, COUNT])
        if count == 1:
            continue
        half = count // 2 if count <= LANES else (count + LANES) // (2 * LANES) * LANES  # whole branches
        axis = _widest_column(leaves, first, min(count, tree.rows // LANES - first))
        cut, ties = _select(leaves, first, count, axis, half * LANES, scratch)
        _mark_left(leaves, first, count, axis, cut, ties, masks)
        _partition(leaves, first, count, half, masks, scratch)
        right = node + 2 * half
        tree.cuts[node], nodes[node, AXIS], nodes[node, RIGHT] = cut, axis, right
        nodes[node + 1, FIRST], nodes[node + 1, COUNT] = first, half
        nodes[right, FIRST], nodes[right, COUNT] = first + half, count - half


@step
def _widest_column(leaves: np.ndarray, first: int, count: int) -> int:
    """The column of greatest variance in a few evenly spaced leaves."""
    sampled = min(count, _SAMPLED_LEAVES)
    stride = count // sampled
    widest, widest_spread = 0, -1.0
    for j in range(leaves.shape[1] - 1):
        sums = squares = filled(leaves, 0)
        for i in range(sampled):
            offset = load(leaves, (first + i * stride, j, 0)) - leaves[first, j, 0]
            sums += offset
            squares += offset * offset
        drift = np.float64(total(sums))
        spread = np.float64(total(squares)) * (sampled * LANES) - drift * drift
        if spread > widest_spread:
            widest, widest_spread = j, spread
    return widest


@step
def _select(
    leaves: np.ndarray, first: int, count: int, axis: int, rank: int, scratch: np.ndarray
) -> tuple[float, int]:
    """Quickselect: a column's value with ``rank`` rows before it, and how many of those equal it."""
    for i in range(count):
        store(scratch, (0, i * LANES), load(leaves, (first + i, axis, 0)))
    size, source, draw = count * LANES, 0, first
    while True:
        # Pivots from pseudo-random places keep the time linear whatever the order of the rows.
        draw = draw * 6364136223846793005 + 1442695040888963407
        a = scratch[source, ((draw >> 48 & 0xFFFF) * size) >> 16]
        b = scratch[source, ((draw >> 32 & 0xFFFF) * size) >> 16]
        c = scratch[source, ((draw >> 16 & 0xFFFF) * size) >> 16]
        pivot = max(min(a, b), min(max(a, b), c))
        store(scratch, (source, size), filled(scratch, pivot))
        below = above = 0
        for i in range(0, size, LANES):
            values = load(scratch, (source, i))
            below = append(scratch, 0, below, values, values < pivot)
            above = append(scratch, 1, above, values, pivot < values)
        if rank < below:
            size, source = below, 0
        elif rank < size - above:
            return pivot, rank - below
        else:
            size, source, rank = above, 1, rank - (size - above)


@step
def _mark_left(
    leaves: np.ndarray, first: int, count: int, axis: int, cut: float, ties: int, masks: np.ndarray
) -> None:
    """Mark the rows below the cut, and the first ``ties`` of those on it."""
    for i in range(count):
        values = load(leaves, (first + i, axis, 0))
        left, equal = values < cut, values == cut
        while ties and equal:
            left |= equal & -equal
            equal &= equal - 1
            ties -= 1
        masks[i] = left


@step
def _partition(
    leaves: np.ndarray, first: int, count: int, half: int, masks: np.ndarray, scratch: np.ndarray
) -> None:
    """Move the marked rows to the first ``half`` leaves. Order is kept, so padding stays last."""
    for j in range(leaves.shape[1]):
        left = right = 0
        for i in range(count):
            values = load(leaves, (first + i, j, 0))
            left = append(scratch, 0, left, values, masks[i])
            right = append(scratch, 1, right, values, masks[i] ^ ALL_LANES)
        for i in range(half):
            store(leaves, (first + i, j, 0), load(scratch, (0, i * LANES)))
        for i in range(count - half):
            store(leaves, (first + half + i, j, 0), load(scratch, (1, i * LANES)))


@kernel
def _enclose(tree: Layout, start: int, stop: int) -> None:
    """Find the boxes of a run of nodes from the leaves up, and the norms of the leaves' rows."""
    leaves, nodes, boxes = tree.leaves, tree.nodes, tree.boxes
    for node in range(stop - 1, start - 1, -1):
        leaf, right = nodes[node, FIRST], nodes[node, RIGHT]
        if nodes[node, COUNT] > 1:
            for j in range(boxes.shape[1]):
                boxes[node, j, LOW] = min(boxes[node + 1, j, LOW], boxes[right, j, LOW])
                boxes[node, j, HIGH] = max(boxes[node + 1, j, HIGH], boxes[right, j, HIGH])
            continue
        norms = filled(leaves, 0)
        for j in range(boxes.shape[1]):  # padding opens the last leaf's box upwards, which is safe
            values = load(leaves, (leaf, j, 0))
            norms += values * values
            boxes[node, j, LOW] = tree.leaf_boxes[leaf // LANES, j, LOW, leaf % LANES] = smallest(values)
            boxes[node, j, HIGH] = tree.leaf_boxes[leaf // LANES, j, HIGH, leaf % LANES] = largest(values)
        store(tree.norms, (leaf * LANES,), norms)
