"""The default estimate against known entropies, and the benchmark laws against their own densities."""

import numpy as np
import pytest
from scipy import special

import dentropy
from benchmarks import development_laws, laws, unseen_laws


@pytest.mark.parametrize("alpha", [0.8, 1, 2])
@pytest.mark.parametrize("law", [laws.correlated, laws.banana, laws.dirichlet])
def test_twelve_dimensions(law, alpha):
    result = dentropy.entropy(law(np.random.default_rng(0), 5000, 12)[0], alpha)
    error = abs(result.value - laws.true_entropy(law, 12, alpha))
    assert error < 3 * result.standard_error < 0.6


@pytest.mark.parametrize("bounds", [None, (0, 1)])
def test_every_rank_is_right_on_a_cube(bounds):
    result = dentropy.entropy(np.random.default_rng(0).random((10_000, 12)), bounds=bounds)
    assert abs(result.per_k).max() < 0.05


def test_intervals_cover_on_small_samples():
    rng, truth = np.random.default_rng(0), laws.true_entropy(laws.lognormal, 3)
    results = [dentropy.entropy(laws.lognormal(rng, 500, 3)[0]) for _ in range(50)]
    errors = np.array([(result.value - truth) / result.standard_error for result in results])
    assert np.mean(abs(errors) < 1.96) >= 0.88
    assert errors.std() > 0.6


def test_a_whitening_fitted_to_few_rows_for_each_column():
    rows = np.random.default_rng(0).standard_normal((600, 120)).cumsum(1)
    result = dentropy.entropy(rows)
    assert result.value == pytest.approx(60 * np.log(2 * np.pi * np.e), abs=1)
    assert result.value == pytest.approx(result.per_k[-1], abs=0.3)


@pytest.mark.parametrize("law", laws.LAWS + development_laws.LAWS + unseen_laws.LAWS)
def test_a_benchmark_law_has_the_density_that_it_claims(law):
    rows, log_density = law(np.random.default_rng(0), 20_000, 3)
    textbook = dentropy.entropy(rows, weights="single", transform="standardize")
    assert textbook.value == pytest.approx(-log_density.mean(), abs=0.15)


@pytest.mark.parametrize("alpha", [0.9, 1, 1.5])
@pytest.mark.parametrize(
    "law",
    [laws.correlated, laws.banana, laws.wave, laws.lognormal, laws.funnel, laws.student, laws.dirichlet],
)
def test_closed_forms_agree_with_the_density(law, alpha):
    logs = law(np.random.default_rng(0), 100_000, 3)[1]
    mean = (
        -logs.mean() if alpha == 1 else special.logsumexp((alpha - 1) * logs, b=1 / len(logs)) / (1 - alpha)
    )
    assert mean == pytest.approx(laws.true_entropy(law, 3, alpha), abs=0.03)
