import numpy as np
import pytest

from benchmarks.copies import COUNTS
from benchmarks.false_alarms import apply_checks
from dentropy.checks import Survey, SurveyPlan, diagnose
from dentropy.columns import Columns
from tests.checks.samples import G, beside, metropolis, normal, shuffled


@pytest.mark.parametrize("times", [2, 10])
@pytest.mark.parametrize(
    "rows",
    [G, G[:, :1], G.round(2), np.round(2 * G), G[:, :1].round(1), beside(G[:, 0].round(), G[:, 1])],
    ids=["continuous", "one column", "fine", "coarse", "one coarse column", "mixed"],
)
def test_copies_of_every_row_leave_the_original_rows(rows, times):
    kept = apply_checks(shuffled(np.tile(rows, (times, 1)))).kept
    np.testing.assert_array_equal(kept[np.lexsort(kept.T)], rows[np.lexsort(rows.T)])


@pytest.mark.parametrize("rows", [G, G.round(2)], ids=["continuous", "rounded"])
def test_the_first_of_each_is_kept(rows):
    np.testing.assert_array_equal(apply_checks(np.vstack([rows, rows[:20]])).kept, rows)


def test_a_few_copies_among_rounded_rows_cost_few_others():
    rows = np.round(20 * G)
    assert 1900 < len(apply_checks(shuffled(np.vstack([rows, rows[:1000]]))).kept) <= 2000


@pytest.mark.parametrize("name", list(COUNTS)[1:])
def test_crowded_cells_keep_the_law_and_its_chance_ties(name):
    rng = np.random.default_rng(0)
    rows = np.round(30 * rng.normal(size=(100_000, 2)))
    kept = apply_checks(shuffled(np.repeat(rows, COUNTS[name](rng, len(rows)), axis=0))).kept
    n, counts = len(kept), np.unique(kept, axis=0, return_counts=True)[1]
    assert kept.var() / 30**2 == pytest.approx(1, abs=3 / n**0.5)
    pairs_by_chance = n * (n - 1) / (4 * np.pi * 30**2) / 2
    assert counts @ (counts - 1) / 2 == pytest.approx(pairs_by_chance, rel=0.02, abs=4 * pairs_by_chance**0.5)


def test_a_small_sample_is_not_thinned_away():
    rng = np.random.default_rng(18)
    rows = np.repeat(rng.normal(size=100).round(2), np.minimum(rng.zipf(1.8, 100), 100))
    assert len(apply_checks(rng.permutation(rows)).kept) > 25


def test_a_pole_in_counts_is_no_copy():
    assert apply_checks(np.random.default_rng(1).negative_binomial(0.5, 0.02, (30_000, 3))).copies == 0


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("d", [1, 2, 3])
def test_rounding_alone_makes_no_copies(n, d):
    rng = np.random.default_rng(d)
    for rows in (
        rng.normal(size=(n, d)).round(),
        rng.normal(size=(n, d)).round(1),
        rng.integers(6, size=(n, d)),
        rng.exponential(size=(n, d)).round(1),
        rng.gamma(0.4, 0.3, (n, d)).round(2),
        rng.laplace(size=(n, d)).round(),
    ):
        assert apply_checks(rows).copies == 0


@pytest.mark.parametrize("decimals", [4, 6, 20])
def test_repeats_that_depend_on_place_are_weights(decimals):
    chain = shuffled(metropolis(60_000, 1, proposal=6)).round(decimals)
    assert np.unique(chain).var() > 1.2
    assert apply_checks(chain).kept.var() == pytest.approx(1, abs=0.1)


def test_a_bootstrap_keeps_one_of_each():
    rows = G[np.random.default_rng(0).integers(2000, size=2000)]
    assert len(apply_checks(rows).kept) == len(np.unique(rows, axis=0))


def test_zeros_of_either_sign_are_equal():
    rows = np.vstack([G, [[0.0, 1, 2], [-0.0, 1, 2]]])
    assert apply_checks(rows).copies == 1


def test_columns_searched_alone_are_left_without_ties():
    rows = beside(normal(20_000, 2).astype(np.float32), normal(20_000, seed=1))
    rows[-10:, 2] = rows[:10, 2]
    numbers, survey = np.arange(len(rows)), Survey.of(rows, 0, SurveyPlan(len(rows), 1000, seed=0))
    cleaning = diagnose(
        survey, Columns.numbered(3), nan_policy="raise", textbook=False, bounds=None, groups=[[0], [1], [2]]
    )
    copies = cleaning.copies(rows, numbers)
    assert copies.sum() == 10 and (copies[:10] != copies[-10:]).all()
    assert copies[:10].any() and copies[-10:].any()
    assert len(np.unique(rows[:, 0])) < len(np.unique(cleaning.spread(rows, numbers)[:, 0])) == len(rows)
