"""Mapped rows, and searches among them that stay within each row's part."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from dentropy.neighbors import Search
from dentropy.neighbors.line import Line
from dentropy.neighbors.precision import Frame
from dentropy.neighbors.tree import Tree
from dentropy.options import Options
from dentropy.pipeline.job import Job
from dentropy.pipeline.rows import Rows
from dentropy.randomness import uniforms
from dentropy.threads import Threads
from dentropy.transforms import Mapped

_MAPPED_VALUES = 100_000
_MAX_SINGLE_PRECISION_POWER = 4

#: Searches some rows, and returns their positions and their squared distances at the job's ranks.
Batch = Callable[[], tuple[np.ndarray, np.ndarray]]


def map_rows(job: Job, term: int, rows: Rows, threads: Threads) -> Mapped:
    """A term's columns under its map, in pieces that stay in cache."""
    chain, columns = job.maps[term], job.request.terms[term].columns
    count = len(rows.numbers)
    part = np.empty(count, np.int8) if chain.parts > 1 else None
    mapped = Mapped(np.empty((count, len(columns))), np.empty(count), part)
    draws = None if part is None else uniforms(rows.numbers, job.request.options.seed, "part")
    whole = columns == tuple(range(rows.values.shape[1]))

    def fill(piece: slice) -> None:
        values = rows.values[piece] if whole else rows.values[piece].take(columns, axis=1)
        for target, piece_values in zip(mapped, chain.apply(values, _at(draws, piece)), strict=True):
            if target is not None:
                target[piece] = piece_values

    step = max(_MAPPED_VALUES // len(columns), 256)
    threads.map(fill, [slice(start, start + step) for start in range(0, count, step)])
    return mapped


def take(mapped: Mapped, which: np.ndarray) -> Mapped:
    """The mapped rows at positions or under a mask."""
    positions = np.flatnonzero(which) if which.dtype == bool else which
    return Mapped(
        mapped.points.take(positions, axis=0),
        mapped.log_jacobian.take(positions),
        _at(mapped.part, positions),
    )


def _at(values: np.ndarray | None, which: np.ndarray | slice) -> np.ndarray | None:
    return None if values is None else values[which]


class Forest:
    """One search structure for each part of the mapped rows."""

    def __init__(self, mapped: Mapped, threads: Threads, options: Options) -> None:
        self._mapped, self._threads = mapped, threads
        dimension = mapped.points.shape[1]
        # Far from alpha = 1 a few rows carry the mean, so their float32 rounding does not average out.
        precise = options.textbook and dimension * abs(1 - options.alpha) > _MAX_SINGLE_PRECISION_POWER
        self._frame = Frame.double(dimension) if precise else None
        self._members: dict[int, np.ndarray | None] = {0: None}
        if mapped.part is not None:
            present = np.flatnonzero(np.bincount(mapped.part))
            self._members = {int(part): np.flatnonzero(mapped.part == part) for part in present}

    def _points(self, part: int) -> np.ndarray:
        members = self._members[part]
        return self._mapped.points if members is None else self._mapped.points.take(members, axis=0)

    @cached_property
    def trees(self) -> dict[int, Tree]:
        return {
            part: Tree(self._points(part), self._threads.count, frame=self._frame) for part in self._members
        }

    @property
    def largest_part(self) -> int:
        return max(
            len(self._mapped.points if members is None else members) for members in self._members.values()
        )

    def own_batches(self, ranks: np.ndarray, search: str, seed: int) -> list[Batch]:
        """Work that finds every row's neighbours among the others."""
        batches: list[Batch] = []
        for part, members in self._members.items():
            index: Search
            if search == "exact" and self._mapped.points.shape[1] == 1:
                index = Line(self._points(part), int(ranks[-1]))
            elif search == "exact":
                index = self.trees[part]
            else:
                from dentropy.neighbors.graph import Graph

                index = Graph(self._points(part), int(ranks[-1]), seed, self._threads.count)
            batches += [partial(_search_own, index, members, batch, ranks) for batch in index.batches()]
        return batches

    def nearest(
        self, queries: Mapped, k: int, exclude: np.ndarray | None = None, limit: np.ndarray | None = None
    ) -> np.ndarray:
        """Exact squared distances (m, k). ``exclude`` holds each query's own position here, or -1."""
        squared = np.full((len(queries.points), k), np.inf)
        work = []
        for part, tree in self.trees.items():
            asking = np.arange(len(squared)) if queries.part is None else np.flatnonzero(queries.part == part)
            pieces = np.array_split(asking, self._threads.count)
            work += [(tree, self._members[part], piece) for piece in pieces if piece.size]

        def fill(item: tuple[Tree, np.ndarray | None, np.ndarray]) -> None:
            tree, members, asking = item
            own = _at(exclude, asking)
            if own is not None and members is not None:
                own = np.where(own < 0, -1, members.searchsorted(own))
            squared[asking] = tree.search(queries.points.take(asking, axis=0), k, own, _at(limit, asking))

        self._threads.map(fill, work)
        return squared


def _search_own(
    index: Search, members: np.ndarray | None, batch: slice, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    positions, squared = index.search_own(batch, ranks)
    return (positions if members is None else members[positions]), squared
