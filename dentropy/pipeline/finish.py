"""From the tally of all rows to the result."""

import math
from typing import Any

import numpy as np

from dentropy.checks import FewerDimensionsError, check_curve
from dentropy.errors import DataError
from dentropy.estimators.curve import Curve
from dentropy.pipeline.cross_term import PAIRED, check_independence, cross_curve, cross_variance
from dentropy.pipeline.job import Job
from dentropy.pipeline.rows import Rows
from dentropy.pipeline.tally import Tally
from dentropy.pipeline.weighing import Weighed, curve_of, weigh
from dentropy.result import Result, TermEstimate

#: Leaving out this share of the queries moves the estimate by about as many nats.
MAX_TIED_SHARE = 1e-3
_IMPOSSIBLE_ERRORS = 5


class TiesError(DataError):
    """Too many queries had a neighbour at distance zero."""


def finish(job: Job, tally: Tally) -> Result:
    """Check and weigh each term's curve, and add the terms up."""
    request, options = job.request, job.request.options
    probes = tally.probes
    _check_ties(job, tally)
    budget = (options.tol / 3) ** 2 / len(request.terms) if probes and options.tol else np.inf
    curves = [curve_of(job, index, term_tally) for index, term_tally in enumerate(tally.terms)]
    if not options.textbook:
        _check_dimensions(job, [curve for curve, _ in curves])
    parts = [
        weigh(job, index, cross_curve(job, tally, curve) if term.side else curve, sampling, budget)
        for index, (term, (curve, sampling)) in enumerate(zip(request.terms, curves, strict=True))
    ]

    unit = options.unit
    terms = tuple(
        TermEstimate(
            name=term.name,
            sign=term.sign,
            value=part.value / unit,
            per_k=part.curve.per_k / unit,
            weights=part.weights,
            c0=part.c0,
            search=term_tally.search,
            audited_rows=term_tally.checked.count if term_tally.checked and not probes else 0,
            map_steps=tuple(chain.steps),
        )
        for term, part, term_tally, chain in zip(request.terms, parts, tally.terms, job.maps, strict=True)
    )
    shards = 1 if probes else job.shards()
    plan = {
        "kind": "probes" if probes else "shards",
        "shards": shards,
        "queries": probes or tally.terms[0].cheap.count,
        "searched_together": round(tally.terms[0].searched),
        "sampling_error": math.sqrt(sum(part.sampling_variance for part in parts)) / unit,
    }
    error = math.sqrt(_variance(job, tally, parts, shards))
    if job.comparison:
        _check_pairing(parts, error)
    data = tuple(_describe(job, tally, side, shards) for side in range(len(job.sides)))
    beyond = job.comparison.beyond if job.comparison else 0.0
    if beyond > error:
        data[0]["notes"].append("some rows lie where q has none, so the true value may be far larger")
    return Result(
        measure=request.measure,
        value=sum(term.sign * term.value for term in terms),
        standard_error=math.hypot(error, beyond) / unit,
        k_values=job.ranks,
        terms=terms,
        settings=options.to_dict(request.shapes[0].columns),
        data=data,
        plan=plan,
    )


def finish_local(job: Job, tally: Tally, result: Result, values: Rows) -> np.ndarray:
    """Rows' values at the largest rank, moved so that their mean is the estimate, and in its unit."""
    return (
        values.values[:, 0] - tally.terms[0].cheap.entropies[-2]
    ) / job.request.options.unit + result.value


def _check_ties(job: Job, tally: Tally) -> None:
    queries = tally.probes or job.sides[0].count
    if tally.ties > max(MAX_TIED_SHARE * queries, 2):
        raise TiesError(
            f"{tally.ties:,} of {queries:,} rows coincide with another row in the columns of one term of the "
            f"{job.request.measure}, so those columns have no density: keep one row for each distinct value"
        )
    if not all(np.isfinite(term.cheap.entropies).all() for term in tally.terms):
        raise DataError(
            "every row is repeated, so the textbook estimate is -inf: use the default weights and transform"
        )


def _check_dimensions(job: Job, curves: list[Curve]) -> None:
    """The joint entropy is checked last: if it alone is -inf, a dependence is infinite."""
    request = job.request
    for term, curve in reversed(list(zip(request.terms, curves, strict=True))):
        try:
            if not term.side:
                check_curve(curve, request.shapes[0].columns.take(term.columns))
        except FewerDimensionsError as error:
            if len(curves) == 1:
                raise
            where = f"the {request.measure} is infinite:" if term is request.terms[0] else f"in {term.name},"
            raise DataError(f"{where} {error}") from None


def _check_pairing(parts: list[Weighed], error: float) -> None:
    """``parts`` are H(p, q) and, for a divergence, H(p), which it cannot truly fall below."""
    check_independence(parts[0].curve)
    if parts[1:] and parts[0].value < parts[1].value - _IMPOSSIBLE_ERRORS * error:
        raise DataError(PAIRED)


def _variance(job: Job, tally: Tally, parts: list[Weighed], shards: int) -> float:
    noise = 0.0
    for part, term_tally in zip(parts, tally.terms, strict=True):
        covariance = part.curve.covariance[:-1, :-1]
        noise += part.gradient @ covariance @ part.gradient
        if tally.combined is not None:
            # The terms share most of their noise, the spread of log f: count it once, in their sum.
            column = -2 if len(term_tally.cheap.mean) > 1 else 0
            noise -= term_tally.cheap.covariance[column, column]
    if tally.combined is not None:
        noise = max(noise, 0) + tally.combined.covariance[0, 0]
    # Copies of a row that fell into different shards were all kept, and add no information.
    noise *= min(1 + 2 * (shards - 1) * tally.repeats[0] / job.sides[0].count, shards)
    for term, part in zip(job.request.terms, parts, strict=True):
        noise += part.other_variance + job.sides[term.side].cleaning.doubt(term.columns) ** 2
        if term.side:
            noise += cross_variance(job, tally, part.curve, part.gradient)
    return noise


def _describe(job: Job, tally: Tally, side: int, shards: int) -> dict[str, Any]:
    shape, cleaning, repeats = job.request.shapes[side], job.sides[side].cleaning, tally.repeats[side]
    notes, used = cleaning.sentences(), job.sides[side].count
    if side and not tally.probes:
        # Each shard of p meets one shard of q, so some of q's are met twice, or never.
        met = min(shards, job.shards(side))
        used, repeats = used * met // job.shards(side), repeats * met // shards
    if repeats:
        notes.append(f"dropped {repeats:,} rows to remove repeats" + " that met in a shard" * (shards > 1))
    if tally.ties and not side:
        notes.append(f"left out {tally.ties:,} queries that coincide with another row")
    return {
        "source": shape.label,
        "rows": shape.rows,
        "columns": list(shape.columns.names),
        "rows_used": used - repeats,
        "repeats": repeats,
        "simulated_law": shape.law,
        **cleaning.notes(),
        "notes": notes,
    }
