"""The whole estimate of data that fits one shard, in one call."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dentropy.checks import Survey
from dentropy.pipeline import probes
from dentropy.pipeline.finish import finish, finish_local
from dentropy.pipeline.job import Job, inspect, prepare, survey_plan, wanted_lag
from dentropy.pipeline.request import Request
from dentropy.pipeline.rows import Cleaned, Rows, clean
from dentropy.pipeline.shard import local_values, tally_shard
from dentropy.randomness import permute
from dentropy.result import Result
from dentropy.threads import Threads


def estimate_whole(
    request: Request, arrays: Sequence[np.ndarray], threads: Threads
) -> tuple[Result, np.ndarray | None]:
    """The result, and each row's value if the request is local."""
    job, shard = prepare_whole(request, arrays, threads)
    if request.options.tol and (result := _by_probes(job, shard, threads)):
        return result, None
    tally, values = tally_shard(job, shard, threads)
    result = finish(job, tally)
    if not request.local or values is None:
        return result, None
    every = local_values(job, Rows.starting_at(0, arrays[0]), shard[0], values, threads)
    return result, finish_local(job, tally, result, every)


def prepare_whole(
    request: Request, arrays: Sequence[np.ndarray], threads: Threads
) -> tuple[Job, list[Cleaned]]:
    """Everything before the search: the job, and each sample's clean rows."""
    sides = inspect(request, [_survey(request, side, values) for side, values in enumerate(arrays)])
    shard = [
        clean(side.cleaning, Rows.starting_at(0, values), threads, by_value=not request.options.textbook)
        for side, values in zip(sides, arrays, strict=True)
    ]
    samples = [_sample(request, cleaned.rows) for cleaned in shard]
    return prepare(request, sides, samples, [len(cleaned.places) for cleaned in shard], threads), shard


def _by_probes(job: Job, shard: Sequence[Cleaned], threads: Threads) -> Result | None:
    """None if ``tol`` needs over half of the rows: searching them all leaf by leaf is then quicker."""
    every, count = [cleaned.rows for cleaned in shard], len(shard[0].places)
    wanted = probes.count_needed(job, [_sample(job.request, rows) for rows in every], count)
    while wanted < count / 2:
        tally = probes.tally_in_memory(job, _sample(job.request, every[0], wanted, "probes"), every, threads)
        result = finish(job, replace(tally, repeats=tuple(cleaned.repeats for cleaned in shard)))
        if (more := probes.count_after(job, result, count)) is None:
            return result
        wanted = more
    return None


def _survey(request: Request, side: int, values: np.ndarray) -> Survey:
    survey = Survey.of(values, 0, survey_plan(request, side))
    if (lag := wanted_lag(request, survey)) > 1:
        survey = Survey.of(values, 0, survey_plan(request, side, lag))
    return survey


def _sample(request: Request, rows: Rows, size: int | None = None, purpose: str = "fit") -> Rows:
    count = len(rows.numbers)
    places = np.arange(min(request.sample_rows if size is None else size, count))
    return rows.take(
        permute(places, count, request.options.seed, purpose, inverse=True) if places.size else places
    )
