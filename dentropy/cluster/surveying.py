"""The first pass over the data: survey every block, then plan the job on a worker."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dentropy.checks import Survey, SurveyPlan
from dentropy.cluster.graph import Graph
from dentropy.cluster.inputs import Inputs
from dentropy.cluster.runner import Runner
from dentropy.pipeline import probes
from dentropy.pipeline.finish import MAX_TIED_SHARE
from dentropy.pipeline.forest import map_rows
from dentropy.pipeline.job import Job, inspect, prepare, survey_plan, wanted_lag
from dentropy.pipeline.request import Request
from dentropy.pipeline.rows import Rows, clean
from dentropy.randomness import digest
from dentropy.sources import load
from dentropy.threads import Threads

Surveyed = tuple[Survey, int]


@dataclass(frozen=True)
class Planned:
    job: Job
    #: How many probes to start with; None for the shard plan.
    probes: int | None
    #: Differs if the data, the options or the fitted maps do.
    identity: Any


def plan_job(request: Request, inputs: Inputs, runner: Runner, fingerprint: bool) -> Planned:
    """Survey the data, a second time if it has to be thinned. ``fingerprint`` also digests every value."""
    lags = [1] * len(request.shapes)
    while True:
        graph, surveys = Graph(), []
        for side, lag in enumerate(lags):
            plan = survey_plan(request, side, lag)
            blocks = inputs.blocks(graph, side)
            parts = [graph.add(_survey_block, block.rows, block.start, plan, fingerprint) for block in blocks]
            surveys.append(graph.reduce(_merge_surveys, parts))
        fitted = graph.add(_fit, request, max(lags) > 1, runner.threads_each(1), *surveys)
        (outcome,) = runner.run(graph, [fitted], "Surveying")
        if isinstance(outcome, Planned):
            return outcome
        lags = outcome


def _survey_block(rows: Any, start: int, plan: SurveyPlan, fingerprint: bool) -> Surveyed:
    values = load(rows)
    return Survey.of(values, start, plan), digest(values, start) if fingerprint else 0


def _merge_surveys(*parts: Surveyed) -> Surveyed:
    surveys, digests = zip(*parts, strict=True)
    return Survey.merge(*surveys), sum(digests) % 2**64


def _fit(request: Request, thinned: bool, threads: int, *surveyed: Surveyed) -> Planned | list[int]:
    """The job, or the lags at which to survey again."""
    surveys, digests = zip(*surveyed, strict=True)
    if not thinned and max(lags := [wanted_lag(request, survey) for survey in surveys]) > 1:
        return lags
    sides = inspect(request, surveys)
    cleaned = [
        clean(side.cleaning, Rows(*survey.sample)) for side, survey in zip(sides, surveys, strict=True)
    ]
    samples = [sample.rows for sample in cleaned]
    job = prepare(request, sides, samples, [side.count for side in sides], Threads(threads))

    # A copy shows in the sample only if its twin was drawn too. Probes cannot drop copies; shards can.
    repeated = any(
        sample.repeats * side.count > MAX_TIED_SHARE * len(sample.places) ** 2
        or (side.cleaning.lattice and side.cleaning.lattice.copied)
        for sample, side in zip(cleaned, sides, strict=True)
    )
    use_probes = request.options.tol is not None and not repeated
    count = probes.count_needed(job, samples, sides[0].count) if use_probes else None
    return Planned(job, count, [_describe(request), digests, _map_fingerprints(job, samples[0])])


def _describe(request: Request) -> Any:
    terms = [(term.columns, term.sign, term.side) for term in request.terms]
    shapes = [
        (shape.rows, list(map(str, shape.columns.dtypes)), shape.columns.steps) for shape in request.shapes
    ]
    return [terms, shapes, request.options.to_dict(request.shapes[0].columns)]


def _map_fingerprints(job: Job, sample: Rows) -> list[str]:
    """Where each map sends a few rows, coarsely enough to be the same on any processor."""
    rows = sample.take(np.arange(min(len(sample.numbers), 8)))
    return [
        map_rows(job, term, rows, Threads()).points.astype(np.float16).tobytes().hex()
        for term in range(len(job.maps))
    ]
