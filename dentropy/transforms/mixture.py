"""A normal mixture that deals rows into parts, each of which then gets a map of its own.

A row's part z is drawn from the mixture's posterior r(z|x). Then f(x) = f(x, z) / r(z|x) exactly, for any
mixture, and the parts have no hard edge where components overlap.
"""

import math
from dataclasses import dataclass

import numpy as np

from dentropy.compiled import compiled
from dentropy.transforms.linear import Linear
from dentropy.transforms.step import cost_of_steps

#: Rows further than this many standard deviations count as if they were there.
_CLIP = 30.0
#: A component this many nats behind a row's best gets no share of it.
_OUT_OF_REACH = 20.0
#: Whitened values worked out at a time, so that they stay in the cache.
_BLOCK_VALUES = 32_000
#: Nats a row below which a step ends EM.
_SETTLED = 1e-3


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

    def without(self, part: int) -> "Mixture":
        return Mixture(self.scaling, np.delete(self.whiteners, part, axis=0), np.delete(self.offsets, part))

    def log_joint(self, design: np.ndarray) -> np.ndarray:
        """Each component's weighted log density (parts, n) at each row, less a constant."""
        stacked, joint = self.whiteners.reshape(-1, len(design)), np.empty((self.parts, design.shape[1]))
        size = max(_BLOCK_VALUES // len(stacked), 256)
        for start in range(0, design.shape[1], size):
            _fill_joint(joint, start, stacked @ design[:, start : start + size], self.offsets)
        return joint

    def deal(self, columns: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's part, and the log of the chance that it had of going there."""
        return _draw(posterior(self.log_joint(design_of(self.scaling, columns)))[0], draws)

    def cost(self, columns: np.ndarray) -> float:
        """On the scale of ``step.cost``."""
        log_likelihood = posterior(self.log_joint(design_of(self.scaling, columns)))[1]
        log_jacobian = log_likelihood - np.log(self.scaling.scale).sum()
        return cost_of_steps(log_jacobian, self.parameters, columns.shape[1])


def design_of(scaling: Linear, columns: np.ndarray) -> np.ndarray:
    """The scaled columns, and one of ones."""
    design = np.ones((len(columns) + 1, columns.shape[1]))
    np.clip(scaling.apply(columns)[0], -_CLIP, _CLIP, out=design[:-1])
    return design


@compiled
def _fill_joint(joint: np.ndarray, start: int, white: np.ndarray, offsets: np.ndarray) -> None:
    d, rows = len(white) // len(offsets), white.shape[1]
    for k in range(len(offsets)):
        target = joint[k, start : start + rows]
        target[:] = offsets[k]
        for j in range(k * d, (k + 1) * d):
            for i in range(rows):
                target[i] -= white[j, i] ** 2 / 2


@compiled
def posterior(joint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's share (parts, n) of each row, and the rows' log-likelihood, from `log_joint`."""
    parts, rows = joint.shape
    shares, top, total = np.zeros(joint.shape), np.full(rows, -np.inf), np.zeros(rows)
    for k in range(parts):
        for i in range(rows):
            top[i] = max(top[i], joint[k, i])
    for k in range(parts):
        for i in range(rows):
            behind = top[i] - joint[k, i]
            if behind < _OUT_OF_REACH:
                shares[k, i] = math.exp(-behind)
                total[i] += shares[k, i]
    for k in range(parts):
        for i in range(rows):
            shares[k, i] /= total[i]
    for i in range(rows):
        top[i] += math.log(total[i])
    return shares, top


@compiled
def _draw(shares: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parts, chances, below = np.zeros(len(draws), np.int64), np.ones(len(draws)), np.zeros(len(draws))
    for k in range(len(shares)):
        for i in range(len(draws)):
            reached = (below[i] <= draws[i]) & (shares[k, i] > 0)
            parts[i] = k if reached else parts[i]
            chances[i] = shares[k, i] if reached else chances[i]
            below[i] += shares[k, i]
    return parts, np.log(chances)


def fit_mixture(
    scaling: Linear, design: np.ndarray, shares: np.ndarray, steps: int
) -> tuple[Mixture, np.ndarray, np.ndarray]:
    """Up to so many steps of EM from these shares. Also returns the last log joint densities and shares."""
    d, rows = len(design) - 1, design.shape[1]
    previous, identity = -np.inf, np.eye(d)
    for _ in range(steps):
        moments = _moments(design, shares)
        counts = moments[:, -1, -1] + 1e-9
        means = moments[:, :-1, -1] / counts[:, None]
        scatter = moments[:, :-1, :-1] - counts[:, None, None] * means[:, :, None] * means[:, None]
        # A few rows' worth of a round law keeps a small component from collapsing.
        pooled = np.linalg.slogdet(scatter.sum(0) / rows + 1e-12 * identity)[1]
        prior = 0.1 * d * np.exp(pooled / d) + 1e-12 * rows
        covariances = (scatter + prior * identity) / np.maximum(counts - d / 2, 1)[:, None, None]
        roots = np.linalg.inv(np.linalg.cholesky(covariances))
        offsets = np.log(counts / rows) + np.log(np.einsum("kii->ki", roots)).sum(1)
        mixture = Mixture(scaling, np.concatenate([roots, -roots @ means[:, :, None]], axis=2), offsets)
        joint = mixture.log_joint(design)
        shares, log_likelihood = posterior(joint)
        previous, last = log_likelihood.sum() / rows, previous
        if previous - last < _SETTLED:
            break
    return mixture, joint, shares


@compiled
def _moments(design: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each component's weighted sums of products, over only the rows that it has a share of."""
    size, rows = design.shape
    moments, weighted = np.zeros((len(shares), size, size)), np.empty((rows, size))
    for k in range(len(shares)):
        count = 0
        for i in range(rows):
            if shares[k, i]:
                root = math.sqrt(shares[k, i])
                for j in range(size):
                    weighted[count, j] = root * design[j, i]
                count += 1
        if count:
            np.dot(weighted[:count].T, weighted[:count], moments[k])
    return moments
