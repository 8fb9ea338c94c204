"""Fit the map to a sample: one chain of steps, or a split into parts with a chain for each."""

import numpy as np

from dentropy.threads import SERIAL, Threads
from dentropy.transforms.chain import STEP_KINDS, WIDEST, Chain, ChainSearch
from dentropy.transforms.contest import choose_split
from dentropy.transforms.map import Map
from dentropy.transforms.split import SHARE_SLACK, Split
from dentropy.transforms.step import ROUGH_ROWS, fitted_count

#: Rows this many central ranges outside the central range are left out of the fit, as gross errors.
_FENCE = 1000.0
#: With fewer rows the time goes to Python itself, which threads only slow down.
_FEWEST_THREADED_ROWS = 16_000


def sample_rows(d: int) -> int:
    """How many rows the fit can use. Few in low dimensions, where the neighbours do the work."""
    return max(min(4000 * max(d, 2), 60_000, 2_000_000 // d), 8 * d)


def fit_map(
    sample: np.ndarray,
    *,
    total_rows: int,
    bounds: np.ndarray | None = None,
    smallest_part: float = 0.0,
    seed: int,
    kinds: frozenset[str] = STEP_KINDS,
    threads: Threads = SERIAL,
) -> Map:
    """Fit a map that takes the rows close to N(0, I).

    ``sample`` is a random part, in random order, of the ``total_rows`` rows that will be mapped. ``bounds``
    is (d, 2), infinite on open sides. No part of a split holds less than ``smallest_part`` of the rows.
    ``kinds`` limits the steps, to measure what each is worth. ``threads`` do not change the map.
    """
    columns = _without_gross_errors(np.ascontiguousarray(sample.T))
    d, rows = columns.shape
    threads = threads if rows >= _FEWEST_THREADED_ROWS else SERIAL
    search = ChainSearch(columns, np.random.default_rng([seed, *b"map"]), kinds, bounds, threads=threads)
    split = None
    if "split" in kinds and 1 < d <= WIDEST and not search.settled:
        smallest_share = smallest_part + min(smallest_part / 2, SHARE_SLACK)
        split = choose_split(search, max(smallest_share, (6 * d + 40) / rows, 0.01))
    else:
        search.finish()
    return _assemble(search.best, split, len(sample) / total_rows)


def _assemble(chain: Chain, split: Split | None, sampled_share: float) -> Map:
    rows = chain.columns.shape[1]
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
        fitted_rows=rows,
        misfit=split.leftover if split else chain.leftover.nats,
        doubt=sum(step.doubt for step in steps) / rows + (split.doubt if split else 0),
        overfit=overfit,
        fit_noise=overfit * max(1 - sampled_share, 0),
    )


def _without_gross_errors(columns: np.ndarray) -> np.ndarray:
    ordered = np.sort(columns[:, :ROUGH_ROWS], axis=1)
    edge = min(ordered.shape[1] // 100 + 2, ordered.shape[1] // 4)
    low, high = ordered[:, [edge]], ordered[:, [-1 - edge]]
    margin = np.where(high > low, _FENCE * (high - low), np.inf)
    inside = ((columns > low - margin) & (columns < high + margin)).all(0)
    return columns if inside.all() or inside.mean() < 0.9 else columns.compress(inside, axis=1)
