import pickle

import numpy as np
import pytest
from scipy import stats

from benchmarks import development_laws, laws
from dentropy.threads import Threads
from dentropy.transforms import fit_map

ROWS = 4000
LAWS = [laws.correlated, laws.lognormal, laws.student, laws.mixed_exp, laws.banana, laws.clusters]
DRAWS = np.random.default_rng(1).random(ROWS)


def sample(law, d=4):
    return law(np.random.default_rng(0), ROWS, d)


def fit(rows, **options):
    return fit_map(rows, total_rows=len(rows), seed=0, **options)


def log_density_by(fitted, rows):
    points, log_jacobian, part = fitted.apply(rows, DRAWS[: len(rows)])
    return stats.norm.logpdf(points).sum(1) + log_jacobian + (0 if part is None else fitted.log_shares[part])


@pytest.mark.parametrize("law", [*LAWS, development_laws.two_regimes, development_laws.shuffled_wave])
def test_the_search_finds_the_law(law):
    rows, log_density = sample(law)
    assert abs(np.mean(log_density - log_density_by(fit(rows), rows))) < 0.02


def test_normal_rows_are_only_scaled():
    fitted = fit(sample(laws.normal)[0])
    assert fitted.steps == ["standardize"]
    assert fitted.doubt == 0


@pytest.mark.parametrize("law", LAWS)
def test_units_and_origin_do_not_matter(law):
    rows, scales = sample(law)[0], np.array([1e-150, 3.0, 1e150, 1e-7])
    moved = (rows + [5, -300, 0, 1]) * scales
    plain, scaled = fit(rows).apply(rows, DRAWS), fit(moved).apply(moved, DRAWS)
    np.testing.assert_allclose(scaled.points, plain.points, atol=1e-6)
    np.testing.assert_allclose(scaled.log_jacobian + np.log(scales).sum(), plain.log_jacobian, atol=1e-6)


@pytest.mark.parametrize("law", LAWS)
def test_gross_errors_do_not_spoil_the_fit(law):
    rows, log_density = sample(law)
    rows[:4] *= 1e6
    fitted = log_density_by(fit(rows), rows)
    assert np.isfinite(fitted).all()
    assert abs(np.mean((log_density - fitted)[4:])) < 0.02


@pytest.mark.parametrize("law", [laws.clusters, development_laws.rings])
def test_a_map_acts_on_each_row_alone_and_survives_pickling(law):
    rows = sample(law)[0]
    fitted = fit(rows)
    whole, copy = fitted.apply(rows, DRAWS), pickle.loads(pickle.dumps(fitted))
    for some in (slice(7, 8), slice(100, 1100), slice(0, 0)):
        np.testing.assert_allclose(copy.apply(rows[some], DRAWS[some]).points, whole.points[some], atol=1e-10)


def test_no_part_is_smaller_than_asked():
    rows = sample(laws.clusters)[0]
    assert fit(rows).parts == 5
    fitted = fit(rows, smallest_part=0.22)
    assert fitted.parts == 1 or np.bincount(fitted.apply(rows, DRAWS).part).min() > 0.22 * ROWS


def test_known_bounds_make_a_cube_exact_and_loose_ones_do_no_harm():
    rows = sample(laws.cube)[0]
    rows[0], rows[1, 0] = 0, 1
    tight, loose = (np.tile(limits, (4, 1)) for limits in ([0.0, 1.0], [-9.0, np.inf]))
    assert np.quantile(abs(log_density_by(fit(rows, bounds=tight), rows)), 0.99) < 0.05
    assert np.isfinite(log_density_by(fit(rows, bounds=tight), rows)[:2]).all()
    np.testing.assert_allclose(log_density_by(fit(rows, bounds=loose), rows), log_density_by(fit(rows), rows))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bound_on_one_side(sign):
    rows = np.random.default_rng(0).exponential(size=(ROWS, 1))
    fitted = fit(sign * rows, bounds=np.sort([[0, sign * np.inf]]))
    assert np.std(log_density_by(fitted, sign * rows) + rows[:, 0]) < 0.04


@pytest.mark.parametrize("shape", [(5, 1), (6, 3), (20, 10), (150, 2), (400, 5)])
def test_few_rows_and_many_ties_give_a_finite_map(shape):
    rng = np.random.default_rng(0)
    for rows in (rng.standard_cauchy(shape), rng.integers(3, size=shape) + 1e-9 * rng.random(shape)):
        assert np.isfinite(log_density_by(fit(rows), rows)).all()


def blobs(count, d, rows):
    """Rows in far-apart normal clusters of unequal spreads, and each row's cluster."""
    rng = np.random.default_rng(count)
    cluster, spreads = rng.integers(count, size=rows), rng.uniform(0.1, 1, count)
    points = rng.standard_normal((rows, d)) * spreads[cluster, None] + rng.normal(0, 30, (count, d))[cluster]
    return points, cluster


@pytest.mark.parametrize("count", [12, 20, 35])
def test_each_of_many_clusters_gets_its_own_part(count):
    rows, cluster = blobs(count, 6, 12_000)
    part = fit(rows).apply(rows, np.full(len(rows), 0.5)).part
    assert len(set(zip(cluster, part, strict=True))) == len(set(part)) == count


def test_a_cluster_too_small_for_a_part_does_not_cost_the_others_theirs():
    rows, cluster = blobs(8, 3, 8000)
    rows = rows[(cluster > 0) | (np.arange(len(rows)) < 1500)]
    assert fit(rows, smallest_part=0.05).parts == 7


@pytest.mark.parametrize("law", [laws.banana, laws.clusters])
def test_threads_do_not_change_the_map(law):
    rows = law(np.random.default_rng(0), 16_000, 4)[0]
    alone, shared = (fit(rows, threads=Threads(count)).apply(rows[:ROWS], DRAWS) for count in (1, 3))
    np.testing.assert_array_equal(shared.points, alone.points)


@pytest.mark.parametrize("seed", range(3))
def test_clusters_too_small_to_split_and_very_far_apart_give_a_finite_map(seed):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((1200, 5)) + rng.normal(0, 1e8, (30, 5))[rng.integers(30, size=1200)]
    assert np.isfinite(log_density_by(fit(rows, smallest_part=0.09), rows)).all()
