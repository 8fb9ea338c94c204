import numpy as np
import pytest
from scipy import signal

import dentropy
from dentropy.pipeline import request

TEXTBOOK = {"weights": "single", "transform": "none", "k": 4}


@pytest.mark.parametrize("alpha", [1, 2])
def test_tol_zero_is_the_textbook_estimate_over_all_rows(rows, alpha, monkeypatch):
    monkeypatch.setattr(request, "_MAX_ROUND_VALUES", 150_000)  # Three rounds of probes.
    ordered = rows[rows[:, 0].argsort()]
    result = dentropy.entropy(ordered, alpha, tol=0, shard_rows=1500, **TEXTBOOK)
    assert result.plan["queries"] == len(rows)
    assert result.value == pytest.approx(dentropy.entropy(rows, alpha, **TEXTBOOK).value, abs=1e-6)


@pytest.mark.parametrize("options", [TEXTBOOK, {}, {"alpha": 0.8}], ids=str)
def test_the_spread_over_seeds_is_within_tol(rows, options):
    tol = 0.08 if options is TEXTBOOK else 0.03
    results = [dentropy.entropy(rows, tol=tol, rng=seed, **options) for seed in range(12)]
    assert all(result.plan["queries"] < len(rows) / 2 for result in results)
    assert all(3 * result.plan["sampling_error"] <= tol for result in results)
    # The sd of 12 values exceeds 1.5 times the true one less than once in a hundred.
    assert np.std([result.value for result in results], ddof=1) < 1.5 * tol / 3


def test_probes_skip_missing_rows(rows):
    holed = rows.copy()
    holed[::3, 1] = np.nan
    result = dentropy.entropy(holed, tol=0, shard_rows=3000, nan_policy="omit", **TEXTBOOK)
    assert result.value == pytest.approx(
        dentropy.entropy(holed, nan_policy="omit", **TEXTBOOK).value, abs=1e-6
    )


def test_probes_are_drawn_from_the_thinned_series():
    series = signal.lfilter([0.6], [1, -0.8], np.random.default_rng(0).standard_normal((60_000, 2)), axis=0)
    result = dentropy.entropy(series, tol=0, shard_rows=20_000)
    assert result.data[0]["thinning_lag"] > 1
    assert result.plan["queries"] == result.data[0]["rows_used"]
    assert abs(result.value - np.log(2 * np.pi * np.e)) < 3 * result.standard_error


def test_repeated_rows_are_left_to_the_shard_plan(rows):
    result = dentropy.entropy(np.vstack([rows, rows[:600]]), tol=0.03, shard_rows=4000)
    assert result.plan["kind"] == "shards"
    assert abs(result.value - 1.5 * np.log(2 * np.pi * np.e)) < 3 * result.standard_error
