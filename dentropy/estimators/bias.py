"""What is known of the per-k estimates' bias and noise before their values are seen.

Without a map the bias is a power series in (k/n)^(1/d). After a map it is the part of the divergence from
N(0, I) that the balls are too large to see. If a row and its neighbour have correlation ρ, that part is
(1 - ρ^l)² of any structure that is a Hermite polynomial of degree l. The map's own entropy, the curve's
last entry, sees none of it.

The constants were chosen for accuracy and coverage on the tuned and development laws of the benchmarks.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from dentropy.estimators.curve import Curve

_DEGREES = 2.0 ** np.arange(1, 25)
#: How the divergence is spread over the degrees: that which moments show, and that which they do not.
_COARSE = _DEGREES**-1.1
_FINE = _DEGREES**-0.4 / (1 + (20 / _DEGREES) ** 2)
#: The divergence left, on average, for each nat of a map's doubt and of its misfit.
_PER_DOUBT, _PER_MISFIT = 1.25, 1.8
#: How far each degree's share of the divergence strays from the average, relative to that share.
_SCATTER = 0.7
#: The bias may be these multiples of its likely size. Each is less likely than the last by these log odds,
#: with a map and without: a map's fit says more about the size.
_MULTIPLES = 2.5 ** np.arange(7)
_ODDS_AFTER_MAP, _ODDS_OF_SERIES = -3.5, -2.2
#: Of the noise from shared distances, the share that is taken to be one rank's alone.
_OWN_SHARE = 0.4
#: The variance of a Rényi estimate doubles when, in effect, this many rows carry its mean.
_FEW_ROWS = 500


class Prior(NamedTuple):
    """A mixture of centred normal laws for the bias of each of the curve's entries that is in use."""

    log_odds: np.ndarray
    covariances: np.ndarray


def expected_bias(curve: Curve) -> np.ndarray:
    """The bias of each entry that the map's fit gives reason to expect. The prior is for the rest."""
    if not curve.normal_reference:
        return np.zeros(len(curve.values))
    unseen = _unseen(curve)
    fine, coarse = (np.average(unseen, axis=0, weights=spectrum) for spectrum in (_FINE, _COARSE))
    divergence = _PER_DOUBT * curve.doubt * fine + _PER_MISFIT * curve.misfit * coarse
    # To second order a divergence moves the Rényi entropy by 2 - alpha times as much.
    return max(2 - curve.alpha, 0) * (divergence + curve.fit_noise * unseen[0])


def prior(curve: Curve) -> Prior:
    squares = _MULTIPLES[:, None, None] ** 2
    if curve.normal_reference:
        families, odds = [squares * _after_map(curve)], _ODDS_AFTER_MAP
    else:
        # The first power of the radius comes only from hard edges.
        families, odds = [squares * _power_series(curve, lowest) for lowest in (1, 2)], _ODDS_OF_SERIES
    return Prior(np.tile(odds * np.arange(len(_MULTIPLES)), len(families)), np.concatenate(families))


def _power_series(curve: Curve, lowest: int) -> np.ndarray:
    d, shifted = curve.dimension, curve.ranks + 1 - curve.alpha
    powers = np.arange(lowest, max(d, 4) + 1)[:, None] / d
    logs = special.gammaln(shifted + powers) - special.gammaln(shifted) - powers * np.log(curve.searched_rows)
    terms = np.exp(logs) * d / 6
    return terms.T @ terms


def _after_map(curve: Curve) -> np.ndarray:
    """The likely covariance of the bias, from the nats of fine and of coarse structure that may be left."""
    unseen = _unseen(curve)

    def spread(spectrum: np.ndarray) -> np.ndarray:
        shares = spectrum / spectrum.sum()
        return np.outer(shares @ unseen, shares @ unseen) + _SCATTER**2 * (unseen.T * shares) @ unseen

    fine, coarse = _likely_divergences(curve)
    # A large divergence also moves the neighbours' estimates in ways that leave the map's own alone.
    stray = 0.3 * np.append(unseen[0, :-1], 0)
    return fine**2 * spread(_FINE) + coarse**2 * (spread(_COARSE) + np.outer(stray, stray))


def _likely_divergences(curve: Curve) -> tuple[float, float]:
    """By how many nats the fine and the coarse divergence may differ from what is expected."""
    shown = 0.55 * curve.doubt + 0.9 * curve.misfit
    # Structure can be too faint for the sample to show: the likelier, where some has shown.
    scarcity = curve.dimension / min(curve.fitted_rows, curve.total_rows)
    faint = 0.08 * scarcity**0.5
    fine = shown + faint + 2 * scarcity + min(2 * scarcity, 6 * shown)
    # Capped, or in very wide data the weights would extrapolate from noise.
    coarse = 1.4 * curve.misfit + 0.3 * curve.fit_noise + faint + min(3 * scarcity, 0.075)
    return fine, coarse


def shared_noise(curve: Curve) -> np.ndarray:
    """The covariance that comes from rows sharing distances, which their own terms do not show."""
    ranks = np.append(curve.ranks, np.inf)
    shared = 0.8 * special.polygamma(1, np.maximum.outer(ranks, ranks))
    # This keeps the weights from leaning on fine differences between ranks.
    shared *= 1 + _OWN_SHARE * np.eye(len(ranks))
    if curve.normal_reference:
        # In high dimensions a few central rows are the neighbours of very many.
        correlations = _correlations(curve)
        hubs = np.sqrt(
            np.expm1(np.minimum(1.5 * curve.dimension * (correlations * (1 - correlations)) ** 2, 3))
        )
        shared += np.outer(hubs, hubs)
    # Away from alpha = 1 some rows count for more than others, so there are in effect fewer.
    return shared * (1 / curve.total_rows + (1 - curve.alpha) ** 2 * curve.covariance[-2, -2])


def renyi_variance(curve: Curve) -> float:
    """The variance, common to all ranks, that the rows' own terms miss away from alpha = 1."""
    power, own = 1 - curve.alpha, float(curve.covariance[-2, -2])
    distances = special.polygamma(1, curve.ranks[-1] + power)
    spread = max(own - distances / curve.total_rows, 0) / (1 + power**2 * distances)
    # A row adds its own f^(alpha - 1), and alpha - 1 times as much through its neighbours'.
    through_neighbours = max(curve.alpha**2 - 1, 0) * spread
    # Where a few of many rows carry the mean, rarer ones that would carry more have not been seen.
    per_effective_row = power**2 * spread
    unevenness = per_effective_row * curve.total_rows
    unseen_rows = (
        _FEW_ROWS * per_effective_row / (1 + 10 * per_effective_row) * unevenness / (unevenness + 10)
    )
    return float(through_neighbours + unseen_rows * spread)


def _unseen(curve: Curve) -> np.ndarray:
    """For each degree and each entry of the curve, the share of a divergence that stays as bias."""
    return (1 - _correlations(curve) ** _DEGREES[:, None]) ** 2


def _correlations(curve: Curve) -> np.ndarray:
    return _neighbour_correlations(curve.dimension, curve.searched_rows, tuple(curve.ranks))


@lru_cache(maxsize=64)
def _neighbour_correlations(d: int, rows: float, ranks: tuple[int, ...]) -> np.ndarray:
    """Of a typical normal row with the rows in its ball of each rank; then 0, for the map's own entry."""
    squared = special.chndtrix(np.minimum(np.array(ranks) / rows, 0.9), d, d)
    return np.append(1 - special.chndtr(squared, d + 2, d) / special.chndtr(squared, d, d), 0)
