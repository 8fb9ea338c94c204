"""Probes: a few random rows, whose exact neighbours among all rows are gathered block by block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dentropy.estimators.sums import Sums
from dentropy.estimators.weights import uniform_weights
from dentropy.neighbors import merge_nearest
from dentropy.pipeline.forest import Forest, map_rows
from dentropy.pipeline.job import Job
from dentropy.pipeline.rows import Rows
from dentropy.pipeline.scoring import Scorer, model_terms
from dentropy.pipeline.tally import Tally, TermTally, merge_optional
from dentropy.pipeline.weighing import curve_of, weigh
from dentropy.result import Result
from dentropy.threads import Threads
from dentropy.transforms import Mapped

MIN_PROBES = 1000
_PILOT_PROBES = 2000
#: More probes than the measured spread asks for, since that spread is itself uncertain.
_MARGIN = 1.2


@dataclass(frozen=True)
class Probes:
    numbers: np.ndarray
    #: For each term: the probes under its map, and squared radii known to hold their neighbours.
    mapped: tuple[Mapped, ...]
    radii: tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Partial:
    """What some blocks hold: for each term, the probes' nearest distances and the map's own sums."""

    nearest: tuple[np.ndarray | None, ...]
    models: tuple[Sums | None, ...]
    combined: Sums | None
    #: Rows seen, for each sample.
    rows: tuple[int, ...]

    @staticmethod
    def merge(first: "Partial", second: "Partial | None" = None) -> "Partial":
        if second is None:
            return first
        return Partial(
            tuple(
                b if a is None else a if b is None else merge_nearest(a, b)
                for a, b in zip(first.nearest, second.nearest, strict=True)
            ),
            tuple(map(merge_optional, zip(first.models, second.models, strict=True))),
            merge_optional([first.combined, second.combined]),
            tuple(map(sum, zip(first.rows, second.rows, strict=True))),
        )


def _width(job: Job, term: int) -> int:
    """Another sample may hold the probe itself, so one more neighbour is kept there."""
    return int(job.ranks[-1]) + job.request.terms[term].side


def make_probes(job: Job, rows: Rows, threads: Threads) -> Probes:
    """Map the probes. They are rows too, so their distances to each other bound the search."""
    mapped = tuple(map_rows(job, term, rows, threads) for term in range(len(job.maps)))
    count = len(rows.numbers)
    radii = tuple(
        np.full(count, np.inf)
        if term.side
        else Forest(points, threads, job.request.options).nearest(
            points, int(job.ranks[-1]), np.arange(count)
        )[:, -1]
        for term, points in zip(job.request.terms, mapped, strict=True)
    )
    return Probes(rows.numbers, mapped, radii)


def scan_block(
    job: Job, probes: Probes, side: int, rows: Rows, before: Partial | None, threads: Threads
) -> Partial:
    """Add a block of clean rows, in order of their numbers, to the partial of the blocks before it."""
    terms, count = job.request.terms, len(rows.numbers)
    nearest: list[np.ndarray | None] = [None] * len(terms)
    models: list[Sums | None] = [None] * len(terms)
    combined = np.zeros((count, 1))
    for index, term in enumerate(terms):
        if not count or side not in (0, term.side):
            continue
        mapped = map_rows(job, index, rows, threads)
        if side == 0:
            model = model_terms(job.maps[index], mapped)
            models[index] = Sums.of(model, job.request.options.alpha)
            combined += term.sign * model
        if side == term.side:
            limit = probes.radii[index]
            if before is not None and (found := before.nearest[index]) is not None:
                limit = np.minimum(limit, found[:, -1])
            place = rows.numbers.searchsorted(probes.numbers).clip(max=count - 1)
            own = np.where(rows.numbers[place] == probes.numbers, place, -1) if side == 0 else None
            nearest[index] = Forest(mapped, threads, job.request.options).nearest(
                probes.mapped[index], _width(job, index), own, limit
            )
    threads.advance(count)
    seen = tuple(count * (each == side) for each in range(len(job.sides)))
    total = Sums.of(combined, 1.0) if len(terms) > 1 and side == 0 else None
    return Partial.merge(Partial(tuple(nearest), tuple(models), total, seen), before)


def tally_probes(job: Job, probes: Probes, partial: Partial, earlier: Tally | None = None) -> Tally:
    """Score the probes once they have passed every block, and add them to those of earlier rounds."""
    tallies, ties = [], 0
    for index, term in enumerate(job.request.terms):
        nearest, model = partial.nearest[index], partial.models[index]
        assert nearest is not None and model is not None
        scorer = Scorer(job, index, partial.rows[term.side] - (term.side == 0))
        terms, scored = scorer.from_nearest(nearest, probes.mapped[index], probes.numbers)
        checked = [Sums.of(np.hstack([terms[:, -1:], terms]), job.request.options.alpha)]
        pooled = merge_optional([*checked, earlier.terms[index].checked if earlier else None])
        tallies.append(TermTally(model, pooled, partial.rows[term.side], "exact"))
        ties = max(ties, int((~scored).sum()))
    count = len(probes.numbers)
    if earlier:
        ties, count = ties + earlier.ties, count + earlier.probes
    return Tally(tuple(tallies), partial.combined, (0,) * len(job.sides), ties, count)


def tally_in_memory(job: Job, chosen: Rows, sides: Sequence[Rows], threads: Threads) -> Tally:
    """Send ``chosen`` past one block of each sample."""
    probes, partial = make_probes(job, chosen, threads), None
    for side, rows in enumerate(sides):
        partial = scan_block(job, probes, side, rows, partial, threads)
    assert partial is not None
    return tally_probes(job, probes, partial)


def count_needed(job: Job, samples: Sequence[Rows], rows: int) -> int:
    """The probes that ``tol`` asks for among ``rows``, judged from a trial within the survey's samples."""
    tol = job.request.options.tol
    if not tol or rows <= MIN_PROBES or min(len(sample.numbers) for sample in samples) < MIN_PROBES:
        return rows
    chosen = samples[0].take(np.arange(len(samples[0].numbers))[-_PILOT_PROBES:])
    tally = tally_in_memory(
        job, chosen, [sample.take(sample.numbers.argsort()) for sample in samples], Threads()
    )
    variance = 0.0
    for index, term_tally in enumerate(tally.terms):
        curve, sampling = curve_of(job, index, term_tally)
        gradient = weigh(job, index, curve, sampling).gradient
        spread = gradient @ sampling @ gradient
        if job.request.options.weights == "adaptive":
            # These weights will adapt to the probes: allow for a plain mean at least, and k = 1 at most.
            even = uniform_weights(job.ranks)
            spread = np.clip(spread, even @ sampling @ even, sampling[0, 0])
        variance += spread * len(chosen.numbers)
    return count_for(variance, tol, rows)


def count_after(job: Job, result: Result, rows: int) -> int | None:
    """How many probes in all are needed to meet ``tol``, or None if ``result`` meets it."""
    options, used = job.request.options, result.plan["queries"]
    error = result.plan["sampling_error"] * options.unit
    if used >= rows or not options.tol or 3 * error <= options.tol:
        return None
    return max(count_for(error**2 * used / (1 - used / rows), options.tol, rows), used + 1)


def count_for(variance: float, tol: float, rows: int) -> int:
    """The m at which 3 √(variance (1/m - 1/rows)) is ``tol``."""
    count = 1 / ((tol / 3) ** 2 / (_MARGIN * max(variance, 1e-12)) + 1 / rows)
    return min(max(math.ceil(count), MIN_PROBES), rows)
