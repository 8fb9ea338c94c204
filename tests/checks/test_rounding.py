import numpy as np
import pytest

from benchmarks.false_alarms import alarm, apply_checks
from dentropy.checks import find_steps
from tests.checks.samples import G, beside, normal, significant

ROUNDED = {
    "integers": (np.round(2 * G).astype(int), "a step of 1"),
    "two decimals": (G.round(2), "a step of 0.01"),
    "five decimals": (G.round(5), "a step of 1e-05"),
    "two decimals in float32": (G.round(2).astype(np.float32), "a step of 0.01"),
    "quarters": (np.round(4 * G) / 4, "a step of 0.25"),
    "far from zero": (G.round(1) + 1e9, "a step of 0.1"),
    "tiny": (G.round(1) * 1e-200, "a step of 1e-201"),
    "standardized": ((G.round(2) - 0.123) / 0.777, "a step of 0.01287"),
    "standardized in float32": (((G.round(2) - 0.123) / 0.777).astype(np.float32), "a step of 0.01287"),
    "standardized, then saved": (((G.round(1) - 0.123) / 0.777).round(6), "a step of 0.1287"),
    "differences": ((G + 1000).round(1) - (normal(2000, 3, seed=1) + 1000).round(1), "a step of 0.1"),
    "a few strays": (np.vstack([G[:1960].round(1), G[1960:]]), "a step of 0.1"),
    "with outliers": (np.vstack([G[5:], 1e6 * G[:5]]).round(2), "a step of 0.01"),
    "float16": (G.astype(np.float16), "float16 precision"),
    "float16, widened": (G.astype(np.float16).astype(float), "float16 precision"),
    "float32 far from zero": ((G + 1e6).astype(np.float32), "float32 precision"),
    "three digits": (significant(G, 3), "3 significant digits"),
    "two digits": (significant(np.exp(G), 2), "2 significant digits"),
    "logarithms": (np.log(np.exp(G / 2 + 1).round(1)), "uneven steps"),
}


@pytest.mark.parametrize("name", ROUNDED)
def test_rounding_is_named_and_leaves_no_ties(name):
    rows, rounding = ROUNDED[name]
    checked = apply_checks(rows)
    assert [note["rounding"] for note in checked.cleaning.notes()["rounded"]] == [rounding] * 3
    assert checked.copies <= 2
    assert len(np.unique(checked.spread[:, 0])) == len(checked.spread)


def test_only_the_rounded_column_moves_and_stays_in_its_cell():
    rows = beside(G[:, 0], G[:, 1].round(1), G[:, 2])
    moved = np.abs(apply_checks(rows).spread - rows).max(axis=0)
    assert moved[0] == moved[2] == 0
    assert 0.049 < moved[1] <= 0.05


def test_spreading_restores_the_covariance():
    original = normal(200_000, 2) @ [[1, 0.8], [0, 0.6]]
    spread = apply_checks(np.round(2 * original) / 2).spread
    # A flat draw would add 0.042 to each variance.
    np.testing.assert_allclose(np.cov(spread.T), np.cov(original.T), atol=0.005)


def test_spreading_is_keyed_on_the_row_number():
    rows, numbers = G.round(1), np.arange(2000)
    cleaning = apply_checks(rows).cleaning
    np.testing.assert_allclose(cleaning.spread(rows[::7], numbers[::7]), cleaning.spread(rows, numbers)[::7])


def test_spreading_stays_inside_bounds():
    rows = np.random.default_rng(0).beta(2, 2, (2000, 2)).round(1)
    spread = apply_checks(rows, bounds=np.array([[0.0, 1], [0, 1]])).spread
    assert rows.min() == 0 < spread.min() and spread.max() < 1 == rows.max()


def test_half_filled_cell_at_a_hard_edge_is_found():
    rows = np.random.default_rng(0).exponential(size=50_000).round(1)
    assert abs(apply_checks(rows).spread.min()) < 0.01


@pytest.mark.parametrize("offset, dtype", [(0, np.float32), (1e9, np.float64)])
def test_ties_at_the_last_bit_are_spread_in_silence(offset, dtype):
    values = (normal(1_000_000) + offset).astype(dtype)
    checked = apply_checks(values)
    assert len(np.unique(values)) < 995_000
    assert len(np.unique(checked.spread)) == 1_000_000
    assert checked.cleaning.sentences() == []


def test_continuous_rows_are_passed_through():
    checked = apply_checks(G)
    assert checked.spread is checked.kept
    assert checked.cleaning.correction([0, 1, 2]) == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [12, 100, 5000])
def test_clean_draws_raise_no_alarm(n, dtype):
    rng = np.random.default_rng(n)
    for d in (1, 2, 5):
        for _ in range(5):
            for draw in (rng.normal, rng.uniform, rng.lognormal, rng.exponential, rng.standard_cauchy):
                assert alarm(draw(size=(n, d)).astype(dtype)) is None


def test_find_steps():
    rows = beside(G[:, 0], G[:, 1].round(1), G[:, 2] > 0, np.ones(2000), 3 * G[:, 0].round())
    np.testing.assert_allclose(find_steps(rows), [0, 0.1, 1, 0, 3])
