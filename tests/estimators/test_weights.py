"""The poster's weightings, through the public function."""

import numpy as np
import pytest
from scipy import optimize, special

import dentropy
from tests import naive

X = np.random.default_rng(0).beta(1.5, 1.5, (600, 6))


@pytest.mark.parametrize("weights", ["uniform", "first-order", "optimized", [0.7, 0, 0.5, -0.2]])
@pytest.mark.parametrize("alpha", [0.8, 1])
def test_weights_combine_the_integrals(weights, alpha):
    result = dentropy.entropy(X, alpha, weights=weights, k=4, transform="none")
    per_k = np.array([naive.entropy(X, k, alpha) for k in (1, 2, 3, 4)])
    w = result.weights
    expected = w @ per_k if alpha == 1 else np.log(w @ np.exp((1 - alpha) * per_k)) / (1 - alpha)
    np.testing.assert_allclose(result.per_k, per_k, rtol=0, atol=1e-6)
    assert w.sum() == pytest.approx(1)
    assert result.value == pytest.approx(expected, abs=1e-5)


def test_first_order_weights_are_the_shortest_that_cancel_the_leading_bias():
    result = dentropy.entropy(X, 0.8, weights="first-order", k=10, transform="none")
    constraints = [np.ones(10), special.poch(np.arange(1, 11) + 0.2, 1 / 6)]
    np.testing.assert_allclose(result.weights, np.linalg.pinv(constraints) @ [1, 0], atol=1e-9)


@pytest.mark.parametrize("c0", [1.0, 20.0])
def test_optimized_weights_solve_the_posters_programme(c0):
    weights = dentropy.entropy(X, weights="optimized", k=20, c0=c0, transform="none").weights
    bias, bound = (np.arange(1, 21) / 600) ** (np.array([[1], [2], [3]]) / 6), np.sqrt(c0 / 600)
    signed = np.hstack([bias, -bias])
    least = optimize.linprog(
        np.ones(40), np.vstack([signed, -signed]), [bound] * 6, [[1] * 20 + [-1] * 20], [1]
    )
    assert np.abs(bias @ weights).max() <= bound * 1.0001
    assert np.abs(weights).sum() == pytest.approx(least.fun, rel=1e-4)


def test_the_default_c0_is_reported_and_beats_the_first_rank():
    x = np.random.default_rng(1).random((5000, 8))
    result = dentropy.entropy(x, weights="optimized", transform="standardize")
    again = dentropy.entropy(x, weights="optimized", transform="standardize", c0=result.terms[0].c0)
    assert abs(result.value) < abs(result.per_k[0])
    assert again.value == pytest.approx(result.value, abs=1e-5)


def test_an_infeasible_programme_is_an_error():
    with pytest.raises(ValueError, match="raise c0"):
        dentropy.entropy(X, weights="optimized", k=2, c0=1e-6, transform="none")


def test_a_negative_integral_is_an_error():
    with pytest.raises(ValueError, match="negative"):
        dentropy.entropy(X, 0.2, weights=[100, 0, 0, 0, 0, -99], transform="none")


def test_ranks_without_an_estimator_are_left_out():
    assert dentropy.entropy(X, 3, weights="uniform", k=5, transform="none").k_values.tolist() == [3, 4, 5]
    assert dentropy.entropy(X, 3).k_values[0] > 2 * (3 - 1)
