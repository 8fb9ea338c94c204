import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from dentropy.estimators.sums import Sums
from dentropy.estimators.terms import mean_digamma


@settings(deadline=None, derandomize=True, max_examples=50)
@given(
    alpha=st.sampled_from([0.1, 0.8, 1.0, 2.0, 5.0]),
    offset=st.sampled_from([-5000, 0, 5000]),
    cuts=st.lists(st.integers(0, 200), max_size=5),
)
def test_any_split_merges_to_the_direct_formula(alpha, offset, cuts):
    terms = offset + np.random.default_rng(0).standard_normal((200, 3)).cumsum(axis=1)
    merged = Sums.merge(Sums.of(part, alpha) for part in np.split(terms, sorted(cuts)))
    if alpha == 1:
        entropies, influence = terms.mean(0), terms
    else:
        entropies = special.logsumexp((1 - alpha) * terms, axis=0, b=1 / 200) / (1 - alpha)
        influence = np.exp((1 - alpha) * (terms - entropies)) / (1 - alpha)
    assert merged.count == 200
    np.testing.assert_allclose(merged.entropies, entropies, rtol=0, atol=1e-9)
    np.testing.assert_allclose(merged.covariance, np.cov(influence.T) / 200, rtol=1e-7)


@pytest.mark.parametrize("x", [2.0, 32.0, 1e4, 1e10])
def test_mean_digamma_at_whole_powers(x):
    assert mean_digamma(x, 1) == pytest.approx(np.log(x), abs=1e-8)
    assert mean_digamma(x, -1) == pytest.approx(np.log(x - 1), abs=1e-8)
