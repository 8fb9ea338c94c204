"""Awkward samples whose law is the standard normal."""

import numpy as np
from scipy.signal import lfilter

#: The entropy of one standard normal column.
NORMAL = 0.5 * np.log(2 * np.pi * np.e)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


G = normal(2000, 3)
G.flags.writeable = False


def shuffled(rows, seed=0):
    return np.random.default_rng(seed).permutation(rows)


def autoregressive(n, d, coefficient, seed=0):
    shocks = normal(n, d, seed=seed)
    shocks[1:] *= np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], shocks, axis=0)


def metropolis(n, d, proposal, seed=0):
    rng = np.random.default_rng(seed)
    moves, thresholds = proposal * rng.standard_normal((n, d)), np.log(rng.random(n))
    chain, state = np.empty((n, d)), rng.standard_normal(d)
    for i in range(n):
        proposed = state + moves[i]
        if thresholds[i] < (state @ state - proposed @ proposed) / 2:
            state = proposed
        chain[i] = state
    return chain


def significant(values, digits):
    return np.array([float(f"{value:.{digits}g}") for value in values.ravel()]).reshape(values.shape)


def with_value(rows, value, count, column=1):
    """A copy with ``value`` in ``count`` scattered rows of a column."""
    rows = rows.copy()
    rows[shuffled(np.arange(len(rows)))[:count], column] = value
    return rows


def beside(*columns):
    return np.column_stack(columns)
