import numpy as np
import pytest

from dentropy.anomaly.search import MOST_BRUTE_FORCE_POINTS, nearest
from tests import naive


@pytest.mark.parametrize(
    ("n", "d", "ranks"),
    [
        (2, 1, [1]),
        (31, 2, [1, 2, 30]),
        (32, 3, [4]),
        (182, 4, [1, 5, 16]),
        (65, 13, [7, 33]),
        (1100, 3, [1, 9]),
    ],
)
def test_distances_match_brute_force(n, d, ranks):
    samples, ranks = np.random.default_rng(0).standard_normal((3, n, d)), np.array(ranks)
    squared, counts = nearest(samples, ranks)
    assert counts.tolist() == [n] * 3
    for found, sample in zip(squared, samples, strict=True):
        expected = naive.nearest(sample, ranks[-1])[:, ranks - 1].T
        np.testing.assert_allclose(np.sort(found), np.sort(expected), rtol=1e-3 if n > 1000 else 1e-6)


@pytest.mark.parametrize("n", [50, MOST_BRUTE_FORCE_POINTS + 1])
def test_missing_points_are_left_out_and_equal_ones_count_once(n):
    sample = np.random.default_rng(0).standard_normal((n, 3))
    sample[10:20] = sample[-1]
    sample[20, 0] = sample[21, 0]
    sample[5, 2] = np.nan
    squared, counts = nearest(sample[None], np.array([2]))
    assert counts[0] == n - 11
    expected = naive.nearest(np.delete(sample, [5, *range(10, 20)], axis=0), 2)[:, 1]
    np.testing.assert_allclose(np.sort(squared[0, 0, : n - 11]), np.sort(expected), rtol=1e-3)


def test_close_points_far_from_zero_are_told_apart():
    sample = 1e9 + np.random.default_rng(0).standard_normal((100, 1))
    squared, _ = nearest(sample[None], np.array([1]))
    np.testing.assert_allclose(squared[0, 0], naive.nearest(sample, 1)[:, 0], rtol=1e-6)
