import numpy as np
import pytest
from scipy import special, stats

from dentropy.estimators.volumes import log_volumes


@pytest.mark.parametrize(
    ("d", "squared_radius"), [(1, 1e-12), (2, 0.3), (3, 0.01), (12, 4), (24, 18), (400, 600), (1000, 1700)]
)
def test_normal_volume_is_the_noncentral_chi_square_mass_over_the_density(d, squared_radius):
    rng = np.random.default_rng(d)
    points = rng.standard_normal((21, d)) * 0.98
    squared = squared_radius * rng.uniform(0.8, 1.0, (21, 5))
    log_density = stats.norm.logpdf(points).sum(1)
    mass = special.chndtr(squared, d, (points**2).sum(1)[:, None])
    expected = np.column_stack([np.log(mass) - log_density[:, None], -log_density])
    np.testing.assert_allclose(log_volumes(squared, points, True), expected, atol=1e-6)


def test_plain_volume_of_a_disc_and_a_ball():
    squared = np.array([[4.0, 9.0]])
    np.testing.assert_allclose(
        np.exp(log_volumes(squared, np.ones((1, 2)), False)), [[4 * np.pi, 9 * np.pi, 1]]
    )
    np.testing.assert_allclose(np.exp(log_volumes(squared, np.ones((1, 3)), False))[0, 1], 36 * np.pi)


@pytest.mark.parametrize("distance", [10, 30, 1e6, 1e100])
def test_a_far_row_counts_little_more_than_its_volume(distance):
    points, squared = np.array([[distance, 0.0, 0.0]]), np.array([[(distance - 2.0) ** 2]])
    excess = log_volumes(squared, points, True) - log_volumes(squared, points, False)
    assert -1e-9 <= excess[0, 0] <= 5 + 1e-9
    assert excess[0, 1] < 1000


@pytest.mark.parametrize("normal_reference", [False, True])
def test_no_ranks_and_zero_distances(normal_reference):
    points = np.zeros((3, 2))
    assert log_volumes(np.empty((3, 0)), points, normal_reference).shape == (3, 1)
    assert np.isneginf(log_volumes(np.zeros((3, 1)), points, normal_reference)[:, 0]).all()


@pytest.mark.parametrize("lowest", [-250, -320])
def test_a_tiny_ball_has_its_plain_volume_to_the_last_digits(lowest):
    squared, points = np.logspace(lowest, -20, 999)[:, None], np.ones((999, 2))
    np.testing.assert_allclose(
        log_volumes(squared, points, True)[:, 0], np.log(np.pi) + np.log(squared[:, 0]), rtol=1e-14
    )
