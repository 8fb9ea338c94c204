"""From a survey to a refusal or a cleaning. Order in time comes first, then repeats, then rounding."""

import dataclasses
import math

import numpy as np

from dentropy.checks import refusals
from dentropy.checks.cleaning import Cleaning
from dentropy.checks.dimension import check_rank, robust_covariance
from dentropy.checks.levels import Levels
from dentropy.checks.rounding import Rounding, find_rounding, is_last_bit
from dentropy.checks.spreading import Cells, Spreader, find_edges
from dentropy.checks.survey import Survey
from dentropy.columns import Columns
from dentropy.errors import DataError

MOST_COLUMNS = 4096
FEWEST_ROWS, ROWS_PER_COLUMN = 10, 2

#: Steps above these fractions of a column's standard deviation are always spread and reported.
VISIBLE_STEP, VISIBLE_LAST_BIT = 2e-6, 1e-4
#: Finer steps are spread only if a row shares its cell with another more often than this.
NEGLIGIBLE_TIES = 1e-5
#: A covariance cannot resolve less than this fraction of a standard deviation.
FINEST_RESIDUAL = 1e-7
#: Arithmetic errs by a few last bits. That is allowed for up to this fraction of a deviation.
ARITHMETIC_BITS, COARSEST_ARITHMETIC = 4.0, 1e-3
#: Columns this many deviations from zero are spread about their centre, where floats are denser.
FAR_FROM_ZERO = 1e4


def _fewest_rows(d: int, textbook: bool) -> int:
    return 2 if textbook else max(FEWEST_ROWS, ROWS_PER_COLUMN * d)


def check_shape(n_rows: int, columns: Columns, textbook: bool) -> None:
    """Refuse, before any reading, a shape that cannot give an estimate."""
    d = len(columns)
    if n_rows == 0 or d == 0:
        raise DataError(f"the data is empty: it has {n_rows:,} rows and {d:,} columns")
    if d > n_rows and (not textbook or d > MOST_COLUMNS or n_rows == 1):
        raise DataError(
            f"the data has {n_rows:,} rows and {d:,} columns and looks transposed: rows are samples, "
            "so pass its transpose, or choose fewer columns with columns="
        )
    if d > MOST_COLUMNS:
        raise DataError(
            f"the data has {d:,} columns and the limit is {MOST_COLUMNS:,}; choose some with columns="
        )
    _check_count(n_rows, f"the data has {n_rows:,}", d, textbook)


def _check_count(count: int, finding: str, d: int, textbook: bool) -> None:
    fewest = _fewest_rows(d, textbook)
    if count < fewest:
        remedy = "; choose fewer columns with columns=" if count >= FEWEST_ROWS else ""
        raise DataError(f"too few rows: {finding}, and d = {d} needs at least {fewest:,}{remedy}")


def thinning_lag(survey: Survey) -> int:
    """The lag at which rows are as good as independent: 1 unless they are a time series."""
    return survey.order.lag if survey.plan.sample_rows else 1


def diagnose(
    survey: Survey, columns: Columns, *, nan_policy: str, textbook: bool, bounds: np.ndarray | None
) -> Cleaning:
    """Decide what to do to the rows.

    Raises
    ------
    DataError
        If the data has no entropy to estimate. With ``textbook``, only if nothing can be computed.
    """
    d = len(columns)
    if nan_policy == "raise":
        refusals.check_missing(survey, columns)
    _check_count(survey.count, f"{survey.count:,} of {survey.plan.n_rows:,} are complete", d, textbook)
    if bounds is not None:
        refusals.check_bounds(survey, columns, bounds)
    cleaning = Cleaning(columns, survey.plan.seed, np.zeros(d), survey.missing, survey.plan.lag)
    if textbook:
        return cleaning
    refusals.check_constant(survey, columns)
    rows, numbers = survey.checked_sample
    _check_count(len(rows), f"so many are incomplete that a random sample holds {len(rows)} others", d, False)
    by_column = np.ascontiguousarray(rows.T)
    levels = [Levels.of(values) for values in by_column]
    roundings = _check_columns(survey, columns, levels)
    refusals.check_length(survey, columns)
    limits = np.tile([-np.inf, np.inf], (d, 1)) if bounds is None else bounds
    cleaning = _plan_spreading(cleaning, survey, by_column, levels, roundings, limits)
    return dataclasses.replace(cleaning, drops_copies=True)


def _check_columns(survey: Survey, columns: Columns, levels: list[Levels]) -> list[Rounding]:
    """Refuse columns that are not continuous variables, and find how the others were rounded."""
    refusals.check_clock(survey, columns, levels)
    roundings = []
    for j, column in enumerate(levels):
        refusals.check_ties(column, columns.describe(j), survey)
        known_step = columns.steps[j] or (1.0 if columns.dtypes[j].kind in "iu" else None)
        roundings.append(find_rounding(column, known_step))
        refusals.check_spacing(column, roundings[j], columns.describe(j), survey.plan.n_rows)
    return roundings


def _plan_spreading(
    cleaning: Cleaning,
    survey: Survey,
    by_column: np.ndarray,
    levels: list[Levels],
    roundings: list[Rounding],
    bounds: np.ndarray,
) -> Cleaning:
    """Refuse linear relations, then choose the columns whose rounding the neighbours could see."""
    low, median, high = np.array([column.quantiles(0.05, 0.5, 0.95) for column in levels]).T
    unit = high - low
    mean, covariance, weights = robust_covariance((by_column - median[:, None]) / unit[:, None])
    deviation = np.sqrt(np.diag(covariance))
    some = slice(0, 512)
    widths = np.array([rounding.widths(by_column[j, some]) / unit[j] for j, rounding in enumerate(roundings)])
    noise = np.square(widths * np.sqrt(weights[some] / weights[some].sum())).sum(axis=1) / 12
    last_bit = np.array([is_last_bit(rounding) for rounding in roundings])
    arithmetic = np.minimum(ARITHMETIC_BITS**2 * noise * last_bit, (COARSEST_ARITHMETIC * deviation) ** 2)
    check_rank(covariance, noise + arithmetic + (FINEST_RESIDUAL * deviation) ** 2, cleaning.columns)

    steps = np.sqrt(12 * noise)
    visible = steps > deviation * np.where(last_bit, VISIBLE_LAST_BIT, VISIBLE_STEP)
    # The chance that two rows share a cell, if the density were normal.
    log_tie = np.log(steps / math.sqrt(4 * math.pi)).sum() - np.linalg.slogdet(covariance)[1] / 2
    crowded = visible.all() or log_tie + math.log(survey.count) > math.log(NEGLIGIBLE_TIES)
    if not crowded and not visible.any():
        return cleaning
    cells = {}
    for j in np.flatnonzero(visible | crowded).tolist():
        edges = np.where(np.isfinite(bounds[j]), bounds[j], find_edges(levels[j], roundings[j]))
        width = float(np.median(roundings[j].widths(by_column[j, some])))
        cells[j] = Cells(roundings[j], edges[0], edges[1], width, bool(visible[j]))
    precision = np.linalg.inv(covariance) * (1 - len(unit) / by_column.shape[1])
    noise *= visible | crowded
    spreader = Spreader(cells, median + mean * unit, unit, covariance, precision, noise, cleaning.seed)
    finest = int(np.argmin(noise * np.diag(precision)))
    far = (np.abs(median) > FAR_FROM_ZERO * unit) & (noise > 0) & np.isinf(bounds).all(axis=1)
    return dataclasses.replace(
        cleaning,
        spreader=spreader,
        origin=median * far,
        lattice=(finest, roundings[finest]) if crowded else None,
    )
