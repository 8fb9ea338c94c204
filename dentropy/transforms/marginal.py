"""Each column to N(0, 1) on its own, which sends hard edges to infinity."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from dentropy.transforms.step import cost, middle_half
from dentropy.transforms.table import Table, fit_table

#: A column that is only shifted and scaled is linear out to this many standard deviations.
_LINEAR_REACH = 8.0


@dataclass(frozen=True)
class Marginal:
    tables: list[Table]
    name: str = "marginal"

    @property
    def parameters(self) -> float:
        return sum(table.parameters for table in self.tables)

    @property
    def doubt(self) -> float:
        return sum(table.doubt for table in self.tables)

    def apply(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mapped, log_jacobian = np.empty(columns.shape), np.zeros(columns.shape[1])
        for j, table in enumerate(self.tables):
            mapped[j], log_slope = table(columns[j])
            log_jacobian += log_slope
        return mapped, log_jacobian


def fit_column(values: np.ndarray, low: float = -np.inf, high: float = np.inf) -> Table:
    """The best for one column of a straight line, a fitted table, and the law that its bounds suggest."""
    fitted = middle_half(values)
    tables = [_straight(fitted), fit_table(fitted)]
    if np.isfinite(low) or np.isfinite(high):
        tables.append(_bounded(values, low, high))
    costs = []
    for table in tables:
        mapped, log_slope = table(values)
        costs.append(cost(mapped[None], log_slope, table.parameters))
    return tables[int(np.argmin(costs))]


def fit_marginal(columns: np.ndarray, bounds: np.ndarray | None = None) -> Marginal:
    if bounds is None:
        return Marginal([fit_column(values) for values in columns])
    return Marginal([fit_column(values, *limits) for values, limits in zip(columns, bounds, strict=True)])


def _straight(values: np.ndarray) -> Table:
    centre, width = values.mean(), np.ptp(values) or 1.0
    scale = width * (np.std((values - centre) / width) or 1.0)
    ends = np.array([-_LINEAR_REACH, _LINEAR_REACH])
    return Table(centre + scale * ends, ends, 2)


def _bounded(values: np.ndarray, low: float, high: float) -> Table:
    """The table of the law of greatest entropy within the bounds: uniform, or exponential."""
    # It stops short of the bounds, so that a row exactly on one has a finite image.
    z = np.linspace(-1, 1, 512) * -special.ndtri(0.1 / len(values))
    if np.isfinite(low) and np.isfinite(high):
        return Table(low + (high - low) * special.ndtr(z), z)
    if np.isfinite(low):
        return Table(low - (middle_half(values).mean() - low) * special.log_ndtr(-z), z, 1)
    return Table(high + (high - middle_half(values).mean()) * special.log_ndtr(z), z, 1)
