"""Data that has no entropy to estimate, each refused with its cause, place and remedy."""

import math

import numpy as np

from dentropy.checks.atoms import find_atom
from dentropy.checks.hashing import distinct
from dentropy.checks.levels import FEWEST_LEVELS, Levels, is_counter, is_discrete, is_regular
from dentropy.checks.rounding import Rounding, Step, Uneven
from dentropy.checks.survey import Survey
from dentropy.columns import Columns
from dentropy.errors import DataError

LEAVE_OUT = "leave it out with columns="
AS_THEY_ARE = 'take the rows as they are with weights="single" and transform="none"'

#: The largest magnitude, and the largest range in units of the middle nine tenths of a column.
LARGEST_VALUE, WIDEST_RANGE = 1e301, 1e140
#: An atom in a smaller share of rows moves the estimate by less than its error, unless n is large.
TOLERATED_ATOM_SHARE = 0.008
#: Unix time from 2001 to 2039, in seconds.
EPOCH_RANGE = (1e9, 2.2e9)
#: Unevenly spaced values are categories if there are at most so many, with so many rows each.
MOST_CATEGORIES, ROWS_PER_CATEGORY = 100, 20


class FewerDimensionsError(DataError):
    """Some columns determine others, so the entropy is -inf."""


def check_missing(survey: Survey, columns: Columns) -> None:
    if survey.moments.first_missing:
        row, column, value = survey.moments.first_missing
        what = "missing (NaN, masked or never written)" if math.isnan(value) else str(value)
        raise DataError(
            f"row {row}, {columns.describe(column)} is {what}; {survey.missing:,} of {survey.plan.n_rows:,} "
            'rows have missing or infinite values: drop them with nan_policy="omit"'
        )


def check_bounds(survey: Survey, columns: Columns, bounds: np.ndarray) -> None:
    for j in np.flatnonzero((survey.low < bounds[:, 0]) | (survey.high > bounds[:, 1])).tolist():
        raise DataError(
            f"{columns.describe(j)} runs from {survey.low[j]:.9g} to {survey.high[j]:.9g}, outside its "
            f"bounds {bounds[j, 0]:.9g} and {bounds[j, 1]:.9g}; widen bounds= or leave the option out"
        )


def check_constant(survey: Survey, columns: Columns) -> None:
    for j in np.flatnonzero(survey.low == survey.high).tolist():
        raise DataError(
            f"{columns.describe(j)} is constant at {survey.low[j]:.9g}, so the entropy is -inf; {LEAVE_OUT}"
        )


def check_magnitudes(survey: Survey, columns: Columns) -> None:
    """Refuse values so large, or so close together, that their differences leave float64's range."""
    largest = np.maximum(-survey.low, survey.high)
    for j in np.flatnonzero((largest > LARGEST_VALUE) | (survey.scale < 1 / LARGEST_VALUE)).tolist():
        raise _out_of_range(survey, columns, j)


def check_dynamic_range(survey: Survey, columns: Columns, unit: np.ndarray) -> None:
    """Refuse values whose squares overflow in the ``unit`` of the column's usual values."""
    extreme = (unit < (survey.high - survey.low) / WIDEST_RANGE) | (unit < 1 / LARGEST_VALUE)
    for j in np.flatnonzero(extreme).tolist():
        raise _out_of_range(survey, columns, j)


def _out_of_range(survey: Survey, columns: Columns, j: int) -> DataError:
    return DataError(
        f"{columns.describe(j)} runs from {survey.low[j]:.3g} to {survey.high[j]:.3g}, which is too extreme "
        'for float64 arithmetic; rescale it, or replace fill values with NaN and pass nan_policy="omit"'
    )


def check_clock(survey: Survey, columns: Columns, levels: list[Levels]) -> None:
    """Refuse a column that rises in even steps, or at a steady rate through plausible dates."""
    key, steps = survey.order.key, survey.order.key_steps
    if key is None or steps is None:
        return
    low, quarter, high = levels[key].quantiles(0, 0.25, 1)
    dated = any(EPOCH_RANGE[0] < low / unit < high / unit < EPOCH_RANGE[1] for unit in (1, 1e3, 1e6, 1e9))
    steady = high - low > 1e-7 * high and quarter - low < 0.33 * (high - low)
    if is_regular(steps) or (dated and steady and len(levels[key]) > MOST_CATEGORIES):
        raise _counter(columns.describe(key))


def _counter(column: str) -> DataError:
    return DataError(f"{column} is a counter, timestamp or rank, not a random variable; {LEAVE_OUT}")


def check_ties(levels: Levels, column: str, survey: Survey) -> None:
    """Refuse a column that has an atom, or is discrete."""
    if len(levels) < levels.rows:
        _check_atom(levels, column, survey)
        if is_discrete(levels):
            raise _discrete(levels, column)


def check_atoms_before_thinning(survey: Survey, columns: Columns) -> None:
    """Thinning a short series can leave too few rows to show an atom that all its rows show."""
    if survey.plan.lag > 1 and (rows := survey.every_row) is not None:
        for j, values in enumerate(distinct(rows).T):
            _check_atom(Levels.of(values), columns.describe(j), survey)


def _check_atom(levels: Levels, column: str, survey: Survey) -> None:
    tolerated = min(TOLERATED_ATOM_SHARE, math.sqrt(len(survey.mean) / survey.count) / 2)
    if len(levels) > FEWEST_LEVELS and (atom := find_atom(levels, tolerated)) is not None:
        value, share = levels.values[atom] + 0.0, levels.counts[atom] / levels.rows
        raise DataError(
            f"{column} is exactly {value:.9g} in {share:.2%} of rows, so it has no density; {LEAVE_OUT}, "
            'or, if that is a fill value, replace it with NaN and pass nan_policy="omit"'
        )


def _discrete(levels: Levels, column: str) -> DataError:
    mode = levels.counts.argmax()
    return DataError(
        f"{column} is discrete and has no density: {levels.rows:,} rows take only {len(levels):,} distinct "
        f"values, {levels.counts[mode] / levels.rows:.0%} of them {levels.values[mode]:.9g}; {LEAVE_OUT}"
    )


def check_spacing(levels: Levels, rounding: Rounding, column: str, total_rows: int) -> None:
    """Refuse a shuffled counter, and categories whose ties no rounding explains."""
    if is_counter(levels, rounding.step if isinstance(rounding, Step) else None, total_rows):
        raise _counter(column)
    if len(levels) <= min(MOST_CATEGORIES, levels.rows / ROWS_PER_CATEGORY) and not isinstance(
        rounding, Uneven
    ):
        adjacent = levels.gaps < 1.5 * rounding.widths(levels.values[1:])
        if 2 * (levels.counts[1:] @ adjacent) < levels.counts[1:].sum():
            raise _discrete(levels, column)


def check_length(survey: Survey, columns: Columns) -> None:
    slowest, chains = survey.order.too_slow, survey.order.chains
    if slowest is not None and chains > 1:
        raise DataError(
            f"the rows interleave {chains:,} time series, and {columns.describe(slowest)} drifts too slowly "
            f"in them to thin; put the rows of each series together, or {AS_THEY_ARE}"
        )
    if slowest is not None:
        raise DataError(
            f"the rows are a time series that is too short for its correlation time: "
            f"{columns.describe(slowest)} drifts so slowly that {survey.plan.n_rows:,} rows hold too few "
            f"independent ones; use a longer series or its differences, {LEAVE_OUT}, or {AS_THEY_ARE}"
        )
