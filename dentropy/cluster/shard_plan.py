"""The shard plan: deal the rows into random shards, search each, and reduce their tallies."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from dentropy.cluster.checkpoint import Checkpoint, Ledger
from dentropy.cluster.graph import Graph
from dentropy.cluster.inputs import Inputs
from dentropy.cluster.pieces import add_pieces, share_out
from dentropy.cluster.runner import Runner, Watch, task_threads
from dentropy.pipeline.finish import finish
from dentropy.pipeline.job import Job
from dentropy.pipeline.rows import Cleaned, Rows, clean
from dentropy.pipeline.shard import local_values, tally_shard
from dentropy.pipeline.tally import Tally
from dentropy.randomness import permute
from dentropy.result import Result
from dentropy.sources import load


def run_shards(job: Job, inputs: Inputs, runner: Runner, checkpoint: Checkpoint | None) -> Result:
    graph = Graph()
    ledger = checkpoint.ledger("shards", Tally.merge) if checkpoint else None
    result, watch = add_plan(graph, job, inputs, runner, ledger)
    return runner.run(graph, [result], "Searching", watch)[0]


def add_plan(
    graph: Graph, job: Job, inputs: Inputs, runner: Runner, ledger: Ledger | None
) -> tuple[TaskRef, Watch]:
    """The task that gives the result, leaving out shards that are done, and how to record the others."""
    wanted = [shard for shard in range(job.shards()) if not (ledger and shard in ledger.done)]
    shared = graph.share(job)
    tallies = add_searches(graph, job, shared, inputs, runner, wanted) if wanted else []
    watch = {
        ref.key: partial(ledger.record, shard) for shard, ref in zip(wanted, tallies, strict=True) if ledger
    }
    if ledger and ledger.value:
        tallies.append(graph.share(ledger.value))
    return graph.add(finish, shared, graph.reduce(Tally.merge, tallies)), watch


def add_searches(
    graph: Graph, job: Job, shared: TaskRef, inputs: Inputs, runner: Runner, wanted: Sequence[int]
) -> list[TaskRef]:
    """A task for each wanted shard, giving its tally, or for a local request that and its rows' values."""
    dealt = []
    for side in range(len(job.sides)):
        # Each shard of the queries meets one shard of the second sample, in rotation.
        needed, place = np.unique(np.array(wanted) % job.shards(side), return_inverse=True)
        shards: Sequence[Any]
        if (array := inputs.shared_arrays[side]) is not None:
            shards = [partial(_gather, job, side, shard, array) for shard in needed.tolist()]
        else:
            from dentropy.cluster.shuffle import shuffle

            destinations = np.full(job.shards(side), -1)
            destinations[needed] = np.arange(len(needed))
            table = graph.share(destinations)
            arguments = [
                (shared, side, table, block.rows, block.start) for block in inputs.blocks(graph, side)
            ]
            shards = shuffle(graph, _route, arguments, len(needed), runner)
        dealt.append([shards[each] for each in place])
    threads = runner.threads_each(len(wanted))
    teams = share_out(job.request, job.sides[0].count // job.shards(), len(wanted), runner)
    if not teams:
        return [graph.add(_search_shard, shared, threads, *each) for each in zip(*dealt, strict=True)]
    cleaned = [graph.add(_clean_shard, shared, threads, *each) for each in zip(*dealt, strict=True)]
    return [
        add_pieces(graph, shared, shard, team, threads) for shard, team in zip(cleaned, teams, strict=True)
    ]


def _route(job: Job, side: int, destinations: np.ndarray, block: Any, start: int) -> tuple[Rows, np.ndarray]:
    rows, total = _dealt_rows(job, side, Rows.starting_at(start, load(block))), job.request.shapes[side].rows
    places = permute(rows.numbers, total, job.request.options.seed, "shard")
    return rows, destinations[places * len(destinations) // total]


def _gather(job: Job, side: int, shard: int, array: np.ndarray) -> Rows:
    """The rows that `_route` would send to a shard, from an array that the task can reach."""
    start, stop = (-(-each * len(array) // job.shards(side)) for each in (shard, shard + 1))
    numbers = np.sort(
        permute(np.arange(start, stop), len(array), job.request.options.seed, "shard", inverse=True)
    )
    return _dealt_rows(job, side, Rows(array.take(numbers, axis=0), numbers))


def _dealt_rows(job: Job, side: int, rows: Rows) -> Rows:
    return rows if job.request.local else rows.take(job.sides[side].cleaning.keep(*rows))


def _open(dealt: Any, width: int) -> Rows:
    if callable(dealt):
        return dealt()
    from dentropy.cluster.shuffle import unpack

    return unpack(dealt, width)


def _clean_shard(job: Job, thread_count: int, *dealt: Any) -> list[Cleaned]:
    return [
        clean(side.cleaning, _open(each, job.request.dimension), task_threads(thread_count))
        for side, each in zip(job.sides, dealt, strict=True)
    ]


def _search_shard(job: Job, thread_count: int, *dealt: Any) -> Tally | tuple[Tally, Rows]:
    shard, threads = _clean_shard(job, thread_count, *dealt), task_threads(thread_count)
    tally, values = tally_shard(job, shard, threads)
    if job.request.local and values is not None:
        return tally, local_values(job, _open(dealt[0], job.request.dimension), shard[0], values, threads)
    return tally
