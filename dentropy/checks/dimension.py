"""Fewer dimensions than columns, as the per-k curve shows it after the search."""

import math

import numpy as np

from dentropy.checks.refusals import AS_THEY_ARE, FewerDimensionsError
from dentropy.columns import Columns
from dentropy.estimators.curve import Curve

#: On m of d dimensions the per-k entropy rises by d/m - 1 per unit of digamma(k).
#: The map flattens much of that, and leaves more structure in more columns. So the slope allowed is
#: small, and grows between these two values of d.
ALLOWED_SLOPES, SLOPE_ERRORS = {4: 0.03, 10: 0.2}, 3.0
#: A true density gives a slope too: in proportion to d/n, where too few rows leave the map unfitted,
#: and without a map a base plus a multiple of the leading bias term, d n^(-2/d).
FEW_ROWS_SLOPE, UNMAPPED_BASE, UNMAPPED_SLOPE = 8.0, 0.1, 0.17


def check_curve(curve: Curve, columns: Columns) -> None:
    """Refuse data whose entropy keeps falling as the neighbourhoods shrink."""
    (slope, error), d, n = curve.first_slope(), curve.dimension, curve.searched_rows
    # Rows share their distances, which about doubles the variance.
    error *= math.sqrt(2)
    bias = FEW_ROWS_SLOPE * d / n + (
        0 if curve.normal_reference else UNMAPPED_BASE + UNMAPPED_SLOPE * d * n ** (-2 / d)
    )
    allowed = np.interp(d, list(ALLOWED_SLOPES), list(ALLOWED_SLOPES.values()))
    if slope > allowed + bias + SLOPE_ERRORS * error:
        remedy = "" if curve.normal_reference else 'try transform="auto", '
        raise FewerDimensionsError(
            f"the data has fewer dimensions than its {len(columns)} columns, about {d / (1 + slope):.1f} "
            f"between neighbours: rows lie on a curve or surface, or are near-copies; {remedy}leave out "
            f"columns that others determine with columns=, or {AS_THEY_ARE}"
        )
