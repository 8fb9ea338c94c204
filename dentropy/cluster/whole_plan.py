"""Data that fits one shard, as Dask tasks. It needs no shuffle."""

from operator import getitem
from typing import Any

import numpy as np

from dentropy.cluster.graph import Graph
from dentropy.cluster.inputs import Inputs
from dentropy.cluster.pieces import add_pieces, share_out
from dentropy.cluster.runner import Runner, task_threads
from dentropy.pipeline.finish import finish
from dentropy.pipeline.job import Job
from dentropy.pipeline.request import Request
from dentropy.pipeline.rows import Cleaned
from dentropy.pipeline.whole import estimate_whole, prepare_whole
from dentropy.result import Result
from dentropy.sources import joined_rows, load


def run_whole(request: Request, inputs: Inputs, runner: Runner) -> tuple[Result, np.ndarray | None]:
    """The result, and each row's value if the request is local."""
    graph, threads = Graph(), runner.threads_each(1)
    arrays = [
        graph.add(_read_all, *(block.rows for block in inputs.blocks(graph, side)))
        for side in range(len(request.shapes))
    ]
    teams = [] if request.options.tol else share_out(request, request.shapes[0].rows, 1, runner)
    if not teams:
        return runner.run(graph, [graph.add(_search_whole, request, threads, *arrays)], "Searching")[0]
    prepared = graph.add(_prepare_whole, request, threads, *arrays)
    job, shard = (graph.add(getitem, prepared, place) for place in range(2))
    result = graph.add(finish, job, add_pieces(graph, job, shard, teams[0], threads))
    return runner.run(graph, [result], "Searching")[0], None


def _read_all(*blocks: Any) -> np.ndarray:
    return joined_rows([load(rows) for rows in blocks])


def _search_whole(request: Request, threads: int, *arrays: np.ndarray) -> tuple[Result, np.ndarray | None]:
    return estimate_whole(request, arrays, task_threads(threads))


def _prepare_whole(request: Request, threads: int, *arrays: np.ndarray) -> tuple[Job, list[Cleaned]]:
    return prepare_whole(request, arrays, task_threads(threads))
