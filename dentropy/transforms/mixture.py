"""A normal mixture that deals rows into parts, each of which then gets a map of its own.

A row's part z is drawn from the mixture's posterior r(z|x). Then f(x) = f(x, z) / r(z|x) exactly, for any
mixture, and the parts have no hard edge where components overlap.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dentropy.transforms.linear import Linear, robust_scaling
from dentropy.transforms.step import cost, first_half

#: The overlap, in nats, below which components stand apart.
DISTINCT = 0.12
#: Components at the start of the search, and of a second one if those were too few.
_MOST_PARTS = (9, 24)
#: Nats behind the best stage at which pruning stops.
_HOPELESS = 0.1
#: EM steps from the start, after each component is removed, and for the mixture that is chosen.
_FIRST_STEPS, _PRUNING_STEPS, _LAST_STEPS = 6, 2, 25
#: Rows that find the components, for each column; the last steps use all.
_SEARCH_ROWS = 250
#: Rows further than this many standard deviations count as if they were there.
_CLIP = 30.0


@dataclass(frozen=True)
class Mixture:
    scaling: Linear
    #: Component k takes a scaled row x, with a 1 appended, to N(0, I) by ``whiteners[k] @ x``.
    whiteners: np.ndarray
    #: Log weight plus log determinant of each component.
    offsets: np.ndarray

    @property
    def parts(self) -> int:
        return len(self.offsets)

    @property
    def parameters(self) -> float:
        d = self.whiteners.shape[1]
        return self.parts * (d + 1) * (d + 2) / 2

    def posterior(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's share (parts, n) of each row, and the rows' log-likelihood."""
        white = (self.whiteners.reshape(-1, len(design)) @ design).reshape(self.parts, -1, design.shape[1])
        joint = self.offsets[:, None] - np.einsum("kij,kij->kj", white, white) / 2
        top = joint.max(0)
        shares = np.exp(np.maximum(joint - top, -50))
        total = shares.sum(0)
        return shares / total, top + np.log(total)

    def deal(self, columns: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's part, and the log of the chance that it had of going there."""
        shares = self.posterior(_design(self.scaling, columns))[0]
        parts = (shares[:-1].cumsum(0) < draws).sum(0)
        return parts, np.log(shares[parts, np.arange(len(parts))])

    def cost(self, columns: np.ndarray) -> float:
        """On the scale of ``step.cost``."""
        log_likelihood = self.posterior(_design(self.scaling, columns))[1] - np.log(self.scaling.scale).sum()
        return cost(np.zeros((1, len(log_likelihood))), log_likelihood, self.parameters)


def _design(scaling: Linear, columns: np.ndarray) -> np.ndarray:
    return np.vstack([np.clip(scaling.apply(columns)[0], -_CLIP, _CLIP), np.ones(columns.shape[1])])


class Stage(NamedTuple):
    """A roughly fitted mixture."""

    mixture: Mixture
    cost: float
    #: The entropy of a row's part given the row: 0 where the components do not overlap.
    overlap: float


def search_mixtures(columns: np.ndarray, smallest_share: float, rng: np.random.Generator) -> list[Stage]:
    """Mixtures with various numbers of components, the best first."""
    scaling, stages = robust_scaling(columns), []
    whole = _design(scaling, columns[:, : 2 * max(_SEARCH_ROWS * len(columns), 800)])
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


def polish(mixture: Mixture, columns: np.ndarray) -> Mixture:
    design = _design(mixture.scaling, first_half(columns))
    return _em(mixture.scaling, design, mixture.posterior(design)[0], _LAST_STEPS)[0]


def _prune(
    scaling: Linear, whole: np.ndarray, count: int, smallest_share: float, rng: np.random.Generator
) -> list[Stage]:
    """Start from too many components, and remove the least useful one at a time."""
    design = first_half(whole).copy()
    shares, steps, stages = _seed_shares(design, count, rng), _FIRST_STEPS, []
    while len(shares) > 1:
        mixture, shares = _em(scaling, design, shares, steps)
        usefulness = weights = shares.mean(1)
        if weights.min() >= smallest_share:
            # The price of the parameters is above the usual, since each part is also fitted afresh.
            loss = mixture.parameters / whole.shape[1] - mixture.posterior(whole)[1].mean()
            stages.append(Stage(mixture, loss, -np.vdot(shares, np.log(shares)) / shares.shape[1]))
            best = min(stages, key=lambda stage: stage.cost)
            if best.overlap < DISTINCT and loss > best.cost + _HOPELESS:
                break
            usefulness = np.log1p(-weights) - np.log(np.maximum(1 - shares, 1e-20)).mean(1)
        shares = np.delete(shares, usefulness.argmin(), axis=0)
        shares, steps = shares / shares.sum(0), _PRUNING_STEPS
    return stages


def _seed_shares(design: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means from k-means++ seeds."""
    rows = design.shape[1]
    norms = (design * design).sum(0)
    centres, nearest = np.empty((count, len(design))), np.ones(rows)
    for k in range(count):
        # Capped, or the seeds would all be far rows.
        odds = np.minimum(nearest, 4 * nearest.mean()).cumsum()
        centres[k] = design[:, min(int(np.searchsorted(odds, rng.random() * odds[-1])), rows - 1)]
        squared = np.maximum(norms - 2 * centres[k] @ design + centres[k] @ centres[k], 0)
        nearest = np.minimum(nearest, squared) if k else squared
    for _ in range(4):
        closest = ((centres * centres).sum(1)[:, None] / 2 - centres @ design).argmin(0)
        shares = (closest == np.arange(count)[:, None]) + 1e-9
        centres = shares @ design.T / shares.sum(1, keepdims=True)
    return shares


def _em(scaling: Linear, design: np.ndarray, shares: np.ndarray, steps: int) -> tuple[Mixture, np.ndarray]:
    d, rows = len(design) - 1, design.shape[1]
    previous = -np.inf
    for _ in range(steps):
        moments = np.array([(design * share) @ design.T for share in shares])
        counts = moments[:, -1, -1]
        means = moments[:, :-1, -1] / counts[:, None]
        scatter = moments[:, :-1, :-1] - counts[:, None, None] * means[:, :, None] * means[:, None]
        # A few rows' worth of a round law keeps a small component from collapsing.
        pooled = np.linalg.slogdet(scatter.sum(0) / rows + 1e-12 * np.eye(d))[1]
        prior = 0.1 * d * np.exp(pooled / d) + 1e-12 * rows
        covariances = (scatter + prior * np.eye(d)) / np.maximum(counts - d / 2, 1)[:, None, None]
        roots = np.linalg.inv(np.linalg.cholesky(covariances))
        offsets = np.log(counts / rows) + np.log(np.einsum("kii->ki", roots)).sum(1)
        mixture = Mixture(scaling, np.concatenate([roots, -roots @ means[:, :, None]], axis=2), offsets)
        shares, log_likelihood = mixture.posterior(design)
        previous, last = log_likelihood.mean(), previous
        if previous - last < 1e-3:
            break
    return mixture, shares
