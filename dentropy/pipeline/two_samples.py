"""The maps of two samples, and what they say of the error of searching q for the neighbours of p's rows.

What a map leaves unfitted biases an entropy. Where the laws are alike, both samples therefore go through
the larger one's map, and that bias cancels in their divergence.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dentropy.pipeline.rows import Rows
from dentropy.randomness import uniforms
from dentropy.transforms import Map, Mapped
from dentropy.transforms.linear import whiten
from dentropy.transforms.step import far_norm

#: Beyond q's last row its density is a guess: this share of the surprisal gained out there is in doubt.
_GUESSED_SHARE = 0.6


@dataclass(frozen=True)
class Sample:
    """A clean random sample of p or q."""

    rows: Rows
    #: The rows that it was drawn from.
    total: int
    #: The smallest share of them that a part of a split may hold, and not run out of neighbours.
    smallest_part: float


@dataclass(frozen=True)
class Comparison:
    """What the two maps show of the two laws, in nats."""

    #: Whether one fitted map serves both samples, with at most a whitening for the smaller.
    shared: bool
    #: By how much a map of its own would have fitted the smaller sample better.
    gap: float
    #: What the noise of q's fit adds to the surprisal of p's rows, which that fit never saw.
    overfit: float
    #: The rows of q's sample.
    fitted_rows: int
    #: The variance of log(p / q) over p, and the chi-squared divergence as far as q's rows resolve it.
    ratio_variance: float
    chi_squared: float
    #: The standard error due to rows of p that lie where q has none.
    beyond: float


def fit_pair(
    samples: Sequence[Sample], fit: Callable[[int], Map], largest_rank: int, seed: int
) -> tuple[list[Map], Comparison]:
    """The maps of p and of q. ``fit(side)`` fits a map to one of them alone."""
    maps = [fit(0), fit(1)]
    large = int(samples[1].total > samples[0].total)
    base, own, small = maps[large], maps[1 - large], samples[1 - large]

    def fresh_loss(chain: Map) -> float:
        return _surprisal(chain, _apply(chain, small.rows, seed)).mean() + chain.overfit

    borrowed = _borrow(base, small, seed)
    losses = [fresh_loss(chain) for chain in borrowed]
    gap = min(losses, default=math.inf) - fresh_loss(own)
    # Separate maps would each leave their own misfit and noise, so they must gain more than that.
    chance = 2 * math.sqrt(own.overfit / len(small.rows.numbers))
    shared = gap <= chance + sum(chain.misfit + chain.doubt for chain in maps)
    if shared:
        maps[1 - large] = borrowed[np.argmin(losses)]
    unshared = maps[1].overfit - maps[1].fit_noise
    if shared and large:
        # The noise of a common fit cancels, all but that of the moments, if p's were fitted anew.
        unshared = min(unshared, maps[0].overfit * len(small.rows.numbers) / samples[1].total)

    p, q = (sample.rows for sample in samples)
    across = _apply(maps[1], p, seed)
    ratio = _surprisal(maps[1], across) - _surprisal(maps[0], _apply(maps[0], p, seed))
    norms, d = _half_norms(across), p.values.shape[1]
    reach = _half_norms(_apply(maps[1], q, seed)).max() + math.log(samples[1].total / len(q.numbers))
    return maps, Comparison(
        shared=shared,
        gap=max(gap, 0.0) if shared else 0.0,
        # An error in the fitted scale costs a row in proportion to its squared norm.
        overfit=unshared * float(2 * np.minimum(2 * norms, far_norm(d)).mean() / d - 1),
        fitted_rows=len(q.numbers),
        ratio_variance=float(ratio.var()),
        chi_squared=max(float(np.expm1(ratio.clip(max=math.log(samples[1].total / largest_rank))).mean()), 0),
        beyond=_GUESSED_SHARE * float((norms - reach).clip(0).mean()),
    )


def _borrow(base: Map, sample: Sample, seed: int) -> list[Map]:
    """The other sample's map as it is, and with a whitening added; none if a part would be too small."""
    mapped = _apply(base, sample.rows, seed)
    count, d = mapped.points.shape
    part = np.zeros(count, np.int64) if mapped.part is None else mapped.part
    sizes = np.bincount(part, minlength=base.parts)
    if base.parts > 1 and sizes.min() < sample.smallest_part * count:
        return []
    plain = replace(base, log_shares=np.log(sizes / count), overfit=0.0)
    if sizes.min() <= 2 * d + 2 or _half_norms(mapped).mean() > far_norm(d) ** 2:
        return [plain]
    rng = np.random.default_rng([seed, *b"borrow"])
    steps = [whiten(np.ascontiguousarray(mapped.points[part == each].T), rng) for each in range(base.parts)]
    overfit = sum(step.parameters for step in steps) / count
    whitened = replace(
        plain, overfit=overfit, fit_noise=base.fit_noise + overfit * (1 - count / sample.total)
    )
    if base.parts == 1:
        return [plain, replace(whitened, trunk=[*base.trunk, *steps])]
    branches = [[*branch, step] for branch, step in zip(base.branches, steps, strict=True)]
    return [plain, replace(whitened, branches=branches)]


def _apply(chain: Map, rows: Rows, seed: int) -> Mapped:
    return chain.apply(rows.values, uniforms(rows.numbers, seed, "part"))


def _half_norms(mapped: Mapped) -> np.ndarray:
    return np.einsum("ij,ij->i", mapped.points, mapped.points) / 2


def _surprisal(chain: Map, mapped: Mapped) -> np.ndarray:
    """-log of the map's density, less a constant, and capped so that no far row decides a mean."""
    shares = 0.0 if mapped.part is None else chain.log_shares[mapped.part]
    capped = np.minimum(_half_norms(mapped), far_norm(mapped.points.shape[1]) / 2)
    return capped - mapped.log_jacobian - shares
