import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dentropy.sorting import locate, order_within, sort_rows, stable_order
from dentropy.threads import Threads

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@settings(derandomize=True, deadline=None)
@given(arrays(np.float64, st.integers(0, 40), elements=FLOATS) | arrays(np.uint64, st.integers(0, 40)))
def test_any_values_are_ordered_as_numpy_orders_them(values):
    np.testing.assert_array_equal(stable_order(values), values.argsort(kind="stable"))


@pytest.mark.parametrize("outlier", [1.0, -1e300])
def test_values_that_differ_in_their_last_bits_alone(outlier):
    values = np.append(1 + np.random.default_rng(0).integers(500, size=5000) * 2.0**-52, outlier)
    np.testing.assert_array_equal(stable_order(values), values.argsort(kind="stable"))


def test_groups_come_before_values():
    rng = np.random.default_rng(0)
    groups, values = rng.integers(30, size=2000), rng.standard_normal(2000).round(1)
    np.testing.assert_array_equal(order_within(groups, values), np.lexsort((values, groups)))


@pytest.mark.parametrize("levels", [1, 2, 40, 10**6])
def test_rows_are_sorted_lexicographically(levels):
    rows = np.random.default_rng(levels).integers([levels, 30, 30], size=(80_000, 3)) - 7.0
    ordered, order = sort_rows(rows, Threads(2))
    np.testing.assert_array_equal(order, np.lexsort(rows.T[::-1]))
    np.testing.assert_array_equal(ordered, rows[order])


@pytest.mark.parametrize("count", [2, 3, 17, 64])
def test_locate_finds_the_interval(count):
    rng = np.random.default_rng(count)
    knots = np.sort(rng.standard_normal(count))
    values = np.append(2 * rng.standard_normal(200), knots)
    expected = (np.searchsorted(knots, values, side="right") - 1).clip(0, count - 2)
    np.testing.assert_array_equal(locate(knots, values), expected)
