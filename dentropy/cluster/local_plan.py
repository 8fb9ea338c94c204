"""Each row's own value: the shard plan, then a second shuffle back into the input's order."""

import os
from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any

import numpy as np

from dentropy.cluster import driver
from dentropy.cluster.runner import Runner
from dentropy.errors import OptionError
from dentropy.pipeline.finish import finish, finish_local
from dentropy.pipeline.job import Job
from dentropy.pipeline.request import Request
from dentropy.pipeline.rows import Rows
from dentropy.pipeline.tally import Tally
from dentropy.progress import Progress
from dentropy.result import Result
from dentropy.sources import Source

MAX_RETURNED_ROWS = 50_000_000
_RETURNED_CHUNK_ROWS = 2**20

#: Takes the first row's number and the values of one chunk. What it returns reaches the client.
Sink = Callable[[int, np.ndarray], Any]


def run_local(
    request: Request,
    source: Source,
    location: str | os.PathLike[str] | None,
    output: str | os.PathLike[str] | None,
    overwrite: bool,
    client: Any,
    progress: Progress,
) -> Any:
    """The values as an array, or as a Zarr array written to ``output``."""
    if request.options.alpha != 1 or request.options.tol is not None:
        raise OptionError("local_entropy gives every row's Shannon surprisal: leave alpha and tol out")
    if output is None:
        if source.n_rows > MAX_RETURNED_ROWS:
            raise OptionError(
                f"{source.n_rows:,} values are too many to return: give output=, a path for a Zarr array"
            )
        return np.concatenate(_run(request, source, client, progress, _RETURNED_CHUNK_ROWS, _keep))

    import zarr

    from dentropy.sources.writer import Target

    target = Target(output, overwrite, None if location is None else os.fspath(location))
    with target.create(source.n_rows, None, np.dtype(np.float64)) as writer:
        _run(request, source, client, progress, writer.chunk_rows, writer.write)
    return zarr.open_array(target.location, mode="r")


def _run(
    request: Request, source: Source, client: Any, progress: Progress, chunk_rows: int, sink: Sink
) -> list[Any]:
    if driver.runs_here(request, [source], client):
        return _in_chunks(driver.run_here(request, [source], progress)[1], chunk_rows, sink)
    return driver.run_on_dask(
        request, [source], client, progress, partial(_run_tasks, request, chunk_rows, sink)
    )


def _in_chunks(values: np.ndarray | None, chunk_rows: int, sink: Sink) -> list[Any]:
    assert values is not None
    return [sink(start, values[start : start + chunk_rows]) for start in range(0, len(values), chunk_rows)]


def _run_tasks(request: Request, chunk_rows: int, sink: Sink, inputs: Any, runner: Runner) -> list[Any]:
    if request.fits_one_shard:
        from dentropy.cluster.whole_plan import run_whole

        return _in_chunks(run_whole(request, inputs, runner)[1], chunk_rows, sink)

    from dentropy.cluster import shard_plan
    from dentropy.cluster.graph import Graph
    from dentropy.cluster.shuffle import shuffle
    from dentropy.cluster.surveying import plan_job

    job, graph = plan_job(request, inputs, runner, fingerprint=False).job, Graph()
    shared = graph.share(job)
    searches = shard_plan.add_searches(graph, job, shared, inputs, runner, range(job.shards()))
    tally = graph.reduce(Tally.merge, [graph.add(getitem, ref, 0) for ref in searches])
    values, result = [graph.add(getitem, ref, 1) for ref in searches], graph.add(finish, shared, tally)
    chunks = -(-request.shapes[0].rows // chunk_rows)
    frames = shuffle(graph, _route, [(ref, chunk_rows) for ref in values], chunks, runner)
    return runner.run(
        graph, [graph.add(_deliver, sink, shared, tally, result, frame) for frame in frames], "Searching"
    )


def _route(values: Rows, chunk_rows: int) -> tuple[Rows, np.ndarray]:
    return values, values.numbers // chunk_rows


def _deliver(sink: Sink, job: Job, tally: Tally, result: Result, frame: Any) -> Any:
    from dentropy.cluster.shuffle import unpack

    values = unpack(frame, 1)
    return sink(int(values.numbers[0]), finish_local(job, tally, result, values))


def _keep(start: int, values: np.ndarray) -> np.ndarray:
    return values
