import dask.array
import numpy as np
import pytest
import zarr

from dentropy.anomaly import sliding_entropy, stream
from dentropy.errors import DataError, OptionError
from tests import naive

NORMAL_3D = 1.5 * np.log(2 * np.pi * np.e)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.mark.parametrize("alpha", [0.5, 1, 1 + 1e-6, 2])
def test_each_score_is_the_textbook_estimate_over_sensors(alpha):
    readings = 7 * normal(12, 50) + np.arange(50)
    expected = [naive.entropy(readings[t : t + 3].T, 5, alpha) for t in range(10)]
    np.testing.assert_allclose(sliding_entropy(readings, alpha, weights="single", k=5), expected, atol=1e-5)


@pytest.mark.parametrize(("window", "step"), [(40, 7), (40, 55), (1100, 600)])
def test_windows_of_rows(window, step):
    rows = normal(1800, 2)
    options = {"weights": "single", "k": 3, "transform": "none", "base": 2}
    scores = sliding_entropy(rows, sample="rows", window=window, step=step, **options)
    expected = [naive.entropy(rows[t : t + window], 3) / np.log(2) for t in range(0, 1801 - window, step)]
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_a_weight_vector_mixes_the_ranks():
    readings = normal(3, 60)
    expected = 1.5 * naive.entropy(readings.T, 1) - 0.5 * naive.entropy(readings.T, 3)
    assert sliding_entropy(readings, weights=[1.5, 0, -0.5]) == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("weights", ["first-order", "optimized", "adaptive"])
def test_correcting_weights_have_less_bias_on_a_cube(weights):
    readings = np.random.default_rng(0).random((300, 182))
    bias = sliding_entropy(readings, weights=weights).mean()
    assert abs(bias) < 0.6 * sliding_entropy(readings).mean()


def test_units_only_shift_the_scores():
    rows, units = normal(500, 3), np.array([1e-6, 1, 1e9])
    options = {"sample": "rows", "window": 100, "step": 50}
    expected = sliding_entropy(rows, **options) + np.log(units).sum()
    np.testing.assert_allclose(sliding_entropy(rows * units, **options), expected, atol=1e-4)
    readings = normal(20, 50)
    for unit in 1e-300, 1e307:
        expected = sliding_entropy(readings) + 3 * np.log(unit)
        np.testing.assert_allclose(sliding_entropy(readings * unit), expected, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "adaptive", "alpha": 0.8}, {"sample": "rows", "window": 50, "step": 7}]
)
def test_chunking_changes_nothing(options, tmp_path, monkeypatch):
    readings = (3 * normal(301, 24)).round()
    readings[100:180, 3] = np.nan
    expected = sliding_entropy(readings, **options)
    zarr.create_array(tmp_path / "a.zarr", data=readings, chunks=(17, 5))
    for data in tmp_path / "a.zarr", dask.array.from_array(readings, chunks=((1, 200, 1, 1, 98), 10)):
        np.testing.assert_array_equal(sliding_entropy(data, **options), expected)
    monkeypatch.setattr(stream, "_BLOCK_VALUES", 1)
    np.testing.assert_array_equal(sliding_entropy(readings, **options), expected)


def test_rounded_readings_score_as_before_rounding():
    readings = 2 * normal(200, 182)
    for rounded in readings.round(), (readings / 0.3).round() * 0.3:
        assert sliding_entropy(rounded).mean() == pytest.approx(sliding_entropy(readings).mean(), abs=0.1)


@pytest.mark.parametrize("fault", [0.0, np.nan, np.inf])
def test_stuck_and_missing_sensors_hardly_move_the_scores(fault):
    readings = normal(200, 182)
    healthy = sliding_entropy(readings)
    readings[50:, :20] = fault
    assert abs((sliding_entropy(readings) - healthy)[50:].mean()) < 0.05


def test_stuck_sensors_among_finely_rounded_ones_count_once():
    readings = normal(2000, 100).round(3)
    readings[1900:, :20] = 0
    scores = sliding_entropy(readings, step=5)
    assert scores[380:].mean() == pytest.approx(scores[:379].mean(), abs=0.15)


def test_rounding_is_found_in_a_single_window():
    readings = 2 * normal(3, 1000)
    assert sliding_entropy(readings.round()) == pytest.approx(sliding_entropy(readings), abs=0.1)


def test_one_wild_reading_touches_only_its_windows():
    readings = normal(50, 182)
    healthy = sliding_entropy(readings)
    readings[20, 0] = 1e300
    scores = sliding_entropy(readings)
    assert np.flatnonzero(np.abs(scores - healthy) > 1e-4).tolist() == [18, 19, 20]
    assert np.abs(scores - healthy).max() < 1


def test_windows_with_few_points_or_none():
    readings = normal(60, 100)
    readings[10:20, 5:] = np.nan
    readings[30:35] = np.nan
    readings[45:50] = 0
    scores = sliding_entropy(readings)
    assert np.flatnonzero(np.isnan(scores)).tolist() == list(range(28, 35))
    assert scores[8:20].mean() == pytest.approx(NORMAL_3D, abs=1)
    assert (scores[45:48] < NORMAL_3D - 20).all() and np.isfinite(scores[45:48]).all()


def test_a_stream_of_rows_outlives_a_sensor():
    rows = normal(4000, 3)
    rows[2000:, 1] = np.nan
    scores = sliding_entropy(rows, sample="rows", window=200, step=200)
    assert scores[10:].mean() == pytest.approx(scores[:10].mean(), abs=0.15)


@pytest.mark.parametrize(
    ("shape", "options", "error", "words"),
    [
        ((2, 50), {}, DataError, "2 time steps"),
        ((100,), {}, DataError, "sample='rows'"),
        ((100, 9), {"window": 0}, OptionError, "window"),
        ((100, 9), {"step": 1.5}, OptionError, "step"),
        ((100, 9), {"sample": "links"}, OptionError, "'sensors', 'rows'"),
        ((100, 9), {"sample": "rows"}, OptionError, "window=100"),
        ((100, 9), {"k": 9}, OptionError, "k=9"),
    ],
)
def test_refusals(shape, options, error, words):
    with pytest.raises(error, match=words):
        sliding_entropy(normal(*shape), **options)
