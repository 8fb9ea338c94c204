import numpy as np
import pytest
from scipy import stats

from dentropy.randomness import digest, permute, uniforms


@pytest.mark.parametrize("size", [1, 2, 17, 1024, 99_991])
def test_permute_is_a_permutation_with_an_inverse(size):
    places = permute(np.arange(size), size, 3, "test")
    assert np.array_equal(np.sort(places), np.arange(size))
    assert np.array_equal(permute(places, size, 3, "test", inverse=True), np.arange(size))


def test_a_run_of_places_is_a_random_sample_and_not_an_even_one():
    sample = np.sort(permute(np.arange(5000), 10**10, 0, "test", inverse=True))
    assert stats.kstest(np.diff(sample) * 5000 / 10**10, "expon").pvalue > 0.01


def test_draws_are_uniform_and_independent_across_purposes():
    first, second = (uniforms(np.arange(20_000), 0, purpose) for purpose in "ab")
    assert stats.kstest(first, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_digest_sees_values_and_order_but_not_blocks():
    rows = np.random.default_rng(0).random((100, 3))
    assert (digest(rows[:30], 0) + digest(rows[30:], 30)) % 2**64 == digest(rows, 0)
    assert digest(rows[::-1], 0) != digest(rows, 0) != digest(np.nextafter(rows, 2), 0)
