"""The search of one shard: every row is a query, and approximate searches are audited."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dentropy.estimators.sums import Sums
from dentropy.pipeline.audit import MAX_AUDIT_ROWS, audit
from dentropy.pipeline.forest import Batch, Forest, map_rows, take
from dentropy.pipeline.job import Job
from dentropy.pipeline.rows import Cleaned, Rows, spread
from dentropy.pipeline.scoring import Scorer
from dentropy.pipeline.tally import Tally, TermTally, merge_terms
from dentropy.randomness import uniforms
from dentropy.threads import Threads

_QUERY_STEP = 50_000


class Piece(NamedTuple):
    """One of several shares of a shard's queries. Only an exact search can be shared."""

    number: int = 0
    out_of: int = 1


class Searched(NamedTuple):
    """What the search of one piece of a shard found."""

    terms: tuple[TermTally, ...]
    #: If they are needed, what this piece adds to each row's value at the largest rank.
    values: np.ndarray | None
    rows: int
    repeats: tuple[int, ...]


def tally_shard(job: Job, shard: Sequence[Cleaned], threads: Threads) -> tuple[Tally, np.ndarray | None]:
    """Search a shard of each sample. Also returns each query's value at the largest rank, if needed."""
    searched = search_piece(job, shard, Piece(), threads)
    return tally_pieces(searched), searched.values


def search_piece(job: Job, shard: Sequence[Cleaned], piece: Piece, threads: Threads) -> Searched:
    request, count = job.request, len(shard[0].places)
    values = np.zeros(count) if request.local or len(request.terms) > 1 else None
    tallies = tuple(
        (_tally_cross if term.side else _tally_own)(job, index, shard, piece, values, threads)
        for index, term in enumerate(request.terms)
    )
    return Searched(tallies, values, count, tuple(side.repeats for side in shard))


def tally_pieces(*pieces: Searched) -> Tally:
    """The tally of a shard, from all of its pieces."""
    tallies, combined = merge_terms(piece.terms for piece in pieces), None
    if shares := [piece.values for piece in pieces if piece.values is not None]:
        values = np.sum(shares, axis=0)
        combined = Sums.of(values[~np.isnan(values), None], 1.0)
    ties = pieces[0].rows - min(tally.cheap.count for tally in tallies)
    return Tally(tallies, combined, pieces[0].repeats, ties)


def _no_rows(job: Job) -> Sums:
    return Sums.of(np.empty((0, len(job.ranks) + 1)), job.request.options.alpha)


def _add_largest_rank(
    values: np.ndarray | None, positions: np.ndarray, sign: int, terms: np.ndarray, scored: np.ndarray
) -> None:
    if values is not None:
        values[positions[scored]] += sign * terms[:, -2]
        values[positions[~scored]] = np.nan


def _tally_own(
    job: Job, term: int, shard: Sequence[Cleaned], piece: Piece, values: np.ndarray | None, threads: Threads
) -> TermTally:
    options, (rows, places, _) = job.request.options, shard[0]
    mapped = map_rows(job, term, rows, threads)
    forest, scorer = Forest(mapped, threads, options), Scorer(job, term, len(places) - 1)
    size = forest.largest_part, mapped.points.shape[1], int(job.ranks[-1])
    search = "exact" if piece.out_of > 1 else options.search_for(*size)
    draws = None if search == "exact" else uniforms(rows.numbers, options.seed, "audit")
    candidates: list[tuple[np.ndarray, np.ndarray]] = []

    def tally(batch: Batch) -> Sums:
        positions, squared = batch()
        # Under a plain scaling a row's terms do not depend on where it lies, so the slow gather is spared.
        queries = take(mapped, positions if job.maps[term].normal_reference else np.zeros_like(positions))
        terms, scored = scorer.at_ranks(squared, queries, places[positions])
        _add_largest_rank(values, positions, job.request.terms[term].sign, terms, scored)
        if draws is not None:
            drawn = draws[positions[scored]] < MAX_AUDIT_ROWS / len(places)
            candidates.append((positions[scored][drawn], terms[drawn]))
        threads.advance(len(positions))
        return Sums.of(terms, options.alpha)

    batches = forest.own_batches(job.ranks, search, options.seed)[piece.number :: piece.out_of]
    cheap = Sums.merge([_no_rows(job), *threads.map(tally, batches)])
    if draws is None:
        return TermTally(cheap, None, len(places), search)
    positions, terms = map(np.concatenate, zip(*candidates, strict=True))
    order = draws[positions].argsort()
    checked = audit(job, forest, scorer, mapped, places, positions[order], terms[order], threads)
    return TermTally(cheap, checked, len(places), search)


def _score_against(
    job: Job,
    term: int,
    queries: Rows,
    places: np.ndarray,
    chosen: np.ndarray,
    reference: Rows,
    threads: Threads,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Positions, terms and the mask of scored rows, in steps, for the chosen queries among ``reference``."""
    forest = Forest(map_rows(job, term, reference, threads), threads, job.request.options)
    scorer = Scorer(job, term, len(reference.numbers))
    for start in range(0, len(chosen), _QUERY_STEP):
        positions = chosen[start : start + _QUERY_STEP]
        mapped = map_rows(job, term, queries.take(positions), threads)
        yield (
            positions,
            *scorer.from_nearest(forest.nearest(mapped, int(job.ranks[-1]) + 1), mapped, places[positions]),
        )
        threads.advance(len(positions))


def _tally_cross(
    job: Job, term: int, shard: Sequence[Cleaned], piece: Piece, values: np.ndarray | None, threads: Threads
) -> TermTally:
    steps, (rows, places, _) = [_no_rows(job)], shard[0]
    own = np.array_split(np.arange(len(places)), piece.out_of)[piece.number]
    for positions, terms, scored in _score_against(job, term, rows, places, own, shard[1].rows, threads):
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
            job, 0, queries, queries.numbers, np.arange(len(left_out)), cleaned.rows, threads
        ):
            every[left_out[positions[scored]]] = terms[:, -2]
    return Rows(every[:, None], rows.numbers)
