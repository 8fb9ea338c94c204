"""Choosing where and by which plan a request runs."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dentropy.cluster.connection import ambient_client
from dentropy.cluster.runner import Runner
from dentropy.errors import ClusterError, OptionError
from dentropy.pipeline.finish import TiesError
from dentropy.pipeline.request import Request
from dentropy.pipeline.whole import estimate_whole
from dentropy.progress import Progress, stage
from dentropy.result import Result
from dentropy.sources import Source, joined_rows, load
from dentropy.threads import Threads, local_threads, serial_blas

if TYPE_CHECKING:
    from dentropy.cluster.inputs import Inputs

Outcome = TypeVar("Outcome")

_RESENDS = 3
#: Fewer values than this are searched before threads could start.
_MIN_THREADED_VALUES = 4000
#: More than this may not fit in memory, so the job is projected first.
_MAX_UNCHECKED_VALUES = 20_000_000


def run(
    request: Request,
    sources: Sequence[Source],
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress = None,
) -> Result:
    if checkpoint is not None and not (isinstance(checkpoint, str | os.PathLike) and os.fspath(checkpoint)):
        raise OptionError(f"checkpoint must be the path or URL of a folder, not {checkpoint!r:.40}")
    if runs_here(request, sources, client):
        return run_here(request, sources, progress)[0]
    return run_on_dask(request, sources, client, progress, partial(_run_plan, request, checkpoint))


def run_on_dask(
    request: Request,
    sources: Sequence[Source],
    client: Any,
    progress: Progress,
    work: Callable[["Inputs", Runner], Outcome],
) -> Outcome:
    """Admit the job and do its work, again if a worker took with it rows that only the client has."""
    # Only now is Dask worth its import.
    from dentropy.cluster.inputs import Inputs
    from dentropy.cluster.projection import project_on, require_fit

    with Runner(client, progress) as runner:
        require_fit(project_on(runner, request, sources), request, sources)
        for _ in range(_RESENDS):
            inputs = Inputs(request, sources, runner)
            try:
                return work(inputs, runner)
            except ClusterError:
                if not inputs.lost():
                    raise
        return work(Inputs(request, sources, runner), runner)


def _run_plan(
    request: Request, checkpoint: str | os.PathLike[str] | None, inputs: "Inputs", runner: Runner
) -> Result:
    from dentropy.cluster.checkpoint import Checkpoint
    from dentropy.cluster.probe_plan import run_probes
    from dentropy.cluster.surveying import plan_job
    from dentropy.cluster.whole_plan import run_whole

    if request.fits_one_shard:
        return run_whole(request, inputs, runner)[0]
    planned = plan_job(request, inputs, runner, fingerprint=checkpoint is not None)
    saved = None if checkpoint is None else Checkpoint(checkpoint, planned.identity)
    result = None
    if planned.probes is not None:
        # Probes cannot drop copies that the survey's sample was too small to show; shards can.
        with suppress(TiesError):
            result = run_probes(planned.job, planned.probes, inputs, runner, saved)
    if result is None:
        from dentropy.cluster.shard_plan import run_shards

        result = run_shards(planned.job, inputs, runner, saved)
    if saved is not None:
        saved.delete()
    return result


def runs_here(request: Request, sources: Sequence[Source], client: Any) -> bool:
    """Whether the request is one small shard that this process can read, with no cluster asked for."""
    if client is not None or not request.fits_one_shard or _values(request) > _MAX_UNCHECKED_VALUES:
        return False
    if all(source.array is not None for source in sources):
        return True
    readable = (
        callable(block.rows) and not hasattr(block.rows, "dask")
        for s in sources
        for block in s.blocks(s.n_rows)
    )
    return ambient_client() is None and all(readable)


def run_here(
    request: Request, sources: Sequence[Source], progress: Progress
) -> tuple[Result, np.ndarray | None]:
    count = local_threads() if _values(request) >= _MIN_THREADED_VALUES else 1
    arrays = [
        joined_rows(
            Threads(count).map(load, [block.rows for block in source.blocks(request.block_rows(side))])
        )
        if source.array is None
        else source.array
        for side, source in enumerate(sources)
    ]
    with stage("Searching", request.shapes[0].rows * len(request.terms), progress) as advance, serial_blas():
        return estimate_whole(request, arrays, Threads(count, advance))


def _values(request: Request) -> int:
    return sum(shape.rows for shape in request.shapes) * request.dimension
