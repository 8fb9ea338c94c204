"""Sharing the search of a shard among several workers, when there are more workers than shards."""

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
_PIECE_SECONDS = 1.0


def count_pieces(request: Request, rows: int, shards: int, runner: Runner) -> int:
    """How many workers should search each of so many shards of so many rows."""
    options, k = request.options, int(request.options.ranks(rows)[-1])
    widths = [len(term.columns) for term in request.terms]
    if request.local or any(options.search_for(rows, width, k) != "exact" for width in widths):
        return 1
    threads = runner.worker_threads()
    seconds = sum(search_seconds(rows, width, k, "exact") for width in widths) / min(threads)
    return max(min(len(threads) // shards, int(seconds / _PIECE_SECONDS)), 1)


def add_pieces(graph: Graph, job: TaskRef, shard: TaskRef, count: int, threads: int) -> TaskRef:
    """The task that gives a clean shard's tally, from so many pieces."""
    pieces = [graph.add(_search_piece, job, shard, number, count, threads) for number in range(count)]
    return graph.add(tally_pieces, *pieces)


def _search_piece(job: Job, shard: Sequence[Cleaned], number: int, count: int, threads: int) -> Searched:
    return search_piece(job, shard, Piece(number, count), task_threads(threads))
