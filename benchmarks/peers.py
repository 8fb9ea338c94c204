"""Other packages' ways to the textbook estimate at k = 4, each on all cores where it can use them.

They are only called, never copied from: infomeasure is AGPL and entropy-estimators GPL.
"""

import time

import numpy as np

from benchmarks.inputs import TEXTBOOK

K = TEXTBOOK["k"]
_PYKDTREE_MAX_COLUMNS = 127


def entropy_estimators(rows):
    from entropy_estimators import continuous

    return continuous.get_h(rows, k=K, workers=-1)


def tropygal(rows):
    import tropygal

    return tropygal.entropy(rows, k=K, workers=-1)


def infomeasure(rows):
    import infomeasure

    return infomeasure.entropy(rows, approach="kl", k=K, noise_level=0)


def pykdtree(rows):
    return pykdtree_across(rows, rows, K + 1)


def pykdtree_across(queries, rows, k=K):
    from pykdtree.kdtree import KDTree

    return KDTree(rows).query(queries, k)


def pykdtree_windows(readings, window=3):
    """A search among the sensors for each window of a recording."""
    for start in range(len(readings) - window + 1):
        pykdtree(np.ascontiguousarray(readings[start : start + window].T))


def faiss_flat(rows):
    import faiss

    rows = rows.astype(np.float32)
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index.search(rows, K + 1)


def pynndescent(rows):
    """Its default graph, with no audit of the bias."""
    import pynndescent

    return pynndescent.NNDescent(rows, random_state=0).neighbor_graph


#: The usual winner comes first, so that the others can be stopped once they are slower.
ESTIMATORS = [entropy_estimators, pykdtree, tropygal, infomeasure]
WIDE_SEARCHES = [faiss_flat, pynndescent]


def projected_seconds(rows, queries):
    """The time of the peers' two trees, from a whole build and so many random queries, by name.

    entropy-estimators is SciPy's tree under the maximum norm, which tropygal and infomeasure do not beat.
    """
    from pykdtree.kdtree import KDTree
    from scipy.spatial import cKDTree

    # A run of rows, in their order, meets the cache as the whole search would.
    starts = np.random.default_rng(0).integers(len(rows) - queries // 16, size=16)
    subset = np.concatenate([rows[start : start + queries // 16] for start in starts])
    seconds = {}
    trees = [("entropy_estimators", cKDTree, {"p": np.inf, "workers": -1})]
    if rows.shape[1] <= _PYKDTREE_MAX_COLUMNS:
        trees.append(("pykdtree", KDTree, {}))
    for name, tree, options in trees:
        start = time.perf_counter()
        index = tree(rows)
        built = time.perf_counter()
        index.query(subset, K + 1, **options)
        seconds[name] = built - start + (time.perf_counter() - built) * len(rows) / len(subset)
    return seconds
