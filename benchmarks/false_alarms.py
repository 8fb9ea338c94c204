"""Do the checks leave clean data alone? Run as ``python -m benchmarks.false_alarms``.

Draws of every law, as float32 and float64, go through the checks without the search. An alarm is a
refusal, a thinning, more than one dropped row, or a value moved by more than its last bit. With
``--search`` the whole estimate runs too, so that the check on the per-k curve is counted.
"""

import argparse
import itertools
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

import dentropy
from benchmarks.laws import LAWS
from dentropy.checks import Cleaning, Survey, SurveyPlan, check_shape, diagnose, thinning_lag
from dentropy.columns import Columns
from dentropy.errors import DataError

DIMENSIONS = (1, 2, 3, 6, 12, 24)
#: Rows, and draws of each law at each d.
REPETITIONS = {100: 20, 1_000: 10, 10_000: 3, 100_000: 1, 1_000_000: 1}
SAMPLE_ROWS = 20_000


class Checked(NamedTuple):
    cleaning: Cleaning
    #: The rows that were kept, before and after spreading.
    kept: np.ndarray
    spread: np.ndarray
    copies: int


def apply_checks(data: np.ndarray, nan_policy: str = "raise", bounds: np.ndarray | None = None) -> Checked:
    """Everything that an estimate does to the data before the search."""
    rows = np.ascontiguousarray(data, float).reshape(len(data), -1)
    columns = Columns.numbered(rows.shape[1], data.dtype)
    check_shape(len(rows), columns, textbook=False)
    survey = Survey.of(rows, 0, SurveyPlan(len(rows), SAMPLE_ROWS, seed=0))
    if (lag := thinning_lag(survey)) > 1:
        survey = Survey.of(rows, 0, SurveyPlan(len(rows), SAMPLE_ROWS, seed=0, lag=lag))
    cleaning = diagnose(survey, columns, nan_policy=nan_policy, textbook=False, bounds=bounds)
    numbers = np.arange(len(rows))
    if (keep := cleaning.keep(rows, numbers)) is not None:
        rows, numbers = rows[keep], numbers[keep]
    before = len(rows)
    if (copies := cleaning.copies(rows, numbers)) is not None:
        rows, numbers = rows[~copies], numbers[~copies]
    return Checked(cleaning, rows, cleaning.spread(rows, numbers), before - len(rows))


def alarm(data: np.ndarray, search: bool = False) -> str | None:
    """What the checks wrongly did to clean data, if anything."""
    try:
        cleaning, kept, spread, copies = apply_checks(data)
        if search:
            dentropy.entropy(data)
    except DataError as error:
        return f"refused: {error}"
    if cleaning.lag > 1:
        return f"thinned by {cleaning.lag}"
    if copies > 1:
        return f"dropped {copies} rows as copies"
    if cleaning.notes()["rounded"]:
        return f"reported as rounded: {cleaning.notes()['rounded']}"
    if spread is not kept and (np.abs(spread - kept) > np.spacing(np.abs(kept).astype(data.dtype))).any():
        return "spread by more than the last bit"
    return None


def time_checks(n: int, d: int) -> float:
    """The least CPU seconds of five runs on normal data."""
    data, seconds = np.random.default_rng(0).standard_normal((n, d)), []
    for _ in range(5):
        start = time.process_time()
        apply_checks(data)
        seconds.append(time.process_time() - start)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", choices=REPETITIONS, default=list(REPETITIONS))
    parser.add_argument("--search", action="store_true", help="run the whole estimate too")
    args = parser.parse_args()
    for n in args.rows:
        tally: Counter[bool] = Counter()
        repetitions = 1 if args.search else REPETITIONS[n]
        for (index, law), d, repetition in itertools.product(enumerate(LAWS), DIMENSIONS, range(repetitions)):
            draw = law(np.random.default_rng([index, n, d, repetition]), n, d)[0]
            for dtype in (np.float32, np.float64):
                found = alarm(draw.astype(dtype), args.search)
                tally[found is not None] += 1
                if found:
                    print(f"  {law.__name__}, d={d}, {np.dtype(dtype)}, draw {repetition}: {found}")
        print(f"n = {n:>9,}: {tally[True]} alarms in {tally.total():,} samples", flush=True)
    for n, d in ((5_000, 5), (1_000_000, 3)):
        print(f"checks on {n:,} x {d}: {1000 * time_checks(n, d):.1f} ms")


if __name__ == "__main__":
    main()
