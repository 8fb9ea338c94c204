"""Elliptical laws to N(0, I): fit the ellipse, then give the radius the law of a normal row's."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from dentropy.transforms.linear import Linear, decorrelate
from dentropy.transforms.quantiles import fit_table
from dentropy.transforms.score import estimate_score, is_sharp
from dentropy.transforms.step import EDGE_DOUBT, first_half, middle_half
from dentropy.transforms.table import Table

_SCORING_STEPS = 12
_Z = np.linspace(-8, 8, 257)


@dataclass(frozen=True)
class Radial:
    ellipse: Linear
    #: From the log radius to N(0, 1), and from there to the log radius of a normal row.
    inward: Table
    outward: Table
    name: str = "radial"

    @property
    def parameters(self) -> float:
        return self.ellipse.parameters + self.inward.parameters

    @property
    def doubt(self) -> float:
        return self.ellipse.doubt + self.inward.doubt

    def apply(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        round_columns, log_determinant = self.ellipse.apply(columns)
        before = _log_radius(round_columns)
        z, first_slope = self.inward(before)
        after, second_slope = self.outward(z)
        stretch = after - before
        log_jacobian = log_determinant + first_slope + second_slope + len(columns) * stretch
        return round_columns * np.exp(stretch), log_jacobian


def fit_radial(columns: np.ndarray) -> Radial:
    d = len(columns)
    fitted = first_half(columns)
    ellipse = _fit_ellipse(fitted, decorrelate(fitted))
    if is_sharp(_log_radius(ellipse.apply(fitted)[0])):
        # A blurred edge costs more than fitting on every row flatters.
        ellipse = replace(_fit_ellipse(columns, ellipse), doubt=EDGE_DOUBT * ellipse.parameters / 2)
    inward = fit_table(_log_radius(ellipse.apply(middle_half(columns))[0]))
    tail = special.ndtr(-abs(_Z))
    squares = 2 * np.where(_Z < 0, special.gammaincinv(d / 2, tail), special.gammainccinv(d / 2, tail))
    return Radial(ellipse, inward, Table(_Z, np.log(squares) / 2))


def _log_radius(columns: np.ndarray) -> np.ndarray:
    return np.log(np.einsum("ij,ij->j", columns, columns) + 1e-200) / 2


def _fit_ellipse(columns: np.ndarray, ellipse: Linear) -> Linear:
    """Centre and shape by Fisher scoring, with the radius's own score."""
    d = len(columns)
    for _ in range(_SCORING_STEPS):
        y = ellipse.apply(columns)[0]
        log_radius = _log_radius(y)
        radius = np.exp(log_radius)
        directions = y / radius
        pull = estimate_score(log_radius, max(d * d // 2, 20)) + d
        # Rows at the very centre say little about it, and would make the step unstable.
        centre_pull = pull / np.maximum(radius, np.median(radius) / 4)
        shift = d * (directions @ centre_pull) / (centre_pull @ centre_pull)
        gradient = (directions * pull) @ directions.T - np.eye(d) * pull.sum() / d
        stretches, axes = np.linalg.eigh(gradient * d * (d + 2) / 2 / (pull @ pull))
        ellipse = ellipse.then("radial", (axes * (1 + 2 * stretches.clip(-0.4)) ** -0.5) @ axes.T, shift)
        gain = (pull @ pull) * (stretches @ stretches) / (d * (d + 2)) + shift @ directions @ centre_pull / 2
        if gain < ellipse.parameters / 20:
            break
    return ellipse
