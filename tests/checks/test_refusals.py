import numpy as np
import pytest

from benchmarks.false_alarms import apply_checks
from dentropy.checks import check_shape
from dentropy.columns import Columns
from dentropy.errors import DataError
from tests.checks.samples import G, beside, normal, significant, with_value

rng = np.random.default_rng(0)
SUM = beside(G, G[:, 0] + 2 * G[:, 2])

ATOMS = {
    "fill value": (with_value(G, -999, 100), "-999 in 5.00%"),
    "rare fill value": (with_value(G, -999, 5), "-999 in 0.25%"),
    "fill value among integers": (with_value(np.round(2 * G), -999, 20), "-999 in 1.00%"),
    "netCDF fill value": (with_value(G, 9.96921e36, 40), r"9.96921e\+36"),
    "zeros inside the range": (with_value(G, 0, 20), "0 in 1.00%"),
    "zeros among two decimals": (with_value(G.round(2), 0, 100), "0 in 5"),
    "sensor at zero": (beside(G[:, 0], np.maximum(G[:, 1], 0)), "0 in"),
    "dry days": (beside(G[:, 0], np.maximum(10 * G[:, 1], 0).round(1)), "0 in"),
    "saturation": (beside(G[:, 0], np.minimum(G[:, 1], 1.5).round(1)), "1.5 in"),
}


@pytest.mark.parametrize("name", ATOMS)
def test_atoms_are_refused(name):
    rows, finding = ATOMS[name]
    with pytest.raises(DataError, match=f"column 1 is exactly {finding}.*no density.*columns=.*nan_policy"):
        apply_checks(rows)


PEAKS = {
    "gamma": rng.gamma(0.4, 0.3, 50_000),
    "gamma in float32": rng.gamma(0.4, 0.3, 50_000).astype(np.float32),
    "rounded gamma": rng.gamma(0.4, 0.3, 50_000).round(2),
    "truncated gamma": np.floor(300 * rng.gamma(0.4, size=50_000)),
    "rounded exponential": rng.exponential(size=50_000).round(1),
    "rounded Laplace": rng.laplace(size=50_000).round(),
    "rounded Cauchy": rng.standard_cauchy(50_000).round(),
    "arcsine in float32": rng.beta(0.5, 0.5, 50_000).astype(np.float32),
    "mixed precision": beside(G[:, 0], np.where(G[:, 2] > 0, G[:, 1].round(1), G[:, 1].round(3))),
}


@pytest.mark.parametrize("name", PEAKS)
def test_peaks_are_not_atoms(name):
    assert apply_checks(PEAKS[name]).copies == 0


def test_a_repeated_outlier_is_no_fill_value():
    assert apply_checks(np.tile(with_value(G, -999, 1), (10, 1))).copies == 18_000


@pytest.mark.parametrize(
    "column",
    [G[:, 0] > 0, rng.integers(3, size=2000), np.round(G[:, 0] / 2), normal(30)[rng.integers(30, size=2000)]],
    ids=["flag", "label", "too coarse", "uneven categories"],
)
def test_discrete_columns_are_refused(column):
    with pytest.raises(DataError, match="column 3 is discrete.*columns="):
        apply_checks(beside(normal(2000, 3, seed=1), column))


COMBINATIONS = {
    "exact": SUM,
    "mixed units": SUM * [1e-9, 1, 1e9, 1e3] + [0, 0, 0, 1e6],
    "float32": SUM.astype(np.float32),
    "two decimals": SUM.round(2),
    "six digits": significant(SUM, 6),
    "integers": np.round(3 * SUM),
    "with outliers": np.vstack([SUM, 1e6 * SUM[:3]]),
}


@pytest.mark.parametrize("name", COMBINATIONS)
def test_linear_combinations_are_refused(name):
    with pytest.raises(DataError, match="column 3 is a linear combination of column 0, column 2,.*columns="):
        apply_checks(COMBINATIONS[name])


@pytest.mark.parametrize(
    "rows",
    [
        beside(G[:, 0], G[:, 0] + 1e-6 * G[:, 1]),
        beside(G[:, 0], G[:, 0] + 0.02 * G[:, 1]).round(2),
        np.vstack([G, 1e12 + G[:3]]),
        G / np.abs(normal(2000, 1, seed=1)) ** 3,
    ],
    ids=["nearly equal", "nearly equal and rounded", "outliers on a line", "very heavy tails"],
)
def test_strong_dependence_is_not_a_combination(rows):
    assert len(apply_checks(rows).kept) == len(rows)


def test_values_outside_their_bounds_are_refused():
    with pytest.raises(DataError, match="column 1 runs from .* outside its bounds 0 and inf.*bounds="):
        apply_checks(G, bounds=np.array([[-np.inf, np.inf], [0, np.inf], [-9, 9]]))


@pytest.mark.parametrize("value", [np.finfo(float).min, 1e200])
def test_values_that_would_overflow_are_refused(value):
    with pytest.raises(DataError, match="column 1 runs from .* too extreme.*nan_policy"):
        apply_checks(with_value(G, value, 2))


def test_too_few_complete_rows_are_refused():
    with pytest.raises(DataError, match="too few rows: 4 of 2,000 are complete"):
        apply_checks(with_value(G, np.nan, 1996), nan_policy="omit")


@pytest.mark.parametrize(
    ("n", "d", "textbook", "cause"),
    [
        (0, 3, True, "empty"),
        (1, 1, True, "too few rows"),
        (9, 1, False, "too few rows.*at least 10"),
        (150, 100, False, "at least 200.*columns="),
        (8, 200, False, "transposed"),
        (10**6, 4097, True, "limit is 4,096.*columns="),
    ],
)
def test_shapes_past_the_limits_are_refused(n, d, textbook, cause):
    with pytest.raises(DataError, match=cause):
        check_shape(n, Columns.numbered(d), textbook)


def sphere(d):
    rows = normal(2000, d)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


WIDE = normal(2000, 9)
SURFACES = {
    "circle": (sphere(2), "column 0, column 1 lie on a quadratic"),
    "rounded circle": (sphere(2).round(2), "quadratic"),
    "ellipsoid in float32": ((sphere(5) * np.arange(1, 6) + 7).astype(np.float32), "quadratic"),
    "embeddings": (sphere(64).astype(np.float32), "same length"),
    "square": (beside(WIDE, WIDE[:, 2] ** 2), "^column 2, column 9 lie"),
    "product": (beside(WIDE, WIDE[:, 1] * WIDE[:, 4]).round(3), "^column 1, column 4, column 9 lie"),
    "ratio": (beside(np.exp(G / 3), np.exp((G[:, 0] - G[:, 1]) / 3)), "^column 0, column 1, column 3 lie"),
    "logarithm": (beside(WIDE, np.exp(-WIDE[:, 3])), "column 9 is a monotone function of column 3"),
}


@pytest.mark.parametrize("name", SURFACES)
def test_simple_surfaces_are_refused_before_the_search(name):
    rows, finding = SURFACES[name]
    with pytest.raises(DataError, match=f"{finding}.*fewer dimensions.*columns="):
        apply_checks(rows)


@pytest.mark.parametrize(
    "rows",
    [
        sphere(3) + 1e-4 * normal(2000, 3, seed=1),
        beside(G[:, 0], G[:, 0] ** 2 + 1e-3 * G[:, 1]),
        beside(G[:, 0], np.exp(G[:, 0] + 1e-3 * G[:, 1])),
        np.tile(normal(60, 12), (10, 1)),
    ],
    ids=["thin shell", "thin parabola", "nearly monotone", "few distinct rows"],
)
def test_thin_laws_are_not_surfaces(rows):
    assert len(apply_checks(rows).kept) == len(np.unique(rows, axis=0))
