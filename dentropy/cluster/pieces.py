"""Sharing the search of a shard among several workers, when there are more workers than shards."""

import random
from collections.abc import Sequence

from dask.task_spec import TaskRef

from dentropy.cluster.graph import Graph
from dentropy.cluster.runner import Runner, task_threads
from dentropy.neighbors import search_seconds
from dentropy.pipeline.job import Job
from dentropy.pipeline.request import Request
from dentropy.pipeline.rows import Cleaned
from dentropy.pipeline.shard import Piece, Searched, search_piece, tally_pieces

#: A piece must be worth moving the shard to another worker, and building its tree again there.
_PIECE_SECONDS = 0.5


def share_out(request: Request, rows: int, shards: int, runner: Runner) -> list[list[str]]:
    """The workers that share each of so many shards of so many rows; nothing if that would not pay."""
    options, widths = request.options, [len(term.columns) for term in request.terms]
    k = int(options.ranks(min(rows, *(shape.rows for shape in request.shapes)))[-1])
    if request.local or any(options.search_for(rows, width, k) != "exact" for width in widths):
        return []
    threads = runner.worker_threads()
    seconds = sum(search_seconds(rows, width, k, "exact") for width in widths) / min(threads.values())
    each = min(len(threads) // shards, int(seconds / _PIECE_SECONDS))
    # In random order, so that jobs which share a cluster do not all pick the same workers.
    workers = random.sample(list(threads), len(threads))
    return [workers[shard * each : (shard + 1) * each] for shard in range(shards)] if each > 1 else []


def add_pieces(graph: Graph, job: TaskRef, shard: TaskRef, workers: Sequence[str], threads: int) -> TaskRef:
    """The task that gives a clean shard's tally, from a piece on each of the workers."""
    pieces = [
        graph.add(_search_piece, job, shard, number, len(workers), threads) for number in range(len(workers))
    ]
    # Left to itself, Dask would run them all beside the shard.
    graph.places.update(zip((piece.key for piece in pieces), workers, strict=True))
    return graph.add(tally_pieces, *pieces)


def _search_piece(job: Job, shard: Sequence[Cleaned], number: int, count: int, threads: int) -> Searched:
    return search_piece(job, shard, Piece(number, count), task_threads(threads))
