import numpy as np
import pytest

import dentropy

G = np.random.default_rng(0).standard_normal((300, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"alpha": "1"}, "alpha must be"),
        ({"weights": "optimised"}, "'optimized'"),
        ({"weights": [0.5, 0.6]}, "sum to 1.1"),
        ({"weights": [0.5, 0.5], "k": 3}, "leave k out"),
        ({"weights": [0.5, 0.5], "alpha": 2}, "below 2 must be 0"),
        ({"weights": "single", "alpha": 2}, "use k=2"),
        ({"weights": "first-order", "k": 1}, "use k=2"),
        ({"k": 2.5}, "k must be"),
        ({"k": 257}, "to 256"),
        ({"k": 200, "shard_rows": 100}, "k=200"),
        ({"c0": 1}, 'weights="optimized"'),
        ({"transform": None}, "transform must be"),
        ({"search": "tree"}, "search must be"),
        ({"search": "nndescent", "tol": 0.1}, "tol finds exact"),
        ({"tol": -1}, "tol must be"),
        ({"base": 1}, "base must be"),
        ({"shard_rows": 5}, "from 100 up"),
        ({"nan_policy": "propagate"}, "nan_policy must be"),
        ({"rng": -1}, "rng must be"),
        ({"bounds": [(0, 1), (0, 1)]}, "each of the 3 columns"),
        ({"bounds": 5}, "bounds must be"),
        ({"bounds": {1: (2, 1)}}, "column 1 must have low below high"),
        ({"bounds": (0, 1), "transform": "none"}, 'transform="auto"'),
        ({"checkpoint": True}, "checkpoint must be"),
        ({"checkpoint": ""}, "checkpoint must be"),
        ({"client": 5}, "client must be"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(dentropy.OptionError, match=message):
        dentropy.entropy(G, **options)


def test_the_three_forms_of_bounds_agree():
    x = np.abs(G)
    forms = [(0, None), [(0, np.inf)] * 3, {0: (0, None), "1": (0, None), 2: (0, None)}]
    assert len({dentropy.entropy(x, bounds=bounds).value for bounds in forms}) == 1


def test_the_recorded_seed_repeats_an_estimate():
    x = np.round(4 * G)
    result = dentropy.entropy(x, rng=np.random.default_rng(5))
    assert dentropy.entropy(x, rng=result.to_dict()["seed"]).value == result.value
    assert dentropy.entropy(x).value == dentropy.entropy(x).value != result.value


def test_k_shrinks_for_few_rows():
    assert dentropy.entropy(G).k_values[-1] == 32
    assert dentropy.entropy(G[:20]).k_values[-1] == 5
