from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from dentropy.estimators.adaptive import adaptive, assess, assess_many, default_ranks
from dentropy.estimators.bias import expected_bias
from dentropy.estimators.curve import Curve

RANKS = default_ranks(32, 1)
ROWS = 10_000


def curve_with(bias, d=6, normal_reference=False, spread=3.0, **fit):
    """A noiseless curve about an entropy of 5, with the covariance that real terms have."""
    ranks = np.append(RANKS, np.inf)
    covariance = (spread + special.polygamma(1, np.maximum.outer(ranks, ranks))) / ROWS
    values = 5 + np.append(bias + np.zeros(len(RANKS)), 0)
    if not normal_reference:
        values[-1] = covariance[-1] = covariance[:, -1] = 0
    return Curve(RANKS, values, covariance, 1.0, d, ROWS, ROWS, normal_reference, **fit)


def estimate(curve, combination=None):
    combination = combination or adaptive(curve)
    weights = combination.weights
    variance = weights @ curve.covariance[:-1, :-1] @ weights + combination.extra_variance
    return weights @ curve.per_k, variance**0.5


@pytest.mark.parametrize(("alpha", "lowest"), [(0.5, 1), (1, 1), (1.4, 1), (1.5, 2), (2, 3), (5, 9)])
def test_ranks_have_finite_variance(alpha, lowest):
    ranks = default_ranks(32, alpha)
    assert (ranks[0], ranks[-1]) == (lowest, 32)
    assert (np.diff(ranks) > 0).all()


def test_a_power_law_bias_is_extrapolated_away():
    bias = 4 * special.poch(RANKS, 1 / 3) / ROWS ** (1 / 3)
    curve = curve_with(bias)
    value, error = estimate(curve)
    assert adaptive(curve).weights.sum() == pytest.approx(1)
    assert abs(value - 5) < min(bias[0] / 2, 2 * error)


def test_a_flat_curve_after_a_good_map_has_about_the_sampling_error():
    value, error = estimate(curve_with(0, normal_reference=True))
    assert value == pytest.approx(5)
    assert 1 <= error / (3 / ROWS) ** 0.5 < 1.3


def test_misfit_widens_the_interval_where_neighbours_cannot_see_it():
    errors = {d: estimate(curve_with(0, d, True, doubt=0.3))[1] for d in (1, 24)}
    assert errors[24] > 0.3 / 2
    assert errors[1] < 0.1


def test_a_gap_between_the_map_and_the_neighbours_widens_the_interval():
    flat = curve_with(0, 24, True)
    apart = replace(flat, values=flat.values + np.append(np.zeros(len(RANKS)), 1.0))
    assert estimate(apart)[1] > 10 * estimate(flat)[1]


def test_the_fits_noise_is_bias_only_where_neighbours_cannot_see_it():
    narrow, wide = (expected_bias(curve_with(0, d, True, fit_noise=1.0)) for d in (2, 400))
    assert narrow[-1] == wide[-1] == 1
    assert narrow[:-1].max() < 0.01
    assert wide[:-1].min() > 0.9


def test_the_error_of_given_weights_holds_their_bias():
    bias = 10 * special.poch(RANKS, 1 / 3) / ROWS ** (1 / 3)
    curve, singles = curve_with(bias), np.eye(len(RANKS))
    errors = [estimate(curve, assess(curve, weights))[1] for weights in singles]
    np.testing.assert_allclose(errors, bias, rtol=0.3)
    np.testing.assert_allclose(assess_many(curve, singles)[-1], assess(curve, singles[-1]).extra_variance)


def test_the_result_moves_with_the_entropy():
    curve = curve_with(np.log(RANKS) / 30, normal_reference=True, misfit=0.02)
    moved = replace(curve, values=curve.values + 1e4)
    np.testing.assert_allclose(np.subtract(estimate(moved), estimate(curve)), [1e4, 0], atol=1e-7)
