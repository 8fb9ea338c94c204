"""Columns that others determine: linear, quadratic and monotone relations, to within rounding.

The fitted map can flatten such a relation so well that the neighbours no longer show it, and the
estimate would then be a finite number that measures only the map's skill.
"""

import math

import numpy as np
from scipy.linalg import lapack

from dentropy.checks.hashing import distinct
from dentropy.checks.refusals import LEAVE_OUT, FewerDimensionsError
from dentropy.checks.scatter import OUTLIER_RANGES, Scatter
from dentropy.columns import Columns, listing
from dentropy.errors import DataError

#: A direction is lost if its variance is below this multiple of what rounding alone puts there.
ROUNDING_MARGIN = 2.0
#: A covariance cannot resolve less than this fraction of a standard deviation.
FINEST_RESIDUAL = 1e-7
#: Arithmetic errs by a few last bits. That is allowed for up to this fraction of a deviation.
ARITHMETIC_BITS, COARSEST_ARITHMETIC = 4.0, 1e-3
#: A column is named in a relation if its part is at least this fraction of the largest.
NAMED_PART = 0.02

MOST_QUADRATIC_COLUMNS = 20
ROWS_PER_TERM, RELATION_ROWS = 32, (512, 4096)
#: A monotone relation must hold in this many rows, and a line must leave this share of variance.
FEWEST_MONOTONE_ROWS, LEAST_BEND = 100, 1e-3


def check_relations(
    rows: np.ndarray, scatter: Scatter, steps: np.ndarray, last_bit: np.ndarray, columns: Columns
) -> None:
    """Refuse a random sample whose columns obey a relation. ``steps`` are in the scatter's units."""
    variances = np.diag(scatter.covariance)
    arithmetic = (ARITHMETIC_BITS * steps * last_bit) ** 2 / 12
    arithmetic = np.minimum(arithmetic, COARSEST_ARITHMETIC**2 * variances)
    noise = steps**2 / 12 + arithmetic + FINEST_RESIDUAL**2 * variances
    _check_linear(scatter.covariance, noise, columns)
    if len(columns) == 1:
        return
    terms = math.comb(min(len(columns), MOST_QUADRATIC_COLUMNS) + 2, 2) - 1
    some = distinct(rows[: np.clip(ROWS_PER_TERM * terms, *RELATION_ROWS)])
    if pair := _monotone_pair(rows, some, scatter.covariance):
        raise _refusal(f"{columns.describe(pair[1])} is a monotone function of {columns.describe(pair[0])}")
    points = (some - scatter.centre) / scatter.unit
    usual = np.abs(points).max(axis=1) < OUTLIER_RANGES
    if len(columns) <= MOST_QUADRATIC_COLUMNS and usual.sum() > 2 * terms:
        parts = _quadratic_parts(points[usual], scatter.covariance, noise)
        if parts is not None:
            raise _refusal(f"{_named(parts, columns)} lie on a quadratic curve or surface", "one of them")
    elif usual.sum() > 2 and _on_sphere(some[usual], scatter.unit, noise):
        raise _refusal("all rows have the same length and lie on a sphere", "one column")


def _refusal(finding: str, what: str = "it") -> DataError:
    return FewerDimensionsError(
        f"{finding}, to within rounding, so the data has fewer dimensions than columns and its entropy is "
        f"-inf; leave {what} out with columns="
    )


def _named(parts: np.ndarray, columns: Columns) -> str:
    return listing([columns.describe(j) for j in np.flatnonzero(parts > NAMED_PART * parts.max()).tolist()])


def _check_linear(covariance: np.ndarray, noise: np.ndarray, columns: Columns) -> None:
    # A Cholesky factorization stops at the first column that adds nothing to those before it.
    last = lapack.dpotrf(covariance - ROUNDING_MARGIN * np.diag(noise), lower=True)[1] - 1
    if last < 0:
        return
    if covariance[last, last] <= ROUNDING_MARGIN * noise[last]:
        raise DataError(
            f"{columns.describe(last)} is discrete: it varies no more than its rounding; {LEAVE_OUT}"
        )
    slopes = np.linalg.solve(covariance[:last, :last], covariance[:last, last])
    others = _named(np.abs(slopes) * np.sqrt(np.diag(covariance)[:last]), columns)
    raise _refusal(f"{columns.describe(last)} is a linear combination of {others}")


def _monotone_pair(rows: np.ndarray, some: np.ndarray, covariance: np.ndarray) -> tuple[int, int] | None:
    """Two columns that order all rows alike, though no line relates them."""
    if len(some) < FEWEST_MONOTONE_ROWS:
        return None
    signs = np.sign(np.diff(some[:FEWEST_MONOTONE_ROWS], axis=0))
    agreement, moved = signs.T @ signs, np.abs(signs).T @ np.abs(signs)
    bent = covariance**2 < (1 - LEAST_BEND) * np.outer(np.diag(covariance), np.diag(covariance))
    for a, b in np.argwhere(np.triu(bent & (np.abs(agreement) == moved) & (2 * moved > len(signs)))).tolist():
        follower = np.sign(agreement[a, b]) * rows[:, b]
        if (np.diff(follower[np.lexsort((follower, rows[:, a]))]) >= 0).all():
            return a, b
    return None


def _quadratic_parts(points: np.ndarray, covariance: np.ndarray, noise: np.ndarray) -> np.ndarray | None:
    """Each column's part in a quadratic that varies no more than rounding would make it, if any.

    Spheres, squares, products and ratios are all of this kind. The test is the linear one on the
    products of whitened coordinates and 1, with rounding carried through their derivatives.
    """
    size = points.shape[1] + 1
    whiten = np.eye(size)
    whiten[1:, 1:] = np.linalg.inv(np.linalg.cholesky(covariance))
    lifted = whiten @ np.vstack([np.ones(len(points)), points.T])
    a, b = (index[1:] for index in np.triu_indices(size))
    moments, blur = lifted @ lifted.T / len(points), (whiten[:, 1:] * noise) @ whiten[:, 1:].T
    carried = sum(blur[p][:, q] * moments[r][:, s] for p, r in ((a, b), (b, a)) for q, s in ((a, b), (b, a)))
    # Among many terms, the least variance of a sample falls short of the true one by this factor.
    shortfall = (1 - math.sqrt(len(a) / len(points))) ** 2
    excess = np.cov(lifted[a] * lifted[b]) - ROUNDING_MARGIN * shortfall * carried
    if lapack.dpotrf(excess)[1] == 0:
        return None
    form = np.zeros((size, size))
    form[a, b] = np.linalg.eigh(excess)[1][:, 0]
    return np.linalg.norm(whiten.T @ (form + form.T) @ lifted, axis=1)[1:] * np.sqrt(np.diag(covariance))


def _on_sphere(rows: np.ndarray, unit: np.ndarray, noise: np.ndarray) -> bool:
    """Whether rows were normalized to one length, as embeddings are."""
    squares = (rows / np.abs(rows).max()) ** 2
    blur = noise * (unit / np.abs(rows).max()) ** 2
    return bool(squares.sum(axis=1).var() < ROUNDING_MARGIN * 4 * squares.mean(axis=0) @ blur)
