import json
import pickle

import numpy as np
import pytest

import dentropy

G = np.random.default_rng(0).standard_normal((2000, 3))


@pytest.fixture(scope="module")
def result():
    return dentropy.entropy(G, 0.8, bounds={0: (-9, None)})


def test_the_value_is_the_weighted_curve(result):
    assert result.weights.sum() == pytest.approx(1)
    assert result.weights @ result.per_k == pytest.approx(result.value)
    assert len(result.k_values) == len(result.per_k)


def test_the_interval_is_normal(result):
    interval = result.confidence_interval(0.99)
    assert interval.high - result.value == pytest.approx(2.5758 * result.standard_error, rel=1e-4)
    assert result.value - interval.low == pytest.approx(interval.high - result.value)
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.confidence_interval(95)


def test_base_converts_every_figure(result):
    bits = dentropy.entropy(G, 0.8, bounds={0: (-9, None)}, base=2)
    for name in ("value", "standard_error", "per_k"):
        np.testing.assert_allclose(getattr(bits, name) * np.log(2), getattr(result, name))
    assert "bits" in str(bits)


def test_to_dict_is_strict_json(result):
    document = result.to_dict()
    assert json.loads(json.dumps(document, allow_nan=False)) == document
    assert document["settings"]["bounds"] == [[-9, None], [None, None], [None, None]]
    assert document["versions"]["dentropy"] == dentropy.__version__
    assert pickle.loads(pickle.dumps(result)).to_dict() == document


def test_the_plot_shows_the_curve_and_the_weights(result):
    above, below = result.plot().axes
    np.testing.assert_array_equal(above.lines[-1].get_ydata(), result.per_k)
    np.testing.assert_array_equal(below.lines[-1].get_ydata(), result.weights)
