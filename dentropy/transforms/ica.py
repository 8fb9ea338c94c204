"""The linear map to the most independent columns, which turns oblique edges square to the axes."""

from dataclasses import replace

import numpy as np

from dentropy.transforms.linear import Linear, decorrelate
from dentropy.transforms.score import estimate_score, is_sharp
from dentropy.transforms.step import EDGE_DOUBT, first_half

_ROTATIONS = 40
_NEWTON_STEPS = 12
#: Rows that find the rotation, for each column; the Newton steps use all.
_ROTATION_ROWS = 400


def fit_ica(columns: np.ndarray) -> Linear:
    d = len(columns)
    whitening = decorrelate(first_half(columns))
    white = whitening.apply(columns)[0]
    fitted = first_half(white)
    unmixing, sharp = _unmix(fitted)
    if sharp <= 0.5 and fitted.shape[1] < 3 * d * d:
        # So few rows may hide the rotation. Chance cannot fake hard edges, so all rows may look for them.
        second, second_sharp = _unmix(white)
        if second_sharp > 0.5:
            unmixing, sharp = second, second_sharp
    if sharp > 0.5:
        # A blurred edge costs more than fitting on every row flatters.
        unmixing = _refine(unmixing, white)
    parameters = d * (d - 1)
    return replace(
        whitening.then("ica", unmixing), parameters=parameters, doubt=EDGE_DOUBT * sharp * parameters / 2
    )


def _unmix(white: np.ndarray) -> tuple[np.ndarray, float]:
    """The unmixing matrix, and the share of its sources that have a hard edge."""
    unmixing = _refine(_rotate(white[:, : _ROTATION_ROWS * len(white)].clip(-8, 8)), white)
    return unmixing, float(np.mean([is_sharp(source) for source in unmixing @ white]))


def _refine(unmixing: np.ndarray, white: np.ndarray) -> np.ndarray:
    for _ in range(_NEWTON_STEPS):
        change, gain = _newton_step(unmixing @ white)
        unmixing = unmixing + change @ unmixing
        if gain < len(white) ** 2 / 8:
            break
    return unmixing


def _rotate(white: np.ndarray) -> np.ndarray:
    """FastICA with an odd and an even contrast, each weighted by how far it is from its normal value."""
    d, rows = white.shape
    rotation = np.eye(d)
    for _ in range(_ROTATIONS):
        y = rotation @ white
        square = y * y
        bell = np.exp(-square / 2)
        odd = y * bell
        # The weights are those of Hyvärinen's approximation to negentropy.
        skew = 7.41 * odd.mean(1, keepdims=True)
        peak = 33.67 * (bell.mean(1, keepdims=True) - 0.5**0.5)
        slope = bell - square * bell
        pull = skew * slope - peak * odd
        curvature = skew * (odd * (square - 3)).mean(1, keepdims=True) - peak * slope.mean(1, keepdims=True)
        # The small constant holds normal directions still, where they would wander without end.
        left, _, right = np.linalg.svd(pull @ white.T / rows - (curvature - 10 / rows) * rotation)
        previous, rotation = rotation, left @ right
        if abs((rotation * previous).sum(1)).min() > 1 - 2e-4:
            break
    return rotation


def _newton_step(sources: np.ndarray) -> tuple[np.ndarray, float]:
    """A relative change that raises the likelihood of independent sources, and about how much."""
    d, rows = sources.shape
    scores = np.array([estimate_score(values, max(2 * d, 20)) for values in sources])
    centred = sources - sources.mean(1, keepdims=True)
    gradient = scores @ centred.T / rows
    np.fill_diagonal(gradient, 0)
    # Entries (i, j) and (j, i) share a 2 x 2 Hessian, which is singular for two normal sources.
    hessian = np.maximum(np.outer((scores**2).mean(1), (centred**2).mean(1)), 1) + 0.1
    change = (gradient.T - hessian.T * gradient) / (hessian * hessian.T - 1)
    return change / max(1, 2 * np.linalg.norm(change, 2)), -rows * float((change * gradient).sum()) / 2
