"""Fit the map to a sample: one chain of steps, or a split into parts with a chain for each."""

from dataclasses import dataclass

import numpy as np

from dentropy.transforms.chain import STEP_KINDS, WIDEST, Chain, fit_chain
from dentropy.transforms.map import Map
from dentropy.transforms.mixture import Mixture, fit_mixture
from dentropy.transforms.step import fitted_count

#: Rows this many central ranges outside the central range are left out of the fit, as gross errors.
_FENCE = 1000.0


def sample_rows(d: int) -> int:
    """How many rows the fit can use. Few in low dimensions, where the neighbours do the work."""
    return max(min(4000 * max(d, 2), 60_000, 2_000_000 // d), 8 * d)


@dataclass(frozen=True)
class _Fit:
    trunk: Chain
    mixture: Mixture | None
    branches: list[Chain]
    cost: float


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
    chain = fit_chain(columns, rng, kinds, bounds)
    best = _Fit(chain, None, [], chain.cost)
    if "split" in kinds and 1 < d <= WIDEST and chain.leftover.significant:
        smallest_share = max(1.5 * smallest_part, (4 * d + 40) / rows, 0.01)
        for trunk in (Chain((), columns), chain):
            split = _fit_split(trunk, smallest_share, best.cost, rng, kinds)
            if split is not None and split.cost < best.cost - 0.2 * (d / 2 / rows) ** 0.5:
                best = split
    ends = best.branches or [best.trunk]
    misfit = sum(max(end.leftover.nats - end.leftover.noise, 0) * end.columns.shape[1] for end in ends) / rows
    parameters = best.trunk.parameters + sum(branch.parameters for branch in best.branches)
    overfit = parameters / (2 * fitted_count(rows))
    return Map(best.trunk.steps, True, best.mixture, [b.steps for b in best.branches], misfit, 0.0, overfit)


def _without_gross_errors(columns: np.ndarray) -> np.ndarray:
    ordered, edge = np.sort(columns, axis=1), columns.shape[1] // 100 + 2
    low, high = (
        ordered[:, [min(edge, columns.shape[1] // 4)]],
        ordered[:, [-1 - min(edge, columns.shape[1] // 4)]],
    )
    margin = np.where(high > low, _FENCE * (high - low), np.inf)
    inside = ((columns > low - margin) & (columns < high + margin)).all(0)
    return columns if inside.all() or inside.mean() < 0.9 else np.ascontiguousarray(columns[:, inside])


def _fit_split(
    trunk: Chain, smallest_share: float, to_beat: float, rng: np.random.Generator, kinds: frozenset[str]
) -> _Fit | None:
    mixture = fit_mixture(trunk.columns, smallest_share, rng)
    if mixture is None:
        return None
    rows = trunk.columns.shape[1]
    part, log_chance = mixture.deal(trunk.columns, rng.random(rows))
    trunk_cost = Chain(trunk.steps, np.zeros((1, rows)), trunk.log_jacobian).cost
    distinct = log_chance.mean() > -0.05
    if not distinct and trunk_cost + mixture.cost(trunk.columns) > to_beat:
        return None
    shares = np.bincount(part, minlength=len(mixture.offsets)) / rows
    if shares.min() < smallest_share / 1.3:
        return None
    branches = [
        fit_chain(np.ascontiguousarray(trunk.columns[:, part == k]), rng, kinds) for k in range(len(shares))
    ]
    within = shares @ (np.array([branch.cost for branch in branches]) - np.log(shares))
    return _Fit(trunk, mixture, branches, trunk_cost + within + log_chance.mean())
