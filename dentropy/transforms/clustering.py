"""The search for the number of a mixture's components, and for their places."""

import math
from typing import NamedTuple

import numpy as np

from dentropy.transforms.linear import Linear, robust_scaling
from dentropy.transforms.mixture import Mixture, design_of, fit_mixture, posterior
from dentropy.transforms.step import ROUGH_ROWS, first_half

#: The `blur` below which components stand apart.
DISTINCT = 0.12
_LITTLE_OVERLAP = 0.035
#: Components at the start of the search, and of further ones if those were too few.
_MOST_PARTS = (9, 24, 60)
#: Nats behind the best stage at which pruning stops.
_HOPELESS = 0.1
#: EM steps from the start, after each component is removed, and for the mixture that is chosen.
_FIRST_STEPS, _PRUNING_STEPS, _LAST_STEPS = 6, 2, 25
#: Rows that find the components, for each column; the last steps use all.
_SEARCH_ROWS = 250
#: Rows tried for each seed. With one, some of many clusters would be left without a seed.
_SEED_TRIALS = 4


class Stage(NamedTuple):
    """A roughly fitted mixture."""

    mixture: Mixture
    cost: float
    #: The entropy of a row's part given the row: 0 where the components do not overlap.
    overlap: float

    @property
    def blur(self) -> float:
        return blur(self.overlap, self.mixture.parts)


def blur(overlap: float, parts: int) -> float:
    """The overlap, with an allowance for many parts, each of which has more neighbours to touch."""
    return overlap / max(math.log(parts) / 1.5, 1)


def search_mixtures(columns: np.ndarray, smallest_share: float, rng: np.random.Generator) -> list[Stage]:
    """Mixtures with various numbers of components, the best first."""
    scaling, stages = robust_scaling(columns[:, :ROUGH_ROWS]), []
    whole = design_of(scaling, columns[:, : 2 * max(_SEARCH_ROWS * len(columns), 800)])
    for most in _MOST_PARTS:
        count = min(most, int(1.4 / smallest_share)) if smallest_share < 0.4 else 1
        stages += _prune(scaling, whole, count, smallest_share, rng) if count > 1 else []
        stages.sort(key=lambda stage: stage.cost)
        # More components are tried only if nearly all of these were of use and stood apart.
        if (
            not stages
            or count < most
            or stages[0].mixture.parts < most - 2
            or stages[0].overlap > 2 * DISTINCT
        ):
            break
    return stages


def promising(stages: list[Stage]) -> list[Stage]:
    """The best stage, and those that may keep clusters whole.

    A cluster that is not normal takes several components, which overlap. So also try the best stage with
    a price on overlap, and the best that has about as little as any.
    """
    chosen = stages[:1]
    if apart := [stage for stage in stages if stage.blur < DISTINCT]:
        least = min(stage.overlap for stage in apart)
        chosen.append(min(apart, key=lambda stage: stage.cost + stage.overlap))
        chosen.append(next(stage for stage in apart if stage.overlap < least + _LITTLE_OVERLAP))
    return list({id(stage): stage for stage in chosen}.values())


def polish(mixture: Mixture, columns: np.ndarray) -> Mixture:
    design = design_of(mixture.scaling, first_half(columns))
    return fit_mixture(mixture.scaling, design, posterior(mixture.log_joint(design))[0], _LAST_STEPS)[0]


def _prune(
    scaling: Linear, whole: np.ndarray, count: int, smallest_share: float, rng: np.random.Generator
) -> list[Stage]:
    """Start from too many components, and remove the least useful one at a time."""
    design = first_half(whole).copy()
    shares, steps, stages = _k_means(design, _seeds(design, count, rng)), _FIRST_STEPS, []
    while len(shares) > 1:
        mixture, joint, shares = fit_mixture(scaling, design, shares, steps)
        usefulness = weights = shares.mean(1)
        if weights.min() >= smallest_share:
            # The price of the parameters is above the usual, since each part is also fitted afresh.
            loss = mixture.parameters / whole.shape[1] - posterior(mixture.log_joint(whole))[1].mean()
            present = shares[shares > 0]
            stages.append(Stage(mixture, loss, -(present @ np.log(present)) / shares.shape[1]))
            best = min(stages, key=lambda stage: stage.cost)
            if best.blur < DISTINCT and loss > best.cost + _HOPELESS:
                break
            usefulness = np.log1p(-weights) - np.log(np.maximum(1 - shares, 1e-20)).mean(1)
        shares, steps = posterior(np.delete(joint, usefulness.argmin(), axis=0))[0], _PRUNING_STEPS
    return stages


def _seeds(design: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few rows far from the seeds so far, take the one that brings most rows near."""
    norms = np.einsum("ij,ij->j", design, design)

    def squared_distances(rows: np.ndarray) -> np.ndarray:
        return np.maximum(norms - 2 * design[:, rows].T @ design + norms[rows, None], 0)

    seeds = [rng.integers(len(norms))]
    nearest = squared_distances(np.array(seeds))[0]
    for draws in rng.random((count - 1, _SEED_TRIALS)):
        # Capped, or the seeds would all be far rows.
        capped = np.minimum(nearest, 8 * nearest.sum() / len(norms))
        odds = capped.cumsum()
        trials = odds[:-1].searchsorted(draws * odds[-1])
        distances = squared_distances(trials)
        best = np.minimum(distances, capped).sum(1).argmin()
        seeds.append(trials[best])
        nearest = np.minimum(nearest, distances[best])
    return design[:, seeds].T


def _k_means(design: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Shares (centres, n) that give each row to one centre."""
    for _ in range(4):
        closest = ((centres * centres).sum(1) / 2 - design.T @ centres.T).argmin(1)
        shares = np.zeros((len(centres), len(closest)))
        shares[closest, np.arange(len(closest))] = 1
        centres = shares @ design.T / np.maximum(shares.sum(1, keepdims=True), 1)
    return shares
