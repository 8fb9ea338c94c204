"""The maps of two samples, and what they say of the error of searching q for the neighbours of p's rows.

What a map leaves unfitted biases an entropy. Where the laws are alike, both samples therefore go through
the larger one's map, and that bias cancels in their divergence.
"""

import math
from collections.abc import Sequence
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
#: A region in which q has fewer rows than this is sparse.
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

    #: By how much the smaller sample's own map fitted it better than a borrowed one that is used; else 0.
    gap: float
    #: What the noise of q's fit adds to the surprisal of p's rows, which that fit never saw.
    overfit: float
    #: The rows of q's sample.
    fitted_rows: int
    #: log(p / q) at some rows of p.
    log_ratios: np.ndarray
    #: The standard error due to rows of p that lie where q has none.
    beyond: float


def pair_maps(maps: Sequence[Map], samples: Sequence[Sample], seed: int) -> tuple[list[Map], Comparison]:
    """The maps to use for p and for q, from those fitted to each alone."""
    (p, q), maps = samples, list(maps)
    small = int(q.total <= p.total)
    own = maps[small]
    maps[small], gap = _choose(own, maps[1 - small], samples[small], seed)
    if maps[0] is not own and small == 0:
        # The rows of p are fresh to q's fit in their own term too, but for moments that were fitted anew.
        fresh = (maps[1].overfit * len(q.rows.numbers) - maps[0].overfit * len(p.rows.numbers)) / q.total
        maps[0] = replace(maps[0], fit_noise=maps[0].fit_noise + max(fresh, 0))

    across, d = _apply(maps[1], p.rows, seed), p.rows.values.shape[1]
    ratios = _surprisal(maps[1], across) - _surprisal(maps[0], _apply(maps[0], p.rows, seed))
    # An error in the fitted scale costs a row in proportion to its squared norm.
    spread = 2 * float(_half_norms(across).clip(max=far_norm(d) / 2).mean()) / d
    # Of a fit on a sample of q, the rest is the map's fit_noise, which every term allows for.
    overfit = maps[1].overfit * len(q.rows.numbers) / q.total
    return maps, Comparison(
        gap=gap,
        overfit=overfit * (2 * spread - 1),
        fitted_rows=len(q.rows.numbers),
        log_ratios=ratios[:_KEPT_RATIOS],
        beyond=_doubt_beyond(maps[1], across, _apply(maps[1], q.rows, seed), ratios, q.total),
    )


def _choose(own: Map, other: Map, sample: Sample, seed: int) -> tuple[Map, float]:
    """The map for the smaller sample, and the nats by which its own would have fitted fresh rows better."""

    def fresh_loss(chain: Map) -> float:
        return _surprisal(chain, _apply(chain, sample.rows, seed)).mean() + chain.overfit

    borrowed = _borrow(other, sample, seed)
    losses = [fresh_loss(chain) for chain in borrowed]
    gap = min(losses, default=math.inf) - fresh_loss(own)
    # Separate maps would each leave their own misfit and noise, so they must gain more than that.
    chance = 2 * math.sqrt(own.overfit / len(sample.rows.numbers))
    if gap > chance + own.misfit + own.doubt + other.misfit + other.doubt:
        return own, 0.0
    return borrowed[np.argmin(losses)], max(gap, 0.0)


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
