"""Whether rows are independent, merely sorted, or a time series that must be thinned."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from dentropy.checks.correlation_time import FAR, independent_lag
from dentropy.checks.trace import Trace, changes, ladder

#: Share of a column's nonzero steps with one sign, from which it counts as sorted.
SORTED_SHARE = 0.98
#: Thinning stops where it would leave fewer rows than this, or than so many per column.
FEWEST_THINNED_ROWS, THINNED_ROWS_PER_COLUMN = 30, 4
#: Chains are interleaved if signs correlate this much more at some period than between neighbours.
PERIOD_EXCESS, PERIOD_ERRORS = 0.15, 6.0


@dataclass(frozen=True)
class Order:
    """What the order of the rows shows."""

    lag: int = 1
    #: A column that only rises or only falls, and its steps from one row to the next.
    key: int | None = None
    key_steps: np.ndarray | None = None
    #: The slowest column of a series that no affordable lag makes independent.
    too_slow: int | None = None
    #: How many chains take turns from row to row, as the walkers of an ensemble sampler do.
    chains: int = 1


def find_order(trace: Trace) -> Order:
    """Judge the order of the rows from their trace."""
    steps = trace.steps(1)[0]
    monotone = _monotone(steps)
    moves = monotone * np.count_nonzero(steps, axis=1)
    key, key_steps = (int(moves.argmax()), steps[moves.argmax()]) if moves.any() else (None, None)
    if monotone.all() or _sorted(steps, monotone):
        return Order(1, key, key_steps)
    free, stretch, chains = np.flatnonzero(~monotone), trace.stretch(), 1
    longest = trace.n_rows // max(FEWEST_THINNED_ROWS, THINNED_ROWS_PER_COLUMN * len(steps))
    shortest = 1 if steps.any(axis=0).all() else _length_of_repeats(stretch)
    lags = [lag for lag in ladder(max(longest, shortest) + 1) if lag >= shortest]
    lag, slowest = independent_lag(lambda lag: trace.steps(lag, FAR * lag)[:, free], lags, trace.n_rows)
    if lag == 1 and slowest is None and (chains := _period(stretch[:, free])) > 1:
        lags = ladder(min(longest, len(stretch) // (2 * FAR * chains)) + 1)
        lag, slowest = independent_lag(
            lambda lag: _steps_within(stretch[:, free], lag * chains), lags, trace.n_rows
        )
    if slowest is not None:
        return Order(1, key, key_steps, int(free[slowest]), chains)
    return Order(_next_prime(lag, chains), key, key_steps)


def _monotone(steps: np.ndarray) -> np.ndarray:
    """Columns that, with few exceptions, only rise or only fall."""
    rises, falls = np.count_nonzero(steps > 0, axis=1), np.count_nonzero(steps < 0, axis=1)
    return np.maximum(rises, falls) >= SORTED_SHARE * (rises + falls)


def _sorted(steps: np.ndarray, keys: np.ndarray) -> bool:
    """Whether these columns, and others that break their ties, dictate the order of most rows."""
    tied = steps.any(axis=0) & ~steps[keys].any(axis=0)
    if 2 * tied.sum() < steps.any(axis=0).sum():
        return True
    more_keys = keys | (_monotone(steps * tied) & (steps * tied).any(axis=1))
    return bool((more_keys != keys).any()) and _sorted(steps, more_keys)


def _length_of_repeats(rows: np.ndarray) -> int:
    """How often rows were copied in place; 1 if their runs vary in length, as rejections do."""
    lengths = np.unique(np.diff(np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))))
    return int(lengths[-1]) if len(lengths) in (1, 2) else 1


def _period(rows: np.ndarray) -> int:
    """The distance at which consecutive rows are most alike, if that is clearly more than 1."""
    longest = len(rows) // (2 * FAR)
    if longest < 2:
        return 1
    some = np.sort(rows[:: 1 + len(rows) // 128], axis=0)
    median = some[len(some) // 2]
    size = 1 << (len(rows) + longest).bit_length()
    spectra = np.fft.rfft(np.subtract(rows > median, rows < median, dtype=float).T, size)
    alike = np.fft.irfft((spectra.real**2 + spectra.imag**2).mean(axis=0))[1 : longest + 1] / len(rows)
    excess = alike.max() - alike[0]
    return 1 + int(alike.argmax()) if excess > max(PERIOD_EXCESS, PERIOD_ERRORS / math.sqrt(len(rows))) else 1


def _steps_within(rows: np.ndarray, lag: int) -> np.ndarray:
    count = len(rows) - FAR * lag
    return changes(rows[:count], [rows[lag : lag + count], rows[FAR * lag :]])


def _next_prime(lag: int, chains: int) -> int:
    """A prime lag visits every phase of a daily or weekly cycle, and every chain in turn."""
    primes = (n for n in itertools.count(lag) if all(n % p for p in range(2, math.isqrt(n) + 1)))
    return next(n for n in primes if n == 1 or chains % n)
