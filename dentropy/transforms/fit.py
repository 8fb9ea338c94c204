"""Fit the map to a sample: one chain of steps, or a split into parts with a chain for each."""

from dataclasses import dataclass, field

import numpy as np

from dentropy.transforms.chain import STEP_KINDS, WIDEST, Chain, ChainSearch
from dentropy.transforms.map import Map
from dentropy.transforms.mixture import DISTINCT, Mixture, fit_mixtures
from dentropy.transforms.step import cost, fitted_count

#: Rows this many central ranges outside the central range are left out of the fit, as gross errors.
_FENCE = 1000.0


def sample_rows(d: int) -> int:
    """How many rows the fit can use. Few in low dimensions, where the neighbours do the work."""
    return max(min(4000 * max(d, 2), 60_000, 2_000_000 // d), 8 * d)


@dataclass(frozen=True)
class _Split:
    """A chain, then a mixture that deals the rows into parts, and the search for each part's chain."""

    trunk: Chain
    mixture: Mixture
    shares: np.ndarray
    #: The mean log of the chance that a row had of going to its part.
    log_chance: float
    searches: list[ChainSearch] = field(default_factory=list)

    @property
    def cost(self) -> float:
        within = np.array([search.best.cost for search in self.searches]) - np.log(self.shares)
        return _cost_so_far(self.trunk) + float(self.shares @ within) + self.log_chance

    @property
    def leftover(self) -> float:
        return float(self.shares @ [search.best.leftover.nats for search in self.searches])


def fit_map(
    sample: np.ndarray,
    *,
    total_rows: int,
    bounds: np.ndarray | None = None,
    smallest_part: float = 0.0,
    seed: int,
    kinds: frozenset[str] = STEP_KINDS,
) -> Map:
    """Fit a map that takes the rows close to N(0, I)."""
    rng = np.random.default_rng([seed, *b"map"])
    columns = _without_gross_errors(np.ascontiguousarray(sample.T))
    d, rows = columns.shape
    search = ChainSearch(columns, rng, kinds, bounds)
    smallest_share = max(1.5 * smallest_part, (4 * d + 40) / rows, 0.01)
    may_split = "split" in kinds and 1 < d <= WIDEST
    margin = 2 * search.least_gain

    def splits_of(trunk: Chain) -> list[_Split]:
        mixtures = (
            fit_mixtures(trunk.columns, smallest_share, rng) if may_split and not search.settled else []
        )
        found = (
            _split(trunk, mixture, smallest_share, search.best.cost - margin, rng, kinds)
            for mixture in mixtures
        )
        return [split for split in found if split is not None]

    def best_of(splits: list[_Split]) -> _Split | None:
        return min(
            (s for s in splits if s.cost < search.best.cost - margin), key=lambda s: s.cost, default=None
        )

    splits = splits_of(Chain(columns))
    split = best_of(splits)
    if (
        split is None
        or split.leftover > 3 * margin
        or split.log_chance < DISTINCT
        and split.mixture.parts > 4
    ):
        search.finish()
        if not search.settled:
            for candidate in splits:
                if candidate.log_chance > DISTINCT:
                    for part in candidate.searches:
                        part.finish()
            if search.best.leftover.nats > 2 * margin and best_of(splits) is None:
                splits += splits_of(search.best)
        split = best_of(splits)
    return _assemble(search.best, split, len(sample) / total_rows)


def _assemble(chain: Chain, split: _Split | None, sampled_share: float) -> Map:
    d, rows = chain.columns.shape
    trunk = split.trunk.steps if split else chain.steps
    branches = [search.best.steps for search in split.searches] if split else []
    steps = [*trunk, *(step for branch in branches for step in branch)]
    overfit = sum(step.parameters for step in steps) / (2 * fitted_count(rows))
    return Map(
        trunk,
        normal_reference=True,
        mixture=split.mixture if split else None,
        branches=branches,
        log_shares=np.log(split.shares) if split else np.zeros(1),
        misfit=split.leftover if split else chain.leftover.nats,
        doubt=sum(step.doubt for step in steps) / rows,
        overfit=overfit,
        fit_noise=overfit * max(1 - sampled_share, 0),
    )


def _without_gross_errors(columns: np.ndarray) -> np.ndarray:
    rows = columns.shape[1]
    edge = min(rows // 100 + 2, rows // 4)
    ordered = np.sort(columns, axis=1)
    low, high = ordered[:, [edge]], ordered[:, [-1 - edge]]
    margin = np.where(high > low, _FENCE * (high - low), np.inf)
    inside = ((columns > low - margin) & (columns < high + margin)).all(0)
    return columns if inside.all() or inside.mean() < 0.9 else columns.compress(inside, axis=1)


def _cost_so_far(trunk: Chain) -> float:
    return cost(np.zeros((1, trunk.columns.shape[1])), trunk.log_jacobian, trunk.parameters)


def _split(
    trunk: Chain,
    mixture: Mixture,
    smallest_share: float,
    to_beat: float,
    rng: np.random.Generator,
    kinds: frozenset[str],
) -> _Split | None:
    rows = trunk.columns.shape[1]
    part, log_chance = mixture.deal(trunk.columns, rng.random(rows))
    shares = np.bincount(part, minlength=mixture.parts) / rows
    promising = log_chance.mean() > DISTINCT or _cost_so_far(trunk) + mixture.cost(trunk.columns) < to_beat
    if not promising or shares.min() < smallest_share / 1.3:
        return None
    searches = [
        ChainSearch(trunk.columns.compress(part == k, axis=1), rng, kinds, share=share)
        for k, share in enumerate(shares)
    ]
    return _Split(trunk, mixture, shares, float(log_chance.mean()), searches)
