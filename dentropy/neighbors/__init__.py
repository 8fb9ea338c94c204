"""Nearest-neighbour searches. Distances are squared Euclidean, float64 and ascending; ranks start at 1."""

from typing import Protocol

import numpy as np

from dentropy.neighbors.costs import choose_search, search_bytes, search_seconds

__all__ = ["Search", "choose_search", "merge_nearest", "search_bytes", "search_seconds"]


class Search(Protocol):
    """The distances from each of a set of points to its neighbours in that set."""

    def batches(self) -> list[slice]:
        """Pieces of work that cover every point once, and that threads may search side by side."""

    def search_own(self, batch: slice, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The batch's positions among the points (m,), and their squared distances (m, len(ranks))."""


def merge_nearest(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The k smallest distances of each row, from those (m, k) to two disjoint sets of points."""
    # The lesser of an ascending and a descending run holds the lower half of both.
    nearest = np.minimum(a, b[:, ::-1])
    nearest.sort(axis=1)
    return nearest
