"""The search of one shard: every row is a query, and approximate searches are audited."""

from collections.abc import Iterator, Sequence

import numpy as np

from dentropy.estimators.sums import Sums
from dentropy.pipeline.forest import Batch, Forest, map_rows, take
from dentropy.pipeline.job import Job
from dentropy.pipeline.rows import Cleaned, Rows, spread
from dentropy.pipeline.scoring import Scorer
from dentropy.pipeline.tally import Tally, TermTally
from dentropy.randomness import uniforms
from dentropy.threads import Threads
from dentropy.transforms import Mapped

#: Audited rows are added until the correction at every rank has this standard error, in nats.
_AUDIT_ERROR = 0.004
_AUDIT_STEP = 1000
_MAX_AUDIT_ROWS = 40_000
_QUERY_STEP = 50_000


def tally_shard(job: Job, shard: Sequence[Cleaned], threads: Threads) -> tuple[Tally, np.ndarray | None]:
    """Search a shard of each sample. Also returns each query's value at the largest rank, if needed."""
    request, count = job.request, len(shard[0].places)
    values = np.zeros(count) if request.local or len(request.terms) > 1 else None
    tallies = tuple(
        (_tally_cross if term.side else _tally_own)(job, index, shard, values, threads)
        for index, term in enumerate(request.terms)
    )
    combined = None if values is None else Sums.of(values[~np.isnan(values), None], 1.0)
    ties = count - min(tally.cheap.count for tally in tallies)
    return Tally(tallies, combined, tuple(side.repeats for side in shard), ties), values


def _add_largest_rank(
    values: np.ndarray | None, positions: np.ndarray, sign: int, terms: np.ndarray, scored: np.ndarray
) -> None:
    if values is not None:
        values[positions[scored]] += sign * terms[:, -2]
        values[positions[~scored]] = np.nan


def _tally_own(
    job: Job, term: int, shard: Sequence[Cleaned], values: np.ndarray | None, threads: Threads
) -> TermTally:
    options, (rows, places, _) = job.request.options, shard[0]
    mapped = map_rows(job, term, rows, threads)
    forest, scorer = Forest(mapped, threads, options), Scorer(job, term, len(places) - 1)
    search = options.search_for(forest.largest_part, mapped.points.shape[1], int(job.ranks[-1]))
    draws = None if search == "exact" else uniforms(rows.numbers, options.seed, "audit")
    candidates: list[tuple[np.ndarray, np.ndarray]] = []

    def tally(batch: Batch) -> Sums:
        positions, squared = batch()
        terms, scored = scorer.at_ranks(squared, take(mapped, positions), places[positions])
        _add_largest_rank(values, positions, job.request.terms[term].sign, terms, scored)
        if draws is not None:
            drawn = draws[positions[scored]] < _MAX_AUDIT_ROWS / len(places)
            candidates.append((positions[scored][drawn], terms[drawn]))
        threads.advance(len(positions))
        return Sums.of(terms, options.alpha)

    cheap = Sums.merge(threads.map(tally, forest.own_batches(job.ranks, search, options.seed)))
    if draws is None:
        return TermTally(cheap, None, len(places), search)
    positions, terms = map(np.concatenate, zip(*candidates, strict=True))
    order = draws[positions].argsort()
    checked = _audit(job, forest, scorer, mapped, places, positions[order], terms[order], threads)
    return TermTally(cheap, checked, len(places), search)


def _audit(
    job: Job,
    forest: Forest,
    scorer: Scorer,
    mapped: Mapped,
    places: np.ndarray,
    positions: np.ndarray,
    approximate: np.ndarray,
    threads: Threads,
) -> Sums:
    """Sum the approximate terms of random rows beside their exact ones, to measure the search's bias."""
    width, steps = approximate.shape[1], []
    difference = np.hstack([-np.eye(width), np.eye(width)])
    for start in range(0, max(len(positions), 1), _AUDIT_STEP):
        step = slice(start, start + _AUDIT_STEP)
        queries = take(mapped, positions[step])
        nearest = forest.nearest(queries, int(job.ranks[-1]), exclude=positions[step])
        exact, scored = scorer.from_nearest(nearest, queries, places[positions[step]])
        steps.append(Sums.of(np.hstack([approximate[step][scored], exact]), job.request.options.alpha))
        threads.advance(0)
        checked = Sums.merge(steps)
        variance = np.diag(difference @ checked.covariance @ difference.T).max()
        # The shards' audits are pooled, so each may be that much smaller.
        if variance <= _AUDIT_ERROR**2 * job.shards():
            break
    return checked


def _score_against(
    job: Job, term: int, queries: Rows, places: np.ndarray, reference: Rows, threads: Threads
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Positions, terms and the mask of scored rows, step by step, for queries from outside ``reference``."""
    forest = Forest(map_rows(job, term, reference, threads), threads, job.request.options)
    scorer = Scorer(job, term, len(reference.numbers))
    for start in range(0, len(places), _QUERY_STEP):
        positions = np.arange(start, min(start + _QUERY_STEP, len(places)))
        mapped = map_rows(job, term, queries.take(positions), threads)
        yield (
            positions,
            *scorer.from_nearest(forest.nearest(mapped, int(job.ranks[-1]) + 1), mapped, places[positions]),
        )
        threads.advance(len(positions))


def _tally_cross(
    job: Job, term: int, shard: Sequence[Cleaned], values: np.ndarray | None, threads: Threads
) -> TermTally:
    steps = []
    for positions, terms, scored in _score_against(
        job, term, shard[0].rows, shard[0].places, shard[1].rows, threads
    ):
        _add_largest_rank(values, positions, job.request.terms[term].sign, terms, scored)
        steps.append(Sums.of(terms, job.request.options.alpha))
    return TermTally(Sums.merge(steps), None, len(shard[1].places), "exact")


def local_values(job: Job, rows: Rows, cleaned: Cleaned, values: np.ndarray, threads: Threads) -> Rows:
    """A value for each of ``rows``: thinned and repeated ones are scored against those that were searched."""
    searched = rows.numbers.searchsorted(cleaned.places)
    every = np.full(len(rows.numbers), np.nan)
    every[searched] = values
    left_out = np.flatnonzero(np.isnan(every) & np.isfinite(rows.values).all(axis=1))
    if left_out.size:
        queries = spread(job.sides[0].cleaning, rows.take(left_out))
        for positions, terms, scored in _score_against(
            job, 0, queries, queries.numbers, cleaned.rows, threads
        ):
            every[left_out[positions[scored]]] = terms[:, -2]
    return Rows(every[:, None], rows.numbers)
