"""From a survey to a refusal or a cleaning. Order in time comes first, then repeats, then rounding."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from dentropy.checks import refusals
from dentropy.checks.cells import Cells
from dentropy.checks.cleaning import Cleaning
from dentropy.checks.levels import Levels
from dentropy.checks.relations import check_relations
from dentropy.checks.repeats import Lattice, find_copies
from dentropy.checks.rounding import Rounding, find_rounding, is_last_bit
from dentropy.checks.scatter import Scatter
from dentropy.checks.spreading import Spreader
from dentropy.checks.survey import Survey
from dentropy.columns import Columns
from dentropy.errors import DataError

MOST_COLUMNS = 4096
FEWEST_ROWS, ROWS_PER_COLUMN = 10, 2

#: Steps above these fractions of a column's standard deviation are always spread and reported.
VISIBLE_STEP, VISIBLE_LAST_BIT = 2e-6, 1e-4
#: Finer steps are spread only if a row shares its cell with another more often than this.
NEGLIGIBLE_TIES = 1e-5
#: Columns this many deviations from zero are spread about their centre, where floats are denser.
FAR_FROM_ZERO = 1e4
STEP_ROWS = 512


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
    survey: Survey,
    columns: Columns,
    *,
    nan_policy: str,
    textbook: bool,
    bounds: np.ndarray | None,
    groups: Sequence[Sequence[int]] = (),
) -> Cleaning:
    """Decide what to do to the rows. ``groups`` are sets of columns that will be searched alone.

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
    refusals.check_magnitudes(survey, columns)
    rows, numbers = survey.checked_sample
    _check_count(len(rows), f"so many are incomplete that a random sample holds {len(rows)} others", d, False)
    by_column = np.ascontiguousarray(rows.T)
    levels = [Levels.of(values) for values in by_column]
    roundings = _check_columns(survey, columns, levels)
    refusals.check_length(survey, columns)
    low, median, high = np.array([column.quantiles(0.05, 0.5, 0.95) for column in levels]).T
    refusals.check_dynamic_range(survey, columns, high - low)
    scatter, weights = Scatter.fit(by_column, median, high - low)
    steps = _typical_steps(by_column, weights, roundings, scatter.unit)
    last_bit = np.array([is_last_bit(rounding) for rounding in roundings])
    check_relations(rows, scatter, steps, last_bit, columns)

    fineness = steps / np.sqrt(np.diag(scatter.covariance))
    visible = fineness > np.where(last_bit, VISIBLE_LAST_BIT, VISIBLE_STEP)
    parts = [list(group) for group in groups if len(group) < d]
    can_tie = [visible[part].all() or _rows_can_tie(steps, scatter, part, survey.count) for part in parts]
    crowded = visible.all() or _rows_can_tie(steps, scatter, list(range(d)), survey.count)
    spread = visible | crowded
    for part in itertools.compress(parts, can_tie):
        spread[part] = True
    cleaning = dataclasses.replace(
        cleaning, drops_copies=True, unspread_groups=tuple(part for part in parts if not spread[part].any())
    )
    if not spread.any():
        return cleaning

    finest = int(np.argmin(steps**2 * np.diag(scatter.precision)))
    lattice = Lattice(finest, roundings[finest]) if crowded else None
    copies = find_copies(rows, numbers, cleaning.seed, lattice)
    uncopied = levels if copies is None else [Levels.of(values[~copies]) for values in by_column]
    limits = np.tile([-np.inf, np.inf], (d, 1)) if bounds is None else bounds
    positions = np.flatnonzero(spread).tolist()
    cells = {
        j: Cells.fit(by_column[j], slopes, levels[j], roundings[j], limits[j], visible[j], uncopied[j])
        for j, slopes in zip(positions, scatter.slopes(by_column, positions), strict=True)
    }
    far = spread & (np.abs(scatter.centre) > FAR_FROM_ZERO * scatter.unit) & np.isinf(limits).all(axis=1)
    return dataclasses.replace(
        cleaning,
        spreader=Spreader(cells, scatter, spread * steps**2 / 12, cleaning.seed),
        origin=scatter.centre * far,
        lattice=lattice._replace(copied=copies is not None) if lattice else None,
    )


def _check_columns(survey: Survey, columns: Columns, levels: list[Levels]) -> list[Rounding]:
    """Refuse columns that are not continuous variables, and find how the others were rounded."""
    refusals.check_clock(survey, columns, levels)
    roundings = []
    for j, column in enumerate(levels):
        refusals.check_ties(column, columns.describe(j), survey)
        known_step = columns.steps[j] or (1.0 if columns.dtypes[j].kind in "iu" else None)
        roundings.append(find_rounding(column, known_step))
        refusals.check_spacing(column, roundings[j], columns.describe(j), survey.plan.n_rows)
    refusals.check_atoms_before_thinning(survey, columns)
    return roundings


def _typical_steps(
    by_column: np.ndarray, weights: np.ndarray, roundings: list[Rounding], unit: np.ndarray
) -> np.ndarray:
    """The root mean square of each column's step, with rows weighted as in the scatter."""
    widths = np.array([rounding.widths(by_column[j, :STEP_ROWS]) for j, rounding in enumerate(roundings)])
    shares = weights[:STEP_ROWS] / weights[:STEP_ROWS].sum()
    return np.linalg.norm(widths / unit[:, None] * np.sqrt(shares), axis=1)


def _rows_can_tie(steps: np.ndarray, scatter: Scatter, positions: list[int], count: int) -> bool:
    """Whether rounding alone could make rows equal in these columns, if the density were normal."""
    log_volume = np.linalg.slogdet(4 * math.pi * scatter.covariance[np.ix_(positions, positions)])[1] / 2
    return np.log(steps[positions]).sum() - log_volume + math.log(count) > math.log(NEGLIGIBLE_TIES)
