"""From one term's tally to its per-k curve, its weights and their errors."""

from dataclasses import dataclass, replace

import numpy as np

from dentropy.estimators.adaptive import adaptive, assess
from dentropy.estimators.bias import expected_bias
from dentropy.estimators.curve import Curve
from dentropy.estimators.weights import (
    first_order_weights,
    optimized_weights,
    uniform_weights,
    weigh_integrals,
)
from dentropy.pipeline.job import Job
from dentropy.pipeline.tally import TermTally


@dataclass(frozen=True)
class Weighed:
    """One term's estimate, in nats."""

    curve: Curve
    weights: np.ndarray
    c0: float | None
    value: float
    #: The gradient of ``value`` in the per-k entropies.
    gradient: np.ndarray
    #: From the audit or the probes: what querying every row exactly would remove.
    sampling_variance: float
    #: All of the variance that is not the plain noise of the mean over every row.
    other_variance: float


def curve_of(job: Job, term: int, tally: TermTally) -> tuple[Curve, np.ndarray]:
    """The per-k curve, and the part of its covariance that comes from checking only some rows."""
    width, cheap = len(job.ranks) + 1, tally.cheap
    # With probes the one cheap column stands in for every rank.
    widen = np.eye(width) if len(cheap.mean) == width else np.ones((width, 1))
    values, covariance = widen @ cheap.entropies, widen @ cheap.covariance @ widen.T
    sampling = np.zeros((width, width))
    if tally.checked is not None:
        difference = np.hstack([-widen, np.eye(width)])
        values = values + difference @ tally.checked.entropies
        sampling = difference @ tally.checked.covariance @ difference.T
        covariance = covariance + sampling
        sampling = sampling * max(1 - tally.checked.count / cheap.count, 0)
    chain, columns = job.maps[term], job.request.terms[term].columns
    values[: None if chain.normal_reference else -1] += job.sides[0].cleaning.correction(columns)
    curve = Curve(
        ranks=job.ranks,
        values=values,
        covariance=covariance,
        alpha=job.request.options.alpha,
        dimension=len(columns),
        searched_rows=tally.searched,
        total_rows=cheap.count,
        normal_reference=chain.normal_reference,
        misfit=chain.misfit,
        doubt=chain.doubt,
        fit_noise=chain.fit_noise,
        fitted_rows=chain.fitted_rows,
    )
    return replace(curve, values=values - expected_bias(curve)), sampling[:-1, :-1]


def weigh(
    job: Job, term: int, curve: Curve, sampling: np.ndarray, sampling_budget: float = np.inf
) -> Weighed:
    """Apply the requested weighting. Adaptive weights keep their sampling variance within the budget."""
    options, c0 = job.request.options, None
    if options.weights == "adaptive":
        combination = adaptive(curve)
        if combination.weights @ sampling @ combination.weights > sampling_budget:
            combination = assess(curve, _calmed(combination.weights, sampling, sampling_budget))
        weights = gradient = combination.weights
        value = float(weights @ curve.per_k)
    else:
        if options.weights == "optimized":
            weights, c0 = optimized_weights(curve, options.c0)
        elif options.weights == "first-order":
            weights = first_order_weights(curve.ranks, curve.alpha, curve.dimension)
        elif isinstance(options.weights, tuple):
            weights = np.array(options.weights)[curve.ranks - 1]
        else:
            weights = uniform_weights(curve.ranks)
        value, gradient = weigh_integrals(curve, weights)
        combination = assess(curve, gradient)
    return Weighed(
        curve, weights, c0, value, gradient, gradient @ sampling @ gradient, combination.extra_variance
    )


def _calmed(weights: np.ndarray, sampling: np.ndarray, budget: float) -> np.ndarray:
    """The first blend of ``weights`` with the largest rank, the least noisy, that is within the budget."""
    shares = np.linspace(0, 1, 101)[:, None]
    blends = (1 - shares) * weights + shares * np.eye(len(weights))[-1]
    variances = np.einsum("bi,ij,bj->b", blends, sampling, blends)
    return blends[np.argmax(variances <= max(budget, variances.min()))]
