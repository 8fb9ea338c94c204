"""What must not change an estimate, or must change it by a known amount."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dentropy
from tests.checks.samples import autoregressive, beside, normal

Z = normal(1500, 3)
BENT = beside(Z[:, 0], np.exp(Z[:, 1] / 2), Z[:, 2] + Z[:, 0] ** 2 / 2)
SAMPLES = {
    "continuous": BENT,
    "rounded": BENT.round(1),
    "repeated": np.vstack([BENT, BENT[:300]]),
    "series": autoregressive(6000, 3, 0.7),
}

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)
samples = st.sampled_from(sorted(SAMPLES)).map(SAMPLES.get)


def per_column(values):
    return st.tuples(values, values, values).map(np.array)


def done_to_data(result):
    data = result.data[0]
    return data["thinning_lag"], data["repeats"], [note["column"] for note in data["rounded"]]


def assert_moved_by(result, original, nats):
    assert done_to_data(result) == done_to_data(original)
    assert abs(result.value - original.value - nats) < 0.05 * original.standard_error


@seeded
@given(samples, per_column(st.floats(-1e6, 1e6)))
def test_shift_changes_nothing(rows, shift):
    assert_moved_by(dentropy.entropy(rows + shift), dentropy.entropy(rows), 0)


@seeded
@given(samples, per_column(st.floats(-200, 200)))
def test_scale_adds_its_logarithm(rows, log_scale):
    assert_moved_by(dentropy.entropy(rows * np.exp(log_scale)), dentropy.entropy(rows), log_scale.sum())


@pytest.mark.parametrize("name", SAMPLES)
def test_float32_changes_nothing(name):
    assert_moved_by(dentropy.entropy(SAMPLES[name].astype(np.float32)), dentropy.entropy(SAMPLES[name]), 0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64, np.float16, np.float32, ">f8"])
def test_the_same_values_in_any_dtype_give_the_same_estimate(dtype):
    rows = np.round(4 * BENT) + 30
    assert dentropy.entropy(rows.astype(dtype)).value == dentropy.entropy(rows).value


@seeded
@given(samples, st.integers(150, 2000), st.integers(1, 3), st.sampled_from([None, 600]))
def test_chunking_changes_nothing(rows, chunk_rows, chunk_columns, shard_rows):
    chunked = dentropy.entropy(da.from_array(rows, (chunk_rows, chunk_columns)), shard_rows=shard_rows)
    whole = dentropy.entropy(rows, shard_rows=shard_rows)
    assert done_to_data(chunked) == done_to_data(whole)
    assert chunked.value == pytest.approx(whole.value, abs=1e-6)


@seeded
@given(samples, st.permutations(range(3)))
def test_column_order_stays_within_the_error(rows, order):
    result, original = dentropy.entropy(rows[:, order]), dentropy.entropy(rows)
    assert done_to_data(result)[:2] == done_to_data(original)[:2]
    assert abs(result.value - original.value) < 3 * original.standard_error


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0)])
@pytest.mark.parametrize("name", ["continuous", "repeated", "series"])
def test_column_order_changes_nothing_when_standardizing(name, order, dtype):
    rows = SAMPLES[name].astype(dtype)
    result, original = (dentropy.entropy(x, transform="standardize") for x in (rows[:, order], rows))
    assert result.value == pytest.approx(original.value, abs=1e-6)
