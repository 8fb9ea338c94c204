"""What each search costs, roughly, and which is the faster."""


def search_seconds(n: int, d: int, k: int, search: str) -> float:
    """Seconds of one core to find the k neighbours of each of n rows."""
    if search == "nndescent":
        return 6 + n * 2e-4
    return n * min(1e-6 * 1.45 ** min(d, 64), n * d * 6e-11)


def search_bytes(n: int, d: int, k: int, search: str) -> int:
    """Peak memory of the search, beyond the points themselves."""
    return n * (16 * d + 32) + (n * 40 * k if search == "nndescent" else 0)


def choose_search(n: int, d: int, k: int) -> str:
    """The faster of "exact" and "nndescent"."""
    return min(("exact", "nndescent"), key=lambda search: search_seconds(n, d, k, search))


def batches(n: int, d: int, multiple: int = 1) -> list[slice]:
    """Runs of rows long enough to be worth a call, and short enough to stay in cache and balance threads."""
    rows_per_second = max(n, 1) / search_seconds(max(n, 1), d, 16, "exact")
    rows = min(max(n / 16, 0.002 * rows_per_second), 0.2 * rows_per_second, 8192)
    size = multiple * -(-int(rows + 1) // multiple)
    return [slice(start, min(n, start + size)) for start in range(0, n, size)]
