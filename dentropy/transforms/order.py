"""An order of the columns in which each is simple given those before it."""

import numpy as np

#: Log-likelihood by which one direction must lead to count.
_LEAST_LEAD = 15.0


def causal_order(scores: np.ndarray) -> np.ndarray:
    """From normal scores (d, n): each column after those that predict it better than it predicts them."""
    d, rows = scores.shape
    gain = _gains(scores)
    lead = np.where(gain - gain.T > _LEAST_LEAD / rows, gain - gain.T, 0)
    order: list[int] = []
    for _ in range(d):
        # Next comes the column least predicted by those still left; ties keep the given order.
        wanting = lead.sum(0)
        wanting[order] = np.inf
        order.append(int(wanting.argmin()))
        lead[order[-1]] = 0
    return np.array(order)


def normal_first(sources: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """After ICA, which cannot tell normal directions apart: whatever bends with one needs them all."""
    standard = (sources - sources.mean(1, keepdims=True)) / sources.std(1, keepdims=True)
    return ((standard - scores) ** 2).mean(1).argsort()


def _gains(scores: np.ndarray) -> np.ndarray:
    """Entry (i, j): nats by which a curve in column i narrows column j, in its centre and its spread."""
    d, rows = scores.shape
    scores = scores.clip(-4, 4)
    scores = (scores - scores.mean(1, keepdims=True)) / (scores.std(1, keepdims=True) + 1e-12)
    curves = np.stack([scores, abs(scores), np.tanh(2 * scores), np.exp(-2 * scores**2)], axis=1)
    curves -= curves.mean(2, keepdims=True)
    curves = np.linalg.inv(np.linalg.cholesky(curves @ curves.mT + 1e-6 * np.eye(4))) @ curves
    gain = np.empty((d, d))
    for i in range(d):
        projections = scores @ curves[i].T
        sizes = abs(scores - projections @ curves[i])
        sizes -= sizes.mean(1, keepdims=True)
        gain[i] = -np.log(np.maximum(1 - (projections**2).sum(1) / rows, 1e-6)) / 2
        gain[i] += ((sizes @ curves[i].T) ** 2).sum(1) / (np.einsum("ij,ij->i", sizes, sizes) + 1e-12) / 2
    return gain
