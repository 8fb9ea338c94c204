"""The size of each neighbour ball: its volume V, or Q/q against a normal reference.

Q is the N(0, I) mass of the ball and q the N(0, I) density at its centre. Q/q tends to V as the ball
shrinks, and on normal data it gives an unbiased estimate however large the ball is.
"""

import math

import numpy as np

from dentropy.compiled import compiled, compiled_sums

#: Q/q may exceed V by this many nats at most. Otherwise one row far in the tail outweighs the rest.
_MOST_EXCESS = 5.0
#: The series is summed until a term adds less than this share.
_TOLERANCE = 1e-9
#: Rows summed side by side, so that the inner loop is long enough for vector instructions.
_BLOCK = 16
_HUGE, _TINY = 1e100, 1e-300
_ROOT_HALF_BITS = np.float64(0.5**0.5).view(np.int64)


@compiled
def _sum_series(x: np.ndarray, p: np.ndarray, a: float, terms: int, work: np.ndarray) -> None:
    """Add ``terms`` terms of Σ x^m p^j / (j! (a+1)_(j+m)), by j + m, and more until it has converged.

    On return the sum is ``work[0] * exp(work[1])``.
    """
    total, exponent, term, edge = work[0], work[1], work[2], work[3]
    for i in range(len(x)):
        total[i], exponent[i], term[i], edge[i] = 1.0, 0.0, 1.0, 1.0
    order, open_sums = 0, 1
    while open_sums:
        for _ in range(terms):
            order += 1
            by_x = 1 / (a + order)
            by_p = by_x / order
            for i in range(len(x)):
                edge[i] *= p[i] * by_p
                term[i] = term[i] * x[i] * by_x + edge[i]
                total[i] += term[i]
        open_sums = huge_sums = 0
        for i in range(len(x)):
            open_sums += term[i] > _TOLERANCE * total[i]
            huge_sums += total[i] > _HUGE
        if huge_sums:
            for i in range(len(x)):
                exponent[i] += math.log(total[i])
                term[i] /= total[i]
                edge[i] /= total[i]
                total[i] = 1.0


@compiled_sums
def _logs(values: np.ndarray, out: np.ndarray) -> None:
    """Logarithms to 1e-13, in vector instructions: the C library's take longer than the series above."""
    unusual = 0
    for i in range(len(values)):
        # A value is 2^e m with m near 1, and log m = 2 artanh((m - 1) / (m + 1)).
        bits = np.float64(values[i]).view(np.int64)
        exponent = (bits - _ROOT_HALF_BITS) >> 52
        mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
        ratio, series = (mantissa - 1) / (mantissa + 1), 0.0
        for power in range(15, 0, -2):
            series = series * ratio**2 + 2 / power
        out[i] = series * ratio + np.int32(exponent) * math.log(2)
        unusual += not _TINY < values[i] < math.inf
    for i in range(len(values) if unusual else 0):
        out[i] = np.log(values[i])


@compiled
def _log_normal_volumes(squared: np.ndarray, points: np.ndarray, log_unit_ball: float) -> np.ndarray:
    """Q/q = V exp(-x) Σ x^m p^j / (j! (a+1)_(j+m)), with a = d/2, x = r²/2 and p = x |y|²/2."""
    rows, ranks = squared.shape
    d = points.shape[1]
    a = d / 2
    # The series needs about x + √p terms. So far out the reference says nothing, and V is used.
    reach = 10.0 * d + 200
    out = np.empty((rows, ranks + 1))
    x, p, work = np.empty(_BLOCK * ranks), np.empty(_BLOCK * ranks), np.empty((4, _BLOCK * ranks))
    for start in range(0, rows, _BLOCK):
        count = min(_BLOCK, rows - start)
        for i in range(count):
            half_norm = 0.0
            for j in range(d):
                half_norm += points[start + i, j] ** 2 / 2
            out[start + i, ranks] = min(half_norm, reach) + a * math.log(2 * math.pi)
            for k in range(ranks):
                half = squared[start + i, k] / 2
                near = half < reach and half * half_norm < reach * reach
                x[i * ranks + k] = half if near else 0.0
                p[i * ranks + k] = half * half_norm if near else 0.0
        _sum_series(x[: count * ranks], p, a, 4, work)
        sums, exponents, log_sums, log_squares = work[0], work[1], work[2], work[3]
        _logs(sums[: count * ranks], log_sums)
        _logs(squared[start : start + count].ravel(), log_squares)
        for i in range(count):
            for k in range(ranks):
                at = i * ranks + k
                excess = min(log_sums[at] + exponents[at] - x[at], _MOST_EXCESS)
                out[start + i, k] = log_unit_ball + a * log_squares[at] + excess
    return out


def log_volumes(squared: np.ndarray, points: np.ndarray, normal_reference: bool) -> np.ndarray:
    """log V, or log(Q/q), of balls with the given squared radii (m, K) about ``points`` (m, d).

    The result has a further column: -log q at each point, or 0 without a reference.
    """
    d = points.shape[1]
    log_unit_ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    if normal_reference:
        return _log_normal_volumes(np.ascontiguousarray(squared), np.ascontiguousarray(points), log_unit_ball)
    out = np.zeros((len(squared), squared.shape[1] + 1), order="F")  # NumPy is slow along short rows
    with np.errstate(divide="ignore"):
        out[:, :-1] = log_unit_ball + d / 2 * np.log(squared)
    return out
