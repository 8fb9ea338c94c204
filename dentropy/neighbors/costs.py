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
