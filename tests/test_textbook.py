"""`weights="single", transform="none"` against published values and brute force."""

import numpy as np
import pytest
from scipy import special

import dentropy
from tests import naive

TEXTBOOK = {"weights": "single", "transform": "none"}
G = np.random.default_rng(0).standard_normal((2000, 3))


@pytest.mark.parametrize(("alpha", "from_tropygal"), [(1, 4.2002207048), (0.8, 4.3206340353)])
def test_agrees_with_the_peers(alpha, from_tropygal):
    assert dentropy.entropy(G, alpha, k=4, **TEXTBOOK).value == pytest.approx(from_tropygal, abs=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
@pytest.mark.parametrize("d", [1, 2, 5, 20, 70])
def test_agrees_with_brute_force(d, dtype):
    x = (np.random.default_rng(d).standard_t(5, (500, d)) * (1e9 if dtype == "int64" else 1)).astype(dtype)
    for k, alpha in [(1, 1), (1, 0.3), (3, 0.8), (4, 1), (9, 2), (40, 3.5)]:
        expected = naive.entropy(x.astype(float), k, alpha)
        assert dentropy.entropy(x, alpha, k=k, **TEXTBOOK).value == pytest.approx(expected, abs=1e-6)


def test_a_million_values_on_a_line_have_no_false_ties():
    x = np.random.default_rng(1).standard_normal(1_000_000)
    gaps = np.diff(np.sort(x), prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[1:], gaps[:-1])
    expected = np.log(2 * nearest * (len(x) - 1)).mean() - special.digamma(1)
    assert dentropy.entropy(x, **TEXTBOOK).value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_scales_do_not_overflow(scale):
    expected = dentropy.entropy(G, 0.5, **TEXTBOOK).value + 3 * np.log(scale)
    assert dentropy.entropy(G * scale, 0.5, **TEXTBOOK).value == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("options", [TEXTBOOK, {"weights": "uniform", "transform": "standardize"}, {}])
def test_smooth_in_alpha_through_one(options):
    below, at, above = (dentropy.entropy(G, alpha, **options).value for alpha in (1 - 1e-9, 1, 1 + 1e-9))
    assert below == pytest.approx(at, abs=1e-6)
    assert above == pytest.approx(at, abs=1e-6)


def test_a_repeated_row_is_refused_only_where_it_makes_the_estimate_infinite():
    x = np.vstack([G, G[7]])
    with pytest.raises(ValueError, match=r"row (7|2000) is repeated"):
        dentropy.entropy(x, **TEXTBOOK)
    assert dentropy.entropy(x, k=2, **TEXTBOOK).value == pytest.approx(naive.entropy(x, 2, 1), abs=1e-6)
    assert dentropy.entropy(x, 0.5, **TEXTBOOK).value == pytest.approx(
        dentropy.entropy(G, 0.5, **TEXTBOOK).value, abs=0.01
    )
