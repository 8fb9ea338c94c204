"""What each search costs, and the choices that follow from that.

The times are fits to normal data on one AVX2 core, where the tree prunes worst. They are good to about
a factor of two; ``python -m benchmarks.search costs`` prints them beside measurements. They depend on
the data's shape alone, so every machine makes the same choices and gets the same result.
"""

_GRAPH_IMPORT_SECONDS = 5.0
_GRAPH_IMPORT_BYTES = 200_000_000
_AUDIT_ROWS_PER_COLUMN = 300  # the graph's error, and so its audit, grows with the dimension
_EXACT_HANDICAP = 1.25  # exact distances are worth this much more time

_BATCH_SECONDS = 0.002, 0.2  # long enough to be worth a call, and short enough to stop promptly
_BATCHES = 16  # enough to balance a few threads
_MAX_BATCH_ROWS = 8192  # their distances stay in cache


def graph_width(d: int, k: int) -> int:
    """Neighbours that NN-descent keeps for each row. The last few are the least reliable."""
    return max(k + 8, min(24 + d // 2, 48))


def _query_seconds(n: int, d: int, k: int) -> float:
    """One exact query, which scans all rows until there are enough for the tree to prune some."""
    pruning_starts = 16 * 1.9 ** min(d, 64) * k**0.42
    scanned = n / (1 + (n / pruning_starts) ** 0.74)
    return 8e-9 * (k + 32) + 2.8e-11 * (d + 2) * scanned


def search_seconds(n: int, d: int, k: int, search: str) -> float:
    """Seconds of one core to find the k neighbours of each of n rows, with the audit for a graph."""
    if search == "exact":
        return n * _query_seconds(n, d, k)
    descent = n * graph_width(d, k) ** 2 * 7.6e-10 * (d + 58) * (n / 200_000) ** 0.15
    audit = min(n, _AUDIT_ROWS_PER_COLUMN * d) * _query_seconds(n, d, k)
    return _GRAPH_IMPORT_SECONDS + descent + audit


def search_bytes(n: int, d: int, k: int, search: str) -> int:
    """Peak memory of a search beyond the points themselves, if it needs trees in both precisions."""
    trees = n * (15 * d + 48)
    if search == "exact":
        return trees
    return _GRAPH_IMPORT_BYTES + max(trees, n * (4 * d + 36 * graph_width(d, k)))


def choose_search(n: int, d: int, k: int) -> str:
    """``"nndescent"`` where it is clearly the faster, else ``"exact"``."""
    graph_wins = _EXACT_HANDICAP * search_seconds(n, d, k, "nndescent") < search_seconds(n, d, k, "exact")
    return "nndescent" if graph_wins else "exact"


def batches(n: int, d: int, multiple: int = 1) -> list[slice]:
    """Cut n rows into pieces of work, each but the last a multiple of so many rows."""
    fewest, most = (seconds / _query_seconds(n, d, 16) for seconds in _BATCH_SECONDS)
    rows = min(max(n / _BATCHES, fewest), most, _MAX_BATCH_ROWS)
    size = multiple * max(1, round(rows / multiple))
    return [slice(start, min(n, start + size)) for start in range(0, n, size)]
