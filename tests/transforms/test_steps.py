"""Each step reports its true Jacobian, and takes the laws that it is meant for to N(0, I)."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import development_laws, laws
from dentropy.transforms.ica import fit_ica
from dentropy.transforms.leftover import Leftover
from dentropy.transforms.linear import standardize, whiten
from dentropy.transforms.map import run_steps
from dentropy.transforms.marginal import fit_marginal
from dentropy.transforms.order import causal_order
from dentropy.transforms.quantiles import fit_table
from dentropy.transforms.radial import fit_radial
from dentropy.transforms.triangular import fit_triangular


def independent_sources(columns):
    ica = fit_ica(columns)
    return [ica, fit_marginal(ica.apply(columns)[0])]


def triangular(columns):
    return [fit_triangular(columns, fit_marginal(columns), np.arange(len(columns)))]


CASES = [
    (laws.normal, lambda columns: [standardize(columns)], 0.005),
    (laws.correlated, lambda columns: [whiten(columns, np.random.default_rng(0))], 0.005),
    (laws.cube, lambda columns: [fit_marginal(columns)], 0.01),
    (laws.ball, lambda columns: [fit_radial(columns)], 0.01),
    (development_laws.cauchy, lambda columns: [fit_radial(columns)], 0.01),
    (development_laws.turned_cube, independent_sources, 0.02),
    (laws.mixed_exp, independent_sources, 0.02),
    *((law, triangular, 0.02) for law in (laws.wave, laws.funnel, development_laws.products)),
    *((law, triangular, 0.02) for law in (development_laws.steps, development_laws.ridges)),
    *((law, triangular, 0.08) for law in (development_laws.rings, development_laws.bent_tube)),
]


@pytest.mark.parametrize(("law", "fit", "tolerance"), CASES, ids=[case[0].__name__ for case in CASES])
def test_step(law, fit, tolerance):
    rows, log_density = law(np.random.default_rng(0), 8000, 4)
    steps = fit(rows.T.copy())
    mapped, log_jacobian = run_steps(steps, rows.T.copy())
    divergence = np.mean(log_density - stats.norm.logpdf(mapped).sum(0) - log_jacobian)
    assert abs(divergence) < tolerance

    # Spread wider than the sample, to reach the tails too.
    points, nudge = 1.3 * rows[:200].T, 1e-7 * np.eye(4)[:, :, None]
    slopes = [(run_steps(steps, points + h)[0] - run_steps(steps, points - h)[0]) / 2e-7 for h in nudge]
    numerical = np.linalg.slogdet(np.transpose(slopes))[1]
    assert np.quantile(abs(numerical - run_steps(steps, points)[1]), 0.97) < 1e-3


@pytest.mark.parametrize("law", [stats.gamma(0.1), stats.beta(0.5, 2), stats.cauchy(), stats.pareto(0.5)])
def test_tables_fit_spikes_and_heavy_tails(law):
    values = law.rvs(10_000, random_state=1)
    z, log_slope = fit_table(values[:5000])(values)
    assert abs(np.mean(law.logpdf(values) - stats.norm.logpdf(z) - log_slope)) < 0.01
    assert (np.diff(z[values.argsort()]) >= 0).all()


def test_tables_find_a_gap_between_modes():
    rng = np.random.default_rng(0)
    values = rng.random(10_000) + 5 * (rng.random(10_000) < 0.37)
    z, log_slope = fit_table(values[:5000])(values)
    assert abs(np.mean(np.log(np.where(values > 2, 0.37, 0.63)) - stats.norm.logpdf(z) - log_slope)) < 0.01


def test_whitening_is_unbiased_with_few_rows_for_each_column():
    rng, errors = np.random.default_rng(0), []
    for _ in range(100):
        columns = rng.standard_normal((30, 50))
        mapped, log_jacobian = whiten(columns, rng).apply(columns)
        errors.append(((mapped**2).mean() - 1) * 15 - log_jacobian)
    # Plain whitening is 6 nats too low here.
    assert abs(np.mean(errors)) < 3 * np.std(errors) / 10 < 0.3


def test_leftover_measures_a_faint_dependence_among_three_columns():
    rng = np.random.default_rng(0)
    columns = rng.standard_normal((8, 20_000))
    assert not Leftover(columns).significant
    columns[5] = (columns[5] + 0.15 * columns[0] * columns[2]) / np.hypot(1, 0.15)
    assert Leftover(columns).significant
    assert Leftover(columns).nats == pytest.approx(np.log1p(0.15**2) / 2, rel=0.4)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_normal_rows_seldom_show_a_leftover_in_few_columns(d):
    samples = np.random.default_rng(0).standard_normal((100, d, 2000))
    assert sum(Leftover(columns).significant for columns in samples) <= 12


def test_the_order_of_a_shuffled_chain_is_found():
    rows, shuffle = laws.wave(np.random.default_rng(0), 4000, 6)[0], np.array([3, 0, 5, 1, 4, 2])
    np.testing.assert_array_equal(shuffle[causal_order(rows.T[shuffle])], np.arange(6))
