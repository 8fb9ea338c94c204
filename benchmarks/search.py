"""The neighbour searches on their own: speed, precision and the rule that chooses between them.

    python -m benchmarks.search [tree] [queries] [precision] [costs] [audit]

Times are CPU seconds of one thread. The last two sections take a few minutes.
"""

import sys
import time

import numpy as np
from scipy.spatial import cKDTree

import dentropy
from benchmarks.inputs import KINDS, draw
from benchmarks.report import chosen_sections
from dentropy.neighbors import choose_search, search_seconds
from dentropy.neighbors.graph import Graph
from dentropy.neighbors.tree import Tree


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def own_seconds(tree, k, most_batches=sys.maxsize):
    """The time to search all of a tree's own rows, scaled up from at most so many random batches."""
    batches = list(np.random.default_rng(0).permutation(tree.batches()))
    chosen = batches[:most_batches]
    seconds = sum(timed(tree.search_own, batch, np.array([k]))[0] for batch in chosen)
    return seconds * sum(b.stop - b.start for b in batches) / sum(b.stop - b.start for b in chosen)


def tree():
    """Every row's neighbours among the others."""
    shapes = [(1_000_000, 2), (1_000_000, 3), (300_000, 6), (50_000, 12), (20_000, 64), (12_000, 1000)]
    cases = [("normal", *shape) for shape in shapes] + [(kind, 1_000_000, 3) for kind in KINDS[1:]]
    for kind, n, d in cases:
        built, index = timed(Tree, draw(kind, n, d))
        searches = ", ".join(
            f"k = {k}: {own_seconds(index, k, 40 if d < 100 else 10):.2f} s" for k in (4, 32)
        )
        print(f"{n:,} x {d} {kind}: build {built:.3f} s, {searches}", flush=True)


def queries():
    """Separate queries for 32 neighbours in a block of 1,000,000 rows."""
    for d in 3, 6:
        index, probes = Tree(draw("normal", 1_000_000, d)), draw("normal", 100_000, d, seed=1)
        unlimited, nearest = timed(index.search, probes, 32)
        limited, _ = timed(index.search, probes, 32, limit=nearest[:, 1])
        few, _ = timed(index.search, probes[:3000], 32)
        far, _ = timed(index.search, probes[:3000] + 50, 32)
        print(
            f"d = {d}: 100,000 queries {unlimited:.3f} s, limited to the second neighbour {limited:.3f} s; "
            f"3,000 queries {few:.3f} s, 50 standard deviations away {far:.3f} s",
            flush=True,
        )


def precision():
    """How far rounding moves the entropy, against SciPy's float64 tree."""
    ranks = np.array([1, 4])
    for n, d in (200, 3), (300_000, 3), (20_000, 8), (2000, 128):
        errors = {}
        for kind in KINDS:
            rows = draw(kind, n, d)
            index, exact = Tree(rows), cKDTree(rows).query(rows, list(ranks + 1), workers=-1)[0] ** 2
            found = np.empty_like(exact)
            for batch in index.batches():
                positions, squared = index.search_own(batch, ranks)
                found[positions] = squared
            assert np.array_equal(found == 0, exact == 0)
            ratios = np.divide(found, exact, out=np.ones_like(exact), where=exact > 0)
            errors[kind] = np.abs(d / 2 * np.log(ratios).mean(axis=0)).max()
        print(
            f"{n:,} x {d}, nats:",
            ", ".join(f"{kind} {error:.0e}" for kind, error in errors.items()),
            flush=True,
        )


def costs():
    """Measured times at k = 32 beside the projections, which for the graph include import and audit."""
    Graph(draw("normal", 100, 3), 4, seed=0)
    for n, d in (400_000, 12), (300_000, 16), (100_000, 32), (300_000, 32), (150_000, 64):
        rows = draw("normal", n, d)
        measured = {"exact": own_seconds(Tree(rows), 32, 10), "nndescent": timed(Graph, rows, 32, seed=0)[0]}
        cells = [
            f"{name} {s:.0f} s (projected {search_seconds(n, d, 32, name):.0f})"
            for name, s in measured.items()
        ]
        print(f"{n:,} x {d}: {', '.join(cells)}; chosen: {choose_search(n, d, 32)}", flush=True)


def audit():
    """The audited graph's per-k estimates against the exact ones."""
    for d in 24, 64:
        rows = draw("normal", 200_000, d)
        (exact_time, exact), (graph_time, graph) = (
            timed(dentropy.entropy, rows, search=search, transform="standardize", shard_rows=len(rows))
            for search in ("exact", "nndescent")
        )
        gap = np.abs(np.subtract(graph.per_k, exact.per_k)).max()
        print(
            f"200,000 x {d}: largest gap {gap:.4f} nats; exact {exact_time:.0f} s, graph {graph_time:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    sections = chosen_sections(__doc__, tree, queries, precision, costs, audit)
    for d in 1, 3:  # load both precisions
        Tree(draw("normal", 100, d)).search(np.zeros((1, d)), 1)
    for section in sections:
        print(f"\n{section.__doc__}")
        section()
