import numpy as np
import pytest

from benchmarks.false_alarms import apply_checks
from dentropy.errors import DataError
from tests.checks.samples import G, autoregressive, beside, metropolis, normal, shuffled

R = np.round(2 * G)
ROW = np.arange(2000)
CLOSE = beside(G[:, 0], G[:, 0] + 1e-3 * G[:, 1])

NOT_TIME_SERIES = {
    "sorted by the last column": G[G[:, 2].argsort()],
    "descending": G[G[:, 0].argsort()[::-1]],
    "one sorted column": np.sort(G[:, 0]),
    "sorted uniform values": np.sort(np.random.default_rng(0).random(2000)),
    "sorted with a close companion": CLOSE[G[:, 0].argsort()],
    "sorted by a sum": G[G.sum(axis=1).argsort()],
    "sorted by a rounded column": R[R[:, 0].argsort(kind="stable")],
    "lexicographic": R[np.lexsort(R.T)],
    "sorted integers": np.sort(R[:, 0]),
    "sorted to three decimals": np.sort(G[:, 0].round(3)),
    "ten classes": G + 5 * (ROW // 200)[:, None],
    "three small classes": G[:150] + 5 * (ROW[:150] // 50)[:, None],
    "classes in turn": G + 5 * (ROW % 3)[:, None],
    "sorted within classes": G[np.lexsort((G[:, 0], ROW // 500))],
    "twice in place": np.repeat(G, 2, axis=0),
    "ten times in place": np.repeat(G, 10, axis=0),
    "some twice in place": np.repeat(G, 1 + (ROW % 3 == 0), axis=0),
    "a short block over and over": np.tile(G[:200], (16, 1)),
}


@pytest.mark.parametrize("name", NOT_TIME_SERIES)
def test_arranged_rows_are_not_thinned(name):
    assert apply_checks(NOT_TIME_SERIES[name]).cleaning.lag == 1


@pytest.mark.parametrize(
    ("n", "d", "coefficient"), [(5000, 3, 0.6), (5000, 8, 0.98), (5000, 3, -0.95), (1_000_000, 1, 0.9995)]
)
def test_lag_follows_the_correlation_time(n, d, coefficient):
    lag = apply_checks(autoregressive(n, d, coefficient)).cleaning.lag
    assert 0.005 < abs(coefficient) ** lag < 0.45


def test_one_slow_column_among_many_is_enough():
    rows = beside(normal(20_000, 20, seed=1), autoregressive(20_000, 1, 0.95))
    assert 0.95 ** apply_checks(rows).cleaning.lag < 0.45


def test_a_group_number_does_not_hide_a_series():
    rows = beside(np.repeat([0, 1, 1, 2, 2, 2, 3, 3, 4, 5], 1000), autoregressive(10_000, 2, 0.9))
    assert apply_checks(rows).cleaning.lag > 7


@pytest.mark.parametrize("walkers", [4, 29, 50])
def test_interleaved_chains_are_thinned_and_all_used(walkers):
    rows = autoregressive(2000, 2 * walkers, 0.9).reshape(-1, 2)
    lag = apply_checks(rows).cleaning.lag
    assert 0.9**lag < 0.3
    assert np.gcd(lag, walkers) == 1


def test_thinning_leaves_hardly_any_rejections():
    checked = apply_checks(metropolis(20_000, 1, proposal=10))
    assert checked.copies < 0.03 * len(checked.kept)


@pytest.mark.parametrize("rows", [G.cumsum(axis=0), G[:, 0].cumsum(), autoregressive(1000, 3, 0.998)])
def test_series_too_short_is_refused(rows):
    with pytest.raises(DataError, match=r"too short for its correlation time: column \d"):
        apply_checks(rows)


def test_slow_interleaved_chains_are_refused():
    with pytest.raises(DataError, match="interleave 32 time series"):
        apply_checks(autoregressive(1000, 64, 0.999).reshape(-1, 2))


CLOCKS = {
    "counter": ROW,
    "countdown": 5 - 0.1 * ROW,
    "jittered seconds": ROW + 0.05 * normal(2000, seed=1),
    "weekdays": ROW // 5 * 7 + ROW % 5,
    "arrival times": 1.7e9 + np.random.default_rng(0).exponential(60, 2000).cumsum(),
    "nanoseconds": 1.7e18 + 1e9 * ROW,
    "ten rows a tick": ROW // 10,
    "restarting": ROW % 500,
    "shuffled": shuffled(ROW),
    "shuffled with gaps": shuffled(np.arange(3000))[:2000],
}


@pytest.mark.parametrize("name", CLOCKS)
def test_counters_and_timestamps_are_refused(name):
    with pytest.raises(DataError, match="column 3 is a counter, timestamp.*columns="):
        apply_checks(beside(G, CLOCKS[name]))


def test_shuffled_counter_shows_in_a_sample():
    with pytest.raises(DataError, match="column 0 is a counter"):
        apply_checks(beside(shuffled(np.arange(500_000)), normal(500_000)))
