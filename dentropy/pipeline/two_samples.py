"""The maps of two samples, and what they say of the error of searching q for the neighbours of p's rows.

What a map leaves unfitted biases an entropy. Where the laws are alike, both samples therefore go through
the larger one's map, and that bias cancels in their divergence.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dentropy.errors import DataError
from dentropy.pipeline.rows import Rows
from dentropy.randomness import uniforms
from dentropy.transforms import Map, Mapped
from dentropy.transforms.linear import whiten
from dentropy.transforms.step import far_norm

#: Beyond q's last row its density is a guess: this share of the surprisal gained out there is in doubt.
_GUESSED_SHARE = 0.6
#: Rows that gain more nats than this out there are out of reach. A few such are taken for gross errors.
_OUT_OF_REACH, _MOST_OUT_OF_REACH = 50.0, 0.01
#: The reach of q ends at this row from the outside, so that a gross error does not extend it.
_OUTER_ROWS = 3
_BALL_ROWS = 32
_KEPT_RATIOS = 8192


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
    #: log(p / q) at some rows of p.
    log_ratios: np.ndarray
    #: The standard error due to rows of p that lie where q has none.
    beyond: float


def fit_pair(samples: Sequence[Sample], fit: Callable[[int], Map], seed: int) -> tuple[list[Map], Comparison]:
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
    across, d = _apply(maps[1], p, seed), p.values.shape[1]
    ratios = _surprisal(maps[1], across) - _surprisal(maps[0], _apply(maps[0], p, seed))
    # An error in the fitted scale costs a row in proportion to its squared norm.
    spread = 2 * float(_half_norms(across).clip(max=far_norm(d) / 2).mean()) / d
    return maps, Comparison(
        shared=shared,
        gap=max(gap, 0.0) if shared else 0.0,
        overfit=unshared * (2 * spread - 1),
        fitted_rows=len(q.numbers),
        log_ratios=ratios[:_KEPT_RATIOS],
        beyond=_doubt_beyond(maps[1], across, _apply(maps[1], q, seed), ratios, samples[1].total),
    )


def _doubt_beyond(chain: Map, p: Mapped, q: Mapped, ratios: np.ndarray, total: int) -> float:
    """The error of the surprisal at rows of p where none of the ``total`` rows of q lie."""
    unsampled = math.log(total / len(q.points))
    outside = _half_norms(p) - np.sort(_half_norms(q))[-_OUTER_ROWS] - unsampled
    # In a hole q is rare beside its own rows, and too rare beside p for its rows to fill a ball.
    rare = np.sort(_surprisal(chain, q))[-min(_BALL_ROWS, len(q.points) // 4)] + unsampled
    in_hole = np.minimum(_surprisal(chain, p) - rare, ratios - math.log(max(total / _BALL_ROWS, 4)))
    excess = np.maximum(outside, in_hole)
    lost = np.count_nonzero(excess > _OUT_OF_REACH)
    if lost > max(_MOST_OUT_OF_REACH * len(excess), 1):
        raise DataError(
            f"{lost / len(excess):.0%} of the rows of p lie far outside q, so the answer is infinite "
            "or too large to estimate: check that both have the same units, or swap them"
        )
    return _GUESSED_SHARE * float(excess.clip(0, _OUT_OF_REACH).mean())


def _borrow(base: Map, sample: Sample, seed: int) -> list[Map]:
    """The other sample's map as it is, and with a whitening added; none if a part would be too small."""
    mapped = _apply(base, sample.rows, seed)
    count, d = mapped.points.shape
    part = np.zeros(count, np.int64) if mapped.part is None else mapped.part
    sizes = np.bincount(part, minlength=base.parts)
    if base.parts > 1 and sizes.min() < sample.smallest_part * count:
        return []
    plain = replace(base, log_shares=np.log(sizes / count), overfit=0.0)
    if sizes.min() <= 2 * d + 2:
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
    return np.einsum("ij,ij->i", mapped.points, mapped.points).clip(max=np.finfo(float).max) / 2


def _surprisal(chain: Map, mapped: Mapped) -> np.ndarray:
    """-log of the map's density, less a constant, with a power-law tail so that no far row decides a mean."""
    norms, d = _half_norms(mapped), mapped.points.shape[1]
    far, shares = far_norm(d) / 2, 0.0 if mapped.part is None else chain.log_shares[mapped.part]
    return norms.clip(max=far) + d * np.log(norms.clip(far) / far) - mapped.log_jacobian - shares
