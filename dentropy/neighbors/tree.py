"""Exact nearest neighbours."""

import numpy as np


class Tree:
    """Exact squared Euclidean distances to the nearest of a set of points."""

    def __init__(self, points: np.ndarray, threads: int = 1) -> None:
        from scipy.spatial import cKDTree

        self._points = points
        self._tree = cKDTree(points)

    def batches(self) -> list[slice]:
        n = len(self._points)
        return [slice(start, min(n, start + 4096)) for start in range(0, n, 4096)]

    def search_own(self, batch: slice, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions = self._tree.indices[batch].astype(np.int64)
        return positions, self._tree.query(self._points[positions], list(ranks + 1))[0] ** 2

    def search(
        self, queries: np.ndarray, k: int, exclude: np.ndarray | None = None, limit: np.ndarray | None = None
    ) -> np.ndarray:
        distances, found = self._tree.query(queries, list(range(1, k + 2)))
        if exclude is not None:
            distances[found == exclude[:, None]] = np.inf
            distances.sort(axis=1)
        return np.ascontiguousarray(distances[:, :k]) ** 2
