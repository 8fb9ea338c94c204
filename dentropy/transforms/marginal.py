"""Each column to N(0, 1) on its own, which sends hard edges to infinity."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from dentropy.threads import SERIAL, Threads
from dentropy.transforms.quantiles import fit_table
from dentropy.transforms.step import cost, middle_half
from dentropy.transforms.table import Table

#: A column that is only shifted and scaled is linear out to this many standard deviations.
_LINEAR_ENDS = np.array([-8.0, 8.0])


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

    def priced(table: Table) -> float:
        mapped, log_slope = table(values)
        return cost(mapped[None], log_slope, table.parameters)

    return min(tables, key=priced)


def fit_marginal(
    columns: np.ndarray, bounds: np.ndarray | None = None, threads: Threads = SERIAL
) -> Marginal:
    limits = [()] * len(columns) if bounds is None else bounds
    return Marginal(threads.map(lambda j: fit_column(columns[j], *limits[j]), range(len(columns))))


def _straight(values: np.ndarray) -> Table:
    centre = values.sum() / len(values)
    # In units of the largest, so that no square overflows.
    width = abs(deviations := values - centre).max() or 1.0
    deviations /= width
    scale = width * ((deviations @ deviations / len(values)) ** 0.5 or 1.0)
    return Table(centre + scale * _LINEAR_ENDS, _LINEAR_ENDS, 2)


def _bounded(values: np.ndarray, low: float, high: float) -> Table:
    """The table of the law of greatest entropy within the bounds: uniform, or exponential."""
    # It stops short of the bounds, so that a row exactly on one has a finite image.
    z = np.linspace(-1, 1, 512) * -special.ndtri(0.1 / len(values))
    if np.isfinite(low) and np.isfinite(high):
        return Table(low + (high - low) * special.ndtr(z), z)
    if np.isfinite(low):
        return Table(low - (middle_half(values).mean() - low) * special.log_ndtr(-z), z, 1)
    return Table(high + (high - middle_half(values).mean()) * special.log_ndtr(z), z, 1)
