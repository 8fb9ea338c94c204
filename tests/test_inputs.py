"""Inputs as users bring them: each gets the right value or a refusal that names the cause."""

import json

import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import stats

import dentropy
from benchmarks.copies import COUNTS
from tests.checks.samples import (
    NORMAL,
    G,
    autoregressive,
    beside,
    metropolis,
    normal,
    shuffled,
    significant,
    with_value,
)

H = 3 * NORMAL
LOG_2 = np.log(2)
R = np.round(2 * G)
rng = np.random.default_rng(0)


@pytest.fixture(params=[1, 3], ids=["one shard", "three shards"])
def entropy(request):
    """The estimate of ``rows`` rows in so many shards."""

    def estimate(data, *args, rows=None, **options):
        if request.param > 1:
            options["shard_rows"] = -(-(rows or len(data)) // request.param)
        return dentropy.entropy(data, *args, **options)

    return estimate


def assert_right(result, truth, widest=0.1):
    """Within three standard errors, and not by way of a useless one."""
    assert abs(result.value - truth) <= 3 * result.standard_error <= 3 * widest
    json.dumps(result.to_dict(), allow_nan=False)


VALUES = {
    "mixed units": (G * [1e-6, 1, 1e6], H),
    "tiny": (G * 1e-12, H + 3 * np.log(1e-12)),
    "offset": (G + 1e9, H),
    "offset at the last bits": (G + 1e15, H),
    "huge": (G * 1e150, H + 3 * np.log(1e150)),
    "whole numbers": (R, H + 3 * LOG_2),
    "integers": (R.astype(np.int8), H + 3 * LOG_2),
    "one step a deviation": (G.round(), H),
    "rounded, then standardized": ((R - 0.3) / 1.7, H + 3 * np.log(2 / 1.7)),
    "logarithms of rounded values": (np.log(np.exp(G / 2 + 1).round(1)), H - 3 * LOG_2),
    "rounded waiting times": (np.round(2 * rng.exponential(size=(5000, 2))) / 2, 2),
    "rounded uniform": (rng.random((5000, 2)).round(1), 0),
    "rounded, twice": (np.tile(R, (2, 1)), H + 3 * LOG_2),
    "rounded, partly repeated": (np.round(4 * np.vstack([G, G[:1000]])), H + 6 * LOG_2),
    "bootstrap": (G[rng.integers(2000, size=2000)], H),
    "one column": (G[:, 0], NORMAL),
    "negative entropy": (0.01 * G[:, 0], NORMAL + np.log(0.01)),
    "strong dependence": (beside(G[:, 0], G[:, 0] + 1e-5 * G[:, 1]), 2 * NORMAL + np.log(1e-5)),
    "sorted": (G[G[:, 1].argsort()], H),
    "sorted, one column": (np.sort(G[:, 0]), NORMAL),
}


@pytest.mark.parametrize("name", VALUES)
def test_right_value(entropy, name):
    data, truth = VALUES[name]
    assert_right(entropy(data), truth)


@pytest.mark.parametrize(
    ("data", "columns", "named"),
    [
        (beside(G[:, :2], G[:, 2].round(1)), ["2"], "a step of 0.1"),
        (G.round(2), ["0", "1", "2"], "a step of 0.01"),
        (G.astype(np.float16), ["0", "1", "2"], "float16"),
        (significant(G, 2), ["0", "1", "2"], "2 significant digits"),
    ],
    ids=["one column", "two decimals", "float16", "two digits"],
)
def test_rounding_is_undone_and_named(entropy, data, columns, named):
    result = entropy(data)
    assert_right(result, H)
    assert [note["column"] for note in result.data[0]["rounded"]] == columns
    assert named in str(result)


@pytest.mark.parametrize(
    ("law", "n", "decimals"), [(stats.gamma(0.4, scale=0.3), 5000, 2), (stats.gamma(0.7), 50_000, 1)]
)
def test_a_pole_hidden_by_rounding_widens_the_interval(law, n, decimals):
    assert_right(dentropy.entropy(law.rvs(n, random_state=0).round(decimals)), law.entropy(), widest=0.2)


@pytest.mark.parametrize("tol", [None, 0.03])
@pytest.mark.parametrize("name", list(COUNTS)[1:])
def test_rows_that_are_both_rounded_and_copied(entropy, name, tol):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100_000, 2)).round(2)
    rows = shuffled(np.repeat(rows, COUNTS[name](rng, len(rows)), axis=0))[:100_000]
    assert_right(entropy(rows, tol=tol), 2 * NORMAL, widest=0.04)


@pytest.mark.parametrize(
    ("recorded", "scale"),
    [
        (lambda x: (x.round() * 1.151).round(), 1.151),
        (lambda x: (x.round() * 0.4536).round(), 0.4536),
        (lambda x: np.where(np.random.default_rng(1).random(x.shape) < 0.1, x.round(-1), x.round()), 1),
    ],
    ids=["knots to mph", "pounds to kilograms", "heaped at tens"],
)
def test_uneven_rounding_widens_the_interval_and_drops_no_rows(entropy, recorded, scale):
    result = entropy(recorded(70 + 15 * normal(30_000, 2)))
    assert_right(result, 2 * (NORMAL + np.log(15 * scale)), widest=0.4)
    assert result.data[0]["repeats"] == 0


def test_packed_store_with_a_fill_value(entropy, tmp_path):
    xarray = pytest.importorskip("xarray")
    encoding = {"x": {"dtype": "int16", "scale_factor": 0.05, "add_offset": 3.0, "_FillValue": -32768}}
    data = xarray.Dataset({"x": (("row", "column"), with_value(G, np.nan, 30))})
    data.to_zarr(tmp_path / "packed.zarr", encoding=encoding, consolidated=False)
    with pytest.raises(ValueError, match=r"row \d+, column 1 is missing.*nan_policy"):
        entropy(tmp_path / "packed.zarr", rows=2000)
    result = entropy(tmp_path / "packed.zarr", rows=2000, nan_policy="omit")
    assert_right(result, H)
    assert result.data[0]["missing_rows"] == 30
    assert [note["step"] for note in result.data[0]["rounded"]] == pytest.approx([0.05] * 3)


@pytest.mark.parametrize(
    ("data", "repeats"),
    [(np.tile(G, (2, 1)), 2000), (np.repeat(G, 10, axis=0), 18_000), (np.vstack([G, G[:20]]), 20)],
    ids=["twice", "ten times", "one in a hundred"],
)
def test_repeated_rows_are_dropped_and_counted(entropy, data, repeats):
    result = entropy(data)
    assert_right(result, H)
    assert result.standard_error > 0.025
    counted = result.data[0]["repeats"]
    assert counted == repeats if result.plan["shards"] == 1 else 0 < counted <= repeats


@pytest.mark.parametrize(("d", "proposal"), [(1, 8.0), (3, 1.5)])
def test_metropolis_chain_gives_the_target(entropy, d, proposal):
    result = entropy(metropolis(60_000, d, proposal), rows=1200)
    assert_right(result, d * NORMAL)
    assert result.data[0]["thinning_lag"] > 5


def test_shuffled_metropolis_chain_gives_the_target():
    assert_right(dentropy.entropy(shuffled(metropolis(60_000, 1, 8.0))), NORMAL)


def test_autoregressive_rows_give_the_stationary_entropy(entropy):
    result = entropy(autoregressive(5000, 8, 0.98))
    assert_right(result, 8 * NORMAL, widest=1.4)  # the rows as they are would be 4.6 too low
    assert "time series" in str(result)


def test_many_rows_on_few_levels(entropy):
    assert_right(entropy(np.random.default_rng(0).integers(50, size=300_000)), np.log(50))


@pytest.mark.parametrize("alpha", [1, 2])
def test_a_few_huge_rows_move_the_estimate_by_their_share(entropy, alpha):
    data = np.vstack([G[5:], 1e6 * G[:5]])
    share_times_log_density = 5 / 2000 * (H + 3 * np.log(1e6) + np.log(2000 / 5))
    assert abs(entropy(data, alpha).value - entropy(G, alpha).value) < 1.5 * share_times_log_density


def test_four_hundred_columns():
    assert_right(dentropy.entropy(normal(2000, 400)), 400 * NORMAL, widest=2)


def test_alpha_two(entropy):
    assert_right(entropy(G, 2), 1.5 * np.log(4 * np.pi))
    with pytest.raises(ValueError, match="alpha"):
        entropy(G, 2, weights="single", k=1)


@pytest.mark.parametrize(
    "rows", [G[G[:, 2].argsort()], R[np.lexsort(R.T)], np.sort(R[:, 0]), np.repeat(G, 3, axis=0)]
)
def test_sorted_rows_give_the_shuffled_answer(rows):
    assert dentropy.entropy(rows).value == pytest.approx(dentropy.entropy(shuffled(rows)).value, abs=2e-3)


@pytest.mark.parametrize("missing", [np.nan, np.inf, -np.inf, np.ma.masked])
def test_missing_values_are_placed_or_dropped(entropy, missing):
    data = np.ma.array(G, copy=True) if missing is np.ma.masked else G.copy()
    data[[1234, 1500], [2, 0]] = missing
    with pytest.raises(ValueError, match='row 1234, column 2 .*nan_policy="omit"'):
        entropy(data)
    result = entropy(data, nan_policy="omit")
    assert_right(result, H)
    assert (result.data[0]["missing_rows"], result.data[0]["rows_used"]) == (2, 1998)


@pytest.mark.parametrize("fill_value", [0.0, np.nan])
def test_unwritten_chunks_are_missing(entropy, tmp_path, fill_value):
    store = zarr.create_array(
        tmp_path / "half.zarr", shape=(3000, 3), chunks=(500, 3), dtype=float, fill_value=fill_value
    )
    store[:2000] = G
    with pytest.raises(ValueError, match="row 2000, column 0 is missing"):
        entropy(tmp_path / "half.zarr", rows=3000)
    assert_right(entropy(tmp_path / "half.zarr", rows=3000, nan_policy="omit"), H)


ANGLE, HEIGHT = 9 * rng.random(15_000), rng.random(15_000)
REFUSALS = {
    "half the rows zero": (G * (np.arange(2000) % 2)[:, None], "column 0 is exactly 0 in 50"),
    "few uneven levels": (normal(50)[rng.integers(50, size=30_000)], "column 0 is discrete.*columns="),
    "fill value": (with_value(G, -999, 60), "column 1 is exactly -999.*nan_policy"),
    "sensor at zero": (beside(G[:, :2], G[:, 2].clip(0)), "column 2 is exactly 0.*columns="),
    "flag": (beside(G, HEIGHT[:2000] > 0.5), "column 3 is discrete.*columns="),
    "constant": (beside(G, np.full(2000, 7)), "column 3 is constant.*-inf.*columns="),
    "combination": (beside(G, G.sum(axis=1)), "column 3 is a linear combination.*-inf.*columns="),
    "counter": (beside(np.arange(2000), G), "column 0 is a counter.*columns="),
    "timestamp": (pd.DataFrame({"x": G[:, 0], "t": 1.7e9 + 60 * np.arange(2000)}), "column 't' is a counter"),
    "circle": (beside(np.cos(ANGLE), np.sin(ANGLE)), "fewer dimensions"),
    "sine curve": (beside(ANGLE, np.sin(ANGLE)), "fewer dimensions.*curve or surface.*columns="),
    "rolled sheet": (beside(ANGLE * np.cos(ANGLE), ANGLE * np.sin(ANGLE), HEIGHT), "fewer dimensions"),
    "torus": (
        beside(
            (2 + np.cos(7 * HEIGHT)) * np.cos(ANGLE),
            (2 + np.cos(7 * HEIGHT)) * np.sin(ANGLE),
            np.sin(7 * HEIGHT),
        ),
        "fewer dimensions",
    ),
    "near-copies": (shuffled(np.vstack([G, G + 1e-5 * normal(2000, 3, seed=1)])), "near-copies"),
    "random walk": (G.cumsum(axis=0), "too short for its correlation time"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal(entropy, name):
    data, cause = REFUSALS[name]
    with pytest.raises(ValueError, match=cause):
        entropy(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (normal(8, 200), "transposed"),
        (G[:3], "too few rows"),
        (G[:0], "empty|no rows"),
        (G + 1j, "complex"),
        (np.full((100, 2), "a"), "text"),
    ],
    ids=["transposed", "three rows", "no rows", "complex", "text"],
)
def test_wrong_shape_or_type(data, cause):
    with pytest.raises(ValueError, match=cause):
        dentropy.entropy(data)


@pytest.mark.parametrize("name", ["counter", "combination", "random walk", "fill value"])
def test_the_textbook_estimator_takes_rows_as_they_are(name):
    result = dentropy.entropy(REFUSALS[name][0], weights="single", transform="none")
    assert np.isfinite(result.value)
    assert result.notes == []


def test_a_cluster_does_the_same(client, tmp_path):
    data = with_value(autoregressive(30_000, 3, 0.7).round(1), np.nan, 50)
    zarr.create_array(tmp_path / "series.zarr", data=data, chunks=(1700, 2))
    options = {"nan_policy": "omit", "shard_rows": 1500}
    result = dentropy.entropy(tmp_path / "series.zarr", client=client, **options)
    assert_right(result, H)
    assert result.plan["shards"] > 1
    local = dentropy.entropy(data, **options)
    assert result.value == pytest.approx(local.value, abs=1e-6)
    assert result.notes == local.notes


@pytest.mark.parametrize("name", ["fill value", "counter", "sine curve"])
def test_a_cluster_refuses_the_same(client, name):
    data, cause = REFUSALS[name]
    with pytest.raises(ValueError, match=cause):
        dentropy.entropy(data, client=client, shard_rows=len(data) // 2)
