"""What must be done to the rows before their neighbours are sought."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dentropy.checks.repeats import Lattice, find_copies
from dentropy.checks.spreading import Spreader
from dentropy.columns import Columns, listing
from dentropy.randomness import uniforms
from dentropy.threads import SERIAL, Threads


@dataclass(frozen=True)
class Cleaning:
    """The remedies for one data set: `keep` first, then `copies` and `spread`, each on the kept rows."""

    columns: Columns
    seed: int
    #: Subtracted by `spread`. Zero, except in a column so far from zero that float64 has no room
    #: between its values, and never in one with bounds.
    origin: np.ndarray
    missing_rows: int = 0
    lag: int = 1
    drops_copies: bool = False
    spreader: Spreader | None = None
    #: The column along which `copies` compares cells, if rounding can make whole rows equal.
    lattice: Lattice | None = None
    #: Columns that are searched alone, and in which equal rows would therefore stay equal.
    unspread_groups: tuple[list[int], ...] = ()

    def keep(self, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray | None:
        """Mark the complete rows that thinning keeps; None if that is all rows of the data."""
        kept = np.isfinite(rows).all(axis=1) if self.missing_rows else None
        if self.lag == 1:
            return kept
        return numbers % self.lag == 0 if kept is None else kept & (numbers % self.lag == 0)

    def copies(self, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray | None:
        """Mark, in a random sample, the rows to drop so that no copies remain; None if none."""
        if not self.drops_copies:
            return None
        if self.unspread_groups:
            # Rows equal in one group differ in another, so which is kept must not follow their order.
            numbers = (uniforms(numbers, self.seed, "groups") * 2**53).astype(np.int64)
        found = [find_copies(rows, numbers, self.seed, self.lattice)]
        found += [find_copies(rows[:, group], numbers, self.seed, None) for group in self.unspread_groups]
        masks = [mask for mask in found if mask is not None]
        return np.any(masks, axis=0) if masks else None

    def spread(self, rows: np.ndarray, numbers: np.ndarray, threads: Threads = SERIAL) -> np.ndarray:
        """Redraw rounded values within their cells. Without any, return the same array."""
        if self.spreader:
            return self.spreader.spread(rows, numbers, self.origin, threads)
        return rows - self.origin if self.origin.any() else rows

    def correction(self, positions: Sequence[int]) -> float:
        """Nats to add to the entropy of these columns, for what `spread` added."""
        return self.spreader.correction(list(positions)) if self.spreader else 0.0

    def doubt(self, positions: Sequence[int]) -> float:
        """Nats to add in quadrature to that entropy's standard error, for what rounding hides."""
        return self.spreader.doubt(list(positions)) if self.spreader else 0.0

    def notes(self) -> dict[str, Any]:
        """What is done to the data, as strict JSON."""
        cells = self.spreader.cells if self.spreader else {}
        rounded = [
            {"column": self.columns.names[j], "step": cell.reported_width, "rounding": str(cell.rounding)}
            for j, cell in cells.items()
            if cell.reported_width
        ]
        return {"missing_rows": self.missing_rows, "thinning_lag": self.lag, "rounded": rounded}

    def sentences(self) -> list[str]:
        """The same for people."""
        sentences = []
        if self.missing_rows:
            sentences.append(f"dropped {self.missing_rows:,} of the rows for missing values")
        if self.lag > 1:
            sentences.append(f"kept one row in {self.lag:,}, since the rows are a time series")
        names: dict[str, list[str]] = {}
        for note in self.notes()["rounded"]:
            names.setdefault(note["rounding"], []).append(note["column"])
        for rounding, group in names.items():
            where = f"column{'s' * (len(group) > 1)} {listing(group)}"
            sentences.append(f"spread {where}, rounded to {rounding}")
        return sentences
